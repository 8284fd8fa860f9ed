//! Weighs a slice as it grows. Its weight is the memory that its rows will take, and a share of what making them takes.
//!
//! Weighing every row would slow the usual chunk, which is nowhere near the limit. So each event adds an estimate that
//! is never too low, and the rows are weighed only when the estimates say that the slice may be full.

use super::window::Window;
use crate::event::Names;
use crate::pipeline::Editor;

pub(super) struct Scale {
    full_at: usize,
    failed_at: usize,
    /// The weight of the rows when they were last weighed, and the estimates since.
    rows: usize,
    /// That of events that are kept, of pending ones and of dead letters.
    others: usize,
    is_full: bool,
    has_weighed: bool,
}

impl Scale {
    pub fn new(window: &Window) -> Self {
        Self {
            full_at: window.full_at,
            failed_at: window.failed_at,
            rows: 0,
            others: 0,
            is_full: false,
            has_weighed: false,
        }
    }

    #[inline]
    pub fn add_estimate(&mut self, bytes: usize) {
        self.rows += bytes;
    }

    #[inline]
    pub fn add(&mut self, bytes: usize) {
        self.others += bytes;
    }

    /// Whether the slice should take no more records. If it has failed, the editor is overweight from here on.
    #[inline]
    pub fn check(&mut self, editor: &mut Editor, weigh_rows: impl FnOnce(&Names) -> usize) -> bool {
        let limit = if self.is_full { self.failed_at } else { self.full_at };
        if self.rows + self.others + editor.weight() >= limit {
            std::hint::cold_path();
            (self.rows, self.has_weighed) = (weigh_rows(editor.names()), true);
            let weight = self.rows + self.others + editor.weight();
            // Stopping a little early spares weighing after each of the last records.
            self.is_full |= weight >= self.full_at / 4 * 3;
            if weight >= self.failed_at {
                editor.cache.weight_limit = 0;
            }
        }
        self.is_full
    }

    /// A column's first value gives every earlier row a cell in it, which no estimate since the last weighing has.
    pub fn finish(&mut self, weigh_rows: impl FnOnce() -> usize) {
        self.rows = if self.has_weighed { weigh_rows() } else { 0 };
    }

    /// For after [`Scale::finish`].
    pub fn has_failed(&self) -> bool {
        self.rows + self.others >= self.failed_at
    }
}
