//! How long a delivery waits between tries.

use std::ops::RangeInclusive;
use std::time::Duration;

use uuid::Uuid;

use super::{Trouble, TroubleKind};
use crate::config::Retry;

/// The embedded cluster answers within milliseconds, and a real one within minutes.
pub(super) const POLL_WAITS: RangeInclusive<Duration> = Duration::from_millis(4)..=Duration::from_secs(10);
pub(super) const RETRY_WAITS: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(30);
pub(super) const HOLD_WAITS: RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_secs(300);

/// Waits that grow, with jitter so that blobs which failed together do not return together.
#[derive(Debug)]
pub struct Backoff {
    /// Seeded from the blob's id, so that a simulated run can be replayed.
    jitter: fastrand::Rng,
    polls: u32,
    retries: u32,
    holds: u32,
    streams: u32,
}

impl Backoff {
    pub fn new(blob: Uuid) -> Self {
        Self {
            jitter: fastrand::Rng::with_seed(blob.as_u64_pair().1),
            polls: 0,
            retries: 0,
            holds: 0,
            streams: 0,
        }
    }

    pub fn after_poll(&mut self) -> Duration {
        doubled(&mut self.polls, POLL_WAITS, &mut self.jitter)
    }

    pub fn restart_polls(&mut self) {
        self.polls = 0;
    }

    pub fn after_trouble(&mut self, trouble: &Trouble) -> Duration {
        let wait = match trouble.kind {
            TroubleKind::Transient => doubled(&mut self.retries, RETRY_WAITS, &mut self.jitter),
            TroubleKind::Held => doubled(&mut self.holds, HOLD_WAITS, &mut self.jitter),
        };
        wait.max(trouble.retry_after.unwrap_or_default().min(Retry::LONGEST_WAIT))
    }

    pub fn after_stream(&mut self, retry: &Retry, retry_after: Option<Duration>) -> Duration {
        let waits = retry.first_wait.0..=retry.limit.0;
        let wait = next_wait(&mut self.streams, waits, retry.multiplier, &mut self.jitter);
        let asked = retry_after.filter(|asked| retry.honor_retry_after && !asked.is_zero());
        asked.map_or(wait, |asked| asked.min(Retry::LONGEST_WAIT))
    }
}

fn doubled(count: &mut u32, waits: RangeInclusive<Duration>, jitter: &mut fastrand::Rng) -> Duration {
    next_wait(count, waits, 2.0, jitter)
}

/// Between three quarters and all of the multiplied wait.
fn next_wait(
    count: &mut u32,
    waits: RangeInclusive<Duration>,
    multiplier: f64,
    jitter: &mut fastrand::Rng,
) -> Duration {
    let growth = multiplier.powf(f64::from(*count)).min(waits.end().div_duration_f64(*waits.start()));
    *count = count.saturating_add(1);
    waits.start().mul_f64(growth * (0.75 + jitter.f64() / 4.0))
}
