//! The `eval` function: sets fields from expressions, and then removes fields by name.

use anyhow::{Context, Result};

use crate::config::Pairs;
use crate::event::{Event, Kind};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::evaluator::Formula;
use crate::pipeline::field_name::Name;
use crate::pipeline::selector::Sieve;

pub struct Eval {
    /// Each field, its value, and whether that reads `_raw`.
    add: Vec<(Name, Formula, bool)>,
    sieve: Sieve,
    removes_raw: bool,
    keeps_raw: bool,
    /// One of the lists has a path such as `_raw.a`.
    reaches_into_raw: bool,
}

impl Eval {
    pub fn new(compiler: &mut Compiler, add: &Pairs, keep: &[String], remove: &[String]) -> Result<Self> {
        let compile = |(name, text): &(String, String)| {
            let (expr, read) = compiler.expr_and_names(text).with_context(|| format!("`{name}`"))?;
            Ok((compiler.name(name), compiler.formula(expr), read.contains(&Name::RAW)))
        };
        let add = add.0.iter().map(compile).collect::<Result<_>>()?;
        let is_exclusive = remove.is_empty() && !keep.is_empty();
        let sieve = compiler.sieve(keep, remove, is_exclusive);
        let [keeps_raw, removes_raw] = [keep, remove].map(|list| list.iter().any(|name| name == "_raw"));
        let reaches_into_raw = keep.iter().chain(remove).any(|name| name.starts_with("_raw."));
        Ok(Self { add, sieve, removes_raw, keeps_raw, reaches_into_raw })
    }

    #[inline(always)]
    pub fn apply(&self, editor: &mut Editor, event: &mut Event) {
        editor.index(event);
        for (name, formula, reads_raw) in &self.add {
            let value = editor.compute(formula, event, *name);
            if *reads_raw && *name != Name::RAW && value.is_some_and(|value| value.kind != Kind::Null) {
                event.edits.is_raw_used = true;
            }
            editor.assign(event, *name, value);
        }
        if !self.sieve.is_empty() {
            self.sift(editor, event);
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
