//! Lets functions and filters read `__source`, `__product` and their kin. An event has these fields only while a step
//! that names them is at work, so other steps pay nothing for them and no wildcard sweeps them up.

use super::editor::Editor;
use super::field_name::Name;
use super::functions::Function;
use crate::event::{Event, Field};
use crate::flow::OriginField;

/// Some of them, each with its name in the program.
#[derive(Clone, Default)]
pub(super) struct OriginFields(pub Vec<(OriginField, Name)>);

impl OriginFields {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, field: OriginField) -> bool {
        self.0.iter().any(|(own, _)| *own == field)
    }

    /// Takes out the record's own fields of these names, so that a sender cannot claim another origin.
    pub fn overrule(&self, editor: &mut Editor, event: &mut Event) {
        self.each(editor, event, |event, origin| event.fields.retain(|field| field.slot != origin.slot));
    }

    /// A field of that name which a function has set stays as it is.
    pub fn lend(&self, editor: &mut Editor, event: &mut Event) {
        self.each(editor, event, |event, origin| {
            if event.position(origin.slot).is_none() {
                event.fields.push(origin);
            }
        });
    }

    pub fn take_back(&self, editor: &mut Editor, event: &mut Event) {
        self.each(editor, event, |event, origin| event.fields.retain(|field| *field != origin));
    }

    fn each(&self, editor: &mut Editor, event: &mut Event, change: impl Fn(&mut Event, Field)) {
        editor.forget_index();
        for (field, name) in &self.0 {
            if let Some(value) =
                editor.origin.get(*field, editor.chunk, &mut editor.reader.scanner.store, event)
            {
                change(event, Field { slot: editor.slot(*name), value });
            }
        }
    }
}

/// The step before one that names them.
pub(super) struct Lend(pub OriginFields);

/// The step after it.
pub(super) struct TakeBack(pub OriginFields);

impl Function for Lend {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        self.0.lend(editor, event);
    }
}

impl Function for TakeBack {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        self.0.take_back(editor, event);
    }
}
