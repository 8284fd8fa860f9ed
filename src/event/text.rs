//! Values as spans, and the text that they point into.

use wide::u8x16;

/// As wide as the offsets beside it, so that a value has no padding to copy.
/// The order makes each question about a kind one comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Kind {
    #[default]
    Null,
    /// A time that the engine supplies. See [`Value::instant`].
    Instant,
    /// `true` or `false`.
    Bool,
    /// A JSON number, as written.
    Number,
    /// A valid JSON object or array, as written.
    Json,
    /// Text in the source, from a format that does not tell it from a number or a time.
    Untyped,
    /// Text that stands in the source as it is.
    Text,
    /// Text in the scratch buffer, because it had escapes or was worked out.
    Decoded,
    /// A JSON object or array that has been built in the scratch buffer.
    Built,
    /// A JSON number, `true` or `false` that a pipeline has put in the scratch buffer.
    Literal,
}

/// Kinds that follow each other.
#[derive(Clone, Copy)]
pub struct Kinds {
    first: u32,
    others: u32,
}

impl Kinds {
    const fn between(first: Kind, last: Kind) -> Self {
        Self { first: first as u32, others: last as u32 - first as u32 }
    }

    #[inline(always)]
    pub fn contains(self, kind: Kind) -> bool {
        (kind as u32).wrapping_sub(self.first) <= self.others
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value {
    pub start: u32,
    pub end: u32,
    pub kind: Kind,
}

impl Value {
    pub const NULL: Value = Value { start: 0, end: 0, kind: Kind::Null };

    pub fn new(kind: Kind, start: usize, end: usize) -> Self {
        debug_assert!(start <= end && u32::try_from(end).is_ok());
        Self { start: start as u32, end: end as u32, kind }
    }

    /// A time has no text to point at, so its ticks take the place of the span.
    pub fn instant(ticks: i64) -> Self {
        Self { start: ticks as u32, end: (ticks >> 32) as u32, kind: Kind::Instant }
    }

    pub fn ticks(self) -> i64 {
        debug_assert_eq!(self.kind, Kind::Instant);
        (i64::from(self.end) << 32) | i64::from(self.start)
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn is_in_source(self) -> bool {
        self.kind < Kind::Decoded
    }

    /// Whether its span spells it out.
    #[inline]
    pub fn is_written(self) -> bool {
        self.kind > Kind::Instant
    }

    pub fn is_text(self) -> bool {
        matches!(self.kind, Kind::Untyped | Kind::Text | Kind::Decoded)
    }
}

/// Everything that values point into. All of it is UTF-8.
#[derive(Clone, Copy, Default)]
pub struct Text<'a> {
    pub source: &'a [u8],
    pub decoded: &'a [u8],
    /// Where in `source` the four digits of each `\u` escape of half a surrogate pair stand, in order.
    pub lone_surrogates: &'a [u32],
}

impl<'a> Text<'a> {
    /// The buffer from the value's first byte on. Reading past the value lets copies have a fixed size.
    #[inline]
    pub fn onward(&self, value: Value) -> &'a [u8] {
        let buffer = if value.is_in_source() { self.source } else { self.decoded };
        &buffer[value.start as usize..]
    }

    /// The buffer that a written value is in, and the kinds of all that are written there.
    #[inline(always)]
    pub fn buffer_like(&self, value: Value) -> (&'a [u8], Kinds) {
        match value.is_in_source() {
            true => (self.source, Kinds::between(Kind::Bool, Kind::Text)),
            false => (self.decoded, Kinds::between(Kind::Decoded, Kind::Literal)),
        }
    }

    #[inline]
    pub fn bytes(&self, value: Value) -> &'a [u8] {
        &self.onward(value)[..value.len()]
    }

    /// Appends the value as JSON. Only text is rebuilt: the rest is copied from the source.
    pub fn write_json(&self, value: Value, out: &mut Vec<u8>) {
        if value.is_text() {
            return write_json_string(self.bytes(value), out);
        }
        if value.kind == Kind::Null {
            return out.extend_from_slice(b"null");
        }
        let copy_start = out.len();
        append_short(out, self.onward(value), value.len());
        if !value.is_in_source() {
            return;
        }
        let first = self.lone_surrogates.partition_point(|at| *at < value.start);
        for at in self.lone_surrogates[first..].iter().take_while(|at| **at < value.end) {
            out[copy_start + (at - value.start) as usize..][..4].copy_from_slice(b"fffd");
        }
    }
}

/// Appends the first `len` bytes of `onward`. Most cells are short, and a fixed copy beats a call to `memcpy`.
#[inline(always)]
pub fn append_short(out: &mut Vec<u8>, onward: &[u8], len: usize) {
    match onward.first_chunk::<32>() {
        Some(block) if len <= block.len() => {
            let end = out.len() + len;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&onward[..len]),
    }
}

/// The start of a text that is shorter than a fixed-size read, and then `fill`.
#[cold]
pub(crate) fn padded<const LEN: usize>(text: &[u8], fill: u8) -> [u8; LEN] {
    let (mut block, len) = ([fill; LEN], text.len().min(LEN));
    block[..len].copy_from_slice(&text[..len]);
    block
}

/// A bit for each byte that a JSON string cannot hold as it is: a quote, a backslash or a control character.
#[inline(always)]
pub(crate) fn json_specials(block: &[u8; 16]) -> u32 {
    let bytes = u8x16::from_array(*block);
    let controls = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
    (controls | bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
}

/// The length of the longest prefix in which no byte is special to a JSON string.
#[inline(always)]
pub(crate) fn json_plain_len(bytes: &[u8]) -> usize {
    let mut len = 0;
    while let Some(block) = bytes[len..].first_chunk() {
        let specials = json_specials(block);
        if specials != 0 {
            return len + specials.trailing_zeros() as usize;
        }
        len += block.len();
    }
    // The rest is usually plain too. Its two ends, which may overlap, cover it.
    let (rest, mut ends) = (&bytes[len..], [b' '; 16]);
    if let (Some(first), Some(last)) = (rest.first_chunk::<8>(), rest.last_chunk::<8>()) {
        ends.copy_from_slice([*first, *last].as_flattened());
    } else if let (Some(first), Some(last)) = (rest.first_chunk::<4>(), rest.last_chunk::<4>()) {
        ends[..8].copy_from_slice([*first, *last].as_flattened());
    }
    if rest.len() >= 4 && json_specials(&ends) == 0 {
        return bytes.len();
    }
    len + rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}

/// Appends UTF-8 text as a JSON string, quotes included.
pub fn write_json_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    loop {
        let plain = json_plain_len(text);
        out.extend_from_slice(&text[..plain]);
        match text.get(plain) {
            None => break,
            Some(b'\n') => out.extend_from_slice(b"\\n"),
            Some(b'\r') => out.extend_from_slice(b"\\r"),
            Some(b'\t') => out.extend_from_slice(b"\\t"),
            Some(&byte @ (b'"' | b'\\')) => out.extend_from_slice(&[b'\\', byte]),
            Some(control) => out.extend_from_slice(format!("\\u{control:04x}").as_bytes()),
        }
        text = &text[plain + 1..];
    }
    out.push(b'"');
}

/// Ends an object or an array whose items each end with a comma.
#[inline]
pub fn close_json(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}
