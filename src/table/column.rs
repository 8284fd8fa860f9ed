//! Builds one typed Arrow column from spans. Every format's values are converted here and nowhere else.

use std::sync::Arc;

use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, PrimitiveArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};

use super::infer::{is_absent, would_alter};
use super::number::Word;
use super::time::{self, DatetimeReader, TICKS_PER_SECOND};
use super::{KustoType, number};
use crate::event::{Kind, Slot, Text, Value, append_short};

/// Room for [`append_short`] to run past the last cell.
const COPY_SLACK: usize = 32;

/// A value on its way into a row. It starts as a field does, so that placing one takes few stores.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Cell {
    pub value: Value,
    /// The field that it came from.
    pub slot: Slot,
    pub row: u32,
}

/// The columns of one batch.
pub struct Conversion<'a> {
    pub text: Text<'a>,
    pub rows: usize,
    pub datetimes: &'a mut DatetimeReader,
    /// Nobody chose the columns' types, so a value that one would change does not fit.
    pub is_inferred: bool,
    /// Collects the cells that do not fit their column. Each leaves a null.
    pub misfits: &'a mut Vec<Cell>,
}

impl Conversion<'_> {
    /// `cells` are in row order, at most one a row. `None` if every row is null.
    pub fn column(&mut self, kind: KustoType, cells: &[Cell]) -> Option<ArrayRef> {
        if cells.is_empty() {
            return None;
        }
        let (text, is_inferred) = (self.text, self.is_inferred);
        let seconds = |ticks: i64| ticks.div_euclid(TICKS_PER_SECOND);
        match kind {
            KustoType::Long => self.primitive::<Int64Type>(
                (kind, cells),
                |word, len| word.whole().filter(|_| !is_inferred || word.starts_plainly(len)).map(i64::from),
                number::long,
                |ticks| Some(seconds(ticks)),
            ),
            KustoType::Int => self.primitive::<Int32Type>(
                (kind, cells),
                |word, _| word.whole().map(u32::cast_signed),
                |text| number::long(text)?.try_into().ok(),
                |ticks| seconds(ticks).try_into().ok(),
            ),
            KustoType::Real => self.primitive::<Float64Type>(
                (kind, cells),
                |word, len| {
                    word.real().filter(|_| !is_inferred || word.starts_plainly(len) && word.ends_plainly())
                },
                number::real,
                |ticks| {
                    Some(
                        seconds(ticks) as f64
                            + ticks.rem_euclid(TICKS_PER_SECOND) as f64 / TICKS_PER_SECOND as f64,
                    )
                },
            ),
            KustoType::Datetime => {
                let mut reader = std::mem::take(self.datetimes);
                let array =
                    self.primitive::<Int64Type>((kind, cells), |_, _| None, |text| reader.read(text), Some);
                *self.datetimes = reader;
                array
            }
            KustoType::Timespan => {
                self.primitive::<Int64Type>((kind, cells), |_, _| None, time::read_timespan, |_| None)
            }
            KustoType::Bool => {
                let (values, nulls) = self.fixed((kind, cells), Word::boolean, number::boolean, |_| None)?;
                Some(Arc::new(BooleanArray::new(pack(&values), nulls)))
            }
            KustoType::Guid => {
                let guid = |text: &[u8]| Some(uuid::Uuid::try_parse_ascii(text).ok()?.into_bytes());
                let (values, nulls) = self.fixed((kind, cells), |_, _| None, guid, |_| None)?;
                Some(Arc::new(FixedSizeBinaryArray::new(
                    16,
                    Buffer::from_vec(values.into_flattened()),
                    nulls,
                )))
            }
            KustoType::String => self.variable(cells, Value::is_written, |value, out| {
                match value.kind {
                    Kind::Null => return None,
                    Kind::Instant => time::write_datetime(value.ticks(), out),
                    _ => append_short(out, text.onward(value), value.len()),
                }
                Some(())
            }),
            KustoType::Decimal => self.variable(
                cells,
                |_| false,
                |value, out| {
                    match value.kind {
                        Kind::Instant => time::write_epoch_seconds(value.ticks(), out),
                        Kind::CommaText => number::with_point(text.bytes(value), |digits| {
                            number::write_decimal(digits, out)
                        })?,
                        _ if is_inferred && would_alter(kind, text, value) => return None,
                        _ => number::write_decimal(text.bytes(value).trim_ascii(), out)?,
                    }
                    Some(())
                },
            ),
            KustoType::Dynamic => self.variable(
                cells,
                |value| value.kind == Kind::Json && text.lone_surrogates.is_empty(),
                |value, out| {
                    match value.kind {
                        Kind::Instant => time::write_epoch_seconds(value.ticks(), out),
                        _ if is_absent(text, value) => return None,
                        _ => text.write_json(value, out),
                    }
                    Some(())
                },
            ),
        }
    }

    fn primitive<T: ArrowPrimitiveType>(
        &mut self,
        column: (KustoType, &[Cell]),
        from_word: impl Fn(Word, usize) -> Option<T::Native>,
        from_text: impl FnMut(&[u8]) -> Option<T::Native>,
        from_ticks: impl Fn(i64) -> Option<T::Native>,
    ) -> Option<ArrayRef> {
        let (values, nulls) = self.fixed(column, from_word, from_text, from_ticks)?;
        Some(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls)))
    }

    /// `from_word` is a shortcut for the usual spellings of a short value, and gets its length too.
    #[inline(never)]
    fn fixed<T: Copy + Default>(
        &mut self,
        (kind, cells): (KustoType, &[Cell]),
        from_word: impl Fn(Word, usize) -> Option<T>,
        mut from_text: impl FnMut(&[u8]) -> Option<T>,
        from_ticks: impl Fn(i64) -> Option<T>,
    ) -> Option<(Vec<T>, Option<NullBuffer>)> {
        let text = self.text;
        let mut values = vec![T::default(); self.rows];
        let mut failed = Vec::new();
        let mut rest = cells;
        loop {
            if rest.first().is_some_and(|cell| cell.value.is_written() && cell.value.len() <= Word::BYTES) {
                rest = convert_words(text, rest, &from_word, &mut values);
            }
            let Some(cell) = rest.split_off_first() else { break };
            let converted = match cell.value.kind {
                Kind::Null => None,
                Kind::Instant => from_ticks(cell.value.ticks()),
                _ if self.is_inferred && would_alter(kind, text, cell.value) => None,
                Kind::CommaText if kind == KustoType::Real => {
                    number::with_point(text.bytes(cell.value), &mut from_text)
                }
                Kind::Bool | Kind::Number => from_text(text.bytes(cell.value)),
                _ => from_text(text.bytes(cell.value).trim_ascii()),
            };
            match converted {
                Some(value) => values[cell.row as usize] = value,
                None => failed.push(*cell),
            }
        }
        Some((values, self.nulls(cells, failed)?))
    }

    /// `write` appends a value, or nothing if it returns `None`. It can be skipped where `is_verbatim`.
    #[inline(never)]
    fn variable(
        &mut self,
        cells: &[Cell],
        is_verbatim: impl Fn(Value) -> bool,
        mut write: impl FnMut(Value, &mut Vec<u8>) -> Option<()>,
    ) -> Option<ArrayRef> {
        let spans = cells.iter().filter(|cell| cell.value.kind != Kind::Instant);
        let mut bytes = Vec::with_capacity(spans.map(|cell| cell.value.len()).sum::<usize>() + COPY_SLACK);
        let mut offsets = vec![0; self.rows + 1];
        let mut failed = Vec::new();
        let mut rest = cells;
        while let [cell, after @ ..] =
            copy_verbatim(self.text, rest, &is_verbatim, &mut bytes, &mut offsets[1..])
        {
            rest = after;
            if write(cell.value, &mut bytes).is_none() {
                failed.push(*cell);
            }
            offsets[cell.row as usize + 1] = bytes.len() as i32;
        }
        assert!(i32::try_from(bytes.len()).is_ok(), "a column's offsets do not fit");
        if cells.len() < self.rows {
            // A row with no cell ends where the row before it does.
            let mut end = 0;
            for offset in &mut offsets {
                end = end.max(*offset);
                *offset = end;
            }
        }
        let nulls = self.nulls(cells, failed)?;
        Some(Arc::new(BinaryArray::new(OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes), nulls)))
    }

    /// The null mask, which a full column does without. `None` if no row has a value.
    fn nulls(&mut self, cells: &[Cell], failed: Vec<Cell>) -> Option<Option<NullBuffer>> {
        self.misfits.extend(failed.iter().filter(|cell| !is_absent(self.text, cell.value)));
        match cells.len() - failed.len() {
            0 => None,
            present if present == self.rows => Some(None),
            _ => {
                let mut valid = vec![false; self.rows];
                cells.iter().for_each(|cell| valid[cell.row as usize] = true);
                failed.iter().for_each(|cell| valid[cell.row as usize] = false);
                Some(Some(NullBuffer::new(pack(&valid))))
            }
        }
    }
}

/// The loop that converts most numbers. Returns the rest, from the first cell that it cannot.
#[inline(never)]
fn convert_words<'a, T>(
    text: Text,
    cells: &'a [Cell],
    from_word: impl Fn(Word, usize) -> Option<T>,
    values: &mut [T],
) -> &'a [Cell] {
    let (buffer, first) = text.buffer_of(cells[0].value);
    let mut rest = cells.iter();
    while let Some(Cell { row, value, .. }) = rest.as_slice().first()
        && value.is_written()
        && let len @ 1..=Word::BYTES = value.len()
        // A value in the other buffer lies past the end of this one.
        && let start = (value.start ^ first) as usize
        && let Some(bytes) = buffer.get(start..start + Word::BYTES)
        && let Some(converted) = from_word(Word::starting(bytes.try_into().expect("a word"), len), len)
    {
        values[*row as usize] = converted;
        rest.next();
    }
    rest.as_slice()
}

/// The loop that copies most text. Returns the rest, from the first cell that it cannot.
#[inline(never)]
fn copy_verbatim<'a>(
    text: Text,
    mut cells: &'a [Cell],
    is_verbatim: impl Fn(Value) -> bool,
    bytes: &mut Vec<u8>,
    ends: &mut [i32],
) -> &'a [Cell] {
    while let [Cell { row, value, .. }, rest @ ..] = cells
        && is_verbatim(*value)
        && bytes.capacity() - bytes.len() >= value.len() + COPY_SLACK
    {
        append_short(bytes, text.onward(*value), value.len());
        ends[*row as usize] = bytes.len() as i32;
        cells = rest;
    }
    cells
}

fn pack(bits: &[bool]) -> BooleanBuffer {
    // The product has the lowest bit of each byte in its top byte.
    let byte = |bits: &[bool; 8]| {
        (u64::from_le_bytes(bits.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    let (whole, rest) = bits.as_chunks();
    let last = std::array::from_fn(|index| rest.get(index) == Some(&true));
    let bytes: Vec<u8> = whole.iter().chain([&last]).map(byte).collect();
    BooleanBuffer::new(Buffer::from_vec(bytes), 0, bits.len())
}
