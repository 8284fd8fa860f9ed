//! Spells Parquet's values in JSON so that none is changed. Types are looked at once a batch, which gives a writer
//! for each column.

use std::io::Write;
use std::slice::Iter;

use anyhow::{Context, Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Decimal256Type, DecimalType, Float16Type, Float32Type,
    Float64Type, Time32MillisecondType, Time64MicrosecondType, Time64NanosecondType,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
};
use arrow_array::{Array, downcast_integer_array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, TimeUnit};
use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, civil};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::{ColumnDescPtr, Type};
use serde::de::IgnoredAny;
use uuid::Uuid;

use crate::encode::json::write_datum;
use crate::event::write_json_string;
use crate::table::Datum;

/// Appends the value in a row.
pub type Writer = Box<dyn Fn(usize, &mut Vec<u8>)>;

/// Starts the text of bytes that are no text.
const BASE64_MARK: &str = "base64:";
const NANOSECONDS_PER_DAY: i128 = 86_400_000_000_000;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

/// The library wraps an INT96 time outside the years 1677 to 2262, and drops the months of an interval.
pub fn is_read_as_bytes(leaf: &Type) -> bool {
    leaf.get_physical_type() == Physical::INT96
        || leaf.get_basic_info().converted_type() == ConvertedType::INTERVAL
}

/// Takes from `leaves` the columns of the file that the array was read from.
pub fn writer(array: &dyn Array, leaves: &mut Iter<ColumnDescPtr>) -> Result<Writer> {
    let write = match array.data_type() {
        DataType::Struct(fields) => {
            let mut members = Vec::new();
            for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                let mut label = Vec::from_iter((!members.is_empty()).then_some(b','));
                write_json_string(field.name().as_bytes(), &mut label);
                label.push(b':');
                members.push((label, writer(column, leaves)?));
            }
            boxed(move |row, out| {
                out.push(b'{');
                for (label, write) in &members {
                    out.extend_from_slice(label);
                    write(row, out);
                }
                out.push(b'}');
            })
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            items(*b"[]", list.offsets().clone(), writer(list.values(), leaves)?)
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (write_key, write_value) = (writer(map.keys(), leaves)?, writer(map.values(), leaves)?);
            let write_entry = boxed(move |entry, out| {
                let start = out.len();
                write_key(entry, out);
                if out[start] != b'"' {
                    write_json_string(&out.split_off(start), out);
                }
                out.push(b':');
                write_value(entry, out);
            });
            items(*b"{}", map.offsets().clone(), write_entry)
        }
        _ => scalar(array, leaves.next().context("its schema lacks a column")?.self_type())?,
    };
    Ok(match array.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
        None => write,
        Some(nulls) => boxed(move |row, out| match nulls.is_null(row) {
            true => write_datum(Datum::Null, out),
            false => write(row, out),
        }),
    })
}

fn boxed(write: impl Fn(usize, &mut Vec<u8>) + 'static) -> Writer {
    Box::new(write)
}

fn items([open, close]: [u8; 2], offsets: OffsetBuffer<i32>, write_item: Writer) -> Writer {
    boxed(move |row, out| {
        out.push(open);
        for item in offsets[row]..offsets[row + 1] {
            out.extend((item > offsets[row]).then_some(b','));
            write_item(item as usize, out);
        }
        out.push(close);
    })
}

fn scalar(array: &dyn Array, stored: &Type) -> Result<Writer> {
    let info = stored.get_basic_info();
    Ok(match array.data_type() {
        DataType::Null => boxed(|_, out| write_datum(Datum::Null, out)),
        DataType::Boolean => {
            let array = array.as_boolean().clone();
            boxed(move |row, out| write_datum(Datum::Bool(array.value(row)), out))
        }
        DataType::Utf8 => {
            let (array, is_json) =
                (array.as_string::<i32>().clone(), info.converted_type() == ConvertedType::JSON);
            boxed(move |row, out| match array.value(row) {
                json if is_json && serde_json::from_str::<IgnoredAny>(json).is_ok() => {
                    write_datum(Datum::Dynamic(json.as_bytes()), out)
                }
                text => write_json_string(text.as_bytes(), out),
            })
        }
        DataType::Binary => {
            let array = array.as_binary::<i32>().clone();
            boxed(move |row, out| write_bytes(array.value(row), out))
        }
        DataType::FixedSizeBinary(width) => {
            let write = match width {
                12 if stored.get_physical_type() == Physical::INT96 => write_int96,
                12 if is_read_as_bytes(stored) => write_interval,
                16 if info.logical_type_ref() == Some(&LogicalType::Uuid) => write_uuid,
                _ => write_bytes,
            };
            let array = array.as_fixed_size_binary().clone();
            boxed(move |row, out| write(array.value(row), out))
        }
        DataType::Float16 => each::<Float16Type>(array, |value, out| write_single(value.to_f32(), out)),
        DataType::Float32 => each::<Float32Type>(array, write_single),
        DataType::Float64 => each::<Float64Type>(array, |value, out| write_datum(Datum::Real(value), out)),
        DataType::Decimal128(..) => decimals::<Decimal128Type>(array),
        DataType::Decimal256(..) => decimals::<Decimal256Type>(array),
        DataType::Date32 => instants::<Date32Type>(array, NANOSECONDS_PER_DAY, "Z"),
        DataType::Timestamp(unit, zone) => {
            // A local time is left to the source's `timezone`.
            let zone = if zone.is_some() { "Z" } else { "" };
            match unit {
                TimeUnit::Nanosecond => instants::<TimestampNanosecondType>(array, 1, zone),
                TimeUnit::Microsecond => instants::<TimestampMicrosecondType>(array, 1000, zone),
                _ => instants::<TimestampMillisecondType>(array, 1_000_000, zone),
            }
        }
        DataType::Time32(_) => times_of_day::<Time32MillisecondType>(array, 1_000_000),
        DataType::Time64(TimeUnit::Microsecond) => times_of_day::<Time64MicrosecondType>(array, 1000),
        DataType::Time64(_) => times_of_day::<Time64NanosecondType>(array, 1),
        _ => downcast_integer_array!(
            array => {
                let values = array.values().clone();
                boxed(move |row, out| write_integer(values[row], out))
            }
            other => bail!("column {:?} holds {other}", stored.name()),
        ),
    })
}

fn each<T: ArrowPrimitiveType>(
    array: &dyn Array,
    write: impl Fn(T::Native, &mut Vec<u8>) + 'static,
) -> Writer {
    let values = array.as_primitive::<T>().values().clone();
    boxed(move |row, out| write(values[row], out))
}

fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// With the fewest digits that give it back.
fn write_single(value: f32, out: &mut Vec<u8>) {
    match value.is_finite() {
        true => out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes()),
        false => write_datum(Datum::Real(value.into()), out),
    }
}

/// Numbers, if a `real` or a `long` holds every value of the type, and otherwise strings.
fn decimals<T: DecimalType>(array: &dyn Array) -> Writer {
    let array = array.as_primitive::<T>().clone();
    let is_number = array.precision() <= if array.scale() == 0 { 18 } else { f64::DIGITS as u8 };
    boxed(move |row, out| {
        let digits = array.value_as_string(row);
        if is_number {
            out.extend_from_slice(digits.as_bytes())
        } else {
            write_json_string(digits.as_bytes(), out)
        }
    })
}

fn instants<T: ArrowPrimitiveType<Native: Into<i128>>>(
    array: &dyn Array,
    unit: i128,
    zone: &'static str,
) -> Writer {
    each::<T>(array, move |count, out| write_instant(count.into(), unit, zone, out))
}

/// `unit` is in nanoseconds. Outside the years 1 to 9999 the count stays a number.
fn write_instant(count: i128, unit: i128, zone: &str, out: &mut Vec<u8>) {
    let since_1970 = SignedDuration::try_from_nanos_i128(count * unit);
    let time = since_1970.and_then(|since| civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since).ok());
    match time.filter(|time| time.year() >= 1) {
        Some(time) => _ = write!(out, "\"{time}{zone}\""),
        None => write_integer(count, out),
    }
}

fn times_of_day<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array, unit: i64) -> Writer {
    each::<T>(array, move |count, out| {
        let since_midnight = SignedDuration::from_nanos(unit.saturating_mul(count.into()));
        match civil::Time::midnight().checked_add(since_midnight) {
            Ok(time) => _ = write!(out, "\"{time}\""),
            Err(_) => write_integer(Into::<i64>::into(count), out),
        }
    })
}

fn words(bytes: &[u8]) -> [u32; 3] {
    std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]))
}

/// The nanosecond of the day, and then the Julian day.
fn write_int96(bytes: &[u8], out: &mut Vec<u8>) {
    let [low, high, day] = words(bytes);
    let of_day = i128::from(high.cast_signed()) << 32 | i128::from(low);
    write_instant((i128::from(day) - JULIAN_DAY_OF_1970) * NANOSECONDS_PER_DAY + of_day, 1, "Z", out);
}

fn write_interval(bytes: &[u8], out: &mut Vec<u8>) {
    let [months, days, milliseconds] = words(bytes);
    _ = write!(out, r#"{{"months":{months},"days":{days},"milliseconds":{milliseconds}}}"#);
}

fn write_uuid(bytes: &[u8], out: &mut Vec<u8>) {
    write_datum(Datum::Guid(Uuid::from_slice(bytes).expect("it is 16 bytes wide")), out);
}

/// Older writers do not mark their strings as such.
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    match str::from_utf8(bytes) {
        Ok(text) if !text.starts_with(BASE64_MARK) => write_json_string(bytes, out),
        _ => _ = write!(out, "\"{BASE64_MARK}{}\"", Base64Display::new(bytes, &BASE64_STANDARD)),
    }
}
