//! Keeps track of the mask rules and stateful functions that an event has passed. A dead letter records them, so that
//! a replay neither hashes nor samples it a second time.

use std::io::Write;

use super::editor::Editor;
use crate::event::{Event, Kind};
use crate::flow::Fingerprint;

impl Editor<'_> {
    /// Whether the event has been through it since its record was read.
    pub(super) fn has_passed(&self, event: &Event, fingerprint: Fingerprint) -> bool {
        let has_it = |all| Fingerprint::all_in(self.text().bytes(all)).any(|passed| passed == fingerprint);
        event.edits.passed.is_some_and(has_it)
    }

    /// Most events of a chunk take the same way, so each list is written once.
    #[inline]
    pub(super) fn note_passed(&mut self, event: &mut Event, fingerprint: Fingerprint) {
        let (before, store) = (event.edits.passed, &mut self.reader.scanner.store);
        let longer = self.cache.passed_lists.entry((before.map(|list| list.start), fingerprint));
        event.edits.passed = Some(*longer.or_insert_with(|| {
            store.build(&[], Kind::Decoded, |text, out| {
                out.extend_from_slice(before.map_or(&[], |list| text.bytes(list)));
                _ = write!(out, "{fingerprint}");
            })
        }));
    }
}
