//! Syslog headers: RFC 5424, and RFC 3164 with the liberties that devices take.

use std::ops::Range;

use super::byte_search::{Marks, WINDOW, find};
use super::cef_signature::Signature;
use super::fault::Fault;
use super::lines::BOM;
use super::parsing::{Parsing, skip_spaces, untyped};
use super::structured_data;
use crate::event::{Datatype, Field, Kind, Slot, Value, padded};
use crate::table::leading_digits;
use crate::table::time::LogTime;

const NAMES: [&str; 10] = [
    "pri",
    "facility",
    "severity",
    "timestamp",
    "host",
    "appname",
    "procid",
    "msgid",
    "structuredData",
    "message",
];
const MAX_PRIORITY: u32 = 191;
/// By priority: the two digits of its facility and the one of its severity.
const PRIORITY_DIGITS: [[u8; 3]; MAX_PRIORITY as usize + 1] = {
    let (mut digits, mut priority) = ([[0; 3]; _], 0);
    while priority <= MAX_PRIORITY as u8 {
        digits[priority as usize] = [b'0' + priority / 80, b'0' + priority / 8 % 10, b'0' + priority % 8];
        priority += 1;
    }
    digits
};
/// What an application's own log has where syslog has the host.
const LEVELS: [&str; 10] =
    ["TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "SEVERE", "CRITICAL", "FATAL"];

/// By its place in [`NAMES`].
#[derive(Clone, Copy)]
pub(super) enum HeaderField {
    Pri,
    Facility,
    Severity,
    Timestamp,
    Host,
    Appname,
    Procid,
    Msgid,
    StructuredData,
    Message,
}

/// What it takes for the start of a line to count as a header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Proof {
    /// A priority or a time.
    Any,
    /// A priority, or more than any log line that starts with a time would have.
    Firm,
}

impl Parsing<'_> {
    pub(super) fn syslog(&mut self, span: Range<usize>) -> Result<Datatype, Fault> {
        let start = self.syslog_header(span.clone(), Proof::Any);
        self.message(start.ok_or(Fault::Not("syslog: it starts with no priority or time"))?..span.end);
        Ok(Datatype::Syslog)
    }

    #[inline(always)]
    pub(super) fn message(&mut self, span: Range<usize>) {
        let len = self.source[span.clone()].trim_ascii_end().len();
        if len > 0 {
            self.push_text(HeaderField::Message, span.start..span.start + len);
        }
    }

    /// Where a record starts, for formats that may start with a time of their own.
    #[inline]
    pub(super) fn after_priority_header(&mut self, span: Range<usize>) -> usize {
        let has_priority = self.source[span.clone()].starts_with(b"<");
        has_priority.then(|| self.syslog_header(span.clone(), Proof::Firm)).flatten().unwrap_or(span.start)
    }

    /// Appends the header's fields and returns where the message starts, if there is a header.
    pub(super) fn syslog_header(&mut self, span: Range<usize>, proof: Proof) -> Option<usize> {
        let text = &self.source[..span.end];
        let after_priority = self.priority(text, span.start);
        let start = after_priority.unwrap_or(span.start);
        if let [b'1', b' ', rest @ ..] = &text[start..]
            && (after_iso_time(rest).is_some() || after_priority.is_some() && rest.starts_with(b"- "))
            && (after_priority.is_some() || proof == Proof::Any)
        {
            return Some(self.rfc5424(text, start + 2));
        }
        self.rfc3164(text, span.start, after_priority, proof)
    }

    #[inline(never)]
    fn rfc3164(
        &mut self,
        text: &[u8],
        start: usize,
        after_priority: Option<usize>,
        proof: Proof,
    ) -> Option<usize> {
        let Some(header) = Rfc3164::read(text, after_priority.unwrap_or(start), after_priority.is_some())
        else {
            return after_priority.map(|start| skip_spaces(text, start));
        };
        if after_priority.is_none() && proof == Proof::Firm && !header.is_convincing(text) {
            return None;
        }
        self.timestamp(header.time);
        for (name, span) in [
            (HeaderField::Host, header.host),
            (HeaderField::Appname, header.app),
            (HeaderField::Procid, header.pid),
        ] {
            if !span.is_empty() {
                self.push_text(name, span);
            }
        }
        Some(header.end)
    }

    #[inline(always)]
    fn priority(&mut self, text: &[u8], start: usize) -> Option<usize> {
        let mut open = start;
        if *text.get(start)? != b'<' {
            // A capture of a TCP stream has each message's length before it.
            open += digits(text, start) + 1;
            text.get(open - 1..).filter(|rest| open > start + 1 && rest.starts_with(b" <"))?;
        }
        let word = text[open + 1..].first_chunk().copied().unwrap_or_else(|| padded(&text[open + 1..], 0));
        let (priority, len) = leading_digits(&word)?;
        if word[len] != b'>' || priority > MAX_PRIORITY {
            return None;
        }
        let (close, slots) = (open + 1 + len, self.syslog_slots());
        let both = self.store().scratch.add(&PRIORITY_DIGITS[priority as usize]);
        let part =
            |start: u32, len: u32| Value { start: both.start + start, end: both.start + start + len, ..both };
        let is_short = u32::from(priority < 80);
        self.event.fields.extend([
            Field { slot: slots[HeaderField::Pri as usize], value: untyped(open + 1..close) },
            Field { slot: slots[HeaderField::Facility as usize], value: part(is_short, 2 - is_short) },
            Field { slot: slots[HeaderField::Severity as usize], value: part(2, 1) },
        ]);
        Some(close + 1)
    }

    #[inline(always)]
    fn rfc5424(&mut self, text: &[u8], start: usize) -> usize {
        let (mut at, mut spaces) = (start, Marks::<_, WINDOW>::new(self.source, start..text.len(), [b' ']));
        for name in [
            HeaderField::Timestamp,
            HeaderField::Host,
            HeaderField::Appname,
            HeaderField::Procid,
            HeaderField::Msgid,
        ] {
            // Some senders start the message before the header is complete.
            if at == text.len() || starts_payload(&text[at..]) {
                return at;
            }
            let mut end = spaces.next();
            while end < at {
                end = spaces.next();
            }
            match name {
                _ if &text[at..end] == b"-" => {}
                HeaderField::Timestamp => self.timestamp(at..end),
                _ => self.push_text(name, at..end),
            }
            at = skip_spaces(text, text.len().min(end + 1));
        }
        let json = &mut self.cache.draft;
        if matches!(text[at..], [b'-'] | [b'-', b' ', ..]) {
            at += 1;
        } else if let Some(end) = structured_data::write_json(text, at, json) {
            let value = Value { kind: Kind::Json, ..self.scanner.store.scratch.add(json) };
            self.push_named(HeaderField::StructuredData, value);
            at = end;
        }
        at = skip_spaces(text, at);
        at + if text[at..].starts_with(BOM) { BOM.len() } else { 0 }
    }

    #[inline(always)]
    fn timestamp(&mut self, span: Range<usize>) {
        self.event.stamp = Some(untyped(span.clone()));
        self.push_named(HeaderField::Timestamp, untyped(span));
    }

    #[inline(always)]
    fn push_text(&mut self, name: HeaderField, span: Range<usize>) {
        self.push_named(name, Value::new(Kind::Text, span.start, span.end));
    }

    #[inline(always)]
    fn push_named(&mut self, name: HeaderField, value: Value) {
        let slot = self.syslog_slots()[name as usize];
        self.push(slot, value);
    }

    #[inline(always)]
    fn syslog_slots(&mut self) -> [Slot; NAMES.len()] {
        let slots = self.cache.syslog.slots(&mut self.scanner.store.names, &NAMES, NAMES.len());
        slots.try_into().expect("one for each name")
    }
}

/// The parts of a header after its priority. Those that it lacks are empty.
#[derive(Default)]
struct Rfc3164 {
    time: Range<usize>,
    host: Range<usize>,
    app: Range<usize>,
    pid: Range<usize>,
    end: usize,
}

impl Rfc3164 {
    fn read(text: &[u8], mut at: usize, has_priority: bool) -> Option<Self> {
        let mut header = Self::default();
        let time_len = |at: usize| {
            let spelt = LogTime::read_month_first(&text[at..]).map(|(_, rest)| text.len() - at - rest.len());
            spelt.or_else(|| iso_time_len(&text[at..]))
        };
        if has_priority {
            at = skip_spaces(text, at);
            // Cisco puts a sequence number and the host first, and marks a clock that is not in step.
            for _ in 0..2 {
                let end = word_end(text, at);
                if text[at..end].ends_with(b":") && iso_time_len(&text[at..]).is_none() {
                    if at + digits(text, at) + 1 < end {
                        header.host = at..end - 1;
                    }
                    at = skip_spaces(text, end);
                }
            }
            at += usize::from(matches!(text.get(at), Some(b'*' | b'.')));
        }
        header.time = at..at + time_len(at)?;
        at = match text[header.time.end..] {
            [] | [b' ', ..] => skip_spaces(text, header.time.end),
            [b':', ..] => skip_spaces(text, header.time.end + 1),
            _ => return None,
        };

        let end = word_end(text, at);
        let is_word = end > at && text.get(end).is_none_or(|next| *next == b' ');
        let is_tag = text[at..end].ends_with(b":") && !text[at..end].ends_with(b"::");
        if header.host.is_empty() && is_word && !is_tag && !starts_payload(&text[at..]) {
            header.host = at..end;
            at = skip_spaces(text, end);
            if text[at..].starts_with(b": ") {
                at = skip_spaces(text, at + 1);
            }
        }
        header.end = header.read_tag(text, at).map_or(at, |end| skip_spaces(text, end));
        Some(header)
    }

    /// `app:` or `app[pid]:`. Cisco's `%ASA-6-302021:` is left to the message, where queries look for it.
    fn read_tag(&mut self, text: &[u8], start: usize) -> Option<usize> {
        if text[start..].starts_with(b"%") || starts_payload(&text[start..]) {
            return None;
        }
        let app_end = find(text, start..text.len(), [b' ', b':', b'[', b'=', b',', b'"']);
        let (mut pid, mut end) = (0..0, app_end);
        if text.get(app_end) == Some(&b'[') {
            pid = app_end + 1..find(text, app_end..text.len(), [b']', b' ']);
            end = pid.end + 1;
            text.get(pid.end).filter(|close| **close == b']')?;
        }
        end += match &text[end..] {
            _ if app_end == start => return None,
            [b':'] | [b':', b' ', ..] => 1,
            [b':', rest @ ..] if !pid.is_empty() || starts_payload(rest) => 1,
            [] | [b' ', ..] if !pid.is_empty() => 0,
            _ => return None,
        };
        (self.app, self.pid) = (start..app_end, pid);
        Some(end)
    }

    fn is_convincing(&self, text: &[u8]) -> bool {
        let (host, time) = (&text[self.host.clone()], &text[self.time.clone()]);
        let has_payload = || starts_payload(&text[self.end..]);
        if LEVELS.iter().any(|level| host.eq_ignore_ascii_case(level.as_bytes())) {
            return false;
        }
        if time[0].is_ascii_alphabetic() {
            return !host.is_empty() || !self.app.is_empty() || has_payload();
        }
        !host.is_empty() && (!self.app.is_empty() && time.get(10) == Some(&b'T') || has_payload())
    }
}

#[inline(always)]
fn starts_payload(text: &[u8]) -> bool {
    text.starts_with(b"{") || Signature::starts(text)
}

#[inline]
fn word_end(text: &[u8], start: usize) -> usize {
    find(text, start..text.len(), [b' ', b'[', b'=', b',', b'"', b'|'])
}

#[inline]
fn digits(text: &[u8], start: usize) -> usize {
    text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// What follows the `2026-03-01T10:00:00` at the start of `text`.
#[inline(always)]
fn after_iso_time(text: &[u8]) -> Option<&[u8]> {
    let (
        [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, b'0'..=b'9'],
        rest,
    ) = text.split_first_chunk::<19>()?
    else {
        return None;
    };
    Some(rest)
}

/// The length of such a time, with any fraction and zone.
#[inline]
fn iso_time_len(text: &[u8]) -> Option<usize> {
    let rest = after_iso_time(text)?;
    let len =
        rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'+' | b'-' | b':' | b'Z')).count();
    Some(text.len() - rest.len() + len - usize::from(rest[..len].ends_with(b":")))
}
