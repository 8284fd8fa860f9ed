//! Finds where a CEF or LEEF record starts. A syslog header ends there, and `auto` knows the format by it.

use std::ops::Range;

use crate::event::Datatype;

/// No signature is longer than `LEEF: 2.0|`, give or take a digit.
const SIGNATURE_BYTES: usize = 12;

/// The `CEF:0|` or `LEEF:1.0|` that starts a record.
pub(super) struct Signature {
    pub format: Datatype,
    pub span: Range<usize>,
}

impl Signature {
    /// Looks before the first bar in `span`.
    #[inline]
    pub fn find(source: &[u8], span: Range<usize>) -> Option<Self> {
        let text = &source[span.clone()];
        let bar = memchr::memchr(b'|', text)?;
        let colon = text[..bar].iter().rposition(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b' '))?;
        let (format, start) = match &text[..=colon] {
            [before @ .., b'C', b'E', b'F', b':'] => (Datatype::Cef, before.len()),
            [before @ .., b'L', b'E', b'E', b'F', b':'] => (Datatype::Leef, before.len()),
            _ => return None,
        };
        text[bar - 1]
            .is_ascii_digit()
            .then(|| Self { format, span: span.start + start..span.start + bar + 1 })
    }

    #[inline]
    pub fn starts(text: &[u8]) -> bool {
        matches!(text, [b'C' | b'L', ..])
            && (text.starts_with(b"CEF:") || text.starts_with(b"LEEF:"))
            && Self::find(text, 0..text.len().min(SIGNATURE_BYTES)).is_some()
    }
}
