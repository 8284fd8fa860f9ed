//! A sealed blob, and where it goes.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use uuid::Uuid;

use crate::config::{MappingChoice, Properties};
use crate::kusto::{Ingestion, IngestionProperties};
use crate::table::{Column, Schema};

/// A sealed blob and where it goes. Both names must pass [`check_name`](crate::table::check_name).
#[derive(Clone, Debug)]
pub struct SealedBlob {
    pub id: Uuid,
    pub database: String,
    pub table: String,
    pub path: PathBuf,
    /// Without a leading dot: `parquet`, `multijson.gz`.
    pub extension: String,
    /// Kusto's name for the format, in lower case.
    pub format: String,
    pub rows: u64,
    /// The CRC-32 that the file was sealed with.
    pub crc: u32,
    /// The size before any compression.
    pub raw_bytes: u64,
    /// When its first row came.
    pub opened_at: Timestamp,
    /// Backdates its extents.
    pub created_at: Option<Timestamp>,
    pub flush_immediately: bool,
    pub mapping: Option<MappingChoice>,
    /// The blob's columns, if they are the table's. Without them the table is neither checked nor changed.
    pub schema: Option<Arc<Schema>>,
    pub upkeep: TableUpkeep,
}

/// What is done about a table before a blob is sent to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableUpkeep {
    Unchecked,
    /// Blobs are held until the table has their columns.
    Check,
    /// Missing columns are added, but a missing table holds its blobs.
    AddColumns,
    /// The table is created or widened as needed.
    Create,
}

impl TableUpkeep {
    /// A table cannot be changed unseen, so leave to change it beats `validate_tables: false`.
    pub fn of(properties: &Properties) -> Self {
        if properties.may_create_tables() {
            Self::Create
        } else if properties.add_columns {
            Self::AddColumns
        } else if properties.validates_tables() {
            Self::Check
        } else {
            Self::Unchecked
        }
    }
}

impl SealedBlob {
    pub fn file_name(&self) -> String {
        format!("{}.{}", self.id, self.extension)
    }

    pub fn upload_name(&self, suffix: &str) -> String {
        format!("{}__{}__{}{suffix}.{}", self.database, self.table, self.id, self.extension)
    }

    pub fn positional_columns(&self) -> &[Column] {
        self.schema.as_ref().map_or(&[], |schema| positional_columns(&self.format, schema))
    }

    pub fn is_gzip(&self) -> bool {
        self.extension.ends_with(".gz")
    }

    /// Not so for every blob that a run in queued mode has left.
    pub fn can_be_streamed(&self) -> bool {
        self.format != "parquet"
            && self.created_at.is_none()
            && !matches!(self.mapping, Some(MappingChoice::Inline(_)))
    }

    pub fn ingestion<'a>(&'a self, properties: &'a IngestionProperties) -> Ingestion<'a> {
        Ingestion {
            id: self.id,
            database: &self.database,
            table: &self.table,
            format: &self.format,
            raw_bytes: self.raw_bytes,
            created_at: self.created_at,
            flush_immediately: self.flush_immediately,
            mapping: self.mapping.as_ref(),
            properties,
        }
    }
}

/// The columns that the service places by their position in a blob and not by their name.
pub fn positional_columns<'a>(format: &str, schema: &'a Schema) -> &'a [Column] {
    match format {
        "csv" => schema.columns(),
        "txt" => &schema.columns()[..1],
        _ => &[],
    }
}

#[cfg(test)]
impl SealedBlob {
    pub fn example(path: PathBuf) -> Self {
        Self {
            id: Uuid::from_u128(7),
            database: "logs".into(),
            table: "web events".into(),
            path,
            extension: "parquet".into(),
            format: "parquet".into(),
            rows: 1,
            crc: 0,
            raw_bytes: 1000,
            opened_at: Timestamp::UNIX_EPOCH,
            created_at: None,
            flush_immediately: true,
            mapping: None,
            schema: Some(Arc::new("a:long,b:string".parse().unwrap())),
            upkeep: TableUpkeep::Check,
        }
    }
}
