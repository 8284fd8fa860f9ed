//! Reads a request's body: a line of JSON, and after it any blob, which goes to disk as it comes.

use std::io;
use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::web;
use serde::de::DeserializeOwned;

use crate::flow::Pressure;
use crate::limits;
use crate::queue::{ArrivedBlob, BlobInfo, IncomingBlob};
use crate::source::Intake;
use crate::source::http::{PacedBody, Refusal};
use crate::table::Schema;
use crate::target::proxy::protocol::DAMAGED;

const WRITE_BYTES: usize = 256 << 10;

pub struct Transfer {
    body: PacedBody,
    /// Has come, and has not been used yet.
    buffer: Vec<u8>,
}

impl Transfer {
    pub fn new(payload: web::Payload) -> Self {
        Self { body: PacedBody::new(payload), buffer: Vec::new() }
    }

    pub async fn first_line<T: DeserializeOwned>(&mut self) -> Result<T, Refusal> {
        let end = loop {
            let searched = self.buffer.len();
            if searched > limits::PROXY_OFFER_BYTES {
                return Err(Refusal::BadBody("its first line is too long".into()));
            }
            let Some(piece) = self.body.next().await? else { break searched };
            self.buffer.extend_from_slice(&piece);
            if let Some(position) = memchr::memchr(b'\n', &piece) {
                break searched + position + 1;
            }
        };
        let line = serde_json::from_slice(&self.buffer[..end]);
        self.buffer.drain(..end);
        line.map_err(|error| Refusal::BadBody(error.to_string()))
    }

    pub async fn store(
        self,
        intake: &Intake,
        info: BlobInfo,
        schema: Arc<Schema>,
    ) -> Result<ArrivedBlob, Refusal> {
        let Self { mut body, mut buffer } = self;
        let end = (body.bytes - buffer.len()) as u64 + info.bytes;
        let disk = intake.disk.clone();
        let mut blob = on_disk(move || IncomingBlob::create(disk)).await?;
        while let Some(piece) = body.next().await? {
            if body.bytes as u64 > end {
                return Err(damaged());
            }
            buffer.extend_from_slice(&piece);
            if buffer.len() >= WRITE_BYTES {
                if intake.gate.pressure() == Some(Pressure::DiskFull) {
                    return Err(Refusal::Pressure(Pressure::DiskFull));
                }
                (blob, buffer) = on_disk(move || blob.write(&buffer).map(|()| (blob, buffer))).await?;
                buffer.clear();
            }
        }
        on_disk(move || blob.write(&buffer).and_then(|()| blob.finish(info, schema)))
            .await?
            .ok_or_else(damaged)
    }
}

fn damaged() -> Refusal {
    let status = StatusCode::from_u16(DAMAGED).expect("a status code");
    Refusal::Other(status, "the blob does not have the size and checksum that it was sealed with".into())
}

/// Nothing has been promised for this file yet, so a failure is only the sender's cue to try again.
async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Refusal> {
    web::block(work).await.map_err(|_| Refusal::Interrupted)?.map_err(|error| {
        tracing::error!("cannot store a forwarded blob: {error}");
        Refusal::Other(StatusCode::SERVICE_UNAVAILABLE, "it cannot write to its disk: see its log".into())
    })
}
