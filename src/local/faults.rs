//! The service's bad days, which a test can turn on to see what a client makes of them. They apply to queued
//! ingestion, and last until they are replaced or the process ends.

use serde::Deserialize;

use super::error::{Code, Failure};
use crate::config::Span;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    /// How long each try at a message waits. Lowering it also frees the messages that are waiting.
    pub lag: Option<Span>,
    /// How many tries at each message fail for a reason that passes.
    pub retries: u32,
    pub update_policy: Option<PolicyFailure>,
    /// Of the signatures that are given out from now on.
    pub signature_lifetime: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PolicyFailure {
    /// A transactional policy fails, so nothing is stored.
    Transient,
    Permanent,
    /// The rows are stored, and the report says that only some are.
    Partial,
}

impl PolicyFailure {
    pub fn failure(self) -> Failure {
        match self {
            Self::Transient | Self::Partial => Code::PolicyFailed.because("an update policy failed"),
            Self::Permanent => {
                Code::PolicyMismatch.because("an update policy's query does not fit its table")
            }
        }
    }
}
