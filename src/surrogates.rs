//! JSON may escape half of a surrogate pair, as JavaScript does when a string is cut in the middle of a character.
//! simd-json refuses such a text, so those who use it mend the text first.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The same length of text, with `\ufffd` for each surrogate that has no partner.
pub fn without_half_pairs(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"\\\\|\\u(?i-u:d[89ab][0-9a-f]{2})\\u(?i-u:d[c-f][0-9a-f]{2})|(\\u(?i-u:d[89a-f][0-9a-f]{2}))";
        Regex::new(pattern).expect("the pattern is valid")
    });
    ESCAPE.replace_all(text, |found: &Captures| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned())
}
