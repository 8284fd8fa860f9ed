//! The time and the level with which an application starts a line of its log.

use std::ops::Range;

use crate::event::TimeName;
use crate::table::time::{LogTime, Style, TAI64N_BYTES, tai64n};

const LEVELS: [&str; 21] = [
    "TRACE",
    "DEBUG",
    "INFO",
    "INFORMATION",
    "NOTICE",
    "WARN",
    "WARNING",
    "ERR",
    "ERROR",
    "SEVERE",
    "CRIT",
    "CRITICAL",
    "ALERT",
    "EMERG",
    "FATAL",
    "PANIC",
    "FINE",
    "VERBOSE",
    "DBG",
    "INF",
    "WRN",
];
/// How many words may stand before the time, and between that and the level.
const WORDS_BEFORE: usize = 6;
const WORDS_BETWEEN: usize = 4;
/// Nothing further into a line is looked at.
const START_BYTES: usize = 256;
const ESCAPE: u8 = 0x1b;

pub(super) struct LineStart {
    pub time: Range<usize>,
    pub level: Option<Range<usize>>,
    /// Where the line goes on, after the time and a level that is next to it.
    pub end: usize,
}

impl LineStart {
    /// `None` unless the line has a time before any word of a sentence. A later one may be what that is about.
    pub fn read(line: &[u8]) -> Option<Self> {
        let line = first_line(line);
        let mut level = None;
        for (index, word) in words(line, 0).take(WORDS_BEFORE + 1).enumerate() {
            if let Some((len, style)) = time_at(&line[word.start..], index == usize::from(level.is_some())) {
                let level = level.or((style == Style::Glog).then_some(word.start..word.start + 1));
                return Some(Self::with_level(line, word.start..word.start + len, level));
            }
            if is_level(&line[word.clone()]) {
                level = Some(word);
            } else if is_prose(&line[word.clone()]) && !line[..word.start].ends_with(b"[") {
                break;
            }
        }
        None
    }

    /// Whether it has the layout of Spark and of Hadoop's tools, whose dates have the year first:
    /// `17/06/09 20:10:40 INFO executor.Executor: `.
    pub fn is_spark(&self, line: &[u8]) -> bool {
        let has_date = matches!(
            line[self.time.clone()],
            [_, _, b'/', _, _, b'/', _, _, b' ', _, _, b':', _, _, b':', _, _]
        );
        let logger = || line[self.end..].split(|byte| *byte == b' ').nth(1);
        has_date
            && self.time.start == 0
            && self.level.as_ref().is_some_and(|level| level.end == self.end)
            && logger().is_some_and(|name| name.ends_with(b":") && name.iter().any(u8::is_ascii_uppercase))
    }

    fn with_level(line: &[u8], time: Range<usize>, before: Option<Range<usize>>) -> Self {
        let after_word =
            |end: usize| end + line[end..].iter().take_while(|byte| b"]):,".contains(byte)).count();
        let mut start = Self { end: after_word(time.end), time, level: before };
        for (index, word) in words(line, start.end).take(WORDS_BETWEEN + 1).enumerate() {
            let (text, is_bracketed) = (&line[word.clone()], line[..word.start].ends_with(b"["));
            // In small letters it may as well start a sentence.
            let stands_out =
                text[0].is_ascii_uppercase() || is_bracketed || line[word.end..].starts_with(b":");
            if start.level.is_none() && is_level(text) && (stands_out || index == 0) {
                start.end = if index == 0 { after_word(word.end) } else { start.end };
                start.level = Some(word);
            } else if is_prose(text) && !is_bracketed {
                break;
            }
        }
        start
    }
}

/// A time further into a line that is marked as the line's own: by brackets, or by a name as in `"ts":` or `rt=`.
pub(super) fn marked_time(line: &[u8]) -> Option<Range<usize>> {
    let line = first_line(line);
    memchr::memchr3_iter(b'[', b':', b'=', line)
        .find_map(|mark| {
            let start =
                mark + 1 + line[mark + 1..].iter().take(2).take_while(|byte| b" \"".contains(byte)).count();
            let (before, text) = (&line[..mark], &line[start..]);
            let len = if line[mark] == b'[' {
                let (len, style) = time_at(text, false).filter(|(len, _)| text.get(*len) == Some(&b']'))?;
                // An access log has its user there, and `expires at [` is about something else.
                let last_word = before.trim_ascii_end().rsplit(|byte| *byte == b' ').next()?;
                (!is_prose(last_word) || style == Style::Words && text[2] == b'/').then_some(len)?
            } else {
                let unquoted = before.strip_suffix(b"\"").unwrap_or(before);
                let name_len = unquoted
                    .iter()
                    .rev()
                    .take_while(|byte| byte.is_ascii_alphabetic() || b"_@".contains(byte))
                    .count();
                let (lead, name) = unquoted.split_at(unquoted.len() - name_len);
                let is_name = line[mark] == b'=' || lead.ends_with(b"\"") || matches!(lead, b"" | b"# ");
                (is_name && name_len > 0 && TimeName::of(name) <= TimeName::CEF)
                    .then(|| time_at(text, true))??
                    .0
            };
            Some(start..start + len)
        })
        .or_else(|| labelled_time(line))
        .or_else(|| epoch_in_row(line))
}

/// In a list of labelled values, such as `…,Event time: 2026-03-01 10:00:00,…`.
fn labelled_time(line: &[u8]) -> Option<Range<usize>> {
    memchr::memchr_iter(b':', line).find_map(|colon| {
        let (len, _) = time_at(line[colon + 1..].strip_prefix(b" ")?, false)?;
        let name = TimeName::of(&line[memchr::memrchr(b',', &line[..colon])? + 1..colon]);
        (name.0 < TimeName::WEAK.end).then_some(colon + 2..colon + 2 + len)
    })
}

/// Seconds since 1970 among columns, which a record's number before them and another number after them show to be no
/// sentence: `81 node-2 disk full 1772359200 1 …`.
fn epoch_in_row(line: &[u8]) -> Option<Range<usize>> {
    let is_number = |word: &Range<usize>| {
        let word = &line[word.clone()];
        word.strip_prefix(b"-")
            .filter(|digits| !digits.is_empty())
            .unwrap_or(word)
            .iter()
            .all(u8::is_ascii_digit)
    };
    let mut columns = words(line, 0).take(WORDS_BEFORE + 2);
    columns.next().filter(|first| first.start == 0 && is_number(first))?;
    let time = columns.find(|word| word.len() == 10 && epoch_len(&line[word.start..]) == Some(10))?;
    columns.next().filter(is_number).map(|_| time)
}

fn first_line(text: &[u8]) -> &[u8] {
    let text = &text[..text.len().min(START_BYTES)];
    &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())]
}

/// Split at spaces, bars, brackets, `::` and a terminal's colour codes.
fn words(line: &[u8], mut at: usize) -> impl Iterator<Item = Range<usize>> {
    let gap_len = |text: &[u8]| match text {
        [b' ' | b'\t' | b'|' | b'[' | b']' | b'(' | b')' | b'"' | b',', ..] => 1,
        [b':', b':', ..] => 2,
        [ESCAPE, code @ ..] => code.iter().position(u8::is_ascii_alphabetic).map_or(1, |last| last + 2),
        _ => 0,
    };
    std::iter::from_fn(move || {
        while let len @ 1.. = gap_len(&line[at..]) {
            at += len;
        }
        let start = at;
        at = (start..line.len()).find(|at| gap_len(&line[*at..]) > 0).unwrap_or(line.len());
        (at > start).then(|| start..at - usize::from(at - start > 1 && line[at - 1] == b':'))
    })
}

/// The length of the time that starts `text`.
fn time_at(text: &[u8], is_first: bool) -> Option<(usize, Style)> {
    if let Some((time, rest)) = LogTime::read_start(text) {
        return time.has_clock().then_some((text.len() - rest.len(), time.style));
    }
    if is_first && text.get(..TAI64N_BYTES).and_then(tai64n).is_some() {
        return Some((TAI64N_BYTES, Style::Compact));
    }
    let len = epoch_len(text)?;
    // Further in, it takes a fraction or the date beside it to show what such a number is.
    (is_first || text[10] == b'.' || LogTime::read_start(text[len..].trim_ascii_start()).is_some())
        .then_some((len, Style::Compact))
}

/// The length of the seconds or milliseconds since 1970 that start a text.
pub(super) fn epoch_len(text: &[u8]) -> Option<usize> {
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let len = match digits(text) {
        _ if !text.starts_with(b"1") => return None,
        10 if text.get(10) == Some(&b'.') => 11 + digits(&text[11..]),
        len @ (10 | 13) => len,
        _ => return None,
    };
    matches!(text.get(len), Some(b' ' | b'\t' | b']' | b':' | b'|' | b',' | b'"' | b'}')).then_some(len)
}

pub(super) fn is_level(word: &[u8]) -> bool {
    LEVELS.iter().any(|level| word.eq_ignore_ascii_case(level.as_bytes()))
}

/// Whether it is spelt like a word of a sentence, and not like the name of a host, a thread or a class.
pub(super) fn is_prose(word: &[u8]) -> bool {
    let is_small = |byte: &u8| byte.is_ascii_lowercase() || !byte.is_ascii();
    matches!(word, [first, rest @ ..] if (first.is_ascii_uppercase() || is_small(first))
        && !rest.is_empty()
        && rest.iter().all(is_small))
}
