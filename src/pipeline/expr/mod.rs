//! The JavaScript expressions of filters and evals: compiled once, then evaluated for each event.
//!
//! The common part of the language is compiled to a tree, and QuickJS runs the rest. In the tree, whatever an
//! evaluation builds lives in the caller's arena, and where JavaScript would throw, that one operation gives `undefined`.
//! It also notes a [`failure`], unless the cause is a missing value.

mod arguments;
mod backtracker;
mod calls;
mod constant;
mod date;
#[cfg(test)]
mod differential;
mod environment;
mod error;
mod event_tree;
pub mod failure;
mod fast_test;
mod fast_value;
mod functions;
mod groups;
mod jit;
mod js_regex;
mod lexer;
mod lookup;
mod matcher;
mod methods;
mod node;
mod number;
mod operators;
mod parser;
mod regex_methods;
mod script;
mod stand_in;
mod sweep;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod value;
mod xml;

pub use arguments::Arguments;
use constant::Constant;
pub use environment::Environment;
pub use error::CompileError;
use error::Verdict;
pub use event_tree::EventTree;
pub use fast_test::Written;
use fast_test::{FastTest, Wanted};
pub use fast_value::Picked;
use fast_value::{Choice, Join};
pub use groups::Groups;
pub use js_regex::JsRegex;
pub use lookup::{Cells, FileVersion, LookupTable, Lookups, Wanted as WantedTable};
pub use matcher::{Haystack, Matcher};
use node::{Node, Operation, Scope};
pub use regex_methods::Pattern;
pub use script::Script;
pub use sweep::Sweep;
pub use value::Val;

/// The name by which an expression reads `__e` itself. No field of a config can have it.
pub const WHOLE_EVENT: &str = "\0";

/// A compiled expression.
#[derive(Debug)]
pub struct Expr {
    tree: Node,
    test: Option<FastTest>,
    choice: Option<Choice>,
    join: Option<Join>,
    /// What `choice` picks from.
    constants: Vec<Constant>,
}

impl Expr {
    /// `field` numbers each top-level name that the text reads.
    pub fn compile(
        text: &str,
        environment: &mut Environment,
        field: &mut dyn FnMut(&str) -> usize,
    ) -> Result<Expr, CompileError> {
        let refusal = match parser::parse(text, environment, field) {
            Ok(tree) => return Ok(Self::of(tree)),
            Err(refusal) if refusal.verdict == Verdict::Wrong => return Err(refusal),
            Err(refusal) => refusal,
        };
        Self::on_quickjs(text, environment, field)
            .map_err(|own| if refusal.verdict == Verdict::Beyond { own.or_at(&refusal) } else { refusal })
    }

    /// The whole of it as a script, which fails wherever JavaScript throws.
    pub fn on_quickjs(
        text: &str,
        environment: &mut Environment,
        field: &mut dyn FnMut(&str) -> usize,
    ) -> Result<Expr, CompileError> {
        let (script, fields) = Script::of_expression(text, environment, field)?;
        Ok(Self::of(Node::apply(Operation::Script(script), fields.into_iter().map(Node::Field).collect())))
    }

    fn of(tree: Node) -> Self {
        let mut constants = Vec::new();
        let (test, choice) = (FastTest::of(&tree, Wanted::Truthiness), Choice::of(&tree, &mut constants));
        Self { join: Join::of(&tree), tree, test, choice, constants }
    }

    /// Whether some of it runs on QuickJS.
    pub fn is_slow(&self) -> bool {
        self.tree.has_script()
    }

    /// Its value, if that is the same for every event.
    pub fn constant_value(&self) -> Option<Val<'_>> {
        self.tree.constant().map(Constant::value)
    }

    /// `field` gives the value of a name by the number that it got in [`Expr::compile`].
    #[inline]
    pub fn eval<'a>(&'a self, field: &dyn Fn(usize) -> Val<'a>, event: &'a EventTree) -> Val<'a> {
        self.tree.eval(&Scope::new(field, event))
    }

    /// Whether the result is truthy, if a fast path can tell.
    #[inline(always)]
    pub fn quick_truth<'a>(&self, field: &impl Fn(usize) -> Written<'a>) -> Option<bool> {
        self.test.as_ref()?.holds(field)
    }

    /// Which field or constant is the result, if a fast path can tell.
    #[inline(always)]
    pub fn quick_choice<'a>(&self, field: &impl Fn(usize) -> Written<'a>) -> Option<Picked> {
        self.choice.as_ref()?.pick(field)
    }

    /// Writes the result to the empty `out` if it is a string that a fast path can make, and else leaves that empty.
    #[inline(always)]
    pub fn quick_text<'a>(&self, field: &impl Fn(usize) -> Written<'a>, out: &mut Vec<u8>) -> bool {
        let is_written = self.join.as_ref().and_then(|join| join.write(field, out)).is_some();
        if !is_written {
            out.clear();
        }
        is_written
    }

    pub fn constant_count(&self) -> usize {
        self.constants.len()
    }

    pub fn constant(&self, place: usize) -> Val<'_> {
        self.constants[place].value()
    }

    /// Whether the result is truthy, if that is the same for every event.
    pub fn constant_truth(&self) -> Option<bool> {
        self.constant_value().map(Val::is_truthy)
    }
}
