//! One rule of a mask, and what its pattern shows about where it needs to be tried.

use std::ops::Range;

use anyhow::{Context, Result};
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::iter::Searcher;
use regex_automata::{Anchored, Input};
use regex_syntax::hir::{Class, Hir, HirKind, Look, LookSet};

use super::runs::RunFilter;
use crate::config::{self, MaskRule};
use crate::event::Event;
use crate::flow::Fingerprint;
use crate::limits;
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Expr, JsRegex, Pattern, Sweep, Val, failure};
use crate::pipeline::field_name::Name;

/// `g0` to `g9`.
const GROUPS: usize = 10;
/// A class this small, such as a letter in either case, is as good as a literal.
const LITERAL_CLASS_CHARS: usize = 4;
/// A larger class than this, such as `.` or `\S`, fits nearly any text.
const NARROW_CLASS_CHARS: usize = 100;

pub struct Rule {
    pub fingerprint: Fingerprint,
    /// Of its pattern and replacement alone, so that a change of `fields` hashes nothing twice.
    substitution: Fingerprint,
    pub pattern: Pattern,
    /// If the pattern backtracks, these two only show where it cannot match.
    pub regex: Regex,
    pub tree: Hir,
    runs: Option<RunFilter>,
    replacement: Expr,
    /// The same on QuickJS, which tells a replacement that throws from one that gives `undefined`.
    strict_replacement: Option<Expr>,
    /// `undefined` leaves the match as it is.
    is_plain: bool,
    groups: [Name; GROUPS],
    /// Its replacement depends on the event's fields, and without them may keep the secret.
    pub reads_fields: bool,
    /// It may match a value although it matches nothing in the record as a whole.
    pub needs_values: bool,
    /// Every match is at the start of the text, or every match is at its end.
    pub is_anchored: bool,
    /// Every match is both.
    pub is_whole_value: bool,
    /// It says what a secret looks like, unlike `.+`, which leaves the choice to `fields`.
    pub is_distinctive: bool,
    /// It spells letters or punctuation, and so may mean a name together with its value.
    pub may_span: bool,
    /// It spells a quote or a tag.
    pub has_markup: bool,
    /// It spells what stands between two values of JSON, CSV or XML.
    pub has_separator: bool,
    /// It spells a JSON name with its colon.
    pub has_json_name: bool,
}

impl Rule {
    pub fn new(compiler: &mut Compiler, given: &MaskRule, mask: &config::Mask) -> Result<Self> {
        let pattern = Pattern::new(JsRegex::parse(&given.regex)?);
        let tree = regex_syntax::parse(pattern.matcher.regex.as_str())?;
        let (mut spelt, mut has_narrow_class) = (String::new(), false);
        let spelling = pattern.matcher.backtracker.as_ref().map_or(&tree, |own| &own.with_surroundings);
        survey(spelling, &mut spelt, &mut has_narrow_class);
        let anchors = |looks: LookSet| {
            looks.iter().any(|look| !matches!(look, Look::WordAscii | Look::WordAsciiNegate))
        };
        let properties = tree.properties();
        let [at_start, at_end] = [properties.look_set_prefix(), properties.look_set_suffix()].map(anchors);
        let shortest = spelling.properties().minimum_len().unwrap_or_default();
        let is_shape = shortest > 1 && !at_start && !at_end && (has_narrow_class || !spelt.is_empty());
        let has_json_name = spelt.contains('"') && spelt.contains(':');
        let groups: [Name; GROUPS] = std::array::from_fn(|group| compiler.name(&format!("g{group}")));
        let (replacement, read) = compiler.expr_and_names(&given.replace).context("`replace`")?;
        Ok(Self {
            fingerprint: Fingerprint::of(&serde_json::json!([
                "mask",
                given.regex,
                given.replace,
                mask.fields,
                mask.raw
            ])),
            substitution: Fingerprint::of(&serde_json::json!(["mask", given.regex, given.replace])),
            regex: Regex::builder().build_from_hir(&tree)?,
            reads_fields: read.iter().any(|name| !groups.contains(name) && !name.is_supplied()),
            strict_replacement: match replacement.constant_value() {
                None => compiler.strict_expr(&given.replace).ok(),
                Some(_) => None,
            },
            is_plain: mask.plain,
            replacement,
            groups,
            needs_values: pattern.backtracks()
                || anchors(properties.look_set())
                || shortest == 0
                || has_json_name,
            is_anchored: at_start || at_end,
            is_whole_value: at_start && at_end,
            is_distinctive: spelt.contains(char::is_alphabetic) && shortest > 1 || is_shape,
            may_span: spelt.contains(|c: char| c.is_alphabetic() || "\":,<>".contains(c)),
            has_markup: spelt.contains(['"', '<', '>']),
            has_separator: spelt.contains([',', '[', '{', '>']),
            has_json_name,
            runs: RunFilter::new(&tree),
            pattern,
            tree,
        })
    }

    /// Whether a search skips most of a text.
    pub fn is_quick(&self) -> bool {
        self.runs.is_some() || self.regex.is_accelerated()
    }

    /// The stretches of a text that may hold a match.
    fn candidates<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Input<'a>> {
        let next = move |from: usize| self.runs.as_ref()?.next(text.as_bytes(), from);
        let mut run = if self.runs.is_some() { next(0) } else { Some(0..text.len()) };
        std::iter::from_fn(move || {
            let span = run.take()?;
            run = next(span.end);
            Some(Input::new(text).span(span))
        })
    }

    /// The next of a text's matches.
    fn next(&self, cache: &mut Cache, searcher: &mut Searcher, sweep: &mut Sweep) -> Option<Range<usize>> {
        let found = searcher.advance(|input| {
            Ok(self
                .regex
                .search_with(cache, sweep.narrow(&self.pattern.sweeper, input).as_ref().unwrap_or(input)))
        });
        found.map(|found| found.range())
    }

    pub fn may_change_name(&self, cache: &mut Cache, name: &str) -> bool {
        if self.pattern.backtracks() {
            return self.pattern.matches(name).any(|found| counts_in_name(name, &found));
        }
        let (mut searcher, mut sweep) = (Searcher::new(Input::new(name)), Sweep::default());
        std::iter::from_fn(|| self.next(cache, &mut searcher, &mut sweep))
            .any(|found| counts_in_name(name, &found))
    }

    pub fn first(&self, cache: &mut Cache, text: &str) -> Option<Range<usize>> {
        if self.pattern.backtracks() {
            return self.pattern.matches(text).next();
        }
        self.candidates(text)
            .find_map(|input| self.regex.search_with(cache, &input))
            .map(|found| found.range())
    }
}

/// Gathers the characters that the pattern spells out.
fn survey(tree: &Hir, spelt: &mut String, has_narrow_class: &mut bool) {
    match tree.kind() {
        HirKind::Literal(literal) => spelt.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let size: usize = class.iter().map(|range| range.len()).sum();
            *has_narrow_class |= size <= NARROW_CLASS_CHARS;
            if size <= LITERAL_CLASS_CHARS {
                spelt.extend(class.iter().flat_map(|range| range.start()..=range.end()));
            }
        }
        kind => kind.subs().iter().for_each(|part| survey(part, spelt, has_narrow_class)),
    }
}

/// A short match that is only part of a name, such as the digits of `sha256`, leaves the name alone.
pub fn counts_in_name(name: &str, found: &Range<usize>) -> bool {
    found.len() >= name.len().min(4)
}

/// A rule at work on one event, with this worker's own cache.
pub struct Search<'a, 'e> {
    pub rule: &'a Rule,
    pub cache: &'a mut Cache,
    pub editor: &'a mut Editor<'e>,
    pub event: &'a Event,
}

impl Search<'_, '_> {
    pub fn first(&mut self, text: &str) -> Option<Range<usize>> {
        self.rule.first(self.cache, text)
    }

    /// Visits every match, whatever the pattern's flags: a second secret is as secret as the first.
    pub fn each(&mut self, text: &str, mut visit: impl FnMut(&mut Self, Range<usize>)) {
        let pattern = &self.rule.pattern;
        if pattern.backtracks() {
            return pattern.matches(text).for_each(|found| visit(self, found));
        }
        for mut searcher in self.rule.candidates(text).map(Searcher::new) {
            let mut sweep = Sweep::default();
            while let Some(found) = self.rule.next(self.cache, &mut searcher, &mut sweep) {
                visit(self, found);
            }
        }
    }

    /// Replaces `out` with what stands in for a match in `text`. In a replay, what the rule has made stands for itself.
    pub fn replace(&mut self, text: &str, found: Range<usize>, out: &mut String) {
        let Rule { pattern, regex, groups, substitution, .. } = self.rule;
        let passed = self.editor.passed;
        out.clear();
        if self.editor.is_overspent() {
            return;
        }
        if !passed.is_empty() && substitution.has_made(passed, text.as_bytes(), found.clone()) {
            return out.push_str(&text[found]);
        }
        let mut locals = groups.map(|name| (name, Val::Undefined));
        locals[0].1 = Val::Str(&text[found.clone()]);
        if pattern.backtracks() {
            pattern.with_groups(text, &found, |group| {
                for (number, (_, local)) in locals.iter_mut().enumerate().take(pattern.matcher.names.len()) {
                    *local = group(number).map_or(Val::Undefined, Val::Str);
                }
            });
        } else if regex.captures_len() > 1 {
            let mut slots = [None; 2 * GROUPS];
            regex.search_slots_with(
                self.cache,
                &Input::new(text).span(found.clone()).anchored(Anchored::Yes),
                &mut slots,
            );
            for ((_, local), group) in locals.iter_mut().zip(slots.as_chunks().0) {
                if let [Some(start), Some(end)] = group {
                    *local = Val::Str(&text[start.get()..end.get()]);
                }
            }
        }
        self.evaluate(&locals, out);
        // A step that has met a limit of its own gives `undefined`, for which a test may keep the secret.
        match self.editor.cache.arena.allocated_bytes() {
            ..=limits::CHUNK_BYTES => self.editor.spend(out.len()),
            taken @ ..=limits::REPLACEMENT_BYTES => self.editor.spend(out.len() + taken),
            _ => self.editor.spend_all(),
        }
        let (made, replacements) =
            (substitution.of_replacement(out.as_bytes()), &mut self.editor.cache.replacements);
        if *out != text[found] && replacements.last() != Some(&made) {
            replacements.push(made);
        }
    }

    /// A replacement that fails hides its match all the same, since the event becomes a dead letter.
    fn evaluate(&mut self, locals: &[(Name, Val)], out: &mut String) {
        let Rule { replacement, strict_replacement, is_plain, .. } = self.rule;
        let before = failure::count();
        self.editor.evaluate_again(self.event, |evaluator| {
            let mut result = evaluator.eval_with(replacement, locals);
            if matches!(result, Val::Undefined) {
                strict_replacement.iter().for_each(|strict| _ = evaluator.eval_with(strict, locals));
                result = if *is_plain { locals[0].1 } else { result };
            }
            out.push_str(result.to_str(evaluator.tree.arena));
        });
        if failure::count() > before {
            self.editor.cache.failed_replacement = failure::take_since(before).into_iter().next();
            "REDACTED".clone_into(out);
        }
    }
}
