//! Sources: each cuts its input into chunks of whole records and hands them to the engine.

mod admission;
pub mod archive;
pub mod bodies;
mod decode;
mod edges;
mod elasticsearch;
pub mod endpoint;
mod expiry;
pub mod files;
mod follow;
mod framing;
mod globs;
mod guard;
mod hec;
mod http;
mod inflate;
#[cfg(feature = "kafka")]
mod kafka;
pub mod open_files;
mod otlp;
pub mod paths;
mod peek;
mod pipe;
pub mod ports;
mod proxy;
pub mod rehearsal;
mod resume;
pub mod service;
mod setting;
mod socket;
pub mod stored;
pub mod tls;
mod transcoder;

use std::collections::HashMap;
use std::sync::Arc;

pub use decode::decode;
pub use framing::{Framer, Piece};
pub use http::shows_token;
pub use pipe::Pipe;
use tokio::sync::watch;

use crate::config::Backpressure;
use crate::flow::{
    Ack, Budget, Buffers, Chunk, Coverage, FileKey, Gate, Input, Mailbox, Permit, Progress, Refresh,
};
use crate::limits;
use crate::metrics::Metrics;
use crate::plan::Plan;
use crate::queue::{ArrivedBlob, Disk};

/// The engine, as sources see it.
#[derive(Clone)]
pub struct Intake {
    pub parser: Mailbox<Input>,
    /// Room for one more chunk, so that a source whose chunks are slow cannot keep the others from the parser.
    pub own_room: Budget,
    pub gate: Gate,
    pub backpressure: Backpressure,
    pub metrics: Metrics,
    pub plan: watch::Receiver<Arc<Plan>>,
    pub refresh_tables: Refresh,
    /// For input that is being read and is not a chunk yet.
    pub bodies: Budget,
    /// One for each request that may be parsed at a time to see whether it is for a full table.
    pub probes: Budget,
    pub buffers: Buffers,
    /// What earlier runs took in.
    pub files: Arc<HashMap<Arc<FileKey>, Progress>>,
    pub disk: Arc<dyn Disk>,
    /// Takes blobs that were sealed elsewhere and have been written to `disk`.
    pub adoptions: Mailbox<(ArrivedBlob, Ack)>,
}

impl Intake {
    /// The same as one source sees it.
    pub fn for_source(&self, name: &str) -> Self {
        Self { gate: self.gate.for_source(name), own_room: Budget::new(limits::CHUNK_BYTES), ..self.clone() }
    }

    /// Waits for room in the engine, but not at the gate: that is for the source to do first.
    pub async fn submit(&self, chunk: Chunk, ack: Option<Ack>, coverage: impl Into<Coverage>) {
        let permit = self.room_for(&chunk).await;
        self.parser.send_with(Input::Chunk { chunk, ack, coverage: coverage.into() }, permit);
    }

    async fn room_for(&self, chunk: &Chunk) -> Permit {
        let bytes = chunk.text.capacity();
        tokio::select! {
            biased;
            permit = self.parser.room(bytes) => permit,
            permit = self.own_room.take(bytes), if bytes <= 2 * limits::CHUNK_BYTES => permit,
        }
    }
}
