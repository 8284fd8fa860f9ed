//! Key=value pairs, with spaces, tabs, commas, semicolons or bars between them.

use std::ops::Range;

use super::byte_search::{BLOCK, Marks};
use super::fault::Fault;
use super::name_prediction::Anchor;
use super::parsing::{Parsing, skip_spaces, untyped};
use super::quoted;
use super::syslog::Proof;
use crate::config::{Character, Parser};
use crate::event::{Datatype, Field, Kind, Slot, Value};
use crate::limits;

/// Stands between the pairs that the kernel wrote and those that auditd has added.
const GROUP_SEPARATOR: u8 = 0x1d;
const SEPARATORS: [u8; 6] = [b' ', b'\t', b',', b';', b'|', GROUP_SEPARATOR];
const AUDIT: &[u8] = b"audit(";
/// What the parts of a name in a directory or a certificate are called.
const NAME_ATTRIBUTES: [&str; 10] = ["cn", "ou", "dc", "o", "uid", "c", "l", "st", "e", "emailAddress"];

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
        let first = self.event.fields.len();
        let counts = self.read_pairs(span.clone());
        // `node`, `type` and `msg`.
        let is_audit = |field: &Field| self.source.get(field.value.start as usize..).is_some_and(is_audit_id);
        if let Some(index) = self.event.fields[first..].iter().take(3).position(is_audit) {
            self.audit_record(first + index, span.end);
        }
        self.number_repeats(first);
        counts
    }

    /// Reads `msg=audit(1797242400.234:881):`, and the pairs that a program has put in a second `msg`.
    #[inline(never)]
    fn audit_record(&mut self, index: usize, end: usize) {
        let Field { slot, value: id } = self.event.fields[index];
        let text = self.scanner.text(self.source).bytes(id);
        let find = |wanted: u8| text.iter().position(|byte| *byte == wanted);
        let Some((colon, close)) = find(b':').zip(find(b')')).filter(|(colon, close)| colon < close) else {
            return;
        };
        let has_more = !matches!(text[close + 1..], [] | [b':']);
        let time = id.part(Kind::TimeText, AUDIT.len(), colon);
        let parts = [("timestamp", time), ("serial", id.part(Kind::LongText, colon + 1, close))];
        self.event.stamp = Some(time);
        let rest = &self.source[id.end as usize..end];
        let inner = memchr::memmem::find(rest, b" msg='").map(|at| id.end as usize + at + " msg='".len());
        if !has_more && self.event.fields[index + 1..].iter().any(|field| field.slot == slot) {
            self.event.fields.remove(index);
        }
        for (name, value) in parts {
            let slot = self.slot(name.as_bytes());
            self.push(slot, value);
        }
        if let Some(start) = inner {
            let len = memchr::memrchr(b'\'', &self.source[start..end]).unwrap_or(end - start);
            self.read_pairs(start..start + len);
        }
    }

    fn read_pairs(&mut self, span: Range<usize>) -> PairCounts {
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
                    while stop < end && !line.ends_value(start, stop) {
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
    /// Whether the separator at `at` ends the value from `start`, which has no quotes, or is part of it.
    #[inline(never)]
    fn ends_value(&self, start: usize, at: usize) -> bool {
        let byte = self.text[at];
        let is_allowed = self.parser.allowed_value_chars.contains(&Character(Some(byte)));
        let is_own = self.separator.is_none_or(|separator| separator == byte);
        let pair_follows = |next| next == self.text.len() || key_at(self.text, next, self.parser).is_ok();
        match byte {
            b' ' => is_own && !is_allowed || pair_follows(at + 1),
            _ if is_allowed => false,
            b'\t' | GROUP_SEPARATOR => true,
            b',' if self.has_name_attribute(start)
                && self.has_name_attribute(skip_spaces(self.text, at + 1)) =>
            {
                false
            }
            b',' if self.separator == Some(b' ') && self.text.get(at + 1) == Some(&b' ') => true,
            _ => (is_own || byte == b',') && pair_follows(skip_spaces(self.text, at + 1)),
        }
    }

    /// As at each part of `CN=Kim,OU=Staff`.
    fn has_name_attribute(&self, at: usize) -> bool {
        let is_attribute =
            |key: &[u8]| NAME_ATTRIBUTES.iter().any(|name| key.eq_ignore_ascii_case(name.as_bytes()));
        key_at(self.text, at, self.parser).is_ok_and(|(key, _)| is_attribute(key))
    }
}

#[inline(always)]
fn is_audit_id(text: &[u8]) -> bool {
    matches!(text.strip_prefix(AUDIT), Some([b'0'..=b'9', ..]))
}

#[inline(always)]
fn may_follow_quote(rest: &[u8]) -> bool {
    // JSON is often put in quotes with none of its own escaped.
    matches!(rest[0], b' ' | b'\t' | b',' | b';' | b'|' | b']' | b')' | GROUP_SEPARATOR)
        && !rest.starts_with(b",\"")
}

/// The key at `start` and the position after its `=`, or else how far what looked like one goes.
pub(super) fn key_at<'a>(text: &'a [u8], start: usize, parser: &Parser) -> Result<(&'a [u8], usize), usize> {
    let window = &text[start..text.len().min(start + limits::KEY_BYTES + 1)];
    if let [b'"', inside @ ..] = window {
        return match memchr::memchr(b'"', inside) {
            Some(len @ 1..) if inside.get(len + 1) == Some(&parser.key_separator()) => {
                Ok((&inside[..len], start + len + 3))
            }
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
        Some((len @ 1.., byte)) if *byte == parser.key_separator() && !is_in_brackets => {
            Ok((&window[..len], start + len + 1))
        }
        Some((len, _)) => Err(start + len),
        // The rest of a word that is too long is no key either.
        None => Err(start + text[start..].iter().take_while(|byte| !SEPARATORS.contains(byte)).count()),
    }
}
