//! From an `ExportLogsServiceRequest` to JSON lines whose fields are the columns of `OTELLogs`.

use super::value::{Attribute, write_body};
use super::wire::{Fields, Invalid, Wire};
use crate::event::{close_json, write_json_string};
use crate::source::http::{ChunkWriter, Refusal};
use crate::table::time::DatetimeWriter;
use crate::ticks::{NANOSECONDS_PER_TICK, ticks_of};

/// The attributes that a scope's name and version become.
const SCOPE_KEYS: [&[u8]; 2] = [b"scope.name", b"scope.version"];

pub fn write(request: &[u8], out: &mut ChunkWriter) -> Result<(), Refusal> {
    let mut context = Context { received: ticks_of(jiff::Timestamp::now()), ..Context::default() };
    let mut resources = Fields(request);
    while let Some(resource_logs) = resources.next_of(1)? {
        context.enter_resource(Fields(resource_logs).next_of(1)?.unwrap_or_default())?;
        let mut scopes = Fields(resource_logs);
        while let Some(scope_logs) = scopes.next_of(2)? {
            context.enter_scope(Fields(scope_logs).next_of(1)?.unwrap_or_default())?;
            let mut records = Fields(scope_logs);
            while let Some(record) = records.next_of(2)? {
                context.write_record(record, &mut out.text)?;
                out.end_line()?;
            }
        }
    }
    Ok(())
}

/// What the records of one scope share, as JSON.
#[derive(Default)]
struct Context {
    received: i64,
    times: DatetimeWriter,
    resource: Vec<u8>,
    /// For each of [`SCOPE_KEYS`], `"key":value,` or nothing.
    scope: [Vec<u8>; 2],
    /// These two are kept only for their memory.
    attributes: Vec<u8>,
    body: Vec<u8>,
}

/// A `LogRecord`, but for its attributes.
#[derive(Default)]
struct Record<'a> {
    time: u64,
    observed: u64,
    severity_number: i32,
    severity_text: &'a [u8],
    body: &'a [u8],
    trace_id: &'a [u8],
    span_id: &'a [u8],
}

impl Context {
    fn enter_resource(&mut self, resource: &[u8]) -> Result<(), Invalid> {
        self.resource.clear();
        self.resource.push(b'{');
        let mut attributes = Fields(resource);
        while let Some(attribute) = attributes.next_of(1)? {
            Attribute::read(attribute)?.write(&mut self.resource)?;
        }
        close_json(b'}', &mut self.resource);
        Ok(())
    }

    fn enter_scope(&mut self, scope: &[u8]) -> Result<(), Invalid> {
        for ((number, key), out) in (1..).zip(SCOPE_KEYS).zip(&mut self.scope) {
            out.clear();
            if let Some(value) = Fields(scope).next_of(number)?.filter(|value| !value.is_empty()) {
                write_json_string(key, out);
                out.push(b':');
                write_json_string(value, out);
                out.push(b',');
            }
        }
        Ok(())
    }

    /// Leaves the record's own attributes in `self.attributes`.
    #[inline]
    fn read_record<'a>(&mut self, message: &'a [u8]) -> Result<Record<'a>, Invalid> {
        self.attributes.clear();
        let (mut fields, mut record) = (Fields(message), Record::default());
        while let Some(field) = fields.next()? {
            match field {
                (1, Wire::Fixed64(time)) => record.time = time,
                (2, Wire::Varint(number)) => record.severity_number = number as i32,
                (3, Wire::Bytes(text)) => record.severity_text = text,
                (5, Wire::Bytes(body)) => record.body = body,
                (6, Wire::Bytes(attribute)) => {
                    let attribute = Attribute::read(attribute)?;
                    let mut of_scope = SCOPE_KEYS.iter().zip(&self.scope);
                    if !of_scope.any(|(key, member)| *key == attribute.key && !member.is_empty()) {
                        attribute.write(&mut self.attributes)?;
                    }
                }
                (9, Wire::Bytes(id)) => record.trace_id = id,
                (10, Wire::Bytes(id)) => record.span_id = id,
                (11, Wire::Fixed64(time)) => record.observed = time,
                _ => {}
            }
        }
        Ok(record)
    }

    #[inline]
    fn write_record(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<(), Invalid> {
        let record = self.read_record(message)?;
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
        write_body(record.body, &mut self.body, out)?;
        out.extend_from_slice(br#","ResourceAttributes":"#);
        out.extend_from_slice(&self.resource);
        out.extend_from_slice(br#","LogsAttributes":{"#);
        for members in [&self.attributes, &self.scope[0], &self.scope[1]] {
            out.extend_from_slice(members);
        }
        close_json(b'}', out);
        out.push(b'}');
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
