//! Finds the markup in a text. It never fails: what is wrong is a kind of tag, so that framing can step over it.

use std::ops::Range;

use memchr::{memchr, memmem};
use quick_xml::events::attributes::Attributes;
use quick_xml::parser::{ElementParser, Parser};

pub const CDATA_START: &str = "<![CDATA[";
pub const CDATA_END: &str = "]]>";
const DOCTYPE: &[u8] = b"<!DOCTYPE";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TagKind {
    Start,
    Empty,
    End,
    Cdata,
    /// The XML declaration, or a document type.
    Declaration,
    /// A comment or a processing instruction.
    Aside,
    /// A `<` that starts no markup.
    Stray,
    /// Markup that the text ends in. Like a stray one, it covers only its `<`.
    Unclosed,
}

#[derive(Clone, Copy)]
pub struct Tag {
    pub kind: TagKind,
    pub start: usize,
    pub end: usize,
    name_end: usize,
}

impl Tag {
    pub fn opens(self) -> bool {
        matches!(self.kind, TagKind::Start | TagKind::Empty)
    }

    /// Of an element's tag.
    pub fn name_span(self) -> Range<usize> {
        self.start + 1 + usize::from(self.kind == TagKind::End)..self.name_end
    }

    pub fn name(self, text: &[u8]) -> &[u8] {
        &text[self.name_span()]
    }

    /// Of a tag that opens an element. Repeated ones are let through.
    pub fn attributes(self, text: &[u8]) -> Attributes<'_> {
        let written = &text[self.name_end..self.end - 1 - usize::from(self.kind == TagKind::Empty)];
        let mut attributes = Attributes::new(str::from_utf8(written).unwrap_or_default(), 0);
        attributes.with_checks(false);
        attributes
    }

    pub fn has_attributes(self, text: &[u8]) -> bool {
        self.opens() && text[self.name_end..self.end].contains(&b'=')
    }

    pub fn has_namespace(self, text: &[u8]) -> bool {
        self.opens() && text[self.name_end..self.end].windows(5).any(|word| word == b"xmlns")
    }
}

pub struct Tags<'a> {
    pub text: &'a [u8],
    /// For each kind of section, a place from which its end does not come. It keeps the search linear.
    endless_from: [usize; 4],
}

impl<'a> Tags<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, endless_from: [usize::MAX; _] }
    }

    #[inline]
    pub fn next(&mut self, from: usize) -> Option<Tag> {
        let rest = &self.text[from..];
        Some(self.at(from + if rest.starts_with(b"<") { 0 } else { memchr(b'<', rest)? }))
    }

    /// The tag at `at`, if one starts right there.
    pub fn starting_at(&mut self, at: usize) -> Option<Tag> {
        self.text[at..].starts_with(b"<").then(|| self.at(at))
    }

    /// Steps over space, declarations and comments.
    pub fn skip_prolog(&mut self, mut at: usize) -> usize {
        loop {
            at = skip_space(self.text, at);
            match self.starting_at(at) {
                Some(tag) if matches!(tag.kind, TagKind::Declaration | TagKind::Aside) => at = tag.end,
                _ => return at,
            }
        }
    }

    #[inline]
    fn at(&mut self, start: usize) -> Tag {
        let text = self.text;
        let is_end = text.get(start + 1) == Some(&b'/');
        let name_start = start + 1 + usize::from(is_end);
        let name_end = name_start + name_len(&text[name_start..]);
        let (kind, end) = match text.get(name_end) {
            None => (TagKind::Unclosed, start + 1),
            Some(b'!' | b'?') if name_end == start + 1 => self.section(start),
            _ if name_end == name_start => (TagKind::Stray, start + 1),
            Some(b'>') => (if is_end { TagKind::End } else { TagKind::Start }, name_end + 1),
            Some(b' ' | b'\t' | b'\r' | b'\n' | b'/') => {
                // No attribute holds a `<`, so a quote that is not closed costs only its own tag.
                let rest = &text[name_end..];
                let limit = memchr(b'<', rest);
                match ElementParser::default().feed(&rest[..limit.unwrap_or(rest.len())]) {
                    Some(len) if is_end && rest[..len].trim_ascii().is_empty() => {
                        (TagKind::End, name_end + len + 1)
                    }
                    Some(len) if !is_end && rest[len - 1] == b'/' => (TagKind::Empty, name_end + len + 1),
                    Some(len) if !is_end => (TagKind::Start, name_end + len + 1),
                    None if limit.is_none() => (TagKind::Unclosed, start + 1),
                    _ => (TagKind::Stray, start + 1),
                }
            }
            Some(_) => (TagKind::Stray, start + 1),
        };
        Tag { kind, start, end, name_end }
    }

    /// Markup that starts with `<!` or `<?`.
    #[inline(never)]
    fn section(&mut self, start: usize) -> (TagKind, usize) {
        let rest = &self.text[start..];
        let (kind, index, ending) = match rest {
            [_, b'?', b'x', b'm', b'l', ..=b' ', ..] => (TagKind::Declaration, 0, "?>"),
            [_, b'?', ..] => (TagKind::Aside, 0, "?>"),
            [_, _, b'-', b'-', ..] => (TagKind::Aside, 1, "-->"),
            _ if rest.starts_with(CDATA_START.as_bytes()) => (TagKind::Cdata, 2, CDATA_END),
            _ if rest.starts_with(DOCTYPE) => match memchr::memchr3(b'>', b'[', b'<', &rest[1..]) {
                Some(len) if rest[1 + len] == b'>' => return (TagKind::Declaration, start + len + 2),
                Some(len) if rest[1 + len] == b'<' => return (TagKind::Stray, start + 1),
                _ => (TagKind::Declaration, 3, "]>"),
            },
            _ if [CDATA_START.as_bytes(), DOCTYPE, b"<!--"].iter().any(|whole| whole.starts_with(rest)) => {
                return (TagKind::Unclosed, start + 1);
            }
            _ => return (TagKind::Stray, start + 1),
        };
        let endless_from = &mut self.endless_from[index];
        match (start < *endless_from).then(|| memmem::find(&rest[2..], ending.as_bytes())).flatten() {
            Some(len) => (kind, start + 2 + len + ending.len()),
            None => {
                *endless_from = start.min(*endless_from);
                (TagKind::Unclosed, start + 1)
            }
        }
    }
}

#[inline]
pub fn name_len(text: &[u8]) -> usize {
    const IS_IN_NAME: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte < 0x80 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | b'.' | b'-');
            byte += 1;
        }
        table
    };
    match text.first() {
        Some(b'-'..=b':') => 0,
        _ => text.iter().take_while(|byte| IS_IN_NAME[usize::from(**byte)]).count(),
    }
}

/// Without its namespace's prefix.
pub fn local(name: &[u8]) -> &[u8] {
    name.rsplit(|byte| *byte == b':').next().unwrap_or(name)
}

/// Whether an attribute only declares a namespace.
pub fn is_namespace(name: &[u8]) -> bool {
    matches!(name.strip_prefix(b"xmlns"), Some([] | [b':', ..]))
}

/// Without the space or NUL that senders add, or a line ending as rsyslog spells it in octal.
pub fn trim_end(mut text: &[u8]) -> &[u8] {
    loop {
        match text.trim_ascii_end() {
            [start @ .., 0] | [start @ .., b'#', b'0', b'1', b'2' | b'5'] => text = start,
            trimmed => return trimmed,
        }
    }
}

pub fn skip_space(text: &[u8], at: usize) -> usize {
    text.len() - text[at..].trim_ascii_start().len()
}

/// The first byte from `at` on that is no space or tab.
pub fn next_in_line(text: &[u8], at: usize) -> Option<u8> {
    text[at..].iter().copied().find(|byte| !matches!(byte, b' ' | b'\t'))
}

pub fn ends_line(text: &[u8], at: usize) -> bool {
    matches!(next_in_line(text, at), None | Some(b'\r' | b'\n'))
}
