//! The ports that sources listen on. A reload tries new ones before it stops anything.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

use crate::config::{Source, SourceKind};

/// Every sender comes back at once after a restart.
pub(super) const BACKLOG: i32 = 4096;
/// After a failure to accept, which is likely for want of files or memory.
pub(super) const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The socket does not block.
pub(super) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Port { address, kind: Type::STREAM }.bind()?;
    socket.set_nonblocking(true)?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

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
}
