//! The ways in which formats spell the characters that a value cannot hold as they are. A mask resolves them to
//! see a value, and writes its replacement in the same way.

use std::fmt::Write;

use crate::parse::xml::{CDATA_END, CDATA_START, read_reference};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Escaping {
    None,
    JsonString,
    /// A number, `true` or `false`, which needs quotes once it is anything else.
    JsonLiteral,
    Xml,
    /// A value of a CEF extension.
    Cef,
    /// `escape` stands before the bytes of `before`, and `doubled` stands twice.
    Marked {
        escape: Option<u8>,
        before: [u8; 3],
        doubled: Option<u8>,
    },
    /// A cell with no quotes, which needs them once it holds a delimiter, a quote or a line break.
    Cell {
        delimiter: u8,
        quote: u8,
    },
    /// The format is not known, so whatever looks like an escape may be one.
    Unknown,
}

impl Escaping {
    pub const fn backslash(before: [u8; 3]) -> Self {
        Self::Marked { escape: Some(b'\\'), before, doubled: None }
    }

    /// Each escape in `text`: where it starts, its length and its character. The marks around CDATA have none.
    pub fn escapes(self, text: &str) -> impl Iterator<Item = (usize, usize, Option<char>)> {
        let (first, second) = match self {
            Self::None | Self::JsonLiteral | Self::Cell { .. } => (None, None),
            Self::JsonString | Self::Cef => (Some(b'\\'), None),
            Self::Xml => (Some(b'&'), Some(b'<')),
            Self::Marked { escape, doubled, .. } => (escape.or(doubled), doubled),
            Self::Unknown => (Some(b'\\'), Some(b'"')),
        };
        let (text, mut at, mut is_in_cdata) = (text.as_bytes(), 0, false);
        std::iter::from_fn(move || {
            if std::mem::take(&mut is_in_cdata) {
                let start = at + memchr::memmem::find(&text[at..], CDATA_END.as_bytes())?;
                at = start + CDATA_END.len();
                return Some((start, CDATA_END.len(), None));
            }
            loop {
                let start = at + memchr::memchr2(first?, second.or(first)?, &text[at..])?;
                if self == Self::Xml && text[start..].starts_with(CDATA_START.as_bytes()) {
                    (at, is_in_cdata) = (start + CDATA_START.len(), true);
                    return Some((start, CDATA_START.len(), None));
                }
                let escape = self.read(&text[start..]);
                at = start + escape.map_or(1, |(len, _)| len);
                if let Some((len, character)) = escape {
                    return Some((start, len, Some(character)));
                }
            }
        })
    }

    fn read(self, text: &[u8]) -> Option<(usize, char)> {
        let [first, second, ..] = *text else { return None };
        let character = match (self, second) {
            (Self::Xml, _) => return (first == b'&').then(|| read_reference(text))?,
            (Self::Marked { escape, before, doubled }, _) => {
                let is_escaped = Some(first) == escape && before.contains(&second);
                (is_escaped || Some(first) == doubled && first == second).then_some(second)?
            }
            (Self::Unknown, _) if first == b'"' => (second == b'"').then_some(second)?,
            (_, b'n') => b'\n',
            (_, b'r') => b'\r',
            (Self::Cef, _) => b"=\\|".contains(&second).then_some(second)?,
            (_, b'u') => return read_unicode_escape(text),
            (_, b't') => b'\t',
            (_, b'b') => 0x08,
            (_, b'f') => 0x0c,
            _ => second.is_ascii_punctuation().then_some(second)?,
        };
        Some((2, character.into()))
    }

    pub fn decode(self, text: &str, out: &mut String) {
        let mut copied = 0;
        for (start, len, character) in self.escapes(text) {
            out.push_str(&text[copied..start]);
            out.extend(character);
            copied = start + len;
        }
        out.push_str(&text[copied..]);
    }

    pub fn encode(self, text: &str, out: &mut String) {
        for character in text.chars() {
            let byte = u8::try_from(character).ok();
            match (self, character) {
                (Self::JsonString | Self::Cef, '\n') => out.push_str("\\n"),
                (Self::JsonString | Self::Cef, '\r') => out.push_str("\\r"),
                (Self::JsonString, '"' | '\\') | (Self::Cef, '=' | '\\') => out.extend(['\\', character]),
                (Self::JsonString, ..' ') => _ = write!(out, "\\u{:04x}", u32::from(character)),
                (Self::Xml, '&') => out.push_str("&amp;"),
                (Self::Xml, '<') => out.push_str("&lt;"),
                (Self::Xml, '>') => out.push_str("&gt;"),
                (Self::Xml, '"') => out.push_str("&quot;"),
                (Self::Xml, '\'') => out.push_str("&apos;"),
                (Self::Marked { doubled: Some(doubled), .. }, _) if byte == Some(doubled) => {
                    out.extend([character; 2]);
                }
                (Self::Marked { escape: Some(escape), before, .. }, _)
                    if byte.is_some_and(|byte| before.contains(&byte)) =>
                {
                    out.extend([escape.into(), character]);
                }
                _ => out.push(character),
            }
        }
    }

    /// If a value with no quotes cannot be `text`: the quote that it needs, and how it is spelt inside them.
    pub fn quoting(self, text: &str) -> Option<(char, Self)> {
        match self {
            Self::JsonLiteral => {
                let is_numeric = |byte: u8| byte.is_ascii_digit() || b"-+.eE".contains(&byte);
                let is_number = text.bytes().all(is_numeric) && text.parse::<serde_json::Number>().is_ok();
                (!is_number).then_some(('"', Self::JsonString))
            }
            Self::Cell { delimiter, quote } => {
                let quoted = Self::Marked { escape: None, before: [quote; 3], doubled: Some(quote) };
                let is_special = |byte| [delimiter, quote, b'\n', b'\r'].contains(&byte);
                text.bytes().any(is_special).then_some((quote.into(), quoted))
            }
            _ => None,
        }
    }
}

/// `\uXXXX`, or a pair of them. Half a pair is U+FFFD, as it is to the JSON parser.
fn read_unicode_escape(text: &[u8]) -> Option<(usize, char)> {
    let digits = |at: usize| str::from_utf8(text.get(at..at + 6)?.strip_prefix(b"\\u")?).ok();
    let unit = |at: usize| u16::from_str_radix(digits(at)?, 16).ok();
    let character = char::decode_utf16([Some(unit(0)?), unit(6)].into_iter().flatten()).next()?;
    Some(character.map_or((6, char::REPLACEMENT_CHARACTER), |found| (6 * found.len_utf16(), found)))
}
