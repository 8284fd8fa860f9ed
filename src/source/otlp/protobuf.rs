//! Reads an `ExportLogsServiceRequest` in protobuf, in place, and writes its records as rows.

use super::rows::{Record, RowWriter, write_bytes, write_double};
use super::wire::{Fields, Invalid, Wire};
use crate::event::{close_json, write_json_string};
use crate::limits;
use crate::source::http::{ChunkWriter, Refusal};

/// Where an attribute's value stands: inside its record and its column.
const ATTRIBUTE_DEPTH: usize = 2;

pub fn write(request: &[u8], out: &mut ChunkWriter) -> Result<(), Refusal> {
    let (mut rows, mut resources) = (RowWriter::new(), Fields(request));
    while let Some(resource_logs) = resources.next_of(1)? {
        let mut attributes = Fields(Fields(resource_logs).next_of(1)?.unwrap_or_default());
        let members = rows.enter_resource();
        while let Some(attribute) = attributes.next_of(1)? {
            Attribute::read(attribute)?.write(members)?;
        }
        let mut scopes = Fields(resource_logs);
        while let Some(scope_logs) = scopes.next_of(2)? {
            let scope = Fields(scope_logs).next_of(1)?.unwrap_or_default();
            let text = |number| Fields(scope).next_of(number).map(Option::unwrap_or_default);
            rows.enter_scope(text(1)?, text(2)?);
            let mut records = Fields(scope_logs);
            while let Some(record) = records.next_of(2)? {
                write_record(record, &mut rows, &mut out.text)?;
                out.end_line()?;
            }
        }
    }
    Ok(())
}

#[inline]
fn write_record(message: &[u8], rows: &mut RowWriter, out: &mut Vec<u8>) -> Result<(), Invalid> {
    let (mut fields, mut record, mut body) = (Fields(message), Record::default(), &message[..0]);
    while let Some(field) = fields.next()? {
        match field {
            (1, Wire::Fixed64(time)) => record.time = time,
            (2, Wire::Varint(number)) => record.severity_number = number as i32,
            (3, Wire::Bytes(text)) => record.severity_text = text,
            (5, Wire::Bytes(value)) => body = value,
            (6, Wire::Bytes(attribute)) => {
                let attribute = Attribute::read(attribute)?;
                if let Some(members) = rows.attributes_for(attribute.key) {
                    attribute.write(members)?;
                }
            }
            (9, Wire::Bytes(id)) => record.trace_id = id,
            (10, Wire::Bytes(id)) => record.span_id = id,
            (11, Wire::Fixed64(time)) => record.observed = time,
            _ => {}
        }
    }
    rows.write(&record, |out| write_value(body, 0, out), out)
}

struct Attribute<'a> {
    key: &'a [u8],
    value: &'a [u8],
}

impl<'a> Attribute<'a> {
    #[inline(always)]
    fn read(message: &'a [u8]) -> Result<Self, Invalid> {
        let (mut fields, mut attribute) = (Fields(message), Self { key: &[], value: &[] });
        while let Some(field) = fields.next()? {
            match field {
                (1, Wire::Bytes(key)) => attribute.key = key,
                (2, Wire::Bytes(value)) => attribute.value = value,
                _ => {}
            }
        }
        Ok(attribute)
    }

    /// Appends `"key":value,`.
    #[inline]
    fn write(&self, out: &mut Vec<u8>) -> Result<(), Invalid> {
        self.write_at(ATTRIBUTE_DEPTH, out)
    }

    #[inline]
    fn write_at(&self, depth: usize, out: &mut Vec<u8>) -> Result<(), Invalid> {
        write_json_string(self.key, out);
        out.push(b':');
        write_value(self.value, depth, out)?;
        out.push(b',');
        Ok(())
    }
}

#[inline]
fn write_value(message: &[u8], depth: usize, out: &mut Vec<u8>) -> Result<(), Invalid> {
    let (mut fields, mut chosen) = (Fields(message), None);
    while let Some(field) = fields.next()? {
        chosen = if matches!(field.0, 1..=7) { Some(field) } else { chosen };
    }
    match chosen {
        Some((1, Wire::Bytes(text))) => write_json_string(text, out),
        Some((2, Wire::Varint(0))) => out.extend_from_slice(b"false"),
        Some((2, Wire::Varint(_))) => out.extend_from_slice(b"true"),
        Some((3, Wire::Varint(int))) => {
            out.extend_from_slice(itoa::Buffer::new().format(int as i64).as_bytes())
        }
        Some((4, Wire::Fixed64(bits))) => write_double(f64::from_bits(bits), out),
        Some((5, Wire::Bytes(array))) => write_list(array, *b"[]", depth + 1, out)?,
        Some((6, Wire::Bytes(map))) => write_list(map, *b"{}", depth + 1, out)?,
        Some((7, Wire::Bytes(bytes))) => write_bytes(bytes, out),
        _ => out.extend_from_slice(b"null"),
    }
    Ok(())
}

#[inline(never)]
fn write_list(message: &[u8], [open, end]: [u8; 2], depth: usize, out: &mut Vec<u8>) -> Result<(), Invalid> {
    if depth > limits::NESTING_DEPTH {
        return Err(Invalid::TooDeep);
    }
    out.push(open);
    let mut items = Fields(message);
    while let Some(item) = items.next_of(1)? {
        if open == b'{' {
            Attribute::read(item)?.write_at(depth, out)?;
        } else {
            write_value(item, depth, out)?;
            out.push(b',');
        }
    }
    close_json(end, out);
    Ok(())
}
