//! Parquet, by default in the profile that the service is documented to read: a flat schema of optional columns,
//! version 1 data pages, and plain or dictionary encoding.
//!
//! That profile has a fast path of our own. The `parquet` crate writes any other, and always the footer.

mod arrow;
mod checked;
mod checksum;
mod chunk;
mod fast;
mod read;
mod types;

#[cfg(test)]
mod tests;

use std::io::Write;
use std::sync::Arc;

pub use checked::CheckedParquet;
pub use chunk::RowGroups;
pub use fast::Draft;
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type};
pub use read::Reader;
use types::column_type;
pub use types::has_column_type;

use super::settings::Settings;
use crate::config::{ParquetOptions, ParquetVersion, TimestampUnit};
use crate::table::{Rows, Schema};

/// The `created_by` of our files.
const WRITER_NAME: &str = concat!("adxflow version ", env!("CARGO_PKG_VERSION"));

/// What the row groups of one file share.
pub struct Encoder {
    schema: Arc<Schema>,
    descriptor: SchemaDescriptor,
    settings: Settings,
}

/// Whether all that bears on the pages is at its default.
pub(super) fn takes_fast_path(Settings { parquet: options, timestamp_unit, .. }: &Settings) -> bool {
    let default_layout = ParquetOptions {
        automatic_schema: options.automatic_schema,
        // 2.4 differs from the default only in lacking nanoseconds.
        version: options.version,
        metadata: options.metadata.clone(),
        log_invalid_rows: options.log_invalid_rows,
        ..ParquetOptions::default()
    };
    **options == default_layout
        && options.version != ParquetVersion::V1_0
        && *timestamp_unit == TimestampUnit::Micros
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
        match takes_fast_path(&self.settings) {
            true => self.finish(Draft::new(self.settings.codec), batches),
            false => arrow::encode(&self.settings, &self.schema, &self.descriptor, batches),
        }
    }

    /// The same after the rows of a draft that has this encoder's settings.
    pub fn finish(&self, draft: Draft, batches: &[Rows]) -> Result<RowGroups> {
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
