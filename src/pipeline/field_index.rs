//! Finds a top-level field of the event in hand without a search. The index is made when a step first needs it, and
//! lasts until fields move. It is never cleared: what an earlier event left in it points at another field, or at none.

use crate::event::{Event, Field, Names, Slot};

/// A debug build checks the index by a search, which would take quadratic time in a larger event.
const CHECKED_FIELDS: usize = 256;

#[derive(Default)]
pub(super) struct FieldIndex {
    /// By slot.
    positions: Vec<u32>,
    is_fresh: bool,
}

impl FieldIndex {
    #[inline(always)]
    pub fn refresh(&mut self, event: &Event, names: &Names) {
        if !self.is_fresh || self.positions.len() < names.count() {
            self.rebuild(event, names);
        }
    }

    fn rebuild(&mut self, event: &Event, names: &Names) {
        self.positions.resize(names.count(), 0);
        if self.is_fresh {
            return;
        }
        let positions = &mut self.positions[..];
        for (field, position) in event.fields.iter().zip(0..) {
            positions[field.slot.index()] = position;
        }
        self.is_fresh = true;
    }

    #[inline(always)]
    pub fn forget(&mut self) {
        self.is_fresh = false;
    }

    /// It must be up to date.
    #[inline(always)]
    pub fn position(&self, event: &Event, slot: Slot) -> Option<usize> {
        let noted = self.positions[slot.index()] as usize;
        let position = event.fields.get(noted).is_some_and(|field| field.slot == slot).then_some(noted);
        debug_assert!(event.fields.len() > CHECKED_FIELDS || position == event.position(slot));
        position
    }

    /// Adds a field that the event does not have, and stays up to date.
    #[inline(always)]
    pub fn push(&mut self, event: &mut Event, field: Field) {
        self.positions[field.slot.index()] = event.fields.len() as u32;
        event.fields.push(field);
    }
}
