//! Syslog headers: RFC 5424, and RFC 3164 with the liberties that devices take.

use std::ops::Range;

use super::cef::Signature;
use super::marks::find;
use super::{Fault, Parsing, skip_spaces, structured_data, untyped};
use crate::event::{Datatype, Kind, Value};
use crate::parse::BOM;
use crate::table::read_digits;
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
const MAX_PRIORITY: u8 = 191;
/// What an application's own log has where syslog has the host.
const LEVELS: [&str; 10] =
    ["TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "SEVERE", "CRITICAL", "FATAL"];

/// By its place in [`NAMES`].
#[derive(Clone, Copy)]
pub(super) enum Name {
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

    pub(super) fn message(&mut self, span: Range<usize>) {
        let len = self.source[span.clone()].trim_ascii_end().len();
        if len > 0 {
            self.push_text(Name::Message, span.start..span.start + len);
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
            && (iso_time_len(rest).is_some() || after_priority.is_some() && rest.starts_with(b"- "))
            && (after_priority.is_some() || proof == Proof::Any)
        {
            return Some(self.rfc5424(text, start + 2));
        }

        let Some(header) = Rfc3164::read(text, start, after_priority.is_some()) else {
            return after_priority.map(|start| skip_spaces(text, start));
        };
        if after_priority.is_none() && proof == Proof::Firm && !header.is_convincing(text) {
            return None;
        }
        self.timestamp(header.time);
        for (name, span) in
            [(Name::Host, header.host), (Name::Appname, header.app), (Name::Procid, header.pid)]
        {
            if !span.is_empty() {
                self.push_text(name, span);
            }
        }
        Some(header.end)
    }

    fn priority(&mut self, text: &[u8], start: usize) -> Option<usize> {
        // A capture of a TCP stream has each message's length before it.
        let count = digits(text, start);
        let open =
            if count > 0 && text.get(start + count) == Some(&b' ') { start + count + 1 } else { start };
        if text.get(open) != Some(&b'<') {
            return None;
        }
        let close = open + 1 + digits(text, open + 1);
        let priority = u8::try_from(read_digits(&text[open + 1..close])?).ok()?;
        if text.get(close) != Some(&b'>') || priority > MAX_PRIORITY {
            return None;
        }
        self.push_named(Name::Pri, untyped(open + 1..close));
        let (facility, severity) = (priority / 8, priority % 8);
        let both =
            self.store().scratch.add(&[facility / 10, facility % 10, severity].map(|digit| b'0' + digit));
        self.push_named(
            Name::Facility,
            Value { start: both.start + u32::from(facility < 10), end: both.end - 1, ..both },
        );
        self.push_named(Name::Severity, Value { start: both.end - 1, ..both });
        Some(close + 1)
    }

    fn rfc5424(&mut self, text: &[u8], mut at: usize) -> usize {
        for name in [Name::Timestamp, Name::Host, Name::Appname, Name::Procid, Name::Msgid] {
            // Some senders start the message before the header is complete.
            if at == text.len() || starts_payload(&text[at..]) {
                return at;
            }
            let end = find(self.source, at..text.len(), [b' ']);
            match name {
                _ if &text[at..end] == b"-" => {}
                Name::Timestamp => self.timestamp(at..end),
                _ => self.push_text(name, at..end),
            }
            at = skip_spaces(text, end);
        }
        let json = &mut self.memory.draft;
        if matches!(text[at..], [b'-'] | [b'-', b' ', ..]) {
            at += 1;
        } else if let Some(end) = structured_data::write_json(text, at, json) {
            let value = Value { kind: Kind::Built, ..self.scanner.store.scratch.add(json) };
            self.push_named(Name::StructuredData, value);
            at = end;
        }
        at = skip_spaces(text, at);
        at + if text[at..].starts_with(BOM) { BOM.len() } else { 0 }
    }

    fn timestamp(&mut self, span: Range<usize>) {
        self.event.stamp = Some(untyped(span.clone()));
        self.push_named(Name::Timestamp, untyped(span));
    }

    #[inline]
    fn push_text(&mut self, name: Name, span: Range<usize>) {
        self.push_named(name, Value::new(Kind::Text, span.start, span.end));
    }

    #[inline]
    fn push_named(&mut self, name: Name, value: Value) {
        let slot =
            self.memory.syslog.slots(&mut self.scanner.store.names, &NAMES, NAMES.len())[name as usize];
        self.push(slot, value);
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

#[inline]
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

/// The length of the `2026-03-01T10:00:00` at the start of `text`, with any fraction and zone.
#[inline]
fn iso_time_len(text: &[u8]) -> Option<usize> {
    let (
        [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, b'0'..=b'9'],
        rest,
    ) = text.split_first_chunk::<19>()?
    else {
        return None;
    };
    let len =
        rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'+' | b'-' | b':' | b'Z')).count();
    Some(19 + len - usize::from(rest[..len].ends_with(b":")))
}
