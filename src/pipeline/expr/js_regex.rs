//! JavaScript's regular expressions, translated for an engine that runs in linear time.

use super::backtracker::Backtracker;
use super::error::CompileError;
use super::stand_in::StandIn;
use super::text::{take_char, take_escape};

const DIGIT: &str = "0-9";
const WORD: &str = "0-9A-Za-z_";
const SPACE: &str = r"\t-\r \xA0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF";
const ANYTHING: &str = r"\x00-\x{10FFFF}";
const LINE_BREAK: &str = r"\n\r\u2028\u2029";

#[derive(Debug)]
pub struct JsRegex {
    /// Beside a `backtracker`, it only shows where that cannot match.
    pub regex: regex::Regex,
    pub backtracker: Option<Box<Backtracker>>,
    /// By group, from the whole match on. Several groups may share one.
    pub names: Vec<Option<String>>,
    pub is_global: bool,
}

impl JsRegex {
    /// Reads `/source/flags`, or a bare pattern.
    pub fn parse(text: &str) -> Result<Self, CompileError> {
        let is_flags = |flags: &str| flags.chars().all(|flag| "dgimsuvy".contains(flag));
        let literal = text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/'));
        let (source, flags) = literal.filter(|(_, flags)| is_flags(flags)).unwrap_or((text, ""));
        Self::new(source, flags)
    }

    pub(super) fn new(source: &str, flags: &str) -> Result<Self, CompileError> {
        if let Some(flag) = flags.chars().find(|&flag| !"gimsu".contains(flag)) {
            return Err(CompileError::new(format!(
                "the flag `{flag}` is not supported; use g, i, m, s or u"
            )));
        }
        let mut translator =
            Translator { rest: source, flags, out: String::new(), names: vec![None], stand_ins: Vec::new() };
        while !translator.rest.is_empty() {
            let place = source.len() - translator.rest.len();
            translator.term().map_err(|cause| CompileError::new(cause).at(source, place))?;
        }
        let Translator { out, names, stand_ins, .. } = translator;
        let shared_flags: String = "im".chars().filter(|flag| flags.contains(*flag)).collect();
        let (mut pattern, mut backtracker) = (format!("(?R{shared_flags}){out}"), None);
        if !stand_ins.is_empty() {
            let tree = regex_syntax::parse(&pattern).map_err(refusal)?;
            let (own, wider) = Backtracker::new(tree, &stand_ins).map_err(refusal)?;
            (pattern, backtracker) = (wider.to_string(), Some(Box::new(own)));
        }
        let regex = regex::Regex::new(&pattern).map_err(refusal)?;
        Ok(Self { regex, backtracker, names, is_global: flags.contains('g') })
    }
}

fn refusal(error: impl ToString) -> CompileError {
    // The lines before the last quote the translation, which the user never wrote.
    let message = error.to_string();
    let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
    CompileError::new(format!("bad regular expression: {cause}"))
}

/// Splits `/source/rest` at the slash that ends the literal.
pub(super) fn split_literal(text: &str) -> Option<(&str, &str)> {
    let body = text.strip_prefix('/')?;
    let (mut rest, mut is_in_class) = (body, false);
    loop {
        match take_char(&mut rest)? {
            '\\' => _ = take_char(&mut rest)?,
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            '/' if !is_in_class => return Some((&body[..body.len() - rest.len() - 1], rest)),
            _ => {}
        }
    }
}

type Translated<T = ()> = Result<T, &'static str>;

enum Atom {
    Char(char),
    /// In the engine's syntax, valid inside a class and outside.
    Set(String),
}

fn set(ranges: &str, is_negated: bool) -> Atom {
    Atom::Set(format!("[{}{ranges}]", if is_negated { "^" } else { "" }))
}

struct Translator<'t> {
    rest: &'t str,
    flags: &'t str,
    out: String,
    names: Vec<Option<String>>,
    stand_ins: Vec<StandIn>,
}

impl Translator<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn copy(&mut self, length: usize) {
        self.out.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
    }

    fn push(&mut self, atom: &Atom) {
        match atom {
            Atom::Char(c) => self.out.push_str(&regex::escape(c.encode_utf8(&mut [0; 4]))),
            Atom::Set(set) => self.out.push_str(set),
        }
    }

    fn term(&mut self) -> Translated {
        if let Some(length) = quantifier_length(self.rest) {
            self.copy(length);
            self.copy(usize::from(self.rest.starts_with('?')));
            return match quantifier_length(self.rest) {
                Some(_) => Err("a repetition cannot be repeated, and possessive ones are not supported"),
                None => Ok(()),
            };
        }
        match self.rest.as_bytes() {
            _ if let Some((look, length)) = StandIn::look_at(self.rest) => {
                self.rest = &self.rest[length..];
                self.open_stand_in(look);
            }
            [b'\\', b'1'..=b'9', ..] => {
                let digits = self.rest[1..].bytes().take_while(u8::is_ascii_digit).count();
                let group = self.rest[1..=digits].parse().ok();
                self.rest = &self.rest[1 + digits..];
                self.refer_to(group)?;
            }
            _ if self.eat(r"\k<") => {
                let name = Some(self.name()?);
                self.refer_to(self.names.iter().position(|known| *known == name))?;
            }
            _ if self.eat("(?<") || self.eat("(?P<") => {
                let name = self.name()?;
                self.names.push(Some(name));
                self.out.push('(');
            }
            [b'(', b'?', ..] => self.copy(2),
            [b'(', ..] => {
                self.names.push(None);
                self.copy(1);
            }
            [b')' | b'|' | b'^' | b'$', ..] => self.copy(1),
            _ if self.eat(r"\b") => self.out.push_str(r"(?-u:\b)"),
            _ if self.eat(r"\B") => self.out.push_str(r"(?-u:\B)"),
            _ if self.eat("[]") => self.push(&set(ANYTHING, true)),
            _ if self.eat("[^]") || (self.flags.contains('s') && self.eat(".")) => {
                self.push(&set(ANYTHING, false))
            }
            _ if self.eat(".") => self.push(&set(LINE_BREAK, true)),
            [b'[', ..] => self.class()?,
            _ => self.atom().map(|atom| self.push(&atom))?,
        }
        Ok(())
    }

    fn name(&mut self) -> Translated<String> {
        let name;
        (name, self.rest) = self.rest.split_once('>').ok_or("the group's name has no closing >")?;
        Ok(name.to_owned())
    }

    fn open_stand_in(&mut self, stand_in: StandIn) {
        self.out += &format!("(?<{}>", StandIn::name(self.stand_ins.len()));
        self.stand_ins.push(stand_in);
    }

    fn refer_to(&mut self, group: Option<usize>) -> Translated {
        let group = group.filter(|group| *group < self.names.len()).ok_or("no such group comes before it")?;
        self.open_stand_in(StandIn::Reference { group, ignores_case: self.flags.contains('i') });
        self.out += &format!("[{ANYTHING}]*)");
        Ok(())
    }

    fn class(&mut self) -> Translated {
        self.copy(if self.rest.starts_with("[^") { 2 } else { 1 });
        while !self.rest.starts_with(']') {
            let first = self.atom()?;
            self.push(&first);
            if !self.rest.starts_with("-]") && self.eat("-") {
                let last = self.atom()?;
                // Beside a set, as in `[\w-.]`, a hyphen stands for itself.
                self.out.push_str(if matches!((&first, &last), (Atom::Char(_), Atom::Char(_))) {
                    "-"
                } else {
                    r"\-"
                });
                self.push(&last);
            }
        }
        self.copy(1);
        Ok(())
    }

    fn atom(&mut self) -> Translated<Atom> {
        if !self.eat("\\") {
            return take_char(&mut self.rest).map(Atom::Char).ok_or("the class has no closing ]");
        }
        let start = self.rest;
        let letter = take_char(&mut self.rest).ok_or("the pattern ends in a backslash")?;
        Ok(match (letter, self.rest.as_bytes()) {
            ('d' | 'D', _) => set(DIGIT, letter == 'D'),
            ('w' | 'W', _) => set(WORD, letter == 'W'),
            ('s' | 'S', _) => set(SPACE, letter == 'S'),
            ('p' | 'P', [b'{', ..]) if self.flags.contains('u') => {
                let (property, rest) = self.rest.split_once('}').ok_or("the property has no closing }")?;
                self.rest = rest;
                Atom::Set(format!("\\{letter}{property}}}"))
            }
            ('c', &[control, ..]) if control.is_ascii_alphabetic() => {
                self.rest = &self.rest[1..];
                Atom::Char(char::from(control % 32))
            }
            ('1'..='9', _) | ('0', [b'0'..=b'9', ..]) => {
                return Err("octal escapes are not supported; use \\x");
            }
            _ => {
                self.rest = start;
                Atom::Char(
                    take_escape(&mut self.rest).ok_or("\\x takes two hexadecimal digits, and \\u four")?,
                )
            }
        })
    }
}

/// The length of the `*`, `+`, `?` or `{2,5}` that `text` starts with. Any other brace stands for itself.
fn quantifier_length(text: &str) -> Option<usize> {
    if text.starts_with(['*', '+', '?']) {
        return Some(1);
    }
    let (counts, _) = text.strip_prefix('{')?.split_once('}')?;
    let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
    let is_count = !least.is_empty() && least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit());
    is_count.then_some(counts.len() + 2)
}
