//! The `C` library as a script sees it. The compiled subset's own functions do the work, and `library.js` adds the rest.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::words::Words;
use crate::pipeline::expr::arguments::Arguments;
use crate::pipeline::expr::constant::Constant;
use crate::pipeline::expr::environment::Environment;
use crate::pipeline::expr::error::CompileError;
use crate::pipeline::expr::lookup::{LookupCall, LookupTable, Wanted};
use crate::pipeline::expr::value::{Val, list};
use crate::pipeline::expr::{functions, time};

/// What one script names of it.
#[derive(Debug, Default)]
pub struct Library {
    pub vars: Option<Constant>,
    tables: Vec<(Wanted, Arc<LookupTable>)>,
    /// The functions of the compiled subset.
    pub compiled: Vec<String>,
    /// These must be in `library.js`.
    pub others: Vec<String>,
}

impl Library {
    pub fn gather(words: &Words, environment: &mut Environment) -> Result<Self, CompileError> {
        let mut library = Self::default();
        for place in words.paths.iter().filter(|place| words.text[place.start..].starts_with("C.")) {
            let added = library.add(&words.text[place.clone()], &words.text[place.end..], environment);
            match added {
                Err(error) if words.is_live(place.start) => return Err(error.at(words.text, place.start)),
                Ok(Some(other)) if words.is_live(place.start) => library.others.push(other),
                _ => {}
            }
        }
        Ok(library)
    }

    /// Returns the path if it is left to `library.js`.
    fn add(
        &mut self,
        path: &str,
        after: &str,
        environment: &mut Environment,
    ) -> Result<Option<String>, CompileError> {
        let names: Vec<_> = path.split('.').take(3).collect();
        match names[1..] {
            ["vars", ..] => {
                names.get(2).map(|name| environment.variable(name)).transpose()?;
                let vars = environment.vars.clone().into_iter();
                self.vars.get_or_insert_with(|| Constant::of_variable(&vars.collect()));
            }
            ["env", ..] => {}
            _ if let Some(call) = LookupCall::named(path) => {
                let arguments = constant_arguments(after).ok_or_else(LookupCall::not_constant)?;
                let wanted = call.wanted(&arguments)?;
                self.tables.push((wanted.clone(), environment.lookups.table(&wanted)?));
            }
            _ if functions::find(&names.join(".")).is_some() => self.compiled.push(names.join(".")),
            _ => return Ok(Some(names.join("."))),
        }
        Ok(None)
    }

    /// What `library.js` gets when it asks for `path`.
    pub fn answer<'a>(&'a self, path: &str, call: Arguments<'a>) -> Option<Val<'a>> {
        if let Some(lookup) = LookupCall::named(path) {
            let wanted = lookup.wanted(call.value(0).items(call.arena)?).ok()?;
            let (_, table) = self.tables.iter().find(|(own, _)| *own == wanted)?;
            let column = call.present_text(2).map(|name| table.position(name)).transpose().ok()?;
            return table.answer(call.present_text(1), column);
        }
        let mut values = call.values;
        match path {
            "C.env" => return Some(Val::Str(call.arena.alloc_str(&std::env::var(call.text(0)?).ok()?))),
            "C.Time.strftime" | "C.Time.strptime" => {
                let format = time::translate_format(call.text(1)?, path == "C.Time.strptime").ok()?;
                let format = Val::Str(call.arena.alloc_str(&format));
                values = list([call.value(0), format, call.value(2)].into_iter(), call.arena)?;
            }
            _ => {}
        }
        functions::find(path)?.1(Arguments { values, ..call })
    }
}

/// Those in the brackets that `text` starts with, if each is a plain string or a word such as `true`.
fn constant_arguments(text: &str) -> Option<Vec<Val<'_>>> {
    static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\s*[(,]\s*(?:['"`]([^'"`\\$]*)['"`]|(true)|false|undefined|null|\[[^\]]*\])"#)
            .expect("it is valid")
    });
    let (mut rest, mut arguments) = (text, Vec::new());
    while let Some(found) = ARGUMENT.captures(rest) {
        let word = if found.get(2).is_some() { Val::Bool(true) } else { Val::Undefined };
        arguments.push(found.get(1).map_or(word, |text| Val::Str(text.as_str())));
        rest = &rest[found[0].len()..];
    }
    rest.trim_start().starts_with(')').then_some(arguments)
}
