//! What converting a chunk's times needs besides their text, and what it reports.

use std::borrow::Cow;

use super::output::Collector;
use super::row_sources::RowSources;
use crate::event::{Text, Value};
use crate::flow::Chunk;
use crate::metrics::Notice;
use crate::parse::{arrival, datetime_reader};
use crate::table::time::{DatetimeReader, Doubts};
use crate::table::{Cell, KustoType};

/// For the part that arrived last, which suits all of a chunk but files of different ages.
pub(super) fn reader(chunk: &Chunk) -> DatetimeReader {
    datetime_reader(chunk, (0..chunk.parts.len()).max_by_key(|part| chunk.parts[*part].received).unwrap_or(0))
}

/// Reads the times of a chunk that joins such files, since each gives its own year. Those that fail stay as they are.
pub(super) fn read_by_file<'a>(
    cells: &'a [Cell],
    rows: &RowSources,
    chunk: &Chunk,
    text: Text,
) -> Cow<'a, [Cell]> {
    let written_by = |part: usize| chunk.parts[part].origin.provenance.written_by;
    if (1..chunk.parts.len()).all(|part| written_by(part) == written_by(0)) {
        return cells.into();
    }
    let mut last: Option<(_, DatetimeReader)> = None;
    let read = cells.iter().map(|cell| {
        let part = rows.get(cell.row).part as usize;
        last.take_if(|(known, _)| *known != arrival(chunk, part));
        let (_, reader) = last.get_or_insert_with(|| (arrival(chunk, part), datetime_reader(chunk, part)));
        let ticks =
            cell.value.is_written().then(|| reader.read(text.bytes(cell.value).trim_ascii())).flatten();
        Cell { value: ticks.map_or(cell.value, Value::instant), ..*cell }
    });
    read.collect()
}

pub(super) fn note(doubts: Doubts, collector: &mut Collector) {
    if !doubts.is_empty() {
        collector.note(Notice::DateOrder, doubts.open_orders.into());
        collector.note(Notice::ZoneLabel(doubts.last_label().to_owned()), doubts.labels.into());
    }
}

/// What to add to the message that a value does not fit its column.
pub(super) fn advice(kind: KustoType, value: &[u8]) -> &'static str {
    let mut reader = DatetimeReader::default();
    let lacks_order =
        kind == KustoType::Datetime && reader.read(value).is_none() && reader.doubts.open_orders > 0;
    if lacks_order { ", since it could be day-first or month-first: set `date_order`" } else { "" }
}
