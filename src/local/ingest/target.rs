//! The table and mapping that data is bound for, and the turning of that data into a file of the table.

use std::fs::File;
use std::sync::Arc;

use anyhow::Result;

use super::avro;
use super::format::{Format, MappingChoice, ReadOptions};
use super::mapper::Mapper;
use super::message::Origin;
use super::parquet::ParquetBlob;
use super::record::{self, Record};
use super::table_file::TableFile;
use super::text;
use crate::local::error::{Code, Failure};
use crate::local::store::{StagedFile, Store, Table};
use crate::panics;
use crate::table::Schema;
use crate::table::mapping::{Mapping, MappingKind};

#[derive(Clone)]
pub struct Target {
    /// Missing if the mapping is to create it.
    pub table: Option<Table>,
    mapping: Option<Mapping>,
    schema: Schema,
}

impl Target {
    pub fn find(store: &Store, origin: &Origin, options: &ReadOptions) -> Result<Self> {
        let table = store.table(&origin.database, &origin.table)?;
        let mapping = choose_mapping(options, table.as_ref())?;
        let schema = target_schema(origin, table.as_ref(), mapping.as_ref())?;
        Ok(Self { table, mapping, schema })
    }

    /// Returns the table, with any columns that the mapping adds, and a synced file that is ready to commit to it.
    pub fn fill(
        self,
        store: &Store,
        origin: &Origin,
        options: &ReadOptions,
        data: StagedFile,
        is_gzip: bool,
    ) -> Result<(Table, StagedFile)> {
        let Self { table, mapping, schema } = self;
        let rows = panics::contain(|| load(store, origin, options, data, is_gzip, &schema, mapping))
            .map_err(|panic| {
                Code::InvalidBlob.because(format!("the blob cannot be decoded, and may be damaged: {panic}"))
            })??;
        rows.sync()?;
        let table = match table {
            Some(table) if table.schema == schema => table,
            _ => store.change_table(&origin.database, &origin.table, Some(&schema), |table| {
                Ok(table.add_columns(&schema).map_err(|refusal| Code::InvalidMapping.because(refusal))?)
            })?,
        };
        Ok((table, rows))
    }
}

/// `None` is the identity mapping.
fn choose_mapping(options: &ReadOptions, table: Option<&Table>) -> Result<Option<Mapping>, Failure> {
    let kind = options.format.mapping_kind();
    match (&options.mapping, table) {
        (MappingChoice::Inline(mapping), _) => Ok(Some(mapping.clone())),
        (MappingChoice::Stored(name), Some(table)) => {
            let stored = table.mappings.iter().find(|stored| {
                stored.name == *name && MappingKind::named(&stored.kind).is_some_and(|own| own.serves(kind))
            });
            let stored = stored.ok_or_else(|| {
                Code::MappingNotFound.because(format!("the table has no {} mapping {name:?}", kind.name()))
            })?;
            Mapping::parse(&stored.text, kind).map(Some).map_err(|error| Code::InvalidMapping.because(error))
        }
        _ => Ok(None),
    }
}

/// The table's columns, then those that the mapping creates by giving their type.
fn target_schema(
    origin: &Origin,
    table: Option<&Table>,
    mapping: Option<&Mapping>,
) -> Result<Schema, Failure> {
    let mut columns = table.map_or(Vec::new(), |table| table.schema.columns().to_vec());
    let is_new = |name: &str| table.is_none_or(|table| table.schema.position(name).is_none());
    columns
        .extend(mapping.into_iter().flat_map(Mapping::typed_columns).filter(|column| is_new(&column.name)));
    if columns.is_empty() {
        return Err(Code::NoTable.because(format!(
            "table {:?} does not exist in database {:?}: create it with `.create table`",
            origin.table, origin.database
        )));
    }
    Schema::new(columns).map_err(|error| Code::InvalidMapping.because(error))
}

/// Turns the blob into a file of the table.
fn load(
    store: &Store,
    origin: &Origin,
    options: &ReadOptions,
    blob: StagedFile,
    is_gzip: bool,
    schema: &Schema,
    mapping: Option<Mapping>,
) -> Result<StagedFile> {
    let file = File::open(blob.path())?;
    let is_identity = mapping.is_none();
    let mapping = mapping.unwrap_or_else(|| Mapping::identity(schema, options.format.mapping_kind()));
    let mapper = Mapper::new(mapping, schema, &origin.source)?;

    let write_table_file = |read: &dyn Fn(&mut record::Sink) -> Result<()>| {
        let mut output = TableFile::create(store.staging(), Arc::new(schema.clone()))?;
        let mut number = 0;
        read(&mut |record: &Record| {
            number += 1;
            let is_skipped = options.skips_first_record && number == 1;
            if is_skipped { Ok(()) } else { output.push(mapper.row(record, number)) }
        })?;
        output.finish()
    };
    match options.format {
        Format::Text(format) => {
            write_table_file(&|sink| text::read(&file, is_gzip, options.max_bytes, format, sink))
        }
        Format::Avro => write_table_file(&|sink| avro::read(&file, is_gzip, options.max_bytes, sink)),
        Format::Parquet => {
            let parquet = ParquetBlob::open(file, options.max_bytes)?;
            parquet.check_conversions(&mapper)?;
            if is_identity && !options.skips_first_record && parquet.is_table_file(schema)? {
                return Ok(blob);
            }
            write_table_file(&|sink| parquet.read(&mapper, sink))
        }
    }
}
