//! Walks XML record by record, and finds where a stream of it can be cut. Declarations, comments and the tags of a
//! document's root belong to no record.

use std::ops::Range;

use super::detect::{may_start, opens_record, starts_stream};
use super::extent::{Ending, element_end};
use super::root::{Verdict, has_own_attributes, judge};
use super::tags::{Tag, TagKind, Tags, next_in_line, skip_space};
use crate::config::ParserKind;
use crate::flow::Nesting;
use crate::limits;
use crate::parse::json::{Boundary, indent_before};
use crate::parse::lines::BOM;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// An element or a line that stands alone.
    Top,
    /// An element under a root.
    Child,
    /// A root's start tag, whose attributes would otherwise be lost.
    RootTag,
}

pub struct Record {
    pub span: Range<usize>,
    pub role: Role,
    ending: Ending,
}

pub struct Records<'a> {
    tags: Tags<'a>,
    pub(in crate::parse) at: usize,
    pub(in crate::parse) in_root: bool,
    /// Text that is not XML may stand between the records.
    is_guess: bool,
    is_whole: bool,
    /// A declaration has come since the last record.
    is_declared: bool,
    /// A cut before here would hide what showed the last root to be one.
    first_cut: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], is_guess: bool) -> Self {
        Self {
            tags: Tags::new(text),
            at: 0,
            in_root: false,
            is_guess,
            is_whole: true,
            is_declared: false,
            first_cut: 0,
        }
    }

    pub fn next(&mut self) -> Option<Record> {
        let text = self.tags.text;
        self.is_declared = false;
        loop {
            self.at = skip_space(text, self.at);
            let start = self.at;
            let tag = match (self.tags.starting_at(start), text.get(start)?) {
                (Some(tag), _) => tag,
                // Files that were joined have a mark at each seam, and log4j ends what it sends with a NUL.
                (None, first) if *first == 0 || text[start..].starts_with(BOM) => {
                    self.at += if *first == 0 { 1 } else { BOM.len() };
                    continue;
                }
                _ => return Some(self.line(start)),
            };
            match tag.kind {
                TagKind::Declaration => (self.is_declared, self.in_root) = (true, false),
                TagKind::End => (self.is_declared, self.in_root) = (false, false),
                TagKind::Aside => {}
                TagKind::Unclosed if !self.is_whole => {
                    return Some(self.take(start..text.len(), Ending::Open));
                }
                _ if !tag.opens() => return Some(self.line(start)),
                _ if self.in_root => return Some(self.element(start, tag)),
                _ => match judge(&mut self.tags, tag, self.is_declared, self.is_whole) {
                    Verdict::Root(seen) => {
                        (self.in_root, self.first_cut) = (tag.kind == TagKind::Start, seen);
                        if has_own_attributes(text, tag) {
                            return Some(Record {
                                role: Role::RootTag,
                                ..self.take(start..tag.end, Ending::Closed)
                            });
                        }
                    }
                    Verdict::Open if text.len() - start < limits::RECORD_BYTES => {
                        return Some(self.take(start..text.len(), Ending::Open));
                    }
                    _ if self.is_guess && !self.is_declared && opens_record(text, tag) == Some(false) => {
                        return Some(self.line(start));
                    }
                    _ => return Some(self.element(start, tag)),
                },
            }
            self.at = tag.end;
        }
    }

    fn element(&mut self, start: usize, tag: Tag) -> Record {
        let text = self.tags.text;
        let (end, ending) = element_end(&mut self.tags, tag, self.in_root);
        if ending != Ending::Closed || self.in_root || tag.has_namespace(text) {
            return self.take(start..end, ending);
        }
        // Words after it make a sentence of the line.
        match next_in_line(text, end) {
            Some(b'\r' | b'\n' | b'<' | 0) => self.take(start..end, ending),
            None if self.is_whole => self.take(start..end, ending),
            _ => self.rest_of_line(start, end),
        }
    }

    /// A line, and all of an element with a namespace that starts in it, as behind a syslog header.
    fn line(&mut self, start: usize) -> Record {
        let text = self.tags.text;
        let len = match self.in_root && text[start] != b'<' {
            true => memchr::memchr2(b'\n', b'<', &text[start..]),
            false => memchr::memchr(b'\n', &text[start..]),
        };
        let end = len.map_or(text.len(), |len| start + len);
        let mut tags = Tags::new(&text[..end]);
        let first = std::iter::successors(tags.next(start), |tag| tags.next(tag.end)).find(|tag| tag.opens());
        match first {
            _ if len.is_none() => self.take(start..end, Ending::Open),
            Some(tag) if text[start] != b'{' && tag.has_namespace(text) => {
                let (element_end, ending) = element_end(&mut self.tags, tag, false);
                self.take(start..element_end.max(end), ending)
            }
            _ => self.take(start..end, Ending::Broken),
        }
    }

    fn rest_of_line(&mut self, start: usize, from: usize) -> Record {
        match memchr::memchr(b'\n', &self.tags.text[from..]) {
            Some(len) => self.take(start..from + len, Ending::Broken),
            None => self.take(start..self.tags.text.len(), Ending::Open),
        }
    }

    fn take(&mut self, span: Range<usize>, ending: Ending) -> Record {
        self.at = span.end;
        let len = self.tags.text[span.clone()].trim_ascii_end().len();
        Record {
            span: span.start..span.start + len,
            role: if self.in_root { Role::Child } else { Role::Top },
            ending,
        }
    }
}

/// `text` starts at a boundary, under a root if `in_root`.
pub fn last_boundary(text: &[u8], in_root: bool, is_guess: bool) -> Boundary {
    let mut records = Records { in_root, is_whole: false, ..Records::new(text, is_guess) };
    let (mut at, mut in_list) = (0, in_root);
    let next_record = loop {
        let Some(record) = records.next() else {
            // A declaration stays with the element that is still to come.
            if !records.is_declared {
                (at, in_list) = (text.len(), records.in_root);
            }
            break text.len();
        };
        // One that cannot be whole any more has been cut off, if another seems to start inside it.
        let is_given_up = text.len() - record.span.start >= limits::RECORD_BYTES && records.at < text.len();
        if record.ending == Ending::Open && !is_given_up {
            break record.span.start;
        }
        if records.at >= records.first_cut {
            (at, in_list) = (records.at, records.in_root);
        }
    };
    let space_end = skip_space(text, at);
    let at = if at > 0 || space_end > limits::CHUNK_BYTES {
        (space_end - indent_before(text, space_end)).max(at)
    } else {
        0
    };
    let is_stuck =
        at == 0 && text.len() - next_record < limits::RECORD_BYTES && text.len() > limits::RECORD_BYTES;
    let (at, in_list) = match is_stuck {
        // What is so long is no record, but comments or the like.
        true => (next_record, records.in_root),
        false => (at, in_list),
    };
    Boundary { at, next_record, nesting: Nesting { in_list, ..Nesting::default() } }
}

/// Whether the text is the start of one element, which may yet be finished.
pub fn is_cut_off(text: &[u8]) -> bool {
    let mut records = Records { in_root: true, ..Records::new(text, false) };
    text.starts_with(b"<")
        && records.next().is_some_and(|first| first.ending == Ending::Open)
        && records.next().is_none()
}

/// Whether the text is one whole element.
pub fn is_closed(text: &[u8]) -> bool {
    let first = Records { in_root: true, ..Records::new(text, false) }.next();
    first.is_some_and(|first| first.ending == Ending::Closed && first.span.end == text.len())
}

/// Whether a message is a document of records, or an element with another after it.
#[inline]
pub fn is_series(message: &[u8], kind: ParserKind) -> bool {
    may_start(message.trim_ascii_start())
        && (kind == ParserKind::Xml || kind == ParserKind::Auto && starts_stream(message, true) == Some(true))
        && has_several(message, kind == ParserKind::Auto)
}

fn has_several(message: &[u8], is_guess: bool) -> bool {
    let mut records = Records::new(message, is_guess);
    match records.next() {
        Some(Record { role: Role::Top, ending, .. }) => {
            ending == Ending::Closed && records.next().is_some_and(|next| message[next.span.start] == b'<')
        }
        _ => records.first_cut > 0,
    }
}
