//! A mask with `plain: true`. It edits the text of each chosen field on its own, whatever format that text is in.

use super::rule::Search;
use super::rules::{RuleCaches, Rules};
use crate::event::{Event, Field, Value};
use crate::limits;
use crate::pipeline::editor::Editor;
use crate::pipeline::field_name::Name;
use crate::pipeline::selector::Selector;

pub fn mask(
    rules: &Rules,
    chosen: &Selector,
    caches: &mut RuleCaches,
    editor: &mut Editor,
    event: &mut Event,
) {
    let raw = editor.slot(Name::RAW);
    let is_raw_the_record = event.position(raw).is_none();
    editor.with_raw_as_field(event, |editor, event| {
        editor.with_list(|editor, fields| {
            fields.extend_from_slice(&event.fields);
            chosen.replace(editor, fields, limits::NESTING_DEPTH, &mut |editor, Field { slot, value }| {
                let is_record = is_raw_the_record && (slot == raw || editor.names().is_inside(slot, raw));
                edit(rules, caches, editor, event, value, is_record)
            });
            event.fields.copy_from_slice(fields);
        });
    });
}

/// In a replay, the record has been through the rules that its dead letter names.
fn edit(
    rules: &Rules,
    caches: &mut RuleCaches,
    editor: &mut Editor,
    event: &Event,
    mut value: Value,
    is_record: bool,
) -> Value {
    let (mut edited, mut replacement, passed) = (String::new(), String::new(), editor.passed);
    for (rule, cache) in rules.with_caches(caches) {
        if !value.is_written() || value.is_nested() || is_record && passed.contains(&rule.fingerprint) {
            continue;
        }
        value = editor.with_text(value, |editor, text| {
            let (mut search, mut copied) = (Search { rule, cache, editor, event }, None);
            edited.clear();
            for found in rule.pattern.matches(text).take(if rule.pattern.is_global { usize::MAX } else { 1 })
            {
                search.replace(text, found.clone(), &mut replacement);
                edited.extend([&text[copied.replace(found.end).unwrap_or(0)..found.start], &replacement]);
                if edited.len() > 2 * limits::RECORD_BYTES {
                    search.editor.spend_all();
                }
                if search.editor.is_overspent() {
                    return value;
                }
            }
            let Some(copied) = copied else { return value };
            edited.push_str(&text[copied..]);
            if edited == text { value } else { editor.add_text(&edited) }
        });
    }
    value
}
