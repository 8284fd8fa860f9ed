//! Finds the few bytes that mean something to a format, sixteen at a time.

use std::ops::Range;

use wide::u8x16;

const BLOCK: usize = 16;
pub(super) const WINDOW: usize = 64;

/// The positions of the wanted bytes in a span. Values are short, so one block often serves several.
pub(super) struct Marks<'a, const N: usize> {
    text: &'a [u8],
    wanted: [u8x16; N],
    end: usize,
    block: usize,
    /// Those in the block that have not been given out.
    bits: u32,
}

impl<'a, const N: usize> Marks<'a, N> {
    #[inline(always)]
    pub fn new(text: &'a [u8], span: Range<usize>, wanted: [u8; N]) -> Self {
        let mut marks = Self { text, wanted: wanted.map(u8x16::splat), end: span.end, block: 0, bits: 0 };
        marks.seek(span.start);
        marks
    }

    #[inline(always)]
    pub fn seek(&mut self, at: usize) {
        let block = match self.text.get(at..at + BLOCK).and_then(<[u8]>::first_chunk) {
            Some(block) => *block,
            None => padded(self.text, at),
        };
        (self.block, self.bits) = (at, block_bits(block, &self.wanted));
    }

    /// The next position, or the end of the span.
    #[inline(always)]
    pub fn next(&mut self) -> usize {
        while self.bits == 0 {
            if self.block + BLOCK >= self.end {
                return self.end;
            }
            self.seek(self.block + BLOCK);
        }
        let at = self.block + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        at.min(self.end)
    }
}

#[inline(always)]
pub(super) fn block_bits(block: [u8; BLOCK], wanted: &[u8x16]) -> u32 {
    let bytes = u8x16::from_array(block);
    wanted.iter().fold(u8x16::splat(0), |found, wanted| found | bytes.simd_eq(*wanted)).to_bitmask()
}

/// A bit for each of the wanted bytes in a window.
#[inline(always)]
pub(super) fn bits<const N: usize>(window: &[u8; WINDOW], wanted: [u8; N]) -> u64 {
    let (blocks, wanted) = (window.as_chunks().0, wanted.map(u8x16::splat));
    blocks.iter().rev().fold(0, |bits, block| bits << BLOCK | u64::from(block_bits(*block, &wanted)))
}

#[cold]
fn padded(text: &[u8], at: usize) -> [u8; BLOCK] {
    std::array::from_fn(|offset| text.get(at + offset).copied().unwrap_or(0))
}

/// The first of the wanted bytes in a span, or its end.
#[inline(always)]
pub(super) fn find<const N: usize>(text: &[u8], span: Range<usize>, wanted: [u8; N]) -> usize {
    Marks::new(text, span, wanted).next()
}
