//! The JavaScript expressions of filters and evals: compiled once, then evaluated for each event.
//!
//! There are no loops or callbacks, patterns take linear time, and whatever an evaluation builds lives in the caller's
//! arena. Where JavaScript would throw, that one operation gives `undefined` and the rest goes on.

mod calls;
#[cfg(test)]
mod differential;
mod error;
mod functions;
mod groups;
mod jit;
mod js_regex;
mod json;
mod lookup;
mod matching;
mod methods;
mod node;
mod number;
mod operators;
mod parser;
mod scanner;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod value;

use std::collections::BTreeMap;
use std::path::PathBuf;

use bumpalo::Bump;

pub use error::CompileError;
pub use groups::{Found, Groups};
pub use js_regex::JsRegex;
pub use lookup::{LookupTable, Lookups};
use node::{Node, Scope};
pub use number::as_integer;
pub use value::Val;

/// What expressions can see besides the event.
pub struct Environment {
    /// The values of `C.vars`.
    pub vars: BTreeMap<String, serde_json::Value>,
    pub lookups: Lookups,
}

impl Environment {
    /// Lookup files are found relative to `folder`.
    pub fn new(vars: BTreeMap<String, serde_json::Value>, folder: PathBuf) -> Self {
        Self { vars, lookups: Lookups::new(folder) }
    }
}

/// A compiled expression.
#[derive(Debug)]
pub struct Expr(Node);

impl Expr {
    /// `field` numbers each top-level name that the text reads.
    pub fn compile(
        text: &str,
        environment: &mut Environment,
        field: &mut dyn FnMut(&str) -> usize,
    ) -> Result<Expr, CompileError> {
        parser::parse(text, environment, field).map(Expr)
    }

    /// `field` gives the value of a name by the number that it got in [`Expr::compile`].
    #[inline]
    pub fn eval<'a>(&'a self, field: &dyn Fn(usize) -> Val<'a>, arena: &'a Bump) -> Val<'a> {
        self.0.eval(&Scope::new(field, arena))
    }

    /// Whether the result is truthy, if that is the same for every event.
    pub fn constant_truth(&self) -> Option<bool> {
        self.0.constant().map(|constant| constant.value(&Bump::new()).is_truthy())
    }
}
