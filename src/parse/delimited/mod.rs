//! CSV, TSV and other delimited values. A row ends at LF, CRLF or CR, unless that is in quotes.

mod fast_path;

use std::ops::Range;
use std::sync::Arc;

use super::byte_search::{Marks, WINDOW, find};
use super::fault::Fault;
use super::parsing::{Parsing, untyped};
use crate::config::Parser;
use crate::event::{Datatype, Field, Kind, Scratch, Slot, Value};
use crate::flow::Header;
use crate::limits;
use fast_path::{Window, Windows, unquote};

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    /// How many values a row must have for its quoted line breaks to be believed.
    width: Option<usize>,
    is_spaced: bool,
}

pub(super) struct Row {
    /// Where its line break is.
    pub end: usize,
    /// A quote was not closed, so the row is its first line and has no values.
    pub is_unclosed: bool,
    /// Whether the row would be the same if the text went on.
    pub is_settled: bool,
}

impl Dialect {
    pub fn new(parser: &Parser, header: Option<&Header>) -> Self {
        let found = header.and_then(|header| header.delimiter?.try_into().ok());
        let width = header.map(|header| header.names.len()).filter(|width| *width > 0);
        let (quote, escape) = (parser.quote(), parser.escape());
        let escape = escape.filter(|escape| Some(*escape) != quote);
        let delimiter = parser.delimiter().or(found).unwrap_or(b',');
        let is_spaced = delimiter != b' ' && header.is_some_and(|header| header.is_spaced);
        Self { delimiter, quote, escape, width, is_spaced }
    }

    /// Appends the values of the row at `start`, without names. It stops appending once there are too many.
    #[inline(always)]
    pub(super) fn split(
        &self,
        text: &[u8],
        start: usize,
        scratch: &mut Scratch,
        values: &mut Vec<Field>,
    ) -> Row {
        let first = values.len();
        match self.split_regular(text, start, scratch, values) {
            Some(end) => Row { end, is_unclosed: false, is_settled: end < text.len() },
            None => {
                values.truncate(first);
                self.split_any(text, start, scratch, values)
            }
        }
    }

    #[inline(never)]
    pub(super) fn split_any(
        &self,
        text: &[u8],
        start: usize,
        scratch: &mut Scratch,
        values: &mut Vec<Field>,
    ) -> Row {
        let Self { delimiter, quote, escape, .. } = *self;
        let wanted = [delimiter, b'\n', b'\r', quote.unwrap_or(delimiter), escape.unwrap_or(delimiter)];
        let first = values.len();
        let mut from = start;
        let mut marks = Marks::<_>::new(text, from..text.len(), wanted);
        let (mut has_escapes, mut multiline_values) = (false, 0);
        let end = loop {
            let mut at = marks.next();
            let byte = text.get(at).copied().unwrap_or(b'\n');
            let value = if byte == delimiter || is_line_break(byte) {
                self.value(text, from..at, std::mem::take(&mut has_escapes), false, scratch)
            } else if Some(byte) == quote && at == from {
                let quoted = self.quoted(text, start, &mut marks);
                multiline_values += usize::from(quoted.has_line_break);
                let next = text.get(quoted.close + 1).copied().unwrap_or(b'\n');
                let is_closed = quoted.is_closed && (next == delimiter || is_line_break(next));
                if quoted.is_closed && !is_closed && multiline_values == 0 {
                    // As in `"Top" secret`, where the quotes are part of the text.
                    marks.seek(from + 1);
                    continue;
                }
                if !is_closed || multiline_values > limits::MULTILINE_VALUES {
                    return unclosed(text, start, quoted.close + 1);
                }
                at = marks.next();
                self.value(text, from + 1..quoted.close, quoted.has_escapes, true, scratch)
            } else {
                if Some(byte) == escape && text.get(at + 1).is_some_and(|next| self.is_escapable(*next)) {
                    has_escapes = true;
                    marks.next();
                }
                continue;
            };
            if values.len() <= first + limits::TABLE_COLUMNS {
                values.push(Field { slot: Slot::ROOT, value });
            }
            if text.get(at) != Some(&delimiter) {
                break at;
            }
            from = at + 1 + usize::from(self.is_spaced && text.get(at + 1) == Some(&b' '));
        };
        if multiline_values > 0 && self.width.is_some_and(|width| width != values.len() - first) {
            return unclosed(text, start, end);
        }
        Row { end, is_unclosed: false, is_settled: end < text.len() }
    }

    /// The loop that reads most rows. Returns where the row ends, unless it is irregular or has too many values.
    #[inline(never)]
    fn split_regular(
        &self,
        text: &[u8],
        start: usize,
        scratch: &mut Scratch,
        values: &mut Vec<Field>,
    ) -> Option<usize> {
        let (mut windows, first) = (Windows::new(self.delimiter, self.quote, self.escape), values.len());
        let (mut from, mut at, mut has_quotes, mut doubled_span) =
            (start, start, false, None::<Range<usize>>);
        loop {
            let Window { ends, line_breaks, quotes, doubled, irregular } = windows.read(text, at);
            let in_row = line_breaks ^ line_breaks.wrapping_sub(1);
            if irregular & in_row != 0 || self.is_spaced || values.len() > first + limits::TABLE_COLUMNS {
                return None;
            }
            has_quotes |= quotes & in_row != 0;
            if let Some(last) = (doubled & in_row).checked_ilog2() {
                let start = doubled_span.map_or(at + doubled.trailing_zeros() as usize, |span| span.start);
                doubled_span = Some(start..at + last as usize);
            }
            from = push_values(ends & in_row, at as u32, from as u32, values) as usize;
            if line_breaks != 0 {
                break;
            }
            at += WINDOW;
        }
        if let Some(quote) = self.quote.filter(|_| has_quotes) {
            unquote(text, quote, doubled_span.unwrap_or_default(), scratch, &mut values[first..]);
        }
        Some(from - 1)
    }

    /// Goes on from an opening quote to the next that is neither doubled nor escaped.
    #[inline]
    fn quoted(self, text: &[u8], row_start: usize, marks: &mut Marks<5>) -> Quoted {
        let mut quoted = Quoted::default();
        loop {
            quoted.close = marks.next();
            let Some(&byte) = text.get(quoted.close) else { return quoted };
            let next = text.get(quoted.close + 1).copied();
            if is_line_break(byte) {
                quoted.has_line_break = true;
                if quoted.close - row_start > limits::MULTILINE_ROW_BYTES {
                    return quoted;
                }
            } else if next.is_some_and(|next| self.resolve(byte, next, true).is_some()) {
                quoted.has_escapes = true;
                marks.next();
            } else if Some(byte) == self.quote {
                return Quoted { is_closed: true, ..quoted };
            }
        }
    }

    #[inline(always)]
    fn value(
        self,
        text: &[u8],
        span: Range<usize>,
        has_escapes: bool,
        is_quoted: bool,
        scratch: &mut Scratch,
    ) -> Value {
        if !has_escapes {
            return untyped(span);
        }
        scratch.add_unescaped(&text[span], |first, second| self.resolve(first, second, is_quoted))
    }

    #[inline(always)]
    fn resolve(self, first: u8, second: u8, is_quoted: bool) -> Option<u8> {
        let is_doubled = is_quoted && Some(first) == self.quote && first == second;
        (is_doubled || Some(first) == self.escape && self.is_escapable(second)).then_some(second)
    }

    fn is_escapable(self, byte: u8) -> bool {
        byte == self.delimiter || [self.quote, self.escape].contains(&Some(byte))
    }

    /// The place up to which every row is whole. `at` is the start of one. Only irregular rows are read.
    pub fn last_boundary(self, text: &[u8], mut at: usize) -> usize {
        let (mut scratch, mut values) = (Scratch::default(), Vec::new());
        at += self.sure_row_start(&text[at..]).unwrap_or(0);
        let line_start = |span: Range<usize>| {
            span.start + memchr::memrchr2(b'\n', b'\r', &text[span]).map_or(0, |line_break| line_break + 1)
        };
        while let Some(quote) = self.quote.and_then(|quote| memchr::memchr(quote, &text[at..])) {
            let mut start = line_start(at..at + quote);
            if !self.is_spaced {
                start = line_start(start..self.first_irregular(text, start));
            }
            scratch.clear();
            values.clear();
            let row = self.split_any(text, start, &mut scratch, &mut values);
            if !row.is_settled {
                return start;
            }
            at = row.end + 1;
        }
        line_start(at..text.len())
    }

    /// A place near the end where a row starts, whatever came before. A quote after an ordinary byte opens nothing and
    /// leaves nothing open, so the next line break ends a row unless another quote comes first.
    fn sure_row_start(self, text: &[u8]) -> Option<usize> {
        const TRIED_QUOTES: usize = 512;
        let quote = self.quote?;
        let is_ordinary =
            |byte: u8| !(self.is_escapable(byte) || is_line_break(byte) || self.is_spaced && byte == b' ');
        memchr::memrchr_iter(quote, text).take(TRIED_QUOTES).find_map(|at| {
            text[..at].last().filter(|before| is_ordinary(**before))?;
            let next = at + 1 + memchr::memchr3(quote, b'\n', b'\r', &text[at + 1..])?;
            (text[next] != quote).then_some(next + 1)
        })
    }

    /// The first byte that makes a row from `start` on irregular, or the end of the text.
    fn first_irregular(self, text: &[u8], start: usize) -> usize {
        let mut windows = Windows::new(self.delimiter, self.quote, self.escape);
        let found = (start..text.len()).step_by(WINDOW).find_map(|at| {
            let irregular = windows.read(text, at).irregular;
            (irregular != 0).then(|| at + irregular.trailing_zeros() as usize)
        });
        found.map_or(text.len(), |found| found.min(text.len()))
    }
}

/// Appends a value for each of the `ends` in the window at `at`. Takes and returns where the next one starts.
#[inline(never)]
fn push_values(mut ends: u64, at: u32, mut start: u32, values: &mut Vec<Field>) -> u32 {
    values.extend((0..ends.count_ones()).map(|_| {
        let end = at + ends.trailing_zeros();
        ends &= ends.wrapping_sub(1);
        let value = Value { start: std::mem::replace(&mut start, end + 1), end, kind: Kind::Untyped };
        Field { slot: Slot::ROOT, value }
    }));
    start
}

#[derive(Default)]
struct Quoted {
    /// Where the closing quote is, or where the search for it stopped.
    close: usize,
    is_closed: bool,
    has_escapes: bool,
    has_line_break: bool,
}

#[inline(always)]
pub(super) fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub(super) fn line_end(text: &[u8], start: usize) -> usize {
    find(text, start..text.len(), [b'\n', b'\r'])
}

/// `seen` is the last position that the verdict rests on.
#[cold]
fn unclosed(text: &[u8], start: usize, seen: usize) -> Row {
    let end = line_end(text, start);
    Row { end, is_unclosed: true, is_settled: seen.max(end) < text.len() }
}

/// A table has semicolons because its numbers have commas.
#[inline(never)]
fn mark_decimal_commas(text: &[u8], row: &mut [Field]) {
    for Field { value, .. } in row.iter_mut().filter(|field| field.value.kind == Kind::Untyped) {
        let written = &text[value.start as usize..value.end as usize];
        let unsigned = written.strip_prefix(b"-").unwrap_or(written);
        let (whole, rest) =
            unsigned.split_at(unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count());
        if let [b',', fraction @ ..] = rest
            && matches!(whole, [_] | [b'1'..=b'9', ..])
            && whole.len() + fraction.len() <= f64::DIGITS as usize
            && !fraction.is_empty()
            && fraction.iter().all(u8::is_ascii_digit)
        {
            value.kind = Kind::CommaText;
        }
    }
}

impl Parsing<'_> {
    pub(super) fn delimited_line(
        &mut self,
        span: Range<usize>,
        header: Option<&Arc<Header>>,
    ) -> Result<Datatype, Fault> {
        match self.row(span.clone(), &Dialect::new(self.parser, header.map(|header| &**header)), header) {
            (end, _) if !self.source[end..span.end].trim_ascii().is_empty() => Err(Fault::Not("one row")),
            (_, read) => read,
        }
    }

    /// Reads the first row in `span`, and also returns where it ends.
    #[inline(always)]
    pub(super) fn row(
        &mut self,
        mut span: Range<usize>,
        dialect: &Dialect,
        header: Option<&Arc<Header>>,
    ) -> (usize, Result<Datatype, Fault>) {
        if !self.parser.fields.is_empty() && self.source[span.clone()].starts_with(b"<") {
            span.end = line_end(&self.source[..span.end], span.start);
            span.start = self.after_priority_header(span.clone());
        }
        let (text, first) = (&self.source[..span.end], self.event.fields.len());
        let row = dialect.split(text, span.start, &mut self.scanner.store.scratch, &mut self.event.fields);
        if dialect.delimiter == b';' {
            mark_decimal_commas(text, &mut self.event.fields[first..]);
        }
        let named = if row.is_unclosed { Err(Fault::UnclosedQuote) } else { self.name_row(first, header) };
        (row.end, named.map(|()| Datatype::Csv))
    }
}
