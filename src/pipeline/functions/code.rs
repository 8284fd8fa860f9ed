//! The `code` function: runs JavaScript on the whole event.

use anyhow::Result;

use super::Function;
use crate::event::{Event, Field};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Script, failure};
use crate::pipeline::field_name::Name;

pub struct Code {
    script: Script,
    reads_raw: bool,
}

impl Code {
    pub fn new(compiler: &mut Compiler, text: &str) -> Result<Self> {
        Ok(Self { script: compiler.code(text)?, reads_raw: text.contains("_raw") })
    }
}

impl Function for Code {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        let (changes, cause) =
            failure::watch(|| editor.evaluate_again(event, |own| own.changes(&self.script)));
        let Some(changes) = changes else { return editor.hold(event, &cause.unwrap_or_default()) };
        let removed: foldhash::HashSet<_> =
            changes.iter().filter(|(_, value)| value.is_none()).map(|(slot, _)| *slot).collect();
        if !removed.is_empty() {
            editor.keep_time(event);
            event.edits.is_raw_removed |= removed.contains(&editor.slot(Name::RAW));
            event.fields.retain(|field| !removed.contains(&field.slot));
            editor.forget_index();
        }
        editor.with_list(|editor, set| {
            set.extend(
                changes.iter().filter_map(|(slot, value)| Some(Field { slot: *slot, value: (*value)? })),
            );
            event.edits.is_raw_used |= self.reads_raw && !set.is_empty();
            editor.set_all(event, set, true);
        });
    }
}
