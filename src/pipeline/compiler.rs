//! What a function is compiled with. It numbers the fields that the config names, compiles expressions and lists of
//! fields, and hands out the places where each worker keeps what it has worked out.

use std::mem::{replace, take};

use anyhow::Result;

use super::evaluator::Formula;
use super::expr::{CompileError, Environment, Expr, Script, WHOLE_EVENT};
use super::field_name::Name;
use super::origin_fields::OriginFields;
use super::selector::{Selector, Sieve};
use crate::config::Config;
use crate::flow::{KafkaMessages, OriginField, WrapperKeys};

pub(super) struct Compiler<'a> {
    pub config: &'a Config,
    pub environment: Environment,
    pub names: Vec<String>,
    /// The fields and paths that have been named since [`Compiler::origin_fields`] was last called.
    lately_named: Vec<usize>,
    pub reads_kafka_headers: bool,
    pub named_wrapper_keys: WrapperKeys,
    /// The expressions that run on QuickJS, each after its place.
    pub slow_expressions: Vec<(String, String)>,
    /// How many selectors, normalizers and constants there are. Each worker keeps a place for each.
    places: usize,
    /// The functions in hand are a product's or a format's.
    pub is_in_routine: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(config: &'a Config, environment: Environment) -> Self {
        Self {
            config,
            environment,
            names: first_names(),
            lately_named: Vec::new(),
            reads_kafka_headers: false,
            named_wrapper_keys: WrapperKeys::default(),
            slow_expressions: Vec::new(),
            places: 0,
            is_in_routine: false,
        }
    }

    /// Compiles a routine, and also gives its names.
    pub fn apart<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> (T, Vec<String>) {
        let names = replace(&mut self.names, first_names());
        let outer =
            (take(&mut self.places), take(&mut self.lately_named), replace(&mut self.is_in_routine, true));
        let compiled = compile(self);
        (self.places, self.lately_named, self.is_in_routine) = outer;
        (compiled, replace(&mut self.names, names))
    }

    pub fn name(&mut self, name: &str) -> Name {
        self.reads_kafka_headers |= KafkaMessages::are_headers_read_by(name);
        self.named_wrapper_keys.add_start_of(name);
        Name(*self.lately_named.push_mut(number(&mut self.names, name)))
    }

    /// The origin's fields that have been named since the last call.
    pub fn origin_fields(&mut self) -> OriginFields {
        let named = take(&mut self.lately_named);
        self.origin_fields_among(&named)
    }

    /// Those that have been named at all.
    pub fn all_origin_fields(&mut self) -> OriginFields {
        self.origin_fields_among(&Vec::from_iter(0..self.names.len()))
    }

    fn origin_fields_among(&mut self, named: &[usize]) -> OriginFields {
        let named: Vec<_> =
            named.iter().filter_map(|name| Some(OriginField::of_path(&self.names[*name])?.0)).collect();
        let fields = OriginField::ALL.into_iter().filter(|field| named.contains(field));
        OriginFields(fields.map(|field| (field, Name(number(&mut self.names, field.name())))).collect())
    }

    /// `_raw` if unset.
    pub fn name_or_raw(&mut self, name: &Option<String>) -> Name {
        name.as_ref().map_or(Name::RAW, |name| self.name(name))
    }

    pub fn expr(&mut self, text: &str) -> Result<Expr> {
        Ok(self.expr_and_names(text)?.0)
    }

    /// The expression, and the fields that it reads.
    pub fn expr_and_names(&mut self, text: &str) -> Result<(Expr, Vec<Name>)> {
        let first = self.lately_named.len();
        let expr = self.compile(text, Expr::compile)?;
        if expr.is_slow() {
            self.note_as_slow(text);
        }
        Ok((expr, self.lately_named[first..].iter().copied().map(Name).collect()))
    }

    /// The expression in a form that fails wherever JavaScript throws.
    pub fn strict_expr(&mut self, text: &str) -> Result<Expr> {
        self.compile(text, Expr::on_quickjs)
    }

    pub fn code(&mut self, text: &str) -> Result<Script> {
        self.note_as_slow(text);
        self.compile(text, Script::of_code)
    }

    /// A pipeline is compiled again for each that chains it.
    fn note_as_slow(&mut self, text: &str) {
        let slow = (self.environment.place.clone(), text.to_owned());
        if !self.slow_expressions.contains(&slow) {
            self.slow_expressions.push(slow);
        }
    }

    fn compile<T>(
        &mut self,
        text: &str,
        compile: impl FnOnce(&str, &mut Environment, &mut dyn FnMut(&str) -> usize) -> Result<T, CompileError>,
    ) -> Result<T> {
        self.reads_kafka_headers |= KafkaMessages::are_headers_read_by(text);
        Ok(compile(text, &mut self.environment, &mut |name| {
            self.named_wrapper_keys.add_start_of(name);
            *self.lately_named.push_mut(number(&mut self.names, name))
        })?)
    }

    pub fn formula(&mut self, expr: Expr) -> Formula {
        let first_constant = self.places;
        self.places += expr.constant_count();
        Formula { expr, first_constant }
    }

    pub fn selector(&mut self, patterns: &[String]) -> Selector {
        self.note_patterns(patterns);
        Selector::new(patterns, self.place())
    }

    pub fn note_patterns(&mut self, patterns: &[String]) {
        patterns.iter().for_each(|pattern| self.named_wrapper_keys.add_start_of(pattern));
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

fn first_names() -> Vec<String> {
    vec!["_raw".into(), "_time".into(), WHOLE_EVENT.into()]
}

fn number(names: &mut Vec<String>, name: &str) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    })
}
