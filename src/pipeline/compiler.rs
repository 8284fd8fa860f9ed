//! What a function is compiled with. It numbers the fields that the config names, compiles expressions and lists of
//! fields, and hands out the places where each worker keeps what it has worked out.

use anyhow::Result;

use super::evaluator::Formula;
use super::expr::{Environment, Expr};
use super::field_name::Name;
use super::selector::{Selector, Sieve};
use crate::config::Config;

pub(super) struct Compiler<'a> {
    pub config: &'a Config,
    pub environment: Environment,
    pub names: Vec<String>,
    /// How many counters, selectors, normalizers and constants there are. Each worker keeps a place for each.
    places: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(config: &'a Config, environment: Environment) -> Self {
        Self { config, environment, names: vec!["_raw".into(), "_time".into()], places: 0 }
    }

    pub fn name(&mut self, name: &str) -> Name {
        Name(number(&mut self.names, name))
    }

    /// `_raw` if unset.
    pub fn name_or_raw(&mut self, name: &Option<String>) -> Name {
        name.as_ref().map_or(Name::RAW, |name| self.name(name))
    }

    pub fn expr(&mut self, text: &str) -> Result<Expr> {
        Ok(self.expr_and_raw_use(text)?.0)
    }

    /// The expression, and whether it reads `_raw`.
    pub fn expr_and_raw_use(&mut self, text: &str) -> Result<(Expr, bool)> {
        let mut reads_raw = false;
        let expr = Expr::compile(text, &mut self.environment, &mut |name| {
            reads_raw |= name == "_raw";
            number(&mut self.names, name)
        })?;
        Ok((expr, reads_raw))
    }

    pub fn formula(&mut self, expr: Expr) -> Formula {
        let first_constant = self.places;
        self.places += expr.constant_count();
        Formula { expr, first_constant }
    }

    pub fn selector(&mut self, patterns: &[String]) -> Selector {
        Selector::new(patterns, self.place())
    }

    /// With `is_exclusive`, what `keep` does not name goes too.
    pub fn sieve(&mut self, keep: &[String], remove: &[String], is_exclusive: bool) -> Sieve {
        Sieve { keep: self.selector(keep), remove: self.selector(remove), is_exclusive, place: self.place() }
    }

    /// Every field if unset.
    pub fn selector_or_all(&mut self, patterns: &Option<Vec<String>>) -> Selector {
        self.selector(patterns.as_deref().unwrap_or(&["*".to_owned()]))
    }

    pub fn place(&mut self) -> usize {
        self.places += 1;
        self.places - 1
    }
}

fn number(names: &mut Vec<String>, name: &str) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    })
}
