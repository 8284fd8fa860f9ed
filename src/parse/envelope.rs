//! The fields that a protocol sends beside a record, which join those of its event.

use std::ops::Range;
use std::sync::Arc;

use super::records::settle;
use super::{Form, Reader};
use crate::config::{Parser, ParserKind};
use crate::event::{Datatype, Event, Slot, WellKnown};
use crate::flow::Chunk;

impl Reader {
    /// Reads a part's envelope, if it has one, for all the events of that part.
    #[inline]
    pub fn read_envelope(&mut self, chunk: &Chunk, part: usize, event: &mut Event) {
        event.envelope.clear();
        if chunk.parts[part].envelope.len > 0 {
            // It was checked as it arrived.
            _ = self.scanner.read_object(&chunk.text, chunk.start_of(part), Slot::ROOT, &mut event.envelope);
        }
    }

    /// Reads all of `span` as one record. `text` goes on past it, since the scanner predicts names only with text
    /// to look ahead into.
    #[inline(never)]
    pub(super) fn read_enclosed(
        &mut self,
        parser: &Arc<Parser>,
        text: &[u8],
        span: Range<usize>,
        event: &mut Event,
    ) -> Form {
        let record = text[span.clone()].trim_ascii_end();
        let end = span.start + record.len();
        let open = end - record.trim_ascii_start().len();
        event.fields.clear();
        if matches!(parser.kind, ParserKind::Auto | ParserKind::Json)
            && text[open..end].starts_with(b"{")
            && self.scanner.read_object(text, open, Slot::ROOT, &mut event.fields) == Ok(end)
        {
            return settle(event, span, Ok(Datatype::Json));
        }
        event.fields.clear();
        let read = self.read(parser, &text[..span.end], span.start..end, event);
        settle(event, span, read)
    }

    /// The envelope's fields come first and yield their names to the record's, but its `time` is the event's.
    #[inline(never)]
    pub fn add_envelope(&mut self, chunk: &Chunk, event: &mut Event) {
        let clock = self.scanner.names().well_known(WellKnown::CLOCK);
        let time = event.envelope.iter().rfind(|field| Some(field.slot) == clock);
        event.stamp = time.map(|time| time.value).or(event.stamp);
        let count = event.envelope.len();
        event.fields.splice(..0, event.envelope.iter().copied());
        self.parsing(&chunk.rules.parser, &chunk.text, event).make_way(0..count, "envelope");
    }
}
