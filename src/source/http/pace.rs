//! A request's body, piece by piece, from a sender that must keep it moving.

use std::fmt::Display;
use std::time::Duration;

use actix_web::web;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};

use super::Refusal;

/// A body has this long to come, and a second more for each `MIN_BYTES_PER_SECOND` that does.
const BODY_WAIT: Duration = Duration::from_secs(10);
const MIN_BYTES_PER_SECOND: u64 = 16 << 10;

pub struct PacedBody<S = web::Payload> {
    payload: S,
    started: Instant,
    /// How much has come.
    pub bytes: usize,
}

impl<E: Display, S: Stream<Item = Result<Bytes, E>> + Unpin> PacedBody<S> {
    pub fn new(payload: S) -> Self {
        Self { payload, started: Instant::now(), bytes: 0 }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let deadline =
            self.started + BODY_WAIT + Duration::from_secs(self.bytes as u64 / MIN_BYTES_PER_SECOND);
        let deadline = deadline.min(Instant::now() + 3 * BODY_WAIT);
        let piece = timeout_at(deadline, self.payload.next()).await.map_err(|_| Refusal::TooSlow)?;
        let piece = piece.transpose().map_err(|error| Refusal::BadBody(error.to_string()))?;
        self.bytes += piece.as_ref().map_or(0, Bytes::len);
        Ok(piece)
    }
}
