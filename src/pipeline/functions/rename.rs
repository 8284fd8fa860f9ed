//! The `rename` function: moves values from one path to another.

use super::Function;
use crate::config::Pairs;
use crate::event::{Event, TimeName, split_repeat};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::field_name::Name;

/// Each old name, its new one, and the name of its first repeat in a record.
pub struct Rename(Vec<[Name; 3]>);

impl Rename {
    pub fn new(compiler: &mut Compiler, pairs: &Pairs) -> Self {
        let names =
            |(old, new): &(String, String)| [old, new, &format!("{old}#2")].map(|name| compiler.name(name));
        Self(pairs.0.iter().map(names).collect())
    }
}

/// They go with the first, so that a mask of the new name finds them.
#[cold]
fn rename_repeats(editor: &mut Editor, event: &mut Event, old: Name, new: Name) {
    let [old, new] = [old, new].map(|name| editor.names().name(editor.slot(name)).to_owned());
    for field in &mut event.fields {
        if let (name, number @ 2..) = split_repeat(editor.names().name(field.slot))
            && name == old
        {
            field.slot = editor.slot_of(&format!("{new}#{number}"));
        }
    }
}

impl Function for Rename {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        for [old, new, repeat] in &self.0 {
            if let Some(value) = editor.get(event, *old) {
                if editor.names().time_name(editor.slot(*old)) < TimeName::ZONE {
                    editor.keep_time(event);
                }
                editor.set(event, *old, None);
                editor.set(event, *new, Some(value));
                if event.position(editor.slot(*repeat)).is_some() {
                    rename_repeats(editor, event, *old, *new);
                }
            }
        }
    }
}
