//! Row groups that are being filled. They belong to no file yet, so their table can still gain columns.

use std::collections::VecDeque;
use std::sync::Arc;

use parquet::errors::Result;
use parquet::schema::types::SchemaDescriptor;

use super::chunk::ColumnWriter;
use super::{RowGroups, regroup};
use crate::config::TimestampUnit;
use crate::encode::Settings;
use crate::table::{Cells, Rows, Schema};

/// There is one row group, unless the settings limit its rows.
pub struct Draft {
    settings: Settings,
    groups: Vec<Group>,
    raw_bytes: usize,
}

#[derive(Default)]
struct Group {
    columns: Vec<ColumnWriter>,
    rows: usize,
}

impl Draft {
    pub(in crate::encode) fn new(settings: Settings) -> Self {
        Self { settings, groups: Vec::new(), raw_bytes: 0 }
    }

    /// The size of the pages that are full.
    pub fn encoded_bytes(&self) -> usize {
        self.groups.iter().flat_map(|group| &group.columns).map(ColumnWriter::encoded_bytes).sum()
    }

    /// `schema` must be each batch's own or extend it, and so for all that came before.
    pub fn add(&mut self, schema: &Arc<Schema>, batches: Vec<Rows>) -> Result<()> {
        self.fill(&self.stored(schema), batches, false)
    }

    /// Adds the last batches, if there are any.
    pub(super) fn finish(
        mut self,
        schema: &Arc<Schema>,
        descriptor: &SchemaDescriptor,
        batches: Vec<Rows>,
    ) -> Result<RowGroups> {
        let stored = self.stored(schema);
        self.fill(&stored, batches, true)?;
        let finish = |mut group: Group| {
            group.widen(&stored);
            let columns = group.columns.into_iter().zip(descriptor.columns());
            columns.map(|(column, descriptor)| column.finish(descriptor, &self.settings)).collect()
        };
        Ok(RowGroups {
            groups: self.groups.into_iter().map(finish).collect::<Result<_>>()?,
            raw_bytes: self.raw_bytes,
        })
    }

    /// The columns as pages see them: a time in any unit but the default is a `long`.
    fn stored(&self, schema: &Arc<Schema>) -> Arc<Schema> {
        match self.settings.timestamp_unit {
            TimestampUnit::Micros => schema.clone(),
            _ => Arc::new(regroup::with_long_times(schema)),
        }
    }

    fn fill(&mut self, stored: &Arc<Schema>, batches: Vec<Rows>, is_last: bool) -> Result<()> {
        let Settings { timestamp_unit: unit, parquet: options, .. } = &self.settings;
        self.raw_bytes += batches.iter().map(Rows::raw_bytes).sum::<usize>();
        let mut batches: VecDeque<Rows> = batches.into();
        if *unit != TimestampUnit::Micros {
            batches = batches.iter().map(|rows| regroup::count_times(rows, stored, *unit)).collect();
        }
        if let Some(size) = options.page_size {
            batches = batches.iter().flat_map(|rows| regroup::cut_for_pages(rows, size.bytes())).collect();
        }
        let limit = options.row_group_rows.map_or(usize::MAX, |limit| limit.get());
        loop {
            let mut group = self.groups.pop_if(|last| last.rows < limit).unwrap_or_default();
            let share = regroup::take_rows(&mut batches, limit - group.rows);
            group.add(stored, &share, is_last || !batches.is_empty(), &self.settings)?;
            self.groups.extend((group.rows > 0).then_some(group));
            if batches.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Group {
    fn widen(&mut self, stored: &Schema) {
        let new = &stored.columns()[self.columns.len()..];
        self.columns.extend(new.iter().map(|column| ColumnWriter::new(column.kind, self.rows)));
    }

    fn add(&mut self, stored: &Schema, batches: &[Rows], is_last: bool, settings: &Settings) -> Result<()> {
        self.widen(stored);
        let mut batch_columns: Vec<_> = batches.iter().map(|rows| rows.columns(stored)).collect();
        for column in &mut self.columns {
            let cells: Vec<Cells> = batch_columns.iter_mut().filter_map(Iterator::next).collect();
            column.add(&cells, is_last, settings)?;
        }
        self.rows += batches.iter().map(Rows::len).sum::<usize>();
        Ok(())
    }
}
