//! What became of a queued blob, as the service reports it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::error::{labelled, scrub};
use super::{Blob, Client, Error, Ingestion, IngestionProperties};
use crate::config::{ReportLevel, ReportMethod};

/// Where one attempt's verdict will be. It holds no secret, so it can be stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// Both keys of the status row, or the source id of the status message.
    pub key: Uuid,
    pub level: ReportLevel,
    /// The status table's URL without its SAS. Without one, reports go to the status queues.
    pub table: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// Also what the row of a message that never arrived says, for ever.
    Pending,
    /// The row is gone, which says nothing about the blob.
    Missing,
    /// The status queues had no report when they were last read through, if they have been.
    Unreported {
        as_of: Option<Timestamp>,
    },
    Succeeded,
    /// Nothing was ingested, because the table has a tag that `ingestIfNotExists` names.
    TagExists,
    /// Nothing was ingested, for the reason given or for none.
    Skipped(String),
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub cause: FailureCause,
    /// The service's code and details.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureCause {
    Transient,
    /// The service could not fetch the blob, or no longer accepts the identity token.
    StaleResources,
    MissingTable,
    AccessDenied,
    /// The database, a mapping or a policy needs putting right.
    Target,
    /// Some or all of the rows may be stored, so sending them again could repeat them.
    PartlyStored,
    /// The blob or its message will never be accepted.
    Rejected,
}

impl Ticket {
    pub(super) fn is_in_queues(&self) -> bool {
        self.table.is_none() && self.level != ReportLevel::None
    }
}

impl Client {
    /// Makes ready for a report under a new key, so that no earlier attempt's verdict can be taken for this one's.
    pub async fn open_ticket(&self, ingestion: &Ingestion<'_>, blob: &Blob) -> Result<Ticket, Error> {
        let IngestionProperties { report_level: level, report_method, .. } = *ingestion.properties;
        if level == ReportLevel::None || report_method == ReportMethod::Queue {
            return Ok(Ticket { key: Uuid::new_v4(), level, table: None });
        }
        self.insert_status_row(ingestion, blob).await
    }

    /// For a ticket whose level has reports.
    pub async fn read_status(&self, ticket: &Ticket) -> Result<Status, Error> {
        match &ticket.table {
            Some(table) => self.read_status_row(table, ticket.key).await,
            None => self.find_status_message(ticket).await,
        }
    }
}

impl Status {
    /// `report` is a status row or a status message.
    pub(super) fn from_report(status: &str, report: &Value) -> Self {
        let field = |name: &str| report[name].as_str().unwrap_or_default();
        let code = field("ErrorCode");
        let reason = scrub(&labelled(if code.is_empty() { status } else { code }, field("Details")));
        let is_from_update_policy = report["OriginatesFromUpdatePolicy"] == true
            || field("OriginatesFromUpdatePolicy").eq_ignore_ascii_case("true")
            || code.starts_with("UpdatePolicy_");
        let failure_status = match report["FailureStatus"].as_u64() {
            Some(1) => "Permanent",
            Some(2 | 3) => "Transient",
            _ => field("FailureStatus"),
        };
        let cause = match status {
            _ if code == "Skipped_IngestByTagAlreadyExists" => return Self::TagExists,
            _ if code == "BlobAlreadyReceived_BlobAlreadyFoundInBatch" => return Self::Succeeded,
            "Succeeded" => return Self::Succeeded,
            "Skipped" => return Self::Skipped(reason),
            "PartiallySucceeded" => FailureCause::PartlyStored,
            "Failed" if is_from_update_policy => FailureCause::PartlyStored,
            "Failed" => FailureCause::of(code, failure_status),
            _ => return Self::Pending,
        };
        Self::Failed(Failure { cause, reason })
    }
}

impl FailureCause {
    pub(super) fn of(code: &str, failure_status: &str) -> Self {
        match code.strip_prefix("BadRequest_").unwrap_or(code) {
            "TableNotExist" | "EntityNotFound" => Self::MissingTable,
            "Forbidden" | "TableAccessDenied" | "DatabaseAccessDenied" | "InvalidAuthentication" => {
                Self::AccessDenied
            }
            "DatabaseNotExist"
            | "MappingReferenceWasNotFound"
            | "InvalidMapping"
            | "InvalidMappingReference"
            | "InconsistentMapping"
            | "ZeroRetentionPolicyWithNoUpdatePolicy"
            | "Schema_PermanentUpdateFailure" => Self::Target,
            "InvalidKustoIdentityToken" => Self::StaleResources,
            _ if code.starts_with("Download_") => Self::StaleResources,
            "General_RetryAttemptsExceeded" => Self::Transient,
            _ => match failure_status {
                "Transient" | "Exhausted" => Self::Transient,
                "Permanent" => Self::Rejected,
                _ if code.starts_with("BadRequest_") || code.starts_with("Stream_") => Self::Rejected,
                _ if code == "General_BadRequest" => Self::Rejected,
                _ => Self::Transient,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::FailureCause::*;
    use super::*;

    fn status_of(entity: &Value) -> Status {
        Status::from_report(entity["Status"].as_str().unwrap_or_default(), entity)
    }

    fn cause_of(entity: &Value) -> Option<FailureCause> {
        match status_of(entity) {
            Status::Failed(failure) => Some(failure.cause),
            _ => None,
        }
    }

    #[test]
    fn only_stored_rows_count_as_success() {
        for (entity, expected) in [
            (json!({"Status": "Succeeded"}), Status::Succeeded),
            (json!({"Status": "Failed", "ErrorCode": "Skipped_IngestByTagAlreadyExists"}), Status::TagExists),
            (json!({"Status": "Skipped"}), Status::Skipped("Skipped".into())),
            (json!({"Status": "Pending"}), Status::Pending),
            (json!({"Status": "Queued"}), Status::Pending),
            (json!({}), Status::Pending),
        ] {
            assert_eq!(status_of(&entity), expected, "{entity}");
        }
        assert_eq!(cause_of(&json!({"Status": "Failed", "FailureStatus": 1})), Some(Rejected));
    }

    #[test]
    fn failures_are_sorted_by_what_cures_them() {
        for (code, failure_status, expected) in [
            ("BadRequest_TableNotExist", "Permanent", MissingTable),
            ("BadRequest_DatabaseNotExist", "Permanent", Target),
            ("BadRequest_TableAccessDenied", "Permanent", AccessDenied),
            ("Download_Forbidden", "Permanent", StaleResources),
            ("General_RetryAttemptsExceeded", "Permanent", Transient),
            ("NewCode", "Exhausted", Transient),
            ("NewCode", "Permanent", Rejected),
            ("Timeout", "Unknown", Transient),
            ("Stream_WrongNumberOfFields", "", Rejected),
            ("UpdatePolicy_IngestionError", "Transient", PartlyStored),
        ] {
            let entity = json!({"Status": "Failed", "ErrorCode": code, "FailureStatus": failure_status});
            assert_eq!(cause_of(&entity), Some(expected), "{entity}");
        }
    }

    #[test]
    fn rows_that_may_be_stored_outrank_a_transient_failure() {
        for entity in [
            json!({"Status": "PartiallySucceeded", "FailureStatus": "Transient"}),
            json!({"Status": "Failed", "FailureStatus": "Transient", "OriginatesFromUpdatePolicy": true}),
            json!({"Status": "Failed", "FailureStatus": "Transient", "OriginatesFromUpdatePolicy": "True"}),
        ] {
            assert_eq!(cause_of(&entity), Some(PartlyStored), "{entity}");
        }
    }
}
