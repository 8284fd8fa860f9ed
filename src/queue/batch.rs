//! A frame's rows on their way to blobs, each with what its blob's seal has to say of them.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Change, Frame, JournalPosition, Seal, State};
use crate::flow::{Destination, FileRange};
use crate::table::Rows;

pub struct Batch {
    pub destination: Arc<Destination>,
    pub rows: Rows,
    pub backing: Backing,
    pub created_at: Option<Timestamp>,
}

/// Where a batch's rows could be had again after a crash.
pub enum Backing {
    /// From this position on.
    Journal(JournalPosition),
    Files(Vec<FileRange>),
}

impl Frame {
    /// The destination, if the frame is part of a file and all of it goes there. It may then skip the journal, as
    /// long as it lands in one blob.
    pub fn rereadable_table(&self) -> Option<&Destination> {
        let [(destination, _)] = &self.batches[..] else { return None };
        (!self.notes.ranges.is_empty() && !self.notes.has_letters() && self.sums.is_empty())
            .then_some(destination)
    }

    /// For a frame that has skipped the journal.
    pub fn into_unjournaled(self) -> Vec<Batch> {
        let mut ranges = self.notes.ranges;
        let batch = |(destination, rows)| Batch {
            destination,
            rows,
            created_at: self.created_at,
            backing: Backing::Files(std::mem::take(&mut ranges)),
        };
        self.batches.into_iter().map(batch).collect()
    }

    /// For a frame that is durable in the journal: the change that stores its notes, and its rows less those that are
    /// `sealed` already.
    pub fn into_journaled(self, sealed: Option<&State>) -> (Option<Change>, Vec<Batch>) {
        let Self { number: frame, batches, notes, created_at, .. } = self;
        let batches = batches.into_iter().map(|(destination, rows)| {
            let skipped = sealed.map_or(0, |state| state.sealed_rows(&destination, frame, rows.len()));
            let rows = if skipped > 0 { rows.slice(skipped, rows.len() - skipped) } else { rows };
            Batch {
                destination,
                rows,
                created_at,
                backing: Backing::Journal(JournalPosition { frame, rows: skipped }),
            }
        });
        ((!notes.is_empty()).then_some(Change::Note { frame, notes }), batches.collect())
    }
}

impl Seal {
    /// Takes in a batch's next `rows` rows.
    pub fn cover(&mut self, rows: usize, backing: &mut Backing) {
        self.rows += rows as u64;
        match backing {
            Backing::Journal(position) => {
                position.rows += rows;
                self.position = Some(*position);
            }
            Backing::Files(ranges) => ranges.drain(..).for_each(|range| range.add_to(&mut self.ranges)),
        }
    }
}
