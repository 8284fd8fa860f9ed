//! What JSON counts as space, and the ways in which it can be malformed.

use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("not a JSON object")]
    NotAnObject,
    #[error("not a JSON array")]
    NotAnArray,
    #[error("JSON is cut off")]
    CutOff,
    #[error("expected a JSON value")]
    ExpectedValue,
    #[error("NaN and Infinity are not JSON")]
    NotFinite,
    #[error("expected a field name in double quotes")]
    ExpectedName,
    #[error("expected `:` after a field name")]
    ExpectedColon,
    #[error("expected `,` or a closing bracket")]
    ExpectedComma,
    #[error("malformed JSON number")]
    BadNumber,
    #[error("malformed escape in a JSON string")]
    BadEscape,
    #[error("unescaped control character in a JSON string")]
    ControlCharacter,
    #[error("text after the end of the JSON object")]
    TrailingText,
    #[error("JSON is nested deeper than {} levels", limits::NESTING_DEPTH)]
    TooDeep,
}

/// What is wrong, and at which byte of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed {
    pub problem: Problem,
    pub at: u32,
}

impl Problem {
    #[cold]
    pub(super) fn at(self, text: &[u8], at: usize) -> Malformed {
        let problem = if at >= text.len() { Problem::CutOff } else { self };
        Malformed { problem, at: at.min(text.len()) as u32 }
    }
}

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

#[inline(always)]
pub(super) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while text.get(at).is_some_and(|byte| is_space(*byte)) {
        at += 1;
    }
    at
}

/// Whether a line starts at `at` that cannot be inside JSON, where a line break always has punctuation on one side.
pub(super) fn is_top_level_line(text: &[u8], at: usize) -> bool {
    let (before, line) = text.split_at(at);
    before.ends_with(b"\n")
        && line.first().is_some_and(|first| !is_space(*first) && !b"}],:\"".contains(first))
        && before.iter().rfind(|byte| !is_space(**byte)).is_some_and(|last| !b"{[,:".contains(last))
}
