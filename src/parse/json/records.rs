//! Walks a text record by record. A bad record costs only itself.

use std::ops::Range;

use super::recovery::BadRecordEnd;
use super::scanner::Scanner;
use super::syntax::{Malformed, Problem, is_space, is_top_level_line, skip_space};
use super::value::{read_name, read_value};
use super::wrapper::{Opening, is_wrapper, members_end, opening};
use crate::event::{Field, Scratch};
use crate::flow::{Nesting, WrapperKeys};
use crate::parse::lines::BOM;

#[derive(Debug, PartialEq)]
pub struct Record {
    pub span: Range<usize>,
    pub malformed: Option<Malformed>,
    /// Whether the record would be the same if the text went on.
    pub(super) is_settled: bool,
}

pub struct Records<'a> {
    text: &'a [u8],
    start: usize,
    pub(in crate::parse) at: usize,
    /// The commas and brackets of an array or a wrapper belong to no record.
    pub(in crate::parse) nesting: Nesting,
    wrapper_keys: WrapperKeys,
    /// Whether it opens a wrapper that runs past the end of the text.
    pub(super) opens_on_trust: bool,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], start: usize, nesting: Nesting, wrapper_keys: WrapperKeys) -> Self {
        Self { text, start, at: start, nesting, wrapper_keys, opens_on_trust: true }
    }

    #[inline]
    pub fn is_in_array(&self) -> bool {
        self.nesting.in_list || self.nesting.in_wrapper
    }

    /// Reads the next record, and its fields unless it is malformed.
    #[inline]
    pub fn read(&mut self, scanner: &mut Scanner, fields: &mut Vec<Field>) -> Option<Record> {
        let start = self.skip_separators(&mut scanner.store.scratch, true)?;
        fields.clear();
        if self.text[start] != b'{' {
            return Some(self.other(&mut scanner.store.scratch, start));
        }
        let end = scanner.read_record(self.text, start, fields);
        Some(self.object(start, end))
    }

    /// Takes the next record if its first byte shows it to be a line of text, which is quicker than failing to read it.
    #[inline(always)]
    pub fn text_line(&mut self) -> Option<Range<usize>> {
        self.at = skip_space(self.text, self.at);
        let (start, first) = (self.at, *self.text.get(self.at)?);
        if first == b'{' || self.is_in_array() || !(first == b'<' || first.is_ascii_alphanumeric()) {
            return None;
        }
        self.at = memchr::memchr(b'\n', &self.text[start..]).map_or(self.text.len(), |len| start + len);
        Some(self.trimmed_since(start))
    }

    #[inline(always)]
    fn trimmed_since(&self, start: usize) -> Range<usize> {
        start..self.at - self.text[start..self.at].iter().rev().take_while(|byte| is_space(**byte)).count()
    }

    /// Takes the next record as if it were malformed.
    pub fn pass_over(&mut self) -> Option<Range<usize>> {
        let start = self.skip_separators(&mut Scratch::default(), true)?;
        Some(self.bad(start, Problem::NotAnObject.at(self.text, start)).span)
    }

    /// Steps over the next record of a text that may go on, without looking at its names.
    pub(super) fn skip(&mut self, scratch: &mut Scratch) -> Option<Record> {
        let start = self.skip_separators(scratch, false)?;
        if self.text[start] != b'{' {
            return Some(self.other(scratch, start));
        }
        let end = read_value(scratch, self.text, start, 0).map(|(_, end)| end);
        Some(self.object(start, end))
    }

    #[inline]
    fn skip_separators(&mut self, scratch: &mut Scratch, is_whole: bool) -> Option<usize> {
        loop {
            if self.nesting.in_wrapper && self.skip_to_wrapped_record()? {
                return Some(self.at);
            }
            self.at = skip_space(self.text, self.at);
            match self.text.get(self.at)? {
                b'{' if self.may_be_wrapper() && self.open_wrapper(scratch) => {
                    self.at = skip_space(self.text, self.at);
                    match self.text.get(self.at)? {
                        b']' => continue,
                        _ => return Some(self.at),
                    }
                }
                b'{' => return Some(self.at),
                b',' if self.nesting.in_list => {}
                // A cut may have lost the line before, which showed that there is a list.
                b',' if self.text[self.at + 1..].trim_ascii_start().starts_with(b"{\"") => {
                    self.nesting.in_list = true
                }
                b']' if self.nesting.in_list => self.nesting.in_list = false,
                // The array was never closed, and the lines after it are none of its elements.
                _ if self.nesting.in_list && is_top_level_line(self.text, self.at) => {
                    self.nesting.in_list = false;
                    continue;
                }
                b'[' if !self.nesting.in_list && self.opens_list(scratch, is_whole) => {
                    self.nesting.in_list = true
                }
                // A file that was cut back under its writer starts with these.
                0 => {}
                // Files that were joined end to end have one at each seam.
                _ if self.text[self.at..].starts_with(BOM) => self.at += BOM.len() - 1,
                _ => return Some(self.at),
            }
            self.at += 1;
        }
    }

    /// A fast path, which rules out nearly every object by its first name's first letter.
    #[inline(always)]
    fn may_be_wrapper(&self) -> bool {
        !matches!(self.text[self.at..], [_, b'"', first, ..] if first | 0x20 != b'r')
    }

    #[inline(never)]
    fn open_wrapper(&mut self, scratch: &mut Scratch) -> bool {
        if let Opening::At(contents) = opening(self.wrapper_keys, self.text, self.at)
            && is_wrapper(scratch, self.text, contents).unwrap_or(self.opens_on_trust)
        {
            (self.at, self.nesting.in_wrapper) = (contents, true);
        }
        self.nesting.in_wrapper
    }

    /// Returns `false` if the wrapper ends first.
    fn skip_to_wrapped_record(&mut self) -> Option<bool> {
        let mut has_comma = false;
        loop {
            self.at = skip_space(self.text, self.at);
            match self.text.get(self.at)? {
                b',' => has_comma = true,
                b']' => {}
                b'}' => {
                    (self.at, self.nesting.in_wrapper) = (self.at + 1, false);
                    return Some(false);
                }
                _ => {
                    // A line that no comma leads to shows that the wrapper was never closed.
                    self.nesting.in_wrapper = has_comma || !self.text[self.start..self.at].ends_with(b"\n");
                    return Some(self.nesting.in_wrapper);
                }
            }
            self.at += 1;
        }
    }

    /// Tells an array of records from a line of text such as `[warn] disk full`.
    fn opens_list(&self, scratch: &mut Scratch, is_whole: bool) -> bool {
        let first = skip_space(self.text, self.at + 1);
        let starts_with_object = self.text.get(first) == Some(&b'{')
            && matches!(self.text.get(skip_space(self.text, first + 1)), Some(b'"' | b'}'));
        let line_ends = |at| self.next_in_line(at).map_or(is_whole, |byte| matches!(byte, b'\n' | b'\r'));
        starts_with_object
            || line_ends(self.at + 1)
            || read_value(scratch, self.text, first, 1).is_ok_and(|(_, end)| {
                let rest =
                    self.text[end..].trim_ascii_start().strip_prefix(b",").map(<[u8]>::trim_ascii_start);
                rest.is_some_and(|rest| rest.starts_with(b"{\"") || rest.is_empty() && is_whole)
            })
            || read_value(scratch, self.text, self.at, 0)
                .is_ok_and(|(_, end)| line_ends(end) || self.text[end..].starts_with(b"[{\""))
    }

    #[inline]
    fn next_in_line(&self, at: usize) -> Option<u8> {
        self.text[at..].iter().copied().find(|byte| !matches!(byte, b' ' | b'\t'))
    }

    #[inline]
    fn object(&mut self, start: usize, end: Result<usize, Malformed>) -> Record {
        let end = match end {
            Ok(end) => end,
            Err(malformed) => return self.bad(start, malformed),
        };
        let next = self.next_in_line(end);
        match next {
            None | Some(b'\n' | b'\r' | b'{') => {}
            // Also without an opening bracket, as in lines cut from an array.
            Some(b',') => self.nesting.in_list |= !self.nesting.in_wrapper,
            Some(b']') if self.is_in_array() => {}
            Some(_) => return self.bad(start, Problem::TrailingText.at(self.text, end)),
        }
        self.at = end;
        Record { span: start..end, malformed: None, is_settled: next.is_some() }
    }

    /// A line of text, or an element of an array that is not an object.
    fn other(&mut self, scratch: &mut Scratch, start: usize) -> Record {
        let malformed = Problem::NotAnObject.at(self.text, start);
        if !self.is_in_array() {
            return self.bad(start, malformed);
        }
        if self.nesting.in_wrapper && read_name(scratch, self.text, start).is_ok() {
            return self.late_keys(scratch, start);
        }
        let stop = match read_value(scratch, self.text, start, 0) {
            Ok((_, end)) if matches!(self.text.get(skip_space(self.text, end)), Some(b',' | b']')) => {
                self.at = end;
                return Record { span: start..end, malformed: Some(malformed), is_settled: true };
            }
            Ok((_, end)) => skip_space(self.text, end),
            Err(error) => error.at as usize,
        };
        // A cut hides what came before. If the first line is surely no element, the array is taken for unclosed.
        self.nesting.in_list &= self.nesting.in_wrapper || start > self.start || stop == self.text.len();
        self.bad(start, malformed)
    }

    /// What follows a wrapper's array. A worker meets it only if it could not be [made an object](super::detach_late_keys).
    #[cold]
    fn late_keys(&mut self, scratch: &mut Scratch, start: usize) -> Record {
        let record = match members_end(scratch, self.text, start) {
            Ok(end) => {
                self.at = end;
                let malformed = Some(Problem::TrailingText.at(self.text, start));
                Record { span: start..end, malformed, is_settled: true }
            }
            Err(malformed) => self.bad(start, malformed),
        };
        self.nesting.in_wrapper = !record.is_settled;
        record
    }

    #[cold]
    fn bad(&mut self, start: usize, mut malformed: Malformed) -> Record {
        let found = BadRecordEnd::new(self.text, start).find(&self.text[start..]);
        let is_settled = found.is_some() && (malformed.at as usize) < self.text.len();
        self.at = found.map_or(self.text.len(), |len| start + len);
        let end = self.trimmed_since(start).end;
        self.nesting.in_list |= !self.nesting.in_wrapper && self.text.get(self.at) == Some(&b',');
        if malformed.at as usize >= end {
            // The scanner ran on into the next record.
            malformed = Malformed { problem: Problem::CutOff, at: end as u32 };
        }
        Record { span: start..end, malformed: Some(malformed), is_settled }
    }
}
