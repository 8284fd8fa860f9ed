//! The `targets` block.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::{
    AuthMethod, Compression, DebugOptions, Error, FieldFormat, Format, MappingChoice, ParquetOptions,
    ReportLevel, ReportMethod, Retry, Size, Span, TimestampUnit, distinct, on,
};

/// The endpoint that means the embedded cluster.
pub const LOCAL: &str = "local";
/// The catch-all table of the embedded cluster and of a folder.
pub const DEFAULT_TABLE: &str = "events";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// What routes and messages call it.
    pub name: String,
    /// A note for people.
    #[serde(default)]
    pub description: String,
    /// There is one type.
    #[serde(default, rename = "type")]
    pub kind: TargetKind,
    /// `false` turns it off.
    #[serde(default = "on")]
    pub status: bool,
    /// Like `description`, for people. They go in no row.
    #[serde(default)]
    pub tags: Vec<String>,
    /// If set, the target is on only where the config's `environment` is the same.
    pub environment: Option<String>,
    /// Run on each event just before this target.
    #[serde(default)]
    pub pipelines: Vec<String>,
    /// Its cluster, tables and ingestion.
    #[serde(default)]
    pub properties: Properties,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    #[default]
    Azdx,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Properties {
    /// An engine or `ingest-` URL, or `local`.
    pub endpoint: Option<String>,
    /// The ingestion service's URL, if it is not the engine's with `ingest-` before it.
    pub ingest_endpoint: Option<String>,
    /// A folder that takes the blobs instead of a cluster.
    pub out: Option<PathBuf>,
    /// Required for a real cluster, and otherwise `logs`.
    pub database: Option<String>,
    /// Hosts besides the service's own that may be sent a token.
    pub trusted_hosts: Vec<String>,
    /// For connecting and for silence, not for a transfer that is moving.
    pub timeout: Option<Span>,
    /// A URL, which may hold a password. `HTTPS_PROXY` if unset.
    #[schemars(with = "Option<String>")]
    pub http_proxy: Option<SecretString>,
    /// Hosts that are reached without `http_proxy`. `NO_PROXY` if unset.
    pub no_proxy: Option<Vec<String>>,
    /// Certificates in PEM that are trusted besides the system's.
    pub ca_file: Option<PathBuf>,

    /// The kind of credentials, if the other keys do not imply it.
    pub auth: Option<AuthMethod>,
    /// The application's tenant.
    pub tenant_id: Option<String>,
    /// An application, or a user-assigned managed identity.
    pub client_id: Option<String>,
    /// The application's secret.
    #[schemars(with = "Option<String>")]
    pub client_secret: Option<SecretString>,
    /// A PEM or PKCS#12 file.
    pub certificate: Option<PathBuf>,
    /// A PEM file, if `certificate` does not hold the key.
    pub certificate_key: Option<PathBuf>,
    /// For an encrypted certificate or key.
    #[schemars(with = "Option<String>")]
    pub certificate_password: Option<SecretString>,
    /// For an application that trusts a subject and issuer rather than one certificate.
    pub send_certificate_chain: bool,
    /// The token file of a workload identity.
    pub federated_token_file: Option<PathBuf>,
    /// A ready bearer token.
    #[schemars(with = "Option<String>")]
    pub token: Option<SecretString>,
    /// What a token is asked for. The cluster's own choice if unset.
    pub scope: Option<String>,
    /// Where an application signs in. `AZURE_AUTHORITY_HOST`, or the cluster's cloud, if unset.
    pub authority_host: Option<String>,
    /// Another adxflow's `proxy` source, which takes the blobs and holds the credentials.
    pub function_app: Option<String>,
    /// That proxy's `token`.
    #[schemars(with = "Option<String>")]
    pub function_token: Option<SecretString>,
    /// Allows plain http to a proxy that is not on loopback.
    pub function_allow_http: bool,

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
    /// Gives fields the names of the ASIM or CommonSecurityLog columns.
    pub field_format: Option<FieldFormat>,
    /// More names for `field_format`: each field's dotted path, and its column.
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
    /// Sends a blob again if its post was cut off and it has no verdict for this long. If unset 45 min, or 2 s on `local`.
    pub resend_after: Option<Span>,

    /// Tags each blob with its id, so that the service drops a second copy.
    pub exactly_once: bool,
    /// Tags for the extents, with any `drop-by:` or `ingest-by:` written out.
    pub extent_tags: Vec<String>,
    /// A blob is skipped if its table has an `ingest-by:` tag with one of these values.
    pub ingest_if_not_exists: Vec<String>,
    /// Has the service keep the uploaded blob.
    pub retain_blob_on_success: bool,
    /// Which verdicts the service reports. `failures_and_successes` if unset.
    pub report_level: Option<ReportLevel>,
    /// Where verdicts are read. `table` if unset.
    pub report_method: Option<ReportMethod>,
    /// With reports of failures only, how long a blob is kept in case one comes.
    pub failure_wait: Option<Span>,
    /// Other ingestion properties, sent as text.
    pub additional_properties: BTreeMap<String, String>,
    /// Goes before the extension of each blob's name.
    pub blob_name_suffix: Option<String>,
    /// How many blocks of one blob are uploaded at once.
    pub parallel_parts: Option<NonZeroUsize>,

    /// When a streaming request is made again.
    pub retry: Option<Retry>,
    /// Queues a blob that cannot be streamed. On if unset.
    pub fallback_to_queued: Option<bool>,
    /// A blob that has waited this long to be streamed is queued instead.
    pub fallback_after: Option<Span>,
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

impl Target {
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(format!("target `{}`: {message}", self.name))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let properties = &self.properties;
        if properties.endpoint.is_none() && properties.out.is_none() {
            return Err("name its endpoint: a cluster's URL, or `local` for the embedded one".into());
        }
        if properties.database().is_none() {
            return Err("name its database with --database or `database`".into());
        }
        properties.check_forwarding()?;
        properties.check_credentials()?;
        if properties.schedule()?.is_some() && properties.mode != Mode::Queued {
            return Err("streaming sends at once: remove `interval` and `cron`, or use `mode: queued`".into());
        }
        if properties.catch_all().is_none() && (properties.schema.is_some() || !properties.columns.is_empty())
        {
            return Err(
                "`schema` and `columns` describe the catch-all table: name it with --table or `table`".into(),
            );
        }
        properties.check_encoding()?;
        properties.check_field_map()?;
        for (key, span) in [("timeout", properties.timeout), ("resend_after", properties.resend_after)] {
            if span.is_some_and(|span| span.0.is_zero()) {
                return Err(format!("`{key}` must be more than 0"));
            }
        }
        properties.check_ingestion()?;
        let tables = properties.all_tables();
        if tables.is_empty() && properties.mapping.is_some() {
            return Err("`mapping` is for the tables that the config names: add `table` or `tables`".into());
        }
        distinct("table", tables.iter().map(|table| &table.table)).map_err(|error| error.to_string())
    }
}

impl Properties {
    pub fn is_local(&self) -> bool {
        self.out.is_none() && self.endpoint.as_deref() == Some(LOCAL)
    }

    /// Whether the data stays on this machine, where names have defaults and tables are made as needed.
    pub fn is_trial(&self) -> bool {
        self.has_no_cluster() || self.is_local()
    }

    pub fn has_no_cluster(&self) -> bool {
        self.out.is_some() || self.is_dry()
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
