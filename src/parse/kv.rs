//! Key=value pairs, with spaces, tabs, commas, semicolons or bars between them.

use std::ops::Range;

use super::byte_search::{BLOCK, Marks};
use super::fault::Fault;
use super::name_prediction::Anchor;
use super::parsing::{Parsing, skip_spaces, untyped};
use super::quoted;
use super::syslog::Proof;
use crate::config::{Character, Parser};
use crate::event::{Datatype, Kind, Slot, Value};
use crate::limits;

const SEPARATORS: [u8; 5] = [b' ', b'\t', b',', b';', b'|'];

/// What a text turned out to hold.
#[derive(Default)]
pub(super) struct PairCounts {
    pub count: usize,
    /// How many words belong to no pair.
    pub strays: usize,
}

impl Parsing<'_> {
    pub(super) fn kv(&mut self, span: Range<usize>) -> Result<Datatype, Fault> {
        let start = self.syslog_header(span.clone(), Proof::Firm).unwrap_or(span.start);
        let header = self.first..self.event.fields.len();
        if self.pairs(start..span.end).count == 0 {
            return Err(Fault::Not("a line of key=value pairs"));
        }
        self.make_way(header, "syslog");
        Ok(Datatype::Kv)
    }

    pub(super) fn pairs(&mut self, span: Range<usize>) -> PairCounts {
        let (source, end, mut at) = (self.source, span.end, span.start);
        let (first, mut strays) = (self.event.fields.len(), 0);
        let mut anchor = Anchor::start_of(Slot::ROOT);
        let mut line = PairLine { text: &source[..end], parser: self.parser, separator: None };
        let is_plain = self.parser.allowed_value_chars.is_empty();
        while at < end {
            let predicted = self.cache.pairs.follow(anchor, source, at).filter(|(_, start)| *start <= end);
            let Some((slot, start)) = predicted.or_else(|| self.look_up_key(at..end, anchor, &mut strays))
            else {
                break;
            };
            let value;
            (value, at) = if matches!(line.text.get(start), Some(b'"' | b'\'')) {
                // A line that was cut short has no closing quote.
                quoted::read::<BLOCK>(source, start..end, false, &mut self.store().scratch, may_follow_quote)
                    .unwrap_or((Value::new(Kind::Text, start + 1, end), end))
            } else {
                let mut marks = Marks::<_>::new(source, start..end, SEPARATORS);
                let mut stop = marks.next();
                if !(is_plain && line.separator == Some(b' ') && line.text.get(stop) == Some(&b' ')) {
                    while stop < end && !line.ends_value(stop) {
                        stop = marks.next();
                    }
                    stop = start + source[start..stop].trim_ascii_end().len();
                }
                (untyped(start..stop), stop)
            };
            if line.separator.is_none() {
                line.separator = line.text.get(at).copied();
            }
            self.push(slot, value);
            anchor = Anchor::after(slot);
        }
        PairCounts { count: self.event.fields.len() - first, strays }
    }

    /// Finds the next key the slow way, and remembers what led to it. Also returns where its value starts.
    #[inline(never)]
    fn look_up_key(
        &mut self,
        span: Range<usize>,
        anchor: Anchor,
        strays: &mut usize,
    ) -> Option<(Slot, usize)> {
        let (text, strays_before, mut at) = (&self.source[..span.end], *strays, span.start);
        let (key, start) = loop {
            at += text[at..].iter().position(|byte| !SEPARATORS.contains(byte))?;
            match key_at(text, at, self.parser) {
                Ok(found) => break found,
                Err(stop) => {
                    *strays += usize::from(at == span.start || SEPARATORS.contains(&text[at - 1]));
                    at = stop.max(at + 1);
                }
            }
        };
        let name = &mut self.cache.draft;
        name.clear();
        if self.parser.clean_fields {
            let is_continuation = |byte: &u8| byte & 0xc0 == 0x80;
            let characters = key.iter().filter(|byte| !is_continuation(byte));
            name.extend(characters.map(|byte| if byte.is_ascii_alphanumeric() { *byte } else { b'_' }));
        } else {
            name.extend_from_slice(key);
        }
        let slot = self.scanner.store.names.slot(Slot::ROOT, name);
        if *strays == strays_before {
            self.cache.pairs.learn(anchor, self.source, span.start..start, slot);
        }
        Some((slot, start))
    }
}

struct PairLine<'a> {
    text: &'a [u8],
    parser: &'a Parser,
    /// What came after the first pair.
    separator: Option<u8>,
}

impl PairLine<'_> {
    /// Whether the separator at `at` ends a value that has no quotes, or is part of it.
    #[inline(never)]
    fn ends_value(&self, at: usize) -> bool {
        let byte = self.text[at];
        let is_allowed = self.parser.allowed_value_chars.contains(&Character(Some(byte)));
        let is_own = self.separator.is_none_or(|separator| separator == byte);
        let pair_follows = |next| next == self.text.len() || key_at(self.text, next, self.parser).is_ok();
        match byte {
            b' ' => is_own && !is_allowed || pair_follows(at + 1),
            _ if is_allowed => false,
            b'\t' => true,
            b',' if self.separator == Some(b' ') && self.text.get(at + 1) == Some(&b' ') => true,
            _ => (is_own || byte == b',') && pair_follows(skip_spaces(self.text, at + 1)),
        }
    }
}

#[inline(always)]
fn may_follow_quote(rest: &[u8]) -> bool {
    // JSON is often put in quotes with none of its own escaped.
    matches!(rest[0], b' ' | b'\t' | b',' | b';' | b'|' | b']' | b')') && !rest.starts_with(b",\"")
}

/// The key at `start` and the position after its `=`, or else how far what looked like one goes.
pub(super) fn key_at<'a>(text: &'a [u8], start: usize, parser: &Parser) -> Result<(&'a [u8], usize), usize> {
    let window = &text[start..text.len().min(start + limits::KEY_BYTES + 1)];
    if let [b'"', inside @ ..] = window {
        return match memchr::memchr(b'"', inside) {
            Some(len @ 1..) if inside.get(len + 1) == Some(&b'=') => Ok((&inside[..len], start + len + 3)),
            _ => Err(start),
        };
    }
    let mut is_in_brackets = false;
    let is_outside = |(index, byte): &(usize, &u8)| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'.' | b'@' | b'$' | b'/' | 0x80.. => false,
        _ if parser.allowed_key_chars.contains(&Character(Some(**byte))) => false,
        b'(' | b'[' if *index > 0 => std::mem::replace(&mut is_in_brackets, true),
        b')' | b']' => !std::mem::take(&mut is_in_brackets),
        _ => true,
    };
    match window.iter().enumerate().find(is_outside) {
        Some((len @ 1.., b'=')) if !is_in_brackets => Ok((&window[..len], start + len + 1)),
        Some((len, _)) => Err(start + len),
        // The rest of a word that is too long is no key either.
        None => Err(start + text[start..].iter().take_while(|byte| !SEPARATORS.contains(byte)).count()),
    }
}
