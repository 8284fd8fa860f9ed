//! A place between two records of a chunk. A chunk whose rows would take too much memory is worked a slice at a time,
//! and each slice starts at the cursor that the one before has left.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::header::Header;
use super::nesting::Nesting;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub part: usize,
    /// From the start of the part. At 0, the part itself says how its records are read.
    pub offset: usize,
    #[serde(flatten)]
    pub nesting: Nesting,
    /// One that has taken over from the part's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<Arc<Header>>,
}

impl Cursor {
    pub fn at_part(part: usize) -> Self {
        Self { part, ..Self::default() }
    }
}

/// A cursor as it is stored, so that a restart in the middle of a chunk repeats none of its rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub cursor: Cursor,
    /// Of the chunk's text before the cursor. The checkpoint counts only for that very text.
    pub crc: u32,
}

impl Checkpoint {
    pub fn order(&self) -> (usize, usize) {
        (self.cursor.part, self.cursor.offset)
    }
}
