//! Reads a record again to learn where its values are and how each is escaped. It uses the record's own parser, so
//! a mask agrees with the fields on where a value ends, whatever fields are left by then.

use std::ops::Range;
use std::sync::Arc;

use super::document::{Document, Token};
use super::escaping::Escaping;
use super::markup::{Markup, Open, string_end};
use super::scope::Path;
use crate::config::{Parser, ParserKind};
use crate::event::{Datatype, Event, Field, Kind, split_repeat};
use crate::flow::Header;
use crate::limits;
use crate::parse::xml::CDATA_START;
use crate::parse::{Dialect, Reader};

/// The path of an object's member, and whether the mask's `fields` choose it.
type Selects<'a> = &'a mut dyn FnMut(Path, &str) -> (Path, bool);

/// How a record was read.
#[derive(Clone, Copy)]
pub struct Format<'a> {
    pub parser: &'a Arc<Parser>,
    pub header: Option<&'a Arc<Header>>,
}

impl Format<'_> {
    /// `false` is sure.
    pub fn may_have_escapes(self, text: &str) -> bool {
        let has = |byte: u8| memchr::memchr(byte, text.as_bytes()).is_some();
        let has_doubled = |quote: u8| has(quote) && text.as_bytes().windows(2).any(|pair| pair == [quote; 2]);
        let is_row =
            self.header.is_some() || self.parser.kind.is_delimited() || self.parser.kind == ParserKind::Elff;
        may_have_markup_escapes(text)
            || is_row
                && (self.parser.escape().is_some_and(has) || self.parser.quote().is_some_and(has_doubled))
    }
}

pub fn may_have_markup_escapes(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr3(b'\\', b'&', b'!', bytes).is_some()
        && (bytes.contains(&b'\\')
            || bytes.contains(&b'<') && (bytes.contains(&b';') || text.contains(CDATA_START)))
}

/// It has a parser of its own, so that reading leaves nothing in the event's scratch text.
#[derive(Default)]
pub struct RecordReader {
    reader: Reader,
    event: Event,
    auto: Arc<Parser>,
    pub open: Vec<Open>,
    /// Where the XML of the last text starts.
    xml_start: Option<usize>,
    draft: String,
}

impl RecordReader {
    /// Finds the document's tokens. `selects` is asked about the path of each value outside JSON and XML. Returns
    /// `false` if the text is in no format, or is broken.
    pub fn read(&mut self, document: &mut Document, format: Format, selects: Selects) -> bool {
        let (text, kind) = (&document.text, format.parser.kind);
        let markup = Markup::find(text);
        self.xml_start = markup.filter(|(markup, _)| *markup == Markup::Xml).map(|(_, start)| start);
        if let Some((markup, start)) = markup.filter(|(_, start)| text[..*start].trim_ascii().is_empty()) {
            return document.read_markup(markup, start, true, &mut self.open);
        }
        let may_be_json = matches!(kind, ParserKind::Auto | ParserKind::Json | ParserKind::None);
        if may_be_json && format.header.is_none() && starts_as_json(text) {
            (document.is_guessed, document.is_plain, self.xml_start) = (true, false, None);
            document.read_markup(Markup::Json, 0, false, &mut self.open);
            return false;
        }

        let auto = self.auto.clone();
        let guess = Format { parser: &auto, header: None };
        let own = if kind == ParserKind::None { guess } else { format };
        let read = [own, guess].into_iter().find_map(|format| Some((self.parse(text, format)?, format)));
        let (datatype, read_as) = read.unwrap_or((Datatype::Uncategorized, guess));
        let is_broken = !Arc::ptr_eq(read_as.parser, own.parser) || own.header != read_as.header;
        let markup =
            markup.filter(|_| matches!(datatype, Datatype::Json | Datatype::Xml | Datatype::Uncategorized));
        self.xml_start = self.xml_start.filter(|_| markup.is_some());
        let end = markup.map_or(text.len(), |(_, start)| start);
        if datatype != Datatype::Uncategorized {
            self.add_fields(document, end, datatype, read_as, selects);
        } else if is_broken {
            (document.is_guessed, document.is_plain) = (true, false);
            document.tokens.push(Token::value(0..end, Escaping::Unknown));
        } else {
            document.tokens.push(Token::value(0..end, Escaping::None));
        }
        if let Some((markup, start)) = markup {
            document.read_markup(markup, start, true, &mut self.open);
        }
        datatype != Datatype::Uncategorized && !is_broken
    }

    /// If the text that was read last is XML, makes `places` the JSON of its fields, with spans for values.
    pub fn locate_xml(&mut self, text: &str, places: &mut Document) -> bool {
        let Some(start) = self.xml_start else { return false };
        let mut json = std::mem::take(&mut self.draft).into_bytes();
        json.clear();
        self.limit_memory();
        self.reader.locate_xml(&self.auto, text.as_bytes(), start, &mut self.event, &mut json);
        self.draft = String::from_utf8(json).unwrap_or_default();
        places.reset(&self.draft);
        places.read_markup(Markup::Json, 0, true, &mut self.open);
        places.decode();
        true
    }

    fn parse(&mut self, text: &str, Format { parser, header }: Format) -> Option<Datatype> {
        self.limit_memory();
        self.reader.read_again(parser, header, text.as_bytes(), &mut self.event).ok()
    }

    fn limit_memory(&mut self) {
        if self.reader.scanner.memory_bytes() > limits::WORKER_SCRATCH_BYTES {
            self.reader = Reader::default();
        }
    }

    /// Makes tokens of the fields that were found before `end`.
    fn add_fields(
        &mut self,
        document: &mut Document,
        end: usize,
        datatype: Datatype,
        format: Format,
        selects: Selects,
    ) {
        let Document { text, tokens, .. } = document;
        let (scanner, mut has_structured_data) = (&self.reader.scanner, false);
        for Field { slot, value } in self.event.fields.iter().filter(|field| field.value.is_written()) {
            has_structured_data |= value.kind == Kind::Json && !value.is_in_source();
            let Some(span) = scanner.store.scratch.spelling(text.as_bytes(), *value) else { continue };
            if span.end > end {
                continue;
            }
            let (name, mut escaping) =
                (scanner.names().name(*slot), escaping_at(text, &span, datatype, format));
            let mut is_spelt_with = |escaping: &Escaping| {
                self.draft.clear();
                escaping.decode(&text[span.clone()], &mut self.draft);
                self.draft.as_bytes() == scanner.text(text.as_bytes()).bytes(*value)
            };
            if !(document.is_plain || is_spelt_with(&escaping)) {
                // A writer may escape its quotes and leave its backslashes bare.
                let quote = text.as_bytes()[..span.start].last().copied().unwrap_or(b'"');
                let others = [Escaping::None, Escaping::backslash([quote; 3]), Escaping::Cef];
                escaping = others.into_iter().find(is_spelt_with).unwrap_or(Escaping::Unknown);
            }
            let key = text[..span.start].trim_end_matches(['"', '\'']).strip_suffix('=');
            let (written, _) = split_repeat(name);
            if let Some(key) = key.filter(|key| datatype != Datatype::Csv && key.ends_with(written)) {
                tokens.push(Token::name(key.len() - written.len()..key.len(), Escaping::None));
            }
            let (is_strict, is_selected) = (datatype == Datatype::Csv, selects(Path::ROOT, name).1);
            tokens.push(Token { is_strict, is_selected, ..Token::value(span, escaping) });
        }
        tokens.sort_unstable_by_key(|token| (token.spelt.start(), token.spelt.end()));
        if has_structured_data {
            add_structured_data(&text[..end], tokens, selects);
        }
        // A line that is kept whole beside its pairs gives way to them.
        tokens.sort_unstable_by_key(|token| (token.spelt.end(), std::cmp::Reverse(token.spelt.start())));
        tokens.dedup_by(|next, kept| next.spelt.start() < kept.spelt.end());
    }
}

fn starts_as_json(text: &str) -> bool {
    let text = text.trim_ascii_start();
    text.strip_prefix('[').unwrap_or(text).trim_ascii_start().starts_with('{')
}

/// Where the last value of a JSON text starts.
pub fn last_json_value(text: &str) -> Option<usize> {
    let mut document = Document::default();
    document.reset(text);
    starts_as_json(text).then(|| document.read_markup(Markup::Json, 0, false, &mut Vec::new()))?;
    document.tokens.last().map(|token| token.spelt.start())
}

fn escaping_at(text: &str, value: &Range<usize>, datatype: Datatype, format: Format) -> Escaping {
    let before = text.as_bytes()[..value.start].last().copied();
    match (datatype, before) {
        (Datatype::Csv, _) => {
            let Dialect { delimiter, quote, escape, .. } =
                Dialect::new(format.parser, format.header.map(|header| &**header));
            let doubled = quote.filter(|_| before == quote);
            match quote {
                Some(quote) if escape.is_none() && doubled.is_none() => Escaping::Cell { delimiter, quote },
                _ => {
                    let before = [Some(delimiter), quote, escape].map(|byte| byte.unwrap_or(delimiter));
                    Escaping::Marked { escape, before, doubled }
                }
            }
        }
        (Datatype::Cef, Some(b'=')) => Escaping::Cef,
        (Datatype::Leef, Some(b'=')) => Escaping::backslash([b'='; 3]),
        (Datatype::Cef | Datatype::Leef, Some(b'|')) => Escaping::backslash(*b"|\\\\"),
        (Datatype::Elff, Some(b'"')) => {
            Escaping::Marked { escape: Some(b'\\'), before: *b"\"\\\\", doubled: before }
        }
        (Datatype::Kv | Datatype::Clf, Some(quote @ (b'"' | b'\''))) => {
            Escaping::backslash([quote, b'\\', b'\\'])
        }
        _ => Escaping::None,
    }
}

/// Syslog's `[id name="value"]`, which the parser gives as JSON. It stands between the header's `tokens` and the rest.
fn add_structured_data(text: &str, tokens: &mut Vec<Token>, selects: Selects) {
    const ESCAPING: Escaping = Escaping::backslash(*b"\"\\]");
    let starts = tokens.iter().map(|token| token.spelt.start()).chain([text.len()]);
    let ends = std::iter::once(0).chain(tokens.iter().map(|token| token.spelt.end()));
    let Some(gap) = ends
        .zip(starts)
        .map(|(end, start)| end..start.max(end))
        .find(|gap| text[gap.clone()].contains("=\""))
    else {
        return;
    };
    let (all, _) = selects(Path::ROOT, "structuredData");
    let (mut at, mut element) = (gap.start, all);
    while let Some(len) = text[at..gap.end].find("=\"") {
        let lead = &text[at..at + len];
        if let Some(id) = lead.rsplit_once('[').and_then(|(_, element)| element.split(' ').next()) {
            (element, _) = selects(all, id);
        }
        let name = lead.rsplit(' ').next().unwrap_or(lead);
        tokens.push(Token::name(at + len - name.len()..at + len, Escaping::None));
        let start = at + len + 2;
        at = string_end(&text.as_bytes()[..gap.end], start);
        let (_, is_selected) = selects(element, name);
        tokens.push(Token { is_selected, ..Token::value(start..at, ESCAPING) });
    }
}
