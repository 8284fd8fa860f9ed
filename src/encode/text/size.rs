//! How long rows will be as text, worked out a column at a time without writing them.

use super::row::{EMPTY_FIELD, EMPTY_OBJECT, Punctuation};
use crate::config::Format;
use crate::encode::json;
use crate::encode::settings::Settings;
use crate::table::{Cells, Datum, Rows, Schema, Values};

const QUOTES: usize = 2;
const DATETIME_BYTES: usize = "2024-05-01T10:00:00.1234567Z".len();

/// Exact, but for a byte too many in each JSON object whose fullest column is null.
pub fn raw_bytes(settings: &Settings, schema: &Schema, rows: &Rows) -> usize {
    let columns: Vec<Cells> = rows.columns(schema).collect();
    let nulls = |cells: &Cells| cells.len - cells.present();
    let content = match (settings.format, &columns[..]) {
        (Format::Raw, [line, ..]) => text_bytes(line),
        (Format::Csv, [only]) => csv_bytes(only) + nulls(only) * EMPTY_FIELD.len(),
        (Format::Csv, [_, rest @ ..]) => {
            columns.iter().map(csv_bytes).sum::<usize>() + rest.len() * rows.len()
        }
        (_, [record]) if settings.cell_is_record => text_bytes(record) + nulls(record) * EMPTY_OBJECT.len(),
        _ => {
            // Each member comes after a brace or a comma. A name has no character that needs an escape.
            let members = schema.columns().iter().zip(&columns).map(|(column, cells)| {
                cells.present() * (r#","":"#.len() + column.name.len()) + json_bytes(cells)
            });
            let maybe_empty = columns.iter().map(nulls).min().unwrap_or(rows.len());
            members.sum::<usize>() + rows.len() + maybe_empty
        }
    };
    content + rows.len() * Punctuation::of(settings.format).between.len()
}

fn json_bytes(cells: &Cells) -> usize {
    let quoted = match cells.values {
        Values::AllNull | Values::Bool(_) | Values::Int(_) | Values::Long(_) | Values::Dynamic(_) => 0,
        Values::Real(values) => values.iter().filter(|value| !value.is_finite()).count(),
        _ => cells.present(),
    };
    let escape_bytes = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 1,
        _ => 5,
    };
    let escapes = if let Values::String(array) = cells.values {
        json::specials(array).map(escape_bytes).sum()
    } else {
        0
    };
    text_bytes(cells) + quoted * QUOTES + escapes
}

fn csv_bytes(cells: &Cells) -> usize {
    let (Values::String(array) | Values::Dynamic(array)) = cells.values else { return text_bytes(cells) };
    text_bytes(cells) + cells.present() * QUOTES + memchr::memchr_iter(b'"', json::all_text(array)).count()
}

/// The length of the values as [`json::write_text`] spells them.
fn text_bytes(cells: &Cells) -> usize {
    let integer_len = |value: i64| usize::from(value < 0) + (value.unsigned_abs() | 1).ilog10() as usize + 1;
    let datums = (0..cells.len).map(|row| cells.get(row));
    let mut scratch = Vec::new();
    match cells.values {
        Values::AllNull => 0,
        Values::Bool(array) => cells.present() * "false".len() - array.true_count(),
        Values::Int(_) | Values::Long(_) => {
            datums.map(|datum| if let Datum::Long(value) = datum { integer_len(value) } else { 0 }).sum()
        }
        Values::Datetime(_) => cells.present() * DATETIME_BYTES,
        Values::Guid(_) => cells.present() * uuid::fmt::Hyphenated::LENGTH,
        Values::Decimal(array) | Values::String(array) | Values::Dynamic(array) => {
            json::all_text(array).len()
        }
        Values::Real(_) | Values::Timespan(_) => {
            datums.map(|datum| json::text_len(datum, &mut scratch)).sum()
        }
    }
}
