//! A request's body, piece by piece, from a sender that must keep it moving.

use std::fmt::Display;
use std::time::Duration;

use actix_web::web;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout};

use super::Refusal;
use crate::limits;

/// A body has this long to come, and a second more for each `MIN_BYTES_PER_SECOND` that does.
const BODY_WAIT: Duration = Duration::from_secs(10);
const MIN_BYTES_PER_SECOND: u64 = 16 << 10;

pub struct PacedBody<S = web::Payload> {
    payload: S,
    /// For the sender. Time that it was held back does not count.
    waited: Duration,
    /// How much has come.
    pub bytes: usize,
}

impl<E: Display, S: Stream<Item = Result<Bytes, E>> + Unpin> PacedBody<S> {
    pub fn new(payload: S) -> Self {
        Self { payload, waited: Duration::ZERO, bytes: 0 }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let allowed = BODY_WAIT + Duration::from_secs(self.bytes as u64 / MIN_BYTES_PER_SECOND);
        let (left, started) = (allowed.saturating_sub(self.waited).min(3 * BODY_WAIT), Instant::now());
        let piece = timeout(left, self.payload.next()).await.map_err(|_| Refusal::TooSlow)?;
        self.waited += started.elapsed();
        let piece = piece.transpose().map_err(|error| Refusal::BadBody(error.to_string()))?;
        self.bytes += piece.as_ref().map_or(0, Bytes::len);
        Ok(piece)
    }

    /// Reads the rest and throws it away. Many senders look for the answer only once they have written everything,
    /// and would take a closed connection for a failure.
    pub async fn discard(&mut self) {
        while self.bytes <= limits::REQUEST_BYTES && matches!(self.next().await, Ok(Some(_))) {}
    }
}

/// For a body's size, as sent or once inflated.
pub fn within_limit(bytes: usize) -> Result<usize, Refusal> {
    if bytes > limits::REQUEST_BYTES { Err(Refusal::TooLarge) } else { Ok(bytes) }
}
