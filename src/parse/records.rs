//! Walks one part of a chunk record by record, in whatever format its source has.

use std::ops::Range;
use std::sync::Arc;

use super::container::Unwrapper;
use super::delimited::{Dialect, is_line_break};
use super::directive::directive;
use super::fault::Fault;
use super::json::{self, Problem};
use super::reader::Reader;
use super::{lines, multiline, xml};
use crate::config::{Parser, ParserKind};
use crate::event::{Datatype, Event, Kind, Slot, Value};
use crate::flow::{Chunk, Cursor, Header, Joining};

/// What came of a record. Only one that was parsed has fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Parsed,
    /// The source asks for no parsing, or `auto` knows no format for it.
    Text,
    /// [`Reader::fault`] says why. Kept here, it would be copied for every record, which stalls the processor.
    Malformed,
}

/// How records are told apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Splitting {
    /// JSON in any layout, and lines of text between.
    Json,
    /// Records that end where something else says, and may be JSON.
    Message,
    Lines,
    /// Lines, and directives between them.
    Elff,
    Rows,
    /// Each behind a container runtime's prefix.
    Wrapped,
    /// XML in any layout, and lines of text between.
    Xml,
}

impl Splitting {
    pub fn of(parser: &Parser, header: Option<&Header>) -> Self {
        match (parser.kind, header.map(Header::is_elff)) {
            (ParserKind::Auto, None) | (ParserKind::Json, _) => Self::Json,
            (ParserKind::Auto, Some(true)) | (ParserKind::Elff, _) => Self::Elff,
            (ParserKind::Xml, _) => Self::Xml,
            (kind, Some(true)) if kind.is_delimited() => Self::Elff,
            (kind, _) if kind == ParserKind::Auto || kind.is_delimited() => Self::Rows,
            _ => Self::Lines,
        }
    }
}

pub struct Records<'a> {
    text: &'a [u8],
    /// With the parts that follow.
    whole: &'a [u8],
    parser: &'a Arc<Parser>,
    splitting: Splitting,
    json: json::Records<'a>,
    xml: xml::Records<'a>,
    dialect: Dialect,
    at: usize,
    /// The next record takes all the text that is left.
    is_one_record: bool,
    joining: Option<&'a Joining>,
    unwrapper: Unwrapper,
    header: Option<Arc<Header>>,
    /// Each header that has taken over in this part, and where.
    pub new_headers: Vec<(usize, Arc<Header>)>,
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a Chunk, part: usize) -> Self {
        let (start, part, parser) = (chunk.envelope(part).end, &chunk.parts[part], &chunk.rules.parser);
        let (text, header) = (&chunk.text[..part.end], part.header.as_deref());
        let keys = chunk.rules.wrapper_keys;
        let is_series = || {
            part.envelope_len == 0 && json::is_series(&text[start..])
                || json::opens_wrapper(keys, &text[start..])
        };
        let joining = chunk.rules.joining.as_deref().filter(|_| !part.is_one_record);
        let splitting = match Splitting::of(parser, header) {
            _ if part.is_wrapped => Splitting::Wrapped,
            Splitting::Json | Splitting::Xml if joining.is_some() => Splitting::Message,
            _ if part.is_xml || part.is_one_record && xml::is_series(&text[start..], parser.kind) => {
                Splitting::Xml
            }
            Splitting::Xml if part.is_one_record => Splitting::Message,
            Splitting::Json if part.is_one_record && !is_series() => Splitting::Message,
            splitting => splitting,
        };
        Self {
            text,
            whole: &chunk.text,
            parser,
            splitting,
            json: json::Records::new(text, start, part.nesting, keys),
            xml: xml::Records::new(text, parser.kind == ParserKind::Auto),
            dialect: Dialect::new(parser, header),
            at: start,
            is_one_record: part.is_one_record,
            joining,
            unwrapper: Unwrapper::default(),
            header: part.header.clone(),
            new_headers: Vec::new(),
        }
    }

    /// Goes on where another walk over the same part has stopped.
    pub fn at(chunk: &'a Chunk, cursor: &Cursor) -> Self {
        let mut records = Self::new(chunk, cursor.part);
        if cursor.offset > 0 {
            let at = chunk.start_of(cursor.part) + cursor.offset;
            (records.at, records.json.at, records.json.nesting) = (at, at, cursor.nesting);
            if let Some(header) = &cursor.header {
                records.new_headers.push((at - 1, records.header.insert(header.clone()).clone()));
            }
        }
        records
    }

    /// The place before the next record.
    pub fn cursor(&self, chunk: &Chunk, part: usize) -> Cursor {
        let at = self.at.max(self.json.at).min(self.text.len());
        let header = self.header.clone().filter(|_| self.header != chunk.parts[part].header);
        Cursor { part, offset: at - chunk.start_of(part), nesting: self.json.nesting, header }
    }

    /// Takes the next record without parsing it, or else all the rest. Its end is found as a malformed one's is.
    pub fn pass_over(&mut self, takes_the_rest: bool) -> Option<Range<usize>> {
        if takes_the_rest {
            let start = lines::next(self.text, self.at.max(self.json.at))?.start;
            (self.at, self.json.at) = (self.text.len(), self.text.len());
            return Some(start..lines::end_of_last(self.text));
        }
        match self.splitting {
            Splitting::Json => self.json.pass_over(),
            Splitting::Xml => self.next_element().map(|(span, _)| span),
            Splitting::Elff => self.next_entry(),
            _ => self.next_line(),
        }
    }

    /// Makes `event` the next record.
    #[inline]
    pub fn read(&mut self, reader: &mut Reader, event: &mut Event) -> Option<Form> {
        event.clear_time();
        match self.splitting {
            Splitting::Json => {}
            Splitting::Rows => return self.read_row(reader, event),
            Splitting::Wrapped => return self.read_wrapped(reader, event),
            Splitting::Xml => return self.read_element(reader, event),
            _ => return self.read_text(reader, event),
        }
        if self.parser.kind == ParserKind::Auto
            && let Some(line) = self.json.text_line()
        {
            event.fields.clear();
            let read = reader.read(self.parser, self.text, line.clone(), event);
            return Some(reader.settle(event, line, read));
        }
        let record = self.json.read(&mut reader.scanner, &mut event.fields)?;
        let Some(malformed) = record.malformed else {
            event.hints.is_from_wrapper = self.json.nesting.in_wrapper;
            return Some(reader.settle(event, record.span, Ok(Datatype::Json)));
        };
        let mut read = Err(Fault::Json(malformed));
        if malformed.problem == Problem::NotAnObject && self.parser.kind == ParserKind::Auto {
            let detected = reader.read(self.parser, self.text, record.span.clone(), event);
            // What stands in an array was meant as JSON.
            if detected != Ok(Datatype::Uncategorized) || !self.json.is_in_array() {
                read = detected;
            }
        }
        Some(reader.settle(event, record.span, read))
    }

    #[inline(never)]
    fn read_row(&mut self, reader: &mut Reader, event: &mut Event) -> Option<Form> {
        loop {
            event.fields.clear();
            let start = self.at + self.text[self.at..].iter().position(|byte| !is_line_break(*byte))?;
            let mut parsing = reader.parsing(self.parser, self.text, event);
            let (end, read) = parsing.row(start..self.text.len(), &self.dialect, self.header.as_ref());
            self.at = end;
            if self.is_one_record && lines::next(self.text, end).is_some() {
                self.at = lines::end_of_last(self.text);
                return Some(reader.settle(event, start..self.at, Err(Fault::Not("one row"))));
            }
            if read.is_err() || !event.fields.is_empty() {
                return Some(reader.settle(event, start..end, read));
            }
        }
    }

    #[inline(never)]
    fn read_text(&mut self, reader: &mut Reader, event: &mut Event) -> Option<Form> {
        loop {
            event.fields.clear();
            let (span, read) = match self.splitting {
                Splitting::Elff => {
                    let line = self.next_entry()?;
                    let mut parsing = reader.parsing(self.parser, self.text, event);
                    (line.clone(), parsing.elff(line, self.header.as_ref()))
                }
                Splitting::Message => return self.read_message(reader, event),
                _ => {
                    let line = self.next_line()?;
                    (line.clone(), reader.read(self.parser, self.text, line, event))
                }
            };
            let is_empty_row =
                event.fields.is_empty() && read.is_ok_and(|read| read != Datatype::Uncategorized);
            if !is_empty_row {
                return Some(reader.settle(event, span, read));
            }
        }
    }

    #[inline(never)]
    fn read_wrapped(&mut self, reader: &mut Reader, event: &mut Event) -> Option<Form> {
        event.fields.clear();
        let span = self.unwrapper.next(self.text, &mut self.at, &mut reader.scanner.store, event)?;
        Some(self.parse_message(span, reader, event))
    }

    fn next_element(&mut self) -> Option<(Range<usize>, xml::Role)> {
        (self.xml.at, self.xml.in_root) = (self.at, self.json.nesting.in_list);
        let record = self.xml.next()?;
        (self.at, self.json.nesting.in_list) = (self.xml.at, self.xml.in_root);
        Some((record.span, record.role))
    }

    #[inline(never)]
    fn read_element(&mut self, reader: &mut Reader, event: &mut Event) -> Option<Form> {
        event.fields.clear();
        let (span, role) = self.next_element()?;
        if role == xml::Role::Top {
            return Some(self.parse_message(span, reader, event));
        }
        let read =
            reader.parsing(self.parser, self.text, event).xml(span.clone(), role == xml::Role::RootTag);
        Some(reader.settle(event, span, read))
    }

    fn read_message(&mut self, reader: &mut Reader, event: &mut Event) -> Option<Form> {
        let mut span = self.next_line()?;
        span.start = span.end - self.text[span.clone()].trim_ascii_start().len();
        Some(self.parse_message(span, reader, event))
    }

    #[inline]
    fn parse_message(&self, span: Range<usize>, reader: &mut Reader, event: &mut Event) -> Form {
        let read = match self.text[span.start] {
            _ if self.parser.kind == ParserKind::Xml => {
                reader.read(self.parser, self.text, span.clone(), event)
            }
            b'{' if self.reads_ahead(span.clone(), reader, event) => Ok(Datatype::Json),
            b'{' => reader.parsing(self.parser, self.text, event).json(span.clone()),
            _ => reader.read(self.parser, self.text, span.clone(), event),
        };
        reader.settle(event, span, read)
    }

    /// The scanner predicts names only with text to look ahead into, which a short message lacks.
    fn reads_ahead(&self, object: Range<usize>, reader: &mut Reader, event: &mut Event) -> bool {
        let end = reader.scanner.read_object(self.whole, object.start, Slot::ROOT, &mut event.fields);
        if end != Ok(object.end) {
            event.fields.clear();
        }
        end == Ok(object.end)
    }

    #[inline]
    fn next_line(&mut self) -> Option<Range<usize>> {
        let mut line = lines::next(self.text, self.at)?;
        if self.is_one_record && (self.splitting != Splitting::Elff || self.text[line.start] != b'#') {
            line.end = lines::end_of_last(self.text);
        } else if let Some(joining) = self.joining {
            line.end = multiline::event_end(joining, self.text, line.clone(), true).0;
        }
        self.at = line.end + 1;
        Some(line)
    }

    /// The next line that is no directive.
    fn next_entry(&mut self) -> Option<Range<usize>> {
        loop {
            let line = self.next_line()?;
            let found = directive(self.parser, self.text, line.start, self.header.as_deref());
            if found.is_none() && self.text[line.start] != b'#' {
                return Some(line);
            }
            if let Some(header) = found
                && self.header.as_deref() != Some(&header)
            {
                self.new_headers.push((line.start, self.header.insert(Arc::new(header)).clone()));
            }
        }
    }
}

impl Reader {
    /// Reads one record on its own, so that [`crate::event::Scratch::spelling`] can tell where each value is.
    pub fn read_again(
        &mut self,
        parser: &Arc<Parser>,
        header: Option<&Arc<Header>>,
        text: &[u8],
        event: &mut Event,
    ) -> Result<Datatype, Fault> {
        self.scanner.start_text();
        self.scanner.store.scratch.spellings.get_or_insert_default().clear();
        event.fields.clear();
        event.clear_time();
        let (span, own_header) = (0..text.len(), header.map(|header| &**header));
        match Splitting::of(parser, own_header) {
            _ if text.trim_ascii().is_empty() => Ok(Datatype::Uncategorized),
            Splitting::Rows => self.parsing(parser, text, event).delimited_line(span, header),
            Splitting::Elff => self.parsing(parser, text, event).elff(span, header),
            _ => self.read(parser, text, span, event),
        }
    }

    #[inline(always)]
    fn settle(&mut self, event: &mut Event, raw: Range<usize>, read: Result<Datatype, Fault>) -> Form {
        event.raw = Value::new(Kind::Text, raw.start, raw.end);
        event.datatype = read.unwrap_or_default();
        match read {
            Ok(Datatype::Uncategorized) => Form::Text,
            Ok(_) => Form::Parsed,
            Err(fault) => {
                event.fields.clear();
                event.clear_time();
                self.fault = Some(fault);
                Form::Malformed
            }
        }
    }
}
