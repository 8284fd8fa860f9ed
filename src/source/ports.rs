//! The ports that sources listen on, so that a reload can try new ones before it stops anything.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

use crate::config::{Source, SourceKind};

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
        let bind = || {
            let socket = Socket::new(Domain::for_address(self.address), self.kind, None)?;
            socket.set_reuse_address(cfg!(unix) && self.kind == Type::STREAM)?;
            socket.bind(&self.address.into())
        };
        bind().with_context(|| format!("cannot listen on {}", self.address))
    }
}
