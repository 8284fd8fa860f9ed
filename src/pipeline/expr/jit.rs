//! The same regular expression as machine code, from PCRE2, which finds groups many times faster.
//!
//! PCRE2 backtracks, so it gets only short texts and a fixed number of steps. Past either, or where the system allows
//! no generated code, the linear engine gives the same answer.

use std::fmt::Write;

use memchr::memmem::Finder;
use regex::Regex;
use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::stand_in::StandIn;

/// A step may scan this far.
const LONGEST_TEXT: usize = 2048;
const STEPS: usize = 4000;

/// The texts that a pattern is compiled for. ASCII needs no decoding, and no check by PCRE2 that it is UTF-8.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alphabet {
    Ascii,
    Unicode,
}

impl Alphabet {
    /// `None` if the text is too long for PCRE2.
    #[inline]
    pub fn of(text: &[u8]) -> Option<Self> {
        (text.len() <= LONGEST_TEXT).then(|| if text.is_ascii() { Self::Ascii } else { Self::Unicode })
    }

    /// One code that is not ASCII stands for all the others.
    fn code(self, character: char) -> u32 {
        u32::from(character).min(if self == Self::Ascii { 0x80 } else { u32::MAX })
    }
}

/// A pattern for PCRE2.
#[derive(Debug)]
pub struct Native {
    pub regex: pcre2::bytes::Regex,
    /// What every match starts with, if anything. Searching for it is far quicker than trying each position.
    prefix: Option<Finder<'static>>,
    is_anchored: bool,
}

impl Native {
    /// Otherwise it tries each position, and the linear engine is quicker to say whether there is a match at all.
    pub fn knows_its_start(&self) -> bool {
        self.is_anchored || self.prefix.is_some()
    }

    /// The first position from `from` on at which a match may start.
    #[inline]
    pub fn first_candidate(&self, text: &[u8], from: usize) -> Option<usize> {
        self.prefix.as_ref().map_or(Some(from), |prefix| Some(from + prefix.find(&text[from..])?))
    }
}

/// `None` if the pattern has a part on which the two engines might differ.
pub fn compile(regex: &Regex, alphabet: Alphabet) -> Option<Native> {
    let tree = regex_syntax::parse(regex.as_str()).ok()?;
    let is_anchored = tree.properties().look_set_prefix().contains(Look::Start);
    // PCRE2's own search would start its count again at each position.
    let search = if is_anchored { "" } else { r"(?s:.*?)\K" };
    let out = format!(r"(*LIMIT_MATCH={STEPS})\G{search}");
    let mut writer = PatternWriter { alphabet, out, groups: 0, stand_ins: &[] };
    writer.write(&tree)?;
    let regex = pcre2::bytes::RegexBuilder::new()
        .utf(alphabet == Alphabet::Unicode)
        .jit(true)
        .build(&writer.out)
        .ok()?;
    let starts = Extractor::new().extract(&tree);
    let prefix = starts.longest_common_prefix().filter(|prefix| !prefix.is_empty() && !is_anchored);
    Some(Native { regex, prefix: prefix.map(|prefix| Finder::new(prefix).into_owned()), is_anchored })
}

/// Spells a pattern for PCRE2. Case and classes have been spelt out by now, so that no flag or table of its own has a say.
pub struct PatternWriter<'a> {
    pub alphabet: Alphabet,
    pub out: String,
    /// How many have been met.
    pub groups: u32,
    /// With any, PCRE2 is the only engine, and need not agree with the other.
    pub stand_ins: &'a [StandIn],
}

impl PatternWriter<'_> {
    pub fn write(&mut self, tree: &Hir) -> Option<()> {
        let (alphabet, is_alone, out) = (self.alphabet, !self.stand_ins.is_empty(), &mut self.out);
        match tree.kind() {
            HirKind::Empty => {}
            HirKind::Literal(bytes) => {
                let mut codes = str::from_utf8(&bytes.0).ok()?.chars().map(|c| alphabet.code(c));
                codes.try_for_each(|code| write!(out, r"\x{{{code:x}}}")).ok()?;
            }
            HirKind::Class(Class::Unicode(class)) if !class.ranges().is_empty() => {
                out.push('[');
                for range in class.ranges() {
                    let [first, last] = [range.start(), range.end()].map(|c| alphabet.code(c));
                    write!(out, r"\x{{{first:x}}}-\x{{{last:x}}}").ok()?;
                }
                out.push(']');
            }
            HirKind::Class(_) => is_alone.then(|| out.push_str("(?!)"))?,
            HirKind::Look(Look::Start) => out.push_str(r"\A"),
            HirKind::Look(Look::End) => out.push_str(r"\z"),
            HirKind::Look(Look::WordAscii) if !is_alone => out.push_str(r"\b"),
            HirKind::Look(look) => out.push_str(is_alone.then_some(match look {
                Look::StartCRLF => r"(?<![^\r\n])",
                Look::EndCRLF => r"(?![^\r\n])",
                Look::WordAscii => r"(?aW:\b)",
                _ => r"(?aW:\B)",
            })?),
            HirKind::Repetition(repetition) => {
                // The engines have different rules for a round that matches nothing.
                repetition.sub.properties().minimum_len().filter(|len| *len > 0 || is_alone)?;
                let is_one_character = match repetition.sub.kind() {
                    HirKind::Literal(bytes) => bytes.0.len() == 1,
                    kind => matches!(kind, HirKind::Class(Class::Unicode(_))),
                };
                out.push_str(if is_one_character { "" } else { "(?:" });
                self.write(&repetition.sub)?;
                self.out.push_str(if is_one_character { "" } else { ")" });
                let most = repetition.max.map(|most| most.to_string()).unwrap_or_default();
                write!(self.out, "{{{},{most}}}{}", repetition.min, if repetition.greedy { "" } else { "?" })
                    .ok()?;
            }
            HirKind::Capture(group) => {
                // A group that is repeated zero times has left the tree, and the later ones would take its number.
                self.groups += 1;
                let stand_in = StandIn::of(group, self.stand_ins);
                (self.groups == group.index)
                    .then(|| out.push_str(&stand_in.map_or("(".into(), StandIn::opening)))?;
                if !matches!(stand_in, Some(StandIn::Reference { .. })) {
                    self.write(&group.sub)?;
                }
                self.out.push(')');
            }
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.write(part))?,
            HirKind::Alternation(choices) => {
                for (index, choice) in choices.iter().enumerate() {
                    self.out.push_str(if index == 0 { "(?:" } else { "|" });
                    self.write(choice)?;
                }
                self.out.push(')');
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::expr::{Groups, Haystack, JsRegex, Matcher};

    fn random_pattern(random: &mut fastrand::Rng, depth: usize) -> String {
        let term = |_| {
            let atom = match random.usize(..if depth < 2 { 10 } else { 7 }) {
                0 => return ["^", "$", r"\b"][random.usize(..3)].to_owned(),
                1..7 => ["a", "B", "é", ".", r"\d", r"\w", r"\S", "[^a]", " "][random.usize(..9)].to_owned(),
                7 | 8 => format!("({})", random_pattern(random, depth + 1)),
                _ => {
                    format!("(?:{}|{})", random_pattern(random, depth + 1), random_pattern(random, depth + 1))
                }
            };
            atom + ["", "", "", "?", "*", "+", "*?", "+?", "{2}", "{0}"][random.usize(..10)]
        };
        (0..=depth % 2 + 1).map(term).collect()
    }

    #[test]
    fn both_engines_find_the_same_groups() {
        let (mut random, mut native) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..400 {
            let pattern =
                format!("/{}/{}", random_pattern(&mut random, 0), ["", "i", "s"][random.usize(..3)]);
            let matcher = Matcher::new(JsRegex::parse(&pattern).unwrap());
            let regex = &matcher.regex;
            for _ in 0..20 {
                let text: String = (0..random.usize(..10))
                    .map(|_| random.choice(['a', 'b', 'B', 'É', 'é', '1', ' ', '\n']).unwrap())
                    .collect();
                let from = text.floor_char_boundary(random.usize(..4));
                assert_eq!(matcher.is_match(text.as_bytes()), regex.is_match(&text), "{pattern} in {text:?}");
                let found = matcher.groups(Haystack::new(&text), from, |found| {
                    native += usize::from(matches!(found, Groups::Native(_)));
                    (0..regex.captures_len()).map(|group| found.get(group)).collect::<Vec<_>>()
                });
                let spans = |groups: regex::Captures| {
                    groups.iter().map(|group| group.map(|group| (group.start(), group.end()))).collect()
                };
                assert_eq!(
                    found,
                    regex.captures_at(&text, from).map(spans),
                    "{pattern} in {text:?} from {from}"
                );
            }
        }
        assert!(native > 1000, "{native}");
    }

    #[test]
    fn a_pattern_that_would_backtrack_at_length_goes_to_the_linear_engine() {
        let (regex, text) = (JsRegex::parse("(a|aa)+b|(c)").unwrap(), "a".repeat(200) + "c b");
        assert!(compile(&regex.regex, Alphabet::Ascii).unwrap().regex.is_match(text.as_bytes()).is_err());
        assert_eq!(
            Matcher::new(regex).groups(Haystack::new(&text), 0, |found| found.get(2)),
            Some(Some((200, 201)))
        );
    }
}
