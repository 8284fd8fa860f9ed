//! JSON: lines, an array, or objects back to back, pretty-printed or not.
//!
//! The scanner checks the whole grammar and cuts every value from the untouched source, so number text stays
//! exact and nested values are copied rather than rebuilt. The text must already be valid UTF-8.

mod cursor;
mod framing;
mod object;
mod records;
mod recovery;
mod string;
mod value;

#[cfg(test)]
mod tests;

pub use cursor::Cursor;
pub use framing::{Boundary, is_cut_off, is_series, last_boundary};
pub use object::Scanner;
pub use records::{Record, Records};
pub use recovery::BadRecordEnd;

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
    fn at(self, text: &[u8], at: usize) -> Malformed {
        let problem = if at >= text.len() { Problem::CutOff } else { self };
        Malformed { problem, at: at.min(text.len()) as u32 }
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

#[inline(always)]
fn skip_space(text: &[u8], mut at: usize) -> usize {
    while text.get(at).is_some_and(|byte| is_space(*byte)) {
        at += 1;
    }
    at
}
