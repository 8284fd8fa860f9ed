//! Reads a chunk's records one by one, and refuses those that are past a limit. Every pass over a chunk starts here.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::output::Collector;
use super::window::{Extent, Refusal, Window};
use crate::config::ParserKind;
use crate::content::Content;
use crate::event::{Edits, Event, Kind, Value};
use crate::flow::{Chunk, Cursor};
use crate::limits;
use crate::panics::fail_point;
use crate::parse::{Form, Reader, Records};
use crate::pipeline::{Cache, Editor};

/// It holds the names and the scratch text that the chunk's events point into.
#[derive(Default)]
pub(super) struct Walker {
    pub reader: Reader,
    pub event: Event,
    pub cache: Cache,
    pub window: Window,
}

/// Takes the records of one part.
pub(super) trait Visitor<'a> {
    fn collector(&mut self) -> &mut Collector<'a>;
    /// As [`super::scale::Scale::check`].
    fn is_full(&mut self, editor: &mut Editor) -> bool;

    fn visit(&mut self, editor: &mut Editor, event: &mut Event, form: Form);
    /// A record that no target or pipeline gets to see. Its [`Edits::fault`] says why.
    fn visit_refused(&mut self, editor: &mut Editor, event: &mut Event);
}

impl Walker {
    pub fn start_slice(&mut self, window: Window) {
        self.reader.scanner.start_text();
        self.cache.start_text();
        self.cache.weight_limit = window.failed_at;
        (self.event.edits, self.window) = (Edits::default(), window);
    }

    pub fn has_failed(&self) -> bool {
        self.cache.weight_limit == 0
    }

    /// Has `walk` go over each part of the slice. It returns whether the slice is full.
    #[inline]
    pub fn each_part(&mut self, chunk: &Chunk, mut walk: impl FnMut(&mut Self, usize) -> bool) {
        for part in self.window.start.part..chunk.parts.len() {
            if walk(self, part) {
                self.window.end.get_or_insert_with(|| Cursor::at_part(part + 1));
                self.window.end.take_if(|end| end.part == chunk.parts.len());
                break;
            }
        }
    }

    pub fn has_outgrown_its_limit(&self) -> bool {
        self.reader.scanner.memory_bytes() > limits::WORKER_SCRATCH_BYTES
    }

    /// Returns whether the slice is full. If that is before the end of the part, the window says where.
    #[inline]
    pub fn walk<'a>(&mut self, index: usize, visitor: &mut impl Visitor<'a>) -> bool {
        let chunk = visitor.collector().chunk;
        let part = &chunk.parts[index];
        let Self { reader, event, cache, window } = self;
        let mut editor = Editor::new(chunk, index, reader, cache);
        let is_parsed = window.refusal.as_ref().is_none_or(|refusal| refusal.extent == Extent::Parsed);
        if is_parsed {
            editor.reader.read_envelope(chunk, index, event);
        }
        if part.is_oversized || part.is_binary {
            let start = chunk.envelope(index).end;
            let text = &chunk.text[start..part.end];
            let text = if part.is_binary { text.trim_ascii_end() } else { text };
            event.raw = Value::new(Kind::Text, start, start + text.len());
            event.edits.is_text_withheld = text.is_empty();
            let reason = match text {
                [] => "it cannot be replayed".to_owned(),
                _ if part.is_binary => not_text(text),
                _ => too_long(),
            };
            window.begin_record();
            refuse(visitor, &mut editor, event, &reason, is_parsed && !part.is_binary);
            return window.end_record(event, visitor.is_full(&mut editor), &editor);
        }
        let mut records = match index == window.start.part {
            true => Records::at(chunk, &window.start),
            false => Records::new(chunk, index),
        };
        let has_sender = part.origin.provenance.sender.is_some();
        let program = &visitor.collector().plan.program;
        // The rows of a blob that is read again have no source, and have been through all that.
        let products = Some(&program.products).filter(|_| {
            (chunk.rules.parser.kind == ParserKind::Auto || program.reads_products)
                && !chunk.rules.name.is_empty()
        });
        loop {
            window.begin_record();
            let read = match &window.refusal {
                Some(refusal) if !is_parsed => pass_over(&mut records, event, refusal),
                _ => records.read(editor.reader, event).inspect(|_| {
                    fail_point("parse", || [editor.text().bytes(event.raw)]);
                }),
            };
            let Some(form) = read else {
                (window.records, window.is_in_record) = (window.records - 1, false);
                return false;
            };
            if is_parsed && !event.envelope.is_empty() {
                editor.reader.add_envelope(chunk, event);
            }
            if is_parsed && has_sender {
                editor.origin.name_syslog_host(chunk, &mut editor.reader.scanner.store, event);
            }
            if let Some((_, header)) = records.new_headers.last() {
                editor.header = Some(header.clone());
                visitor.collector().new_headers.append(&mut records.new_headers);
            }
            match form {
                _ if let Some(refusal) = &window.refusal => {
                    refuse(visitor, &mut editor, event, &refusal.reason, is_parsed);
                }
                _ if event.raw.len() > limits::RECORD_BYTES => {
                    refuse(visitor, &mut editor, event, &too_long(), true)
                }
                Form::Malformed if editor.reader.fault().is_too_deep() => {
                    let reason = editor.reader.fault().to_string();
                    refuse(visitor, &mut editor, event, &reason, true);
                }
                _ => {
                    if let Some(products) = products.filter(|_| form != Form::Malformed) {
                        products.recognize(&mut editor, event);
                    }
                    visitor.visit(&mut editor, event, form);
                    if event.product.is_some() {
                        event.edits = Edits::default();
                    }
                }
            }
            if window.end_record(event, visitor.is_full(&mut editor), &editor) {
                let cursor = records.cursor(chunk, index);
                let rest = &chunk.text[chunk.start_of(index) + cursor.offset..part.end];
                window.end = Some(cursor).filter(|_| !rest.trim_ascii_start().is_empty());
                return true;
            }
        }
    }
}

#[cold]
fn pass_over(records: &mut Records, event: &mut Event, refusal: &Refusal) -> Option<Form> {
    let span = records.pass_over(refusal.extent == Extent::RestOfPart)?;
    *event = Event { raw: Value::new(Kind::Text, span.start, span.end), ..Event::default() };
    Some(Form::Text)
}

/// Masks read the record too, so one that `may_be_read` by nothing keeps its text only where there are none.
#[cold]
fn refuse<'a>(
    visitor: &mut impl Visitor<'a>,
    editor: &mut Editor,
    event: &mut Event,
    reason: &str,
    may_be_read: bool,
) {
    let program = &visitor.collector().plan.program;
    if may_be_read {
        program.mask_refused(editor, event);
    } else {
        event.edits.is_text_withheld |= program.has_masks();
    }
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

fn not_text(base64: &[u8]) -> String {
    let content = match Content::of_message(&BASE64_STANDARD.decode(base64).unwrap_or_default()) {
        Content::Text => Content::UNKNOWN,
        content => content,
    };
    format!("the message is {content}, and not text")
}

fn too_long() -> String {
    let (record, frame) = (limits::RECORD_BYTES >> 20, limits::FRAME_BYTES >> 20);
    format!("the record is longer than {record} MB ({frame} MB over TCP), and only its start is kept")
}
