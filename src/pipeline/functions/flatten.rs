//! The `flatten` function: makes a top-level field of each value inside objects and arrays.

use super::Function;
use crate::config;
use crate::event::{Event, Field};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::selector::Selector;

pub struct Flatten {
    fields: Selector,
    delimiter: String,
    prefix: String,
    depth: usize,
}

impl Flatten {
    pub fn new(compiler: &mut Compiler, given: &config::Flatten) -> Self {
        let config::Flatten { fields, delimiter, prefix, depth } = given;
        let fields = compiler.selector_or_all(fields);
        Self { fields, delimiter: delimiter.clone(), prefix: prefix.clone(), depth: *depth }
    }

    /// `path` is the field's new name, which has `parts` parts. An empty object or array is a value like any other.
    fn add(&self, editor: &mut Editor, field: Field, path: &mut String, parts: usize, flat: &mut Vec<Field>) {
        editor.spend(path.len());
        if editor.is_overspent() {
            return;
        }
        if parts >= self.depth || editor.members(field).is_empty() {
            return flat.push(Field { slot: editor.slot_of(path), ..field });
        }
        let (is_array, len) = (editor.text().is_array(field.value), path.len());
        editor.with_list(|editor, members| {
            members.extend_from_slice(editor.members(field));
            for (index, member) in members.iter().enumerate() {
                path.truncate(len);
                path.push_str(&self.delimiter);
                match is_array {
                    true => path.push_str(itoa::Buffer::new().format(index)),
                    false => path.push_str(editor.names().name(member.slot)),
                }
                self.add(editor, *member, path, parts + 1, flat);
            }
        });
    }

    fn flatten(&self, editor: &mut Editor, event: &mut Event, flat: &mut Vec<Field>) {
        let mut path = String::new();
        event.fields.retain(|field| {
            let name = editor.names().name(field.slot);
            let is_plain =
                !field.value.is_nested() && (self.prefix.is_empty() || name == "_raw" || name == "_time");
            if is_plain || name.starts_with("__") || !self.fields.selects(editor, field.slot) {
                return true;
            }
            path.clone_from(&self.prefix);
            path.push_str(editor.names().name(field.slot));
            self.add(editor, *field, &mut path, 1, flat);
            false
        });
        editor.forget_index();
        editor.set_all(event, flat, true);
    }
}

impl Function for Flatten {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        editor.open_allowance(event);
        editor.keep_time(event);
        editor.with_nested_raw(event, |editor, event| {
            editor.with_list(|editor, flat| self.flatten(editor, event, flat))
        });
        if editor.is_overspent() {
            editor.withhold(event);
        }
    }
}
