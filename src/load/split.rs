//! Finds where a text can be cut into pieces that the service reads each by itself.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::format::Layout;
use crate::limits;
use crate::parse::BOM;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    /// In the text, once it is inflated.
    pub range: Range<u64>,
    /// What goes round it: the directive in force, or the brackets of the array that it was cut from.
    pub before: String,
    pub after: String,
    /// The size that was aimed at.
    pub aim: u64,
}

impl Piece {
    pub fn bytes(&self) -> u64 {
        (self.before.len() + self.after.len()) as u64 + self.range.end - self.range.start
    }
}

/// Each piece ends with the record that takes it to `aim` bytes.
pub fn pieces(text: impl BufRead, layout: Layout, aim: u64) -> io::Result<Vec<Piece>> {
    let mut cutter = Cutter { pieces: Vec::new(), start: 0, before: String::new(), aim };
    let end = if layout == Layout::JsonValues {
        cutter.scan_json(text)?
    } else {
        cutter.scan_lines(text, layout)?
    };
    cutter.cut(end, "", end, "");
    Ok(cutter.pieces)
}

struct Cutter {
    pieces: Vec<Piece>,
    start: u64,
    before: String,
    aim: u64,
}

impl Cutter {
    fn is_full_at(&self, offset: u64) -> bool {
        offset - self.start >= self.aim
    }

    fn cut(&mut self, end: u64, after: &str, next_start: u64, next_before: &str) {
        let before = std::mem::replace(&mut self.before, next_before.to_owned());
        self.pieces.push(Piece { range: self.start..end, before, after: after.to_owned(), aim: self.aim });
        self.start = next_start;
    }

    /// Returns the text's length.
    fn scan_lines(&mut self, mut text: impl BufRead, layout: Layout) -> io::Result<u64> {
        let (mut buffer, mut directive) = (Vec::new(), String::new());
        let (mut offset, mut records, mut in_quotes) = (0, 0u64, false);
        loop {
            buffer.clear();
            match (&mut text).take(limits::SERVICE_RECORD_BYTES as u64).read_until(b'\n', &mut buffer)? {
                0 => return Ok(offset),
                limits::SERVICE_RECORD_BYTES => {
                    return Err(io::Error::other(format!(
                        "the line at byte {offset} is too long for the service: check -format"
                    )));
                }
                _ => {}
            }
            let line = buffer.strip_prefix(BOM).unwrap_or(&buffer);
            if layout == Layout::Directives && line.starts_with(b"#") {
                if line.starts_with(b"#Fields") {
                    directive = String::from_utf8_lossy(line).into_owned();
                }
            } else if !in_quotes && !line.trim_ascii().is_empty() {
                // A header is never left alone in a piece.
                if records > 1 && self.is_full_at(offset) {
                    self.cut(offset, "", offset, &directive);
                }
                records += 1;
            }
            if let Layout::Delimited(delimiter) = layout {
                in_quotes = ends_in_quotes(line, delimiter, in_quotes);
            }
            offset += buffer.len() as u64;
        }
    }

    /// Cuts before an object that is at the top, or in an array that is. Returns the text's length.
    fn scan_json(&mut self, mut text: impl BufRead) -> io::Result<u64> {
        let (mut offset, mut depth, mut record_end) = (0, 0u32, None);
        let (mut in_list, mut in_string, mut is_escaped) = (false, false, false);
        while let bytes @ [_, ..] = text.fill_buf()? {
            for byte in bytes {
                match byte {
                    _ if is_escaped => is_escaped = false,
                    b'\\' => is_escaped = in_string,
                    b'"' => in_string = !in_string,
                    _ if in_string => {}
                    b'[' if depth == 0 && !in_list => (in_list, record_end) = (true, None),
                    b']' if depth == 0 => (in_list, record_end) = (false, Some(offset + 1)),
                    b'{' | b'[' => {
                        if let Some(end) = record_end.filter(|_| depth == 0 && self.is_full_at(offset)) {
                            let (after, before) = if in_list { ("]", "[") } else { ("", "") };
                            self.cut(end, after, offset, before);
                        }
                        depth += 1;
                    }
                    b'}' | b']' => (depth, record_end) = (depth.saturating_sub(1), Some(offset + 1)),
                    _ => {}
                }
                offset += 1;
            }
            let length = bytes.len();
            text.consume(length);
        }
        Ok(offset)
    }
}

/// A quote opens a value only at its start, and two in a row are one quote.
fn ends_in_quotes(line: &[u8], delimiter: u8, mut in_quotes: bool) -> bool {
    let mut after_closing = None;
    for at in memchr::memchr_iter(b'"', line) {
        if in_quotes {
            (in_quotes, after_closing) = (false, Some(at + 1));
        } else {
            in_quotes = at == 0 || line[at - 1] == delimiter || after_closing == Some(at);
        }
    }
    in_quotes
}
