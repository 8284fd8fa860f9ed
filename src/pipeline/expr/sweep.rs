//! Finds one match of a pattern after another in linear time.
//!
//! One search is linear, but it may read to the end of the text before it settles for a short match, as
//! `\w+@\w+|\d` does in a long number. The next search would read it all again. So a text with many matches is also
//! run through the pattern's automaton, which stops where an earlier search was in the same state and found no more.

use std::cell::RefCell;
use std::sync::OnceLock;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::meta::Regex;
use regex_automata::{Input, Span};
use thread_local::ThreadLocal;

/// Fewer searches, or a shorter text, cost little even if each reads it all.
const PLAIN_SEARCHES: usize = 32;
const PLAIN_BYTES: usize = 1024;
/// A state is noted this often.
const STRIDE_BYTES: usize = 64;

/// A pattern's engines for long texts. Most patterns never need them.
#[derive(Debug)]
pub struct Sweeper {
    pattern: String,
    regex: OnceLock<Regex>,
    automaton: OnceLock<Option<DFA>>,
    caches: ThreadLocal<RefCell<Cache>>,
}

impl Sweeper {
    pub fn new(regex: &regex::Regex) -> Self {
        let pattern = regex.as_str().to_owned();
        Self { pattern, regex: OnceLock::new(), automaton: OnceLock::new(), caches: ThreadLocal::new() }
    }

    /// Unlike the pattern's usual engines, it can search a part of a text and still see what surrounds that.
    pub fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| Regex::new(&self.pattern).expect("it has compiled with the same limits"))
    }

    fn automaton(&self) -> Option<&DFA> {
        let settings = DFA::config().skip_cache_capacity_check(true);
        self.automaton.get_or_init(|| DFA::builder().configure(settings).build(&self.pattern).ok()).as_ref()
    }
}

/// The searches of one text, each of which starts at or after the end of the last match.
#[derive(Default)]
pub struct Sweep {
    searches: usize,
    /// The places and states that searches have passed, since the cache was cleared that many times.
    passed: Option<(usize, foldhash::HashSet<(usize, LazyStateID)>)>,
}

impl Sweep {
    /// The part of `input` that its first match is in, if it has any. `None` if the whole is as good.
    #[inline]
    pub fn narrow<'t>(&mut self, sweeper: &Sweeper, input: &Input<'t>) -> Option<Input<'t>> {
        self.searches += 1;
        if self.searches <= PLAIN_SEARCHES || input.get_span().len() <= PLAIN_BYTES {
            return None;
        }
        let end = self.match_end(sweeper, input)?;
        Some(input.clone().span(Span { start: input.start(), end }))
    }

    #[cold]
    fn match_end(&mut self, sweeper: &Sweeper, input: &Input) -> Option<usize> {
        let automaton = sweeper.automaton()?;
        let cache = &mut *sweeper.caches.get_or(|| RefCell::new(automaton.create_cache())).borrow_mut();
        let (clearings, passed) = self.passed.get_or_insert_default();
        let (mut state, mut end) = (automaton.start_state_forward(cache, input).ok()?, None);
        for (at, byte) in (input.start()..).zip(&input.haystack()[input.get_range()]) {
            state = automaton.next_state(cache, state, *byte).ok()?;
            // A match shows one byte late.
            end = if state.is_match() { Some(at) } else { end };
            if std::mem::replace(clearings, cache.clear_count()) != *clearings {
                passed.clear();
            }
            if state.is_dead() || end.is_some() && at % STRIDE_BYTES == 0 && !passed.insert((at, state)) {
                // Half a character is no match, and the search must be free to go on from there.
                return end.filter(|end| input.is_char_boundary(*end));
            }
        }
        // The last match may end with the text.
        let last = match input.haystack().get(input.end()) {
            Some(byte) => automaton.next_state(cache, state, *byte),
            None => automaton.next_eoi_state(cache, state),
        };
        end.filter(|end| last.is_ok_and(|last| !last.is_match()) && input.is_char_boundary(*end))
    }
}

#[cfg(test)]
mod tests {
    use regex_automata::util::iter::Searcher;

    use super::*;
    use crate::pipeline::expr::JsRegex;

    #[test]
    fn it_finds_what_plain_searches_find() {
        let mut random = fastrand::Rng::with_seed(1);
        for pattern in [r"\w+@\w+|\d", "a.*@|1", "1(.*@)?", "a*", r"\b|é+$", "[^@]*?1|a", r"/^.|a\B/m"] {
            let regex = JsRegex::parse(pattern).unwrap().regex;
            let sweeper = Sweeper::new(&regex);
            for rarity in [10, 300, 5000] {
                let character = |_| match random.usize(..rarity) {
                    0 => random.choice(['@', ' ', '\n', 'é']).unwrap(),
                    _ => random.choice(['a', '1']).unwrap(),
                };
                let (text, mut sweep): (String, _) = ((0..2000).map(character).collect(), Sweep::default());
                let found = Searcher::new(Input::new(&text)).into_matches_iter(|input| {
                    Ok(sweeper.regex().search(sweep.narrow(&sweeper, input).as_ref().unwrap_or(input)))
                });
                let found = found.infallible().map(|found| found.range());
                assert!(found.eq(regex.find_iter(&text).map(|found| found.range())), "{pattern} in {text}");
            }
        }
    }
}
