//! The `mask` function. It changes values as they are decoded, at any depth, and makes the same change in `_raw` in
//! that text's own escaping. It also covers what else a dead letter keeps: the envelope and the header.
//!
//! `pass` has the order of the work, `matching` what a match does, and `document` how an edit is made.

mod copies;
mod document;
mod escaping;
mod leaves;
mod markup;
mod matching;
mod names;
mod needles;
mod original;
mod pass;
mod placement;
mod plain;
mod record;
mod rule;
mod rules;
mod runs;
mod scope;

use std::sync::Arc;

use anyhow::Result;

use super::compiler::Compiler;
use super::editor::Editor;
use super::expr::failure;
use super::field_name::Name;
use super::selector::Selector;
use super::wildcards::Wildcards;
use crate::config::{self, Parser, ParserKind};
use crate::event::{BySlot, Datatype, Event, Field, Kind, Names, Slot, Value};
use crate::flow::{Fingerprint, Header};
use leaves::{Leaf, Walk};
use original::mask_by_original;
use pass::{Pass, Role, Workspace};
use record::Format;
pub(super) use record::last_json_value;
use rule::Rule;
use rules::Rules;
use scope::{Path, Scope};

pub(super) struct Mask {
    rules: Rules,
    scope: Scope,
    masks_raw: bool,
    /// If it is `plain`: its fields, and `_raw` alone.
    plain: Option<[Selector; 2]>,
    place_in_config: String,
    /// Where each worker keeps its [`State`].
    place: usize,
}

#[derive(Default)]
struct State {
    space: Workspace,
    /// Whether any rule matches the name.
    names: BySlot<bool>,
    /// The last header in which none did.
    clean_header: Option<Arc<Header>>,
    fields: Vec<Field>,
}

impl Mask {
    pub fn new(compiler: &mut Compiler, given: &config::Mask) -> Result<Self> {
        let mut patterns = given.fields.clone().unwrap_or_else(|| vec!["*".into()]);
        if !given.raw {
            patterns.insert(0, "!_raw".into());
        }
        let reaches_raw = || {
            let mut names = Names::default();
            let raw = names.slot(Slot::ROOT, b"_raw");
            Wildcards::new(&patterns).judge(&mut Default::default(), &names, raw).is_selected
                || patterns.iter().any(|pattern| pattern.starts_with("_raw."))
        };
        Ok(Self {
            rules: Rules::new(compiler, given)?,
            scope: Scope::new(compiler, given.fields.as_deref()),
            masks_raw: given.raw && (!given.plain || reaches_raw()),
            plain: given.plain.then(|| [&patterns[..], &["_raw".into()]].map(|list| compiler.selector(list))),
            place_in_config: compiler.environment.place.clone(),
            place: compiler.place(),
        })
    }

    fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        self.rules.list.iter().map(|rule| rule.fingerprint)
    }

    /// Whether the event's text has been through it.
    pub fn has_masked(&self, editor: &Editor, event: &Event) -> bool {
        self.fingerprints().all(|rule| editor.has_passed(event, rule))
    }

    /// A rule such as `.+` leaves the choice to `fields`, and so says nothing of a text that is in no field.
    pub fn finds_secret(&self, text: &str) -> bool {
        self.rules
            .list
            .iter()
            .any(|rule| (self.scope.is_all() || rule.is_distinctive) && rule.regex.is_match(text))
    }

    pub fn masks_raw(&self) -> bool {
        self.masks_raw
    }

    /// Whether it hides a secret only if it knows where the record's values are.
    pub fn needs_parsing(&self) -> bool {
        let needs_values = |rule: &Rule| rule.is_anchored || !self.scope.is_all() && !rule.is_distinctive;
        self.rules.list.iter().any(|rule| rule.reads_fields || self.plain.is_none() && needs_values(rule))
    }

    pub fn apply(&self, editor: &mut Editor, event: &mut Event) {
        editor.forget_index();
        editor.open_allowance(event);
        editor.cache.replacements.clear();
        let before = failure::count();
        if !editor.is_overspent() {
            editor.with_state(self.place, |editor, state| match &self.plain {
                None => self.run_in_its_format(state, editor, event, self.masks_raw),
                Some(chosen) => self.run_plain(chosen, state, editor, event),
            });
        }
        let failed_replacement = editor.cache.failed_replacement.take();
        if editor.is_overspent() {
            return editor.withhold(event);
        }
        if failure::count() > before {
            event.edits.is_text_withheld |= self.masks_raw;
            let (place, cause) = (&self.place_in_config, failure::take_since(before).swap_remove(0));
            editor.hold(event, &format!("a mask has failed: {place}: {cause}"));
        } else if let Some(cause) = failed_replacement {
            editor.hold(event, &format!("the replacement of a mask has failed: {cause}"));
        }
        if self.masks_raw {
            self.fingerprints().for_each(|rule| editor.note_passed(event, rule));
            editor.note_replacements(event);
        }
    }

    fn run_plain(
        &self,
        [chosen, only_raw]: &[Selector; 2],
        state: &mut State,
        editor: &mut Editor,
        event: &mut Event,
    ) {
        let (raw, text) = (editor.slot(Name::RAW), event.text());
        // The fields that a source has cut from the record would keep what `_raw` loses. Syslog's are the protocol's own.
        let has_raw = chosen.selects(editor, raw);
        let is_parsed = event.datatype != Datatype::Uncategorized && editor.parser.kind != ParserKind::Syslog;
        let has_copies = (is_parsed && has_raw || event.has_product_fields())
            && event.position(raw).is_none()
            && !text.is_nested();
        if has_copies {
            self.run_in_its_format(state, editor, event, false);
        }
        if has_raw || !has_copies {
            let chosen = if has_copies { only_raw } else { chosen };
            plain::mask(&self.rules, chosen, &mut state.space.caches, editor, event);
        }
    }

    fn run_in_its_format(&self, state: &mut State, editor: &mut Editor, event: &mut Event, masks_raw: bool) {
        let (source_parser, header) = (editor.parser, editor.header.clone());
        match event.edits.raw_parser {
            Some(place) => editor.with_state(place as usize, |editor, parser: &mut Option<Arc<Parser>>| {
                let parser = parser.as_ref().unwrap_or(source_parser);
                self.run(state, editor, event, Format { parser, header: None }, masks_raw);
            }),
            None => self.run(
                state,
                editor,
                event,
                Format { parser: source_parser, header: header.as_ref() },
                masks_raw,
            ),
        }
    }

    fn run(
        &self,
        state: &mut State,
        editor: &mut Editor,
        event: &mut Event,
        format: Format,
        masks_raw: bool,
    ) {
        let State { space, names, clean_header, fields } = state;
        fields.clone_from(&event.fields);
        self.list_leaves(editor, fields, &mut space.leaves, masks_raw);
        space.changes.clear();
        let covers_record = self.scope.selects(editor, Path::of(editor.slot(Name::RAW)));
        let mut pass = Pass { rules: &self.rules, scope: &self.scope, covers_record, event, space };
        let mut edits = event.edits;

        if !event.envelope.is_empty() {
            edits.envelope = mask_envelope(&mut pass, editor, format).or(edits.envelope);
        }
        let (text, record) = (event.text(), event.raw);
        let role = if masks_raw { Role::Raw(text) } else { Role::Source(text) };
        let masked = pass.mask_text(editor, text, role, format);
        if masks_raw {
            edits.text = masked.or(edits.text);
        }
        if text != record {
            mask_by_original(&mut pass, editor, format);
        }
        pass.mask_others(editor);
        if let Some(header) = editor.header.as_ref().filter(|_| covers_record)
            && !clean_header.as_ref().is_some_and(|clean| Arc::ptr_eq(clean, header))
        {
            let header = header.clone();
            edits.header = mask_header(&mut pass, editor, &header).or(edits.header);
            let is_clean =
                header.names.iter().all(|name| !self.rules.may_change_name(&mut pass.space.caches, name));
            *clean_header = is_clean.then_some(header);
        }

        let leaves = std::mem::take(&mut pass.space.leaves);
        let mut values = leaves.iter().map(|leaf| leaf.field.value);
        let leaf = |_: &mut Editor, field: &mut Field, _| field.value = values.next().unwrap_or(field.value);
        let object = |editor: &mut Editor, members: &mut [Field], path| {
            mask_names(&mut pass, editor, names, members, path)
        };
        Walk { with_paths: !self.scope.is_all(), leaf, object }.run(editor, fields, Path::ROOT, false);
        space.leaves = leaves;
        space.trim();
        std::mem::swap(&mut event.fields, fields);
        event.edits = edits;
        editor.forget_index();
    }

    fn list_leaves(
        &self,
        editor: &mut Editor,
        fields: &mut [Field],
        leaves: &mut Vec<Leaf>,
        masks_raw: bool,
    ) {
        leaves.clear();
        let raw = editor.slot(Name::RAW);
        let leaf = |editor: &mut Editor, field: &mut Field, path| {
            let is_selected = if field.slot == raw { masks_raw } else { self.scope.selects(editor, path) };
            let is_done = !field.value.is_written() || field.slot == raw && !masks_raw;
            leaves.push(Leaf { field: *field, path, is_selected, is_done, place: None });
        };
        let object = |_: &mut Editor, _: &mut [Field], _| {};
        Walk { with_paths: !self.scope.is_all(), leaf, object }.run(editor, fields, Path::ROOT, false);
    }
}

fn mask_envelope(pass: &mut Pass, editor: &mut Editor, format: Format) -> Option<Value> {
    editor.with_buffer(|editor, json| {
        match pass.event.edits.envelope {
            Some(masked) => json.extend_from_slice(editor.text().bytes(masked)),
            None => editor.text().write_members(Kind::Object, &pass.event.envelope, json),
        }
        pass.mask_record(editor, simdutf8::basic::from_utf8(json).ok()?, Role::Envelope, format, true)
    })
}

/// The header's names as a JSON array, if any has changed.
fn mask_header(pass: &mut Pass, editor: &mut Editor, header: &Header) -> Option<Value> {
    let earlier = pass.event.edits.header.and_then(|names| serde_json::from_str(editor.str(names)).ok());
    let old: Vec<String> = earlier.unwrap_or_else(|| header.names.clone());
    let mut masked: Vec<_> =
        old.iter().map(|name| pass.mask_name(editor, name, pass.scope.is_all())).collect();
    masked.iter().any(Option::is_some).then(|| {
        names::distinct(old.iter().map(String::as_str), &mut masked);
        let new = masked.into_iter().zip(old).map(|(masked, old)| masked.unwrap_or(old));
        editor.add_text(&serde_json::Value::from_iter(new).to_string())
    })
}

/// A name reaches columns, notices and the summary, so a field whose name holds a secret gets another.
fn mask_names(
    pass: &mut Pass,
    editor: &mut Editor,
    known: &mut BySlot<bool>,
    members: &mut [Field],
    object: Path,
) {
    let is_selected = pass.scope.selects(editor, object);
    let mut is_match = |field: &Field| {
        *known.get_or_insert_with(field.slot, || {
            pass.rules.may_change_name(&mut pass.space.caches, editor.names().name(field.slot))
        })
    };
    if !((is_selected || pass.covers_record) && members.iter().any(&mut is_match)) {
        return;
    }
    let matches: Vec<bool> = members.iter().map(is_match).collect();

    let mut mask = |(field, is_match): (&Field, bool)| {
        let name = is_match.then(|| editor.names().name(field.slot).to_owned())?;
        pass.mask_name(editor, &name, is_selected)
    };
    let mut masked: Vec<_> = members.iter().zip(matches).map(&mut mask).collect();
    if masked.iter().any(Option::is_some) {
        names::distinct(members.iter().map(|field| editor.names().name(field.slot)), &mut masked);
    }
    for (field, name) in members.iter_mut().zip(masked).filter_map(|(field, name)| Some((field, name?))) {
        let names = &mut editor.store().names;
        field.slot = names.slot(names.parent(field.slot), name.as_bytes());
    }
}
