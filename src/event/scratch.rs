//! The text of the values that do not stand in the chunk as they are. It lasts for one chunk.

use std::ops::Range;

use super::text::Text;
use super::value::{Kind, SCRATCH_START, Value};

#[derive(Default)]
pub struct Scratch {
    /// Longer than `used`, so that writing seldom needs growing.
    pub(crate) bytes: Vec<u8>,
    pub(crate) used: usize,
    pub(crate) lone_surrogates: Vec<u32>,
    spare: Vec<u8>,
    /// If it is wanted: where each unescaped value starts, and the addresses of the text that it was made from.
    pub(crate) spellings: Option<Vec<(u32, Range<usize>)>>,
}

/// A copy of a value in the scratch text. A parser cannot read the value itself, since it adds to that text.
pub struct ScratchCopy {
    pub bytes: Vec<u8>,
    original: Value,
    /// Those of the chunk, put aside while the copy is read.
    lone_surrogates: Vec<u32>,
}

impl Scratch {
    pub fn clear(&mut self) {
        self.used = 0;
        self.lone_surrogates.clear();
    }

    pub fn text<'a>(&'a self, source: &'a [u8]) -> Text<'a> {
        Text { source, scratch: &self.bytes, lone_surrogates: &self.lone_surrogates, edited: None }
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub fn push(&mut self, text: &[u8]) {
        let end = self.used + text.len();
        if self.bytes.len() < end {
            std::hint::cold_path();
            assert!(end < SCRATCH_START as usize / 2, "a value's offsets would not fit");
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
        Value::new(Kind::Decoded, SCRATCH_START as usize + start, SCRATCH_START as usize + self.used)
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
        self.note_spelling(text);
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

    /// Call it before `text` is unescaped into the next value.
    #[inline]
    pub(crate) fn note_spelling(&mut self, text: &[u8]) {
        if let Some(spellings) = &mut self.spellings {
            let address = text.as_ptr().addr();
            spellings.push((SCRATCH_START + self.used as u32, address..address + text.len()));
        }
    }

    /// Where `source` spells a value that was read from it. `None` for one that was worked out.
    pub fn spelling(&self, source: &[u8], value: Value) -> Option<Range<usize>> {
        if value.is_in_source() {
            return Some(value.start as usize..value.end as usize);
        }
        let (spellings, base) = (self.spellings.as_ref()?, source.as_ptr().addr());
        let (_, addresses) =
            &spellings[spellings.binary_search_by_key(&value.start, |(start, _)| *start).ok()?];
        Some(addresses.start - base..addresses.end - base)
    }

    pub fn lend_copy(&mut self, original: Value) -> ScratchCopy {
        let mut bytes = std::mem::take(&mut self.spare);
        bytes.clear();
        bytes.extend_from_slice(self.text(&[]).bytes(original));
        ScratchCopy { bytes, original, lone_surrogates: std::mem::take(&mut self.lone_surrogates) }
    }

    /// Points the `values` that were read from the copy at the original.
    pub fn return_copy<'a>(&mut self, copy: ScratchCopy, values: impl Iterator<Item = &'a mut Value>) {
        let lone_surrogates = &std::mem::replace(&mut self.lone_surrogates, copy.lone_surrogates);
        for value in values.filter(|value| value.is_in_source()) {
            if value.kind == Kind::Json && !lone_surrogates.is_empty() {
                let mut mended = Vec::new();
                Text { source: &copy.bytes, lone_surrogates, ..Text::default() }
                    .write_json(*value, &mut mended);
                *value = Value { kind: Kind::Json, ..self.add(&mended) };
            } else {
                *value = copy.original.part(value.kind, value.start as usize, value.end as usize);
            }
        }
        self.spare = copy.bytes;
    }
}
