//! Reads the words, punctuation and literals of an expression's text.

use super::error::CompileError;
use super::number;
use super::text::{is_space, take_char, take_escape};

/// Longer ones first, so that `==` is never read as two `=`.
const PUNCTUATION: [&str; 19] = [
    "===", "!==", ">>>", "...", "==", "!=", "<=", ">=", "&&", "||", "??", "?.", "**", "<<", ">>", "=>", "++",
    "--", "+=",
];

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$')
}

#[derive(Clone, Copy)]
pub struct Lexer<'t> {
    text: &'t str,
    rest: &'t str,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, rest: text }
    }

    /// Skips space and comments, and gives the offset of the next token.
    pub fn place(&mut self) -> usize {
        loop {
            self.rest = self.rest.trim_start_matches(is_space);
            if self.rest.starts_with("//") {
                self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after);
            } else if let Some((_, after)) =
                self.rest.strip_prefix("/*").and_then(|rest| rest.split_once("*/"))
            {
                self.rest = after;
            } else {
                return self.offset();
            }
        }
    }

    fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub fn locate(&self, error: CompileError, place: usize) -> CompileError {
        error.at(self.text, place)
    }

    pub fn error(&self, cause: impl Into<String>, place: usize) -> CompileError {
        self.locate(CompileError::new(cause), place)
    }

    /// The next word or punctuation, which is empty at the end.
    pub fn peek(&mut self) -> &'t str {
        self.place();
        let rest = self.rest;
        let word = rest.find(|c| !is_name_part(c)).unwrap_or(rest.len());
        let length = match rest.as_bytes() {
            _ if word > 0 => word,
            // `a?.5:1` is a conditional.
            [b'?', b'.', b'0'..=b'9', ..] => 1,
            _ => match PUNCTUATION.iter().find(|known| rest.starts_with(**known)) {
                Some(known) => known.len(),
                None => rest.chars().next().map_or(0, char::len_utf8),
            },
        };
        &rest[..length]
    }

    pub fn take(&mut self) -> &'t str {
        let token = self.peek();
        self.rest = &self.rest[token.len()..];
        token
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.take();
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Result<(), CompileError> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    pub fn unexpected(&mut self, wanted: &str) -> CompileError {
        let (found, place) = (self.peek(), self.offset());
        match found {
            "" => self.error(format!("expected {wanted}, but the expression ends"), place),
            "=" | "+=" | "++" | "--" => {
                self.error("an expression cannot assign (to compare, write `==`)", place).for_certain()
            }
            "=>" | "function" | "in" | "instanceof" | "..." => CompileError::beyond_the_subset(),
            _ => self.error(format!("expected {wanted}, but found `{found}`"), place),
        }
    }

    pub fn name(&mut self, wanted: &str) -> Result<&'t str, CompileError> {
        let is_name = self.peek().starts_with(|c: char| is_name_part(c) && !c.is_ascii_digit());
        if is_name { Ok(self.take()) } else { Err(self.unexpected(wanted)) }
    }

    /// Reads a number, if one is next.
    pub fn number(&mut self) -> Result<Option<f64>, CompileError> {
        let place = self.place();
        let length = match self.rest.as_bytes() {
            [b'0', b'0'..=b'9', ..] => {
                let cause = "a number cannot start with 0; put it in quotes or drop the zero";
                return Err(self.error(cause, place).for_certain());
            }
            [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..] => self.peek().len(),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number::decimal_prefix(self.rest).1,
            _ => return Ok(None),
        };
        let (digits, rest) = self.rest.split_at(length);
        let value = number::parse(digits);
        if value.is_nan() || rest.starts_with(is_name_part) {
            return Err(self.error("this is not a number; read such a field as `__e['name']`", place));
        }
        self.rest = rest;
        Ok(Some(value))
    }

    /// Reads up to the closing `quote` of the string opened at `start` or, in a template, up to a `${`.
    /// Gives the text, and whether the string is closed.
    pub fn string_part(&mut self, quote: char, start: usize) -> Result<(String, bool), CompileError> {
        let mut text = String::new();
        loop {
            let place = self.offset();
            match take_char(&mut self.rest) {
                None => return Err(self.error(format!("this string has no closing {quote}"), start)),
                Some(c) if c == quote => return Ok((text, true)),
                Some('$') if quote == '`' && self.rest.starts_with('{') => {
                    self.rest = &self.rest[1..];
                    return Ok((text, false));
                }
                Some('\\') if self.rest.starts_with('\n') => self.rest = &self.rest[1..],
                Some('\\') => {
                    let is_octal =
                        matches!(self.rest.as_bytes(), [b'1'..=b'7', ..] | [b'0', b'0'..=b'7', ..]);
                    let escaped = take_escape(&mut self.rest).filter(|_| !is_octal);
                    text.push(
                        escaped
                            .ok_or_else(|| self.error("bad escape; write a backslash as `\\\\`", place))?,
                    );
                }
                Some(c) => text.push(c),
            }
        }
    }

    /// Reads `/source/flags`, and gives the two.
    pub fn regex(&mut self) -> Result<(&'t str, &'t str), CompileError> {
        let place = self.place();
        let (source, after) = super::js_regex::split_literal(self.rest)
            .ok_or_else(|| self.error("this regular expression has no closing /", place))?;
        self.rest = after.trim_start_matches(is_name_part);
        Ok((source, &after[..after.len() - self.rest.len()]))
    }
}
