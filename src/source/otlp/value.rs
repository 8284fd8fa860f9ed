//! OpenTelemetry's `AnyValue` and `KeyValue`, from protobuf to plain JSON.

use std::io::Write;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;

use super::wire::{Fields, Invalid, Wire};
use crate::event::{close_json, write_json_string};
use crate::limits;

/// Where an attribute's value stands: inside its record and its column.
const ATTRIBUTE_DEPTH: usize = 2;

pub struct Attribute<'a> {
    pub key: &'a [u8],
    value: &'a [u8],
}

impl<'a> Attribute<'a> {
    #[inline(always)]
    pub fn read(message: &'a [u8]) -> Result<Self, Invalid> {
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
    pub fn write(&self, out: &mut Vec<u8>) -> Result<(), Invalid> {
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

/// Appends a log's body as a JSON string, whatever its type. `spare` is only for its memory.
#[inline]
pub fn write_body(message: &[u8], spare: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<(), Invalid> {
    let start = out.len();
    write_value(message, 0, out)?;
    if out[start] != b'"' {
        spare.clear();
        spare.extend(out.drain(start..));
        write_json_string(if spare[..] == *b"null" { &[] } else { &spare[..] }, out);
    }
    Ok(())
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
        Some((7, Wire::Bytes(bytes))) => {
            write!(out, "\"{}\"", Base64Display::new(bytes, &STANDARD))
                .expect("writing to memory does not fail");
        }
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

/// What JSON has no number for becomes text, spelt as in protobuf's own JSON.
fn write_double(value: f64, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = match value {
        _ if value.is_nan() => "\"NaN\"",
        f64::INFINITY => "\"Infinity\"",
        f64::NEG_INFINITY => "\"-Infinity\"",
        _ => buffer.format(value),
    };
    out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
}
