//! What a delivery tells its owner, on the way and at the end.

use std::time::Duration;

use reqwest::StatusCode;
use serde::{Deserialize, Serialize};

use crate::kusto::{Error, ErrorKind};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Confirmed,
    /// The queue took its message, and the service was asked not to report a success.
    Unconfirmed,
    /// The table has a tag that `ingest_if_not_exists` names.
    Skipped,
    /// Sending it again would not help, or could repeat rows that were stored.
    Refused {
        reason: String,
        partly_delivered: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// A step failed. The delivery goes on after a wait.
    Trouble(Trouble),
    /// The queue took the blob's message, which ends any trouble.
    Posted,
    /// The status can be read again after trouble, and there is no verdict yet.
    Waiting,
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
