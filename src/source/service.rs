//! Sources that run until they are told to stop.

use std::sync::Arc;

use anyhow::Result;

use super::endpoint::Endpoint;
use super::ports::Sockets;
pub use super::setting::{Setting, Stopped};
use super::socket::Wire;
use super::{elasticsearch, follow, hec, http, otlp, proxy, socket, tls};
use crate::config::{Source, SourceKind};
use crate::flow::SourceRules;

/// Whatever can be found wrong without opening a socket.
pub fn check(source: &Source, rules: &SourceRules) -> Result<()> {
    if matches!(source.kind, SourceKind::Syslog(_)) {
        socket::check_syslog_parser(rules)?;
    }
    #[cfg(feature = "kafka")]
    if let SourceKind::Kafka(config) = &source.kind {
        super::kafka::check(&source.name, config)?;
    }
    source.kind.access().and_then(|access| access.tls).map(tls::server_config).transpose().map(drop)
}

pub struct Service {
    pub stopped: Stopped,
    /// If it listens.
    pub endpoint: Option<Arc<Endpoint>>,
}

/// For a source that has passed [`check`]. `None` if it ends by itself.
pub fn start(source: &Source, setting: Setting, sockets: &Sockets) -> Result<Option<Service>> {
    let endpoint = Endpoint::new(source, &setting);
    let listening = || endpoint.clone().expect("it listens");
    let stopped = match &source.kind {
        SourceKind::Http(_) => http::start(listening(), sockets)?,
        SourceKind::SplunkHec(_) => hec::start(listening(), sockets)?,
        SourceKind::Otlp(_) => otlp::start(listening(), sockets)?,
        SourceKind::Elasticsearch(_) => elasticsearch::start(listening(), sockets)?,
        SourceKind::Proxy(_) => proxy::start(listening(), sockets)?,
        SourceKind::Syslog(_) => socket::start(listening(), sockets, Wire::Syslog)?,
        SourceKind::Tcp(_) => socket::start(listening(), sockets, Wire::Lines)?,
        #[cfg(feature = "kafka")]
        SourceKind::Kafka(config) => super::kafka::start(config, setting)?,
        #[cfg(not(feature = "kafka"))]
        SourceKind::Kafka(_) => unreachable!("the config's check refuses it"),
        SourceKind::File(config) if config.follow => follow::start(config, setting)?,
        SourceKind::File(_) | SourceKind::Stdin {} => return Ok(None),
    };
    Ok(Some(Service { stopped, endpoint }))
}

/// Tries the server that a source reads from, and says what it found. `None` if there is no such server.
pub async fn probe(source: &Source) -> Option<Result<String>> {
    match &source.kind {
        #[cfg(feature = "kafka")]
        SourceKind::Kafka(config) => Some(super::kafka::probe(&source.name, config).await),
        _ => None,
    }
}
