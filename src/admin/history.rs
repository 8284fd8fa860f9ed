//! The last quarter of an hour, so that the page has rates and a chart from the moment that it opens.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::engine::{Snapshot, View};
use crate::metrics::QUEUE_SOURCE;

const STEP: Duration = Duration::from_secs(2);
const SAMPLES: usize = 450;
/// Rates are taken over this many steps.
const RATE_STEPS: usize = 5;

#[derive(Default)]
pub struct History(watch::Sender<VecDeque<Sample>>);

/// Counts since the start.
#[derive(Clone, Copy)]
struct Sample {
    time: Instant,
    bytes: u64,
    events: u64,
    queued: u64,
    sealed: u64,
    delivered: u64,
    blocked: [Duration; 6],
}

/// For each second.
#[derive(Default, serde::Serialize)]
pub struct Rates {
    bytes: f64,
    pub events: f64,
    queued: f64,
    sealed: f64,
    delivered: f64,
    /// As [`Snapshot::stages`].
    #[serde(skip)]
    pub blocked: [f64; 6],
}

impl Sample {
    fn of(Snapshot { totals, stages, .. }: &Snapshot) -> Self {
        let sources = || totals.sources.iter().filter(|(name, _)| *name != QUEUE_SOURCE).map(|(_, own)| own);
        let tables = || totals.tables.values();
        Self {
            time: Instant::now(),
            bytes: sources().map(|source| source.bytes).sum(),
            events: sources().map(|source| source.received()).sum(),
            queued: tables().map(|table| table.queued).sum(),
            sealed: tables().map(|table| table.queued + table.recovered - table.unsealed).sum(),
            delivered: totals
                .delivered
                .values()
                .chain(totals.unreported.values())
                .map(|sent| sent.rows)
                .sum(),
            blocked: stages.map(|(_, load)| load.blocked),
        }
    }
}

impl History {
    pub async fn record(&self, view: View) {
        while let Some(snapshot) = view.snapshot().await {
            self.0.send_modify(|samples| {
                samples.drain(..(samples.len() + 1).saturating_sub(SAMPLES));
                samples.push_back(Sample::of(&snapshot));
            });
            tokio::time::sleep(STEP).await;
        }
    }

    pub fn rates(&self, snapshot: &Snapshot) -> Rates {
        let (samples, now) = (self.0.borrow(), Sample::of(snapshot));
        let Some(then) = samples.get(samples.len().saturating_sub(RATE_STEPS + 1)) else {
            return Rates::default();
        };
        let seconds = (now.time - then.time).max(STEP).as_secs_f64();
        let rate = |count: fn(&Sample) -> u64| count(&now).saturating_sub(count(then)) as f64 / seconds;
        Rates {
            bytes: rate(|sample| sample.bytes),
            events: rate(|sample| sample.events),
            queued: rate(|sample| sample.queued),
            sealed: rate(|sample| sample.sealed),
            delivered: rate(|sample| sample.delivered),
            blocked: std::array::from_fn(|stage| {
                now.blocked[stage].saturating_sub(then.blocked[stage]).as_secs_f64() / seconds
            }),
        }
    }

    /// How many seconds ago each sample was taken, with the events received and the rows delivered by then.
    pub fn points(&self) -> Vec<(f32, u64, u64)> {
        let point = |sample: &Sample| (sample.time.elapsed().as_secs_f32(), sample.events, sample.delivered);
        self.0.borrow().iter().map(point).collect()
    }
}
