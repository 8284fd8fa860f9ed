//! Turns a builder's cells into a batch.

use std::collections::{BTreeMap, HashSet};

use super::builder::{TableBuilder, layout};
use super::column_cells::ColumnCells;
use super::lost_values::{Loss, check_sizes, past_limit};
use super::output::Collector;
use super::overflow::{self, Overflow};
use super::{datetimes, inferred};
use crate::encode::Alteration;
use crate::event::{Kind, Names, Slot, Text, split_repeat};
use crate::layout::{Growth, Layout};
use crate::limits;
use crate::metrics::{Notice, shown};
use crate::plan::Widening;
use crate::table::{Cell, Column, Conversion, KustoType, Rows, TypeGuess, column_name};

impl TableBuilder {
    pub(super) fn finish(
        &mut self,
        text: Text,
        names: &Names,
        collector: &mut Collector,
    ) -> Result<(), Widening> {
        let table = self.table.clone();
        let batch = match &layout(&table).shape.whole {
            Some(whole) => self.finish_whole(whole, text, names, collector),
            None => self.finish_columns(text, names, collector)?,
        };
        for ties in self.ties.chunk_by(|a, b| a == b) {
            let column = layout(&table).shape.columns[ties[0]].name.clone();
            collector.note(Notice::Tie { table: table.destination.clone(), column }, ties.len() as u64);
        }
        collector.note(Notice::ReceiveTime, self.receive_times);
        datetimes::note(self.doubts, collector);
        collector.batches.push((table.destination.clone(), batch));
        Ok(())
    }

    fn finish_columns(
        &mut self,
        text: Text,
        names: &Names,
        collector: &mut Collector,
    ) -> Result<Rows, Widening> {
        let table = self.table.clone();
        let layout = layout(&table);
        let columns = &layout.shape.columns;
        let widening = |columns| Widening { table: table.destination.clone(), columns, time_column: None };
        if layout.grows() {
            // A null needs no column.
            self.leftovers.retain(|cell| cell.value.kind != Kind::Null);
            let columns = new_columns(layout, &self.leftovers, text, names);
            let time_column =
                (layout.growth == Growth::Inferred && layout.time_column.is_none()).then(|| {
                    inferred::choose_time_column(
                        layout,
                        &columns,
                        self.first_time_field.map(|slot| names.path(slot)),
                    )
                });
            if !columns.is_empty() || time_column.is_some() {
                return Err(Widening { time_column, ..widening(columns) });
            }
        }

        let (rows, chunk, mut reader) =
            (self.rows.len(), collector.chunk, datetimes::reader(collector.chunk));
        // No escape is more than six times as long as its character.
        let cell_limit = layout.cell_limit.filter(|limit| 6 * self.rows.longest() > *limit);
        let (mut arrays, mut losses, mut misfits) = (Vec::new(), Vec::new(), Vec::new());
        let mut convert = |index: usize, cells: &[Cell], misfits: &mut Vec<Cell>| {
            let column = &columns[index];
            let is_inferred = layout.growth == Growth::Inferred;
            let dated = (column.kind == KustoType::Datetime)
                .then(|| datetimes::read_by_file(cells, &self.rows, chunk, text));
            let cells = dated.as_deref().unwrap_or(cells);
            let within_limit = cell_limit.map(|limit| check_sizes(column, cells, text, limit, &mut losses));
            Conversion { text, rows, datetimes: &mut reader, is_inferred, misfits }
                .column(column.kind, within_limit.as_deref().unwrap_or(cells))
        };
        let mut misfit_columns = Vec::new();
        for (index, cells) in self.columns.iter().map(ColumnCells::cells).enumerate() {
            let is_overflow = Some(index) == layout.overflow;
            arrays.push(if is_overflow { None } else { convert(index, cells, &mut misfits) });
            misfit_columns.resize(misfits.len(), index);
        }
        self.doubts.add(reader.doubts);
        // What the engine supplied is no field of the event.
        let misfits = misfits.iter().zip(misfit_columns).filter(|(cell, _)| cell.slot != Slot::ROOT);
        let describe = |cell: &Cell, column: usize| {
            let Column { name, kind } = &columns[column];
            let value = shown(&String::from_utf8_lossy(text.bytes(cell.value)));
            format!(
                "`{value}` does not fit {name}:{kind}{}",
                datetimes::advice(*kind, text.bytes(cell.value))
            )
        };
        if layout.settings.parquet.log_invalid_rows {
            for (cell, column) in misfits.clone() {
                collector.note_invalid(self.rows.get(cell.row), text, || describe(cell, column));
            }
        }
        let loss = |row, column: usize, reason| Loss { row, column: columns[column].name.clone(), reason };

        if let Some(index) = layout.overflow {
            let moved: Vec<usize> = misfits.clone().map(|(_, column)| column).collect();
            for same in moved.chunk_by(|a, b| a == b) {
                let (table, column) = (table.destination.clone(), columns[same[0]].name.clone());
                collector.note(Notice::Misfit { table, column }, same.len() as u64);
            }
            let in_order = self.leftovers.len();
            self.leftovers.extend(misfits.map(|(cell, _)| *cell));
            if self.is_disordered || self.leftovers.len() > in_order {
                overflow::sort(&mut self.leftovers, names);
            }
            let (own, limit) = (self.columns[index].cells(), layout.cell_limit.unwrap_or(usize::MAX));
            let too_long = |row, bytes| losses.push(loss(row, index, past_limit(KustoType::Dynamic, bytes)));
            arrays[index] =
                Overflow { own, leftovers: &self.leftovers, rows, limit }.write(text, names, too_long);
        } else {
            let is_needed = misfits.clone().next().is_some() || !self.leftovers.is_empty();
            if is_needed && layout.grows() && layout.schema().position(&layout.overflow_name).is_none() {
                return Err(widening(vec![Column::new(&layout.overflow_name, KustoType::Dynamic)]));
            }
            losses.extend(misfits.map(|(cell, column)| loss(cell.row, column, describe(cell, column))));
            self.note_unplaced(names, collector);
        }

        let batch = Rows::new(layout.shape.sent.clone(), rows, arrays);
        let alterations = layout.settings.alterations(&batch).into_iter();
        losses.extend(
            alterations.map(|Alteration { row, column, reason }| loss(row as u32, column, reason.into())),
        );
        self.copy_losses(losses, text, collector);
        Ok(batch)
    }
}

/// Columns for the leftovers that can have one, in the order in which they first appear.
fn new_columns(layout: &Layout, leftovers: &[Cell], text: Text, names: &Names) -> Vec<Column> {
    let existing = layout.schema().columns();
    let room = limits::INFERRED_COLUMNS.saturating_sub(existing.len());
    if room == 0 || leftovers.is_empty() {
        return Vec::new();
    }
    let mut guesses: BTreeMap<Slot, (usize, TypeGuess)> = BTreeMap::new();
    for (order, cell) in leftovers.iter().enumerate() {
        guesses.entry(cell.slot).or_insert_with(|| (order, TypeGuess::default())).1.observe(text, cell.value);
    }
    let mut guesses: Vec<_> = guesses.into_iter().collect();
    guesses.sort_by_key(|(_, (order, _))| *order);

    let mut taken: HashSet<String> =
        existing.iter().map(|column| layout.identity(column.name_on_cluster())).collect();
    // A key that comes hundreds of times would leave no room for later fields.
    guesses.retain(|(slot, _)| split_repeat(names.name(*slot)).1 <= limits::REPEAT_COLUMNS);
    let columns = guesses.iter().filter_map(|(slot, (_, guess))| {
        let name = column_name(&names.path(*slot)).filter(|name| taken.insert(layout.identity(name)))?;
        let kind = if name == layout.overflow_name { KustoType::Dynamic } else { guess.kind()? };
        Some(Column { name, kind })
    });
    columns.take(room).collect()
}
