//! Reads a chunk's records one by one, and refuses those that are past a limit. Every pass over a chunk starts here.

use super::output::Collector;
use crate::event::{Edits, Event, Kind, Value};
use crate::flow::Chunk;
use crate::limits;
use crate::parse::json::{Malformed, Problem};
use crate::parse::{Fault, Form, Reader, Records};
use crate::pipeline::{Cache, Editor};

/// It holds the names and the scratch text that the chunk's events point into.
#[derive(Default)]
pub(super) struct Walker {
    pub reader: Reader,
    pub event: Event,
    pub cache: Cache,
}

/// Takes the records of one part.
pub(super) trait Visitor<'a> {
    fn collector(&mut self) -> &mut Collector<'a>;
    fn visit(&mut self, editor: &mut Editor, event: &mut Event, form: Form);
    /// A record that no target or pipeline gets to see. Its [`Edits::fault`] says why.
    fn visit_refused(&mut self, editor: &mut Editor, event: &mut Event);
}

impl Walker {
    pub fn start_chunk(&mut self, chunk: &mut Chunk) {
        chunk.repair_text();
        self.reader.scanner.start_text();
        self.cache.start_text();
        self.event.edits = Edits::default();
    }

    pub fn has_outgrown_its_limit(&self) -> bool {
        self.reader.scanner.memory_bytes() > limits::WORKER_SCRATCH_BYTES
    }

    #[inline]
    pub fn walk<'a>(&mut self, index: usize, visitor: &mut impl Visitor<'a>) {
        let chunk = visitor.collector().chunk;
        let part = &chunk.parts[index];
        let Self { reader, event, cache } = self;
        let mut editor = Editor::new(chunk, index, reader, cache);
        editor.reader.read_envelope(chunk, index, event);
        if part.is_oversized {
            event.raw = Value::new(Kind::Text, chunk.envelope(index).end, part.end);
            event.edits.is_text_withheld = event.raw.is_empty();
            let reason = if event.raw.is_empty() { "it cannot be replayed".to_owned() } else { too_long() };
            return refuse(visitor, &mut editor, event, &reason);
        }
        let (mut records, has_sender) = (Records::new(chunk, index), part.origin.provenance.sender.is_some());
        while let Some(form) = records.read(editor.reader, event) {
            if !event.envelope.is_empty() {
                editor.reader.add_envelope(chunk, event);
            }
            if has_sender {
                editor.origin.name_syslog_host(chunk, &mut editor.reader.scanner.store, event);
            }
            if let Some((_, header)) = records.new_headers.last() {
                editor.header = Some(header.clone());
                visitor.collector().new_headers.append(&mut records.new_headers);
            }
            match form {
                _ if event.raw.len() > limits::RECORD_BYTES => {
                    refuse(visitor, &mut editor, event, &too_long())
                }
                Form::Malformed
                    if let fault @ Fault::Json(Malformed { problem: Problem::TooDeep, .. }) =
                        editor.reader.fault() =>
                {
                    refuse(visitor, &mut editor, event, &fault.to_string());
                }
                _ => visitor.visit(&mut editor, event, form),
            }
        }
    }
}

#[cold]
fn refuse<'a>(visitor: &mut impl Visitor<'a>, editor: &mut Editor, event: &mut Event, reason: &str) {
    visitor.collector().plan.program.mask_refused(editor, event);
    event.edits.fault = Some(editor.reader.scanner.store.scratch.add(reason.as_bytes()));
    visitor.visit_refused(editor, event);
    event.edits = Edits::default();
}

/// Why the record that has just been read is malformed, as a value that outlasts the reading of the next.
#[cold]
pub(super) fn fault_of(reader: &mut Reader, event: &Event) -> Value {
    let reason = reader.fault().describe(event.raw);
    reader.scanner.store.scratch.add(reason.as_bytes())
}

fn too_long() -> String {
    let (record, frame) = (limits::RECORD_BYTES >> 20, limits::FRAME_BYTES >> 20);
    format!("the record is longer than {record} MB ({frame} MB over TCP), and only its start is kept")
}
