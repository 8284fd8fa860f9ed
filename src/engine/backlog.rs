//! The sealed blobs that have no verdict yet, by table, and what is keeping them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::delivery::{Trouble, TroubleKind};
use crate::flow::Destination;
use crate::queue::{BlobId, BlobInfo};

/// With this much waiting for a cluster that is up, more input would only make the wait longer.
const SLOW_BYTES: u64 = 256_000_000;
const SLOW_BLOBS: u64 = 2000;

#[derive(Clone, Debug, Default)]
pub struct Backlog {
    pub tables: BTreeMap<Arc<Destination>, TableBacklog>,
    /// Rows for targets that are not in the config. They stay queued until one is again.
    pub orphans: BTreeMap<Arc<Destination>, u64>,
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
        self.trouble = trouble.map(|trouble| (trouble, before.map_or(now, |(_, since)| since)));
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

    /// Whether every table that has blobs either needs a person, or has been failing for `patience`.
    pub fn is_at_a_standstill(&self, patience: Duration) -> bool {
        let is_stuck = |(trouble, since): &(Trouble, Instant)| {
            trouble.kind == TroubleKind::Held || since.elapsed() >= patience
        };
        self.waiting().all(|(_, table)| table.trouble.as_ref().is_some_and(is_stuck))
    }

    pub(super) fn has_trouble(&self) -> bool {
        self.waiting().any(|(_, table)| table.trouble.is_some())
    }

    pub(super) fn is_cluster_slow(&self) -> bool {
        let healthy = || self.tables.values().filter(|table| table.trouble.is_none());
        let blobs: u64 = healthy().map(|table| table.unposted_blobs).sum();
        let bytes: u64 = healthy().map(|table| table.unposted_bytes).sum();
        blobs >= SLOW_BLOBS || blobs > 1 && bytes >= SLOW_BYTES
    }
}
