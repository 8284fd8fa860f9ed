//! Patterns with look-around or back-references, which only PCRE2 can run.
//!
//! The linear engine's parser reads them all the same, with a named group standing for each such part. So classes and
//! case mean what they do in every other pattern.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use pcre2::bytes::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind, Repetition};
use thread_local::ThreadLocal;

use super::failure;
use super::groups::Groups;
use super::jit::{Alphabet, PatternWriter};
use super::stand_in::StandIn;
use crate::limits;

/// One call tries this many places, so that the clock is read often enough.
const WINDOW: usize = 256;
/// A call that takes less is free, so that a long text alone never uses up an event's time.
const FREE_TIME: Duration = Duration::from_micros(250);
const STACK_BYTES: usize = 8 << 20;

#[derive(Debug)]
pub struct Backtracker {
    /// By alphabet.
    regexes: [Regex; 2],
    groups: ThreadLocal<RefCell<[CaptureLocations; 2]>>,
    /// With the insides of each look-around as if they were part of the match.
    pub with_surroundings: Hir,
}

impl Backtracker {
    /// Also returns a pattern with no stand-ins, which matches wherever this one does.
    pub(super) fn new(tree: Hir, stand_ins: &[StandIn]) -> Result<(Self, Hir), String> {
        let compile = |alphabet| {
            let out = format!(r"(*LIMIT_MATCH={})\G(?s:.{{0,{}}}?)\K", limits::PATTERN_STEPS, WINDOW - 1);
            let mut writer = PatternWriter { alphabet, out, groups: 0, stand_ins };
            writer.write(&tree).ok_or("a group that is repeated zero times cannot go with look-around")?;
            // Unlike `utf`, `ucp` does not check the whole text at each call.
            let mut builder = RegexBuilder::new();
            builder.ucp(alphabet == Alphabet::Unicode).jit_if_available(true);
            builder.max_jit_stack_size(Some(STACK_BYTES)).build(&writer.out).map_err(|error| {
                // Its offset is in a pattern that the user never wrote.
                error.to_string().split_once(": ").map_or_else(String::new, |(_, cause)| cause.to_owned())
            })
        };
        let (regexes, wider) =
            ([compile(Alphabet::Ascii)?, compile(Alphabet::Unicode)?], widen(&tree, stand_ins));
        Ok((Self { regexes, groups: ThreadLocal::new(), with_surroundings: tree }, wider))
    }

    /// Lends the groups of the first match at or after `from`. Past a limit it notes a failure, and finds none.
    pub(super) fn groups<T>(
        &self,
        text: &str,
        alphabet: Alphabet,
        mut from: usize,
        read: impl FnOnce(Groups) -> T,
    ) -> Option<T> {
        let own = self.groups.get_or(|| RefCell::new(self.regexes.each_ref().map(Regex::capture_locations)));
        let (regex, groups) = (&self.regexes[alphabet as usize], &mut own.borrow_mut()[alphabet as usize]);
        loop {
            let started = Instant::now();
            let found = regex.captures_read_at(groups, text.as_bytes(), from);
            let taken = started.elapsed().saturating_sub(FREE_TIME);
            let has_time = taken.is_zero() || failure::charge(taken);
            match found {
                Ok(Some(_)) if has_time => return Some(read(Groups::Native(groups))),
                Ok(None) if has_time => {
                    from += text[from..]
                        .char_indices()
                        .map(|(at, _)| at)
                        .chain([text.len() - from])
                        .nth(WINDOW)?
                }
                _ => {
                    failure::note(
                        "a pattern with look-around or a back-reference took too many steps".into(),
                    );
                    return None;
                }
            }
        }
    }
}

fn widen(tree: &Hir, stand_ins: &[StandIn]) -> Hir {
    let all = |parts: &[Hir]| parts.iter().map(|part| widen(part, stand_ins)).collect();
    match tree.kind() {
        HirKind::Capture(group) if matches!(StandIn::of(group, stand_ins), Some(StandIn::Look(_))) => {
            Hir::empty()
        }
        HirKind::Capture(group) => widen(&group.sub, stand_ins),
        HirKind::Repetition(own) => {
            Hir::repetition(Repetition { sub: Box::new(widen(&own.sub, stand_ins)), ..*own })
        }
        HirKind::Concat(parts) => Hir::concat(all(parts)),
        HirKind::Alternation(choices) => Hir::alternation(all(choices)),
        _ => tree.clone(),
    }
}
