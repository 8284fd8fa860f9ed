//! The fields that a protocol sends beside a record, which join those of its event.

use super::container::pod_fields;
use super::reader::Reader;
use crate::event::{Event, Slot, WellKnown};
use crate::flow::Chunk;

impl Reader {
    /// Reads a part's envelope, if it has one, for all the events of that part.
    #[inline]
    pub fn read_envelope(&mut self, chunk: &Chunk, part: usize, event: &mut Event) {
        event.envelope.clear();
        if chunk.parts[part].envelope_len > 0 {
            // It was checked as it arrived.
            _ = self.scanner.read_object(&chunk.text, chunk.start_of(part), Slot::ROOT, &mut event.envelope);
        }
        if let Some(path) = &chunk.parts[part].origin.provenance.path {
            pod_fields(path, &mut self.scanner.store, &mut event.envelope);
        }
    }

    /// The envelope's fields come first and yield their names to the record's, but its `time` is the event's.
    #[inline(never)]
    pub fn add_envelope(&mut self, chunk: &Chunk, event: &mut Event) {
        let clock = self.scanner.names().well_known(WellKnown::CLOCK);
        let time = event.envelope.iter().rfind(|field| Some(field.slot) == clock);
        event.stamp = time.map(|time| time.value).or(event.stamp);
        let count = event.envelope.len();
        let own = event.fields.len();
        event.fields.extend_from_slice(&event.envelope);
        event.fields.copy_within(..own, count);
        event.fields[..count].copy_from_slice(&event.envelope);
        self.parsing(&chunk.rules.parser, &chunk.text, event).make_way(0..count, "envelope");
    }
}
