//! Windows events as Snare and NXLog send them: `MSWinEventLog` and then values between tabs. The fields have the
//! names that the same event has in XML.

use std::ops::Range;

use memchr::memmem;

use super::byte_search::find;
use super::parsing::Parsing;
use crate::event::{Datatype, Kind, Slot, Value};

const MARK: &[u8] = b"MSWinEventLog";
/// rsyslog spells a tab in octal.
const DELIMITERS: [&[u8]; 2] = [b"\t", b"#011"];
/// In order. The message may hold tabs, and the counter after it is optional.
const FIELDS: [(&str, Kind); 14] = [
    ("Criticality", Kind::Untyped),
    ("Channel", Kind::Text),
    ("SnareCounter", Kind::Untyped),
    ("TimeCreated", Kind::Untyped),
    ("EventID", Kind::Untyped),
    ("Provider", Kind::Text),
    ("UserName", Kind::Text),
    ("SidType", Kind::Text),
    ("EventLevelName", Kind::Text),
    ("Computer", Kind::Text),
    ("TaskName", Kind::Text),
    ("Binary", Kind::Text),
    ("Message", Kind::Text),
    ("EventLogCounter", Kind::Untyped),
];
const EVENT_ID: usize = 4;
const MESSAGE: usize = 12;

impl Parsing<'_> {
    /// For the message behind a syslog header. Where a tab follows the host, the header has taken all up to the
    /// event's weekday for the host.
    #[inline(always)]
    pub(super) fn may_be_snare(&self, message: &Range<usize>) -> bool {
        self.source[message.clone()].starts_with(MARK)
            || matches!(self.source[..message.start], [.., b'\t', _, _, _, b' '])
    }

    /// Whether the mark is the first word or the second.
    #[inline]
    pub(super) fn starts_as_snare(&self, span: &Range<usize>) -> bool {
        let second = span.end.min(find(self.source, span.clone(), [b'\t', b' ']) + 1);
        [span.start, second].into_iter().any(|start| self.source[start..span.end].starts_with(MARK))
    }

    /// Reads the whole record afresh. If it is not Snare's, the event stays as it was.
    #[inline(never)]
    pub(super) fn snare(&mut self, span: Range<usize>) -> Option<Datatype> {
        let text = &self.source[..span.end];
        let mark = span.start + memmem::find(&text[span.clone()], MARK)?;
        let values = split(text, mark + MARK.len())?;

        self.event.fields.truncate(self.first);
        self.event.hints.header_time = None;
        let before = span.start..span.start + text[span.start..mark].trim_ascii_end().len();
        let host = self.after_firm_header(before.clone())..before.end;
        if !host.is_empty() {
            let slot = self.slot(b"host");
            self.push(slot, Value::new(Kind::Text, host.start, host.end));
        }
        for ((name, kind), value) in FIELDS.into_iter().zip(values).filter(|(_, value)| !value.is_empty()) {
            let slot = self.store().names.slot(Slot::ROOT, name.as_bytes());
            self.push(slot, Value::new(kind, value.start, value.end));
        }
        self.number_repeats(self.first);
        Some(Datatype::Snare)
    }
}

/// The values that follow the mark, by [`FIELDS`]. A record that syslog has cut short lacks the last ones.
fn split(text: &[u8], mut at: usize) -> Option<[Range<usize>; FIELDS.len()]> {
    let delimiter = DELIMITERS.into_iter().find(|delimiter| text[at..].starts_with(delimiter))?;
    let (text, mut values) = (text.trim_ascii_end(), [const { 0..0 }; FIELDS.len()]);
    for (index, value) in values[..=MESSAGE].iter_mut().enumerate() {
        let start = text.len().min(at + delimiter.len());
        let len = memmem::find(&text[start..], delimiter).filter(|_| index < MESSAGE);
        at = len.map_or(text.len(), |len| start + len);
        *value = start..at;
    }
    let is_number =
        |span: &Range<usize>| !span.is_empty() && text[span.clone()].iter().all(u8::is_ascii_digit);
    let message = values[MESSAGE].clone();
    if let Some(len) = memmem::rfind(&text[message.clone()], delimiter)
        && let counter = (message.start + len + delimiter.len()..message.end)
        && is_number(&counter)
    {
        (values[MESSAGE].end, values[MESSAGE + 1]) = (message.start + len, counter);
    }
    is_number(&values[EVENT_ID]).then_some(values)
}
