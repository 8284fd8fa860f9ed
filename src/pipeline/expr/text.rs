//! Strings as JavaScript sees them: counted in UTF-16 units, and built in the arena up to a size.

use std::fmt;

use bumpalo::Bump;

pub const MAX_STRING_BYTES: usize = 16 << 20;

/// A string that is being built. One that grows too long comes to nothing rather than being cut short.
pub struct StringBuilder<'a>(Option<bumpalo::collections::String<'a>>);

impl<'a> StringBuilder<'a> {
    pub fn new(capacity: usize, arena: &'a Bump) -> Self {
        Self(Some(bumpalo::collections::String::with_capacity_in(capacity.min(MAX_STRING_BYTES), arena)))
    }

    pub fn push(&mut self, piece: &str) {
        match &mut self.0 {
            Some(text) if text.len() + piece.len() <= MAX_STRING_BYTES => text.push_str(piece),
            _ => self.0 = None,
        }
    }

    pub fn push_char(&mut self, c: char) {
        self.push(c.encode_utf8(&mut [0; 4]));
    }

    pub fn has_overflowed(&self) -> bool {
        self.0.is_none()
    }

    pub fn finish(self) -> Option<&'a str> {
        self.0.map(bumpalo::collections::String::into_bump_str)
    }
}

impl fmt::Write for StringBuilder<'_> {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.push(piece);
        Ok(())
    }
}

pub fn collect(chars: impl Iterator<Item = char>, arena: &Bump) -> Option<&str> {
    let mut out = StringBuilder::new(chars.size_hint().0, arena);
    chars.for_each(|c| out.push_char(c));
    out.finish()
}

pub fn is_space(c: char) -> bool {
    c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}')
}

pub fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// The byte offset of the first character that starts at or after UTF-16 `index`, and whether `index` itself
/// falls in the middle of a surrogate pair.
pub fn offset(text: &str, index: usize) -> (usize, bool) {
    let ascii_end = index.min(text.len());
    if text.as_bytes()[..ascii_end].is_ascii() {
        return (ascii_end, false);
    }
    let mut units = 0;
    for (at, c) in text.char_indices() {
        if units >= index {
            return (at, units > index);
        }
        units += c.len_utf16();
    }
    (text.len(), units > index)
}

/// UTF-16 units `start..end`. UTF-8 cannot hold half a surrogate pair, which so becomes U+FFFD.
pub fn slice<'a>(text: &'a str, start: usize, end: usize, arena: &'a Bump) -> Option<&'a str> {
    if start >= end {
        return Some("");
    }
    let (from, starts_in_pair) = offset(text, start);
    let (to, ends_in_pair) = offset(text, end);
    if !starts_in_pair && !ends_in_pair {
        return Some(&text[from..to]);
    }
    let whole = &text[from..if ends_in_pair { to - char::MAX.len_utf8() } else { to }];
    let half = |is_cut: bool| is_cut.then_some(char::REPLACEMENT_CHARACTER).into_iter();
    collect(half(starts_in_pair).chain(whole.chars()).chain(half(ends_in_pair)), arena)
}

/// Takes exactly `count` hexadecimal digits off the front of `rest`.
pub fn take_hex(rest: &mut &str, count: usize) -> Option<u32> {
    let (digits, after) = rest.split_at_checked(count)?;
    let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    *rest = after;
    Some(code)
}

/// Takes what follows a `\u` off the front of `rest`: `{1F600}`, `00e9`, or both halves of a surrogate pair.
pub fn take_unicode_escape(rest: &mut &str) -> Option<char> {
    if let Some(mut inner) = rest.strip_prefix('{') {
        let count = inner.find('}')?;
        let c = char::from_u32(take_hex(&mut inner, count)?)?;
        *rest = &inner[1..];
        return Some(c);
    }
    let first = take_hex(rest, 4)?;
    if let Some(mut after) = rest.strip_prefix("\\u")
        && let (0xd800..0xdc00, Some(second @ 0xdc00..0xe000)) = (first, take_hex(&mut after, 4))
    {
        *rest = after;
        return char::decode_utf16([first as u16, second as u16]).next()?.ok();
    }
    Some(char::from_u32(first).unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// The character that `\n` and its like stand for, in strings and regular expressions.
pub fn control_escape(letter: char) -> Option<char> {
    Some(match letter {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'b' => '\x08',
        'f' => '\x0c',
        'v' => '\x0b',
        '0' => '\0',
        _ => return None,
    })
}

pub fn take_char(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let c = chars.next()?;
    *rest = chars.as_str();
    Some(c)
}

/// Takes what follows a backslash off the front of `rest`.
pub fn take_escape(rest: &mut &str) -> Option<char> {
    match take_char(rest)? {
        'u' => take_unicode_escape(rest),
        'x' => char::from_u32(take_hex(rest, 2)?),
        other => Some(control_escape(other).unwrap_or(other)),
    }
}
