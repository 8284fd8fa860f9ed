//! What all of a worker's parsers share.

use super::{Field, Kind, Names, Slot, Text, Value};

#[derive(Default)]
pub struct Store {
    pub names: Names,
    pub scratch: Scratch,
}

impl Store {
    /// Makes a top-level field that no record has. Its value lasts for this chunk.
    pub fn make_field(&mut self, name: &str, text: &str) -> Field {
        Field { slot: self.names.slot(Slot::ROOT, name.as_bytes()), value: self.scratch.add(text.as_bytes()) }
    }
}

/// The text of the values that do not stand in the source as they are. It lasts for one chunk.
#[derive(Default)]
pub struct Scratch {
    /// Longer than `used`, so that writing seldom needs growing.
    pub(crate) bytes: Vec<u8>,
    pub(crate) used: usize,
    pub(crate) lone_surrogates: Vec<u32>,
}

impl Scratch {
    pub fn clear(&mut self) {
        self.used = 0;
        self.lone_surrogates.clear();
    }

    pub fn text<'a>(&'a self, source: &'a [u8]) -> Text<'a> {
        Text { source, decoded: &self.bytes, lone_surrogates: &self.lone_surrogates }
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub fn push(&mut self, text: &[u8]) {
        let end = self.used + text.len();
        if self.bytes.len() < end {
            std::hint::cold_path();
            self.bytes.resize(end.next_power_of_two(), 0);
        }
        self.bytes[self.used..end].copy_from_slice(text);
        self.used = end;
    }

    /// Appends the first `len` bytes of `onward`, with a fixed-size copy if they are few.
    #[inline(always)]
    pub fn push_short(&mut self, onward: &[u8], len: usize) {
        match (self.bytes[self.used..].first_chunk_mut::<32>(), onward.first_chunk()) {
            (Some(room), Some(block)) if len <= block.len() => (*room, self.used) = (*block, self.used + len),
            _ => self.push(&onward[..len]),
        }
    }

    /// Makes a value of what has been pushed since `used` was `start`.
    #[inline(always)]
    pub fn since(&self, start: usize) -> Value {
        Value::new(Kind::Decoded, start, self.used)
    }

    /// Makes a value of `text`.
    #[inline(always)]
    pub fn add(&mut self, text: &[u8]) -> Value {
        self.push(text);
        self.since(self.used - text.len())
    }

    /// Makes a value of `text`, with one byte in place of each pair that `resolve` knows.
    pub fn add_unescaped(&mut self, text: &[u8], resolve: impl Fn(u8, u8) -> Option<u8>) -> Value {
        let start = self.used;
        self.push(text);
        let (out, mut rest, mut len) = (&mut self.bytes[start..self.used], text, 0);
        while let [first, after @ ..] = rest {
            let resolved = after.first().and_then(|second| resolve(*first, *second));
            out[len] = resolved.unwrap_or(*first);
            (rest, len) = (&after[usize::from(resolved.is_some())..], len + 1);
        }
        self.used = start + len;
        self.since(start)
    }
}
