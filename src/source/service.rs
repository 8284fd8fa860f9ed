//! Sources that run until they are told to stop.

use anyhow::Result;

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

/// `None` for a source that ends by itself.
pub fn start(source: &Source, setting: Setting) -> Result<Option<Stopped>> {
    check(source, &setting.rules)?;
    Ok(Some(match &source.kind {
        SourceKind::Http(config) => http::start(config, setting)?,
        SourceKind::SplunkHec(config) => hec::start(config, setting)?,
        SourceKind::Otlp(config) => otlp::start(config, setting)?,
        SourceKind::Elasticsearch(config) => elasticsearch::start(config, setting)?,
        SourceKind::Proxy(config) => proxy::start(config, setting)?,
        SourceKind::Syslog(config) => socket::start(config, Wire::Syslog, setting)?,
        SourceKind::Tcp(config) => socket::start(config, Wire::Lines, setting)?,
        #[cfg(feature = "kafka")]
        SourceKind::Kafka(config) => super::kafka::start(config, setting)?,
        #[cfg(not(feature = "kafka"))]
        SourceKind::Kafka(_) => unreachable!("the config's check refuses it"),
        SourceKind::File(config) if config.follow => follow::start(config, setting)?,
        SourceKind::File(_) | SourceKind::Stdin {} => return Ok(None),
    }))
}

/// Tries the server that a source reads from, and says what it found. `None` if there is no such server.
pub async fn probe(source: &Source) -> Option<Result<String>> {
    match &source.kind {
        #[cfg(feature = "kafka")]
        SourceKind::Kafka(config) => Some(super::kafka::probe(&source.name, config).await),
        _ => None,
    }
}
