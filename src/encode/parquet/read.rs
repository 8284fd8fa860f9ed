//! Reads files that have our own column types back into rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::ChunkReader;

use super::types::has_column_type;
use crate::encode::timestamp::TICKS_PER_MICROSECOND;
use crate::table::{Rows, Schema};

/// Yields rows of `schema`. Columns that the file lacks are null.
pub struct Reader {
    schema: Arc<Schema>,
    batches: ParquetRecordBatchReader,
}

impl Reader {
    pub fn new(file: impl ChunkReader + 'static, schema: Arc<Schema>, batch_rows: usize) -> Result<Self> {
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?;
        for stored in builder.parquet_schema().root_schema().get_fields() {
            let Some(index) = schema.position(stored.name()) else { continue };
            let column = &schema.columns()[index];
            if !has_column_type(stored, column) {
                return Err(ParquetError::General(format!(
                    "column {} is not a {}",
                    column.name, column.kind
                )));
            }
        }
        Ok(Self { schema, batches: builder.with_batch_size(batch_rows).build()? })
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
        Some(self.batches.next()?.map(|batch| self.rows(&batch)).map_err(ParquetError::from))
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
