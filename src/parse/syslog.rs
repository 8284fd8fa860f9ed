//! Syslog headers: RFC 5424, and RFC 3164 with the liberties that devices take.

use std::ops::Range;

use super::byte_search::{Marks, WINDOW};
use super::fault::Fault;
use super::lines::BOM;
use super::parsing::{Parsing, skip_spaces, untyped};
use super::rfc3164::{Rfc3164, after_iso_time, starts_payload};
use super::structured_data;
use crate::event::{Datatype, Field, Kind, Slot, Value, padded};
use crate::table::leading_digits;

const NAMES: [&str; 12] = [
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
    "node",
    "level",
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
    Node,
    Level,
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
        if has_priority { self.after_firm_header(span) } else { span.start }
    }

    /// Where the message starts, which is at the start if there is no header.
    #[inline]
    pub(super) fn after_firm_header(&mut self, span: Range<usize>) -> usize {
        self.syslog_header(span.clone(), Proof::Firm).unwrap_or(span.start)
    }

    /// Appends the header's fields and returns where the message starts, if there is a header.
    pub(super) fn syslog_header(&mut self, span: Range<usize>, proof: Proof) -> Option<usize> {
        let text = &self.source[..span.end];
        let after_priority = self.priority(text, span.start);
        let start = after_priority.unwrap_or(span.start);
        if let [b'1', b' ', rest @ ..] = &text[start..]
            && (after_iso_time(rest).is_some() || after_priority.is_some() && rest.starts_with(b"- "))
            && (after_priority.is_some() || proof == Proof::Any || has_structured_data(rest))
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
        if !header.time.is_empty() {
            self.timestamp(header.time);
        }
        for (name, span) in [
            (HeaderField::Host, header.host),
            (HeaderField::Appname, header.app),
            (HeaderField::Procid, header.pid),
            (HeaderField::Node, header.node),
            (HeaderField::Level, header.level),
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
        self.event.hints.header_time = Some(untyped(span.clone()));
        self.push_named(HeaderField::Timestamp, untyped(span));
    }

    #[inline(always)]
    pub(super) fn push_text(&mut self, name: HeaderField, span: Range<usize>) {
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

/// Whether the five words of an RFC 5424 header are followed by that, or by its `-`.
#[cold]
fn has_structured_data(header: &[u8]) -> bool {
    matches!(header.split(|byte| *byte == b' ').nth(5), Some([b'-'] | [b'[', ..]))
}

#[inline]
fn digits(text: &[u8], start: usize) -> usize {
    text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}
