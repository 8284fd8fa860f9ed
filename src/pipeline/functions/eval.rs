//! The `eval` function: sets fields from expressions, and then removes fields by name.

use anyhow::{Context, Result};

use crate::config::Pairs;
use crate::event::{Event, Kind, Value};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::evaluator::Formula;
use crate::pipeline::field_name::Name;
use crate::pipeline::selector::Sieve;

/// A field, its value, and whether that reads `_raw`.
type Assignment = (Name, Formula, bool);

pub struct Eval {
    add: Vec<Assignment>,
    defaults: Vec<Assignment>,
    /// It sets `message`, or keeps it by name.
    wants_message: bool,
    sieve: Sieve,
    removes_raw: bool,
    keeps_raw: bool,
    /// One of the lists has a path such as `_raw.a`.
    reaches_into_raw: bool,
}

impl Eval {
    pub fn new(
        compiler: &mut Compiler,
        add: &Pairs,
        defaults: &Pairs,
        keep: &[String],
        remove: &[String],
    ) -> Result<Self> {
        let wants_message = add.0.iter().map(|(name, _)| name).chain(keep).any(|name| name == "message");
        let mut compile = |(name, text): &(String, String)| {
            let (expr, read) = compiler.expr_and_names(text).with_context(|| format!("`{name}`"))?;
            Ok((compiler.name(name), compiler.formula(expr), read.contains(&Name::RAW)))
        };
        let add = add.0.iter().map(&mut compile).collect::<Result<_>>()?;
        let defaults = defaults.0.iter().map(compile).collect::<Result<_>>()?;
        let is_exclusive = remove.is_empty() && !keep.is_empty();
        let sieve = compiler.sieve(keep, remove, is_exclusive);
        let [keeps_raw, removes_raw] = [keep, remove].map(|list| list.iter().any(|name| name == "_raw"));
        let reaches_into_raw = keep.iter().chain(remove).any(|name| name.starts_with("_raw."));
        Ok(Self { add, defaults, wants_message, sieve, removes_raw, keeps_raw, reaches_into_raw })
    }

    pub fn of_defaults(compiler: &mut Compiler, defaults: &Pairs) -> Result<Self> {
        Self::new(compiler, &Pairs::default(), defaults, &[], &[])
    }

    #[inline(always)]
    pub fn apply(&self, editor: &mut Editor, event: &mut Event) {
        editor.index(event);
        for assignment @ (name, ..) in &self.add {
            let value = compute(assignment, editor, event);
            editor.assign(event, *name, value);
        }
        if !self.defaults.is_empty() {
            self.fill(editor, event);
        }
        if let Some(product) = event.product.as_mut().filter(|_| self.wants_message) {
            product.is_message_spare = false;
        }
        if !self.sieve.is_empty() {
            self.sift(editor, event);
        }
    }

    #[inline(never)]
    fn fill(&self, editor: &mut Editor, event: &mut Event) {
        for assignment @ (name, ..) in &self.defaults {
            if editor.lacks(event, *name)
                && let Some(value) = compute(assignment, editor, event)
            {
                editor.assign(event, *name, Some(value));
            }
        }
    }

    #[inline(never)]
    fn sift(&self, editor: &mut Editor, event: &mut Event) {
        editor.keep_time(event);
        let was_removed = event.edits.is_raw_removed;
        let sift = |editor: &mut Editor, event: &mut Event| self.sieve.sift(editor, &mut event.fields);
        if self.reaches_into_raw {
            editor.with_nested_raw(event, sift)
        } else {
            sift(editor, event)
        }
        event.edits.is_raw_removed = was_removed || self.removes_raw;
        event.edits.is_raw_wanted |= self.keeps_raw && event.position(editor.slot(Name::RAW)).is_none();
        editor.forget_index();
    }
}

#[inline(always)]
fn compute((name, formula, reads_raw): &Assignment, editor: &mut Editor, event: &mut Event) -> Option<Value> {
    let value = editor.compute(formula, event, *name);
    if *reads_raw && *name != Name::RAW && value.is_some_and(|value| value.kind != Kind::Null) {
        event.edits.is_raw_used = true;
    }
    value
}
