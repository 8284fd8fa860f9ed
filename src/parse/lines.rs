//! Plain text, a record a line.

use std::ops::Range;

pub const BOM: &[u8] = "\u{feff}".as_bytes();

/// The first line from `start` on that is not blank, without its ending.
#[inline]
pub fn next(text: &[u8], mut start: usize) -> Option<Range<usize>> {
    loop {
        let rest = text.get(start..)?;
        let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
        if !line.trim_ascii_start().is_empty() {
            return Some(start..start + line.strip_suffix(b"\r").unwrap_or(line).len());
        }
        start += line.len() + 1;
    }
}

/// All such lines.
pub fn spans(text: &[u8], start: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(next(text, start), |line| next(text, line.end + 1))
}

/// The length of the lines that have ended.
pub fn whole_len(text: &[u8]) -> usize {
    memchr::memrchr(b'\n', text).map_or(0, |line_break| line_break + 1)
}

/// Where the last line that is not blank ends.
pub fn end_of_last(text: &[u8]) -> usize {
    let end = text.trim_ascii_end().len();
    end + memchr::memchr2(b'\n', b'\r', &text[end..]).unwrap_or(text.len() - end)
}

/// Whether a stream that starts like this ends its lines with a bare CR. `None` if it takes more text to tell.
/// Where lines end with LF, a CR among them is text.
pub fn end_with_cr(text: &[u8], has_ended: bool) -> Option<bool> {
    let first_break = memchr::memchr2(b'\n', b'\r', text)?;
    match memchr::memchr(b'\n', &text[first_break..]).map(|len| first_break + len) {
        // An editor may have added it.
        Some(lf) if has_ended && lf + 1 == text.len() => {
            Some(text[first_break..lf].trim_ascii().contains(&b'\r'))
        }
        Some(_) => Some(false),
        None => (has_ended || first_break + 1 < text.len()).then_some(true),
    }
}

/// Turns each bare CR into LF.
pub fn replace_cr(text: &mut [u8]) {
    let mut at = 0;
    while let Some(len) = memchr::memchr(b'\r', &text[at..]) {
        at += len + 1;
        if text.get(at) != Some(&b'\n') {
            text[at - 1] = b'\n';
        }
    }
}
