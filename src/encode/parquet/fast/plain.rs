//! The values of a column as Parquet stores them, without their nulls.

use std::borrow::Cow;

use arrow_array::BinaryArray;
use arrow_buffer::BooleanBufferBuilder;

use crate::encode::timestamp::TICKS_PER_MICROSECOND;
use crate::event::append_short;
use crate::table::{Cells, Values};

/// One batch's values, by how they are stored.
pub enum Stored<'a> {
    /// Each takes its low `width` bytes.
    Numbers {
        bits: Cow<'a, [i64]>,
        width: usize,
    },
    Texts(&'a BinaryArray),
    Other,
}

impl<'a> Stored<'a> {
    pub fn of(cells: &Cells<'a>) -> Self {
        let (bits, width) = match cells.values {
            Values::AllNull | Values::Bool(_) | Values::Guid(_) => return Self::Other,
            Values::Decimal(array) | Values::String(array) | Values::Dynamic(array) => {
                return Self::Texts(array);
            }
            Values::Long(values) | Values::Timespan(values) if cells.nulls.is_none() => (values.into(), 8),
            Values::Long(values) | Values::Timespan(values) => (present(cells, values, |value| value), 8),
            Values::Int(values) => (present(cells, values, i64::from), 4),
            Values::Real(values) => (present(cells, values, |value| value.to_bits().cast_signed()), 8),
            Values::Datetime(values) => {
                (present(cells, values, |ticks| ticks.div_euclid(TICKS_PER_MICROSECOND)), 8)
            }
        };
        Self::Numbers { bits, width }
    }
}

fn present<T: Copy>(cells: &Cells, values: &[T], store: impl Fn(T) -> i64) -> Cow<'static, [i64]> {
    let Some(nulls) = cells.nulls else { return values.iter().map(|value| store(*value)).collect() };
    let mut rows = nulls.valid_indices();
    // A count that is known beforehand spares each value a check for room.
    (0..cells.present()).map(|_| store(values[rows.next().unwrap_or_default()])).collect()
}

/// Appends the plain encoding of the values to `out`, or to `flags` if they are booleans.
pub fn write(cells: &Cells, out: &mut Vec<u8>, flags: &mut BooleanBufferBuilder) {
    match (Stored::of(cells), cells.values) {
        (Stored::Numbers { bits, width: 4 }, _) => {
            out.extend(bits.iter().flat_map(|bits| (*bits as i32).to_le_bytes()));
        }
        (Stored::Numbers { bits, .. }, _) => out.extend(bits.iter().flat_map(|bits| bits.to_le_bytes())),
        (Stored::Texts(array), _) => {
            let (offsets, bytes) = (array.value_offsets(), array.value_data());
            out.reserve(cells.raw_bytes());
            for_each_present(cells, |row| {
                let (onward, len) = text_at(offsets, bytes, row);
                write_text(onward, len, out);
            });
        }
        (_, Values::Bool(array)) if cells.nulls.is_none() => flags.append_buffer(array.values()),
        (_, Values::Bool(array)) => for_each_present(cells, |row| flags.append(array.value(row))),
        (_, Values::Guid(array)) => for_each_present(cells, |row| out.extend_from_slice(array.value(row))),
        _ => {}
    }
}

/// Appends the first `len` bytes of `onward`, behind their number.
#[inline(always)]
pub fn write_text(onward: &[u8], len: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&(len as u32).to_le_bytes());
    append_short(out, onward, len);
}

/// The bytes from a written text's first on, if `written` starts with one of this length.
#[inline(always)]
pub fn text_of_len(written: &[u8], len: usize) -> Option<&[u8]> {
    written.strip_prefix(&(len as u32).to_le_bytes())
}

/// The bytes from a row's first on, and how many are its own.
#[inline(always)]
pub fn text_at<'a>(offsets: &[i32], bytes: &'a [u8], row: usize) -> (&'a [u8], usize) {
    let (end, start) = (offsets[row + 1] as u32, offsets[row] as u32);
    (&bytes[start as usize..], (end - start) as usize)
}

#[inline(always)]
fn for_each_present(cells: &Cells, visit: impl FnMut(usize)) {
    match cells.nulls {
        Some(nulls) => nulls.valid_indices().for_each(visit),
        None => (0..cells.len).for_each(visit),
    }
}
