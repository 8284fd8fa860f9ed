//! Sources: each cuts its input into chunks of whole records and hands them to the engine.

mod admission;
mod decode;
mod edges;
mod elasticsearch;
mod expiry;
pub mod files;
mod follow;
mod framing;
mod globs;
mod guard;
mod hec;
mod http;
#[cfg(feature = "kafka")]
mod kafka;
pub mod open_files;
mod otlp;
pub mod paths;
mod pipe;
pub mod ports;
mod proxy;
mod resume;
pub mod service;
mod setting;
mod socket;
pub mod stored;
pub mod tls;

use std::collections::HashMap;
use std::sync::Arc;

pub use decode::{decode, is_compressed};
pub use framing::{Framer, Piece};
pub use http::shows_token;
pub use pipe::Pipe;
use tokio::sync::watch;

use crate::config::Backpressure;
use crate::flow::{Ack, Budget, Buffers, Chunk, FileKey, FileRange, Gate, Input, Mailbox, Progress, Refresh};
use crate::metrics::Metrics;
use crate::plan::Plan;
use crate::queue::{ArrivedBlob, Disk};

/// The engine, as sources see it.
#[derive(Clone)]
pub struct Intake {
    pub parser: Mailbox<Input>,
    pub gate: Gate,
    pub backpressure: Backpressure,
    pub metrics: Metrics,
    pub plan: watch::Receiver<Arc<Plan>>,
    pub refresh_tables: Refresh,
    /// For input that is being read and is not a chunk yet.
    pub bodies: Budget,
    pub buffers: Buffers,
    /// What earlier runs took in.
    pub files: Arc<HashMap<Arc<FileKey>, Progress>>,
    pub disk: Arc<dyn Disk>,
    /// Takes blobs that were sealed elsewhere and have been written to `disk`.
    pub adoptions: Mailbox<(ArrivedBlob, Ack)>,
}

impl Intake {
    /// Waits for room in the engine, but not at the gate: that is for the source to do first.
    pub async fn submit(&self, chunk: Chunk, ack: Option<Ack>, ranges: Vec<FileRange>) {
        let bytes = chunk.text.capacity();
        self.parser.send(Input::Chunk { chunk, ack, ranges }, bytes).await;
    }
}
