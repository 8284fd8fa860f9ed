//! One row as text.

use crate::config::Format;
use crate::encode::json::{self, ObjectWriter};
use crate::encode::settings::{Alteration, Settings};
use crate::table::{Cells, Datum, Rows, Schema};

/// What a row is written as if it would otherwise be a blank line, which the service skips.
pub const EMPTY_OBJECT: &[u8] = b"{}";
pub const EMPTY_FIELD: &[u8] = b"\"\"";

/// What stands round and between the rows of a file. `start` and `end` together are as long as `between`, so
/// every row costs the same.
#[derive(Clone, Copy)]
pub struct Punctuation {
    pub start: &'static [u8],
    pub between: &'static [u8],
    pub end: &'static [u8],
}

impl Punctuation {
    pub fn of(format: Format) -> Self {
        match format {
            Format::Multijson => Self { start: b"[", between: b",\n", end: b"]" },
            _ => Self { start: b"", between: b"\n", end: b"\n" },
        }
    }
}

/// Writes the rows of one batch.
pub enum RowWriter<'a> {
    Object(ObjectWriter<'a>),
    Record(Cells<'a>),
    Csv(Vec<Cells<'a>>),
    Line(Cells<'a>),
}

impl<'a> RowWriter<'a> {
    pub fn new(settings: &Settings, schema: &'a Schema, rows: &'a Rows) -> Self {
        match settings.format {
            Format::Csv => Self::Csv(rows.columns(schema).collect()),
            Format::Raw => Self::Line(first_column(schema, rows)),
            _ if settings.cell_is_record => Self::Record(first_column(schema, rows)),
            _ => Self::Object(ObjectWriter::without_nulls(schema, rows)),
        }
    }

    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Object(writer) => writer.write(row, out),
            Self::Record(cells) => match cells.get(row) {
                Datum::Null => out.extend_from_slice(EMPTY_OBJECT),
                record => json::write_text(record, out),
            },
            Self::Csv(columns) => write_csv(columns, row, out),
            Self::Line(cells) => {
                out.extend(line(cells, row).iter().map(|byte| if is_break(*byte) { b' ' } else { *byte }));
            }
        }
    }
}

fn first_column<'a>(schema: &'a Schema, rows: &'a Rows) -> Cells<'a> {
    rows.columns(schema).next().expect("a row has a column")
}

/// Text is always quoted, so no value can pass for a byte order mark or lose its outer spaces.
fn write_csv(columns: &[Cells], row: usize, out: &mut Vec<u8>) {
    let start = out.len();
    for cells in columns {
        match cells.get(row) {
            Datum::String(text) | Datum::Dynamic(text) => write_quoted(text, out),
            other => json::write_text(other, out),
        }
        out.push(b',');
    }
    out.pop();
    if out.len() == start {
        out.extend_from_slice(EMPTY_FIELD);
    }
}

fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut start = 0;
    for quote in memchr::memchr_iter(b'"', text) {
        // The quote ends this stretch and starts the next, which doubles it.
        out.extend_from_slice(&text[start..=quote]);
        start = quote;
    }
    out.extend_from_slice(&text[start..]);
    out.push(b'"');
}

fn line<'a>(cells: &Cells<'a>, row: usize) -> &'a [u8] {
    if let Datum::String(text) = cells.get(row) { text } else { &[] }
}

fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The rows that `raw` cannot send as one line each.
pub fn raw_alterations(rows: &Rows) -> Vec<Alteration> {
    let Some(cells) = rows.columns(&rows.schema).next() else { return Vec::new() };
    let alteration = |row| {
        let reason = match line(&cells, row) {
            [] => "`format: raw` has no text to send for it, and the service skips an empty line",
            text if memchr::memchr2(b'\n', b'\r', text).is_some() => {
                "`format: raw` sends one line a row, so its line breaks became spaces"
            }
            _ => return None,
        };
        Some(Alteration { row, column: 0, reason })
    };
    (0..rows.len()).filter_map(alteration).collect()
}
