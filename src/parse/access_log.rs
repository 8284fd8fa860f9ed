//! Values with spaces between them: the Common and Combined Log Formats, and the Extended Log File Format.

use std::net::IpAddr;
use std::ops::Range;
use std::sync::Arc;

use super::byte_search::{WINDOW, find, find_further};
use super::fault::Fault;
use super::kv::key_at;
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
/// A longer word that ends in `=` is an encoded id, and no key.
const BASE64_BYTES: usize = 20;

/// What else holds a value together, besides quotes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spacing {
    /// Square brackets, and the commas of a list.
    Clf,
    /// Two quotes inside a value stand for one.
    Elff,
    Plain,
}

impl Parsing<'_> {
    pub(super) fn clf(&mut self, mut span: Range<usize>) -> Result<Datatype, Fault> {
        span.start = self.after_priority_header(span.clone());
        let first = self.event.fields.len();
        if self.parser.fields.is_empty() {
            self.access_log(span)?;
            self.make_way(self.first..first, "syslog");
        } else {
            let named = self.parser.fields.len();
            let rest = self.split_at_spaces(span.clone(), Spacing::Clf, named)?..span.end;
            self.split_at_spaces(rest.clone(), Spacing::Clf, limits::TABLE_COLUMNS + 1)?;
            self.name_row(first, None)?;
            if !rest.is_empty() {
                self.read_additions(first, rest);
            }
        }
        Ok(Datatype::Clf)
    }

    /// Reads a line that has the standard values in their places. Others fail within a few words.
    pub(super) fn access_log(&mut self, span: Range<usize>) -> Result<(), Fault> {
        let (source, mut first) = (self.source, self.event.fields.len());
        let at = self.split_at_spaces(span.clone(), Spacing::Clf, 5).or(Err(NOT_CLF))?;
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
        self.split_at_spaces(at..span.end, Spacing::Clf, limits::TABLE_COLUMNS)?;
        let (store, values) = (&mut self.scanner.store, &mut self.event.fields[first..]);
        if values.len() > limits::TABLE_COLUMNS {
            return Err(Fault::TooManyValues);
        }
        let Some([.., time, request, status, bytes]) = values.first_chunk_mut::<COMMON_VALUES>() else {
            return Err(NOT_CLF);
        };
        let code = store.scratch.text(source).bytes(status.value);
        if request.value.kind == Kind::Untyped || !matches!(code, [b'0'..=b'9', _, _] | b"-") {
            return Err(NOT_CLF);
        }
        self.event.stamp = Some(time.value);
        let rest = bytes.value.end as usize..span.end;
        for number in [status, bytes].into_iter().filter(|field| field.value.kind == Kind::Untyped) {
            number.value.kind = Kind::LongText;
        }
        if let Some(null) = self.parser.null_value() {
            let text = store.scratch.text(source);
            let nulls = values.iter_mut().filter(|field| text.bytes(field.value) == null.as_bytes());
            nulls.for_each(|field| field.value.kind = Kind::Null);
        }
        self.cache.clf.name(&mut store.names, &CLF_NAMES, values);
        if values[COMMON_VALUES..].iter().any(|field| field.value.kind == Kind::Untyped) {
            self.read_additions(first, rest);
        }
        Ok(())
    }

    /// Looks at the values that a server's own format has added in `span`. A pair gets its key as its name.
    #[inline(never)]
    fn read_additions(&mut self, first: usize, span: Range<usize>) {
        let source = self.source;
        for index in first..self.event.fields.len() {
            let Field { mut slot, mut value } = self.event.fields[index];
            let (start, end) = (value.start as usize, value.end as usize);
            if value.kind != Kind::Untyped || !span.contains(&start) || source[..start].ends_with(b"[") {
                continue;
            }
            // A path has the characters of a key too.
            if let Ok((key @ [b'A'..=b'Z' | b'a'..=b'z', ..], start)) =
                key_at(&source[..end], start, self.parser)
                && !key.contains(&b'/')
                && !matches!(source[start..end], [] | [b'='] if key.len() > BASE64_BYTES)
            {
                let scratch = &mut self.store().scratch;
                let quoted = matches!(source[start..end], [b'"', .., b'"'])
                    .then(|| quoted::read::<WINDOW>(source, start..end, false, scratch, |_| false));
                (slot, value) =
                    (self.slot(key), quoted.flatten().map_or(untyped(start..end), |(value, _)| value));
            }
            if value.kind == Kind::Untyped && is_seconds(&source[value.start as usize..value.end as usize]) {
                value.kind = Kind::RealText;
            }
            self.event.fields[index] = Field { slot, value };
        }
        self.number_repeats(first);
    }

    /// Makes three values of the four before the time, and returns where they start.
    #[cold]
    fn explain_extra_word(&mut self, first: usize) -> Option<usize> {
        let (text, words) = (self.scanner.text(self.source), &self.event.fields[first..]);
        let is_address = |word: &[u8]| str::from_utf8(word).is_ok_and(|word| word.parse::<IpAddr>().is_ok());
        let forwarded = match [0, 1].map(|index| text.bytes(words[index].value)) {
            [_, [b'(', .., b')']] => {
                let list = &mut self.event.fields[first + 1].value;
                *list = list.part(list.kind, 1, list.len() - 1);
                1
            }
            [list, _] if list.contains(&b',') => 0,
            [client, list] if list.contains(&b',') && is_address(client) => 1,
            // A user's name with a space.
            [_, b"-"] => {
                let second = self.event.fields.remove(first + 3).value;
                let value = &mut self.event.fields[first + 2].value;
                value.end = second.end;
                return (value.kind == Kind::Untyped && second.kind == Kind::Untyped).then_some(first);
            }
            _ => {
                self.event.fields[first].slot = self.slot(b"vhost");
                return Some(first + 1);
            }
        };
        self.event.fields.swap(first, first + forwarded);
        self.event.fields[first].slot = self.slot(b"forwarded_for");
        Some(first + 1)
    }

    pub(super) fn elff(
        &mut self,
        span: Range<usize>,
        header: Option<&Arc<Header>>,
    ) -> Result<Datatype, Fault> {
        if header.is_some_and(|header| header.is_directive) {
            return self.delimited_line(span, header);
        }
        let first = self.event.fields.len();
        if memchr::memchr(b'\t', &self.source[span.clone()]).is_some() {
            self.split_at_tabs(span);
        } else {
            self.split_at_spaces(span, Spacing::Elff, limits::TABLE_COLUMNS + 1)?;
        }
        self.event.hints.is_local_time = header.is_some_and(|header| header.is_local_time);
        self.name_row(first, header).map(|()| Datatype::Elff)
    }

    /// Appends at most `most` values without names, and returns where the next starts.
    #[inline(always)]
    pub(super) fn split_at_spaces(
        &mut self,
        span: Range<usize>,
        spacing: Spacing,
        most: usize,
    ) -> Result<usize, Fault> {
        let (source, end, mut at) = (self.source, span.end, span.start);
        let text = &source[..end];
        for _ in 0..most {
            at = skip_spaces(text, at);
            let value;
            (value, at) = match text.get(at) {
                None => break,
                Some(b'"') => {
                    let (doubles, scratch) = (spacing == Spacing::Elff, &mut self.store().scratch);
                    quoted::read::<WINDOW>(source, at..end, doubles, scratch, |rest| rest[0] == b' ')
                        .ok_or(Fault::UnclosedQuote)?
                }
                Some(b'[')
                    if spacing == Spacing::Clf
                        && let close = find_further(source, at..end.min(at + BRACKETED_BYTES), [b']'])
                        && matches!(text[close..], [b']'] | [b']', b' ', ..]) =>
                {
                    (untyped(at + 1..close), close + 1)
                }
                Some(_) if spacing == Spacing::Clf => {
                    let mut stop = find(source, at..end, [b' ', b'"']);
                    if !matches!(text[stop - 1..], [_] | [b'-'..=b'z', b' ', b'-'..=b'9' | b'"' | b'[', ..]) {
                        stop = self.end_of_word(at..end, stop);
                    }
                    (untyped(at..stop), stop)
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

    /// Goes on from `stop`, a space or a quote, over the quotes of `key="a b"`, and over the `a, b` and `a : b` that
    /// nginx writes when it has tried several servers.
    #[inline(never)]
    fn end_of_word(&mut self, span: Range<usize>, mut stop: usize) -> usize {
        let (source, text) = (self.source, &self.source[..span.end]);
        loop {
            let from = match text[stop - 1..] {
                [b'=', b'"', ..] => {
                    let scratch = &mut self.store().scratch;
                    let quoted = quoted::read::<WINDOW>(source, stop..span.end, false, scratch, |rest| {
                        rest[0] == b' '
                    });
                    // A line that was cut short has no closing quote.
                    return quoted.map_or(span.end, |(_, end)| end);
                }
                [_, b'"', ..] | [b',', b' ', b'-'..=b':' | b'A'..=b'Z' | b'a'..=b'z', ..] => stop + 1,
                [b',', b' ', b'[', ..] if text[span.start] == b'[' => stop + 1,
                [b'0'..=b'9' | b'-', b' ', b':', b' ', b'0'..=b'9' | b'-', ..] => stop + 3,
                _ => return stop,
            };
            // `a=1, b=2` is two pairs.
            if text[stop] == b' ' && key_at(text, from, self.parser).is_ok() {
                return stop;
            }
            stop = find(source, from..span.end, [b' ', b'"']);
        }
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

/// As nginx writes a duration: `1.000`.
fn is_seconds(text: &[u8]) -> bool {
    let [whole @ .., b'.', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] = text else { return false };
    matches!(whole, [_] | [b'1'..=b'9', ..]) && whole.len() < 8 && whole.iter().all(u8::is_ascii_digit)
}
