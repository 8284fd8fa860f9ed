//! Chunk buffers, passed back from the workers to the readers. A new one would have to be zeroed first.

use crossbeam_channel::{Receiver, Sender, bounded};

use crate::limits;

const KEPT: usize = 8;

#[derive(Clone)]
pub struct Buffers(Sender<Vec<u8>>, Receiver<Vec<u8>>);

impl Default for Buffers {
    fn default() -> Self {
        let (sender, receiver) = bounded(KEPT);
        Self(sender, receiver)
    }
}

impl Buffers {
    /// A buffer of a chunk's size, holding anything at all.
    pub fn take(&self) -> Vec<u8> {
        let mut buffer = self.1.try_recv().unwrap_or_default();
        buffer.resize(limits::CHUNK_BYTES, 0);
        buffer
    }

    pub fn take_empty(&self) -> Vec<u8> {
        let mut buffer = self.1.try_recv().unwrap_or_else(|_| Vec::with_capacity(limits::CHUNK_BYTES));
        buffer.clear();
        buffer
    }

    pub fn free_all(&self) {
        self.1.try_iter().for_each(drop);
    }

    pub fn give_back(&self, buffer: Vec<u8>) {
        if buffer.capacity() == limits::CHUNK_BYTES {
            _ = self.0.try_send(buffer);
        }
    }
}
