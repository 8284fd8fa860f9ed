//! What the admin address knows of the running engine.

use std::sync::OnceLock;
use std::time::Duration;

use actix_web::Result;
use actix_web::error::ErrorServiceUnavailable;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::access::Access;
use super::history::History;
use crate::engine::{Snapshot, View};
use crate::source::Intake;

/// Actors that take longer than this to answer are stuck.
pub(super) const ANSWER_WAIT: Duration = Duration::from_secs(5);

pub(super) struct State {
    pub access: Access,
    pub started: Timestamp,
    pub stop: CancellationToken,
    /// Unset while the queue is being recovered.
    pub engine: OnceLock<(View, Intake)>,
    pub history: History,
}

impl State {
    pub(super) fn engine(&self) -> Result<&(View, Intake)> {
        self.engine.get().ok_or_else(|| ErrorServiceUnavailable("it is starting\n"))
    }

    pub(super) async fn snapshot(&self) -> Result<Snapshot> {
        let answer = tokio::time::timeout(ANSWER_WAIT, self.engine()?.0.snapshot()).await;
        answer.ok().flatten().ok_or_else(|| ErrorServiceUnavailable("the engine does not answer\n"))
    }
}
