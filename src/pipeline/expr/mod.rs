//! The JavaScript expressions of filters and evals: compiled once, then evaluated for each event.
//!
//! There are no loops or callbacks, patterns take linear time, and whatever an evaluation builds lives in the caller's
//! arena. Where JavaScript would throw, that one operation gives `undefined` and the rest goes on.

mod arguments;
mod calls;
mod constant;
mod date;
#[cfg(test)]
mod differential;
mod environment;
mod error;
mod event_tree;
mod fast_test;
mod fast_value;
mod functions;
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
mod sweep;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod value;

use constant::Constant;
pub use environment::Environment;
pub use error::CompileError;
pub use event_tree::EventTree;
pub use fast_test::Written;
use fast_test::{FastTest, Wanted};
pub use fast_value::Picked;
use fast_value::{Choice, Join};
pub use js_regex::JsRegex;
pub use lookup::{LookupTable, Lookups};
pub use matcher::{Groups, Haystack, Matcher};
use node::{Node, Scope};
pub use sweep::{Sweep, Sweeper};
pub use value::Val;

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
        let (tree, mut constants) = (parser::parse(text, environment, field)?, Vec::new());
        let (test, choice) = (FastTest::of(&tree, Wanted::Truthiness), Choice::of(&tree, &mut constants));
        Ok(Self { join: Join::of(&tree), tree, test, choice, constants })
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
        self.tree.constant().map(|constant| constant.value().is_truthy())
    }
}
