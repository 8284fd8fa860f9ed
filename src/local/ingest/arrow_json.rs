//! The values that the Parquet and Avro readers give, as JSON. They then take the same way into a table as those of
//! every other format.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int32Type, Time32MillisecondType,
    Time64MicrosecondType, TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
};
use arrow_array::{Array, downcast_integer_array};
use arrow_schema::{DataType, Field, TimeUnit};
use uuid::Uuid;

use super::format::Format;
use super::record::Input;
use crate::encode::json::write_datum;
use crate::event::write_json_string;
use crate::limits;
use crate::local::error::{Code, Failure};
use crate::table::Datum;
use crate::table::time::{DATETIME_RANGE, TICKS_PER_SECOND};

/// One value of an array.
#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub format: Format,
    pub field: &'a Field,
    pub array: &'a dyn Array,
    pub row: usize,
}

impl<'a> Element<'a> {
    /// For a top-level field.
    pub fn input(self) -> Result<Input<'a>, Failure> {
        let Self { array, row, .. } = self.branch();
        if let Some(texts) = array.as_string_opt::<i32>().filter(|texts| texts.is_valid(row)) {
            return Ok(Input::Text(texts.value(row).into()));
        }
        let mut json = Vec::new();
        let written = self.write(&mut json);
        written
            .map_err(|error| Code::InvalidBlob.because(format!("field {:?} {error}", self.field.name())))?;
        Ok(Input::from_json_bytes(json))
    }

    fn child(self, field: &'a Field, array: &'a dyn Array, row: usize) -> Self {
        Self { format: self.format, field, array, row }
    }

    /// The branch that a union takes.
    fn branch(self) -> Self {
        let DataType::Union(fields, _) = self.array.data_type() else { return self };
        let union = self.array.as_union();
        let id = union.type_id(self.row);
        let (_, field) = fields.iter().find(|(own, _)| *own == id).expect("a union has a field for each id");
        self.child(field, union.child(id), union.value_offset(self.row))
    }

    fn write(self, out: &mut Vec<u8>) -> Result<()> {
        let Self { field, array, row, .. } = self.branch();
        ensure!(
            out.len() <= limits::SERVICE_RECORD_BYTES,
            "is over {} MB",
            limits::SERVICE_RECORD_BYTES >> 20
        );
        let items = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        let is_avro = self.format == Format::Avro;
        let is_uuid = || field.metadata().get("logicalType").is_some_and(|name| name == "uuid");
        match array.data_type() {
            _ if array.is_null(row) => write_datum(Datum::Null, out),
            DataType::List(field) => {
                let list = array.as_list::<i32>();
                write_each(*b"[]", items(list.value_offsets()), out, |item, out| {
                    self.child(field, list.values(), item).write(out)
                })?;
            }
            DataType::Struct(fields) => write_each(*b"{}", 0..fields.len(), out, |index, out| {
                let member = self.child(&fields[index], array.as_struct().column(index), row);
                member.write_member(fields[index].name().as_bytes(), out)
            })?,
            DataType::Map(..) => {
                let map = array.as_map();
                let (key_field, value_field) = map.entries_fields();
                write_each(*b"{}", items(map.value_offsets()), out, |item, out| {
                    let mut key = Vec::new();
                    match map.keys().as_string_opt::<i32>() {
                        Some(keys) => key.extend_from_slice(keys.value(item).as_bytes()),
                        None => self.child(key_field, map.keys(), item).write(&mut key)?,
                    }
                    self.child(value_field, map.values(), item).write_member(&key, out)
                })?;
            }
            DataType::Decimal128(..) => {
                out.extend(array.as_primitive::<Decimal128Type>().value_as_string(row).bytes())
            }
            DataType::Decimal256(..) => {
                out.extend(array.as_primitive::<Decimal256Type>().value_as_string(row).bytes())
            }
            DataType::Dictionary(..) if is_avro => {
                let symbols = array.as_dictionary::<Int32Type>();
                self.child(field, symbols.values(), symbols.keys().value(row) as usize).write(out)?;
            }
            DataType::Binary if is_avro => serde_json::to_writer(out, array.as_binary::<i32>().value(row))?,
            DataType::FixedSizeBinary(_) if is_avro && !is_uuid() => {
                serde_json::to_writer(out, array.as_fixed_size_binary().value(row))?
            }
            DataType::Time32(_) if is_avro => {
                write_datum(Datum::Long(array.as_primitive::<Time32MillisecondType>().value(row).into()), out)
            }
            DataType::Time64(_) if is_avro => {
                write_datum(Datum::Long(array.as_primitive::<Time64MicrosecondType>().value(row)), out)
            }
            _ => downcast_integer_array!(
                array => out.extend_from_slice(itoa::Buffer::new().format(array.value(row)).as_bytes()),
                other => {
                    let unknown = || format!("holds {other}, which has no documented conversion");
                    write_datum(datum(array, row).with_context(unknown)?, out)
                }
            ),
        }
        Ok(())
    }

    fn write_member(self, name: &[u8], out: &mut Vec<u8>) -> Result<()> {
        write_json_string(name, out);
        out.push(b':');
        self.write(out)
    }
}

fn datum(array: &dyn Array, row: usize) -> Option<Datum<'_>> {
    let datetime = |ticks: Option<i64>| {
        ticks.filter(|ticks| DATETIME_RANGE.contains(ticks)).map_or(Datum::Null, Datum::Datetime)
    };
    Some(match array.data_type() {
        DataType::Null => Datum::Null,
        DataType::Boolean => Datum::Bool(array.as_boolean().value(row)),
        DataType::Float32 => Datum::Real(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Datum::Real(array.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8 => Datum::String(array.as_string::<i32>().value(row).as_bytes()),
        DataType::FixedSizeBinary(_) => {
            Datum::Guid(Uuid::from_slice(array.as_fixed_size_binary().value(row)).ok()?)
        }
        DataType::Date32 => datetime(
            i64::from(array.as_primitive::<Date32Type>().value(row)).checked_mul(86_400 * TICKS_PER_SECOND),
        ),
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            datetime(array.as_primitive::<TimestampMillisecondType>().value(row).checked_mul(10_000))
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            datetime(array.as_primitive::<TimestampMicrosecondType>().value(row).checked_mul(10))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            Datum::Datetime(array.as_primitive::<TimestampNanosecondType>().value(row).div_euclid(100))
        }
        _ => return None,
    })
}

fn write_each(
    [open, close]: [u8; 2],
    items: Range<usize>,
    out: &mut Vec<u8>,
    write_item: impl Fn(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for item in items.clone() {
        out.extend((item > items.start).then_some(b','));
        write_item(item, out)?;
    }
    out.push(close);
    Ok(())
}
