//! What the parsers of all formats share while they read one record into an event.

use std::ops::Range;
use std::sync::Arc;

use super::declared::Declared;
use super::fault::Fault;
use super::json;
use super::name_prediction::Leads;
use super::slot_list::{SlotList, UsualRow};
use super::xml::Tree;
use crate::config::Parser;
use crate::event::{Datatype, Event, Field, Kind, Names, Repeats, Slot, Store, Value};
use crate::flow::Header;

/// What has been learnt under one parser's settings.
#[derive(Default)]
pub(super) struct FormatCache {
    pub syslog: SlotList,
    pub cef: SlotList,
    pub clf: SlotList,
    /// For the parser's `fields`, or else for `header`.
    pub columns: SlotList,
    pub header: Option<Arc<Header>>,
    pub usual_row: UsualRow,
    /// For the same list as `columns`.
    pub declared: Option<Declared>,
    /// For the formats that are known by a line's look.
    pub built_in: Vec<(&'static Parser, SlotList, Declared)>,
    pub repeats: Repeats,
    pub pairs: Leads,
    pub extensions: Leads,
    pub xml: Tree,
    /// For text that is put together before it becomes a name or a value.
    pub draft: Vec<u8>,
}

/// One record on its way into an event. Each format's file adds its methods.
pub(super) struct Parsing<'a> {
    /// All the text that spans count from. Scans may look past the record, but take nothing from there.
    pub source: &'a [u8],
    pub parser: &'a Parser,
    pub event: &'a mut Event,
    /// How many fields the event had before.
    pub first: usize,
    pub scanner: &'a mut json::Scanner,
    pub cache: &'a mut FormatCache,
}

impl Parsing<'_> {
    #[inline(always)]
    pub fn push(&mut self, slot: Slot, value: Value) {
        self.event.fields.push(Field { slot, value });
    }

    #[inline(always)]
    pub fn store(&mut self) -> &mut Store {
        &mut self.scanner.store
    }

    pub fn slot(&mut self, name: &[u8]) -> Slot {
        self.store().names.slot(Slot::ROOT, name)
    }

    /// Gives each field from `first` on a name of its own.
    #[inline]
    pub fn number_repeats(&mut self, first: usize) {
        self.cache.repeats.number(&mut self.scanner.store.names, &mut self.event.fields[first..]);
    }

    /// Takes back what `read` has added if it fails.
    #[inline(always)]
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        let (len, stamp, hints) = (self.event.fields.len(), self.event.stamp, self.event.hints);
        read(self).inspect_err(|_| {
            self.event.fields.truncate(len);
            (self.event.stamp, self.event.hints) = (stamp, hints);
        })
    }

    pub fn json(&mut self, span: Range<usize>) -> Result<Datatype, Fault> {
        let text = self.source[..span.end].trim_ascii_end();
        let fault = |problem, at: usize| Fault::Json(json::Malformed { problem, at: at as u32 });
        if text.get(span.start) != Some(&b'{') {
            return Err(fault(json::Problem::NotAnObject, span.start));
        }
        let end = self.scanner.read_object(text, span.start, Slot::ROOT, &mut self.event.fields);
        match end.map_err(Fault::Json)? {
            end if end == text.len() => Ok(Datatype::Json),
            end => Err(fault(json::Problem::TrailingText, end)),
        }
    }

    /// Renames each field in `header` that shares its name with one after it: `host` becomes `syslogHost`.
    #[inline(always)]
    pub fn make_way(&mut self, header: Range<usize>, prefix: &str) {
        if !header.is_empty() {
            let (before, payload) = self.event.fields.split_at_mut(header.end);
            let (names, draft) = (&mut self.scanner.store.names, &mut self.cache.draft);
            rename_rivals(&mut before[header.start..], payload, prefix, names, draft);
        }
    }
}

/// As [`Parsing::make_way`], with `draft` as room for a name.
pub fn rename_rivals(
    header: &mut [Field],
    payload: &[Field],
    prefix: &str,
    names: &mut Names,
    draft: &mut Vec<u8>,
) {
    let bit = |field: &Field| 1u64 << (field.slot.index() % 64);
    let likely = header.iter().map(bit).fold(0, |all, bit| all | bit);
    for rival in payload.iter().filter(|field| likely & bit(field) != 0) {
        let Some(field) = header.iter_mut().find(|field| field.slot == rival.slot) else { continue };
        draft.clear();
        draft.extend(prefix.bytes().chain(names.name(field.slot).bytes()));
        draft[prefix.len()].make_ascii_uppercase();
        field.slot = names.slot(Slot::ROOT, draft);
    }
}

#[inline(always)]
pub fn untyped(span: Range<usize>) -> Value {
    Value::new(Kind::Untyped, span.start, span.end)
}

#[inline(always)]
pub fn skip_spaces(text: &[u8], mut at: usize) -> usize {
    while text.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}
