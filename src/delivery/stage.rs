//! How far a delivery has got. A stage is stored before the step that it guards, so that a restart can go on
//! without sending a blob twice.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::kusto::Ticket;
use crate::queue::QueuedBlob;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// No message for the blob is waiting at the service.
    #[default]
    Sealed,
    /// A streaming request may have been made.
    Streaming,
    /// A message may have been queued.
    Posting(Attempts),
    /// The service surely has a message.
    Queued(Attempts),
    /// The verdict came in a status message, which may be deleted now.
    Settled(Outcome),
}

/// The messages for one blob that have no verdict yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempts {
    #[serde(flatten)]
    pub latest: Attempt,
    /// Posts that were in doubt, oldest first. Any of them may still turn out to have arrived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Attempt>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub ticket: Ticket,
    /// When it was posted.
    pub at: Timestamp,
    /// A later post was told that the service has the blob, but it may have it from an attempt before this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_presumed: bool,
}

impl Stage {
    /// As the manifest has it. One that cannot be read may stand for a post, so its blob is not sent again unasked.
    pub fn of(blob: &QueuedBlob) -> Self {
        // The error is left out, since it may quote a signature.
        let reason = "its stored stage cannot be read, so the cluster may have it";
        let unreadable = |_| Self::Settled(Outcome::Unconfirmed { reason: reason.into() });
        blob.stage.as_ref().map_or(Self::Sealed, |stage| Self::deserialize(stage).unwrap_or_else(unreadable))
    }

    /// Those that await their verdicts, oldest first.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        let attempts = match self {
            Self::Posting(attempts) | Self::Queued(attempts) => Some(attempts),
            _ => None,
        };
        attempts.into_iter().flat_map(|Attempts { latest, earlier }| earlier.iter().chain([latest]))
    }

    /// Whether the ticket's report is still needed.
    pub fn awaits(&self, ticket: &Ticket) -> bool {
        self.attempts().any(|attempt| attempt.ticket.key == ticket.key)
    }
}
