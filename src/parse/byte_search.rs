//! Finds the few bytes that mean something to a format, sixteen or more at a time.

use std::ops::Range;

use wide::u8x16;

use crate::event::padded;

pub(super) const BLOCK: usize = 16;
pub(super) const WINDOW: usize = 64;

/// The positions of the wanted bytes in a span. One block of `BYTES` often serves several.
pub(super) struct Marks<'a, const N: usize, const BYTES: usize = BLOCK> {
    text: &'a [u8],
    wanted: [u8x16; N],
    end: usize,
    block: usize,
    /// Those in the block that have not been given out.
    bits: u64,
}

impl<'a, const N: usize, const BYTES: usize> Marks<'a, N, BYTES> {
    #[inline(always)]
    pub fn new(text: &'a [u8], span: Range<usize>, wanted: [u8; N]) -> Self {
        let mut marks = Self { text, wanted: wanted.map(u8x16::splat), end: span.end, block: 0, bits: 0 };
        marks.seek(span.start);
        marks
    }

    #[inline(always)]
    pub fn seek(&mut self, at: usize) {
        let block: [u8; BYTES] = match self.text.get(at..at + BYTES).and_then(<[u8]>::first_chunk) {
            Some(block) => *block,
            None => padded(self.text.get(at..).unwrap_or_default(), 0),
        };
        (self.block, self.bits) = (at, all_bits(&block, &self.wanted));
    }

    /// The next position, or the end of the span.
    #[inline(always)]
    pub fn next(&mut self) -> usize {
        while self.bits == 0 {
            if self.block + BYTES >= self.end {
                return self.end;
            }
            self.seek(self.block + BYTES);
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
    all_bits(window, &wanted.map(u8x16::splat))
}

#[inline(always)]
fn all_bits(bytes: &[u8], wanted: &[u8x16]) -> u64 {
    let mut bits = 0;
    for (index, block) in bytes.as_chunks().0.iter().enumerate() {
        bits |= u64::from(block_bits(*block, wanted)) << (BLOCK * index);
    }
    bits
}

/// The first of the wanted bytes in a span, or its end.
#[inline(always)]
pub(super) fn find<const N: usize>(text: &[u8], span: Range<usize>, wanted: [u8; N]) -> usize {
    Marks::<N>::new(text, span, wanted).next()
}

/// The same where it is likely to be up to 32 bytes away. A guess at each block would often be wrong.
#[inline(always)]
pub(super) fn find_further<const N: usize>(text: &[u8], span: Range<usize>, wanted: [u8; N]) -> usize {
    Marks::<N, { 2 * BLOCK }>::new(text, span, wanted).next()
}
