//! JavaScript that the compiled subset lacks, on QuickJS. A script is a function of plain values, and has no I/O.

mod engine;
mod library;
mod values;
mod words;

use std::sync::Arc;

use self::engine::Source;
use self::library::Library;
use self::words::Words;
use super::arguments::Arguments;
use super::environment::Environment;
use super::error::CompileError;
use super::value::Val;
use super::{WHOLE_EVENT, failure};

#[derive(Debug)]
pub struct Script {
    source: Arc<Source>,
    place: String,
}

impl Script {
    /// A call of a function such as `Object.keys`.
    pub(super) fn of_function(path: &str, environment: &mut Environment) -> Result<Self, CompileError> {
        if !path.starts_with("C.") && !engine::has_function(path.trim_start_matches("new ")) {
            return Err(CompileError::new(format!("there is no function `{path}`")));
        }
        let library = Library::gather(&Words::of(path), environment)?;
        Self::new(path, format!("(...values) => {path}(...values)"), library, environment)
    }

    pub(super) fn of_method(name: &str, environment: &Environment) -> Result<Self, CompileError> {
        if !engine::built_in().methods.contains(name) {
            return Err(CompileError::new(format!("there is no method `{name}`")));
        }
        Self::new(
            name,
            format!("(value, ...values) => value.{name}(...values)"),
            Library::default(),
            environment,
        )
    }

    /// Also returns the number that `field` gives each value that it is to be called with.
    pub(super) fn of_expression(
        text: &str,
        environment: &mut Environment,
        field: &mut dyn FnMut(&str) -> usize,
    ) -> Result<(Self, Vec<usize>), CompileError> {
        let words = Words::of(text);
        let globals = &engine::built_in().globals;
        let names = words.free_names(globals);
        let parameter = |name: &&str| match globals.contains(*name) {
            true => format!("{name} = globalThis.{name}"),
            false => (*name).to_owned(),
        };
        let function = format!(
            "({}) => ({}\n)",
            Vec::from_iter(names.iter().map(parameter)).join(", "),
            text.trim_end().trim_end_matches(';')
        );
        let script = Self::new(text, function, Library::gather(&words, environment)?, environment)?;
        if names.contains(&"__e") {
            words.all().for_each(|word| _ = field(word));
        }
        Ok((
            script,
            names.iter().map(|name| field(if *name == "__e" { WHOLE_EVENT } else { name })).collect(),
        ))
    }

    /// Statements that change `__e`, which it gives back. `field` hears of each word that may name one.
    pub fn of_code(
        text: &str,
        environment: &mut Environment,
        field: &mut dyn FnMut(&str) -> usize,
    ) -> Result<Self, CompileError> {
        let words = Words::of(text);
        words.all().for_each(|word| _ = field(word));
        let function = format!("(__e) => {{ (function () {{ {text}\n}})(); return __e; }}");
        Self::new(text, function, Library::gather(&words, environment)?, environment)
    }

    fn new(
        written: &str,
        function: String,
        library: Library,
        environment: &Environment,
    ) -> Result<Self, CompileError> {
        let source = Arc::new(Source { written: written.to_owned(), function, library });
        engine::check(&source).map_err(CompileError::new)?;
        Ok(Self { source, place: environment.place.clone() })
    }

    /// Whatever in the result equals the same part of `like` is that part itself. A failure is noted, and gives `None`.
    pub fn call<'a>(&self, arguments: Arguments<'a>, like: Val<'a>) -> Option<Val<'a>> {
        let result = engine::call(&self.source, arguments, like);
        result.map_err(|cause| failure::note(format!("{}: {cause}", self.place))).ok()
    }
}
