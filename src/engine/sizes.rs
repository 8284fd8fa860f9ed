//! How `memory` and the queue's size are shared out.

use crate::config::{Config, Size};
use crate::limits;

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

    pub queue: u64,
    pub journal_cap: u64,
    pub segment: u64,
    /// The least growth at which the manifest is rewritten.
    pub manifest_growth: usize,
    pub dead_letters: u64,
    /// New input is refused with less free disk than this, which is left for what has been accepted.
    pub disk_reserve: u64,
}

impl Sizes {
    /// `free_disk` counts the space that the queue already takes.
    pub fn new(config: &Config, free_disk: u64) -> Self {
        let (memory, threads) = (config.memory.bytes(), config.threads.get());
        let queue = config.queue.size.map_or((free_disk / 2).min(limits::QUEUE_BYTES), |size| size.0);
        // Recovery reads one whole.
        let segment = limits::SEGMENT_BYTES.min(queue / 16).min(memory as u64 / 4);
        let segment = config.queue.segment_size.map_or(segment, |size| size.0);
        Self {
            threads,
            bodies: memory / 4,
            parsers: config
                .mailbox_size
                .map_or((4 * threads * limits::CHUNK_BYTES).min(memory / 8), Size::bytes),
            long_jobs: memory / 8,
            journal: memory / 16,
            router: memory / 32,
            batchers: memory / 8 * 3,
            queue_writer: memory / 16,
            queue,
            journal_cap: queue / 4,
            segment,
            manifest_growth: limits::MANIFEST_GROWTH_BYTES.min(4 * segment as usize),
            dead_letters: config.queue.dead_letter_size.0,
            disk_reserve: (memory as u64).min(free_disk / 4),
        }
    }
}
