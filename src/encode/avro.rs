//! Avro container files: one flat record whose fields may all be null.

use std::io::{self, Write};

use bytes::Bytes;
use serde_json::json;

use super::settings::Settings;
use super::{json, timestamp, varint};
use crate::config::{Compression, TimestampUnit};
use crate::table::{Cells, Datum, KustoType, Rows, Schema};

/// A reader inflates a whole Avro block at once, and one of this size is still in cache when it is compressed.
const BLOCK_BYTES: usize = 256 << 10;
/// The two branches of each field's union.
const NULL: u8 = 0;
const PRESENT: u8 = 2;

/// Ends the header and each block of one file.
pub type SyncMarker = [u8; 16];

pub fn write_header(
    settings: &Settings,
    schema: &Schema,
    marker: &SyncMarker,
    out: &mut impl Write,
) -> io::Result<()> {
    let fields: Vec<_> = (schema.columns().iter().enumerate())
        .map(|(index, column)| {
            // Avro cannot spell a placeholder's name, and no column that we fill starts with `__`.
            let name = if column.is_placeholder() { &format!("__unfilled_{index}") } else { &column.name };
            let kind = field_type(column.kind, settings.timestamp_unit);
            json!({"name": name, "type": ["null", kind], "default": null})
        })
        .collect();
    let record = json!({"type": "record", "name": "Row", "fields": fields}).to_string();
    let codec = match settings.codec.compression {
        Compression::None => "null".to_owned(),
        Compression::Zstd => "zstandard".to_owned(),
        other => other.to_string(),
    };
    let metadata = [["avro.schema", &record], ["avro.codec", &codec]];
    let mut header = b"Obj\x01".to_vec();
    varint::write_signed(metadata.len() as i64, &mut header);
    metadata.as_flattened().iter().for_each(|text| write_bytes(text.as_bytes(), &mut header));
    header.push(0);
    header.extend_from_slice(marker);
    out.write_all(&header)
}

fn field_type(kind: KustoType, unit: TimestampUnit) -> serde_json::Value {
    match kind {
        KustoType::Bool => json!("boolean"),
        KustoType::Int => json!("int"),
        KustoType::Long => json!("long"),
        KustoType::Real => json!("double"),
        KustoType::Guid => json!({"type": "string", "logicalType": "uuid"}),
        KustoType::Datetime => {
            let logical = match unit {
                TimestampUnit::Millis => "timestamp-millis",
                TimestampUnit::Micros => "timestamp-micros",
                TimestampUnit::Nanos => "timestamp-nanos",
            };
            json!({"type": "long", "logicalType": logical})
        }
        KustoType::Decimal | KustoType::String | KustoType::Timespan | KustoType::Dynamic => json!("string"),
    }
}

/// Whole Avro blocks, and the size of their records before compression.
pub fn encode(
    settings: &Settings,
    schema: &Schema,
    marker: &SyncMarker,
    batches: &[Rows],
) -> io::Result<(Bytes, usize)> {
    let (mut blocks, mut raw_bytes) = (Vec::new(), 0);
    let (mut records, mut count) = (Vec::new(), 0);
    let mut rows_left: usize = batches.iter().map(Rows::len).sum();
    for rows in batches {
        let columns: Vec<Cells> = rows.columns(schema).collect();
        for row in 0..rows.len() {
            for cells in &columns {
                write_field(cells.get(row), settings.timestamp_unit, &mut records);
            }
            (count, rows_left) = (count + 1, rows_left - 1);
            if records.len() >= BLOCK_BYTES || rows_left == 0 {
                write_block(settings, std::mem::take(&mut count), &records, &mut blocks)?;
                blocks.extend_from_slice(marker);
                raw_bytes += records.len();
                records.clear();
            }
        }
    }
    Ok((blocks.into(), raw_bytes))
}

fn write_block(settings: &Settings, count: i64, records: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let compressed = settings.codec.compress(records)?;
    let checksum =
        (settings.codec.compression == Compression::Snappy).then(|| crc32fast::hash(records).to_be_bytes());
    let checksum = checksum.as_slice().as_flattened();
    varint::write_signed(count, out);
    varint::write_signed((compressed.len() + checksum.len()) as i64, out);
    out.extend_from_slice(&compressed);
    out.extend_from_slice(checksum);
    Ok(())
}

#[inline(always)]
fn write_field(datum: Datum, unit: TimestampUnit, out: &mut Vec<u8>) {
    match as_stored(datum, unit) {
        Datum::Null => out.push(NULL),
        Datum::Bool(value) => out.extend_from_slice(&[PRESENT, value.into()]),
        Datum::Long(value) | Datum::Datetime(value) => {
            out.push(PRESENT);
            varint::write_signed(value, out);
        }
        Datum::Real(value) => {
            out.push(PRESENT);
            out.extend_from_slice(&value.to_le_bytes());
        }
        Datum::Decimal(text) | Datum::String(text) | Datum::Dynamic(text) => {
            out.push(PRESENT);
            write_bytes(text, out);
        }
        Datum::Timespan(_) | Datum::Guid(_) => {
            // Both are short enough for a length of one byte.
            out.extend_from_slice(&[PRESENT, 0]);
            let start = out.len();
            json::write_text(datum, out);
            out[start - 1] = 2 * (out.len() - start) as u8;
        }
    }
}

#[inline(always)]
fn as_stored(datum: Datum, unit: TimestampUnit) -> Datum {
    match datum {
        Datum::Datetime(ticks) => timestamp::in_unit(ticks, unit).map_or(Datum::Null, Datum::Datetime),
        other => other,
    }
}

#[inline(always)]
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    varint::write_signed(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

pub fn raw_bytes(settings: &Settings, schema: &Schema, rows: &Rows) -> usize {
    let mut scratch = Vec::new();
    let mut value_len = |datum| match as_stored(datum, settings.timestamp_unit) {
        Datum::Null => 0,
        Datum::Bool(_) => 1,
        Datum::Long(value) | Datum::Datetime(value) => varint::signed_len(value),
        Datum::Real(_) => 8,
        Datum::Decimal(text) | Datum::String(text) | Datum::Dynamic(text) => {
            varint::signed_len(text.len() as i64) + text.len()
        }
        Datum::Timespan(_) | Datum::Guid(_) => 1 + json::text_len(datum, &mut scratch),
    };
    let mut bytes = rows.len() * schema.columns().len();
    for cells in rows.columns(schema).filter(|cells| cells.present() > 0) {
        bytes += (0..cells.len).map(|row| value_len(cells.get(row))).sum::<usize>();
    }
    bytes
}
