//! Quoted values within a line, as programs write them and not only as they should.

use std::ops::Range;

use super::byte_search::Marks;
use crate::event::{Kind, Scratch, Value};

/// Reads the value whose opening quote starts `span`, and also returns the position after its closing one.
/// A quote closes it only if `may_follow` accepts the rest of the span. With `doubles`, two quotes stand for one.
/// It looks at `BYTES` at a time, which should suit the length of such values.
#[inline(always)]
pub(super) fn read<const BYTES: usize>(
    source: &[u8],
    span: Range<usize>,
    doubles: bool,
    scratch: &mut Scratch,
    may_follow: impl Fn(&[u8]) -> bool,
) -> Option<(Value, usize)> {
    let (text, quote, start) = (&source[..span.end], source[span.start], span.start + 1);
    let mut marks = Marks::<_, BYTES>::new(source, start..span.end, [quote, b'\\']);
    let closes = |at: usize| at + 1 == text.len() || may_follow(&text[at + 1..]);
    // `"C:\logs\"` ends in what looks like an escape. That shows only when no later quote fits.
    let (mut escaped_close, mut has_escapes) = (None, false);
    let close = loop {
        let at = marks.next();
        match text[at..] {
            [] => break escaped_close?,
            [b'\\', next, ..] if next == quote || next == b'\\' => {
                if next == quote && closes(at + 1) {
                    escaped_close = Some(at + 1);
                }
                has_escapes = true;
                marks.next();
            }
            [b'\\', ..] => {}
            _ if closes(at) => break at,
            [_, next, ..] if doubles && next == quote => {
                has_escapes = true;
                marks.next();
            }
            _ => {
                if let Some(close) = escaped_close {
                    break close;
                }
            }
        }
    };
    let value = if has_escapes {
        unescape(&text[start..close], quote, doubles, scratch)
    } else {
        Value::new(Kind::Text, start, close)
    };
    Some((value, close + 1))
}

/// A writer that has left one backslash bare escapes none, so `\\host\share` keeps all three.
#[inline(never)]
fn unescape(text: &[u8], quote: u8, doubles: bool, scratch: &mut Scratch) -> Value {
    let mut bytes = text.iter();
    let mut escapes_backslashes = true;
    while bytes.any(|byte| *byte == b'\\') {
        escapes_backslashes &= bytes.next().is_some_and(|next| *next == quote || *next == b'\\');
    }
    scratch.add_unescaped(text, |first, second| match (first, second) {
        (b'\\', b'\\') if escapes_backslashes => Some(b'\\'),
        _ => (second == quote && (first == b'\\' || doubles && first == quote)).then_some(quote),
    })
}
