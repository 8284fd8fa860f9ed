//! Sources that run until they are told to stop.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use tokio_util::sync::CancellationToken;

use super::socket::{self, Wire};
use super::{Intake, elasticsearch, hec, http, otlp, proxy, tls};
use crate::config::{Source, SourceKind};
use crate::flow::SourceRules;

/// What such a source is started with.
#[derive(Clone)]
pub struct Setting {
    pub intake: Intake,
    pub rules: Arc<SourceRules>,
    pub threads: usize,
    pub stop: CancellationToken,
}

/// Ends after `stop`, when the source has let go of its address and the engine has all that it took.
/// The source runs whether or not this is polled.
pub type Stopped = LocalBoxFuture<'static, ()>;

/// Whatever can be found wrong without opening a socket.
pub fn check(source: &Source, rules: &SourceRules) -> Result<()> {
    if matches!(source.kind, SourceKind::Syslog(_)) {
        socket::check_syslog_parser(rules)?;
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
        SourceKind::File(_) | SourceKind::Stdin {} => return Ok(None),
    }))
}
