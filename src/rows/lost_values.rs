//! Sees that no value is lost without a word.

use super::builder::TableBuilder;
use super::output::Collector;
use crate::event::{Kind, Names, Slot, Text};
use crate::metrics::{Notice, shown};
use crate::table::{Cell, Column, KustoType};

/// A value that its row goes without, or has only in part.
pub(super) struct Loss {
    pub row: u32,
    pub column: String,
    pub reason: String,
}

impl TableBuilder {
    pub(super) fn note_unplaced(&self, names: &Names, collector: &mut Collector) {
        let mut counts = Vec::new();
        for cell in &self.leftovers {
            if counts.len() <= cell.slot.index() {
                counts.resize(cell.slot.index() + 1, (Slot::ROOT, 0));
            }
            let count = &mut counts[cell.slot.index()];
            *count = (cell.slot, count.1 + 1);
        }
        for (slot, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            let field = shown(&names.path(slot));
            collector.note(Notice::Unplaced { table: self.table.destination.clone(), field }, count);
        }
    }

    /// One copy of a record covers all that its row lacks.
    pub(super) fn copy_losses(&self, mut losses: Vec<Loss>, text: Text, collector: &mut Collector) {
        const LISTED_REASONS: usize = 10;
        losses.sort_by_key(|loss| loss.row);
        for losses in losses.chunk_by(|a, b| a.row == b.row) {
            let reasons: Vec<&str> =
                losses.iter().take(LISTED_REASONS).map(|loss| &loss.reason[..]).collect();
            let Loss { row, column, .. } = &losses[0];
            collector.copy(
                self.rows.get(*row),
                text,
                &self.table.destination,
                Some(column),
                &reasons.join("; "),
            );
        }
    }
}

/// The service cuts a long string short, and may refuse a whole blob over one long dynamic value. Returns
/// the cells that may be sent.
pub(super) fn check_sizes(
    column: &Column,
    cells: &[Cell],
    text: Text,
    limit: usize,
    losses: &mut Vec<Loss>,
) -> Vec<Cell> {
    let (mut cells, mut json) = (cells.to_vec(), Vec::new());
    cells.retain(|cell| {
        let bytes = match column.kind {
            _ if cell.value.kind == Kind::Instant => return true,
            KustoType::String => cell.value.len(),
            KustoType::Dynamic => {
                json.clear();
                text.write_json(cell.value, &mut json);
                json.len()
            }
            _ => return true,
        };
        if bytes > limit {
            let reason = past_limit(column.kind, bytes);
            losses.push(Loss { row: cell.row, column: column.name.clone(), reason });
        }
        bytes <= limit || column.kind == KustoType::String
    });
    cells
}

pub(super) fn past_limit(kind: KustoType, bytes: usize) -> String {
    let outcome = if kind == KustoType::String { "the cluster cuts it short" } else { "it was left out" };
    format!("a {kind} value of {bytes} bytes is past the service's 1 MB limit, so {outcome}")
}
