//! What a run has done so far. Stages count for themselves and report here once a batch.

mod counts;
mod incident;
mod notice;
mod totals;

use std::sync::{Arc, Mutex, MutexGuard};

pub use counts::{Latencies, PROXY_SOURCE, QUEUE_SOURCE, Reloads, SourceCounts, TableCounts, TargetCounts};
pub use incident::Incident;
pub use notice::{Notice, shown};
pub use totals::{Delivered, Totals};

#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<Totals>>);

impl Metrics {
    pub fn totals(&self) -> MutexGuard<'_, Totals> {
        self.0.lock().expect("a panic ends the process")
    }
}
