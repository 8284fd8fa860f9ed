//! Takes each event out of its envelope. The event is the record, for the source's parser to read, and the rest
//! goes before it as one flat object.

use std::borrow::Cow;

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
    // An envelope's length must not change later, as it would if its text were repaired then.
    let body = simdutf8::basic::from_utf8(body).map_or_else(|_| String::from_utf8_lossy(body), Cow::Borrowed);
    let (mut cursor, mut taken) = (Cursor::new(body.as_bytes()), 0);
    let mut times = Times::default();
    let mut take = |cursor: &mut Cursor| {
        let envelope_len = write_event(cursor, defaults, access, &mut times, out).map_err(Stop::BadEvent)?;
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

/// Returns the length of the envelope.
#[inline]
fn write_event(
    cursor: &mut Cursor,
    defaults: &Defaults,
    access: &TableAccess,
    times: &mut Times,
    writer: &mut ChunkWriter,
) -> Result<usize, Reply> {
    cursor.forget();
    let (out, mut event, mut metadata) = (&mut writer.text, None, [None; METADATA.len()]);
    let start = out.len();
    out.push(b'{');
    cursor.object(|cursor, name| {
        let value = cursor.value()?;
        let text = cursor.text();
        match text.bytes(name) {
            b"event" => event = Some(value),
            _ if value.kind == Kind::Null || value.is_empty() => {}
            b"fields" => write_fields(text, value, out)?,
            name => match METADATA.iter().position(|known| known.as_bytes() == name) {
                Some(key) => metadata[key] = Some(value),
                None => {
                    write_json_string(name, out);
                    out.push(b':');
                    text.write_json(value, out);
                    out.push(b',');
                }
            },
        }
        Ok::<_, Reply>(())
    })?;

    let (text, event) = (cursor.text(), event.ok_or(Code::EventRequired)?);
    if event.kind == Kind::Null || event.is_empty() {
        return Err(Code::EventBlank.into());
    }
    for (key, value) in metadata.iter().enumerate() {
        match *value {
            None if defaults.0[key].is_empty() => {}
            Some(value) => write_metadata(key, text, value, times, out),
            None => out.extend_from_slice(&defaults.0[key]),
        }
    }
    close_json(b'}', out);
    let envelope_len = out.len() - start;
    out.extend_from_slice(text.bytes(event));

    let index = metadata[INDEX].map(|index| text.bytes(index));
    if index.is_some_and(|index| !is_allowed(index, access)) {
        return Err(Code::IncorrectIndex.into());
    }
    writer.choose_table(index.unwrap_or_default());
    Ok(envelope_len)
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
