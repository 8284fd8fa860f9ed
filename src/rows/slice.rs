//! Works through a chunk a slice at a time, so that no input decides how much memory is used or ends the process.
//!
//! Most chunks are one slice. A slice ends once its rows are large enough. One that overshoots by far, or panics, is
//! thrown away and made again with fewer records, until the record at fault stands alone. That one is then given more
//! room or becomes a dead letter.

use super::output::Output;
use super::repaired;
use super::window::{Extent, Refusal, Window};
use crate::flow::{Checkpoint, Chunk, ClosedRows, Cursor};
use crate::limits;
use crate::metrics::Notice;
use crate::panics::Panic;
use crate::pipeline::{Cache, OVERSPENT, Turn};
use crate::plan::Plan;

/// Why a slice was thrown away.
pub(super) enum Failure {
    Overweight,
    /// A function has passed a limit that more memory would not lift.
    Overspent,
    Panic(Panic),
}

impl Failure {
    /// Of a slice that has not panicked.
    pub fn of(cache: &Cache) -> Self {
        if cache.has_withheld { Self::Overspent } else { Self::Overweight }
    }
}

/// It goes with a chunk from its first slice to its last.
pub struct Slicer {
    pub turn: Turn,
    /// Absent after the last slice.
    next: Option<Cursor>,
    checkpoint: Option<Checkpoint>,
    most_records: usize,
    /// Set while one record has more room than a slice.
    record_room: Option<usize>,
    refusal: Option<Refusal>,
}

impl Default for Slicer {
    fn default() -> Self {
        Self::after(None)
    }
}

impl Slicer {
    /// Leaves out what an earlier run has taken in, if the chunk still starts with that text.
    pub fn after(checkpoint: Option<Checkpoint>) -> Self {
        let (turn, next) = (Turn::default(), Some(Cursor::default()));
        Self { turn, next, checkpoint, most_records: usize::MAX, record_room: None, refusal: None }
    }

    /// Where the next slice starts, if there is one.
    pub fn next_slice(&self) -> Option<&Cursor> {
        self.next.as_ref()
    }

    /// Whether the next slice is one record whose rows are larger than a slice's.
    pub fn is_large(&self) -> bool {
        self.record_room.is_some()
    }

    pub(super) fn window(&mut self, plan: &Plan, chunk: &Chunk) -> Window {
        let is_of_this_text = |own: &Checkpoint| chunk.checkpoint(0, &own.cursor).as_ref() == Some(own);
        if let Some(checkpoint) = self.checkpoint.take().filter(is_of_this_text) {
            self.next = Some(checkpoint.cursor);
        }
        let slice_bytes = plan.row_limits.slice_bytes;
        let full_at = slice_bytes.max(limits::ROW_BYTES_PER_BYTE * chunk.text.len());
        let usual = self.record_room.unwrap_or(0).max(full_at + slice_bytes);
        Window {
            start: self.next.clone().expect("the chunk has a slice left"),
            most_records: self.most_records,
            refusal: self.refusal.clone(),
            full_at,
            failed_at: if self.refusal.is_some() { usize::MAX } else { usual },
            ..Window::default()
        }
    }

    /// Moves past a slice that has succeeded.
    pub(super) fn advance(&mut self, window: &Window, chunk: &Chunk, output: &mut Output) {
        if let Some(refusal) = self.refusal.take().filter(|refusal| refusal.is_for_a_panic) {
            output.panics.push(refusal.reason);
        }
        // Growing slowly keeps the work linear where every record fails.
        self.most_records = self.most_records.saturating_mul(2);
        (self.next, self.record_room) = (window.end.clone(), None);
        output.notices.extend(self.turn.take_evicted().map(|keys| (Notice::Evicted, keys)));
        output.sums.sent = chunk.rules.closed_rows.as_ref().map(|ClosedRows { batch, rows, .. }| {
            let rest =
                self.next.as_ref().map_or(&[][..], |next| chunk.text[next.offset..].trim_ascii_start());
            (*batch, rows.end - memchr::memchr_iter(b'\n', rest).count())
        });
        if self.next.is_none() {
            let titles = chunk.parts.iter().map(|part| part.titles as u64).sum();
            let replacements = || memchr::memmem::find_iter(&chunk.text, "\u{fffd}").count() as u64;
            let notices = [
                (repaired::notice(&chunk.repairs), chunk.repairs.len() as u64),
                (Notice::Undecodable, chunk.rules.encoding.map_or(0, |_| replacements())),
                (Notice::Title, titles),
            ];
            output.notices.extend(notices.into_iter().filter(|(_, count)| *count > 0));
            output.notices.sort();
        }
    }

    /// Decides what to try after a slice that has failed.
    pub(super) fn narrow(&mut self, window: &Window, failure: Failure, plan: &Plan) {
        if window.most_records > 1 {
            let fewer = if window.is_in_record { window.records - 1 } else { window.records / 2 };
            self.most_records = fewer.max(1);
            return;
        }
        let refusal = |reason, is_for_a_panic| Refusal { reason, extent: Extent::Parsed, is_for_a_panic };
        self.refusal = match (failure, self.refusal.take(), self.record_room.take()) {
            (_, Some(Refusal { extent: Extent::RestOfPart, reason, .. }), _) => {
                panic!("no dead letter can be made of a record after {reason}")
            }
            (_, Some(earlier), _) => {
                let extent =
                    if earlier.extent == Extent::Parsed { Extent::Guessed } else { Extent::RestOfPart };
                Some(Refusal { extent, is_for_a_panic: true, ..earlier })
            }
            (Failure::Panic(panic), ..) => Some(refusal(panic.to_string(), true)),
            (Failure::Overspent, ..) => Some(refusal(OVERSPENT.into(), false)),
            (Failure::Overweight, None, Some(room)) => {
                let reason = format!(
                    "the record's rows would take more than {} MB: make them fewer or smaller, or raise `memory`",
                    room >> 20
                );
                Some(refusal(reason, false))
            }
            (Failure::Overweight, None, None) => {
                let for_its_length =
                    limits::ROW_BYTES_PER_BYTE * window.last_record_bytes * plan.targets.len();
                let room = plan.row_limits.record_bytes.max(for_its_length);
                self.record_room = Some(room.min(*limits::RECORD_ROW_BYTES.end()));
                None
            }
        };
    }
}
