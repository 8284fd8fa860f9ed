//! The counts that are kept for each source and each table. `docs/monitoring.md` says how they add up.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;

use crate::flow::Destination;

/// Stands for the source of pending events, blobs and dead letters that are read again.
pub const QUEUE_SOURCE: &str = "(queue)";
/// Stands for the source of blobs that other instances sealed.
pub const PROXY_SOURCE: &str = "(proxy)";

/// From streaming, through the service's own batching, to an outage.
const LATENCY_SECONDS: [f64; 12] = [0.5, 1., 2., 5., 10., 30., 60., 120., 300., 600., 1800., 7200.];

/// Each event is in just one of these.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct SourceCounts {
    pub parsed: u64,
    pub filtered: u64,
    pub dead_lettered: u64,
    pub dropped: u64,
    pub bytes: u64,
}

impl SourceCounts {
    pub fn received(&self) -> u64 {
        self.parsed + self.filtered + self.dead_lettered + self.dropped
    }
}

/// In rows. Those that were delivered are in [`Totals::delivered`] and [`Totals::unreported`].
#[derive(Clone, Debug, Default)]
pub struct TableCounts {
    /// How many tables were seen before it.
    pub rank: usize,
    pub queued: u64,
    /// Left by an earlier run.
    pub recovered: u64,
    /// Not in a sealed blob yet.
    pub unsealed: u64,
    /// In blobs that no target of the config sends.
    pub stranded: u64,
    pub skipped: u64,
    pub refused: u64,
    pub without_verdict: u64,
    pub reread: u64,
    pub last_delivery: Option<Timestamp>,
    pub last_error: Option<(Timestamp, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct TargetCounts {
    /// By reason.
    pub seals: BTreeMap<&'static str, u64>,
    /// By cause.
    pub retries: BTreeMap<&'static str, u64>,
}

/// From a blob's first row to its confirmation, by target.
#[derive(Clone, Debug)]
pub struct Latencies(pub Family<[(&'static str, String); 1], Histogram>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(LATENCY_SECONDS)))
    }
}

impl Latencies {
    pub fn observe(&self, table: &Destination, latency: SignedDuration) {
        self.0.get_or_create(&[("target", table.target.name.clone())]).observe(latency.as_secs_f64());
    }
}

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Reloads {
    pub done: u64,
    pub refused: u64,
    /// Why the latest was refused, if it was.
    pub refusal: Option<String>,
}
