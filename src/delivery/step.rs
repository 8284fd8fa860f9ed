//! What passes between the delivery rules and whoever carries them out.

use std::time::Duration;

use jiff::Timestamp;

use super::{Outcome, Report, Stage, Trouble};
use crate::kusto::{Error, Status, StreamFailure, Ticket};

/// What came of the last [`Action`].
#[derive(Clone, Debug)]
pub enum Event {
    /// With the time at which a blob of the same table last reported [`Fallback::Throttled`](super::Fallback).
    Checked {
        table_throttled_at: Option<Timestamp>,
    },
    Streamed(Result<(), StreamFailure>),
    Prepared(Ticket),
    Posted,
    /// The action failed, and no message can have been queued by it.
    Failed(Trouble),
    /// The post failed in a way that leaves open whether its message was queued.
    InDoubt(Trouble),
    /// A status for each ticket, in order.
    Polled(Vec<Status>),
}

impl From<Error> for Event {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

impl Event {
    pub fn of_post(result: Result<(), Error>) -> Self {
        match result {
            Ok(()) => Self::Posted,
            Err(error) if error.is_in_doubt() => Self::InDoubt(error.into()),
            Err(error) => error.into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Check the table, ahead of streaming.
    Check,
    Stream,
    /// Check the table, upload the blob and open a ticket.
    Prepare,
    Post(Ticket),
    Poll(Vec<Ticket>),
    Finish(Outcome),
}

/// To be carried out in the order of its fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// First, or a crash could leave a blob to be sent again with no word of a possible duplicate.
    pub reports: Vec<Report>,
    /// Must be durable before the action starts.
    pub record: Option<Stage>,
    pub wait: Duration,
    pub action: Action,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { record: None, reports: Vec::new(), wait: Duration::ZERO, action }
    }
}

impl Step {
    pub(super) fn recording(self, stage: Stage) -> Self {
        Self { record: Some(stage), ..self }
    }

    pub(super) fn reporting(mut self, report: impl Into<Option<Report>>) -> Self {
        self.reports.extend(report.into());
        self
    }
}
