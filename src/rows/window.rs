//! The records that one slice may have. `slice` chooses them, and the walk over them says how far it has come.

use crate::event::Event;
use crate::flow::Cursor;
use crate::pipeline::Editor;

/// A record that becomes a dead letter before any function meets it.
#[derive(Clone)]
pub(super) struct Refusal {
    pub reason: String,
    pub extent: Extent,
    pub is_for_a_panic: bool,
}

/// How the end of a refused record is found. Each way runs less of the code that may have panicked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Parsed,
    Guessed,
    RestOfPart,
}

#[derive(Clone, Default)]
pub(super) struct Window {
    pub start: Cursor,
    pub most_records: usize,
    /// Of its only record.
    pub refusal: Option<Refusal>,
    /// The weights at which it takes no more records, and at which it has failed.
    pub full_at: usize,
    pub failed_at: usize,
    /// With the one in hand.
    pub records: usize,
    pub last_record_bytes: usize,
    /// Whether the record in hand is to blame for a failure.
    pub is_in_record: bool,
    /// Absent at the end of the chunk.
    pub end: Option<Cursor>,
}

impl Window {
    #[inline(always)]
    pub fn begin_record(&mut self) {
        (self.records, self.is_in_record) = (self.records + 1, true);
    }

    /// Returns whether the slice ends here.
    #[inline(always)]
    pub fn end_record(&mut self, event: &Event, is_full: bool, editor: &Editor) -> bool {
        (self.last_record_bytes, self.is_in_record) = (event.raw.len(), is_full && editor.is_overweight());
        is_full || self.records == self.most_records
    }
}
