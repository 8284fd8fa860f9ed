//! One mask on one event: the record first, and with it the fields that were cut from it, then the other fields.

use super::copies::Changes;
use super::document::{Document, Excerpt, Span, Token};
use super::escaping::Escaping;
use super::leaves::{DecodedTokens, Leaf};
use super::markup::Markup;
use super::matching::Reach;
use super::needles::Needles;
use super::record::{Format, RecordReader, may_have_markup_escapes};
use super::rules::{RuleCaches, Rules};
use super::scope::{Containers, Path, Scope};
use crate::event::{Datatype, Event, Kind, Value};
use crate::pipeline::editor::Editor;

/// One worker's.
#[derive(Default)]
pub struct Workspace {
    pub caches: RuleCaches,
    pub leaves: Vec<Leaf>,
    pub changes: Changes,
    record: Document,
    /// The leaves that have no place in the record, as one JSON object.
    others: Document,
    other_spans: Vec<(usize, std::ops::Range<usize>)>,
    reader: RecordReader,
    decoded_tokens: DecodedTokens,
    chosen_changes: Vec<Span>,
    open: Containers,
    draft: String,
}

impl Workspace {
    /// Gives back the memory that a very long record has taken.
    pub fn trim(&mut self) {
        if self.record.text.capacity().max(self.others.text.capacity()) > crate::limits::CHUNK_BYTES {
            self.caches.free_buffers();
            *self = Self { caches: std::mem::take(&mut self.caches), ..Self::default() };
        }
    }
}

/// What a text is to the event.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Its `_raw`, which gets the masked text.
    Raw(Value),
    /// A text that fields were cut from, and that is itself left alone.
    Source(Value),
    /// The JSON of its envelope, as a dead letter keeps it.
    Envelope,
}

pub struct Pass<'a> {
    pub rules: &'a Rules,
    pub scope: &'a Scope,
    /// `fields` takes in `_raw`, and so every field that was parsed from there.
    pub covers_record: bool,
    pub event: &'a Event,
    pub space: &'a mut Workspace,
}

impl Pass<'_> {
    /// Whether every field takes what the rules change in its stretch of the record. A config cannot be expected to
    /// name the fields that a product has cut from those that it does name.
    fn spreads_changes(&self) -> bool {
        self.covers_record || self.event.has_product_fields()
    }

    /// Returns the masked text, if it differs.
    pub fn mask_text(
        &mut self,
        editor: &mut Editor,
        text: Value,
        role: Role,
        format: Format,
    ) -> Option<Value> {
        let was_json = text == self.event.raw && self.event.datatype == Datatype::Json;
        editor.with_text(text, |editor, text| {
            self.mask_record(editor, text, role, format, was_json && text.starts_with('{'))
        })
    }

    /// The same for any text. `is_json` says that the text is known to be a JSON object.
    pub fn mask_record(
        &mut self,
        editor: &mut Editor,
        text: &str,
        role: Role,
        format: Format,
        is_json: bool,
    ) -> Option<Value> {
        let own = if let Role::Raw(own) | Role::Source(own) = role { Some(own) } else { None };
        let is_plain = if is_json { !may_have_markup_escapes(text) } else { !format.may_have_escapes(text) };
        let Workspace { caches, leaves, .. } = self.space;
        let span = |leaf: &Leaf| leaf.span_in(own?).filter(|_| !leaf.is_done);
        // A word boundary at the edge of such a field is none in the record.
        let splits_word = |at: usize| at > 0 && text.as_bytes().get(at - 1..=at).is_some_and(is_word);
        let is_cut =
            |leaf: &Leaf| span(leaf).is_some_and(|span| splits_word(span.start) || splits_word(span.end));
        if is_plain
            && !self.rules.needs_values
            && !self.rules.is_match(caches, text)
            && !leaves.iter().any(is_cut)
        {
            leaves.iter_mut().for_each(|leaf| leaf.is_done |= span(leaf).is_some());
            return None;
        }

        let is_read = self.read(editor, text, format, is_json, is_plain);
        let Workspace { record, leaves, decoded_tokens, open, .. } = self.space;
        let mut next_token = 0;
        for leaf in leaves.iter_mut() {
            leaf.place = None;
            if let Some(span) = span(leaf)
                && !leaf.tie_in_order(record, &span, &mut next_token)
            {
                leaf.tie(editor, self.scope, record, span, open);
            }
        }
        if own.is_some() {
            decoded_tokens.tie(editor, record, leaves);
        }
        let mut reach = Reach::Everything;
        if !self.covers_record {
            if !matches!(role, Role::Source(_)) {
                self.select_copies(editor);
            }
            // Where nothing shows the place of the chosen fields, they may be anywhere.
            let Document { tokens, excerpts, .. } = &self.space.record;
            let is_placed =
                tokens.iter().any(|own| own.is_selected) || excerpts.iter().any(|own| own.is_searched);
            reach = if is_read || is_placed { Reach::Distinctive } else { Reach::Everything };
        }

        let Workspace { caches, record, leaves, changes, .. } = self.space;
        let has_others = own.is_some() && leaves.iter().any(|leaf| !leaf.is_done && leaf.place.is_none());
        let is_changed =
            self.rules.apply(caches, editor, self.event, record, reach, |rule, record, edits| {
                if has_others {
                    changes.note(rule, record, edits, !self.scope.is_all());
                }
            });
        let masked = is_changed.then(|| editor.add_text(&record.text));
        self.update_leaves(editor, masked, role);
        masked
    }

    /// Finds the record's tokens, and selects them by their paths. Returns whether it is whole and in some format.
    fn read(
        &mut self,
        editor: &mut Editor,
        text: &str,
        format: Format,
        is_json: bool,
        is_plain: bool,
    ) -> bool {
        let (Workspace { record, others, reader, open, .. }, scope) = (&mut *self.space, self.scope);
        record.reset(text);
        (record.is_plain, record.hides_space) = (is_plain, self.rules.has_json_name);
        let mut selects = |object: Path, name: &str| {
            let path = if scope.is_all() { object } else { object.member(editor, name) };
            (path, scope.selects(editor, path))
        };
        let is_read = match is_json {
            true => record.read_markup(Markup::Json, 0, true, &mut reader.open),
            false => reader.read(record, format, &mut selects),
        };
        record.decode();
        let is_object_name = |token: &Token| token.is_strict && token.object.is_some();
        if scope.is_all() {
            record.tokens.iter_mut().for_each(|token| token.is_selected = true);
        } else if !is_json && reader.locate_xml(text, others) {
            scope.select_xml(editor, record, others, open);
        } else if let Some(first) = record.tokens.iter().find(|token| is_object_name(token)) {
            let start =
                if text.trim_start().starts_with('[') { 0 } else { first.object.unwrap_or(0) as usize };
            scope.select_json(editor, record, start..text.len(), Path::ROOT, open);
        }
        is_read
    }

    /// Has the rules see each copy in the record of a chosen value whose place there is not known.
    fn select_copies(&mut self, editor: &mut Editor) {
        if !self.gather(editor, false, |leaf| leaf.place.is_none()) {
            return;
        }
        let Workspace { record, others, leaves, other_spans, .. } = self.space;
        other_spans.iter().for_each(|(leaf, _)| leaves[*leaf].place = None);
        let chosen = |document: &'_ Document| -> Vec<usize> {
            let is_chosen =
                |token: &Token| token.is_selected && !token.is_name && !token.decoded.range().is_empty();
            (0..document.tokens.len()).filter(|index| is_chosen(&document.tokens[*index])).collect()
        };
        let placed: foldhash::HashSet<&str> =
            chosen(record).into_iter().map(|index| record.value(index)).collect();
        let wanted = chosen(others).into_iter().map(|index| others.value(index));
        let wanted: Vec<&str> = wanted.filter(|text| !placed.contains(text)).collect();
        if wanted.is_empty() {
            return;
        }
        let needles = Needles::new(wanted.into_iter().map(|text| (text, ())));
        let copies = needles.find(record.decoded()).map(|(found, ())| record.spelt_range(found.into()));
        let copies: Vec<_> = copies
            .map(|spelt| Excerpt { spelt: spelt.into(), is_searched: true, is_changed: false })
            .collect();
        record.excerpts.extend(copies);
    }

    fn update_leaves(&mut self, editor: &mut Editor, masked: Option<Value>, role: Role) {
        let spreads = self.spreads_changes();
        let Workspace { record, leaves, draft, chosen_changes, .. } = self.space;
        chosen_changes.clear();
        if masked.is_some() && !self.covers_record {
            record.list_chosen_changes(chosen_changes);
        }
        for leaf in leaves.iter_mut() {
            let Some((spelt, escaping, is_changed)) = leaf.find(record) else { continue };
            let (value, is_nested) = (leaf.field.value, leaf.field.value.kind == Kind::Json);
            let new = masked.map(|masked| masked.part(value.kind, spelt.start, spelt.end));
            match new {
                Some(new)
                    if is_changed
                        && (self.covers_record
                            || !is_nested
                                && (spreads || leaf.is_selected || encloses_any(&spelt, chosen_changes))) =>
                {
                    leaf.take(editor, &record.text[spelt], new, escaping, draft);
                }
                // The record may have lost more there than `fields` asks for.
                Some(_) if is_changed && is_nested => continue,
                // It stays a stretch of `_raw`, for the next mask.
                Some(new) if !is_changed && matches!(role, Role::Raw(own) if leaf.span_in(own).is_some()) => {
                    leaf.field.value = new;
                }
                _ => {}
            }
            leaf.is_done = true;
        }
    }

    /// Writes the leaves that may still change and that `is_wanted` as one object. Returns `false` if there are none.
    fn gather(
        &mut self,
        editor: &mut Editor,
        is_for_masking: bool,
        is_wanted: impl Fn(&Leaf) -> bool,
    ) -> bool {
        let takes_copies = self.spreads_changes() && !self.space.changes.is_empty();
        let Workspace { caches, others, other_spans, leaves, changes, reader, open, .. } = self.space;
        other_spans.clear();
        editor.with_buffer(|editor, json| {
            for (index, leaf) in
                leaves.iter().enumerate().filter(|(_, leaf)| !leaf.is_done && is_wanted(leaf))
            {
                if leaf.is_selected || leaf.field.value.is_nested() || takes_copies {
                    json.push(if json.is_empty() { b'{' } else { b',' });
                    editor.names().write_key(leaf.field.slot, json);
                    let (start, quotes) = (json.len(), usize::from(leaf.field.value.is_text()));
                    editor.text().write_json(leaf.field.value, json);
                    other_spans.push((index, start + quotes..json.len() - quotes));
                }
            }
            json.push(b'}');
            others.reset(simdutf8::basic::from_utf8(json).unwrap_or_default());
        });
        others.is_plain = !may_have_markup_escapes(&others.text);
        let is_quiet = is_for_masking && others.is_plain && changes.is_empty() && !self.rules.needs_values;
        if other_spans.is_empty() || is_quiet && !self.rules.is_match(caches, &others.text) {
            return false;
        }
        others.hides_space = self.rules.has_json_name;
        others.read_markup(Markup::Json, 0, true, &mut reader.open);
        others.decode();
        for (leaf, spelt) in other_spans.iter() {
            let leaf = &mut leaves[*leaf];
            leaf.place = None;
            if leaf.field.value.is_nested() {
                // It has a text, so it was parsed from the record.
                let scope = if self.covers_record { &Scope::ALL } else { self.scope };
                leaf.tie_to_json(editor, scope, others, spelt.clone(), open);
            } else if let Some(token) = others.holder(&others.decoded_range(spelt.clone())) {
                leaf.tie_to_token(others, token);
            }
        }
        true
    }

    /// Masks the leaves that the record has not settled.
    pub fn mask_others(&mut self, editor: &mut Editor) {
        if self.space.leaves.iter().all(|leaf| leaf.is_done) || !self.gather(editor, true, |_| true) {
            return;
        }
        let spreads = self.spreads_changes();
        let Workspace { caches, others, other_spans, leaves, changes, draft, .. } = self.space;
        self.rules.apply(caches, editor, self.event, others, Reach::Nothing, |rule, others, edits| {
            changes.find(rule, others, spreads, edits);
        });
        for (leaf, _) in other_spans.iter() {
            let leaf = &mut leaves[*leaf];
            if let Some((spelt, escaping, true)) = leaf.find(others) {
                let value = editor.add_text(&others.text[spelt.clone()]);
                leaf.take(editor, &others.text[spelt], value, escaping, draft);
            }
        }
    }

    /// What the rules make of a name, if they change it.
    pub fn mask_name(&mut self, editor: &mut Editor, name: &str, is_selected: bool) -> Option<String> {
        let Workspace { caches, others, .. } = self.space;
        others.reset(name);
        others.tokens.push(Token {
            is_selected,
            is_strict: true,
            ..Token::name(0..name.len(), Escaping::None)
        });
        let reach = if self.covers_record { Reach::Everything } else { Reach::Nothing };
        self.rules.apply(caches, editor, self.event, others, reach, |_, _, _| {}).then(|| others.text.clone())
    }
}

/// Whether one of the `sorted` is a part of `outer`, and less than all of it.
fn encloses_any(outer: &std::ops::Range<usize>, sorted: &[Span]) -> bool {
    let later = &sorted[sorted.partition_point(|span| span.start() < outer.start)..];
    let mut inside = later.iter().take_while(|span| span.start() <= outer.end);
    inside.any(|span| span.end() <= outer.end && span.range() != *outer)
}

fn is_word(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
}
