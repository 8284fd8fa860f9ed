//! What every kind of target takes: its tables, the encoding of its blobs, and when those are sealed and sent.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::TargetKind;
use crate::config::{
    Compression, DebugOptions, FieldFormat, Format, MappingChoice, ParquetOptions, Schedule, Size, Span,
    TimestampUnit,
};

/// The catch-all table of the embedded cluster and of a folder.
pub const DEFAULT_TABLE: &str = "events";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Properties {
    /// Read from the other keys of the same block.
    #[serde(skip)]
    pub kind: TargetKind,
    /// Required for a real cluster, and otherwise `logs`.
    pub database: Option<String>,

    /// The catch-all. It takes `schema` and `columns`.
    pub table: Option<String>,
    /// The catch-all's columns, written as in `tables`.
    pub schema: Option<String>,
    /// The field that fills each named column of the catch-all, as a dotted path.
    pub columns: BTreeMap<String, String>,
    /// The `dynamic` column for fields that no other takes. `AdditionalFields` if unset.
    pub overflow_column: Option<String>,
    /// More tables that events may name.
    pub tables: Vec<TableConfig>,
    /// Creates a missing table, from its `schema` or from the data.
    pub create_tables: bool,
    /// Lets a table that exists grow a column for each new field.
    pub add_columns: bool,
    /// Refuses to start if a table is missing. On if unset.
    pub validate_tables: Option<bool>,
    /// For every table in the config that has none of its own.
    pub mapping: Option<MappingChoice>,
    /// Patterns for the system fields that every row gets. If unset they fill only columns of their names.
    pub system_fields: Option<Vec<String>>,
    /// The names and values for tables that have no built-in schema. `none` takes the format from those that do.
    pub field_format: Option<FieldFormat>,
    /// More names for its formats: each field's dotted path, and its column.
    pub field_map: BTreeMap<String, String>,
    /// Switches for a trial.
    pub debug: DebugOptions,

    /// Of the blobs. If unset `parquet`, or `json` when streaming.
    #[serde(alias = "type")]
    #[schemars(extend("aliases" = ["type"]))]
    pub format: Option<Format>,
    /// If unset `zstd` for Parquet, `snappy` for Avro and `gzip` for a text format.
    pub compression: Option<Compression>,
    /// If unset 1, or 2 for `gzip` and `deflate`.
    pub compression_level: Option<i32>,
    /// Before compression. If unset 8MB, or up to 32MB for Parquet that compresses well.
    pub row_group_size: Option<Size>,
    /// How Parquet and Avro store a `datetime`. `micros` if unset.
    pub timestamp_unit: Option<TimestampUnit>,
    /// The details of Parquet files.
    pub parquet: Option<Arc<ParquetOptions>>,

    /// How blobs are ingested.
    pub mode: Mode,
    /// The most rows in a blob.
    pub batch_size: Option<NonZeroUsize>,
    /// The most bytes in a blob, before compression. 0 leaves only the 1 GB ceiling.
    pub max_size: Option<Size>,
    /// Seals a blob this long after its first row. If unset 300 s, or 1 s on `local` and when streaming.
    pub max_open_time: Option<Span>,
    /// Seals a blob this long after its last row. 30 s if unset.
    pub max_idle_time: Option<Span>,
    /// Past this many blobs with a file open, the oldest is sealed.
    pub max_open_files: Option<NonZeroUsize>,
    /// Delivers in runs that are this far apart.
    pub interval: Option<Span>,
    /// Delivers at these times, given in five or six fields. It beats `interval`.
    pub cron: Option<String>,
    /// Skips the service's batching. If unset, on only in a run over files.
    pub flush_immediately: Option<bool>,
    /// How many blobs are sent at once. 4 if unset.
    pub uploads: Option<NonZeroUsize>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableConfig {
    /// The table's name.
    #[serde(alias = "name")]
    #[schemars(extend("aliases" = ["name"]))]
    pub table: String,
    /// `Col:type,…`, a file holding that, a name in the library, or `none`. The table's own if unset.
    pub schema: Option<String>,
    /// The field that fills each named column, as a dotted path.
    #[serde(default)]
    pub columns: BTreeMap<String, String>,
    /// The `dynamic` column for fields that no other takes.
    pub overflow_column: Option<String>,
    /// The target's if unset.
    #[serde(alias = "type")]
    #[schemars(extend("aliases" = ["type"]))]
    pub format: Option<Format>,
    /// The target's if unset and if the format has it.
    pub compression: Option<Compression>,
    /// The level of that codec.
    pub compression_level: Option<i32>,
    /// The name of an ingestion mapping on the cluster, or a list of its columns.
    pub mapping: Option<MappingChoice>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    #[serde(alias = "batching")]
    #[schemars(extend("aliases" = ["batching"]))]
    Queued,
    Streaming,
}

impl Properties {
    /// Whether the data stays on this machine, where names have defaults and tables are made as needed.
    pub fn is_trial(&self) -> bool {
        self.has_no_cluster() || self.kind.is_local()
    }

    /// Whether there are no tables but those that the config names.
    pub fn has_no_cluster(&self) -> bool {
        !self.kind.has_tables() || self.is_dry()
    }

    /// Whether its rows are counted and then dropped.
    pub fn is_dry(&self) -> bool {
        self.debug.dont_send_logs
    }

    /// How long a blob may stay open.
    pub fn open_time(&self) -> Duration {
        let is_prompt = self.kind.is_local() || self.mode == Mode::Streaming;
        self.max_open_time.unwrap_or(Span::seconds(if is_prompt { 1 } else { 300 })).0
    }

    /// `None` means that blobs are sent as they are sealed.
    pub fn schedule(&self) -> Result<Option<Schedule>, String> {
        Schedule::of(self.interval, self.cron.as_deref())
    }

    pub fn validates_tables(&self) -> bool {
        self.validate_tables != Some(false)
    }

    pub fn may_create_tables(&self) -> bool {
        self.create_tables || self.is_trial()
    }

    pub fn database(&self) -> Option<&str> {
        self.database.as_deref().or(self.is_trial().then_some("logs"))
    }

    pub fn catch_all(&self) -> Option<&str> {
        self.table.as_deref().or(self.is_trial().then_some(DEFAULT_TABLE))
    }

    pub fn mapping_of(&self, table: &str) -> Option<&MappingChoice> {
        let own = self.tables.iter().find(|config| config.table == table);
        let is_named = own.is_some() || self.catch_all() == Some(table);
        own.and_then(|config| config.mapping.as_ref()).or(self.mapping.as_ref().filter(|_| is_named))
    }

    /// Every table that the config names, the catch-all included, with the target's defaults filled in.
    pub fn all_tables(&self) -> Vec<TableConfig> {
        let mut tables = self.tables.clone();
        let is_described_here = self.schema.is_some() || !self.columns.is_empty();
        if let Some(name) = self.catch_all()
            && (is_described_here || tables.iter().all(|table| table.table != name))
        {
            let (schema, columns) = (self.schema.clone(), self.columns.clone());
            tables.push(TableConfig { table: name.to_owned(), schema, columns, ..TableConfig::default() });
        }
        for table in &mut tables {
            table.overflow_column = table.overflow_column.take().or_else(|| self.overflow_column.clone());
            table.mapping = self.mapping_of(&table.table).cloned();
        }
        tables
    }
}
