//! A row group that is being filled. It belongs to no file yet, so its table can still gain columns.

use parquet::errors::Result;
use parquet::schema::types::SchemaDescriptor;

use super::column::ColumnWriter;
use crate::encode::codec::Codec;
use crate::encode::parquet::chunk::RowGroups;
use crate::table::{Cells, Rows, Schema};

pub struct Draft {
    codec: Codec,
    columns: Vec<ColumnWriter>,
    rows: usize,
    raw_bytes: usize,
}

impl Draft {
    pub(in crate::encode) fn new(codec: Codec) -> Self {
        Self { codec, columns: Vec::new(), rows: 0, raw_bytes: 0 }
    }

    /// The size of the pages that are full.
    pub fn encoded_bytes(&self) -> usize {
        self.columns.iter().map(ColumnWriter::encoded_bytes).sum()
    }

    /// `schema` must be each batch's own or extend it, and so for all that came before.
    pub fn add(&mut self, schema: &Schema, batches: Vec<Rows>) -> Result<()> {
        self.fill(schema, batches, false)
    }

    /// Adds the last batches, if there are any.
    pub(in crate::encode::parquet) fn finish(
        mut self,
        schema: &Schema,
        descriptor: &SchemaDescriptor,
        batches: Vec<Rows>,
    ) -> Result<RowGroups> {
        self.fill(schema, batches, true)?;
        let Self { columns, rows, raw_bytes, .. } = self;
        let columns = columns.into_iter().zip(descriptor.columns());
        let chunks = columns.map(|(column, descriptor)| column.finish(descriptor, rows));
        let group = (rows > 0).then(|| chunks.collect::<Result<_>>()).transpose()?;
        Ok(RowGroups { groups: group.into_iter().collect(), raw_bytes })
    }

    fn fill(&mut self, schema: &Schema, batches: Vec<Rows>, is_last: bool) -> Result<()> {
        self.columns.resize_with(schema.columns().len(), || ColumnWriter::new(self.codec, self.rows));
        let mut batch_columns: Vec<_> = batches.iter().map(|rows| rows.columns(schema)).collect();
        for column in &mut self.columns {
            let cells: Vec<Cells> = batch_columns.iter_mut().filter_map(Iterator::next).collect();
            column.add(&cells, is_last)?;
        }
        self.rows += batches.iter().map(Rows::len).sum::<usize>();
        self.raw_bytes += batches.iter().map(Rows::raw_bytes).sum::<usize>();
        Ok(())
    }
}
