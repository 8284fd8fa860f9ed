//! The `rename_all` function: gives each field the name that an expression makes of its old one.

use anyhow::Result;

use super::Function;
use super::naming::Naming;
use crate::config;
use crate::event::{Event, Field};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::field_name::Name;

pub struct RenameAll {
    naming: Naming,
    objects: Option<Vec<Name>>,
}

impl RenameAll {
    pub fn new(compiler: &mut Compiler, given: &config::RenameAll) -> Result<Self> {
        let objects =
            given.inside.as_ref().map(|paths| paths.iter().map(|path| compiler.name(path)).collect());
        Ok(Self { naming: Naming::new(compiler, &given.name)?, objects })
    }

    /// Moves those of `fields` that get a new name to `renamed`.
    fn take_out(
        &self,
        editor: &mut Editor,
        event: &Event,
        fields: &mut Vec<Field>,
        renamed: &mut Vec<Field>,
    ) {
        fields.retain(|field| {
            let name = editor.names().name(field.slot);
            let is_special = name.starts_with("__") || name == "_raw" || name == "_time";
            let slot = if is_special { field.slot } else { self.naming.new_slot(editor, event, *field) };
            renamed.extend((slot != field.slot).then_some(Field { slot, ..*field }));
            slot == field.slot
        });
    }

    fn rename_fields(&self, editor: &mut Editor, event: &mut Event, renamed: &mut Vec<Field>) {
        editor.with_list(|editor, left| {
            left.extend_from_slice(&event.fields);
            self.take_out(editor, event, left, renamed);
            if !renamed.is_empty() {
                editor.keep_time(event);
                event.fields.clone_from(left);
                editor.forget_index();
                editor.set_all(event, renamed, true);
            }
        });
    }

    fn rename_members(&self, editor: &mut Editor, event: &mut Event, name: Name, renamed: &mut Vec<Field>) {
        let Some(value) = editor.get(event, name).filter(|value| editor.text().is_object(*value)) else {
            return;
        };
        let edited = editor.edit_members(Field { slot: editor.slot(name), value }, |editor, members| {
            renamed.clear();
            self.take_out(editor, event, members, renamed);
            if !renamed.is_empty() {
                members.append(renamed);
                members.reverse();
                let mut seen = foldhash::HashSet::default();
                members.retain(|member| seen.insert(member.slot));
                members.reverse();
            }
        });
        if edited != value {
            editor.set(event, name, Some(edited));
            editor.forget_index();
        }
    }
}

impl Function for RenameAll {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        editor.open_allowance(event);
        editor.with_list(|editor, renamed| match &self.objects {
            None => self.rename_fields(editor, event, renamed),
            Some(objects) => {
                objects.iter().for_each(|name| self.rename_members(editor, event, *name, renamed))
            }
        });
        if editor.is_overspent() {
            editor.withhold(event);
        }
    }
}
