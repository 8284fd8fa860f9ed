//! The first and last bytes of a text, by which it is known again at little cost.

use std::io::{self, Write};

use crate::limits::EDGE_BYTES;

#[derive(Default)]
pub struct Edges {
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
    /// The length of the text in UTF-16, if that is what its file holds.
    pub utf16_units: Option<u64>,
}

impl Edges {
    pub fn extend(&mut self, text: &[u8]) {
        if let Some(units) = &mut self.utf16_units {
            // Each character takes one, and those of four bytes take two.
            *units += text
                .iter()
                .map(|byte| u64::from(byte & 0xc0 != 0x80) + u64::from(*byte >= 0xf0))
                .sum::<u64>();
        }
        self.head.extend_from_slice(&text[..text.len().min(EDGE_BYTES - self.head.len())]);
        self.tail.extend_from_slice(&text[text.len().saturating_sub(EDGE_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(EDGE_BYTES));
    }

    pub fn checksums(&self) -> [u32; 2] {
        [&self.head, &self.tail].map(|edge| crc32fast::hash(edge))
    }
}

impl Write for Edges {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.extend(text);
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
