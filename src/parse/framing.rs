//! What has to be known, and in order, to cut one stream into chunks that can be parsed apart.

use std::borrow::Cow;
use std::sync::Arc;

use super::container::{self, Joiner};
use super::delimited::{Dialect, is_line_break};
use super::directive::{directive, last_header};
use super::header::{HeaderSample, Preamble};
use super::json::{self, BadRecordEnd, Boundary};
use super::records::Splitting;
use super::{journald, lines, multiline, xml};
use crate::config::{Parser, ParserKind};
use crate::flow::{Header, Joining, Nesting, Origin, Outline, Part, SourceRules, WrapperKeys};

pub struct Framing {
    parser: Arc<Parser>,
    /// The stream's name says that it is a table.
    is_called_a_table: bool,
    joining: Option<Arc<Joining>>,
    wrapper_keys: WrapperKeys,
    /// Set if its pieces are [rewritten](Self::rewrite): whether it is a file.
    is_file: Option<bool>,
    /// As of where the next chunk starts.
    pub outline: Outline,
    /// What is still to be cut of the header line and all above it.
    preamble_len: usize,
    titles: usize,
}

pub enum OversizedEnd {
    Element(xml::OversizedEnd),
    Other(BadRecordEnd),
}

impl OversizedEnd {
    /// Takes the record's next piece, and returns how much of it the record covers if it ends there.
    pub fn find(&mut self, piece: &[u8]) -> Option<usize> {
        match self {
            Self::Element(end) => end.find(piece),
            Self::Other(end) => end.find(piece),
        }
    }
}

impl Framing {
    pub fn new(rules: &SourceRules, stream_name: &str) -> Self {
        let mut extensions = stream_name.rsplit('.').take(2);
        let is_called_a_table =
            extensions.any(|found| ["csv", "tsv"].iter().any(|known| found.eq_ignore_ascii_case(known)));
        let (parser, joining) = (rules.parser.clone(), rules.joining.clone());
        Self {
            parser,
            is_called_a_table,
            joining,
            wrapper_keys: rules.wrapper_keys,
            is_file: None,
            outline: Outline::default(),
            preamble_len: 0,
            titles: 0,
        }
    }

    /// For a stream whose pieces go through [`Self::rewrite`], and which can so be a container's log.
    pub fn with_rewriting(rules: &SourceRules, origin: &Origin) -> Self {
        Self { is_file: Some(origin.provenance.path.is_some()), ..Self::new(rules, &origin.name) }
    }

    /// Looks for a header at the start of the stream. Returns `false` if it takes more text to tell, which it
    /// never does if `is_all`.
    pub fn look(&mut self, text: &[u8], is_all: bool) -> bool {
        if let Some(is_file) =
            self.is_file.filter(|_| !self.outline.has_looked && self.parser.kind == ParserKind::Auto)
        {
            let Some(runtime) =
                self.parser.runtime.map(Some).or_else(|| container::detect(text, is_file, is_all))
            else {
                return false;
            };
            if runtime.is_some() {
                self.outline = Outline {
                    has_looked: true,
                    runtime,
                    lines_end_with_cr: Some(false),
                    ..Outline::default()
                };
            }
        }
        if !self.outline.has_looked && self.joining.is_none() {
            let is_xml = match self.parser.kind {
                ParserKind::Auto => xml::starts_stream(text, is_all),
                kind => Some(kind == ParserKind::Xml),
            };
            let Some(is_xml) = is_xml else { return false };
            if is_xml {
                self.outline = Outline {
                    has_looked: true,
                    is_xml,
                    lines_end_with_cr: Some(false),
                    ..Outline::default()
                };
            }
        }
        self.outline.lines_end_with_cr =
            self.outline.lines_end_with_cr.or_else(|| lines::end_with_cr(text, is_all));
        let may_have_header = self.joining.is_none()
            && (self.parser.kind == ParserKind::Auto || self.parser.kind.is_delimited());
        self.outline.has_looked =
            self.outline.has_looked || !may_have_header || self.find_header(&self.as_parsed(text), is_all);
        self.outline.has_looked
    }

    /// Rows end at a CR as it is, and may hold one in quotes.
    fn replaces_cr(&self) -> bool {
        self.outline.lines_end_with_cr == Some(true)
            && !(self.outline.has_looked && self.shape() == Splitting::Rows)
    }

    /// The text with the line endings that a worker will see.
    pub fn as_parsed<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let mut text = Cow::Borrowed(text);
        if self.replaces_cr() {
            lines::replace_cr(text.to_mut());
        }
        text
    }

    fn find_header(&mut self, text: &[u8], is_all: bool) -> bool {
        let mut is_guess = self.parser.kind == ParserKind::Auto;
        if is_guess && matches!(text.trim_ascii_start().first(), Some(b'{' | b'[' | b'<')) {
            return true;
        }
        let whole_lines = if is_all { text } else { &text[..lines::whole_len(text)] };
        let mut lines = lines::spans(whole_lines, 0).peekable();
        // Some of Exchange's logs have their names once more above the directives.
        let top = lines.next_if(|line| text[line.start] != b'#');
        let has_directives = lines.peek().is_some_and(|line| text[line.start] == b'#');
        let directives = std::iter::from_fn(|| lines.next_if(|line| text[line.start] == b'#'));
        let found = top
            .clone()
            .into_iter()
            .chain(directives)
            .find_map(|line| directive(&self.parser, text, line.start, None));
        let is_wanted = |header: &Header| {
            let is_usual = self.parser.fields.is_empty() && self.parser.header.is_none();
            (is_guess || header.is_directive && is_usual)
                && (top.is_none() || header.is_directive || !has_directives)
        };
        if let Some(header) = found.filter(is_wanted) {
            self.outline.header = Some(Arc::new(header));
            return true;
        }
        let next = lines.next();
        if next.is_none() && !is_all && (top.is_none() || has_directives) {
            return false;
        }
        if is_guess {
            let line = &text[top.or(next).unwrap_or_default()];
            if line.contains(&b'=') && !line.starts_with(b"sep=") {
                return true;
            }
            is_guess = !self.is_called_a_table;
        }
        let sample = HeaderSample::take(&self.parser, text, is_all);
        if !is_all && sample.is_too_short(is_guess) {
            return false;
        }
        if !is_guess || sample.is_convincing() {
            let Preamble { header, len, titles } = sample.preamble(&self.parser);
            (self.outline.header, self.preamble_len, self.titles) = (Some(Arc::new(header)), len, titles);
        }

        true
    }

    fn shape(&self) -> Splitting {
        match self.joining {
            _ if self.outline.runtime.is_some() => Splitting::Wrapped,
            Some(_) => Splitting::Message,
            None if self.outline.is_xml => Splitting::Xml,
            None => Splitting::of(&self.parser, self.outline.header.as_deref()),
        }
    }

    fn joiner(&self) -> Option<Joiner<'_>> {
        Some(Joiner::new(self.outline.runtime?, self.joining.as_deref()))
    }

    /// `text` starts at a boundary. The other arguments are as for [`json::last_boundary`].
    pub fn last_boundary(&self, text: &[u8], nesting: Nesting, is_paused: bool) -> Boundary {
        let text = &*self.as_parsed(text);
        let at = match self.shape() {
            _ if let Some(joiner) = self.joiner() => joiner.last_boundary(text, false),
            _ if let Some(joining) = &self.joining => multiline::last_boundary(joining, text),
            Splitting::Json => return json::last_boundary(text, nesting, self.wrapper_keys, is_paused),
            Splitting::Xml => {
                return xml::last_boundary(text, nesting.in_list, self.parser.kind == ParserKind::Auto);
            }
            Splitting::Message | Splitting::Lines | Splitting::Elff | Splitting::Wrapped => {
                lines::whole_len(text)
            }
            Splitting::Rows => Dialect::new(&self.parser, self.outline.header.as_deref())
                .last_boundary(text, self.preamble_len.min(text.len())),
        };
        Boundary::at(at)
    }

    /// How much of what follows the last boundary counts as whole once its stream has fallen silent.
    pub fn whole_after_silence(&self, rest: &[u8]) -> usize {
        match (self.shape(), rest.trim_ascii()) {
            _ if let Some(joiner) = self.joiner() => joiner.last_boundary(rest, true),
            (Splitting::Message, _) => lines::whole_len(&self.as_parsed(rest)),
            (Splitting::Json, object @ [b'{', .., b'}']) if !json::is_cut_off(object) => rest.len(),
            (Splitting::Xml, element @ [b'<', .., b'>']) if xml::is_closed(element) => rest.len(),
            _ => 0,
        }
    }

    /// Whether what follows the last boundary is the start of a record whose rest may yet be written.
    pub fn is_cut_off(&self, rest: &[u8]) -> bool {
        match self.outline.runtime {
            Some(runtime) if container::are_all_partial(runtime, rest) => true,
            _ if self.outline.is_xml => xml::is_cut_off(rest),
            _ => json::is_cut_off(rest),
        }
    }

    /// The end of a container's whole entries, less the parts of a line that it has yet to finish.
    pub fn before_open_parts(&self, text: &[u8]) -> usize {
        let (whole, settled) = (lines::whole_len(text), self.whole_after_silence(text));
        if self.is_cut_off(&text[settled..]) { settled } else { whole }
    }

    /// Finds the end of the record at `start`, which is too long to parse.
    pub fn oversized_end(&self, text: &[u8], start: usize) -> OversizedEnd {
        match self.shape() {
            Splitting::Xml if let Some(end) = xml::OversizedEnd::new(&text[start..]) => {
                OversizedEnd::Element(end)
            }
            Splitting::Json => OversizedEnd::Other(BadRecordEnd::new(text, start)),
            _ => OversizedEnd::Other(BadRecordEnd::of_line()),
        }
    }

    /// Joins a container's split lines, and spells out journald's bytes. That changes the piece's length.
    pub fn rewrite(&self, text: &mut Vec<u8>, part: &mut Part) {
        if let Some(joiner) = self.joiner() {
            joiner.rewrite(text);
            part.is_wrapped = true;
        } else if self.shape() == Splitting::Json {
            journald::spell_out_bytes(text);
        }
        part.end = text.len();
    }

    /// Readies the next piece of the stream for a worker. The preamble is blanked, so that lines keep their numbers.
    pub fn hand_over(&mut self, text: &mut [u8], part: &mut Part) {
        if self.replaces_cr() {
            lines::replace_cr(text);
        }
        let preamble_len = self.preamble_len.min(text.len());
        text[..preamble_len].iter_mut().filter(|byte| !is_line_break(**byte)).for_each(|byte| *byte = b' ');
        self.preamble_len -= preamble_len;
        (part.header, part.titles) = (self.outline.header.clone(), std::mem::take(&mut self.titles));
        part.is_xml = self.outline.is_xml;
        if self.shape() == Splitting::Elff {
            let last = last_header(&self.parser, text, self.outline.header.as_deref());
            self.outline.header = last.map(Arc::new).or(self.outline.header.take());
        }
    }
}
