//! Finds the values of regular rows, 64 bytes at a time. In such a row quotes stand only round whole values or
//! doubled inside them, and there is no escape and no quoted line break.

use std::ops::Range;

use crate::event::{Field, Scratch, Value, padded};
use crate::parse::byte_search::{Marks, WINDOW, bits, find};

/// A bit for each byte of a window.
pub(super) struct Window {
    /// The delimiters and line breaks outside quotes.
    pub ends: u64,
    pub line_breaks: u64,
    pub quotes: u64,
    /// The second of two quotes that stand for one.
    pub doubled: u64,
    /// From the first of these on, the other bits mean nothing.
    pub irregular: u64,
}

pub(super) struct Windows {
    delimiter: u8,
    quote: Option<u8>,
    escape: Option<u8>,
    /// What the last window ended in. The first is all ones or all zeros, and the others one or zero.
    in_quotes: u64,
    after_end: u64,
    after_close: u64,
}

impl Windows {
    /// At the start of a row.
    #[inline(always)]
    pub fn new(delimiter: u8, quote: Option<u8>, escape: Option<u8>) -> Self {
        Self { delimiter, quote, escape, in_quotes: 0, after_end: 1, after_close: 0 }
    }

    /// Reads the window at `at`, which follows the last. Past the end of the text there are line breaks.
    #[inline(always)]
    pub fn read(&mut self, text: &[u8], at: usize) -> Window {
        let padding;
        let window = match text[at..].first_chunk() {
            Some(window) => window,
            None => {
                padding = padded(&text[at..], b'\n');
                &padding
            }
        };
        let (line_breaks, delimiters) = (bits(window, [b'\n', b'\r']), bits(window, [self.delimiter]));
        let [quotes, escapes] =
            [self.quote, self.escape].map(|byte| byte.map_or(0, |byte| bits(window, [byte])));
        if quotes | self.in_quotes | self.after_close == 0 {
            let ends = delimiters | line_breaks;
            self.after_end = ends >> 63;
            return Window { ends, line_breaks, quotes, doubled: 0, irregular: escapes };
        }
        // Each bit becomes the parity of the quotes up to it.
        let inside =
            self.in_quotes ^ [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ bits << shift);
        let (opens, closes, ends) = (quotes & inside, quotes & !inside, (delimiters | line_breaks) & !inside);
        let (after_end, after_close) = (ends << 1 | self.after_end, closes << 1 | self.after_close);
        (self.in_quotes, self.after_end, self.after_close) =
            ((inside >> 63).wrapping_neg(), ends >> 63, closes >> 63);
        let stray_quotes = opens & !(after_end | after_close) | after_close & !(ends | opens);
        Window {
            ends,
            line_breaks,
            quotes,
            doubled: opens & after_close,
            irregular: stray_quotes | line_breaks & inside | escapes,
        }
    }
}

/// Takes the quotes off a row's values. `doubled` runs from the first doubled quote to the last.
pub(super) fn unquote(
    text: &[u8],
    quote: u8,
    doubled: Range<usize>,
    scratch: &mut Scratch,
    values: &mut [Field],
) {
    for Field { value, .. } in values {
        let (start, end) = (value.start as usize, value.end as usize);
        if start < doubled.end && end > doubled.start && find(text, start + 1..end, [quote]) + 1 < end {
            *value = add_undoubled(text, start + 1..end - 1, quote, scratch);
        } else {
            let quotes = u32::from(text.get(start) == Some(&quote));
            (value.start, value.end) = (value.start + quotes, value.end - quotes);
        }
    }
}

/// Makes a value of a span in which every quote is doubled.
#[inline(never)]
fn add_undoubled(text: &[u8], span: Range<usize>, quote: u8, scratch: &mut Scratch) -> Value {
    scratch.note_spelling(&text[span.clone()]);
    let (first, mut from) = (scratch.used, span.start);
    let mut quotes = Marks::<_, WINDOW>::new(text, span.clone(), [quote]);
    while from < span.end {
        quotes.next();
        let second = quotes.next();
        scratch.push_short(&text[from..], second - from);
        from = second + 1;
    }
    scratch.since(first)
}
