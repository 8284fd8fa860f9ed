//! The `queue` block.

use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Size};
use crate::limits;

const SIZES: RangeInclusive<u64> = 1_000_000..=limits::QUEUE_BYTES;
const SEGMENT_SIZES: RangeInclusive<u64> = 64_000..=256_000_000;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Queue {
    /// Its folder. `data_dir` if unset.
    pub path: Option<PathBuf>,
    /// The most disk that it may take. Half of what is free if unset.
    pub size: Option<Size>,
    /// The size of each file of the journal.
    pub segment_size: Option<Size>,
    /// Of the journal. Blobs have their format's.
    pub compression: JournalCompression,
    /// With `memory` there is no journal, and a crash loses what is not sealed.
    pub mode: QueueMode,
    /// Oldest first. If false, new data goes ahead of what an outage left.
    pub strict_ordering: bool,
    /// Without strict ordering, the rows a second at which the backlog goes.
    pub drain_rate: Option<NonZeroU64>,
    /// The most disk for dead letters. Copies of delivered records get a quarter as much again.
    pub dead_letter_size: Size,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            path: None,
            size: None,
            segment_size: None,
            compression: JournalCompression::None,
            mode: QueueMode::Disk,
            strict_ordering: true,
            drain_rate: None,
            dead_letter_size: Size(1_000_000_000),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JournalCompression {
    None,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QueueMode {
    Disk,
    /// No journal: a crash loses the rows of every blob that is not sealed yet.
    Memory,
}

/// What happens to pushed events for which there is no room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backpressure {
    #[default]
    Block,
    Drop,
}

impl Queue {
    pub(super) fn check(&self) -> Result<(), Error> {
        let fault = if self.size.is_some_and(|size| !SIZES.contains(&size.0)) {
            "the queue's size must be from 1MB to 1TB"
        } else if self.segment_size.is_some_and(|size| !SEGMENT_SIZES.contains(&size.0)) {
            "`queue.segment_size` must be from 64KB to 256MB"
        } else if self.segment_size.zip(self.size).is_some_and(|(segment, queue)| segment.0 > queue.0 / 8) {
            "`queue.segment_size` must be at most an eighth of the queue's size"
        } else if self.dead_letter_size.0 < 10_000 {
            "`queue.dead_letter_size` must be at least 10KB"
        } else if self.strict_ordering && self.drain_rate.is_some() {
            "`queue.drain_rate` slows the backlog so that new data can pass it: set `strict_ordering: false` too"
        } else {
            return Ok(());
        };
        Err(Error::new(fault))
    }
}
