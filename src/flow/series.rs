//! What the engine must know of an `aggregate` to keep its windows, and to send their rows on. It is stored with
//! the sums, so they mean the same under any later config.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::origin::TableAccess;

/// Stored by its place in this list, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Statistic {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    First,
    Last,
    Earliest,
    Latest,
    DistinctCount,
    Values,
    List,
}

/// The events of one `aggregate` that are bound for the same tables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Series {
    /// Of the function's settings, with its pipeline's name and what runs that.
    pub function: Fingerprint,
    /// Of the last two alone.
    pub pipeline: Fingerprint,
    /// Set if it is among this source's pipelines.
    pub source: Option<String>,
    pub targets: Vec<String>,
    /// As in an origin.
    pub table: Option<String>,
    pub access: TableAccess,
    pub created_at: Option<Timestamp>,
    /// The length of a window, in ticks.
    pub window: i64,
    pub values: Vec<(String, Statistic)>,
    pub keeps_nesting: bool,
}

/// Says of a chunk that its records are rows of closed windows.
#[derive(Clone, Debug, PartialEq)]
pub struct ClosedRows {
    pub series: Arc<Series>,
    /// The number that the windows got when they were closed.
    pub batch: u64,
    /// Which of their rows these are.
    pub rows: std::ops::Range<usize>,
}
