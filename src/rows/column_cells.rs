//! One column's cells, on their way from a chunk's events to an array.

use crate::event::{Slot, Value};
use crate::table::Cell;

const LONG_COLUMN: usize = 256;
const NO_ROW: u32 = u32::MAX;
const PADDING: Cell = Cell { row: NO_ROW, slot: Slot::ROOT, value: Value::NULL };

pub(super) struct ColumnCells {
    cells: Vec<Cell>,
    padding: u16,
    /// The padding of a long column. Columns fill in step, and large allocations are aligned alike. Without a
    /// different start for each, they would all compete for the same few lines of the cache.
    stagger: u16,
    /// That of the last cell, which is slower to reach.
    last_row: u32,
}

impl ColumnCells {
    pub fn new(column: usize) -> Self {
        Self { cells: Vec::new(), padding: 0, stagger: (column % 32 * 5) as u16, last_row: NO_ROW }
    }

    pub fn cells(&self) -> &[Cell] {
        &self.cells[self.padding.into()..]
    }

    #[inline(always)]
    pub fn in_row(&mut self, row: u32) -> Option<&mut Cell> {
        if self.last_row == row { self.cells.last_mut() } else { None }
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell) {
        self.cells.push(cell);
        self.last_row = cell.row;
    }

    /// Returns `false` if the row has a cell already, or if that would take more memory.
    #[inline(always)]
    pub fn try_push(&mut self, cell: Cell) -> bool {
        let is_free = self.cells.len() < self.cells.capacity() && self.last_row != cell.row;
        if is_free {
            self.push(cell);
        }
        is_free
    }

    pub fn remove_row(&mut self, row: u32) {
        if self.last_row == row {
            self.cells.pop();
            self.last_row = self.cells.last().map_or(NO_ROW, |last| last.row);
        }
    }

    /// Keeps the memory only if about as much was just needed.
    pub fn clear(&mut self) {
        let needed = self.cells.len();
        self.padding = if needed >= LONG_COLUMN { self.stagger } else { 0 };
        self.cells.clear();
        self.cells.resize(self.padding.into(), PADDING);
        self.last_row = NO_ROW;
        if self.cells.capacity() > 8 * needed {
            self.cells.shrink_to(needed);
        }
    }
}
