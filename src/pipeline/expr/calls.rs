//! Resolves names and calls while parsing, and prepares what must be constant: patterns, tables and formats.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bumpalo::Bump;

use super::constant::Constant;
use super::error::CompileError;
use super::js_regex::JsRegex;
use super::methods::Method;
use super::node::{Node, Operation};
use super::parser::{ExprParser, Parsed};
use super::regex_methods::{Pattern, PatternMethod};
use super::value::Val;
use super::{functions, methods, time};

/// With a dot after them, these names are not fields.
const NAMESPACES: [&str; 8] = ["Array", "C", "Date", "JSON", "Math", "Number", "Object", "String"];
const STATEMENTS: [&str; 9] = ["const", "delete", "for", "if", "let", "return", "var", "void", "while"];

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
                let name = self.constant_key("the name after `__e`")?;
                return Ok(Node::Field((self.field)(&name)));
            }
            "new" => {
                let path = format!("new {}", self.lexer.name("`Date`")?);
                return self.function(&path, place);
            }
            _ if STATEMENTS.contains(&name) => {
                let cause = format!("`{name}` is not supported; read a field of that name as `__e.{name}`");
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
                    let value = std::env::var(self.constant_key("the name after `C.env`")?);
                    return Ok(Node::of(value.as_deref().map_or(Val::Undefined, Val::Str)));
                }
                "C.Lookup" => return self.lookup(place),
                "C.Mask.REDACTED" => return Ok(Node::of(Val::Str("REDACTED"))),
                "Math.PI" => return Ok(Node::of(Val::Number(std::f64::consts::PI))),
                _ => {}
            }
        }
        self.function(&path, place)
    }

    fn variable(&mut self, place: usize) -> Parsed {
        let name = self.constant_key("the name after `C.vars`")?;
        match self.environment.vars.get(&name) {
            Some(value) => Ok(Node::Constant(Constant::of_variable(value))),
            None => {
                Err(self.lexer.error(format!("there is no variable `{name}`; define it in `vars`"), place))
            }
        }
    }

    /// `C.Lookup(file, key_column).match(key, column)`.
    fn lookup(&mut self, place: usize) -> Parsed {
        let arguments = self.arguments("C.Lookup", 1..=2, place)?;
        let file = self.constant_text(&arguments[0], "a lookup file's name", place)?;
        let key = arguments.get(1).map(|key| self.constant_text(key, "the key column", place)).transpose()?;
        let table = self.environment.lookups.table(&file, &key.unwrap_or_default());
        let table = self.located(table, place)?;
        self.lexer.expect(".")?;
        let place = self.lexer.place();
        self.lexer.expect("match")?;
        let mut arguments = self.arguments("match", 1..=2, place)?;
        let column = arguments.split_off(1).pop().map(|column| {
            let name = self.constant_text(&column, "the column to return", place)?;
            self.located(table.position(&name), place)
        });
        self.apply(Operation::Lookup(table, column.transpose()?), arguments)
    }

    fn function(&mut self, path: &str, place: usize) -> Parsed {
        if path == "Date.now" {
            let none = self.arguments(path, 0..=0, place)?;
            return self.apply(Operation::Now, none);
        }
        if path == "JSON.parse" {
            let text = self.arguments(path, 1..=1, place)?;
            return self.apply(Operation::ParseJson, text);
        }
        let (counts, function) =
            functions::find(path).ok_or_else(|| self.unknown("function", path, place))?;
        let mut arguments = self.arguments(path, counts, place)?;
        match path {
            "new Date" if arguments.is_empty() => arguments.push(self.apply(Operation::Now, Vec::new())?),
            "C.Time.strftime" | "C.Time.strptime" => {
                let format = self.constant_text(&arguments[1], "a time format", place)?;
                let format =
                    self.located(time::translate_format(&format, path == "C.Time.strptime"), place)?;
                arguments[1] = Node::of(Val::Str(&format));
            }
            "C.Time.adjustTZ" => self.check_constants(&arguments[1..], time::check_zone, place)?,
            "C.Net.cidrMatch" => self.check_constants(&arguments[..1], functions::check_range, place)?,
            _ => {}
        }
        self.apply(Operation::Call(function), arguments)
    }

    pub fn method(&mut self, receiver: Node, name: &str, place: usize) -> Parsed {
        let mut ahead = self.lexer;
        let has_regex = ahead.eat("(") && ahead.peek() == "/";
        match PatternMethod::of_string(name) {
            Some(method) if has_regex || method.needs_regex() => {
                self.pattern_method(receiver, method, name, place)
            }
            _ => {
                let (counts, function) =
                    methods::find(name).ok_or_else(|| self.unknown("method", name, place))?;
                let mut operands = vec![receiver];
                operands.extend(self.arguments(name, counts, place)?);
                let known = Method::named(name).map(|method| Operation::Method(method, function));
                self.apply(known.unwrap_or(Operation::Call(function)), operands)
            }
        }
    }

    fn pattern_method(&mut self, receiver: Node, method: PatternMethod, name: &str, place: usize) -> Parsed {
        self.lexer.expect("(")?;
        let pattern_place = self.lexer.place();
        let regex = if self.lexer.peek() == "/" {
            self.regex()?
        } else {
            let source = self.expression()?;
            let source = self.constant_text(&source, "a regular expression", pattern_place)?;
            self.located(JsRegex::new(&source, ""), pattern_place)?
        };
        if name == "replaceAll" && !regex.is_global {
            return Err(self.lexer.error("`replaceAll` needs the flag `g`", pattern_place));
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
        let method = PatternMethod::of_regex(name).ok_or_else(|| {
            let uses = "`test`, `exec`, `match`, `search`, `replace`, `replaceAll` and `split`";
            self.lexer.error(format!("a regular expression works only with {uses}"), place)
        })?;
        let arguments = self.arguments(name, 1..=1, place)?;
        self.apply_pattern(method, regex, arguments)
    }

    /// A match is a plain array, so `.groups.name` right after one becomes the group's number.
    fn apply_pattern(&mut self, method: PatternMethod, regex: JsRegex, operands: Vec<Node>) -> Parsed {
        let (place, mut ahead) = (self.lexer.place(), self.lexer);
        let mut group = None;
        if method.gives_groups(&regex) && matches!(ahead.take(), "." | "?.") && ahead.eat("groups") {
            self.lexer = ahead;
            let name = self.constant_key("the name after `groups`")?;
            let number = regex.regex.capture_names().position(|known| known == Some(&name));
            group =
                Some(number.ok_or_else(|| self.lexer.error(format!("there is no group `{name}`"), place))?);
        } else if matches!(ahead.peek(), "index" | "input") && matches!(self.lexer.peek(), "." | "?.") {
            return Err(self.lexer.error("a match has no `index` or `input` here; use `search`", place));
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
        self.located(JsRegex::new(source, flags), place)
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
        Err(self.lexer.error(format!("`{name}` takes {wanted}, not {given}"), place))
    }

    fn check_constants(&self, arguments: &[Node], check: fn(&str) -> Parsed<()>, place: usize) -> Parsed<()> {
        let arena = Bump::new();
        let mut constants = arguments.iter().filter_map(Node::constant);
        self.located(constants.try_for_each(|constant| check(constant.value().to_str(&arena))), place)
    }

    fn constant_key(&mut self, what: &str) -> Parsed<String> {
        match self.accessor()? {
            Some((key, place)) => self.constant_text(&key, what, place),
            None => Err(self.lexer.unexpected(what)),
        }
    }

    pub fn constant_text(&self, node: &Node, what: &str, place: usize) -> Parsed<String> {
        let text = node.constant().and_then(|constant| constant.value().as_str()).map(str::to_owned);
        text.ok_or_else(|| self.lexer.error(format!("{what} must be a constant string"), place))
    }

    fn located<T>(&self, result: Parsed<T>, place: usize) -> Parsed<T> {
        result.map_err(|error| self.lexer.locate(error, place))
    }

    fn unknown(&self, kind: &str, name: &str, place: usize) -> CompileError {
        let cause =
            format!("the {kind} `{name}` is not supported (docs/expressions.md lists those that are)");
        self.lexer.error(cause, place)
    }
}
