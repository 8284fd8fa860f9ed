//! The names in a script, found with no parser. They may be more than it reads, and are never fewer.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const RESERVED: &str = "C arguments async await break case catch class const continue debugger default delete do else \
    enum export extends false finally for function if import in instanceof let new null return super switch this \
    throw true try typeof var void while with yield undefined NaN Infinity globalThis eval";

/// A comment, or a string in plain quotes.
const INERT: &str = r#"//.*|(?s:/\*.*?\*/)|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*""#;

pub struct Words<'t> {
    pub text: &'t str,
    /// With the names after its dots.
    pub paths: Vec<Range<usize>>,
    inert: Vec<Range<usize>>,
}

impl<'t> Words<'t> {
    pub fn of(text: &'t str) -> Self {
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"[\p{L}_$][\p{L}0-9_$]*(?:\.[\p{L}_$][\p{L}0-9_$]*)*", INERT]
                .map(|own| Regex::new(own).expect("it is valid"))
        });
        let [paths, inert] =
            PATTERNS.each_ref().map(|own| own.find_iter(text).map(|found| found.range()).collect());
        Self { text, paths, inert }
    }

    pub fn all(&self) -> impl Iterator<Item = &'t str> {
        self.paths.iter().flat_map(|path| self.text[path.clone()].split('.'))
    }

    /// Whether the place is surely no part of a comment or a string.
    pub fn is_live(&self, at: usize) -> bool {
        !self.inert.iter().any(|range| range.contains(&at))
    }

    /// Those that may be fields. That includes a global such as `Error`, unless something calls it or reads its members.
    pub fn free_names(&self, globals: &HashSet<String>) -> Vec<&'t str> {
        let is_member = |before: &str| before.ends_with('.') && !before.ends_with("...");
        let starts = || self.paths.iter().filter(|path| !is_member(&self.text[..path.start]));
        let is_used = |path: &&Range<usize>| {
            self.text[(*path).clone()].contains('.') || self.text[path.end..].trim_start().starts_with('(')
        };
        let name = |path: &Range<usize>| self.text[path.clone()].split('.').next();
        let used: HashSet<_> =
            starts().filter(is_used).filter_map(name).filter(|own| globals.contains(*own)).collect();
        let mut names: Vec<_> = starts().filter_map(name).collect();
        names.retain(|name| !used.contains(name) && RESERVED.split_whitespace().all(|word| word != *name));
        names.sort_unstable();
        names.dedup();
        names
    }
}
