//! One worker's parsers, and the choice between them for a record.

use std::ops::Range;
use std::sync::Arc;

use super::fault::Fault;
use super::parsing::{FormatCache, Parsing};
use super::{json, xml};
use crate::config::{Parser, ParserKind};
use crate::event::{Datatype, Event, Kind, Value};

/// A worker that has met more parsers than this starts to learn afresh.
const REMEMBERED_PARSERS: usize = 64;

/// One worker's parsers. They get faster as they learn a stream's names.
#[derive(Default)]
pub struct Reader {
    pub scanner: json::Scanner,
    caches: Vec<(Arc<Parser>, FormatCache)>,
    pub(super) fault: Option<Fault>,
}

impl Reader {
    /// What was wrong with the last record that was malformed.
    pub fn fault(&self) -> Fault {
        self.fault.expect("a record was malformed")
    }

    /// Appends the fields of one record. If it does not parse, the event stays as it was.
    #[inline]
    pub fn read(
        &mut self,
        parser: &Arc<Parser>,
        source: &[u8],
        span: Range<usize>,
        event: &mut Event,
    ) -> Result<Datatype, Fault> {
        self.parsing(parser, source, event).attempt(|parsing| match parser.kind {
            ParserKind::Auto
                if xml::may_start(&source[span.clone()])
                    && let Some(read) = parsing.guess_xml(span.clone()) =>
            {
                read
            }
            ParserKind::Auto | ParserKind::Cri | ParserKind::Docker => Ok(parsing.detect(span)),
            ParserKind::None => Ok(Datatype::Uncategorized),
            ParserKind::Json => parsing.json(span),
            ParserKind::Csv | ParserKind::Tsv | ParserKind::Delimited => parsing.delimited_line(span, None),
            ParserKind::Xml => parsing.named_xml(span),
            ParserKind::Kv => parsing.kv(span),
            ParserKind::Clf => parsing.clf(span),
            ParserKind::Elff => parsing.elff(span, None),
            ParserKind::Syslog => parsing.syslog(span),
            ParserKind::Cef => parsing.named_cef(span, Datatype::Cef),
            ParserKind::Leef => parsing.named_cef(span, Datatype::Leef),
        })
    }

    /// The same for the text of a value. `found` must have no fields yet.
    pub fn read_value(
        &mut self,
        parser: &Arc<Parser>,
        source: &[u8],
        text: Value,
        found: &mut Event,
    ) -> Result<Datatype, Fault> {
        if text.is_in_source() {
            return self.read(parser, source, text.start as usize..text.end as usize, found);
        }
        let copy = self.scanner.store.scratch.lend_copy(text);
        let read = self.read(parser, &copy.bytes, 0..text.len(), found);
        let values = found
            .fields
            .iter_mut()
            .map(|field| &mut field.value)
            .chain(&mut found.stamp)
            .chain(&mut found.hints.header_time);
        self.scanner.store.scratch.return_copy(copy, values);
        read
    }

    /// Writes the fields of the XML from `start` on as a JSON object, with each value's span in its place.
    pub fn locate_xml(
        &mut self,
        parser: &Arc<Parser>,
        text: &[u8],
        start: usize,
        event: &mut Event,
        out: &mut Vec<u8>,
    ) {
        self.scanner.start_text();
        event.fields.clear();
        let mut parsing = self.parsing(parser, text, event);
        parsing.cache.xml.is_locating = true;
        _ = parsing.attempt(|parsing| parsing.xml(start..text.len(), false));
        parsing.cache.xml.is_locating = false;
        self.scanner.store.text(text).write_members(Kind::Object, &event.fields, out);
    }

    #[inline]
    pub(super) fn parsing<'a>(
        &'a mut self,
        parser: &'a Arc<Parser>,
        source: &'a [u8],
        event: &'a mut Event,
    ) -> Parsing<'a> {
        let known = self.caches.iter().position(|(known, _)| Arc::ptr_eq(known, parser));
        let index = known.unwrap_or_else(|| self.remember(parser));
        let cache = &mut self.caches[index].1;
        Parsing { source, parser, first: event.fields.len(), event, scanner: &mut self.scanner, cache }
    }

    #[cold]
    fn remember(&mut self, parser: &Arc<Parser>) -> usize {
        if self.caches.len() == REMEMBERED_PARSERS {
            self.caches.clear();
        }
        self.caches.push((parser.clone(), FormatCache::default()));
        self.caches.len() - 1
    }
}
