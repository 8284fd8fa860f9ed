//! A limit on how often something happens.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::time::Duration;

use tokio::time::Instant;

pub struct Pace {
    gap: Option<Duration>,
    next: Cell<Instant>,
}

impl Pace {
    pub fn new(per_second: Option<NonZeroU32>) -> Self {
        Self {
            gap: per_second.map(|rate| Duration::from_secs(1) / rate.get()),
            next: Cell::new(Instant::now()),
        }
    }

    pub async fn turn(&self) {
        if let Some(gap) = self.gap {
            let turn = self.next.get().max(Instant::now());
            self.next.set(turn + gap);
            tokio::time::sleep_until(turn).await;
        }
    }
}
