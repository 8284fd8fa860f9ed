//! What a target's config means for its deliveries.

use std::time::Duration;

use crate::config::{IngestionConfig, Mode, Properties, Retry, Span};
use crate::kusto::IngestionProperties;
use crate::limits;

#[derive(Clone, Debug)]
pub struct Settings {
    /// How long a blob whose post is in doubt stays pending before it is sent again.
    pub resend_after: Duration,
    /// With reports of failures only, how long a queued blob is kept in case one comes.
    pub failure_wait: Duration,
    pub parallel_parts: usize,
    pub blob_name_suffix: String,
    pub ingestion: IngestionProperties,
    pub streaming: Option<Streaming>,
}

#[derive(Clone, Debug)]
pub struct Streaming {
    pub retry: Retry,
    /// The age from its first row at which a blob is queued instead. `None` if no blob may fall back.
    pub fallback_age: Option<Duration>,
}

impl Settings {
    /// A cluster on loopback is taken not to batch, and so to report at once.
    pub fn new(properties: &Properties, config: &IngestionConfig, is_loopback: bool) -> Self {
        let or_seconds = |given: Option<Span>, default| given.unwrap_or(Span::seconds(default)).0;
        let fallback_age = properties.open_time() + or_seconds(config.fallback_after, 60);
        let resend_after =
            if properties.kind.is_local() { limits::LOCAL_RESEND_AFTER } else { limits::RESEND_AFTER };
        Self {
            resend_after: config.resend_after.map_or(resend_after, |span| span.0),
            failure_wait: or_seconds(config.failure_wait, if is_loopback { 1 } else { 10 * 60 }),
            parallel_parts: config.parallel_parts.map_or(1, usize::from),
            blob_name_suffix: config.blob_name_suffix.clone().unwrap_or_default(),
            ingestion: IngestionProperties {
                retains_blob: config.retain_blob_on_success,
                ignores_size_limit: false,
                exactly_once: config.exactly_once,
                tags: config.extent_tags.clone(),
                ingest_if_not_exists: config.ingest_if_not_exists.clone(),
                report_level: config.report_level.unwrap_or_default(),
                report_method: config.report_method.unwrap_or_default(),
                additional: config.additional_properties.clone(),
            },
            streaming: (properties.mode == Mode::Streaming).then(|| Streaming {
                retry: config.retry.clone().unwrap_or_default(),
                fallback_age: config.falls_back().then_some(fallback_age),
            }),
        }
    }
}
