//! Reads files that have our own column types back into rows.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use super::types::has_column_type;
use crate::encode::timestamp::TICKS_PER_MICROSECOND;
use crate::table::{Rows, Schema};

/// Yields rows of `schema`. Columns that the file lacks are null.
pub struct Reader {
    schema: Arc<Schema>,
    /// Opens some of the file's row groups.
    open: Box<dyn Fn(Vec<usize>) -> Result<ParquetRecordBatchReader> + Send>,
    /// Those that are still to be opened, in the lists that are read together.
    row_groups: VecDeque<Vec<usize>>,
    batches: Option<ParquetRecordBatchReader>,
}

impl Reader {
    /// No batch spans two row groups.
    pub fn new(file: impl ChunkReader + 'static, schema: Arc<Schema>, batch_rows: usize) -> Result<Self> {
        let metadata =
            ArrowReaderMetadata::load(&file, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
        for stored in metadata.parquet_schema().root_schema().get_fields() {
            let Some(index) = schema.position(stored.name()) else { continue };
            let column = &schema.columns()[index];
            if !has_column_type(stored, column) {
                return Err(ParquetError::General(format!(
                    "column {} is not a {}",
                    column.name, column.kind
                )));
            }
        }
        let row_groups = (0..metadata.metadata().num_row_groups()).map(|group| vec![group]).collect();
        let file = Arc::new(file);
        let open = move |groups| {
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(Shared(file.clone()), metadata.clone());
            builder.with_row_groups(groups).with_batch_size(batch_rows).build()
        };
        Ok(Self { schema, open: Box::new(open), row_groups, batches: None })
    }

    /// Every batch but the last is full.
    pub fn across_row_groups(self) -> Self {
        Self { row_groups: [self.row_groups.into_iter().flatten().collect()].into(), ..self }
    }

    fn rows(&self, batch: &RecordBatch) -> Rows {
        let columns =
            self.schema.columns().iter().map(|column| batch.column_by_name(&column.name).map(convert));
        Rows::new(self.schema.clone(), batch.num_rows(), columns)
    }
}

impl Iterator for Reader {
    type Item = Result<Rows>;

    fn next(&mut self) -> Option<Result<Rows>> {
        loop {
            if let Some(batch) = self.batches.as_mut().and_then(Iterator::next) {
                return Some(batch.map(|batch| self.rows(&batch)).map_err(ParquetError::from));
            }
            match (self.open)(self.row_groups.pop_front()?) {
                Ok(batches) => self.batches = Some(batches),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

/// Each of the crate's readers wants a file of its own.
struct Shared<F>(Arc<F>);

impl<F: Length> Length for Shared<F> {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl<F: ChunkReader> ChunkReader for Shared<F> {
    type T = F::T;

    fn get_read(&self, start: u64) -> Result<F::T> {
        self.0.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.0.get_bytes(start, length)
    }
}

fn convert(array: &ArrayRef) -> ArrayRef {
    if let Some(text) = array.as_string_opt::<i32>() {
        Arc::new(BinaryArray::from(text.clone()))
    } else if let Some(times) = array.as_primitive_opt::<TimestampMicrosecondType>() {
        Arc::new(times.unary::<_, Int64Type>(|micros| micros.saturating_mul(TICKS_PER_MICROSECOND)))
    } else {
        array.clone()
    }
}
