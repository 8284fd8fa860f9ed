//! Parquet, by default in the profile that the service is documented to read: a flat schema of optional columns,
//! version 1 data pages, and plain or dictionary encoding.
//!
//! Pages are filled here, straight from Arrow's buffers; the `parquet` crate writes their headers and the footer.

mod chunk;
mod dictionary;
mod draft;
mod hybrid;
mod low_bytes;
mod page;
mod plain;
mod read;
mod regroup;
mod statistics;

#[cfg(test)]
mod tests;

use std::io::Write;
use std::sync::Arc;

use chunk::Chunk;
pub use draft::Draft;
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type};
pub use read::Reader;

use super::Settings;
use super::timestamp::TICKS_PER_MICROSECOND;
use crate::config::{ParquetVersion, TimestampUnit};
use crate::table::{Column, KustoType, Rows, Schema};

/// The `created_by` of our files.
pub const WRITER_NAME: &str = concat!("adxflow version ", env!("CARGO_PKG_VERSION"));

/// What the row groups of one file share.
pub struct Encoder {
    schema: Arc<Schema>,
    descriptor: SchemaDescriptor,
    settings: Settings,
}

/// Encoded row groups that have no place in a file yet.
pub struct RowGroups {
    groups: Vec<Vec<Chunk>>,
    pub(super) raw_bytes: usize,
}

impl RowGroups {
    pub fn encoded_bytes(&self) -> usize {
        self.groups.iter().flatten().map(|chunk| chunk.entry.bytes_written as usize).sum()
    }
}

impl Encoder {
    pub fn new(schema: Arc<Schema>, settings: Settings) -> Result<Self> {
        let unit = settings.timestamp_unit;
        let fields = schema.columns().iter().map(|column| column_type(column, unit).map(Arc::new));
        let root = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_>>()?).build()?;
        Ok(Self { schema, descriptor: SchemaDescriptor::new(Arc::new(root)), settings })
    }

    /// The encoder's schema must be each batch's own or extend it.
    pub fn encode(&self, batches: &[Rows]) -> Result<RowGroups> {
        self.finish(Draft::new(self.settings.clone()), batches.to_vec())
    }

    /// The same after the rows of a draft that has this encoder's settings.
    pub fn finish(&self, draft: Draft, batches: Vec<Rows>) -> Result<RowGroups> {
        draft.finish(&self.schema, &self.descriptor, batches)
    }

    pub fn start_file<W: Write + Send>(&self, out: W) -> Result<Writer<W>> {
        let options = &self.settings.parquet;
        let metadata = options.metadata.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let properties = WriterProperties::builder()
            .set_created_by(WRITER_NAME.to_owned())
            .set_writer_version(match options.version {
                ParquetVersion::V1_0 => WriterVersion::PARQUET_1_0,
                ParquetVersion::V2_4 | ParquetVersion::V2_6 => WriterVersion::PARQUET_2_0,
            })
            .set_key_value_metadata((!options.metadata.is_empty()).then(|| metadata.collect()))
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(!options.page_indexes)
            .build();
        Ok(Writer(SerializedFileWriter::new(out, self.descriptor.root_schema_ptr(), Arc::new(properties))?))
    }
}

pub struct Writer<W: Write>(SerializedFileWriter<W>);

impl<W: Write + Send> Writer<W> {
    pub fn append(&mut self, RowGroups { groups, .. }: RowGroups) -> Result<()> {
        for columns in groups {
            let mut writer = self.0.next_row_group()?;
            columns.into_iter().try_for_each(|chunk| writer.append_column(&chunk.pages, chunk.entry))?;
            writer.close()?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<W> {
        self.0.into_inner()
    }
}

/// How a column is stored. The service has no conversion into `timespan`, so only our own files hold one.
fn column_type(column: &Column, unit: TimestampUnit) -> Result<Type> {
    let unit = match unit {
        TimestampUnit::Millis => TimeUnit::MILLIS,
        TimestampUnit::Micros => TimeUnit::MICROS,
        TimestampUnit::Nanos => TimeUnit::NANOS,
    };
    let (physical, logical) = match column.kind {
        KustoType::Bool => (Physical::BOOLEAN, None),
        KustoType::Int => (Physical::INT32, None),
        KustoType::Long | KustoType::Timespan => (Physical::INT64, None),
        KustoType::Real => (Physical::DOUBLE, None),
        KustoType::Decimal | KustoType::String => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        KustoType::Datetime => (Physical::INT64, Some(LogicalType::timestamp(true, unit))),
        KustoType::Guid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        KustoType::Dynamic => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
    };
    Type::primitive_type_builder(&column.name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical)
        .with_length(if column.kind == KustoType::Guid { 16 } else { -1 })
        .build()
}

/// Whether a file's field is stored as we would store `column` by default, whether or not it is optional.
pub fn has_column_type(stored: &Type, column: &Column) -> bool {
    let Ok(expected) = column_type(column, TimestampUnit::default()) else { return false };
    let (info, expected_info) = (stored.get_basic_info(), expected.get_basic_info());
    stored.is_primitive()
        && info.repetition() != Repetition::REPEATED
        && stored.get_physical_type() == expected.get_physical_type()
        && info.logical_type_ref() == expected_info.logical_type_ref()
        && info.converted_type() == expected_info.converted_type()
}
