//! Resolves names and calls while parsing, and prepares what must be constant: patterns, tables and formats.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bumpalo::Bump;

use super::constant::Constant;
use super::error::CompileError;
use super::js_regex::JsRegex;
use super::lookup::LookupCall;
use super::methods::Method;
use super::node::{Node, Operation};
use super::parser::{ExprParser, Parsed, constant_text};
use super::regex_methods::{Pattern, PatternMethod};
use super::script::Script;
use super::value::Val;
use super::{WHOLE_EVENT, functions, methods, time};

/// With a dot after them, these names are not fields.
const NAMESPACES: [&str; 8] = ["Array", "C", "Date", "JSON", "Math", "Number", "Object", "String"];
const STATEMENTS: [&str; 7] = ["const", "for", "if", "let", "return", "var", "while"];
/// These take or give what is no plain value, such as a callback or an iterator. So they cannot go to QuickJS alone.
const NOT_ALONE: &str = "apply bind call entries every exec filter find findIndex findLast findLastIndex flatMap \
    forEach keys map matchAll reduce reduceRight some sort test toSorted values Array.from Object.groupBy RegExp eval";

fn can_go_alone(name: &str) -> Parsed<()> {
    let is_bound = name.starts_with("new ") || NOT_ALONE.split_whitespace().any(|own| own == name);
    if is_bound { Err(CompileError::beyond_the_subset()) } else { Ok(()) }
}

impl ExprParser<'_> {
    /// Whatever starts with a name.
    pub fn name(&mut self) -> Parsed {
        let place = self.lexer.place();
        if self.lexer.peek() == "function" {
            return Err(self.lexer.unexpected("a value"));
        }
        let name = self.lexer.name("a value")?;
        let value = match name {
            "true" => Val::Bool(true),
            "false" => Val::Bool(false),
            "null" => Val::Null,
            "undefined" => Val::Undefined,
            "NaN" => Val::Number(f64::NAN),
            "Infinity" => Val::Number(f64::INFINITY),
            "__e" => {
                let start = self.lexer;
                let name = self.constant_key().ok().filter(|_| self.lexer.peek() != "(");
                if name.is_none() {
                    self.lexer = start;
                }
                return Ok(Node::Field((self.field)(name.as_deref().unwrap_or(WHOLE_EVENT))));
            }
            "void" | "delete" => return Err(CompileError::beyond_the_subset()),
            "new" => {
                let path = format!("new {}", self.lexer.name("`Date`")?);
                return self.function(&path, place);
            }
            _ if STATEMENTS.contains(&name) => {
                let cause = format!(
                    "`{name}` starts a statement: use the `code` function, or read such a field as `__e.{name}`"
                );
                return Err(self.lexer.error(cause, place));
            }
            _ if self.lexer.peek() == "(" => return self.function(name, place),
            _ if NAMESPACES.contains(&name) && self.lexer.peek() == "." => {
                return self.library(name, place);
            }
            _ => return Ok(Node::Field((self.field)(name))),
        };
        Ok(Node::of(value))
    }

    fn library(&mut self, namespace: &str, place: usize) -> Parsed {
        let mut path = namespace.to_owned();
        while self.lexer.eat(".") {
            path = format!("{path}.{}", self.lexer.name("a name")?);
            match path.as_str() {
                "C.vars" => return self.variable(place),
                "C.env" => {
                    let value = std::env::var(self.constant_key()?);
                    return Ok(Node::of(value.as_deref().map_or(Val::Undefined, Val::Str)));
                }
                _ if let Some(call) = LookupCall::named(&path) => return self.lookup(call, &path, place),
                "C.Mask.REDACTED" => return Ok(Node::of(Val::Str("REDACTED"))),
                "Math.PI" => return Ok(Node::of(Val::Number(std::f64::consts::PI))),
                _ => {}
            }
        }
        self.function(&path, place)
    }

    fn variable(&mut self, place: usize) -> Parsed {
        let name = self.constant_key()?;
        let value = self.environment.variable(&name).map(Constant::of_variable);
        self.located(value, place).map(Node::Constant)
    }

    /// `C.Lookup(file, key_column).match(key, column)`.
    fn lookup(&mut self, call: LookupCall, path: &str, place: usize) -> Parsed {
        let arguments = self.arguments(path, 1..=4, place)?;
        let constants: Option<Vec<_>> = arguments.iter().map(|own| Some(own.constant()?.value())).collect();
        let table = constants
            .ok_or_else(LookupCall::not_constant)
            .and_then(|constants| self.environment.lookups.table(&call.wanted(&constants)?));
        let table = self.located(table, place)?;
        if !(self.lexer.eat(".") && self.lexer.eat("match")) {
            return Err(CompileError::beyond_the_subset());
        }
        let place = self.lexer.place();
        let mut arguments = self.arguments("match", 1..=2, place)?;
        let column = arguments.split_off(1).pop();
        let column = column.map(|column| self.located(table.position(&constant_text(&column)?), place));
        self.apply(Operation::Lookup(table, column.transpose()?), arguments)
    }

    fn function(&mut self, path: &str, place: usize) -> Parsed {
        let known = functions::find(path);
        if known.is_none() {
            can_go_alone(path)?;
        }
        if self.lexer.peek() != "(" {
            return Err(CompileError::beyond_the_subset());
        }
        let counts =
            known.clone().filter(|_| path.starts_with("C.")).map_or(0..=usize::MAX, |(counts, _)| counts);
        let mut arguments = self.arguments(path, counts, place)?;
        match (path, &arguments[..]) {
            ("Date.now", []) => return self.apply(Operation::Now, arguments),
            ("JSON.parse", [_]) => return self.apply(Operation::ParseJson, arguments),
            ("new Date", []) => arguments.push(self.apply(Operation::Now, Vec::new())?),
            ("C.Time.strftime" | "C.Time.strptime", [_, format, ..]) => {
                let format = time::translate_format(&constant_text(format)?, path == "C.Time.strptime");
                arguments[1] = Node::of(Val::Str(&self.located(format, place)?));
            }
            ("C.Time.adjustTZ", [_, zones @ ..]) => self.check_constants(zones, time::check_zone, place)?,
            ("C.Net.cidrMatch", [_, _]) => {
                self.check_constants(&arguments[..1], functions::check_range, place)?
            }
            _ => {}
        }
        let operation = match known.filter(|(counts, _)| counts.contains(&arguments.len())) {
            Some((_, function)) => Operation::Call(function),
            None => {
                let script = Script::of_function(path, self.environment);
                Operation::Script(self.located(script, place)?)
            }
        };
        self.apply(operation, arguments)
    }

    pub fn method(&mut self, receiver: Node, name: &str, place: usize) -> Parsed {
        let mut ahead = self.lexer;
        let has_regex = ahead.eat("(") && ahead.peek() == "/";
        if let Some(method) =
            PatternMethod::of_string(name).filter(|method| has_regex || method.needs_regex())
        {
            return self.pattern_method(receiver, method, name, place);
        }
        let known = methods::find(name);
        if known.is_none() {
            can_go_alone(name)?;
        }
        let mut operands = vec![receiver];
        operands.extend(self.arguments(name, 0..=usize::MAX, place)?);
        let operation = match known.filter(|(counts, _)| counts.contains(&(operands.len() - 1))) {
            Some((_, function)) => Operation::Method(Method::named(name), function),
            None => Operation::ScriptMethod(self.located(Script::of_method(name, self.environment), place)?),
        };
        self.apply(operation, operands)
    }

    fn pattern_method(&mut self, receiver: Node, method: PatternMethod, name: &str, place: usize) -> Parsed {
        self.lexer.expect("(")?;
        let pattern_place = self.lexer.place();
        let regex = if self.lexer.peek() == "/" {
            self.regex()?
        } else {
            let source = self.expression()?;
            self.located(JsRegex::new(&constant_text(&source)?, ""), pattern_place)?
        };
        if name == "replaceAll" && !regex.is_global {
            return Err(self.lexer.error("`replaceAll` needs the flag `g`", pattern_place).for_certain());
        }
        if self.lexer.peek() != ")" {
            self.lexer.expect(",")?;
        }
        let mut operands = vec![receiver];
        operands.extend(self.list(")", Self::expression)?);
        self.check_count(name, operands.len(), method.argument_counts(), place)?;
        self.apply_pattern(method, regex, operands)
    }

    /// `/source/.test(text)` or `/source/.exec(text)`.
    pub fn regex_call(&mut self) -> Parsed {
        let place = self.lexer.place();
        let regex = self.regex()?;
        let name = if self.lexer.eat(".") { self.lexer.take() } else { "" };
        let method = PatternMethod::of_regex(name).ok_or_else(CompileError::beyond_the_subset)?;
        let arguments = self.arguments(name, 1..=1, place)?;
        self.apply_pattern(method, regex, arguments)
    }

    /// A match is a plain array, so `.groups.name` right after one becomes the group's number.
    fn apply_pattern(&mut self, method: PatternMethod, regex: JsRegex, operands: Vec<Node>) -> Parsed {
        let (place, mut ahead) = (self.lexer.place(), self.lexer);
        let mut group = None;
        if method.gives_groups(&regex) && matches!(ahead.take(), "." | "?.") && ahead.eat("groups") {
            self.lexer = ahead;
            let name = self.constant_key()?;
            let number = regex.names.iter().position(|known| known.as_ref() == Some(&name));
            let missing = || self.lexer.error(format!("there is no group `{name}`"), place).for_certain();
            group = Some(number.ok_or_else(missing)?);
        } else if matches!(ahead.peek(), "index" | "input") && matches!(self.lexer.peek(), "." | "?.") {
            return Err(CompileError::beyond_the_subset());
        }
        let found = self.apply(Operation::Match(method, Arc::new(Pattern::new(regex))), operands)?;
        match group {
            Some(number) => self.apply(Operation::Index, vec![found, Node::of(Val::Number(number as f64))]),
            None => Ok(found),
        }
    }

    fn regex(&mut self) -> Parsed<JsRegex> {
        let place = self.lexer.place();
        let (source, flags) = self.lexer.regex()?;
        JsRegex::new(source, flags).map_err(|error| self.lexer.locate(error, place))
    }

    fn arguments(&mut self, name: &str, counts: RangeInclusive<usize>, place: usize) -> Parsed<Vec<Node>> {
        self.lexer.expect("(")?;
        let arguments = self.list(")", Self::expression)?;
        self.check_count(name, arguments.len(), counts, place)?;
        Ok(arguments)
    }

    fn check_count(
        &self,
        name: &str,
        given: usize,
        counts: RangeInclusive<usize>,
        place: usize,
    ) -> Parsed<()> {
        let wanted = match (*counts.start(), *counts.end()) {
            _ if counts.contains(&given) => return Ok(()),
            (1, 1) => "1 argument".to_owned(),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        Err(self.lexer.error(format!("`{name}` takes {wanted}, not {given}"), place).for_certain())
    }

    fn check_constants(&self, arguments: &[Node], check: fn(&str) -> Parsed<()>, place: usize) -> Parsed<()> {
        let arena = Bump::new();
        let mut constants = arguments.iter().filter_map(Node::constant);
        self.located(constants.try_for_each(|constant| check(constant.value().to_str(&arena))), place)
    }

    fn constant_key(&mut self) -> Parsed<String> {
        constant_text(&self.accessor()?.ok_or_else(CompileError::beyond_the_subset)?.0)
    }

    /// For what QuickJS would only find wrong on an event.
    fn located<T>(&self, result: Parsed<T>, place: usize) -> Parsed<T> {
        result.map_err(|error| self.lexer.locate(error, place).for_certain())
    }
}
