//! ArcSight's Common Event Format and QRadar's Log Event Extended Format: a header with bars, then pairs.

use std::ops::Range;

use super::byte_search::Marks;
use super::cef_signature::Signature;
use super::fault::Fault;
use super::name_prediction::Anchor;
use super::parsing::{Parsing, skip_spaces, untyped};
use super::syslog::Proof;
use crate::event::{Datatype, Kind, Slot, Value};

/// LEEF has the first four.
const NAMES: [&str; 6] =
    ["deviceVendor", "deviceProduct", "deviceVersion", "deviceEventClassId", "name", "severity"];
const LEEF_NAMES: usize = 4;

impl Parsing<'_> {
    pub(super) fn named_cef(&mut self, span: Range<usize>, format: Datatype) -> Result<Datatype, Fault> {
        let start = self.syslog_header(span.clone(), Proof::Any).unwrap_or(span.start);
        let header = self.first..self.event.fields.len();
        let signature = Signature::find(self.source, start..span.end).filter(|found| found.format == format);
        let missing =
            if format == Datatype::Cef { "CEF: it has no `CEF:0|`" } else { "LEEF: it has no `LEEF:1.0|`" };
        self.cef(start..span.end, signature.ok_or(Fault::Not(missing))?)?;
        self.make_way(header, "syslog");
        Ok(format)
    }

    /// Whatever stands before the signature becomes the field `prefix`.
    pub(super) fn cef(&mut self, span: Range<usize>, signature: Signature) -> Result<Datatype, Fault> {
        let (source, format, first) = (self.source, signature.format, self.event.fields.len());
        let text = &source[..span.end];
        let count = if format == Datatype::Cef { NAMES.len() } else { LEEF_NAMES };
        let is_bare = format == Datatype::Cef && has_bare_backslash(&text[signature.span.end..]);
        let mut marks = Marks::<_>::new(source, signature.span.end..span.end, [b'|', b'\\']);
        let (mut start, mut has_escapes) = (signature.span.end, false);
        while self.event.fields.len() < first + count {
            if start > span.end {
                return Err(Fault::Not("a whole CEF or LEEF header: it has too few `|`"));
            }
            let at = marks.next();
            match text[at..] {
                [b'\\', b'|' | b'\\', ..] => (has_escapes, _) = (true, marks.next()),
                [b'\\', ..] => {}
                _ => {
                    let value = if std::mem::take(&mut has_escapes) {
                        let resolve = |first, second| {
                            resolve_in_header(first, second).filter(|byte| !is_bare || *byte == b'|')
                        };
                        self.store().scratch.add_unescaped(&text[start..at], resolve)
                    } else {
                        Value::new(Kind::Text, start, at)
                    };
                    self.push(Slot::ROOT, value);
                    start = at + 1;
                }
            }
        }
        self.cache.cef.name(&mut self.scanner.store.names, &NAMES, &mut self.event.fields[first..]);
        let prefix_len = text[span.start..signature.span.start].trim_ascii_end().len();
        if prefix_len > 0 {
            let slot = self.slot(b"prefix");
            self.push(slot, Value::new(Kind::Text, span.start, span.start + prefix_len));
        }

        let (header, start) = (first..self.event.fields.len(), start.min(span.end));
        if format == Datatype::Cef {
            if is_bare {
                self.extension(start..span.end, b' ', resolve_equals);
            } else {
                self.extension(start..span.end, b' ', resolve_in_cef);
            }
            self.number_repeats(header.end);
            self.make_way(header, "cef");
        } else {
            let (separator, len) = leef_separator(&text[start..]);
            self.extension(start + len..span.end, separator, resolve_equals);
            self.number_repeats(header.end);
            self.make_way(header, "leef");
        }
        Ok(format)
    }

    /// A value runs up to the next `separator` that a key and `=` follow, so it may hold either.
    #[inline(always)]
    fn extension(
        &mut self,
        span: Range<usize>,
        separator: u8,
        resolve: impl Fn(u8, u8) -> Option<u8> + Copy,
    ) {
        let (source, text) = (self.source, &self.source[..span.end]);
        let mut marks = Marks::<_>::new(source, span.clone(), [b'=', b'\\']);
        let (mut open, mut start, mut has_escapes) = (None, span.start, false);
        loop {
            let at = marks.next();
            let key = match text[at..] {
                [] => None,
                [b'=', ..] => match self.extension_key(open, start..at, separator) {
                    None => continue,
                    key => key,
                },
                [first, second, ..] if resolve(first, second).is_some() => {
                    has_escapes = true;
                    marks.seek(at + 2);
                    continue;
                }
                _ => continue,
            };
            let kept = text[start..key.map_or(at, |(_, start)| start)]
                .iter()
                .rposition(|byte| ![b' ', separator].contains(byte));
            let end = kept.map_or(start, |last| start + last + 1);
            let value = if std::mem::take(&mut has_escapes) {
                self.store().scratch.add_unescaped(&text[start..end], resolve)
            } else {
                untyped(start..end)
            };
            // Text before the first key has no name of its own.
            if let Some(slot) = open.or_else(|| (!value.is_empty()).then(|| self.slot(b"extension"))) {
                self.push(slot, value);
            }
            let Some((slot, _)) = key else { return };
            (open, start) = (Some(slot), at + 1);
        }
    }

    /// The key that ends `span`, which runs from the start of the value of `open` to an `=`, and where it starts.
    #[inline(always)]
    fn extension_key(
        &mut self,
        open: Option<Slot>,
        span: Range<usize>,
        separator: u8,
    ) -> Option<(Slot, usize)> {
        let (source, anchor) = (self.source, open.map_or(Anchor::start_of(Slot::ROOT), Anchor::after));
        // A lead here has the byte before its key too.
        if let Some((slot, before)) = self.cache.extensions.precede(anchor, source, span.end + 1)
            && matches!(separator, b' ' | b'\t' | b'^' | b'|')
            && (source[before] == separator && before >= span.start
                || open.is_none() && before + 1 == span.start)
        {
            return Some((slot, before + 1));
        }
        let key = span.start + key_before(&source[span.clone()], separator, open.is_none())?;
        let slot = self.slot(&source[key..span.end]);
        if !source[key..span.end].contains(&b' ') {
            self.cache.extensions.learn(anchor, source, key - 1..span.end + 1, slot);
        }
        Some((slot, key))
    }
}

/// Where the next key starts in the text before an `=`, if that text ends in one.
#[inline(never)]
fn key_before(text: &[u8], separator: u8, is_first: bool) -> Option<usize> {
    let is_in_key = |byte: &u8| {
        *byte != separator
            && (byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'[' | b']'))
    };
    let key = text.iter().rposition(|byte| !is_in_key(byte)).map_or(0, |before| before + 1);
    if key == text.len() {
        return None;
    }
    let before = &text[..key];
    let spaces = before.iter().rev().take_while(|byte| **byte == b' ').count();
    let is_separated = before.ends_with(&[separator]) || before[..key - spaces].ends_with(&[separator]);
    if is_separated || is_first && spaces == key {
        return Some(key);
    }
    // Where tabs or the like separate pairs, a key may have spaces.
    let last = before.iter().rposition(|byte| *byte == separator || !is_in_key(byte) && *byte != b' ')?;
    (before[last] == separator && separator != b' ').then(|| skip_spaces(text, last + 1))
}

/// Whether some backslash escapes nothing, which shows that the sender leaves them all as they are.
#[inline]
fn has_bare_backslash(record: &[u8]) -> bool {
    if memchr::memchr(b'\\', record).is_none() {
        return false;
    }
    let (mut marks, mut key) = (Marks::<_>::new(record, 0..record.len(), [b'=', b'\\']), &record[..0]);
    loop {
        let at = marks.next();
        match record[at..] {
            [] => return false,
            [b'=', ..] => {
                let len = record[..at].iter().rev().take_while(|byte| byte.is_ascii_alphanumeric()).count();
                if len > 0 && matches!(record[..at - len], [.., b' ' | b'|' | b'.' | b'_']) {
                    key = &record[at - len..at];
                }
            }
            [_, b'=' | b'\\' | b'|', ..] => marks.seek(at + 2),
            [_, b'n' | b'r', ..] if !is_one_line(key) && !ends_with_drive(&record[..at]) => {}
            _ => return true,
        }
    }
}

/// Whether the key is that of a user, a host, a file or a program, whose name never holds a line break.
fn is_one_line(key: &[u8]) -> bool {
    const ENDINGS: [&str; 9] =
        ["user", "uid", "account", "host", "domain", "path", "file", "proc", "process"];
    let is_name = key.len() > 4 && key[key.len() - 4..].eq_ignore_ascii_case(b"name");
    let ends_with =
        |ending: &&str| key[key.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes());
    is_name || ENDINGS.iter().any(ends_with)
}

fn ends_with_drive(text: &[u8]) -> bool {
    matches!(text, [.., before, b'A'..=b'Z' | b'a'..=b'z', b':'] if b" =\"'(".contains(before))
}

/// The separator of a LEEF record's pairs, and the length of the header field that names it.
fn leef_separator(rest: &[u8]) -> (u8, usize) {
    let named = rest.iter().take(6).position(|byte| *byte == b'|').and_then(|bar| {
        let separator = match &rest[..bar] {
            [] if rest.starts_with(b"||") => return Some((b'|', 2)),
            [] | b"\\t" => b'\t',
            [character] => *character,
            [b'0', b'x' | b'X', hex @ ..] | [b'x' | b'X', hex @ ..] => {
                u8::from_str_radix(str::from_utf8(hex).ok()?, 16).ok().filter(u8::is_ascii)?
            }
            _ => return None,
        };
        Some((separator, bar + 1))
    });
    let (separator, len) = named.unwrap_or((b'\t', 0));
    // Tabs often do not survive the way, and some senders use bars without saying so.
    let has_bars =
        || rest[len..].split(|byte| *byte == b'|').skip(1).filter(|pair| pair.contains(&b'=')).count() > 1;
    match separator {
        b'\t' if !rest[len..].contains(&b'\t') => (if has_bars() { b'|' } else { b' ' }, len),
        _ => (separator, len),
    }
}

fn resolve_in_header(first: u8, second: u8) -> Option<u8> {
    (first == b'\\' && matches!(second, b'|' | b'\\')).then_some(second)
}

fn resolve_in_cef(first: u8, second: u8) -> Option<u8> {
    match (first, second) {
        (b'\\', b'=' | b'\\' | b'|') => Some(second),
        (b'\\', b'n') => Some(b'\n'),
        (b'\\', b'r') => Some(b'\r'),
        _ => None,
    }
}

fn resolve_equals(first: u8, second: u8) -> Option<u8> {
    (first == b'\\' && second == b'=').then_some(second)
}
