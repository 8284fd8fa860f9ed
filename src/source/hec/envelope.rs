//! Takes each event out of its envelope. The event is the record, for the source's parser to read, and the rest
//! goes before it as one flat object.

use std::ops::Range;

use super::reply::{Code, Reply};
use crate::event::{Kind, Text, Value, close_json, write_json_string};
use crate::flow::{Chunk, TableAccess};
use crate::limits;
use crate::parse::json::{Cursor, Malformed};
use crate::source::http::{ChunkWriter, Refusal};
use crate::table::time::{DatetimeReader, DatetimeWriter};

/// What the query string may give for the events that do not.
const METADATA: [&str; 5] = ["time", "host", "source", "sourcetype", "index"];
const TIME: usize = 0;
const INDEX: usize = 4;
/// The most that the rows of one chunk may take for their copies of one envelope.
const COPIED_BYTES: usize = 64 * limits::CHUNK_BYTES;

/// For each of [`METADATA`], `"name":value,` or nothing.
pub struct Defaults([Vec<u8>; METADATA.len()]);

impl Defaults {
    pub fn new(parameter: impl Fn(&str) -> Option<String>) -> Self {
        Self(std::array::from_fn(|key| {
            let mut member = Vec::new();
            if let Some(value) = parameter(METADATA[key]) {
                let text = Text { source: value.as_bytes(), ..Text::default() };
                write_metadata(
                    key,
                    text,
                    Value::new(Kind::Text, 0, value.len()),
                    &mut Times::default(),
                    &mut member,
                );
            }
            member
        }))
    }

    /// Writes the default for a key, unless the event has a value of its own.
    #[inline(always)]
    fn write_unless(&self, key: usize, text: Text, own: Option<Value>, times: &mut Times, out: &mut Vec<u8>) {
        match own {
            Some(value) => write_metadata(key, text, value, times, out),
            None => out.extend_from_slice(&self.0[key]),
        }
    }

    /// Gives raw records their envelope.
    pub fn enclose(&self, chunk: &mut Chunk) -> Result<(), Refusal> {
        let mut envelope = [b"{", &self.0.concat()[..]].concat();
        close_json(b'}', &mut envelope);
        let is_too_much = |records: usize| records.saturating_mul(envelope.len()) > COPIED_BYTES;
        // Each record has one of these, and a byte more.
        let most_records = || memchr::memchr3_iter(b'\n', b'\r', b'{', &chunk.text).count();
        if is_too_much(chunk.text.len() / 2) && is_too_much(most_records()) {
            return Err(Refusal::TooManyRecords);
        }
        chunk.enclose(&envelope);
        Ok(())
    }
}

pub fn is_allowed(index: &[u8], access: &TableAccess) -> bool {
    !matches!(access, TableAccess::Only(tables) if !tables.iter().any(|table| table.as_bytes() == index))
}

/// Writes the events up to the first bad one, and returns the reply that that one calls for.
pub fn unwrap(
    body: &[u8],
    defaults: &Defaults,
    access: &TableAccess,
    out: &mut ChunkWriter,
) -> Result<Option<Reply>, Refusal> {
    let (mut cursor, mut taken) = (Cursor::new(body), 0);
    let mut envelope = Envelope::default();
    let mut take = |cursor: &mut Cursor| {
        let envelope_len = envelope.write_event(cursor, defaults, access, out).map_err(Stop::BadEvent)?;
        taken += 1;
        out.end_message(envelope_len).map_err(Stop::Refused)
    };
    while let Some(first) = cursor.peek() {
        match if first == b'[' { cursor.array(&mut take) } else { take(&mut cursor) } {
            Ok(()) => {}
            Err(Stop::BadEvent(reply)) => return Ok(Some(reply.at_event(taken))),
            Err(Stop::Refused(refusal)) => return Err(refusal),
        }
    }
    Ok(None)
}

enum Stop {
    BadEvent(Reply),
    Refused(Refusal),
}

impl From<Malformed> for Stop {
    fn from(malformed: Malformed) -> Self {
        Self::BadEvent(malformed.into())
    }
}

/// The last envelope that was read. A sender seldom changes more of it than the time and the event.
#[derive(Default)]
struct Envelope {
    /// Its text around those two, and what stands between the pieces.
    pieces: Vec<Range<usize>>,
    gaps: Vec<Gap>,
    /// The members that are written before the time, and after it.
    fields: Vec<u8>,
    metadata: Vec<u8>,
    index: Vec<u8>,
    /// Envelopes that were like the one before, less those that were not.
    likeness: i32,
    times: Times,
}

#[derive(Clone, Copy)]
enum Gap {
    Time,
    Event,
}

#[derive(Default)]
struct Content {
    time: Option<Value>,
    event: Option<Value>,
}

impl Content {
    #[inline]
    fn fill(&mut self, gap: Gap, value: Value) {
        match gap {
            Gap::Time if is_blank(value) => {}
            Gap::Time => self.time = Some(value),
            Gap::Event => self.event = Some(value),
        }
    }
}

impl Envelope {
    /// Returns the length of the envelope.
    #[inline]
    fn write_event(
        &mut self,
        cursor: &mut Cursor,
        defaults: &Defaults,
        access: &TableAccess,
        writer: &mut ChunkWriter,
    ) -> Result<usize, Reply> {
        cursor.forget();
        cursor.peek();
        let Content { time, event } =
            self.read_alike(cursor).map_or_else(|| self.read(cursor, defaults), Ok)?;
        let (text, event) = (cursor.text(), event.ok_or(Code::EventRequired)?);
        if is_blank(event) {
            return Err(Code::EventBlank.into());
        }
        if !self.index.is_empty() && !is_allowed(&self.index, access) {
            return Err(Code::IncorrectIndex.into());
        }
        writer.choose_table(&self.index);

        let out = &mut writer.text;
        let start = out.len();
        out.push(b'{');
        out.extend_from_slice(&self.fields);
        defaults.write_unless(TIME, text, time, &mut self.times, out);
        out.extend_from_slice(&self.metadata);
        close_json(b'}', out);
        let envelope_len = out.len() - start;
        out.extend_from_slice(text.bytes(event));
        Ok(envelope_len)
    }

    /// A wrong guess may cost a second scan of the event, so it gives up on a request that has many.
    #[inline]
    fn read_alike(&mut self, cursor: &mut Cursor) -> Option<Content> {
        const LEAST_LIKENESS: i32 = -4;
        if self.likeness < LEAST_LIKENESS {
            return None;
        }
        let mut content = Content::default();
        let read = cursor.object_like(&self.pieces, |place, value| content.fill(self.gaps[place], value));
        self.likeness += if read.is_some() { 1 } else { -1 };
        read.map(|()| content)
    }

    #[inline(never)]
    fn read(&mut self, cursor: &mut Cursor, defaults: &Defaults) -> Result<Content, Reply> {
        let Self { pieces, gaps, fields, metadata, index, times, .. } = self;
        cursor.forget();
        pieces.clear();
        gaps.clear();
        [&mut *fields, metadata, index].into_iter().for_each(Vec::clear);
        let (mut content, mut values, mut piece_start) =
            (Content::default(), [None; METADATA.len()], cursor.offset());
        cursor.object(|cursor, name| {
            let (value_start, value) = (cursor.offset(), cursor.value()?);
            let text = cursor.text();
            match text.bytes(name) {
                name @ (b"time" | b"event") => {
                    let gap = if name == b"time" { Gap::Time } else { Gap::Event };
                    content.fill(gap, value);
                    gaps.push(gap);
                    pieces.push(std::mem::replace(&mut piece_start, cursor.offset())..value_start);
                }
                _ if is_blank(value) => {}
                b"fields" => write_fields(text, value, fields)?,
                name => match METADATA.iter().position(|known| known.as_bytes() == name) {
                    Some(key) => values[key] = Some(value),
                    None => {
                        write_json_string(name, fields);
                        fields.push(b':');
                        text.write_json(value, fields);
                        fields.push(b',');
                    }
                },
            }
            Ok::<_, Reply>(())
        })?;
        pieces.push(piece_start..cursor.offset());
        for (key, value) in values.into_iter().enumerate().skip(TIME + 1) {
            defaults.write_unless(key, cursor.text(), value, times, metadata);
        }
        index.extend_from_slice(values[INDEX].map_or(&[], |value| cursor.text().bytes(value)));
        Ok(content)
    }
}

fn is_blank(value: Value) -> bool {
    value.kind == Kind::Null || value.is_empty()
}

fn write_fields(text: Text, fields: Value, out: &mut Vec<u8>) -> Result<(), Code> {
    let (Kind::Json, [b'{', members @ .., b'}']) = (fields.kind, text.bytes(fields)) else {
        return Err(Code::InvalidFields);
    };
    if !members.trim_ascii().is_empty() {
        out.extend_from_slice(members);
        out.push(b',');
    }
    Ok(())
}

struct Times(DatetimeReader, DatetimeWriter);

impl Default for Times {
    fn default() -> Self {
        Self(DatetimeReader::new(None), DatetimeWriter::default())
    }
}

/// A time in epoch seconds is spelt out, so that an inferred table gives it a datetime column.
#[inline(always)]
fn write_metadata(
    key: usize,
    text: Text,
    value: Value,
    Times(reader, writer): &mut Times,
    out: &mut Vec<u8>,
) {
    out.push(b'"');
    out.extend_from_slice(METADATA[key].as_bytes());
    out.extend_from_slice(b"\":");
    let is_numeric = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+');
    let is_epoch = |time: &&[u8]| key == TIME && time.iter().all(is_numeric);
    match Some(text.bytes(value)).filter(is_epoch).and_then(|time| reader.read(time)) {
        Some(ticks) => {
            out.push(b'"');
            writer.write(ticks, out);
            out.push(b'"');
        }
        None => text.write_json(value, out),
    }
    out.push(b',');
}
