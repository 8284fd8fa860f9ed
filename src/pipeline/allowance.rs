//! Bounds the work that a record can make a function repeat: such as an expression for each match or field.
//! A record that passes the limit is withheld, since its masks may not have been applied.

use super::editor::Editor;
use crate::event::{Edits, Event, Kind};
use crate::limits;

pub const OVERSPENT: &str = "a function such as `mask` passed its limit on the work for one record";

impl Editor<'_> {
    /// The events of one record share its allowance.
    #[inline]
    pub(super) fn open_allowance(&mut self, event: &Event) {
        if self.cache.spender.replace(event.raw) != Some(event.raw) {
            self.cache.spent = 0;
        }
    }

    /// Counts bytes that are read or made once more for the record in hand.
    #[inline]
    pub(super) fn spend(&mut self, bytes: usize) {
        self.cache.spent = self.cache.spent.saturating_add(bytes);
    }

    /// For work that has been left undone.
    pub(super) fn spend_all(&mut self) {
        self.spend(usize::MAX);
    }

    #[inline]
    pub(super) fn is_overspent(&self) -> bool {
        self.cache.spent > limits::REPEATED_WORK_BYTES
    }

    /// Leaves nothing of the record in the event, and fails the slice, so that the record becomes one dead letter.
    #[cold]
    pub(super) fn withhold(&mut self, event: &mut Event) {
        let (nothing, fault) = (self.add(Kind::Decoded, b""), self.add_text(OVERSPENT));
        event.fields.clear();
        event.envelope.clear();
        event.clear_time();
        event.edits = Edits {
            text: Some(nothing),
            fault: Some(fault),
            is_text_withheld: true,
            is_raw_removed: true,
            ..Edits::default()
        };
        self.forget_index();
        self.cache.copied_bytes = usize::MAX / 2;
        // The slice that makes the dead letter has no limit.
        if self.cache.weight_limit != usize::MAX {
            (self.cache.weight_limit, self.cache.has_withheld) = (0, true);
        }
    }
}
