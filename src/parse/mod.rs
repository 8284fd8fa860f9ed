//! Parsers, one a format. Each takes a span of text and appends fields to the same [`Event`]. No I/O.

mod cef;
mod delimited;
mod detect;
mod envelope;
mod framing;
mod header;
pub mod json;
mod kv;
mod leads;
pub mod lines;
mod marks;
mod multiline;
mod positions;
mod quoted;
mod records;
mod regular;
mod spaced;
mod structured_data;
mod syslog;
mod time;

#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

pub use framing::Framing;
use leads::Leads;
use positions::{Positions, UsualRow};
pub use records::{Form, Records};
pub use time::event_time;

use crate::config::{Parser, ParserKind};
use crate::event::{Datatype, Event, Field, Kind, Slot, Store, Value};
use crate::flow::Header;
use crate::limits;

pub const BOM: &[u8] = "\u{feff}".as_bytes();

/// A worker that has met more parsers than this starts to learn afresh.
const REMEMBERED_PARSERS: usize = 64;

/// Why a record could not be parsed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("{}", .0.problem)]
    Json(json::Malformed),
    #[error("not {0}")]
    Not(&'static str),
    #[error("a quote is not closed")]
    UnclosedQuote,
    #[error("the row has {found} of the {named} values that the header names")]
    ShortRow { found: u32, named: u32 },
    #[error("the row has {found} values, and the header names only {named}")]
    LongRow { found: u32, named: u32 },
    #[error("the row has more than {} values", limits::TABLE_COLUMNS)]
    TooManyValues,
}

impl Fault {
    /// With its place in the record `raw`, where it has one.
    pub fn describe(self, raw: Value) -> String {
        match self {
            Self::Json(json::Malformed { problem, at }) if problem != json::Problem::NotAnObject => {
                format!("{problem}, at byte {} of the record", at - raw.start + 1)
            }
            _ => self.to_string(),
        }
    }
}

/// One worker's parsers. They get faster as they learn a stream's names.
#[derive(Default)]
pub struct Reader {
    pub scanner: json::Scanner,
    memories: Vec<(Arc<Parser>, Memory)>,
    fault: Option<Fault>,
}

/// What has been learnt under one parser's settings.
#[derive(Default)]
struct Memory {
    syslog: Positions,
    cef: Positions,
    clf: Positions,
    /// For the parser's `fields`, or else for `header`.
    columns: Positions,
    header: Option<Arc<Header>>,
    usual_row: UsualRow,
    pairs: Leads,
    extensions: Leads,
    /// For text that is put together before it becomes a name or a value.
    draft: Vec<u8>,
}

impl Reader {
    /// What was wrong with the last record that was malformed.
    pub fn fault(&self) -> Fault {
        self.fault.expect("a record was malformed")
    }

    /// Appends the fields of one record. If it does not parse, the event stays as it was.
    #[inline]
    pub fn read(
        &mut self,
        parser: &Arc<Parser>,
        source: &[u8],
        span: Range<usize>,
        event: &mut Event,
    ) -> Result<Datatype, Fault> {
        self.parsing(parser, source, event).attempt(|parsing| match parser.kind {
            ParserKind::Auto => Ok(parsing.detect(span)),
            ParserKind::None => Ok(Datatype::Uncategorized),
            ParserKind::Json => parsing.json(span),
            ParserKind::Csv | ParserKind::Tsv | ParserKind::Delimited => parsing.delimited_line(span),
            ParserKind::Kv => parsing.kv(span),
            ParserKind::Clf => parsing.clf(span),
            ParserKind::Elff => parsing.elff(span, None),
            ParserKind::Syslog => parsing.syslog(span),
            ParserKind::Cef => parsing.named_cef(span, Datatype::Cef),
            ParserKind::Leef => parsing.named_cef(span, Datatype::Leef),
        })
    }

    #[inline]
    fn parsing<'a>(
        &'a mut self,
        parser: &'a Arc<Parser>,
        source: &'a [u8],
        event: &'a mut Event,
    ) -> Parsing<'a> {
        let known = self.memories.iter().position(|(known, _)| Arc::ptr_eq(known, parser));
        let index = known.unwrap_or_else(|| self.remember(parser));
        let memory = &mut self.memories[index].1;
        Parsing { source, parser, first: event.fields.len(), event, scanner: &mut self.scanner, memory }
    }

    #[cold]
    fn remember(&mut self, parser: &Arc<Parser>) -> usize {
        if self.memories.len() == REMEMBERED_PARSERS {
            self.memories.clear();
        }
        self.memories.push((parser.clone(), Memory::default()));
        self.memories.len() - 1
    }
}

/// One record on its way into an event. Each format's file adds its methods.
struct Parsing<'a> {
    /// All the text that spans count from. Scans may look past the record, but take nothing from there.
    source: &'a [u8],
    parser: &'a Parser,
    event: &'a mut Event,
    /// How many fields the event had before.
    first: usize,
    scanner: &'a mut json::Scanner,
    memory: &'a mut Memory,
}

impl Parsing<'_> {
    #[inline(always)]
    fn push(&mut self, slot: Slot, value: Value) {
        self.event.fields.push(Field { slot, value });
    }

    #[inline(always)]
    fn store(&mut self) -> &mut Store {
        &mut self.scanner.store
    }

    fn slot(&mut self, name: &[u8]) -> Slot {
        self.store().names.slot(Slot::ROOT, name)
    }

    /// Takes back what `read` has added if it fails.
    #[inline(always)]
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        let (len, stamp) = (self.event.fields.len(), self.event.stamp);
        read(self).inspect_err(|_| {
            self.event.fields.truncate(len);
            self.event.stamp = stamp;
        })
    }

    fn json(&mut self, span: Range<usize>) -> Result<Datatype, Fault> {
        let text = self.source[..span.end].trim_ascii_end();
        let fault = |problem, at: usize| Fault::Json(json::Malformed { problem, at: at as u32 });
        if text.get(span.start) != Some(&b'{') {
            return Err(fault(json::Problem::NotAnObject, span.start));
        }
        let end = self.scanner.read_object(text, span.start, Slot::ROOT, &mut self.event.fields);
        match end.map_err(Fault::Json)? {
            end if end == text.len() => Ok(Datatype::Json),
            end => Err(fault(json::Problem::TrailingText, end)),
        }
    }

    /// Renames each field in `header` that shares its name with one after it: `host` becomes `syslogHost`.
    #[inline(always)]
    fn make_way(&mut self, header: Range<usize>, prefix: &str) {
        if !header.is_empty() {
            self.rename_rivals(header, prefix);
        }
    }

    fn rename_rivals(&mut self, header: Range<usize>, prefix: &str) {
        let (before, payload) = self.event.fields.split_at_mut(header.end);
        let header = &mut before[header.start..];
        let bit = |field: &Field| 1u64 << (field.slot.index() % 64);
        let likely = header.iter().map(bit).fold(0, |all, bit| all | bit);
        for rival in payload.iter().filter(|field| likely & bit(field) != 0) {
            let Some(field) = header.iter_mut().find(|field| field.slot == rival.slot) else { continue };
            let (names, name) = (&mut self.scanner.store.names, &mut self.memory.draft);
            name.clear();
            name.extend(prefix.bytes().chain(names.name(field.slot).bytes()));
            name[prefix.len()].make_ascii_uppercase();
            field.slot = names.slot(Slot::ROOT, name);
        }
    }
}

#[inline(always)]
fn untyped(span: Range<usize>) -> Value {
    Value::new(Kind::Untyped, span.start, span.end)
}

#[inline(always)]
fn skip_spaces(text: &[u8], mut at: usize) -> usize {
    while text.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}
