//! What the batchers of one target know together: its open files, and how often it seals.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::sealing::SealReason;
use crate::config::{Mode, Properties};
use crate::flow::Destination;

const DEFAULT_OPEN_FILES: usize = 100;
/// The service's status table is comfortable with about this many blobs a day.
const TRACKED_PER_DAY: u32 = 10_000;
/// The rate is taken over this many blobs.
const SAMPLE_BLOBS: u32 = 200;

#[derive(Default)]
pub struct TargetBlobs {
    last: Cell<Option<Instant>>,
    /// Oldest first.
    open_files: RefCell<VecDeque<Arc<Destination>>>,
    /// When the present sample began, and its blobs so far.
    sample: Cell<Option<(Instant, u32)>>,
    has_warned: Cell<bool>,
}

impl TargetBlobs {
    pub fn last(&self) -> Option<Instant> {
        self.last.get()
    }

    /// Returns the table whose blob has to be sealed to make up for this one.
    pub fn opened_file(&self, table: &Arc<Destination>, properties: &Properties) -> Option<Arc<Destination>> {
        let mut open = self.open_files.borrow_mut();
        open.push_back(table.clone());
        let is_over = open.len() > properties.max_open_files.map_or(DEFAULT_OPEN_FILES, usize::from);
        open.pop_front_if(|_| is_over)
    }

    pub fn sealed(
        &self,
        table: &Arc<Destination>,
        properties: &Properties,
        reason: SealReason,
        now: Instant,
    ) {
        self.last.set(Some(now));
        self.open_files.borrow_mut().retain(|open| open != table);
        let is_tracked = properties.mode == Mode::Queued && !properties.is_trial();
        if let Some(setting) = setting_that_helps(reason).filter(|_| is_tracked)
            && let Some(per_day) = self.count(now).filter(|per_day| *per_day > TRACKED_PER_DAY.into())
            && !self.has_warned.replace(true)
        {
            tracing::warn!(
                "target `{}` is sealing about {per_day:.0} blobs a day, and the service tracks about {TRACKED_PER_DAY} with ease: raise {setting}",
                table.target.name
            );
        }
    }

    /// The blobs a day, at the end of each sample.
    fn count(&self, now: Instant) -> Option<f64> {
        let (began, blobs) = self.sample.get().map_or((now, 1), |(began, blobs)| (began, blobs + 1));
        self.sample.set((blobs < SAMPLE_BLOBS).then_some((began, blobs)));
        let days = (now - began).max(Duration::from_secs(1)).as_secs_f64() / 86_400.0;
        (blobs >= SAMPLE_BLOBS).then(|| f64::from(blobs) / days)
    }
}

/// `None` for reasons that do not come round again.
fn setting_that_helps(reason: SealReason) -> Option<&'static str> {
    Some(match reason {
        SealReason::Rows => "`batch_size`",
        SealReason::Bytes => "`max_size`",
        SealReason::OpenTime => "`max_open_time`",
        SealReason::IdleTime => "`max_idle_time`",
        SealReason::RowGroups => "`row_group_size` or `memory`",
        SealReason::OpenFiles => "`max_open_files`",
        SealReason::Schedule => "`interval`, or make `cron` rarer",
        SealReason::JournalFull | SealReason::QueueFull => "the queue's size",
        SealReason::SchemaChange
        | SealReason::CreationTime
        | SealReason::SchemaKnown
        | SealReason::Flush
        | SealReason::Reload => {
            return None;
        }
    })
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use super::*;
    use crate::flow::TargetId;

    #[test]
    fn the_oldest_open_file_makes_way() {
        let target = Arc::new(TargetId { name: "t".into(), endpoint: "e".into(), database: "d".into() });
        let [a, b, c, d] = ["a", "b", "c", "d"]
            .map(|name| Arc::new(Destination { target: target.clone(), table: Some(name.into()) }));
        let (log, properties) = (
            TargetBlobs::default(),
            Properties { max_open_files: NonZeroUsize::new(2), ..Properties::default() },
        );
        assert_eq!([&a, &b, &c].map(|table| log.opened_file(table, &properties)), [None, None, Some(a)]);
        log.sealed(&c, &properties, SealReason::Rows, Instant::now());
        assert_eq!(log.opened_file(&d, &properties), None);
    }

    #[test]
    fn the_rate_is_given_once_a_sample_is_full() {
        let (log, start) = (TargetBlobs::default(), Instant::now());
        let rates: Vec<f64> =
            (0..SAMPLE_BLOBS).filter_map(|blob| log.count(start + Duration::from_secs(4) * blob)).collect();
        assert!(matches!(rates[..], [rate] if (21_000.0..22_000.0).contains(&rate)), "{rates:?}");
    }
}
