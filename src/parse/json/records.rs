//! Walks a text record by record. A bad record costs only itself.

use std::ops::Range;

use super::recovery::BadRecordEnd;
use super::scanner::Scanner;
use super::syntax::{Malformed, Problem, is_space, is_top_level_line, skip_space};
use super::value::read_value;
use crate::event::{Field, Scratch};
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
    /// Inside a top-level array, whose commas and brackets belong to no record.
    pub(in crate::parse) in_list: bool,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], start: usize, in_list: bool) -> Self {
        Self { text, start, at: start, in_list }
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
        if first == b'{' || self.in_list || !(first == b'<' || first.is_ascii_alphanumeric()) {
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
            self.at = skip_space(self.text, self.at);
            match self.text.get(self.at)? {
                b'{' => return Some(self.at),
                b',' if self.in_list => {}
                // A cut may have lost the line before, which showed that there is a list.
                b',' if self.text[self.at + 1..].trim_ascii_start().starts_with(b"{\"") => {
                    self.in_list = true
                }
                b']' if self.in_list => self.in_list = false,
                // The array was never closed, and the lines after it are none of its elements.
                _ if self.in_list && is_top_level_line(self.text, self.at) => {
                    self.in_list = false;
                    continue;
                }
                b'[' if !self.in_list && self.opens_list(scratch, is_whole) => self.in_list = true,
                // A file that was cut back under its writer starts with these.
                0 => {}
                // Files that were joined end to end have one at each seam.
                _ if self.text[self.at..].starts_with(BOM) => self.at += BOM.len() - 1,
                _ => return Some(self.at),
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
            Some(b',') => self.in_list = true,
            Some(b']') if self.in_list => {}
            Some(_) => return self.bad(start, Problem::TrailingText.at(self.text, end)),
        }
        self.at = end;
        Record { span: start..end, malformed: None, is_settled: next.is_some() }
    }

    /// A line of text, or an element of an array that is not an object.
    fn other(&mut self, scratch: &mut Scratch, start: usize) -> Record {
        let malformed = Problem::NotAnObject.at(self.text, start);
        if !self.in_list {
            return self.bad(start, malformed);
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
        self.in_list = start > self.start || stop == self.text.len();
        self.bad(start, malformed)
    }

    #[cold]
    fn bad(&mut self, start: usize, mut malformed: Malformed) -> Record {
        let found = BadRecordEnd::new(self.text, start).find(&self.text[start..]);
        let is_settled = found.is_some() && (malformed.at as usize) < self.text.len();
        self.at = found.map_or(self.text.len(), |len| start + len);
        let end = self.trimmed_since(start).end;
        self.in_list |= self.text.get(self.at) == Some(&b',');
        if malformed.at as usize >= end {
            // The scanner ran on into the next record.
            malformed = Malformed { problem: Problem::CutOff, at: end as u32 };
        }
        Record { span: start..end, malformed: Some(malformed), is_settled }
    }
}
