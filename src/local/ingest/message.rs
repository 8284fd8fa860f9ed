//! The ingestion message: everything that can be checked without touching the disk.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use url::Url;

use super::format::{Format, MappingChoice, ReadOptions};
use super::source::Source;
use crate::limits;
use crate::local::access::{Permission, Resource, Signer};
use crate::local::error::{Code, Failure};
use crate::local::extents::Labels;
use crate::local::kql::IngestCommand;
use crate::local::status::row_key;
use crate::table::check_name;
use crate::table::mapping::{LooseObject, Mapping, MappingKind};

/// Properties that only steer batching or tracing. Here every blob is ingested at once and on its own.
const HINTS: [&str; 4] =
    ["FlushImmediately", "SourceMessageCreationTime", "ApplicationForTracing", "ClientVersionForTracing"];

pub struct Message {
    pub origin: Origin,
    pub request: Result<Request, Failure>,
}

/// What a report needs. A broken message still fills in as much of it as it can.
#[derive(Clone, Default)]
pub struct Origin {
    pub id: String,
    pub database: String,
    pub table: String,
    /// The blob's URL without its signature.
    pub source: String,
    pub hides_failure: bool,
    pub shows_success: bool,
    pub skips_status_queue: bool,
    /// The ledger's key for the row to update.
    pub status_row: Option<String>,
    /// Reported although the rows are stored.
    pub partial_failure: Option<Failure>,
}

pub struct Request {
    pub source: Source,
    pub zip_pattern: Option<String>,
    pub retains_blob: bool,
    pub options: ReadOptions,
    pub labels: Labels,
    /// The blob is skipped if the table has an `ingest-by:` tag with one of these values.
    pub unless_tagged: Vec<String>,
}

impl Message {
    pub fn read(text: &str, signer: &Signer) -> Self {
        let mut origin = Origin::default();
        let request = read(text, signer, &mut origin);
        Self { origin, request }
    }

    /// For one blob of an `.ingest` command, whose answer is its only report.
    pub fn of_command(command: &IngestCommand, database: &str, url: &str, signer: &Signer) -> Self {
        let origin = Origin {
            database: database.to_owned(),
            table: command.table.clone(),
            source: without_credentials(url),
            hides_failure: true,
            ..Origin::default()
        };
        let properties =
            command.properties.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
        let request =
            check_target(&origin).and_then(|()| read_request(LooseObject::new(properties)?, url, signer));
        Self { origin, request }
    }
}

fn read(text: &str, signer: &Signer, origin: &mut Origin) -> Result<Request, Failure> {
    let json = STANDARD.decode(text).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let json = json.ok_or_else(|| Code::CorruptedMessage.because("the message must be JSON in base64"))?;
    let mut properties = LooseObject::new(json)?;

    let blob_url = properties.text(&["BlobPath"])?.unwrap_or_default();
    origin.source = without_credentials(&blob_url);
    origin.id = properties.text(&["Id"])?.unwrap_or_default();
    origin.database = properties.text(&["DatabaseName"])?.unwrap_or_default();
    origin.table = properties.text(&["TableName"])?.unwrap_or_default();
    read_reporting(&mut properties, signer, origin)?;
    check_target(origin)?;

    properties.flatten("AdditionalProperties")?;
    if properties.text(&["authorizationContext"])? != Some(signer.identity_token()) {
        return Err(Code::InvalidIdentityToken
            .because("authorizationContext must be the result of `.get kusto identity token`"));
    }
    read_request(properties, &blob_url, signer)
}

fn without_credentials(url: &str) -> String {
    url.split(['?', ';']).next().unwrap_or_default().to_owned()
}

fn read_request(mut properties: LooseObject, url: &str, signer: &Signer) -> Result<Request, Failure> {
    let source = Source::parse(url, signer)?;
    let format = match properties.text(&["format"])? {
        Some(name) => Format::named(&name)?,
        None => Format::of_blob(source.name())?,
    };
    let request = Request {
        source,
        zip_pattern: properties.text(&["zipPattern"])?,
        retains_blob: properties.flag("RetainBlobOnSuccess")?,
        options: ReadOptions {
            max_bytes: read_size_limit(&mut properties)?,
            format,
            skips_first_record: properties.flag("ignoreFirstRecord")?,
            mapping: read_mapping(&mut properties, format.mapping_kind())?,
        },
        labels: Labels {
            tags: read_list(&mut properties, "tags")?,
            created_on: read_creation_time(&mut properties)?,
        },
        unless_tagged: read_list(&mut properties, "ingestIfNotExists")?,
    };
    for hint in HINTS {
        properties.take(hint);
    }
    properties.finish()?;
    Ok(request)
}

fn read_reporting(properties: &mut LooseObject, signer: &Signer, origin: &mut Origin) -> Result<(), Failure> {
    let level = properties.choice("ReportLevel", &["FailuresOnly", "None", "FailuresAndSuccesses"])?;
    (origin.hides_failure, origin.shows_success) = (level == Some(1), level == Some(2));
    let method = properties.choice("ReportMethod", &["Queue", "Table", "QueueAndTable"])?.unwrap_or(0);
    let row = properties.take("IngestionStatusInTable");
    if method == 0 || origin.hides_failure {
        return Ok(());
    }

    let malformed = |reason: &dyn std::fmt::Display| {
        Code::MalformedProperty.because(format!("IngestionStatusInTable: {reason}"))
    };
    let row = row.ok_or_else(|| malformed(&"it is needed for reports by table"))?;
    let mut row = LooseObject::new(row)?;
    let mut field = |name| row.text(&[name]).map(Option::unwrap_or_default);
    let url = Url::parse(&field("TableConnectionString")?).map_err(|error| malformed(&error))?;
    let table =
        Resource::StatusTable.name_in(url.path()).ok_or_else(|| malformed(&"it is no status table"))?;
    let grant = url.query().unwrap_or_default();
    signer.check(table, Permission::Add, grant, Timestamp::now()).map_err(|denial| malformed(&denial))?;
    let key = row_key(table, &field("PartitionKey")?, &field("RowKey")?);
    (origin.status_row, origin.skips_status_queue) = (Some(key), method == 1);
    Ok(())
}

pub(super) fn check_target(origin: &Origin) -> Result<(), Failure> {
    if origin.database.is_empty() {
        return Err(Code::EmptyDatabaseName.because("the message has no DatabaseName"));
    }
    check_name(&origin.database).map_err(|error| Code::InvalidName.because(error))?;
    check_name(&origin.table).map_err(|error| Code::InvalidTableName.because(error))
}

fn read_size_limit(properties: &mut LooseObject) -> Result<u64, Failure> {
    let max_bytes = if properties.flag("IgnoreSizeLimit")? { u64::MAX } else { limits::SERVICE_BLOB_BYTES };
    match properties.text(&["RawDataSize"])?.map(|size| size.parse::<u64>()) {
        Some(Err(_)) => Err(Code::MalformedProperty.because("RawDataSize must be a number of bytes")),
        Some(Ok(size)) if size > max_bytes => Err(Failure::too_large(max_bytes)),
        _ => Ok(max_bytes),
    }
}

fn read_list(properties: &mut LooseObject, name: &str) -> Result<Vec<String>, Failure> {
    let Some(text) = properties.text(&[name])? else { return Ok(Vec::new()) };
    serde_json::from_str(&text).map_err(|_| {
        Code::MalformedProperty.because(format!("{name} must be a string that holds a JSON array of strings"))
    })
}

fn read_creation_time(properties: &mut LooseObject) -> Result<Option<Timestamp>, Failure> {
    let Some(text) = properties.text(&["creationTime"])? else { return Ok(None) };
    let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse()?);
    let time = text.parse().or_else(in_utc);
    time.map(Some).map_err(|_| Code::MalformedProperty.because("creationTime must be an ISO 8601 time"))
}

fn read_mapping(properties: &mut LooseObject, kind: MappingKind) -> Result<MappingChoice, Failure> {
    if let Some(stated) = properties.text(&["ingestionMappingType"])?
        && stated != kind.name()
    {
        return Err(Code::InvalidMapping
            .because(format!("ingestionMappingType must be exactly {:?} for this format", kind.name())));
    }
    let reference = properties.text(&[
        "ingestionMappingReference",
        "mappingReference",
        "jsonMappingReference",
        "csvMappingReference",
    ])?;
    match (reference, properties.text(&["ingestionMapping"])?) {
        (None, None) => Ok(MappingChoice::Identity),
        (Some(name), None) => Ok(MappingChoice::Stored(name)),
        (None, Some(text)) => Mapping::parse(&text, kind)
            .map(MappingChoice::Inline)
            .map_err(|error| Code::InvalidMapping.because(error)),
        (Some(_), Some(_)) => {
            Err(Code::DuplicateMapping
                .because("send ingestionMapping or ingestionMappingReference, not both"))
        }
    }
}
