//! Reads JSON with simd-json, which owes nothing to the collector's scanner, so a fault in one is caught by the other.
//!
//! simd-json judges a text and says where its tokens are. Values are then cut from the text itself, so that a number
//! keeps every digit.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use simd_json::{Buffers, Error, ErrorType, Node};

use crate::surrogates::without_half_pairs;

thread_local! {
    /// A table's cells are many and short, so setting these up would cost more than parsing.
    static BUFFERS: RefCell<Buffers> = RefCell::new(Buffers::with_max_depth(0, usize::MAX));
}

/// The value in `text`, if all of it is JSON.
pub fn value(text: &str) -> Option<&str> {
    with_tokens(text, |_| text.trim_ascii()).ok()
}

/// The items of an array, or else the names and values of an object in turn. `open` is the bracket that is wanted.
pub fn children(text: &str, open: char) -> Result<Vec<&str>, Error> {
    if !text.trim_ascii_start().starts_with(open) {
        return Err(Error::generic(ErrorType::UnexpectedCharacter));
    }
    with_tokens(text, |tokens| {
        let (mut children, mut depth, mut start) = (Vec::new(), 0, 0);
        for at in tokens.iter().map(|at| *at as usize) {
            let token = text.as_bytes().get(at);
            if depth == 1 && matches!(token, Some(b',' | b':' | b'}' | b']')) {
                children.extend(Some(text[start..at].trim_ascii()).filter(|child| !child.is_empty()));
                start = at + 1;
            }
            match token {
                Some(b'{' | b'[') if depth == 0 => (depth, start) = (1, at + 1),
                Some(b'{' | b'[') => depth += 1,
                Some(b'}' | b']') => depth -= 1,
                _ => {}
            }
        }
        children
    })
}

/// The text of a string that has been found valid. Half a surrogate pair becomes U+FFFD.
pub fn string(json: &str) -> Result<Cow<'_, str>, Error> {
    if !json.contains('\\') {
        return Ok(json[1..json.len() - 1].into());
    }
    let mut bytes = without_half_pairs(json).into_owned().into_bytes();
    let tape = BUFFERS.with_borrow_mut(|buffers| simd_json::to_tape_with_buffers(&mut bytes, buffers))?;
    match tape.0[..] {
        [Node::String(text)] => Ok(text.to_owned().into()),
        _ => Err(Error::generic(ErrorType::ExpectedString)),
    }
}

/// Calls `read` with the offset of each token, if `text` is JSON.
fn with_tokens<T>(text: &str, read: impl FnOnce(&[u32]) -> T) -> Result<T, Error> {
    BUFFERS.with_borrow_mut(|buffers| {
        let mut parse = |text: &str| simd_json::to_tape_with_buffers(&mut Vec::from(text), buffers).map(drop);
        // JSON allows two things that simd-json refuses: half a surrogate pair, and a number past 64 bits.
        parse(text).or_else(|_| parse(&with_zeros(&without_half_pairs(text))))?;
        Ok(read(buffers.structural_indexes()))
    })
}

/// The same length of text, with a zero for each number. It is valid exactly where the text's own grammar is.
fn with_zeros(text: &str) -> Cow<'_, str> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\\\\|\\u[0-9a-fA-F]{4}|((?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    NUMBER.replace_all(text, |found: &Captures| match found.get(1) {
        Some(number) => "0".to_owned() + &" ".repeat(number.len() - 1),
        None => found[0].to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    #[test]
    fn values_keep_their_spelling() {
        let values =
            ["1.10", "-123456789012345678901234567890", "1e999", r#""\ud800,]""#, r#"{"a": [1, {}]}"#, "[]"];
        assert_eq!(children(&format!(" [ {} ] ", values.join(" ,\n")), '[').unwrap(), values);
        assert_eq!(
            children(r#"{"a" : {"b":1}, "":""}"#, '{').unwrap(),
            [r#""a""#, r#"{"b":1}"#, r#""""#, r#""""#]
        );
        assert_eq!(
            string(r#""\ud83d\ude00 \uD83D \\ud83d \ude00""#).unwrap(),
            "😀 \u{fffd} \\ud83d \u{fffd}"
        );
    }

    #[test]
    fn a_text_is_json_exactly_when_another_parser_says_so() {
        let parts = [
            "[",
            "]",
            "{\"k\":",
            "}",
            ",",
            " ",
            "\"",
            "\\",
            "\\ud800",
            "\\u0012",
            "\\u12",
            "-",
            "0",
            "7",
            ".",
            "e",
            "+",
            "999",
            "99999999999999999999999",
            "true",
        ];
        let (mut random, mut valid) = (fastrand::Rng::with_seed(1), 0);
        for round in 0..20_000 {
            let text: String = (0..random.usize(..6)).map(|_| random.choice(parts).unwrap()).collect();
            let text = [text.clone(), format!("[{text}]"), format!("\"{text}\"")][round % 3].clone();
            let expected = serde_json::from_str(&text).ok().map(RawValue::get);
            assert_eq!(value(&text), expected, "{text}");
            valid += usize::from(expected.is_some());
        }
        assert!(valid > 2000, "{valid}");
    }
}
