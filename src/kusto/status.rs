//! What became of a queued blob, as the service reports it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::StorageUrl;
use super::error::{labelled, scrub};
use crate::config::ReportLevel;

/// Where one attempt's verdict will be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// The status row's `RowKey`, or the source id of the status message.
    pub key: Uuid,
    /// The row's `PartitionKey`, if that is not `key`. Microsoft's clients all make it the message's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<Uuid>,
    pub level: ReportLevel,
    /// Stored with its SAS, since the cluster gives out none for a table that it has retired. Without a table,
    /// reports go to the status queues.
    pub table: Option<StorageUrl>,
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
    /// The status table can no longer be read, so no verdict will be seen.
    Expired,
    /// The service has another message for the blob and uses that one, which may yet fail.
    Duplicate,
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
    /// The database, a mapping, a policy or a property of the message needs putting right.
    Target,
    /// Some or all of the rows may be stored, so sending them again could repeat them.
    PartlyStored,
    /// The blob will never be accepted.
    Rejected,
}

impl Ticket {
    pub(super) fn partition_key(&self) -> Uuid {
        self.partition.unwrap_or(self.key)
    }

    pub(super) fn is_in_queues(&self) -> bool {
        self.table.is_none() && self.level != ReportLevel::None
    }
}

impl Status {
    /// A row says `Failed` of an update policy only if that was transactional, and so took the rows down with it.
    pub fn of_row(row: &Value) -> Self {
        Self::of_report(row["Status"].as_str().unwrap_or_default(), row)
    }

    /// The failure queue also hears of update policies that were not transactional, and does not say which.
    pub(super) fn of_message(message: &Value) -> Self {
        let status = match message.get("SucceededOn") {
            Some(_) => "Succeeded",
            None if is_from_update_policy(message) => "PartiallySucceeded",
            None => "Failed",
        };
        Self::of_report(status, message)
    }

    fn of_report(status: &str, report: &Value) -> Self {
        let field = |name: &str| report[name].as_str().unwrap_or_default();
        let code = field("ErrorCode");
        let reason = scrub(&labelled(if code.is_empty() { status } else { code }, field("Details")));
        let failure_status = match report["FailureStatus"].as_u64() {
            Some(1) => "Permanent",
            Some(2 | 3) => "Transient",
            _ => field("FailureStatus"),
        };
        let cause = match (status, code) {
            (_, "Skipped_IngestByTagAlreadyExists") => return Self::TagExists,
            (_, "BlobAlreadyReceived_BlobAlreadyFoundInBatch" | "BadRequest_DuplicationInTheSameBatch") => {
                return Self::Duplicate;
            }
            ("Succeeded", _) => return Self::Succeeded,
            ("Skipped", _) => return Self::Skipped(reason),
            ("PartiallySucceeded", _) => FailureCause::PartlyStored,
            ("Failed", _) => match FailureCause::of(code, failure_status) {
                FailureCause::Rejected if is_from_update_policy(report) => FailureCause::Target,
                cause => cause,
            },
            _ => return Self::Pending,
        };
        Self::Failed(Failure { cause, reason })
    }
}

fn is_from_update_policy(report: &Value) -> bool {
    let flag = &report["OriginatesFromUpdatePolicy"];
    *flag == true
        || flag.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"))
        || report["ErrorCode"].as_str().is_some_and(|code| code.starts_with("UpdatePolicy_"))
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
            | "Schema_PermanentUpdateFailure"
            | "DataCapacityLimitReached"
            | "InvalidManagedIdentity"
            | "DuplicateMapping"
            | "EmptyMappingReference"
            | "MalformedIngestionProperty"
            | "IngestionPropertyNotSupportedInThisContext"
            | "EmptyDatabaseName"
            | "InvalidOrEmptyTableName"
            | "EntityNameIsNotValid" => Self::Target,
            // The service's list ends this one in `MappingtFailure`, which it may yet correct.
            name if name.starts_with("MissingMapping") => Self::Target,
            "InvalidKustoIdentityToken" => Self::StaleResources,
            _ if code.starts_with("Download_") => Self::StaleResources,
            "General_RetryAttemptsExceeded" => Self::Transient,
            _ => match failure_status {
                "Transient" | "Exhausted" => Self::Transient,
                "Permanent" if code.starts_with("UpdatePolicy_") => Self::Target,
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

    fn cause_of(status: Status) -> Option<FailureCause> {
        match status {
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
            (json!({"ErrorCode": "BlobAlreadyReceived_BlobAlreadyFoundInBatch"}), Status::Duplicate),
            (json!({"Status": "Pending"}), Status::Pending),
            (json!({"Status": "Queued"}), Status::Pending),
            (json!({}), Status::Pending),
        ] {
            assert_eq!(Status::of_row(&entity), expected, "{entity}");
        }
        assert_eq!(
            cause_of(Status::of_row(&json!({"Status": "Failed", "FailureStatus": 1}))),
            Some(Rejected)
        );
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
            ("UpdatePolicy_FailedDescendantTransaction", "Transient", Transient),
            ("UpdatePolicy_QuerySchemaDoesNotMatchTableSchema", "Permanent", Target),
            ("BadRequest_DataCapacityLimitReached", "Permanent", Target),
            ("BadRequest_InvalidManagedIdentity", "Permanent", Target),
            ("BadRequest_MissingMappingtFailure", "Permanent", Target),
            ("BadRequest_EmptyMappingReference", "Permanent", Target),
            ("BadRequest_MalformedIngestionProperty", "Permanent", Target),
        ] {
            let entity = json!({"Status": "Failed", "ErrorCode": code, "FailureStatus": failure_status});
            assert_eq!(cause_of(Status::of_row(&entity)), Some(expected), "{entity}");
        }
    }

    #[test]
    fn a_failed_update_policy_may_have_stored_rows_only_if_the_report_leaves_that_open() {
        for flag in [json!(true), json!("True")] {
            let report = |status| json!({"Status": status, "FailureStatus": "Permanent", "OriginatesFromUpdatePolicy": flag});
            assert_eq!(cause_of(Status::of_row(&report("Failed"))), Some(Target));
            assert_eq!(cause_of(Status::of_row(&report("PartiallySucceeded"))), Some(PartlyStored));
            assert_eq!(cause_of(Status::of_message(&report(""))), Some(PartlyStored));
        }
    }
}
