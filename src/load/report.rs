//! What a load did. A piece of a split file counts as a file in all but the first three counts.

use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Taken by the pattern and the limit.
    pub matched: u64,
    /// By the pattern.
    pub left_out: u64,
    pub split: u64,
    /// Not sent, since the service would refuse them.
    pub empty: u64,
    /// An earlier run loaded them.
    pub skipped: u64,
    /// An earlier run sent them, and this one did not wait for their verdict.
    pub in_flight: u64,
    pub succeeded: u64,
    /// Sent by a run that did not wait.
    pub queued: u64,
    /// The run ended first.
    pub not_sent: u64,
    pub possible_duplicates: u64,
    /// Of the files that succeeded or were queued.
    pub bytes: u64,
    pub failed: Vec<Fault>,
    pub unconfirmed: Vec<Fault>,
    /// Why the run ended early.
    pub stopped: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Fault {
    pub source: String,
    pub reason: String,
}

impl Report {
    pub fn is_success(&self) -> bool {
        self.matched > 0 && self.failed.is_empty() && self.unconfirmed.is_empty() && self.stopped.is_none()
    }
}
