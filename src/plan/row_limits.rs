//! How much memory the rows of a slice and of one record may take.

use crate::config::Config;
use crate::limits;

#[derive(Clone, Copy, Debug)]
pub struct RowLimits {
    pub slice_bytes: usize,
    pub record_bytes: usize,
}

impl RowLimits {
    pub fn new(config: &Config) -> Self {
        let (memory, chunks) = (config.memory.bytes(), limits::CHUNKS_PER_THREAD * config.threads.get());
        Self {
            slice_bytes: (memory / 2 / chunks).clamp(limits::SLICE_BYTES / 2, limits::SLICE_BYTES),
            record_bytes: (memory / 8)
                .clamp(*limits::RECORD_ROW_BYTES.start(), *limits::RECORD_ROW_BYTES.end()),
        }
    }
}
