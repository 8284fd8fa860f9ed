//! How `memory` and the queue's size are shared out.

use crate::config::{Config, Size};
use crate::limits;

const LEAST_SEGMENT_BYTES: u64 = 62_500;

#[derive(Clone, Copy)]
pub struct Sizes {
    pub threads: usize,
    /// Request bodies that are being read.
    pub bodies: usize,
    pub parsers: usize,
    /// More for the parsers, while their chunks are spread over many tables.
    pub long_jobs: usize,
    pub journal: usize,
    pub router: usize,
    pub batchers: usize,
    pub queue_writer: usize,
    /// The open windows of `aggregate`.
    pub windows: usize,

    pub memory: u64,
    /// Absent if it follows the free space.
    pub queue: Option<u64>,
    segment: Option<u64>,
    pub dead_letters: u64,
}

impl Sizes {
    pub fn new(config: &Config) -> Self {
        let (memory, threads) = (config.memory.bytes(), config.threads.get());
        let parsers = (limits::CHUNKS_PER_THREAD * threads * limits::CHUNK_BYTES).min(memory / 8);
        Self {
            threads,
            bodies: memory / 4,
            parsers: config.mailbox_size.map_or(parsers, Size::bytes),
            long_jobs: memory / 8,
            journal: memory / 16,
            router: memory / 32,
            batchers: memory / 8 * 3,
            queue_writer: memory / 16,
            windows: memory / 8,
            memory: memory as u64,
            queue: config.queue.size.map(|size| size.0),
            segment: config.queue.segment_size.map(|size| size.0),
            dead_letters: config.queue.dead_letter_size.0,
        }
    }

    /// Recovery reads one whole.
    pub fn segment(&self, queue_limit: u64) -> u64 {
        self.segment.unwrap_or(
            (queue_limit / 16).min(self.memory / 4).clamp(LEAST_SEGMENT_BYTES, limits::SEGMENT_BYTES),
        )
    }
}
