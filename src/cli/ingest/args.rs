//! LightIngest's arguments, under ordinary long names. Each of its own names is one of these or an alias.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, ValueEnum};
use uuid::Uuid;

use crate::config::{Config, Size, Span, TimePattern};
use crate::load::Format;

/// Load files and blobs as they are, with LightIngest's arguments
///
/// Each argument may also be written as -name:value, in any letter case, with or without the dashes inside its name.
/// A run that is repeated sends only what is not loaded or in flight.
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  adxflow ingest local -table:Trips -source:exports -pattern:'*.csv.gz' -ignoreFirstRow:true
  adxflow ingest 'https://ingest-mine.westus.kusto.windows.net;Fed=True' -db:logs -table:Trips \\
    -source:'https://account.blob.core.windows.net/container?SAS' -pattern:'*.parquet' \\
    -creationTimePattern:\"'trips/'yyyy/MM/dd'/'\"

Exit status: 0 all loaded, 1 a file failed or is unconfirmed, or nothing matched, 2 wrong usage"
)]
pub struct Args {
    /// A Kusto connection string, or `local`. An `ingest-` URL means queued ingestion, and an engine's direct
    #[arg(value_name = "CONNECTION")]
    pub connection: Option<String>,
    /// Beats the connection string's Initial Catalog
    #[arg(long, visible_alias = "db", value_name = "NAME", env = "ADXFLOW_DATABASE")]
    pub database: Option<String>,
    /// The table to load into
    #[arg(long, value_name = "NAME", env = "ADXFLOW_TABLE")]
    pub table: Option<String>,
    /// A file, a folder, an Azure container with its SAS or key, or an S3 bucket with its key
    #[arg(
        long,
        visible_alias = "source-path",
        value_name = "PATH|URL",
        env = "ADXFLOW_SOURCE",
        hide_env_values = true
    )]
    pub source: String,

    /// What the blobs' names start with
    #[arg(long, value_name = "TEXT", help_heading = SELECTION)]
    pub prefix: Option<String>,
    /// Matches a local file's name, or the end of a blob's
    #[arg(long, value_name = "WILDCARD", default_value = "*.csv", help_heading = SELECTION)]
    pub pattern: String,
    /// Which files of a zip archive the service takes
    #[arg(long, value_name = "REGEX", help_heading = SELECTION)]
    pub zip_pattern: Option<String>,
    /// Take only the first N files, in order of name
    #[arg(long, alias = "l", value_name = "N", allow_negative_numbers = true, help_heading = SELECTION)]
    pub limit: Option<i64>,
    /// Show each file's size and creation time, and send nothing
    #[arg(long, visible_alias = "list", help_heading = SELECTION)]
    pub list_only: bool,
    /// Send every file, even if an earlier run has sent it
    #[arg(long, visible_alias = "from-start", help_heading = SELECTION)]
    pub resend_all: bool,

    /// csv, tsv, json, multijson, parquet, avro and the service's others [default: by extension]
    #[arg(long, alias = "f", value_name = "NAME", help_heading = DATA)]
    pub format: Option<Format>,
    /// A file that holds an ingestion mapping
    #[arg(long, visible_alias = "ingestion-mapping-path", value_name = "FILE", help_heading = DATA)]
    pub mapping_path: Option<PathBuf>,
    /// The name of one of the table's mappings
    #[arg(long, visible_alias = "ingestion-mapping-ref", value_name = "NAME", conflicts_with = "mapping_path", help_heading = DATA)]
    pub mapping_ref: Option<String>,
    /// Takes each file's creation time from its path: "'logs/'yyyy/MM/dd'/'"
    #[arg(long, value_name = "PATTERN", help_heading = DATA)]
    pub creation_time_pattern: Option<TimePattern>,
    /// Each file of CSV or other plain rows starts with a header
    #[arg(long, visible_alias = "ignore-first", help_heading = DATA)]
    pub ignore_first_row: bool,
    /// An extent tag; can be repeated
    #[arg(long, value_name = "TEXT", help_heading = DATA)]
    pub tag: Vec<String>,
    /// The ratio of a compressed blob whose metadata gives no size. Local files are measured
    #[arg(long, visible_alias = "cr", value_name = "RATIO", default_value = "10", value_parser = ratio, help_heading = DATA)]
    pub compression: f64,
    /// Split local text that is larger than this into pieces of this size [default: past 6 GiB, into 1GB]
    #[arg(long, value_name = "SIZE", help_heading = DATA)]
    pub split_size: Option<Size>,
    /// Send files of any size whole
    #[arg(long, help_heading = DATA)]
    pub no_size_limit: bool,

    /// End once everything is queued. A later run finds out how it went
    #[arg(long, help_heading = SENDING)]
    pub dont_wait: bool,
    /// Give up after this long without progress: minutes, or 90s. 0 means --dont-wait
    #[arg(long, value_name = "MINUTES", default_value = "60", value_parser = minutes, help_heading = SENDING)]
    pub ingest_timeout: Duration,
    /// Send a file again if it may not have arrived and has no verdict for this long [default: 45m]
    #[arg(long, value_name = "TIME", env = "ADXFLOW_RESEND_AFTER", help_heading = SENDING)]
    pub resend_after: Option<Span>,
    /// Also send the files that an earlier run gave up on as unconfirmed. Their rows repeat if they were stored
    #[arg(long, help_heading = SENDING)]
    pub resend_unconfirmed: bool,
    /// Files or commands at once, up to 256 [default: 32 queued, 8 direct]
    #[arg(long, visible_alias = "parallel-requests", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256), help_heading = SENDING)]
    pub parallel: Option<u16>,
    /// Direct only: run each command in the foreground
    #[arg(long, help_heading = SENDING)]
    pub force_sync: bool,
    /// Direct only: the most uncompressed MiB in a command [default: 500]
    #[arg(long, visible_alias = "batch", value_name = "MB", help_heading = SENDING)]
    pub data_batch_size: Option<NonZeroU32>,
    /// Direct only: the most files in a command [default: 500]
    #[arg(long, value_name = "N", help_heading = SENDING)]
    pub files_in_batch: Option<NonZeroUsize>,
    /// The most files sent in a second
    #[arg(long, visible_alias = "ingestion-rate-count", value_name = "N", help_heading = SENDING)]
    pub rate_count: Option<NonZeroU32>,
    /// The most files looked at in a second
    #[arg(long, visible_alias = "listing-rate-count", value_name = "N", help_heading = SENDING)]
    pub list_rate_count: Option<NonZeroU32>,
    /// Send everything N more times, to make load. -1 is for ever
    #[arg(long, visible_alias = "repeat-count", value_name = "N", default_value_t = 0, allow_negative_numbers = true, help_heading = SENDING)]
    pub repeat: i64,
    /// Seconds between those times
    #[arg(long, visible_alias = "repeat-pause", value_name = "SECONDS", default_value_t = 0, help_heading = SENDING)]
    pub pause: u32,

    /// Sign in to the cluster with this machine's managed identity: a client id, or `system`
    #[arg(long, visible_alias = "mi", value_name = "ID", value_parser = identity, help_heading = IDENTITY)]
    pub managed_identity: Option<String>,
    /// Sign in to the cluster as whoever has run `az login`
    #[arg(long, help_heading = IDENTITY)]
    pub az_cli: bool,
    /// The cluster reads the blobs with this managed identity of its own: an object id, or `system`
    #[arg(long, visible_alias = "ingest-with-managed-identity", value_name = "ID", value_parser = identity, help_heading = IDENTITY)]
    pub ingest_mi: Option<String>,
    /// List the blobs with this machine's managed identity
    #[arg(long, visible_alias = "connect-to-storage-with-managed-identity", value_name = "ID", value_parser = identity, help_heading = IDENTITY)]
    pub storage_mi: Option<String>,
    /// List the blobs as a user
    #[arg(long, visible_alias = "connect-to-storage-with-user-auth", value_name = "HOW", ignore_case = true, conflicts_with = "storage_mi", help_heading = IDENTITY)]
    pub storage_user_auth: Option<UserAuth>,
    /// Where that user signs in, perhaps with a tenant as its path
    #[arg(long, visible_alias = "connect-to-storage-login-uri", value_name = "URL", help_heading = IDENTITY)]
    pub storage_login_uri: Option<url::Url>,
    /// A cluster's host that is not Microsoft's and may be sent a token; can be repeated
    #[arg(long, value_name = "HOST", help_heading = IDENTITY)]
    pub trusted_host: Vec<String>,
    /// Windows' account manager is never used, so this always holds
    #[arg(long = "wamless", alias = "nowam", hide = true)]
    _wamless: bool,

    /// Set to false, a terminal is not asked to confirm
    #[arg(long, alias = "i", value_name = "BOOL", default_value = "true", action = ArgAction::Set, help_heading = OUTPUT)]
    pub interactive: bool,
    /// Also write a detailed log to this folder
    #[arg(long, visible_alias = "dev-tracing", value_name = "DIR", num_args = 0..=1, default_missing_value = "RollingLogs", help_heading = OUTPUT)]
    #[arg(value_parser = crate::cli::inputs::folder_parser())]
    pub trace: Option<PathBuf>,
    /// How the report is printed
    #[arg(long, value_name = "FORMAT", default_value = "text", help_heading = OUTPUT)]
    pub output: Output,
    /// Where `local` keeps its tables
    #[arg(long, value_name = "DIR", env = "ADXFLOW_DATA_DIR", default_value_os_t = Config::default().data_dir)]
    #[arg(value_parser = crate::cli::inputs::folder_parser())]
    pub data_dir: PathBuf,
}

const SELECTION: &str = "Which files";
const DATA: &str = "What is in them";
const SENDING: &str = "Sending";
const IDENTITY: &str = "Identities";
const OUTPUT: &str = "Output";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum UserAuth {
    Prompt,
    #[value(alias = "device-code")]
    DeviceCode,
    #[value(alias = "az-cli")]
    AzCli,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Output {
    Text,
    Json,
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|ratio: &f64| *ratio > 0.0 && ratio.is_finite()).ok_or("give a number above 0")
}

fn minutes(text: &str) -> Result<Duration, &'static str> {
    let span =
        text.parse::<f64>().map_or_else(|_| text.parse(), |minutes| (minutes * 60.0).to_string().parse());
    span.map(|span: Span| span.0).map_err(|_| "give minutes, or a time such as 90s")
}

fn identity(text: &str) -> Result<String, &'static str> {
    let is_valid = text.eq_ignore_ascii_case("system") || Uuid::try_parse(text).is_ok();
    is_valid.then(|| text.to_ascii_lowercase()).ok_or("give the identity's id, which is a GUID, or `system`")
}
