//! What a delivery tells its owner, on the way and at the end.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};

use crate::kusto::{Error, ErrorKind};
use crate::queue::Refusal;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Confirmed,
    /// The queue took its message, and the service was asked not to report a success.
    Unreported,
    /// The table has a tag that `ingest_if_not_exists` names.
    Skipped,
    /// Sending it again would not help, or could repeat rows that were stored.
    Refused {
        reason: String,
        partly_delivered: bool,
    },
    /// The cluster may have stored it, and will never say.
    Unconfirmed {
        reason: String,
    },
}

impl Outcome {
    /// What the queue records, if the blob stays as a dead letter.
    pub fn refusal(&self, time: Timestamp) -> Option<Refusal> {
        let (reason, is_partly_delivered, is_unconfirmed) = match self {
            Self::Refused { reason, partly_delivered } => (reason.clone(), *partly_delivered, false),
            Self::Unconfirmed { reason } => (reason.clone(), false, true),
            Self::Confirmed | Self::Unreported | Self::Skipped => return None,
        };
        Some(Refusal { time, reason, is_partly_delivered, is_unconfirmed })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// A step failed. The delivery goes on after a wait.
    Trouble(Trouble),
    /// The queue took the blob's message, which ends any trouble.
    Posted,
    /// The status can be read again after trouble, and there is no verdict yet.
    Waiting,
    /// The verdict has taken this long so far. Reported each time that the wait has doubled.
    Overdue(Duration),
    /// The cluster may have the blob but gave no verdict, so it is being sent again.
    PossibleDuplicate,
    /// The blob goes by queued ingestion instead of streaming.
    Fallback(Fallback),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    Throttled,
    /// Another blob of its table has just been throttled.
    TableThrottled,
    TooLarge,
    Backlog,
    UpdatePolicy,
}

impl Fallback {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Throttled | Self::TableThrottled => "the cluster throttled streaming",
            Self::TooLarge => "the data was too large to stream",
            Self::Backlog => "the data had waited past `fallback_after`",
            Self::UpdatePolicy => "an update policy of the table does not allow streaming",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub kind: TroubleKind,
    /// One of a few words, for a metric's label.
    pub cause: &'static str,
    /// The cause, and the command that fixes it if there is one.
    pub message: String,
    /// The least wait that the service asked for.
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TroubleKind {
    /// Expected to pass by itself.
    Transient,
    /// Lasts until someone puts right a table, mapping, role, credential or folder.
    Held,
}

impl Trouble {
    /// The cause of trouble that the service's verdict on a blob has brought.
    pub const INGESTION_FAILED: &str = "ingestion_failed";
}

impl From<Error> for Trouble {
    /// No error from a call refuses a blob: only the service's verdict on its data does.
    fn from(error: Error) -> Self {
        let is_transient = error.kind() == ErrorKind::Transient;
        let kind = if is_transient { TroubleKind::Transient } else { TroubleKind::Held };
        let cause = match (error.kind(), error.status()) {
            (_, Some(StatusCode::TOO_MANY_REQUESTS)) => "throttled",
            (ErrorKind::Transient, Some(_)) => "server_error",
            (ErrorKind::Transient, None) => "network",
            (ErrorKind::Unauthenticated, _) => "credentials",
            (ErrorKind::AccessDenied, _) => "access_denied",
            (ErrorKind::NotFound, _) => "not_found",
            (ErrorKind::Permanent, _) => "setup",
        };
        Self { kind, cause, message: error.to_string(), retry_after: error.retry_after() }
    }
}
