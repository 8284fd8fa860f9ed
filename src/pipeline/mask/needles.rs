//! Finds any of many texts in another. They come from one record and are used once, so they are only sorted: an
//! Aho-Corasick automaton of a record's worth of them takes quadratic time to build.

use std::cmp::Reverse;
use std::ops::Range;

/// Only this much of a needle is compared, which bounds the work at each place.
const COMPARED_BYTES: usize = 64;

pub struct Needles<'a, T> {
    /// Each one's start, its whole length, and what the caller has for it.
    sorted: Vec<(&'a [u8], usize, T)>,
    is_initial: [bool; 256],
}

fn start_of(text: &[u8]) -> &[u8] {
    &text[..text.len().min(COMPARED_BYTES)]
}

impl<'a, T: Copy> Needles<'a, T> {
    /// None of them may be empty.
    pub fn new(needles: impl Iterator<Item = (&'a str, T)>) -> Self {
        let mut sorted: Vec<_> =
            needles.map(|(text, tag)| (start_of(text.as_bytes()), text.len(), tag)).collect();
        sorted.sort_by_key(|(start, len, _)| (*start, Reverse(*len)));
        sorted.dedup_by_key(|(start, ..)| *start);
        let mut is_initial = [false; 256];
        sorted.iter().for_each(|(start, ..)| is_initial[usize::from(start[0])] = true);
        Self { sorted, is_initial }
    }

    /// From left to right, the longest at each place.
    pub fn find(&self, text: &str) -> impl Iterator<Item = (Range<usize>, T)> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let (start, (len, tag)) = (from..text.len())
                .find_map(|at| Some((at, self.longest_at(start_of(&text.as_bytes()[at..]))?)))?;
            from = text.ceil_char_boundary(start + len);
            Some((start..from, tag))
        })
    }

    fn longest_at(&self, mut text: &[u8]) -> Option<(usize, T)> {
        while self.is_initial[usize::from(*text.first()?)] {
            let (start, len, tag) =
                *self.sorted[..self.sorted.partition_point(|(start, ..)| *start <= text)].last()?;
            if text.starts_with(start) {
                return Some((len, tag));
            }
            text = &text[..start.iter().zip(text).take_while(|(a, b)| a == b).count()];
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_an_automaton_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |most| -> String {
            (0..random.usize(1..most)).map(|_| random.choice(['a', 'b', 'é']).unwrap()).collect()
        };
        for _ in 0..500 {
            let (needles, text) = ([(); 4].map(|()| word(5)), word(30));
            let mut builder = aho_corasick::AhoCorasick::builder();
            let automaton =
                builder.match_kind(aho_corasick::MatchKind::LeftmostLongest).build(&needles).unwrap();
            let ours = Needles::new(needles.iter().map(|needle| (&needle[..], ())));
            let expected = automaton.find_iter(&text).map(|found| (found.range(), ()));
            assert!(ours.find(&text).eq(expected), "{needles:?} in {text}");
        }
    }
}
