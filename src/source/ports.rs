//! The ports that sources listen on. A reload tries new ones before it stops anything, and passes the socket of one
//! that stays from the old source to the new.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

use crate::config::{Source, SourceKind};

/// Every sender comes back at once after a restart.
pub(super) const BACKLOG: i32 = 4096;
/// After a failure to accept, which is likely for want of files or memory.
pub(super) const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Linux gives at most `net.core.rmem_max`. Other systems refuse what is too much, and are asked for less.
const RECEIVE_BUFFER_BYTES: [usize; 3] = [32 << 20, 4 << 20, 1 << 20];

/// As the config gives it.
#[derive(Clone, Copy, PartialEq)]
pub struct Port {
    address: SocketAddr,
    kind: Type,
}

impl Port {
    pub fn all_of(source: &Source) -> impl Iterator<Item = Self> + use<> {
        let (stream, datagrams) = match &source.kind {
            SourceKind::Syslog(own) => {
                (own.takes_connections().then_some(own.listen), own.takes_datagrams().then_some(own.listen))
            }
            SourceKind::Tcp(own) => (Some(own.listen), None),
            kind => (kind.http().map(|own| own.listen), None),
        };
        let wanted = [(stream, Type::STREAM), (datagrams, Type::DGRAM)];
        wanted.into_iter().filter_map(|(listen, kind)| Some(Self { address: listen?.0, kind }))
    }

    pub fn may_clash(&self, other: &Self) -> bool {
        (self.address.port(), self.kind) == (other.address.port(), other.kind)
    }

    /// Binds and lets go. It does not listen, so no sender gets a connection that is then cut.
    pub fn try_bind(&self) -> Result<()> {
        self.bind().map(drop).with_context(|| format!("cannot listen on {}", self.address))
    }

    fn bind(&self) -> io::Result<Socket> {
        let socket = Socket::new(Domain::for_address(self.address), self.kind, None)?;
        // On Windows it would let another program take the port.
        socket.set_reuse_address(cfg!(unix) && self.kind == Type::STREAM)?;
        socket.bind(&self.address.into()).map(|()| socket)
    }

    fn open(&self) -> io::Result<Socket> {
        let socket = self.bind()?;
        socket.set_nonblocking(true)?;
        if self.kind == Type::STREAM {
            socket.listen(BACKLOG)?;
        } else {
            RECEIVE_BUFFER_BYTES.into_iter().find(|bytes| socket.set_recv_buffer_size(*bytes).is_ok());
        }
        Ok(socket)
    }
}

/// Open ports. Each stays open for as long as it is in here, whether or not a source reads it.
#[derive(Default)]
pub struct Sockets(Vec<Open>);

struct Open {
    port: Port,
    socket: Arc<Socket>,
    handover: Handover,
}

/// A source's own handle on a socket, which does not block.
pub(super) struct Lent<S> {
    pub socket: S,
    pub handover: Handover,
}

#[derive(Clone, Default)]
pub(super) struct Handover(Arc<AtomicBool>);

impl Handover {
    /// After a stop: whether another source will read what this one leaves in the socket.
    pub fn is_due(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

impl Sockets {
    /// Opens the source's ports, but for those in here that no other source has taken.
    pub fn open(&self, source: &Source) -> Result<Self> {
        let mut opened = Self::default();
        for port in Port::all_of(source) {
            let is_spare = |open: &&Open| open.port == port && Arc::strong_count(&open.socket) == 1;
            let socket = match self.0.iter().find(is_spare) {
                Some(open) => open.socket.clone(),
                None => {
                    // If the system chose the number for TCP, UDP takes the same.
                    let first =
                        opened.0.first().and_then(|first| first.socket.local_addr().ok()?.as_socket());
                    let socket = Port { address: first.unwrap_or(port.address), ..port }.open();
                    Arc::new(socket.with_context(|| format!("cannot listen on {}", port.address))?)
                }
            };
            opened.0.push(Open { port, socket, handover: Handover::default() });
        }
        Ok(opened)
    }

    /// Takes over `more`, and keeps only the ports that are `wanted`.
    pub fn keep(&mut self, more: Self, wanted: &[Port]) {
        self.0.retain(|own| !more.0.iter().any(|open| Arc::ptr_eq(&own.socket, &open.socket)));
        self.0.extend(more.0);
        self.0.retain(|open| wanted.contains(&open.port));
        self.0.iter().for_each(|open| open.handover.0.store(true, Ordering::SeqCst));
    }

    pub(super) fn connections(&self) -> io::Result<Option<Lent<std::net::TcpListener>>> {
        self.lend(Type::STREAM)
    }

    pub(super) fn datagrams(&self) -> io::Result<Option<Lent<std::net::UdpSocket>>> {
        self.lend(Type::DGRAM)
    }

    fn lend<S: From<Socket>>(&self, kind: Type) -> io::Result<Option<Lent<S>>> {
        let Some(open) = self.0.iter().find(|open| open.port.kind == kind) else { return Ok(None) };
        Ok(Some(Lent { socket: open.socket.try_clone()?.into(), handover: open.handover.clone() }))
    }
}
