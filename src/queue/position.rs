//! A place in the journal.

use serde::{Deserialize, Serialize};

/// A place among one destination's rows: so many rows into a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JournalPosition {
    pub frame: u64,
    pub rows: usize,
}
