//! Objects back to back, or in arrays, with any white space between tokens.

use std::io::Read;

use anyhow::{Result, bail};

use super::metered::{BUFFER_BYTES, Metered};
use crate::local::error::{Code, Failure};
use crate::local::ingest::record::{Record, Sink, parse_object};

/// What came last, outside any object.
#[derive(Clone, Copy, PartialEq)]
enum LastToken {
    TopLevel,
    ArrayStart,
    Element,
    Comma,
}

pub fn read(input: &mut Metered, sink: &mut Sink) -> Result<()> {
    let mut parser = Parser { last: LastToken::TopLevel, records: 0 };
    let mut pending = Vec::new();
    loop {
        // Doubling keeps the rescans of a long record linear.
        let wanted = BUFFER_BYTES.max(pending.len());
        let is_at_end = input.by_ref().take(wanted as u64).read_to_end(&mut pending)? == 0;
        let used = parser.feed(&pending, sink)?;
        if used > 0 {
            pending.drain(..used);
            input.end_record();
        }
        match (is_at_end, pending.is_empty() && parser.last == LastToken::TopLevel) {
            (false, _) => {}
            (true, true) => return Ok(()),
            (true, false) => bail!(parser.malformed("the data is cut off")),
        }
    }
}

struct Parser {
    last: LastToken,
    records: u64,
}

impl Parser {
    /// Reads the whole records in `text`, and returns how far it got.
    fn feed(&mut self, text: &[u8], sink: &mut Sink) -> Result<usize> {
        let mut rest = text.trim_ascii_start();
        while let Some(first) = rest.first() {
            let length;
            (self.last, length) = match (self.last, first) {
                (LastToken::TopLevel, b'[') => (LastToken::ArrayStart, 1),
                (LastToken::ArrayStart | LastToken::Element, b']') => (LastToken::TopLevel, 1),
                (LastToken::Element, b',') => (LastToken::Comma, 1),
                (LastToken::TopLevel | LastToken::ArrayStart | LastToken::Comma, b'{') => {
                    let Some(length) = self.object(rest, sink)? else { break };
                    (
                        if self.last == LastToken::TopLevel {
                            LastToken::TopLevel
                        } else {
                            LastToken::Element
                        },
                        length,
                    )
                }
                _ => bail!(self.malformed(format!("unexpected `{}` between objects", first.escape_ascii()))),
            };
            rest = rest[length..].trim_ascii_start();
        }
        Ok(text.len() - rest.len())
    }

    /// Reads the object that `text` starts with, and returns its length, unless more of it is to come.
    fn object(&mut self, text: &[u8], sink: &mut Sink) -> Result<Option<usize>> {
        let Some(length) = object_length(text) else { return Ok(None) };
        let object = String::from_utf8_lossy(&text[..length]);
        sink(&Record::Named(parse_object(&object).map_err(|error| self.malformed(error))?))?;
        self.records += 1;
        Ok(Some(length))
    }

    fn malformed(&self, reason: impl std::fmt::Display) -> Failure {
        Code::InvalidBlob.because(format!("record {} is not valid JSON: {reason}", self.records + 1))
    }
}

/// Up to the brace that closes the first, since simd-json takes only a whole document.
fn object_length(text: &[u8]) -> Option<usize> {
    let (mut bytes, mut depth, mut is_in_string) = (text.iter().enumerate(), 0, false);
    while let Some((at, byte)) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'{', false) => depth += 1,
            (b'}', false) if depth == 1 => return Some(at + 1),
            (b'}', false) => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_reads_alike_wherever_it_is_cut() {
        let text = "[{\"a\":-1.5e+3,\n\"b\":[true,null,\"\\u00e9 é\\\"}\\\\\"]} , {}] {\"c\":{}}".as_bytes();
        for cut in 0..text.len() {
            let mut parser = Parser { last: LastToken::TopLevel, records: 0 };
            let used = parser.feed(&text[..cut], &mut |_| Ok(())).unwrap();
            assert_eq!(used + parser.feed(&text[used..], &mut |_| Ok(())).unwrap(), text.len());
            assert_eq!(parser.records, 3);
        }
    }
}
