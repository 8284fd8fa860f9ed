//! The memory that one table's rows will take once they are converted: estimated for each row, or weighed for all.

use super::column_cells::ColumnCells;
use crate::event::{Event, Names};
use crate::layout::Layout;
use crate::table::Cell;

/// What a column takes in each row, with or without a value: a number, or where its text ends.
const CELL_BYTES: usize = 8;
/// A cell's share of the worker's own memory, as [`crate::pipeline::Editor::weight`] counts that.
const CELL_WEIGHT: usize = size_of::<Cell>() / 4;
/// Nothing bounds what an origin holds, so a table that reads it is weighed every few rows.
const ORIGIN_BYTES: usize = 32 << 10;

/// The most that a row of one layout can take.
pub(super) struct RowBounds {
    fixed_bytes: usize,
    /// How many times it may hold its record's text: as fields, as `_raw`, and in columns that are chosen by path.
    copies: usize,
}

impl RowBounds {
    pub fn of(layout: &Layout) -> Self {
        let origin = if layout.origin_columns.is_empty() { 0 } else { ORIGIN_BYTES };
        let fixed_bytes = (layout.shape.columns.len() + 2) * (CELL_BYTES + CELL_WEIGHT) + origin;
        Self { fixed_bytes, copies: 2 + layout.chosen_columns() }
    }

    /// `other_bytes` is what the event's values may have that its text does not.
    #[inline]
    pub fn estimate(&self, event: &Event, other_bytes: usize, names: &Names) -> usize {
        // A header's names are no part of the record, and the overflow column repeats them.
        let keys = event.fields.len() * (names.longest_key + CELL_WEIGHT);
        self.fixed_bytes + self.copies * (event.text().written_len() + other_bytes) + keys
    }
}

/// How much of a table's cells has been weighed, so that each is looked at once.
#[derive(Default)]
pub(super) struct Weighed {
    /// By column.
    cells: Vec<usize>,
    leftovers: usize,
    bytes: usize,
}

impl Weighed {
    /// `names` is absent if the leftovers go nowhere.
    pub fn update(
        &mut self,
        rows: usize,
        columns: &[ColumnCells],
        leftovers: &[Cell],
        names: Option<&Names>,
    ) -> usize {
        self.cells.resize(columns.len(), 0);
        let mut used_columns = 1;
        for (cells, weighed) in columns.iter().map(ColumnCells::cells).zip(&mut self.cells) {
            let new = &cells[std::mem::replace(weighed, cells.len())..];
            self.bytes += new.iter().map(|cell| CELL_WEIGHT + cell.value.written_len()).sum::<usize>();
            used_columns += usize::from(!cells.is_empty());
        }
        for cell in &leftovers[std::mem::replace(&mut self.leftovers, leftovers.len())..] {
            self.bytes +=
                CELL_WEIGHT + names.map_or(0, |names| names.key(cell.slot).1 + cell.value.written_len());
        }
        self.bytes + rows * (used_columns * CELL_BYTES + CELL_WEIGHT)
    }
}
