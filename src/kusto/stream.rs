//! Streaming ingestion: one request to the engine, whose answer is the verdict.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, StatusCode};
use tokio_util::io::ReaderStream;
use url::Url;

use super::blob::{READ_BYTES, unreadable};
use super::client::result_of;
use super::error::ServiceError;
use super::http::{Reply, Request, escaped};
use super::result::text;
use super::schemas::check_names;
use super::{Client, Error, ErrorKind, FailureCause, Ingestion, ResultTable, Role};
use crate::config::MappingChoice;
use crate::table::quote_name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamFailure {
    pub cause: StreamCause,
    /// With the command that fixes it, if there is one.
    pub reason: String,
    /// Of the engine's answer, if one came.
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// Whether the rows may have been stored all the same.
    pub is_in_doubt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamCause {
    Throttled,
    TooLarge,
    /// The table has an update policy that only queued ingestion can run.
    UpdatePolicy,
    /// What could have befallen a queued blob too.
    Other(FailureCause),
}

impl Client {
    /// Only the names, the format and a stored mapping of `ingestion` can be sent this way.
    pub async fn stream(
        &self,
        ingestion: &Ingestion<'_>,
        path: &Path,
        is_gzip: bool,
    ) -> Result<(), StreamFailure> {
        let data = Bytes::from(tokio::fs::read(path).await.map_err(|error| unreadable(path, &error))?);
        let url = stream_url(self.endpoint().engine(), ingestion);
        let request = || {
            let pieces = ReaderStream::with_capacity(std::io::Cursor::new(data.clone()), READ_BYTES);
            let request = Request::new(Method::POST, url.clone()).stream(data.len() as u64, pieces);
            if is_gzip { request.header("content-encoding", "gzip") } else { request }
        };
        let reply = self.send_to_cluster(&url, request).await?;
        match result_of(&reply) {
            Ok(result) => check_update_policies(&result),
            Err(error) => Err(StreamFailure::of_reply(&reply, error, ingestion.table)),
        }
    }

    /// Until this is done, streaming may drop the values of a new column for some minutes.
    pub async fn clear_streaming_cache(&self, database: &str, table: &str) -> Result<(), Error> {
        check_names([database, table])?;
        let command = format!(".clear table {} cache streamingingestion schema", quote_name(table));
        self.execute(database, &command).await.and_then(|nodes| check_cleared(&nodes)).map_err(|error| {
            error.with_grant(Role::Ingestor, database).during(format!("refreshing the columns of {table}"))
        })
    }
}

fn stream_url(engine: &Url, Ingestion { database, table, format, mapping, .. }: &Ingestion) -> Url {
    let mut url = engine.clone();
    url.set_path(&format!("/v1/rest/ingest/{}/{}", escaped(database), escaped(table)));
    let mapping = match mapping {
        Some(MappingChoice::Stored(name)) => format!("&mappingName={}", escaped(name)),
        _ => String::new(),
    };
    // Streaming documents one name for Avro.
    let format = if *format == "apacheavro" { "avro" } else { format };
    url.set_query(Some(&format!("streamFormat={format}{mapping}")));
    url
}

fn check_cleared(nodes: &ResultTable) -> Result<(), Error> {
    let has_failed = |column: usize| nodes.rows.iter().any(|row| row[column].get() == r#""Failed""#);
    if nodes.position("Status").is_some_and(has_failed) {
        return Err(Error::transient("a node did not clear its cache"));
    }
    Ok(())
}

fn check_update_policies(result: &ResultTable) -> Result<(), StreamFailure> {
    let cell = result.position("UpdatePolicyFailureReason").zip(result.rows.first());
    let Some(reason) = cell.and_then(|(column, row)| text(&row[column]).ok()).filter(|text| !text.is_empty())
    else {
        return Ok(());
    };
    let error = Error::permanent(format!("an update policy failed: {reason}"));
    Err(StreamFailure { cause: StreamCause::Other(FailureCause::PartlyStored), ..error.into() })
}

impl From<Error> for StreamFailure {
    /// For an error that is not the engine's answer, and so no verdict on the data.
    fn from(error: Error) -> Self {
        let is_transient = error.kind() == ErrorKind::Transient;
        Self {
            cause: StreamCause::Other(if is_transient {
                FailureCause::Transient
            } else {
                FailureCause::Target
            }),
            reason: error.to_string(),
            status: None,
            retry_after: error.retry_after(),
            is_in_doubt: error.is_in_doubt(),
        }
    }
}

impl StreamFailure {
    fn of_reply(reply: &Reply, error: Error, table: &str) -> Self {
        let mentions = |words: &[&str]| words.iter().any(|word| reply.body.contains(word));
        let is_turned_off = mentions(&[
            "StreamingIngestionPolicyNotEnabled",
            "StreamingIngestionDisabledForCluster",
            "StreamingIngestionFunctionalityDisabled",
        ]);
        let (cause, error) = if reply.status == StatusCode::TOO_MANY_REQUESTS
            || mentions(&["ThrottledException"])
        {
            (StreamCause::Throttled, error)
        } else if reply.status == StatusCode::PAYLOAD_TOO_LARGE
            || mentions(&["FileTooLarge", "InputStreamTooLarge", "PayloadTooLarge"])
        {
            (StreamCause::TooLarge, error)
        } else if mentions(&["UpdatePolicyIncompatible", "QuerySchemaDoesNotMatchTableSchema"]) {
            (StreamCause::UpdatePolicy, error)
        } else if is_turned_off {
            let fix = format!(".alter table {} policy streamingingestion enable", quote_name(table));
            let error = error.during("streaming must be enabled for both cluster and table").with_fix(fix);
            (StreamCause::Other(FailureCause::Target), error)
        } else {
            (StreamCause::Other(common_cause(reply, error.kind())), error)
        };
        // A 200 that cannot be read may stand for a success.
        let is_in_doubt = cause == StreamCause::Other(FailureCause::Transient)
            && (error.is_in_doubt() || reply.status.is_success());
        Self { cause, status: Some(reply.status.as_u16()), is_in_doubt, ..error.into() }
    }
}

fn common_cause(reply: &Reply, kind: ErrorKind) -> FailureCause {
    let service_error = ServiceError::from_body(&reply.body);
    let code = service_error.code();
    match kind {
        ErrorKind::Transient => FailureCause::Transient,
        ErrorKind::AccessDenied => FailureCause::AccessDenied,
        ErrorKind::NotFound if code.ends_with("TableNotExist") || reply.body.contains("kind 'Table'") => {
            FailureCause::MissingTable
        }
        ErrorKind::NotFound | ErrorKind::Unauthenticated => FailureCause::Target,
        ErrorKind::Permanent if reply.status.is_success() => FailureCause::PartlyStored,
        // A gateway's refusal says nothing about the data, and neither does a fault in the mapping.
        ErrorKind::Permanent if code.is_empty() && reply.status != StatusCode::BAD_REQUEST => {
            FailureCause::Target
        }
        ErrorKind::Permanent if reply.body.to_ascii_lowercase().contains("mapping reference") => {
            FailureCause::Target
        }
        ErrorKind::Permanent => FailureCause::of(code, "Permanent"),
    }
}
