//! Runs one regular expression without allocating: as machine code where that is safe, and else on the linear engine.
//!
//! Each thread has its own copy of what a search writes to. Shared pools would pass a cache line from core to core
//! for every event.

use std::cell::{RefCell, RefMut};
use std::sync::OnceLock;

use regex::Regex;
use thread_local::ThreadLocal;

use super::jit::{self, Alphabet, Native};

#[derive(Debug)]
pub struct Matcher {
    pub regex: Regex,
    /// By alphabet.
    native: [OnceLock<Option<Native>>; 2],
    threads: ThreadLocal<RefCell<PerThread>>,
}

#[derive(Debug)]
struct PerThread {
    regex: Regex,
    linear: regex::CaptureLocations,
    native: [Option<pcre2::bytes::CaptureLocations>; 2],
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

impl Matcher {
    pub fn new(regex: Regex) -> Self {
        Self { regex, native: Default::default(), threads: ThreadLocal::new() }
    }

    pub fn is_match(&self, text: &str) -> bool {
        match self.native_for(text).filter(|(_, native)| native.knows_its_start()) {
            None => self.own().regex.is_match(text),
            native => self.search(native, text, 0, |_| ()).is_some(),
        }
    }

    /// Lends the groups of the first match at or after `from`.
    pub fn groups<T>(&self, text: &str, from: usize, read: impl FnOnce(Found) -> T) -> Option<T> {
        self.search(self.native_for(text), text, from, read)
    }

    #[inline]
    fn search<T>(
        &self,
        native: Option<(Alphabet, &Native)>,
        text: &str,
        from: usize,
        read: impl FnOnce(Found) -> T,
    ) -> Option<T> {
        let from = native.map_or(Some(from), |(_, native)| native.first_candidate(text, from))?;
        let own = &mut *self.own();
        if let Some((alphabet, Native { regex, .. })) = native
            && let groups = own.native[alphabet as usize].get_or_insert_with(|| regex.capture_locations())
            && let Ok(found) = regex.captures_read_at(groups, text.as_bytes(), from)
        {
            return found.map(|_| read(Found::Native(groups)));
        }
        own.regex.captures_read_at(&mut own.linear, text, from)?;
        Some(read(Found::Linear(&own.linear)))
    }

    #[inline]
    fn native_for(&self, text: &str) -> Option<(Alphabet, &Native)> {
        let alphabet = (text.len() <= jit::LONGEST_TEXT).then(|| Alphabet::of(text))?;
        let native = self.native[alphabet as usize].get_or_init(|| jit::compile(&self.regex, alphabet));
        Some((alphabet, native.as_ref()?))
    }

    #[inline]
    fn own(&self) -> RefMut<'_, PerThread> {
        let new = || PerThread {
            regex: self.regex.clone(),
            linear: self.regex.capture_locations(),
            native: Default::default(),
        };
        self.threads.get_or(|| RefCell::new(new())).borrow_mut()
    }
}
