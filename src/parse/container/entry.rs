//! One line of a runtime's log: all or a part of a line that the app wrote.

use jiff::Timestamp;
use memchr::memmem;

use crate::config::Runtime;
use crate::event::{Kind, Value};
use crate::parse::json::{Cursor, Malformed};
use crate::parse::lines;

pub const STREAMS: [&[u8]; 2] = [b"stdout", b"stderr"];

/// Docker splits a line only at this length.
const DOCKER_PART_BYTES: usize = 16 << 10;

pub struct Entry<'a> {
    pub time: &'a [u8],
    /// Its place in [`STREAMS`].
    pub stream: usize,
    pub is_partial: bool,
    /// What follows CRI's `F` or `P`, such as `:a:b`.
    pub other_tags: &'a [u8],
    /// Docker's labels, as a JSON object.
    pub attrs: &'a [u8],
    pub text: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn read<'s: 'a>(runtime: Runtime, line: &'s [u8], cursor: &'a mut Cursor<'s>) -> Option<Self> {
        match runtime {
            Runtime::Cri => Self::of_cri(line),
            Runtime::Docker => Self::of_docker(line, cursor),
        }
    }

    /// `2026-12-14T09:20:00.000000001Z stdout F text`
    #[inline]
    pub fn of_cri(line: &'a [u8]) -> Option<Self> {
        let (time, rest) = line.split_at(time_len(line)?);
        let ([b' ', stream @ .., b' ', tag @ (b'F' | b'P')], rest) = rest.split_first_chunk::<9>()? else {
            return None;
        };
        let tags_len = match rest {
            [] | [b' ', ..] => 0,
            [b':', ..] => memchr::memchr(b' ', rest).unwrap_or(rest.len()),
            _ => return None,
        };
        let (stream, text) =
            (STREAMS.iter().position(|name| name == stream)?, &rest[rest.len().min(tags_len + 1)..]);
        Some(Self { time, stream, is_partial: *tag == b'P', other_tags: &rest[..tags_len], attrs: &[], text })
    }

    /// `{"log":"text\n","stream":"stdout","time":"…"}`, with no other key but `attrs`, and none twice.
    fn of_docker<'s: 'a>(line: &'s [u8], cursor: &'a mut Cursor<'s>) -> Option<Self> {
        const KEYS: [&[u8]; 4] = [b"log", b"stream", b"time", b"attrs"];
        let (mut values, mut is_foreign) = ([None::<Value>; KEYS.len()], false);
        cursor.restart(line);
        let read = cursor.object(|cursor, name| {
            let (key, value) =
                (KEYS.iter().position(|key| *key == cursor.text().bytes(name)), cursor.value()?);
            is_foreign |= key.is_none_or(|key| values[key].replace(value).is_some());
            Ok::<_, Malformed>(())
        });
        read.and_then(|()| cursor.end()).ok().filter(|()| !is_foreign)?;
        let source = cursor.text();
        let [text, stream, time] =
            [0, 1, 2].map(|key| values[key].filter(|value| value.is_text()).map(|value| source.bytes(value)));
        let attrs = match values[3] {
            Some(attrs) => {
                Some(source.bytes(attrs)).filter(|text| attrs.kind == Kind::Json && text[0] == b'{')?
            }
            None => &[],
        };
        let whole = text?.strip_suffix(b"\n");
        Some(Self {
            time: time.filter(|time| time_len(time) == Some(time.len()))?,
            stream: STREAMS.iter().position(|name| Some(*name) == stream)?,
            is_partial: whole.is_none(),
            other_tags: &[],
            attrs,
            text: whole.or(text)?,
        })
    }

    pub fn timestamp(&self) -> Option<Timestamp> {
        str::from_utf8(self.time).ok()?.parse().ok()
    }
}

/// Whether the text is entries, and none of them ends a line.
pub fn are_all_partial(runtime: Runtime, text: &[u8]) -> bool {
    lines::spans(text, 0).all(|line| {
        Entry::read(runtime, &text[line], &mut Cursor::default()).is_some_and(|entry| entry.is_partial)
    })
}

/// Of what has the look of an RFC 3339 time at the start.
#[inline]
fn time_len(line: &[u8]) -> Option<usize> {
    let ([b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _], rest) =
        line.split_first_chunk()?
    else {
        return None;
    };
    let len = 19 + rest.iter().position(|byte| !matches!(byte, b'+'..=b':' | b'Z')).unwrap_or(rest.len());
    line[..19].iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b'-'..=b'T')).then_some(len)
}

/// Whose log a stream is, by its first line. The outer `None` says that it takes more text to tell.
pub fn detect(text: &[u8], is_file: bool, is_all: bool) -> Option<Option<Runtime>> {
    const DOCKER_START: &[u8] = br#"{"log":""#;
    let text = text.trim_ascii_start();
    let may_be_docker = is_file && (text.starts_with(DOCKER_START) || DOCKER_START.starts_with(text));
    if !is_all
        && (may_be_docker || text.first().is_none_or(u8::is_ascii_digit))
        && memchr::memchr2(b'\n', b'\r', text).is_none()
    {
        return None;
    }
    let line = &text[lines::next(text, 0).unwrap_or_default()];
    let is_of = |runtime: &Runtime| {
        // An export of a container's lines has the same keys, but no line breaks in its values.
        let has_an_end =
            || !is_all || line.len() >= DOCKER_PART_BYTES || memmem::find(text, br#"\n","#).is_some();
        let may_be = *runtime == Runtime::Cri
            || is_file && memmem::find(line, br#""stream""#).is_some() && has_an_end();
        may_be
            && Entry::read(*runtime, line, &mut Cursor::default())
                .is_some_and(|entry| entry.timestamp().is_some())
    };
    Some([Runtime::Cri, Runtime::Docker].into_iter().find(is_of))
}
