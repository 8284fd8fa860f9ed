//! The first and last bytes of a text, by which it is known again at little cost.

use crate::limits::EDGE_BYTES;

#[derive(Default)]
pub struct Edges {
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

impl Edges {
    pub fn extend(&mut self, text: &[u8]) {
        self.head.extend_from_slice(&text[..text.len().min(EDGE_BYTES - self.head.len())]);
        self.tail.extend_from_slice(&text[text.len().saturating_sub(EDGE_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(EDGE_BYTES));
    }

    pub fn checksums(&self) -> [u32; 2] {
        [&self.head, &self.tail].map(|edge| crc32fast::hash(edge))
    }
}
