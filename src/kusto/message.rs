//! The queue message that asks the service to ingest a blob.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use uuid::Uuid;

use super::http::{APPLICATION, APPLICATION_VERSION, Request};
use super::resources::Resources;
use super::storage::{API_VERSION, Operation};
use super::storage_url::StorageUrl;
use super::{Blob, Client, Error, Ticket};
use crate::config::{MappingChoice, ReportLevel, ReportMethod};
use crate::table::mapping::MappingKind;

const POST: Operation = Operation { action: "posting to", is_repeatable: false };

/// What to do with a blob.
#[derive(Clone, Copy, Debug)]
pub struct Ingestion<'a> {
    /// The same each time the blob is sent.
    pub id: Uuid,
    pub database: &'a str,
    pub table: &'a str,
    /// Kusto's name for the format, in lower case.
    pub format: &'a str,
    /// The size before any compression, by which the service fills its batches.
    pub raw_bytes: u64,
    /// Backdates its extents.
    pub created_at: Option<Timestamp>,
    pub flush_immediately: bool,
    pub mapping: Option<&'a MappingChoice>,
    pub properties: &'a IngestionProperties,
}

/// What the messages of many blobs have in common.
#[derive(Clone, Debug, Default)]
pub struct IngestionProperties {
    pub retains_blob: bool,
    pub ignores_size_limit: bool,
    /// Has the service drop a second copy of a blob, by a tag that holds its id.
    pub exactly_once: bool,
    pub tags: Vec<String>,
    /// Values of `ingest-by:` tags, without that prefix.
    pub ingest_if_not_exists: Vec<String>,
    pub report_level: ReportLevel,
    pub report_method: ReportMethod,
    pub additional: BTreeMap<String, String>,
}

impl Client {
    /// Success means queued, not ingested: `ticket` tells the rest. After an error that
    /// [is in doubt](Error::is_in_doubt) the message may be queued as well.
    pub async fn post_ingestion(
        &self,
        ingestion: &Ingestion<'_>,
        blob: &Blob,
        ticket: &Ticket,
    ) -> Result<(), Error> {
        let post = |queue: StorageUrl, resources: Arc<Resources>| {
            let text = BASE64_STANDARD.encode(message(ingestion, blob, ticket, &resources).to_string());
            let request = Request::new(Method::POST, queue.signed("/messages", ""))
                .header("content-type", "application/xml")
                .header("x-ms-version", API_VERSION)
                .body(format!("<QueueMessage><MessageText>{text}</MessageText></QueueMessage>"));
            self.send_to_storage(request)
        };
        self.with_storage(POST, |resources| &resources.queues, post).await.map(drop)
    }
}

fn message(ingestion: &Ingestion, blob: &Blob, ticket: &Ticket, resources: &Resources) -> Value {
    let mut message = json!({
        // A status message names its attempt by this id alone.
        "Id": if ticket.is_in_queues() { ticket.key } else { ingestion.id },
        "BlobPath": blob.signed(&resources.containers).expose_secret(),
        "RawDataSize": ingestion.raw_bytes.max(1),
        "DatabaseName": ingestion.database,
        "TableName": ingestion.table,
        "RetainBlobOnSuccess": ingestion.properties.retains_blob,
        "FlushImmediately": ingestion.flush_immediately,
        "ReportLevel": match ticket.level {
            ReportLevel::FailuresOnly => 0,
            ReportLevel::None => 1,
            ReportLevel::FailuresAndSuccesses => 2,
        },
        "ReportMethod": match (&ticket.table, ingestion.properties.report_method) {
            (None, _) => 0,
            (Some(_), ReportMethod::QueueAndTable) => 2,
            (Some(_), _) => 1,
        },
        "SourceMessageCreationTime": service_time_now(),
        "ApplicationForTracing": APPLICATION,
        "ClientVersionForTracing": APPLICATION_VERSION,
        "AdditionalProperties": additional_properties(ingestion, resources),
    });
    if ingestion.properties.ignores_size_limit {
        message["IgnoreSizeLimit"] = json!(true);
    }
    if let Some(table) = &ticket.table {
        message["IngestionStatusInTable"] = json!({
            "TableConnectionString": resources.renewed_table(table).signed("", "").as_str(),
            "PartitionKey": ticket.partition_key(),
            "RowKey": ticket.key,
        });
    }
    message
}

fn additional_properties(ingestion: &Ingestion, resources: &Resources) -> Value {
    let mut properties = json!(data_properties(ingestion));
    properties["authorizationContext"] = json!(resources.identity_token.expose_secret());
    if ingestion.mapping.is_some() {
        properties["ingestionMappingType"] = json!(MappingKind::of_format(ingestion.format).name());
    }
    properties
}

/// Those that an `.ingest` command takes too. Every value is a string, even one that holds JSON.
pub(super) fn data_properties(ingestion: &Ingestion) -> BTreeMap<String, String> {
    let IngestionProperties { exactly_once, tags, ingest_if_not_exists, additional, .. } =
        ingestion.properties;
    let mut properties = additional.clone();
    properties.insert("format".into(), ingestion.format.into());
    // .NET times stop at seven digits.
    let created_at = ingestion.created_at.map(|time| format!("{time:.7}").replace(".0000000", ""));
    properties.extend(created_at.map(|time| ("creationTime".into(), time)));
    properties.extend(ingestion.mapping.map(|mapping| match mapping {
        MappingChoice::Stored(name) => ("ingestionMappingReference".into(), name.clone()),
        MappingChoice::Inline(json) => ("ingestionMapping".into(), json.clone()),
    }));
    for (key, given, prefix) in
        [("tags", tags, "ingest-by:"), ("ingestIfNotExists", ingest_if_not_exists, "")]
    {
        let own = exactly_once.then(|| format!("{prefix}{}", ingestion.id));
        let values: Vec<&String> = given.iter().chain(&own).collect();
        if !values.is_empty() {
            properties.insert(key.into(), json!(values).to_string());
        }
    }
    properties
}

/// In milliseconds, since .NET times stop at seven digits.
pub(super) fn service_time_now() -> String {
    format!("{:.3}", Timestamp::now())
}
