//! Runs one regular expression without allocating: as machine code where that is safe, and else on the linear engine.
//!
//! Each thread has its own copy of what a search writes to. Shared pools would pass a cache line from core to core
//! for every event.

use std::cell::{RefCell, RefMut};
use std::sync::OnceLock;

use regex::Regex;
use regex_syntax::hir::Look;
use regex_syntax::hir::literal::Extractor;
use thread_local::ThreadLocal;

use super::backtracker::Backtracker;
use super::groups::Groups;
use super::jit::{self, Alphabet, Native};
use super::js_regex::JsRegex;

#[derive(Debug)]
pub struct Matcher {
    /// These three are as in [`JsRegex`].
    pub regex: Regex,
    pub backtracker: Option<Box<Backtracker>>,
    pub names: Vec<Option<String>>,
    /// By a text's first byte, whether it may match. Most texts fail a pattern that starts with `^` right there.
    first_bytes: [bool; 256],
    /// By alphabet.
    native: [OnceLock<Option<Native>>; 2],
    threads: ThreadLocal<RefCell<PerThread>>,
}

/// It has its cache lines to itself.
#[derive(Debug)]
#[repr(align(128))]
struct PerThread {
    regex: Regex,
    linear: regex::CaptureLocations,
    native: [Option<pcre2::bytes::CaptureLocations>; 2],
}

/// A text to search, looked over once however many searches follow.
#[derive(Clone, Copy)]
pub struct Haystack<'a> {
    pub text: &'a str,
    alphabet: Option<Alphabet>,
}

impl<'a> Haystack<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, alphabet: Alphabet::of(text.as_bytes()) }
    }

    pub(super) fn is_short(self) -> bool {
        self.alphabet.is_some()
    }
}

impl Matcher {
    pub fn new(JsRegex { regex, backtracker, names, .. }: JsRegex) -> Self {
        Self {
            first_bytes: first_bytes(&regex).unwrap_or([true; 256]),
            regex,
            backtracker,
            names,
            native: Default::default(),
            threads: ThreadLocal::new(),
        }
    }

    /// `text` is UTF-8, which only the linear engine needs to be shown.
    #[inline]
    pub fn is_match(&self, text: &[u8]) -> bool {
        text.first().is_none_or(|first| self.first_bytes[usize::from(*first)]) && self.has_match(text)
    }

    fn has_match(&self, text: &[u8]) -> bool {
        if self.backtracker.is_some() {
            let text = simdutf8::basic::from_utf8(text);
            return text.is_ok_and(|text| self.groups(Haystack::new(text), 0, |_| ()).is_some());
        }
        let native = self.native_for(Alphabet::of(text)).filter(|(_, native)| native.knows_its_start());
        if let Some((alphabet, native)) = native {
            let Some(from) = native.first_candidate(text, 0) else { return false };
            if let Ok(found) = self.own().search(alphabet, native, text, from) {
                return found.is_some();
            }
        }
        simdutf8::basic::from_utf8(text).is_ok_and(|text| self.own().regex.is_match(text))
    }

    /// Lends the groups of the first match at or after `from`.
    #[inline]
    pub fn groups<T>(&self, haystack: Haystack, from: usize, read: impl FnOnce(Groups) -> T) -> Option<T> {
        if let Some(backtracker) = &self.backtracker {
            let may_match = from > 0 || self.own().regex.is_match(haystack.text);
            let alphabet = haystack.alphabet.unwrap_or(Alphabet::Unicode);
            return may_match.then(|| backtracker.groups(haystack.text, alphabet, from, read))?;
        }
        let (text, native) = (haystack.text, self.native_for(haystack.alphabet));
        let from = native.map_or(Some(from), |(_, native)| native.first_candidate(text.as_bytes(), from))?;
        let own = &mut *self.own();
        if let Some((alphabet, native)) = native
            && let Ok(found) = own.search(alphabet, native, text.as_bytes(), from)
        {
            return found.map(read);
        }
        own.regex.captures_read_at(&mut own.linear, text, from)?;
        Some(read(Groups::Linear(&own.linear)))
    }

    #[inline]
    fn native_for(&self, alphabet: Option<Alphabet>) -> Option<(Alphabet, &Native)> {
        let alphabet = alphabet?;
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

impl PerThread {
    /// Fails if the search takes too many steps.
    #[inline]
    fn search(
        &mut self,
        alphabet: Alphabet,
        Native { regex, .. }: &Native,
        text: &[u8],
        from: usize,
    ) -> Result<Option<Groups<'_>>, pcre2::Error> {
        let groups = self.native[alphabet as usize].get_or_insert_with(|| regex.capture_locations());
        Ok(regex.captures_read_at(groups, text, from)?.map(|_| Groups::Native(groups)))
    }
}

/// `None` if a match may start anywhere, or with anything.
fn first_bytes(regex: &Regex) -> Option<[bool; 256]> {
    let tree = regex_syntax::parse(regex.as_str()).ok()?;
    let starts =
        tree.properties().look_set_prefix().contains(Look::Start).then(|| Extractor::new().extract(&tree))?;
    let mut bytes = [false; 256];
    for start in starts.literals()? {
        bytes[usize::from(*start.as_bytes().first()?)] = true;
    }
    Some(bytes)
}
