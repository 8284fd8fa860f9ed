//! The methods that take a regular expression, and replacement text.

use std::ops::{Range, RangeInclusive};

use regex_automata::{Anchored, Input};

use super::arguments::Arguments;
use super::js_regex::JsRegex;
use super::matcher::{Haystack, Matcher};
use super::sweep::{Sweep, Sweeper};
use super::text::{self, MAX_STRING_BYTES, StringBuilder};
use super::value::{Val, list};
use super::{failure, number};

/// The most that a replacement may come to over all its matches, before its references are filled in.
const MAX_TEMPLATE_BYTES: usize = 4 * MAX_STRING_BYTES;

#[derive(Clone, Copy, Debug)]
pub enum PatternMethod {
    Test,
    Exec,
    Match,
    Search,
    Replace,
    Split,
}

impl PatternMethod {
    pub fn of_regex(name: &str) -> Option<Self> {
        match name {
            "test" => Some(Self::Test),
            "exec" => Some(Self::Exec),
            _ => None,
        }
    }

    pub fn of_string(name: &str) -> Option<Self> {
        match name {
            "match" => Some(Self::Match),
            "search" => Some(Self::Search),
            "replace" | "replaceAll" => Some(Self::Replace),
            "split" => Some(Self::Split),
            _ => None,
        }
    }

    /// Whether a string argument is a pattern too, rather than plain text.
    pub fn needs_regex(self) -> bool {
        matches!(self, Self::Match | Self::Search)
    }

    pub fn gives_groups(self, regex: &JsRegex) -> bool {
        matches!((self, regex.is_global), (Self::Exec, _) | (Self::Match, false))
    }

    pub fn argument_counts(self) -> RangeInclusive<usize> {
        match self {
            Self::Replace => 2..=2,
            Self::Split => 1..=2,
            _ => 1..=1,
        }
    }
}

#[derive(Debug)]
pub struct Pattern {
    pub matcher: Matcher,
    pub sweeper: Sweeper,
    pub is_global: bool,
}

impl Pattern {
    pub fn new(regex: JsRegex) -> Self {
        Self { sweeper: Sweeper::new(&regex.regex), is_global: regex.is_global, matcher: Matcher::new(regex) }
    }

    pub fn backtracks(&self) -> bool {
        self.matcher.backtracker.is_some()
    }

    /// A search that has given up leaves no result, where half of one might pass for the whole.
    pub(super) fn call<'a>(&self, method: PatternMethod, arguments: Arguments<'a>) -> Option<Val<'a>> {
        let before = self.backtracks().then(failure::count);
        self.apply(method, arguments).filter(|_| before.is_none_or(|before| before == failure::count()))
    }

    fn apply<'a>(&self, method: PatternMethod, arguments: Arguments<'a>) -> Option<Val<'a>> {
        let arena = arguments.arena;
        let is_method_of_regex = matches!(method, PatternMethod::Test | PatternMethod::Exec);
        let subject = if is_method_of_regex { arguments.text(0) } else { arguments.string() }?;
        match method {
            PatternMethod::Test => Some(Val::Bool(self.matcher.is_match(subject.as_bytes()))),
            PatternMethod::Search => {
                Some(position(subject, self.matches(subject).next().map(|found| found.start)))
            }
            PatternMethod::Match if self.is_global => {
                let all = list(self.matches(subject).map(|found| Val::Str(&subject[found])), arena)?;
                Some(if all.is_empty() { Val::Null } else { Val::Array(all) })
            }
            PatternMethod::Match | PatternMethod::Exec => {
                Some(self.first_groups(subject, arena).map_or(Val::Null, Val::Array))
            }
            PatternMethod::Replace => {
                let limit = if self.is_global { usize::MAX } else { 1 };
                replace(subject, self.matches(subject).take(limit), arguments.text(1)?, Some(self), arena)
            }
            PatternMethod::Split => self.split(subject, arguments),
        }
    }

    /// Unlike the engine's own iterator, and like JavaScript, finds an empty match right after another.
    pub fn matches(&self, subject: &str) -> impl Iterator<Item = Range<usize>> {
        let (mut from, mut sweep) = (Some(0), Sweep::default());
        let haystack = self.backtracks().then(|| Haystack::new(subject));
        std::iter::from_fn(move || {
            let found = if let Some(haystack) = haystack {
                self.matcher
                    .groups(haystack, from.take()?, |groups| groups.get(0))?
                    .map(|(start, end)| start..end)?
            } else if let Some(narrow) = sweep.narrow(&self.sweeper, &Input::new(subject).range(from?..)) {
                self.sweeper.regex().search(&narrow)?.range()
            } else {
                self.matcher.regex.find_at(subject, from?)?.range()
            };
            let next_char = || subject[found.end..].chars().next().map(|c| found.end + c.len_utf8());
            from = if found.is_empty() { next_char() } else { Some(found.end) };
            Some(found)
        })
    }

    /// The first match, and its groups.
    fn first_groups<'a>(&self, subject: &'a str, arena: &'a bumpalo::Bump) -> Option<&'a [Val<'a>]> {
        self.matcher.groups(Haystack::new(subject), 0, |groups| {
            &*arena.alloc_slice_fill_with(self.matcher.names.len(), |number| {
                groups.get(number).map_or(Val::Undefined, |(start, end)| Val::Str(&subject[start..end]))
            })
        })
    }

    /// Those of a match that has been found, without the match itself.
    fn groups_of<'a>(
        &self,
        subject: &'a str,
        found: &Range<usize>,
        arena: &'a bumpalo::Bump,
    ) -> Option<&'a [Val<'a>]> {
        self.with_groups(subject, found, |group| {
            let value = |index: usize| group(index + 1).map_or(Val::Undefined, Val::Str);
            &*arena.alloc_slice_fill_with(self.matcher.names.len() - 1, value)
        })
    }

    /// Lends the groups of a match that has been found. A long text is not read again past that match.
    pub fn with_groups<'a, T>(
        &self,
        subject: &'a str,
        found: &Range<usize>,
        read: impl FnOnce(&dyn Fn(usize) -> Option<&'a str>) -> T,
    ) -> Option<T> {
        let haystack = Haystack::new(subject);
        if haystack.is_short() || self.backtracks() {
            return self.matcher.groups(haystack, found.start, |groups| {
                read(&|number| groups.get(number).map(|(start, end)| &subject[start..end]))
            });
        }
        let (regex, input) = (self.sweeper.regex(), Input::new(subject).span(found.clone()));
        let mut groups = regex.create_captures();
        regex.search_captures(&input.anchored(Anchored::Yes), &mut groups);
        Some(read(&|number| groups.get_group(number).map(|group| &subject[group.range()])))
    }

    /// The group that the text after a `$` names, if any, and the length of that reference.
    fn reference(&self, text: &str) -> Option<(Option<usize>, usize)> {
        let names = &self.matcher.names;
        let name = text.strip_prefix('<').and_then(|rest| Some(rest.split_at(rest.find(['>', '$'])?)));
        if let Some((name, _)) = name.filter(|(_, after)| after.starts_with('>')) {
            let number = names.iter().position(|known| known.as_deref() == Some(name));
            return names.iter().flatten().next().map(|_| (number, name.len() + 2));
        }
        [2, 1].into_iter().find_map(|length| {
            let number = text.get(..length).filter(|digits| !digits.starts_with('+'))?.parse().ok()?;
            (1..names.len()).contains(&number).then_some((Some(number), length))
        })
    }

    fn split<'a>(&self, subject: &'a str, arguments: Arguments<'a>) -> Option<Val<'a>> {
        let arena = arguments.arena;
        if subject.is_empty() && self.matcher.is_match(b"") {
            return Some(Val::Array(&[]));
        }
        let mut start = 0;
        let separators = self.matches(subject).take_while(|found| found.start < subject.len());
        let pieces = separators.map(Some).chain([None]).filter_map(|separator| {
            let Some(found) = separator else { return Some((&subject[start..], &[][..])) };
            if found.end == start {
                return None;
            }
            let groups =
                if self.matcher.names.len() > 1 { self.groups_of(subject, &found, arena)? } else { &[] };
            Some((&subject[std::mem::replace(&mut start, found.end)..found.start], groups))
        });
        let items =
            pieces.flat_map(|(piece, groups)| [Val::Str(piece)].into_iter().chain(groups.iter().copied()));
        list(items.take(split_limit(arguments.optional(1))), arena).map(Val::Array)
    }
}

/// Puts `replacement`, with its `$` references filled in, in the place of each of `matches`.
pub fn replace<'a>(
    subject: &'a str,
    matches: impl Iterator<Item = Range<usize>>,
    replacement: &str,
    pattern: Option<&Pattern>,
    arena: &'a bumpalo::Bump,
) -> Option<Val<'a>> {
    let mut matches = matches.peekable();
    if matches.peek().is_none() {
        return Some(Val::Str(subject));
    }
    let (mut out, mut copied) = (StringBuilder::new(subject.len() + replacement.len(), arena), 0);
    for (count, found) in matches.enumerate() {
        out.push(&subject[copied..found.start]);
        let mut rest = replacement;
        while let Some((plain, after)) = rest.split_once('$') {
            let (filling, length) = expand(after, subject, &found, pattern).unwrap_or(("$", 0));
            out.push(plain);
            out.push(filling);
            rest = &after[length..];
        }
        out.push(rest);
        if out.has_overflowed() || count * replacement.len() > MAX_TEMPLATE_BYTES {
            return None;
        }
        copied = found.end;
    }
    out.push(&subject[copied..]);
    out.finish().map(Val::Str)
}

/// What the `reference` after a `$` stands for, and its length.
fn expand<'a>(
    reference: &str,
    subject: &'a str,
    found: &Range<usize>,
    pattern: Option<&Pattern>,
) -> Option<(&'a str, usize)> {
    Some(match reference.as_bytes().first()? {
        b'$' => ("$", 1),
        b'&' => (&subject[found.clone()], 1),
        b'`' => (&subject[..found.start], 1),
        b'\'' => (&subject[found.end..], 1),
        _ => {
            let (number, length) = pattern?.reference(reference)?;
            (pattern?.with_groups(subject, found, |group| group(number?))?.unwrap_or(""), length)
        }
    })
}

/// A byte offset in `subject` as the result of a search.
pub fn position(subject: &str, offset: Option<usize>) -> Val<'static> {
    found_at(offset.map(|offset| text::length(&subject[..offset])))
}

pub fn found_at(index: Option<usize>) -> Val<'static> {
    Val::Number(index.map_or(-1.0, |index| index as f64))
}

pub fn split_limit(limit: Option<Val<'_>>) -> usize {
    limit.map_or(usize::MAX, |limit| number::to_int32(limit.to_number()) as u32 as usize)
}
