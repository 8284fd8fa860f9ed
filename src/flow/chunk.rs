//! The unit of input: whole records, and where they came from.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::sync::oneshot;

use super::header::{Header, NewHeader};
use super::{Ack, Checkpoint, ClosedRows, Coverage, Cursor, Joining, Nesting, Origin, WrapperKeys};
use crate::config::{self, DateOrder, Parser};
use crate::content::Content;
use crate::ticks::ticks_of;

/// What a source hands to the engine.
pub enum Input {
    Chunk {
        chunk: Chunk,
        ack: Option<Ack>,
        coverage: Coverage,
    },
    /// Seals everything sent before this, and answers when it is on disk.
    Flush(oneshot::Sender<()>),
}

/// How a source's records are read. Chunks that share it can be parsed together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SourceRules {
    pub name: String,
    /// For times that name no zone. `None` is UTC.
    pub zone: Option<TimeZone>,
    pub date_order: Option<DateOrder>,
    /// What the source decodes, before a chunk has it. `None` is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub parser: Arc<Parser>,
    pub joining: Option<Arc<Joining>>,
    pub wrapper_keys: WrapperKeys,
    pub treatment: Treatment,
    pub closed_rows: Option<ClosedRows>,
}

impl SourceRules {
    /// For a message as it came. A short one in UTF-16 can look like anything.
    #[inline]
    pub fn is_text(&self, message: &[u8]) -> bool {
        Content::of_message(message) == Content::Text
            || self.encoding.is_some_and(|encoding| encoding == UTF_16LE || encoding == UTF_16BE)
    }

    /// The text of a message that its protocol has framed. Syslog has its byte-order mark after the header.
    #[inline]
    pub fn decode<'a>(&self, message: &'a [u8]) -> Cow<'a, [u8]> {
        let is_marked =
            || message.starts_with(b"<") && memchr::memmem::find(message, b" \xef\xbb\xbf").is_some();
        match self.encoding.filter(|_| !is_marked()).map(|encoding| encoding.decode(message).0) {
            None => Cow::Borrowed(message),
            Some(Cow::Borrowed(text)) => Cow::Borrowed(text.as_bytes()),
            Some(Cow::Owned(text)) => Cow::Owned(text.into_bytes()),
        }
    }
}

/// What is still to be done to a chunk's records.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Treatment {
    /// Their source's pipelines, the routes and the targets' pipelines.
    #[default]
    Pipelines,
    /// They were stored as they came, and their source's pipelines are not known. Every mask stands in for those.
    EveryMask,
    /// They are pending events, which have been through all that. With `may_redirect`, one whose table does not
    /// exist is given a table afresh, and otherwise it becomes a dead letter.
    Placing { may_redirect: bool },
}

/// What it takes to parse a record again once it has left its stream, even if its source is gone.
#[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Syntax {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parser: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// See [`Part::envelope_len`].
    #[serde(skip_serializing_if = "String::is_empty")]
    pub envelope: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<Arc<Header>>,
    /// As [`Part::is_one_record`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_one_record: bool,
}

impl Syntax {
    /// Stands in for the rules of a source that is gone.
    pub fn rules(&self, source: &str, parser: Parser) -> SourceRules {
        let zone = self.timezone.as_deref().and_then(|name| config::time_zone(name).ok()?);
        SourceRules {
            name: source.to_owned(),
            zone,
            date_order: self.date_order,
            parser: Arc::new(parser),
            ..SourceRules::default()
        }
    }
}

/// Targets, by their place in the config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TargetSet(u64);

impl TargetSet {
    pub const ALL: TargetSet = TargetSet(u64::MAX);
    pub const CAPACITY: usize = u64::BITS as usize;

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, target: usize) -> bool {
        self.0 >> target & 1 == 1
    }
}

impl FromIterator<usize> for TargetSet {
    fn from_iter<I: IntoIterator<Item = usize>>(targets: I) -> Self {
        Self(targets.into_iter().fold(0, |set, target| set | 1 << target))
    }
}

/// A stretch of a chunk with one origin. No record runs from one part into the next.
#[derive(Clone, Debug)]
pub struct Part {
    /// Where it ends in the chunk's text.
    pub end: usize,
    pub origin: Arc<Origin>,
    pub first_line: u64,
    /// In ticks.
    pub received: i64,
    pub targets: TargetSet,
    /// At its start.
    pub nesting: Nesting,
    /// Unless this is 0, it starts with a JSON object of this length, whose fields join those of each of its records.
    pub envelope_len: usize,
    /// In force at its start.
    pub header: Option<Arc<Header>>,
    /// Its records stand behind a container runtime's prefix.
    pub is_wrapped: bool,
    /// Its stream has shown itself to be XML.
    pub is_xml: bool,
    /// How many lines of text above the header were left out of it.
    pub titles: usize,
    /// It is only the start of one record that is past the size limit, or nothing of one whose text was not kept.
    pub is_oversized: bool,
    /// It is one message that is no text, in base64, and can only become a dead letter.
    pub is_binary: bool,
    /// All of it is one record, whatever line breaks it holds, unless it is a wrapper, or a list or series of JSON
    /// objects with no envelope, or of XML elements.
    pub is_one_record: bool,
}

impl Part {
    pub fn is_from_kafka(&self) -> bool {
        self.origin.kafka_messages.get().is_some() || self.origin.provenance.kafka.is_some()
    }

    /// Appends the value of `__kafka` for the record on this line.
    pub fn write_kafka(&self, line: u64, out: &mut Vec<u8>) {
        match self.origin.kafka_messages.get() {
            // A message's line is its offset, and one of several lines has a part to itself.
            Some(messages) => {
                messages.write_json(if self.is_one_record { self.first_line } else { line }, out)
            }
            None => serde_json::to_writer(out, &self.origin.provenance.kafka).expect("plain data"),
        }
    }
}

/// Counts lines only when one is needed, and from the last that was.
#[derive(Default)]
pub struct LineCounter {
    /// The last part and offset that were asked about, and the answer.
    last: Option<(usize, usize, u64)>,
}

impl LineCounter {
    pub fn line(&mut self, chunk: &Chunk, part: usize, offset: usize) -> u64 {
        let (from, line) = match self.last {
            Some((last_part, from, line)) if last_part == part && from <= offset => (from, line),
            _ => (chunk.start_of(part), chunk.parts[part].first_line),
        };
        let line = line + memchr::memchr_iter(b'\n', &chunk.text[from..offset]).count() as u64;
        self.last = Some((part, offset, line));
        line
    }
}

/// Bytes that became U+FFFD, or a NUL that was taken out.
#[derive(Clone, Copy, Debug)]
pub struct Repair {
    pub(super) part: u32,
    /// In the repaired text of that part.
    pub(super) at: u32,
    pub(super) bytes: [u8; 3],
    pub(super) len: u8,
}

impl Repair {
    pub fn is_nul(&self) -> bool {
        self.bytes[0] == 0
    }
}

#[derive(Debug)]
pub struct Chunk {
    pub rules: Arc<SourceRules>,
    pub text: Vec<u8>,
    pub parts: Vec<Part>,
    /// What [`Chunk::repair_text`] has changed, in order.
    pub repairs: Vec<Repair>,
}

impl Chunk {
    /// A chunk of one part, received now, for every target.
    pub fn new(rules: Arc<SourceRules>, origin: Arc<Origin>, text: Vec<u8>) -> Self {
        let part = Part {
            end: text.len(),
            origin,
            first_line: 1,
            received: ticks_of(crate::clock::now()),
            targets: TargetSet::ALL,
            nesting: Nesting::default(),
            envelope_len: 0,
            header: None,
            is_wrapped: false,
            is_xml: false,
            titles: 0,
            is_oversized: false,
            is_binary: false,
            is_one_record: false,
        };
        Self { rules, text, parts: vec![part], repairs: Vec::new() }
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        self.parts.first()?.origin.created_at
    }

    pub fn start_of(&self, part: usize) -> usize {
        part.checked_sub(1).map_or(0, |before| self.parts[before].end)
    }

    /// For the chunk whose parts start at `first_part` of this one. `None` if there is no such place in it.
    pub fn checkpoint(&self, first_part: usize, cursor: &Cursor) -> Option<Checkpoint> {
        let part_end = self.parts.get(cursor.part)?.end;
        let end = Some(self.start_of(cursor.part) + cursor.offset).filter(|end| *end <= part_end)?;
        let crc = crc32fast::hash(&self.text[self.start_of(first_part)..end]);
        Some(Checkpoint { cursor: Cursor { part: cursor.part - first_part, ..cursor.clone() }, crc })
    }

    /// The header in force for the record at `offset`.
    pub fn header_at<'a>(
        &'a self,
        part: usize,
        offset: usize,
        new: &'a [NewHeader],
    ) -> Option<&'a Arc<Header>> {
        let latest = new[..new.partition_point(|(at, _)| *at < offset)].last();
        let own = latest.filter(|(at, _)| *at >= self.start_of(part));
        own.map(|(_, header)| header).or(self.parts[part].header.as_ref())
    }

    /// Where a part's envelope stands. Its records follow.
    pub fn envelope(&self, part: usize) -> Range<usize> {
        let start = self.start_of(part);
        start..start + self.parts[part].envelope_len
    }

    /// Gives a chunk of one part an envelope.
    pub fn enclose(&mut self, envelope: &[u8]) {
        self.text.reserve_exact(envelope.len());
        self.text.splice(..0, envelope.iter().copied());
        (self.parts[0].end, self.parts[0].envelope_len) = (self.text.len(), envelope.len());
    }

    pub fn append(&mut self, mut other: Chunk) {
        let base = self.text.len();
        other.repairs.iter_mut().for_each(|repair| repair.part += self.parts.len() as u32);
        self.repairs.append(&mut other.repairs);
        self.text.extend_from_slice(&other.text);
        self.parts.extend(other.parts.into_iter().map(|part| Part { end: base + part.end, ..part }));
    }

    /// Appends a message that its protocol has framed, with the last part's origin and time. Messages of one line
    /// share a part, and any other gets its own. The chunk starts out empty.
    pub fn append_message(&mut self, message: &[u8]) {
        let message = message.strip_suffix(b"\n").unwrap_or(message);
        // A quote that is not closed would take in the messages after it.
        let parser = &self.rules.parser;
        let quote = parser.quote().filter(|_| parser.kind.is_delimited()).unwrap_or(b'\n');
        let line = message.strip_suffix(b"\r").unwrap_or(message);
        // So would an object, an array or an element.
        let may_be_open = match line.trim_ascii() {
            [b'{', .., b'}'] => false,
            other => matches!(other, [b'{' | b'[', ..] | [b'<', b'!' | b'?'.., ..]),
        };
        let is_one_record = may_be_open || memchr::memchr3(b'\n', b'\r', quote, line).is_some();
        self.append_record(message, is_one_record, false);
    }

    /// The same for a message that is no text.
    #[cold]
    pub fn append_binary(&mut self, message: &[u8]) {
        self.append_record(BASE64_STANDARD.encode(message).as_bytes(), true, true);
    }

    #[inline]
    fn append_record(&mut self, message: &[u8], is_one_record: bool, is_binary: bool) {
        let last = self.parts.len() - 1;
        let (before, part) = (&self.text[self.start_of(last)..], &self.parts[last]);
        if !before.is_empty() && (is_one_record || part.is_one_record) {
            let first_line = part.first_line + memchr::memchr_iter(b'\n', before).count() as u64;
            self.parts.push(Part { first_line, ..part.clone() });
        }
        self.text.extend_from_slice(message);
        self.text.push(b'\n');
        let part = self.parts.last_mut().expect("a chunk has a part");
        (part.end, part.is_one_record, part.is_binary) = (self.text.len(), is_one_record, is_binary);
    }
}
