//! Reads the groups of a match without allocating.

use std::sync::OnceLock;

use regex::Regex;
use regex_automata::util::pool::Pool;

use super::jit::{self, Alphabet};

/// What it takes to read the groups of one regular expression.
#[derive(Debug)]
pub struct Groups {
    /// By alphabet.
    native: [OnceLock<Option<pcre2::bytes::Regex>>; 2],
    locations: Pool<Locations>,
}

/// One worker's.
#[derive(Debug, Default)]
struct Locations {
    native: [Option<pcre2::bytes::CaptureLocations>; 2],
    linear: Option<regex::CaptureLocations>,
}

/// The groups of one match, as the engine that found it has them.
#[derive(Clone, Copy)]
pub enum Found<'a> {
    Native(&'a pcre2::bytes::CaptureLocations),
    Linear(&'a regex::CaptureLocations),
}

impl Found<'_> {
    /// The group's start and end, if it took part.
    #[inline]
    pub fn get(self, group: usize) -> Option<(usize, usize)> {
        match self {
            Self::Native(groups) => groups.get(group),
            Self::Linear(groups) => groups.get(group),
        }
    }
}

impl Default for Groups {
    fn default() -> Self {
        Self { native: Default::default(), locations: Pool::new(Locations::default) }
    }
}

impl Groups {
    /// Lends those of the first match at or after `from`. `regex` must be the same in every call.
    pub fn read<T>(
        &self,
        regex: &Regex,
        text: &str,
        from: usize,
        read: impl FnOnce(Found) -> T,
    ) -> Option<T> {
        let mut locations = self.locations.get();
        if from == 0
            && text.len() <= jit::LONGEST_TEXT
            && let alphabet = Alphabet::of(text)
            && let Some(native) = self.native[alphabet as usize].get_or_init(|| jit::compile(regex, alphabet))
            && let groups =
                locations.native[alphabet as usize].get_or_insert_with(|| native.capture_locations())
            && let Ok(found) = native.captures_read(groups, text.as_bytes())
        {
            return found.map(|_| read(Found::Native(groups)));
        }
        let groups = locations.linear.get_or_insert_with(|| regex.capture_locations());
        regex.captures_read_at(groups, text, from)?;
        Some(read(Found::Linear(groups)))
    }
}
