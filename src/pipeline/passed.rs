//! Keeps track of the functions that an event has passed, and of what masks have put in it. A dead letter records
//! both, so that a replay neither hashes nor samples it a second time.

use super::editor::Editor;
use crate::event::{Event, Kind, Store, Text, Value};
use crate::flow::Fingerprint;

impl Editor<'_> {
    /// Whether the event has been through it since its record was read.
    pub(super) fn has_passed(&self, event: &Event, fingerprint: Fingerprint) -> bool {
        let has_it = |all| Fingerprint::all_in(self.text().bytes(all)).any(|passed| passed == fingerprint);
        event.edits.passed.is_some_and(has_it)
    }

    /// Adds what the mask in hand has made to the event's list.
    pub(super) fn note_replacements(&mut self, event: &mut Event) {
        let (store, made) = (&mut self.reader.scanner.store, &self.cache.replacements);
        if !made.is_empty() {
            event.edits.passed = Some(extended(store, event.edits.passed, made));
        }
    }

    /// Most events of a chunk take the same way, so each list is written once.
    #[inline]
    pub(super) fn note_passed(&mut self, event: &mut Event, fingerprint: Fingerprint) {
        let (before, store) = (event.edits.passed, &mut self.reader.scanner.store);
        let longer = self.cache.passed_lists.entry((before.map(|list| list.end), fingerprint));
        event.edits.passed = Some(*longer.or_insert_with(|| extended(store, before, &[fingerprint])));
    }
}

/// The items of `unroll` share what their record has passed, which may be a replacement for each of them.
fn extended(store: &mut Store, list: Option<Value>, more: &[Fingerprint]) -> Value {
    let next = store.scratch.add(b"");
    let Value { start, end, .. } = list.unwrap_or(next);
    let write =
        |_: Text, out: &mut Vec<u8>| Fingerprint::write_after(end - start, next.start - start, more, out);
    Value { start, ..store.build(&[], Kind::Decoded, write) }
}
