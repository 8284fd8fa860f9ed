//! Values with spaces between them: the Common and Combined Log Formats, and the Extended Log File Format.

use std::ops::Range;
use std::sync::Arc;

use super::byte_search::{WINDOW, find, find_further};
use super::fault::Fault;
use super::parsing::{Parsing, skip_spaces, untyped};
use super::quoted;
use crate::event::{Datatype, Field, Kind, Slot};
use crate::flow::Header;
use crate::limits;

const CLF_NAMES: [&str; 9] =
    ["clientip", "ident", "user", "timestamp", "request", "status", "bytes", "referer", "useragent"];
const COMMON_VALUES: usize = 7;
const NOT_CLF: Fault = Fault::Not("in the Common or Combined Log Format");
/// A bracket that is not closed this soon is text.
const BRACKETED_BYTES: usize = 128;

impl Parsing<'_> {
    pub(super) fn clf(&mut self, mut span: Range<usize>) -> Result<Datatype, Fault> {
        span.start = self.after_priority_header(span.clone());
        let first = self.event.fields.len();
        if self.parser.fields.is_empty() {
            self.access_log(span)?;
            self.make_way(self.first..first, "syslog");
        } else {
            self.split_at_spaces(span, Datatype::Clf, limits::TABLE_COLUMNS + 1)?;
            self.name_row(first, None)?;
        }
        Ok(Datatype::Clf)
    }

    /// Reads a line that has the standard values in their places. Others fail within a few words.
    pub(super) fn access_log(&mut self, span: Range<usize>) -> Result<(), Fault> {
        let (source, mut first) = (self.source, self.event.fields.len());
        let at = self.split_at_spaces(span.clone(), Datatype::Clf, 5).or(Err(NOT_CLF))?;
        let is_time = |field: &Field| {
            let (start, end) = (field.value.start as usize, field.value.end as usize);
            field.value.kind == Kind::Untyped
                && source[..start].ends_with(b"[")
                && source[start..end].first().is_some_and(u8::is_ascii_digit)
        };
        match &self.event.fields[first..] {
            [_, _, _, time, _] if is_time(time) => {}
            [_, _, _, _, time] if is_time(time) => first = self.explain_extra_word(first).ok_or(NOT_CLF)?,
            _ => return Err(NOT_CLF),
        }
        self.split_at_spaces(at..span.end, Datatype::Clf, limits::TABLE_COLUMNS)?;
        let (store, values) = (&mut self.scanner.store, &mut self.event.fields[first..]);
        if values.len() > limits::TABLE_COLUMNS {
            return Err(Fault::TooManyValues);
        }
        let Some([.., time, request, status, _]) = values.first_chunk::<COMMON_VALUES>() else {
            return Err(NOT_CLF);
        };
        let status = store.scratch.text(source).bytes(status.value);
        if request.value.kind == Kind::Untyped || !matches!(status, [b'0'..=b'9', _, _] | b"-") {
            return Err(NOT_CLF);
        }
        self.event.stamp = Some(time.value);
        if let Some(null) = self.parser.null_value() {
            let text = store.scratch.text(source);
            let nulls = values.iter_mut().filter(|field| text.bytes(field.value) == null.as_bytes());
            nulls.for_each(|field| field.value.kind = Kind::Null);
        }
        self.cache.clf.name(&mut store.names, &CLF_NAMES, values);
        Ok(())
    }

    /// Makes three values of the four before the time, and returns where they start.
    #[cold]
    fn explain_extra_word(&mut self, first: usize) -> Option<usize> {
        let (text, words) = (self.scanner.text(self.source), &self.event.fields[first..]);
        let joined = match [0, 1].map(|index| text.bytes(words[index].value)) {
            // A client and its proxy.
            [[.., b','], _] => first,
            // A user's name with a space.
            [_, b"-"] => first + 2,
            _ => {
                self.event.fields[first].slot = self.slot(b"vhost");
                return Some(first + 1);
            }
        };
        let second = self.event.fields.remove(joined + 1).value;
        let value = &mut self.event.fields[joined].value;
        value.end = second.end;
        (value.kind == Kind::Untyped && second.kind == Kind::Untyped).then_some(first)
    }

    pub(super) fn elff(
        &mut self,
        span: Range<usize>,
        header: Option<&Arc<Header>>,
    ) -> Result<Datatype, Fault> {
        let first = self.event.fields.len();
        if memchr::memchr(b'\t', &self.source[span.clone()]).is_some() {
            self.split_at_tabs(span);
        } else {
            self.split_at_spaces(span, Datatype::Elff, limits::TABLE_COLUMNS + 1)?;
        }
        self.name_row(first, header).map(|()| Datatype::Elff)
    }

    /// Appends at most `most` values without names, and returns where the next starts.
    #[inline(always)]
    fn split_at_spaces(&mut self, span: Range<usize>, format: Datatype, most: usize) -> Result<usize, Fault> {
        let (source, end, mut at) = (self.source, span.end, span.start);
        let text = &source[..end];
        for _ in 0..most {
            at = skip_spaces(text, at);
            let value;
            (value, at) = match text.get(at) {
                None => break,
                Some(b'"') => {
                    let (doubles, scratch) = (format == Datatype::Elff, &mut self.store().scratch);
                    quoted::read::<WINDOW>(source, at..end, doubles, scratch, |rest| rest[0] == b' ')
                        .ok_or(Fault::UnclosedQuote)?
                }
                Some(b'[')
                    if format == Datatype::Clf
                        && let close = find_further(source, at..end.min(at + BRACKETED_BYTES), [b']'])
                        && matches!(text[close..], [b']'] | [b']', b' ', ..]) =>
                {
                    (untyped(at + 1..close), close + 1)
                }
                Some(_) => {
                    let space = find(source, at..end, [b' ']);
                    (untyped(at..space), space)
                }
            };
            self.push(Slot::ROOT, value);
        }
        Ok(at)
    }

    fn split_at_tabs(&mut self, span: Range<usize>) {
        let (source, mut start) = (self.source, span.start);
        for _ in 0..=limits::TABLE_COLUMNS {
            let end = find(source, start..span.end, [b'\t']);
            let is_quoted = matches!(source[start..end], [b'"', .., b'"']);
            let scratch = &mut self.store().scratch;
            let quoted =
                is_quoted.then(|| quoted::read::<WINDOW>(source, start..end, true, scratch, |_| false));
            self.push(Slot::ROOT, quoted.flatten().map_or(untyped(start..end), |(value, _)| value));
            if end == span.end {
                break;
            }
            start = end + 1;
        }
    }
}
