//! What an inferred table has besides a column for each field: one column for every event's time, and one for the
//! text of a line.

use super::column_cells::ColumnCells;
use crate::event::{Event, Kind, Names, Slot, Text, TimeName, Value, Wording, split_repeat};
use crate::layout::Layout;
use crate::parse::find_time;
use crate::table::time::DatetimeReader;
use crate::table::{Cell, Column, KustoType, column_name};

const TIME_COLUMN: &str = "Timestamp";
const MOST_MISSES: usize = 64;

/// Gives the time column the event's time. Returns the cell of a field that was there and says something else. With
/// `field_wins`, one that holds a time stays.
#[inline]
pub(super) fn fill_time(
    cells: &mut ColumnCells,
    row: u32,
    (ticks, read_from): (i64, Value),
    field_wins: bool,
    text: Text,
    datetimes: &mut DatetimeReader,
) -> Option<Cell> {
    let time = Cell { row, slot: Slot::ROOT, value: Value::instant(ticks) };
    let Some(cell) = cells.in_row(row) else {
        cells.push(time);
        return None;
    };
    let own = std::mem::replace(cell, time);
    if own.value == read_from || !own.value.is_written() {
        return None;
    }
    let written = text.bytes(own.value).trim_ascii();
    let (doubts, own_ticks) = (datetimes.doubts, datetimes.read(written));
    datetimes.doubts = doubts;
    if field_wins && own_ticks.is_some() {
        *cell = own;
        return None;
    }
    (!matches!(written, b"" | b"-") && own_ticks != Some(ticks)).then_some(own)
}

/// The field that holds an event's time.
#[cold]
pub(super) fn time_field(
    event: &Event,
    names: &Names,
    text: Text,
    datetimes: &mut DatetimeReader,
) -> Option<Slot> {
    let time = find_time(event, names, text, datetimes)?;
    let fields = || event.fields.iter().filter(|field| field.value.is_written() && !event.edits.is_time_set);
    let read_from = fields().find(|field| field.value == time.value);
    // A pending event has its time, but not where that came from.
    let alike = || {
        let alike = fields().filter(|field| datetimes.read(text.bytes(field.value)) == Some(time.ticks));
        alike.min_by_key(|field| names.time_name(field.slot))
    };
    read_from.or_else(|| (time.value.kind == Kind::Instant).then(alike)?).map(|field| field.slot)
}

/// Names the time column of a table that has none yet. It is about to get the `new` columns.
pub(super) fn choose_time_column(layout: &Layout, new: &[Column], field: Option<String>) -> String {
    let existing = layout.schema().columns();
    let is_datetime = |name: &String| {
        existing.iter().chain(new).any(|column| column.name == *name && column.kind == KustoType::Datetime)
    };
    if let Some(name) = field.as_deref().and_then(column_name).filter(is_datetime) {
        return name;
    }
    let numbered = (2..).map(|number| format!("{TIME_COLUMN}_{number}"));
    let is_free = |name: &String| {
        existing.iter().all(|column| column.name != *name || column.kind == KustoType::Datetime)
    };
    [TIME_COLUMN.to_owned()].into_iter().chain(numbered).find(is_free).expect("names are endless")
}

/// Whether a parsed event of a growing table is to fill its text column, as a line of plain text would. It also
/// takes what should make no column out of the leftovers from `first` on.
#[inline]
pub(super) fn is_text(
    event: &Event,
    leftovers: (&mut Vec<Cell>, usize),
    is_inferred: bool,
    names: &Names,
    text: Text,
) -> bool {
    if event.edits.is_raw_removed {
        return false;
    }
    let is_bare = || {
        event.edits.pipeline.is_some()
            && event.fields.iter().all(|field| names.time_name(field.slot) == TimeName::SET)
    };
    let is_line =
        event.hints.wording != Wording::Fields && sift_line(event, leftovers, is_inferred, names, text);
    is_inferred && (is_line || event.edits.is_raw_wanted || is_bare())
}

/// Drops the pairs of a sentence, and with `has_text_column` the field that repeats the line. If the event no longer
/// has that, all stay and it returns `false`.
#[inline(never)]
fn sift_line(
    event: &Event,
    (leftovers, first): (&mut Vec<Cell>, usize),
    has_text_column: bool,
    names: &Names,
    text: Text,
) -> bool {
    let line = text.bytes(event.text());
    let is_line = |value: Value| value.is_text() && text.bytes(value) == line;
    if !event.fields.iter().any(|field| is_line(field.value)) {
        return false;
    }
    // What a function has taken from the text is wanted.
    let is_prose =
        event.hints.wording == Wording::Prose && !(event.edits.is_raw_used || event.edits.is_extracted);
    // The pairs come in the line's order, so that is searched once, and again for each name that is not in it.
    let (mut rest, mut misses) = (line, 0);
    let mut is_pair = |name: &[u8]| {
        if misses == MOST_MISSES {
            return false;
        }
        let found = memchr::memchr_iter(b'=', rest).find(|end| {
            let before = rest[..*end].strip_suffix(b"\"").unwrap_or(&rest[..*end]).strip_suffix(name);
            before.is_some_and(|before| {
                !before.last().is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
            })
        });
        misses += usize::from(found.is_none());
        found.inspect(|end| rest = &rest[end + 1..]).is_some()
    };
    let unwanted = leftovers.extract_if(first.., |cell| {
        if is_line(cell.value) {
            has_text_column
        } else {
            is_prose && is_pair(split_repeat(names.name(cell.slot)).0.as_bytes())
        }
    });
    unwanted.for_each(drop);
    true
}
