//! Skips most of a text for a pattern such as `\d{16}`, which has no literal to look for. Its match is a long run of
//! few kinds of bytes, so a look at every sixteenth byte finds each place where one can be.

use std::ops::Range;

use regex_syntax::hir::{Class, Hir, HirKind};

/// With shorter matches or more kinds of bytes, too little is skipped.
const SHORTEST_BYTES: usize = 4;
const MOST_KINDS: usize = 32;

pub struct RunFilter {
    is_in_match: [bool; 256],
    shortest: usize,
}

impl RunFilter {
    pub fn new(tree: &Hir) -> Option<Self> {
        let shortest = tree.properties().minimum_len().filter(|len| *len >= SHORTEST_BYTES)?;
        let mut filter = Self { is_in_match: [false; 256], shortest };
        filter.add(tree)?;
        (filter.is_in_match.iter().filter(|is_in| **is_in).count() <= MOST_KINDS).then_some(filter)
    }

    /// `None` if a match may hold more than ASCII.
    fn add(&mut self, tree: &Hir) -> Option<()> {
        let mut add = |code: u32| (code < 0x80).then(|| self.is_in_match[code as usize] = true);
        match tree.kind() {
            HirKind::Literal(literal) => literal.0.iter().try_for_each(|byte| add((*byte).into())),
            HirKind::Class(Class::Unicode(class)) => {
                class.iter().flat_map(|range| range.start()..=range.end()).try_for_each(|c| add(c.into()))
            }
            HirKind::Class(Class::Bytes(_)) => None,
            kind => kind.subs().iter().try_for_each(|part| self.add(part)),
        }
    }

    /// The next run at or after `from` that is long enough for a match.
    pub fn next(&self, text: &[u8], from: usize) -> Option<Range<usize>> {
        let is_in_match = |byte: &&u8| self.is_in_match[usize::from(**byte)];
        let mut probe = from + self.shortest - 1;
        loop {
            // No run reaches into the window from before it.
            let window = text.get(probe + 1 - self.shortest..=probe)?;
            let len = window.iter().rev().take_while(is_in_match).count();
            if len == self.shortest {
                return Some(probe + 1 - len..probe + text[probe..].iter().take_while(is_in_match).count());
            }
            probe += self.shortest - len;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_long_enough_run_is_found_whole() {
        let filter = RunFilter::new(&regex_syntax::parse("[0-9]{2}-[0-9]{2,}").unwrap()).unwrap();
        let (runs, mut random) = (regex::Regex::new("[0-9-]{5,}").unwrap(), fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let text: String =
                (0..random.usize(..40)).map(|_| random.choice(['1', '2', '3', '-', 'é']).unwrap()).collect();
            let found = std::iter::successors(filter.next(text.as_bytes(), 0), |run| {
                filter.next(text.as_bytes(), run.end)
            });
            assert!(found.eq(runs.find_iter(&text).map(|run| run.range())), "{text}");
        }
    }
}
