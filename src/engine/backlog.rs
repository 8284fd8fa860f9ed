//! The sealed blobs that have no verdict yet, by table, and what is keeping them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use jiff::Timestamp;

use crate::config::Config;
use crate::delivery::{Trouble, TroubleKind};
use crate::flow::{Destination, TargetId};
use crate::queue::{BlobId, BlobInfo};

/// With this much waiting for a cluster that is up, more input would only make the wait longer.
const SLOW_BYTES: u64 = 256_000_000;
const SLOW_BLOBS: u64 = 2000;

#[derive(Clone, Debug, Default)]
pub struct Backlog {
    pub tables: BTreeMap<Arc<Destination>, TableBacklog>,
    /// Rows for targets that are not in the config. They stay queued until one is again.
    pub orphans: BTreeMap<Arc<Destination>, u64>,
    /// Records that have met no pipeline yet, by a source of theirs whose config this run lacks.
    pub without_config: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default)]
pub struct TableBacklog {
    pub blobs: u64,
    pub rows: u64,
    bytes: u64,
    by_age: BTreeSet<(Timestamp, BlobId)>,
    /// Of blobs from this run whose message has not been posted.
    unposted_blobs: u64,
    unposted_bytes: u64,
    /// The latest, and when the table last went without.
    pub trouble: Option<(Trouble, Instant)>,
    /// When the cluster began to fail every blob. A post ends trouble, but only a blob that is over ends this.
    failing_since: Option<Instant>,
    /// How many blobs have been posted and await their verdicts, and when that last changed.
    awaited: Option<(u64, Instant)>,
}

/// How long a run that is to end waits for a table.
#[derive(Clone, Copy)]
pub struct Patience {
    /// While it keeps failing.
    pub trouble: Duration,
    /// While the cluster has all of its blobs and gives no verdict.
    pub silence: Duration,
}

impl Patience {
    pub const ENDLESS: Self = Self { trouble: Duration::MAX, silence: Duration::MAX };

    pub fn of(config: &Config) -> Self {
        Self { trouble: config.max_wait.0, silence: config.verdict_wait.0 }
    }
}

/// A table's backlog in brief.
#[derive(Clone, Default)]
pub struct Waiting {
    pub blobs: u64,
    pub rows: u64,
    pub bytes: u64,
    /// When the oldest row came.
    pub oldest: Option<Timestamp>,
    pub trouble: Option<Trouble>,
}

impl TableBacklog {
    pub(super) fn waiting(&self) -> Waiting {
        Waiting {
            blobs: self.blobs,
            rows: self.rows,
            bytes: self.bytes,
            oldest: self.by_age.first().map(|(opened_at, _)| *opened_at),
            trouble: self.trouble.as_ref().map(|(trouble, _)| trouble.clone()),
        }
    }

    pub(super) fn add(&mut self, blob: &BlobInfo) {
        self.by_age.insert((blob.opened_at, blob.id));
        self.blobs += 1;
        self.rows += blob.rows;
        self.bytes += blob.bytes;
    }

    pub(super) fn remove(&mut self, blob: &BlobInfo) {
        self.by_age.remove(&(blob.opened_at, blob.id));
        self.blobs -= 1;
        self.rows -= blob.rows;
        self.bytes -= blob.bytes;
        self.failing_since = None;
    }

    pub(super) fn is_oldest(&self, blob: &BlobInfo) -> bool {
        self.by_age.first().is_some_and(|(_, id)| *id == blob.id)
    }

    /// One of its blobs has begun to await a verdict, or has ceased to.
    pub(super) fn set_awaited(&mut self, is_awaited: bool) {
        let blobs = self.awaited.map_or(0, |(blobs, _)| blobs);
        self.awaited = Some((if is_awaited { blobs + 1 } else { blobs - 1 }, Instant::now()));
    }

    /// For how long nothing has happened, if the cluster has all of its blobs.
    pub fn silence(&self) -> Option<Duration> {
        self.awaited.filter(|(blobs, _)| *blobs == self.blobs).map(|(_, since)| since.elapsed())
    }

    fn is_stuck(&self, patience: Patience) -> bool {
        let is_lasting = |(trouble, since): &(Trouble, Instant)| {
            trouble.kind == TroubleKind::Held || since.elapsed() >= patience.trouble
        };
        self.trouble.as_ref().is_some_and(is_lasting)
            || self.silence().is_some_and(|silence| silence >= patience.silence)
    }

    /// A table that waits for a person may take half the queue, which leaves the rest for the others.
    pub(super) fn is_full(&self, queue_bytes: u64) -> bool {
        self.trouble.as_ref().is_some_and(|(trouble, _)| trouble.kind == TroubleKind::Held)
            && self.bytes >= queue_bytes / 2
    }

    /// Returns whether the blob counts toward a slow cluster. One that is sealed during an outage never does, or
    /// the senders would be held back for as long as it takes to catch up.
    pub(super) fn add_unposted(&mut self, blob: &BlobInfo) -> bool {
        let counts = self.trouble.is_none();
        self.unposted_blobs += u64::from(counts);
        self.unposted_bytes += u64::from(counts) * blob.bytes;
        counts
    }

    pub(super) fn remove_unposted(&mut self, blob: &BlobInfo) {
        self.unposted_blobs -= 1;
        self.unposted_bytes -= blob.bytes;
    }

    /// Returns whether that is news: the start of trouble, its end, or another kind.
    pub(super) fn set_trouble(&mut self, trouble: Option<Trouble>, now: Instant) -> bool {
        let before = self.trouble.take();
        let is_news =
            before.as_ref().map(|(trouble, _)| trouble.kind) != trouble.as_ref().map(|trouble| trouble.kind);
        self.trouble = trouble.map(|trouble| {
            let since = before.map_or(now, |(_, since)| since);
            let is_verdict = trouble.cause == Trouble::INGESTION_FAILED;
            (trouble, if is_verdict { *self.failing_since.get_or_insert(since) } else { since })
        });
        is_news
    }
}

impl Backlog {
    pub fn waiting(&self) -> impl Iterator<Item = (&Arc<Destination>, &TableBacklog)> {
        self.tables.iter().filter(|(_, table)| table.blobs > 0)
    }

    pub fn is_empty(&self) -> bool {
        self.waiting().next().is_none()
    }

    /// Whether every table that has blobs needs a person, or has been failing or silent for too long.
    pub fn is_at_a_standstill(&self, patience: Patience) -> bool {
        self.waiting().all(|(_, table)| table.is_stuck(patience))
    }

    pub(super) fn has_trouble(&self) -> bool {
        self.waiting().any(|(_, table)| table.trouble.is_some())
    }

    pub(super) fn is_slow(&self, target: &TargetId) -> bool {
        let own = || self.tables.iter().filter(|(table, _)| table.target.is_same_place(target));
        let healthy = || own().map(|(_, table)| table).filter(|table| table.trouble.is_none());
        let blobs: u64 = healthy().map(|table| table.unposted_blobs).sum();
        let bytes: u64 = healthy().map(|table| table.unposted_bytes).sum();
        blobs >= SLOW_BLOBS || blobs > 1 && bytes >= SLOW_BYTES
    }
}
