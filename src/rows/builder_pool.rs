//! One worker's builders, one a table. They outlive a chunk, so that what they have learnt of names is used again.

use std::sync::Arc;

use super::builder::TableBuilder;
use crate::event::Names;
use crate::plan::TablePlan;

#[derive(Default)]
pub(super) struct BuilderPool {
    all: Vec<TableBuilder>,
    /// By the address of the table's plan, which the builder keeps alive.
    index: foldhash::HashMap<usize, usize>,
    /// The last of its entries to be asked for.
    last: (usize, usize),
    /// Those that the last chunk used, and those that this one does.
    recent: Vec<usize>,
    used: Vec<usize>,
}

impl BuilderPool {
    #[inline]
    pub fn of(&mut self, table: &Arc<TablePlan>) -> &mut TableBuilder {
        if self.last.0 != Arc::as_ptr(table).addr() {
            self.turn_to(table);
        }
        &mut self.all[self.last.1]
    }

    #[inline(never)]
    fn turn_to(&mut self, table: &Arc<TablePlan>) {
        let address = Arc::as_ptr(table).addr();
        let index = *self.index.entry(address).or_insert_with(|| {
            self.all.push(TableBuilder::new(table.clone()));
            self.all.len() - 1
        });
        if self.all[index].rows.is_empty() && !self.used.contains(&index) {
            self.used.push(index);
        }
        self.last = (address, index);
    }

    /// Visits those that have rows of this chunk.
    pub fn each_used(&mut self, mut visit: impl FnMut(&mut TableBuilder)) {
        for index in &self.used {
            if !self.all[*index].rows.is_empty() {
                visit(&mut self.all[*index]);
            }
        }
    }

    pub fn weigh(&mut self, names: &Names) -> usize {
        self.used.iter().map(|index| self.all[*index].weigh(names)).sum()
    }

    pub fn clear(&mut self) {
        self.recent.retain(|index| !self.used.contains(index));
        self.recent.iter().chain(&self.used).for_each(|index| self.all[*index].clear());
        self.last = (0, 0);
        self.recent = std::mem::take(&mut self.used);
    }
}
