//! An expression that makes a field's new name of its old one.

use anyhow::{Context, Result};

use crate::event::{BySlot, Event, Field, Slot};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Expr, Val, failure};
use crate::pipeline::field_name::Name;

pub struct Naming {
    expr: Expr,
    /// `name` and `value`.
    locals: [Name; 2],
    /// Where each worker keeps the results, if they depend on the name alone.
    place: Option<usize>,
}

impl Naming {
    pub fn new(compiler: &mut Compiler, text: &str) -> Result<Self> {
        let (expr, read) = compiler.expr_and_names(text).context("`name`")?;
        let locals = ["name", "value"].map(|name| compiler.name(name));
        let is_steady =
            !expr.is_slow() && !text.contains("Date") && read.iter().all(|name| *name == locals[0]);
        Ok(Self { expr, locals, place: is_steady.then(|| compiler.place()) })
    }

    /// A field keeps its name if the expression gives none.
    #[inline]
    pub fn new_slot(&self, editor: &mut Editor, event: &Event, field: Field) -> Slot {
        let Some(place) = self.place else { return self.work_out(editor, event, field) };
        editor.with_state(place, |editor, known: &mut BySlot<Slot>| {
            known.get(field.slot).copied().unwrap_or_else(|| {
                let (before, slot) = (failure::count(), self.work_out(editor, event, field));
                if failure::count() == before && !editor.is_overspent() {
                    known.get_or_insert_with(field.slot, || slot);
                }
                slot
            })
        })
    }

    fn work_out(&self, editor: &mut Editor, event: &Event, field: Field) -> Slot {
        if editor.is_overspent() {
            return field.slot;
        }
        let new = editor.evaluate_again(event, |evaluator| {
            let [name, value] = self.locals;
            let locals =
                [(name, Val::Str(evaluator.tree.name(field.slot))), (value, evaluator.tree.read(field))];
            let new = evaluator.eval_with(&self.expr, &locals);
            (!new.is_nullish()).then(|| new.to_str(evaluator.tree.arena).to_owned())
        });
        let Some(new) = new.filter(|new| !new.is_empty()) else { return field.slot };
        editor.spend(new.len());
        let names = &mut editor.store().names;
        names.slot(names.parent(field.slot), new.as_bytes())
    }
}
