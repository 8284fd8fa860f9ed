//! Direct ingestion: an `.ingest` command to the engine, with no queue between.

use std::time::Duration;

use secrecy::ExposeSecret;
use uuid::Uuid;

use super::error::{labelled, scrub};
use super::message::data_properties;
use super::result::{malformed, text};
use super::schemas::check_names;
use super::{Blob, Client, Error, Failure, FailureCause, Ingestion, ResultTable, Role, Status};
use crate::table::quote_name;

/// The longest that the service lets a command run.
const LONGEST_COMMAND: Duration = Duration::from_secs(3600);

/// What an endpoint says that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceKind {
    Engine,
    Ingestion,
    /// The embedded cluster, which is both.
    Embedded,
}

#[derive(Debug)]
pub enum Commanded {
    /// In the background, as the operation with this id.
    Running(Uuid),
    Over(Status),
}

impl Client {
    /// Asks the endpoint that is taken for the engine.
    pub async fn service_kind(&self, database: &str) -> Result<ServiceKind, Error> {
        let version = self.execute(database, ".show version").await?;
        let field = |name| version.first_text(name).unwrap_or_default();
        Ok(match field("ServiceType").as_str() {
            _ if field("ProductVersion").starts_with("adxflow local") => ServiceKind::Embedded,
            "Engine" => ServiceKind::Engine,
            _ => ServiceKind::Ingestion,
        })
    }

    /// Ingests the blobs together. After an error that [is in doubt](Error::is_in_doubt) it may be doing so.
    pub async fn ingest_directly(
        &self,
        ingestion: &Ingestion<'_>,
        blobs: &[Blob],
        waits: bool,
    ) -> Result<Commanded, Error> {
        let Ingestion { database, table, .. } = *ingestion;
        check_names([database, table])?;
        let sources: Vec<String> =
            blobs.iter().map(|blob| format!("h{}", literal(blob.signed(&[]).expose_secret()))).collect();
        let properties = data_properties(ingestion).into_iter().map(|(name, value)| match name.as_str() {
            "ignoreFirstRecord" => format!("{name}={value}"),
            _ => format!("{name}={}", literal(&value)),
        });
        let command = format!(
            ".ingest {}into table {} ({}) with ({})",
            if waits { "" } else { "async " },
            quote_name(table),
            sources.join(", "),
            properties.collect::<Vec<_>>().join(", ")
        );
        let result =
            self.execute_on(self.endpoint().engine(), database, &command, Some(LONGEST_COMMAND)).await;
        let result = result.map_err(|error| error.with_grant(Role::Ingestor, database))?;
        if let Some(column) = result.position("HasErrors") {
            return Ok(Commanded::Over(status_of_extents(&result, column)));
        }
        let operation = result.first_text("OperationId").and_then(|id| id.parse().ok());
        operation.map(Commanded::Running).ok_or_else(|| {
            let mut error = malformed("it names no operation");
            error.is_in_doubt = true;
            error
        })
    }

    pub async fn operation_status(&self, database: &str, operation: Uuid) -> Result<Status, Error> {
        let listing = self.execute(database, &format!(".show operations {operation}")).await?;
        let Some(row) = listing.rows.last() else { return Ok(Status::Missing) };
        let cell = |name| listing.position(name).map(|column| &*row[column]);
        let field = |name| cell(name).and_then(|cell| text(cell).ok()).unwrap_or_default();
        let state = field("State");
        let cause = match state.as_str() {
            "Completed" => return Ok(Status::Succeeded),
            "PartiallySucceeded" => FailureCause::PartlyStored,
            "Throttled" | "Abandoned" => FailureCause::Transient,
            "Failed" if cell("ShouldRetry").is_some_and(|cell| is_true(cell.get())) => {
                FailureCause::Transient
            }
            "Failed" | "BadInput" | "Canceled" | "Skipped" => FailureCause::Rejected,
            _ => return Ok(Status::Pending),
        };
        Ok(Status::Failed(Failure { cause, reason: scrub(&labelled(&state, &field("Status"))) }))
    }
}

fn status_of_extents(extents: &ResultTable, has_errors: usize) -> Status {
    let cause = match extents.rows.iter().filter(|row| is_true(row[has_errors].get())).count() {
        0 => return Status::Succeeded,
        failed if failed == extents.rows.len() => FailureCause::Rejected,
        _ => FailureCause::PartlyStored,
    };
    let operation = extents.first_text("OperationId").unwrap_or_default();
    let reason = scrub(&format!("operation {operation} has errors: see `.show ingestion failures`"));
    Status::Failed(Failure { cause, reason })
}

fn is_true(json: &str) -> bool {
    matches!(json, "true" | "1")
}

fn literal(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n").replace('\r', r"\r");
    format!("'{escaped}'")
}
