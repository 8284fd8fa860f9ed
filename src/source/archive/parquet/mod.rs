//! The rows of a Parquet file as lines of JSON, which then take the same way into a table as any others. A few rows
//! are decoded at a time.

mod values;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use arrow_array::StructArray;
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use self::values::{Writer, is_read_as_bytes, writer};
use crate::encode::parquet::CheckedParquet;
use crate::limits;
use crate::panics::contain;

pub struct JsonLines {
    batches: ParquetRecordBatchReader,
    /// As the file has it.
    schema: SchemaDescPtr,
    /// Writes the rows of the batch in hand, of which `rows` are still to come.
    write_row: Writer,
    rows: Range<usize>,
    /// By the footer's count, after that batch.
    rows_left: i64,
    line: Cursor<Vec<u8>>,
}

impl JsonLines {
    pub fn open(file: File) -> io::Result<Self> {
        guarded(|| Self::start(file))
    }

    fn start(file: File) -> Result<Self> {
        let file = CheckedParquet::open(file)?;
        let schema = ParquetMetaDataReader::new().parse_and_finish(&file)?.file_metadata().schema_descr_ptr();
        let read_as = Arc::new(SchemaDescriptor::new(retyped(&schema.root_schema_ptr())?));
        // Parquet's own types say all that matters, and are fewer than Arrow's.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true).with_parquet_schema(read_as);
        let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?;
        let footer = builder.metadata().clone();
        let batch_rows = footer.row_groups().iter().map(rows_in_a_batch).min().unwrap_or(1);
        Ok(Self {
            batches: builder.with_batch_size(batch_rows).build()?,
            schema,
            write_row: Box::new(|_, _| {}),
            rows: 0..0,
            rows_left: footer.file_metadata().num_rows(),
            line: Cursor::default(),
        })
    }

    /// Appends nothing after the last row.
    fn write_line(&mut self) -> Result<()> {
        loop {
            if let Some(row) = self.rows.next() {
                (self.write_row)(row, self.line.get_mut());
                self.line.get_mut().push(b'\n');
                return Ok(());
            }
            let Some(batch) = self.batches.next().transpose()? else {
                ensure!(self.rows_left == 0, "its pages and its footer differ on the number of rows");
                return Ok(());
            };
            self.rows = 0..batch.num_rows();
            self.rows_left = self.rows_left.saturating_sub(batch.num_rows() as i64);
            self.write_row = writer(&StructArray::from(batch), &mut self.schema.columns().iter())?;
        }
    }
}

impl Read for JsonLines {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.line.position() == self.line.get_ref().len() as u64 {
            self.line.get_mut().clear();
            self.line.set_position(0);
            guarded(|| self.write_line())?;
        }
        self.line.read(out)
    }
}

fn rows_in_a_batch(group: &RowGroupMetaData) -> usize {
    let row_bytes = group.total_byte_size() / group.num_rows().max(1);
    (limits::SLICE_BYTES / row_bytes.max(1) as usize).clamp(1, limits::PARQUET_READ_ROWS)
}

/// The schema with plain bytes in place of each type that the library would not read exactly.
fn retyped(field: &TypePtr) -> parquet::errors::Result<TypePtr> {
    Ok(Arc::new(match &**field {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(retyped).collect::<Result<_, _>>()?,
        },
        leaf if is_read_as_bytes(leaf) => {
            let bytes = Type::primitive_type_builder(leaf.name(), Physical::FIXED_LEN_BYTE_ARRAY);
            bytes.with_length(12).with_repetition(leaf.get_basic_info().repetition()).build()?
        }
        leaf => leaf.clone(),
    }))
}

/// The library panics at some kinds of damage.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> io::Result<T> {
    let read = contain(read).unwrap_or_else(|_| Err(anyhow!("its data does not fit its description")));
    read.map_err(|error| io::Error::other(format!("it is Parquet that is damaged or cut off: {error}")))
}
