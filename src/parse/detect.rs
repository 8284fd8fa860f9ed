//! Works out the format of a line that is not JSON. The line alone decides, never the ones before it, so the
//! result does not depend on where chunks were cut. A wrong format fails within a few bytes.

use std::ops::Range;

use super::byte_search::find;
use super::cef_signature::Signature;
use super::fault::Fault;
use super::kv::key_at;
use super::line_start::{LineStart, is_prose, marked_time};
use super::parsing::{Parsing, skip_spaces, untyped};
use super::rfc3164::after_iso_time;
use super::syslog::{HeaderField, Proof};
use super::xml;
use crate::event::{Datatype, Field, Wording};

const NOT_PAIRS: Fault = Fault::Not("mostly key=value pairs");
/// So many pairs are data, whatever words stand before them.
const MANY_PAIRS: usize = 8;

impl Parsing<'_> {
    pub(super) fn detect(&mut self, span: Range<usize>) -> Datatype {
        if let Some(start) = self.syslog_header(span.clone(), Proof::Firm) {
            if self.may_be_snare(&(start..span.end))
                && let Some(datatype) = self.snare(span.clone())
            {
                return datatype;
            }
            let header = self.first..self.event.fields.len();
            let mut found = self.payload(start..span.end);
            if found.is_none() && !self.has_usual_header() {
                if self.starts_as_snare(&(start..span.end))
                    && let Some(datatype) = self.snare(span.clone())
                {
                    return datatype;
                }
                // The words before the pairs are likely the rest of a header in some vendor's own style.
                found = self.attempt(|parsing| parsing.mostly_pairs(start..span.end)).ok();
            }
            let Some(datatype) = found else {
                self.message(start..span.end);
                return Datatype::Syslog;
            };
            self.make_way(header, "syslog");
            return datatype;
        }
        if let Some(datatype) = self.cloud_log(span.clone()) {
            return datatype;
        }
        let opens_with_data = Signature::starts(&self.source[span.clone()]) || self.starts_with_key(&span);
        if !opens_with_data && self.attempt(|parsing| parsing.access_log(span.clone())).is_ok() {
            return Datatype::Clf;
        }
        if !opens_with_data
            && self.starts_as_snare(&span)
            && let Some(datatype) = self.snare(span.clone())
        {
            return datatype;
        }
        let found = self.payload(span.clone());
        match found {
            Some(datatype) if opens_with_data => datatype,
            _ => self.line(span, found),
        }
    }

    #[inline]
    fn has_usual_header(&self) -> bool {
        self.event.hints.header_time.is_some_and(|time| {
            let time = &self.source[time.start as usize..time.end as usize];
            time.first().is_some_and(u8::is_ascii_alphabetic) || after_iso_time(time).is_some()
        })
    }

    /// A line that starts with words. Its time and level are read, and any pairs unless a format is `found`.
    #[inline(never)]
    fn line(&mut self, span: Range<usize>, found: Option<Datatype>) -> Datatype {
        let (text, first) = (&self.source[span.clone()], self.event.fields.len());
        let start = LineStart::read(text);
        let within = |part: &Range<usize>| span.start + part.start..span.start + part.end;
        let time = start.as_ref().map(|start| start.time.clone()).or_else(|| marked_time(text));
        self.event.hints.header_time = time.map(|time| untyped(within(&time)));
        self.event.hints.is_year_first = start.as_ref().is_some_and(|start| start.is_spark(text));
        if let Some(datatype) = found {
            return datatype;
        }
        let pairs = self.attempt(|parsing| parsing.mostly_pairs(span.clone()));
        if pairs.is_ok() {
            let is_sentence =
                self.event.fields.len() - first <= MANY_PAIRS && has_sentence(text, start.as_ref());
            self.event.hints.wording =
                if is_sentence || text[0] == b'<' { Wording::Prose } else { Wording::Line };
        }
        if let Some(level) = start.and_then(|start| start.level) {
            self.push_text(HeaderField::Level, within(&level));
            self.event.fields[first..].rotate_right(1);
            if self.event.fields[first + 1..].iter().any(|pair| pair.slot == self.event.fields[first].slot) {
                self.event.fields.remove(first);
            }
        }
        pairs.unwrap_or_default()
    }

    /// The formats that may stand behind a syslog header.
    fn payload(&mut self, span: Range<usize>) -> Option<Datatype> {
        const CEE: &[u8] = b"@cee:";
        let text = &self.source[span.clone()];
        if text.starts_with(b"{") || text.starts_with(CEE) {
            let start = span.start + if text[0] == b'@' { skip_spaces(text, CEE.len()) } else { 0 };
            return self.attempt(|parsing| parsing.json(start..span.end)).ok();
        }
        if xml::may_start(text)
            && let Some(Ok(datatype)) = self.guess_xml(span.clone())
        {
            return Some(datatype);
        }
        if self.starts_with_key(&span) {
            return self.attempt(|parsing| parsing.mostly_pairs(span)).ok();
        }
        let signature = Signature::find(self.source, span.clone())?;
        self.attempt(|parsing| parsing.cef(span, signature)).ok()
    }

    fn starts_with_key(&self, span: &Range<usize>) -> bool {
        let text = &self.source[..span.end];
        let is_word =
            text.get(find(self.source, span.clone(), [b'=', b'"', b' '])).is_none_or(|end| *end == b' ');
        !is_word && key_at(text, span.start, self.parser).is_ok()
    }

    /// Sentences have a pair here and there too. So that a guess loses nothing, a text with words outside its
    /// pairs is also kept whole, as `message`.
    fn mostly_pairs(&mut self, span: Range<usize>) -> Result<Datatype, Fault> {
        let first = self.event.fields.len();
        let pairs = self.pairs(span.clone());
        if pairs.count < 2 || pairs.strays > pairs.count {
            return Err(NOT_PAIRS);
        }
        if pairs.strays > 0 {
            self.message(span);
            let Some((whole, own)) = self.event.fields[first..].split_last() else { return Err(NOT_PAIRS) };
            let Field { slot, value } = *whole;
            if own.iter().any(|field| field.slot == slot) {
                self.event.fields.pop();
                let slot = self.slot(b"line");
                self.push(slot, value);
            }
        }
        Ok(Datatype::Kv)
    }
}

/// Whether a word of a sentence stands before a line's first pair, or at its end.
fn has_sentence(line: &[u8], start: Option<&LineStart>) -> bool {
    let body = &line[start.map_or(0, |start| start.end)..];
    let before = &body[..memchr::memchr(b'=', body).unwrap_or(0)];
    let is_word = |word: &[u8]| is_prose(word.strip_suffix(b",").or(word.strip_suffix(b".")).unwrap_or(word));
    let words = |text| <[u8]>::rsplit(text, u8::is_ascii_whitespace);
    words(before).skip(1).chain(words(body).next()).any(is_word)
}
