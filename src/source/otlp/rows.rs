//! Writes log records as JSON lines whose fields are the columns of `OTELLogs`. Both encodings of a request are read
//! into this, so that they give the same rows.

use std::io::Write;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;

use crate::event::{close_json, write_json_string};
use crate::table::time::DatetimeWriter;
use crate::ticks::{NANOSECONDS_PER_TICK, ticks_of};

/// The attributes that a scope's name and version become.
const SCOPE_KEYS: [&[u8]; 2] = [b"scope.name", b"scope.version"];

/// Holds what the records of one scope share. Attributes are kept as JSON members, each of them `"key":value,`.
#[derive(Default)]
pub struct RowWriter {
    received: i64,
    times: DatetimeWriter,
    resource: Vec<u8>,
    /// For each of [`SCOPE_KEYS`], a member or nothing.
    scope: [Vec<u8>; 2],
    /// Those of the next record.
    attributes: Vec<u8>,
    /// Kept only for its memory.
    body: Vec<u8>,
}

/// A `LogRecord`, but for its body and attributes.
#[derive(Default)]
pub struct Record<'a> {
    pub time: u64,
    pub observed: u64,
    pub severity_number: i32,
    pub severity_text: &'a [u8],
    pub trace_id: &'a [u8],
    pub span_id: &'a [u8],
}

impl RowWriter {
    pub fn new() -> Self {
        Self { received: ticks_of(jiff::Timestamp::now()), ..Self::default() }
    }

    /// Returns where the new resource's attributes go.
    pub fn enter_resource(&mut self) -> &mut Vec<u8> {
        self.resource.clear();
        &mut self.resource
    }

    pub fn enter_scope(&mut self, name: &[u8], version: &[u8]) {
        for ((key, value), out) in SCOPE_KEYS.into_iter().zip([name, version]).zip(&mut self.scope) {
            out.clear();
            if !value.is_empty() {
                write_json_string(key, out);
                out.push(b':');
                write_json_string(value, out);
                out.push(b',');
            }
        }
    }

    /// Where an attribute of the next record goes, unless the scope has that key.
    #[inline]
    pub fn attributes_for(&mut self, key: &[u8]) -> Option<&mut Vec<u8>> {
        let is_taken =
            SCOPE_KEYS.iter().zip(&self.scope).any(|(own, member)| *own == key && !member.is_empty());
        (!is_taken).then_some(&mut self.attributes)
    }

    /// `write_body` appends the body as JSON of any type.
    #[inline]
    pub fn write<E>(
        &mut self,
        record: &Record,
        write_body: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
        out: &mut Vec<u8>,
    ) -> Result<(), E> {
        // Zero means unknown, and the data model says what stands in. A row from 1970 would never be found.
        let ticks =
            |nanoseconds| (nanoseconds > 0).then_some((nanoseconds / NANOSECONDS_PER_TICK as u64) as i64);
        let observed = ticks(record.observed).unwrap_or(self.received);
        out.extend_from_slice(br#"{"Timestamp":""#);
        self.times.write(ticks(record.time).unwrap_or(observed), out);
        out.extend_from_slice(br#"","ObservedTimestamp":""#);
        self.times.write(observed, out);
        out.extend_from_slice(br#"","TraceID":""#);
        write_id(record.trace_id, out);
        out.extend_from_slice(br#"","SpanID":""#);
        write_id(record.span_id, out);
        out.extend_from_slice(br#"","SeverityText":"#);
        write_json_string(record.severity_text, out);
        out.extend_from_slice(br#","SeverityNumber":"#);
        out.extend_from_slice(itoa::Buffer::new().format(record.severity_number).as_bytes());
        out.extend_from_slice(br#","Body":"#);
        let start = out.len();
        write_body(out)?;
        if out[start] != b'"' {
            self.body.clear();
            self.body.extend(out.drain(start..));
            write_json_string(if self.body == b"null" { &[] } else { &self.body }, out);
        }
        out.extend_from_slice(br#","ResourceAttributes":{"#);
        out.extend_from_slice(&self.resource);
        close_json(b'}', out);
        out.extend_from_slice(br#","LogsAttributes":{"#);
        for members in [&self.attributes, &self.scope[0], &self.scope[1]] {
            out.extend_from_slice(members);
        }
        close_json(b'}', out);
        out.push(b'}');
        self.attributes.clear();
        Ok(())
    }
}

/// An id of all zeros is no id.
#[inline]
fn write_id(id: &[u8], out: &mut Vec<u8>) {
    if id.iter().any(|byte| *byte != 0) {
        let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
        out.extend(id.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
    }
}

pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write!(out, "\"{}\"", Base64Display::new(bytes, &STANDARD)).expect("writing to memory does not fail");
}

/// What JSON has no number for becomes text, spelt as in protobuf's own JSON.
pub fn write_double(value: f64, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = match value {
        _ if value.is_nan() => "\"NaN\"",
        f64::INFINITY => "\"Infinity\"",
        f64::NEG_INFINITY => "\"-Infinity\"",
        _ => buffer.format(value),
    };
    out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
}
