//! A Parquet blob: checked, then either kept as it is or read record by record.

mod conversions;

use std::fs::File;

use anyhow::{Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::TypePtr;

use super::arrow_json::Element;
use super::format::Format;
use super::json;
use super::mapper::Mapper;
use super::record::{Input, Object, Record, Sink};
use crate::encode::parquet::{CheckedParquet, has_column_type};
use crate::limits;
use crate::local::error::{Code, Failure};
use crate::table::{KustoType, Schema};

pub struct ParquetBlob {
    file: CheckedParquet,
    footer: ArrowReaderMetadata,
}

impl ParquetBlob {
    pub fn open(file: File, max_bytes: u64) -> Result<Self> {
        // The service sees only Parquet's own types, not those that Arrow notes in the footer.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let length = file.metadata()?.len();
        let file = CheckedParquet::open(file).map_err(damaged)?;
        let footer = ArrowReaderMetadata::load(&file, options).map_err(damaged)?;
        let groups = footer.metadata().row_groups();
        let sum = |sizes: &mut dyn Iterator<Item = i64>| sizes.map(i128::from).sum::<i128>();

        let rows = sum(&mut groups.iter().map(|group| group.num_rows()));
        let is_consistent = rows == footer.metadata().file_metadata().num_rows().into()
            && groups.iter().all(|group| group.num_rows() >= 0)
            && groups.iter().flat_map(|group| group.columns()).all(|chunk| lies_within(chunk, length));
        ensure!(is_consistent, damaged("its footer does not match its content"));
        ensure!(rows > 0, Code::NoRecords.because("the Parquet file has no rows"));
        ensure!(
            sum(&mut groups.iter().map(|group| group.total_byte_size())) <= max_bytes.into(),
            Failure::too_large(max_bytes)
        );
        Ok(Self { file, footer })
    }

    pub fn check_conversions(&self, mapper: &Mapper) -> Result<(), Failure> {
        mapper.direct_fields().try_for_each(|(name, column)| {
            match self.footer.schema().column_with_name(name) {
                Some((index, field)) => conversions::check(&self.fields()[index], field.data_type(), column),
                None => Ok(()),
            }
        })
    }

    /// Whether rewriting the file for a table with `schema` would change nothing that a reader sees.
    /// Every page is decoded to find out, whoever wrote it.
    pub fn is_table_file(&self, schema: &Schema) -> Result<bool> {
        let kind = |field: &TypePtr| {
            let column = &schema.columns()[schema.position(field.name())?];
            has_column_type(field, column).then_some(column.kind)
        };
        let Some(kinds) = self.fields().iter().map(kind).collect::<Option<Vec<_>>>() else {
            return Ok(false);
        };
        let mut rows = 0;
        for batch in self.batches(&Vec::from_iter(0..kinds.len()))? {
            let batch = batch?;
            if !kinds.iter().zip(batch.columns()).all(|(kind, array)| is_storable(*kind, array)) {
                return Ok(false);
            }
            rows += batch.num_rows() as i64;
        }
        self.check_row_count(rows).map(|()| true)
    }

    pub fn read(&self, mapper: &Mapper, sink: &mut Sink) -> Result<()> {
        let (indexes, fields): (Vec<usize>, Vec<&TypePtr>) =
            self.fields().iter().enumerate().filter(|(_, field)| mapper.reads_field(field.name())).unzip();
        let mut rows = 0;
        for batch in self.batches(&indexes)? {
            let batch = batch?;
            for row in 0..batch.num_rows() {
                let mut record = Object::new();
                for ((stored, field), array) in
                    fields.iter().zip(batch.schema_ref().fields()).zip(batch.columns())
                {
                    let input = match (Element { format: Format::Parquet, field, array, row }).input()? {
                        Input::Text(text) if conversions::is_json(stored) => match json::value(&text) {
                            Some(json) => Input::Json(json.to_owned().into()),
                            None => Input::Text(text),
                        },
                        other => other,
                    };
                    record.insert(field.name().into(), input);
                }
                sink(&Record::Named(record))?;
            }
            rows += batch.num_rows() as i64;
        }
        self.check_row_count(rows)
    }

    fn check_row_count(&self, decoded: i64) -> Result<()> {
        let stated = self.footer.metadata().file_metadata().num_rows();
        ensure!(
            decoded == stated,
            damaged(format!("its pages hold {decoded} rows, and its footer says {stated}"))
        );
        Ok(())
    }

    fn fields(&self) -> &[TypePtr] {
        self.footer.parquet_schema().root_schema().get_fields()
    }

    fn batches(&self, fields: &[usize]) -> Result<impl Iterator<Item = Result<RecordBatch, Failure>>> {
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.try_clone()?, self.footer.clone())
                .with_projection(ProjectionMask::roots(self.footer.parquet_schema(), fields.iter().copied()))
                .with_batch_size(limits::LOCAL_READ_ROWS)
                .build()
                .map_err(damaged)?;
        Ok(reader.map(|batch| batch.map_err(damaged)))
    }
}

/// The reader panics on a chunk with a negative place or size.
fn lies_within(chunk: &ColumnChunkMetaData, file_bytes: u64) -> bool {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    let place = u64::try_from(start).ok().zip(u64::try_from(chunk.compressed_size()).ok());
    place.is_some_and(|(start, size)| start + size <= file_bytes)
}

fn is_storable(kind: KustoType, array: &ArrayRef) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_valid = |text: &str| match kind {
        KustoType::Dynamic => json::value(text).is_some(),
        KustoType::Decimal => text.strip_prefix('-').unwrap_or(text).splitn(2, '.').all(is_digits),
        _ => true,
    };
    let mut texts = array.as_string_opt::<i32>().into_iter().flatten().flatten();
    texts.all(|text| text.len() <= limits::CELL_BYTES && is_valid(text))
}

fn damaged(reason: impl std::fmt::Display) -> Failure {
    Code::InvalidBlob.because(format!("the blob is not valid Parquet: {reason}"))
}
