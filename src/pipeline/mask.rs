//! The `mask` function.

use std::ops::Range;

use anyhow::{Context, Result};
use regex::Regex;

use super::compiler::Compiler;
use super::editor::Editor;
use super::expr::{Expr, JsRegex, Val};
use super::field_name::Name;
use super::functions::Function;
use super::selector::Selector;
use crate::config::MaskRule;
use crate::event::{Event, Field, Kind, Slot, Value, close_json, write_json_string};
use crate::parse::json::Scanner;

/// `g0` to `g9`.
const GROUPS: usize = 10;

type Rule = (Regex, Expr);

pub(super) struct Mask {
    rules: Vec<Rule>,
    groups: [Name; GROUPS],
    fields: Selector,
}

impl Mask {
    pub fn new(compiler: &mut Compiler, rules: &[MaskRule], fields: &Option<Vec<String>>) -> Result<Self> {
        let rule = |rule: &MaskRule| {
            Ok((JsRegex::parse(&rule.regex)?.regex, compiler.expr(&rule.replace).context("`replace`")?))
        };
        let rules = rules.iter().map(rule).collect::<Result<_>>()?;
        let groups = std::array::from_fn(|group| compiler.name(&format!("g{group}")));
        Ok(Self { rules, groups, fields: compiler.selector_or_all(fields) })
    }

    /// Gives each match in `text` and its replacement, whatever the pattern's flags: a second secret is as secret as
    /// the first.
    fn replacements(
        &self,
        (regex, replacement): &Rule,
        editor: &mut Editor,
        event: &Event,
        text: &str,
    ) -> Vec<(Range<usize>, String)> {
        let evaluator = editor.evaluator(event);
        let replace = |captures: regex::Captures| {
            let group =
                |number: usize| captures.get(number).map_or(Val::Undefined, |found| Val::Str(found.as_str()));
            let locals: [_; GROUPS] = std::array::from_fn(|number| (self.groups[number], group(number)));
            (
                captures.get_match().range(),
                evaluator.eval(replacement, &locals).to_str(evaluator.tree.arena).to_owned(),
            )
        };
        regex.captures_iter(text).map(replace).collect()
    }

    fn masked(&self, editor: &mut Editor, event: &Event, mut value: Value) -> Value {
        for rule in &self.rules {
            if rule.0.is_match(editor.str(value)) {
                value = editor.with_text(value, |editor, text| {
                    let (found, mut out) = (self.replacements(rule, editor, event, text), Vec::new());
                    splice(text, found.iter().map(|(span, new)| (span.clone(), &new[..])), &mut out);
                    in_place_of(value, editor, &out)
                });
            }
        }
        value
    }

    /// Masks the copy that a dead letter would keep. It goes value by value, so that it stays JSON for a replay.
    fn mask_envelope(&self, editor: &mut Editor, event: &mut Event) {
        let matches =
            |field: &Field| self.rules.iter().any(|(regex, _)| regex.is_match(editor.str(field.value)));
        if event.edits.envelope.is_none() && !event.envelope.iter().any(matches) {
            return;
        }
        let masked = editor.with_event(|editor, members| {
            match event.edits.envelope {
                Some(envelope) => members
                    .fields
                    .extend_from_slice(editor.members(Field { slot: Slot::ROOT, value: envelope })),
                None => members.fields.extend_from_slice(&event.envelope),
            }
            editor.with_buffer(|editor, out| {
                out.push(b'{');
                for Field { slot, value } in
                    members.fields.iter().filter(|field| field.value.kind != Kind::Null)
                {
                    let value = self.masked(editor, event, *value);
                    write_json_string(editor.names().name(*slot).as_bytes(), out);
                    out.push(b':');
                    editor.text().write_json(value, out);
                    out.push(b',');
                }
                close_json(b'}', out);
                editor.add(Kind::Json, out)
            })
        });
        event.edits.envelope = Some(masked);
    }

    /// A rule such as `password=\S+` matches the record but not the field that was cut from it. This makes each
    /// change to the record in those fields too, but for the changes that masking their values will make.
    fn carry_into_fields(&self, editor: &mut Editor, event: &mut Event) {
        let (record, mut changes) = (&editor.str(event.raw).to_owned(), Vec::new());
        for rule in &self.rules {
            let found = self.replacements(rule, editor, event, record);
            changes.extend(
                found.into_iter().filter_map(|(found, new)| Change::new(&rule.0, record, found, &new)),
            );
        }
        changes.sort_by_key(|change| change.span.start);
        let mut is_in_a_span = vec![false; changes.len()];
        let (spans, decoded): (Vec<usize>, _) = (0..event.fields.len())
            .filter(|index| event.fields[*index].value.is_written())
            .partition(|index| event.fields[*index].value.is_in_source());
        for index in spans.into_iter().chain(decoded) {
            let Field { slot, value } = event.fields[index];
            let is_selected = self.fields.selects(editor, slot);
            let (text, mut edits) = (editor.str(value), Vec::new());
            if value.is_in_source() {
                let Some(start) = value.start.checked_sub(event.raw.start).map(|start| start as usize) else {
                    continue;
                };
                for (change, is_in_a_span) in changes.iter().zip(&mut is_in_a_span) {
                    let (from, to) = (change.span.start.max(start), change.span.end.min(start + text.len()));
                    let is_inside = start <= change.found.start && change.found.end <= start + text.len();
                    *is_in_a_span |= from < to;
                    if from < to && !(is_selected && is_inside && change.regex.is_match(text)) {
                        edits.push((from - start..to - start, &change.new[..]));
                    }
                }
            } else {
                // Its escapes are gone, and its place in the record with them.
                let others = changes.iter().zip(&is_in_a_span).filter(|(_, is_in_a_span)| !**is_in_a_span);
                for (change, _) in others.filter(|(change, _)| !(is_selected && change.regex.is_match(text)))
                {
                    edits.extend(change.places_in(text).map(|place| (place, &change.new[..])));
                }
                edits.sort_by_key(|(place, _)| place.start);
            }
            if !edits.is_empty() {
                let mut out = Vec::new();
                splice(text, edits.into_iter(), &mut out);
                event.fields[index].value = in_place_of(value, editor, &out);
            }
        }
    }
}

/// What a match alters in a record: the part of it that its replacement does not repeat.
struct Change<'a> {
    regex: &'a Regex,
    found: Range<usize>,
    span: Range<usize>,
    /// Without its escapes.
    old: String,
    new: String,
}

impl<'a> Change<'a> {
    fn new(regex: &'a Regex, record: &str, found: Range<usize>, new: &str) -> Option<Self> {
        fn shared(old: impl Iterator<Item = char>, new: impl Iterator<Item = char>) -> usize {
            old.zip(new).take_while(|(old, new)| old == new).map(|(old, _)| old.len_utf8()).sum()
        }
        let old = &record[found.clone()];
        let before = shared(old.chars(), new.chars());
        let after = shared(old[before..].chars().rev(), new[before..].chars().rev());
        let (span, new) =
            (found.start + before..found.end - after, new[before..new.len() - after].to_owned());
        let old = &record[span.clone()];
        let old = serde_json::from_str(&format!("\"{old}\""))
            .unwrap_or_else(|_| old.replace("\"\"", "\"").replace("\\\"", "\"").replace("\\\\", "\\"));
        (!span.is_empty()).then_some(Self { regex, found, span, old, new })
    }

    /// Where a value has the old text, or all of it if it is a part of that.
    fn places_in(&self, value: &str) -> impl Iterator<Item = Range<usize>> {
        let is_part = !value.is_empty() && value.len() < self.old.len() && self.old.contains(value);
        let places = value.match_indices(&self.old).map(|(start, old)| start..start + old.len());
        places.chain(is_part.then_some(0..value.len()))
    }
}

/// Appends `text` with the edits made. They are in order of their starts, and may overlap.
fn splice<'a>(text: &str, edits: impl Iterator<Item = (Range<usize>, &'a str)>, out: &mut Vec<u8>) {
    let mut copied = 0;
    for (span, new) in edits {
        if span.start >= copied {
            out.extend_from_slice(&text.as_bytes()[copied..span.start]);
            out.extend_from_slice(new.as_bytes());
        }
        copied = copied.max(span.end);
    }
    out.extend_from_slice(&text.as_bytes()[copied..]);
}

fn in_place_of(value: Value, editor: &mut Editor, text: &[u8]) -> Value {
    let is_json = matches!(value.kind, Kind::Json)
        && matches!(Scanner::default().read_document(text), Ok(read) if read.kind == Kind::Json && read.len() == text.len());
    editor.add(if is_json { Kind::Json } else { Kind::Decoded }, text)
}

impl Function for Mask {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        event.fields.iter_mut().for_each(|field| field.value = editor.written(field.value));
        self.mask_envelope(editor, event);
        let record = editor.str(event.raw);
        if !event.fields.is_empty()
            && self.rules.iter().any(|(regex, _)| regex.is_match(record))
            && self.fields.selects(editor, editor.slot(Name::RAW))
        {
            self.carry_into_fields(editor, event);
        }
        for index in 0..event.fields.len() {
            let field = event.fields[index];
            if field.value.kind != Kind::Null
                && (field.slot == editor.slot(Name::RAW) || self.fields.selects(editor, field.slot))
            {
                event.fields[index].value = self.masked(editor, event, field.value);
            }
        }
        let masked = self.masked(editor, event, event.text());
        if masked != event.text() {
            event.edits.text = Some(masked);
        }
    }
}
