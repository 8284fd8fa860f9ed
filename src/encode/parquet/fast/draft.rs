//! A row group that is being filled. It belongs to no file yet, so its table can still gain columns.

use parquet::errors::Result;
use parquet::schema::types::SchemaDescriptor;

use super::column::ColumnWriter;
use crate::encode::codec::Codec;
use crate::encode::parquet::chunk::RowGroups;
use crate::panics::{contain, fail_point};
use crate::table::{Cells, Rows, Schema};

pub struct Draft {
    codec: Codec,
    columns: Vec<ColumnWriter>,
    rows: usize,
    raw_bytes: usize,
    has_failed: bool,
}

impl Draft {
    pub(in crate::encode) fn new(codec: Codec) -> Self {
        Self { codec, columns: Vec::new(), rows: 0, raw_bytes: 0, has_failed: false }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The size of the pages that are full.
    pub fn encoded_bytes(&self) -> usize {
        self.columns.iter().map(ColumnWriter::encoded_bytes).sum()
    }

    /// `schema` must be each batch's own or extend it, and so for all that came before. Returns `false` if one of the
    /// rows makes it panic. It then has just the rows that it had before, and takes no more.
    pub fn try_add(&mut self, schema: &Schema, batches: &[Rows]) -> Result<bool> {
        if self.has_failed {
            return Ok(false);
        }
        self.widen(schema);
        self.columns.iter_mut().for_each(ColumnWriter::remember);
        self.has_failed = !matches!(contain(|| self.fill(schema, batches, false)), Ok(Ok(())));
        for column in &mut self.columns {
            if self.has_failed { column.go_back() } else { column.close_full_page()? }
        }
        Ok(!self.has_failed)
    }

    /// Adds the last batches, if there are any.
    pub(in crate::encode::parquet) fn finish(
        mut self,
        schema: &Schema,
        descriptor: &SchemaDescriptor,
        batches: &[Rows],
    ) -> Result<RowGroups> {
        self.widen(schema);
        if !batches.is_empty() {
            self.fill(schema, batches, true)?;
        }
        let Self { columns, rows, raw_bytes, .. } = self;
        let columns = columns.into_iter().zip(descriptor.columns());
        let chunks = columns.map(|(column, descriptor)| column.finish(descriptor, rows));
        let group = (rows > 0).then(|| chunks.collect::<Result<_>>()).transpose()?;
        Ok(RowGroups { groups: group.into_iter().collect(), raw_bytes })
    }

    fn widen(&mut self, schema: &Schema) {
        self.columns.resize_with(schema.columns().len(), || ColumnWriter::new(self.codec, self.rows));
    }

    fn fill(&mut self, schema: &Schema, batches: &[Rows], is_last: bool) -> Result<()> {
        let mut batch_columns: Vec<_> = batches.iter().map(|rows| rows.columns(schema)).collect();
        for column in &mut self.columns {
            let cells: Vec<Cells> = batch_columns.iter_mut().filter_map(Iterator::next).collect();
            column.add(&cells, is_last)?;
            fail_point("encode", || cells.iter().copied().flat_map(Cells::texts));
        }
        self.rows += batches.iter().map(Rows::len).sum::<usize>();
        self.raw_bytes += batches.iter().map(Rows::raw_bytes).sum::<usize>();
        Ok(())
    }
}
