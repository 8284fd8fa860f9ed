//! Reads one value of any type, checking all of it.

use wide::u8x16;

use super::syntax::{Malformed, Problem, skip_space};
use crate::event::{Kind, Scratch, Value, json_plain_len, json_specials};
use crate::limits;

/// How far [`short_value`] looks.
pub(super) const SHORT_BYTES: usize = 33;

/// Reads the value at `at`, which stands inside `depth` containers. Also returns the position after it.
#[inline(always)]
pub(super) fn read_value(
    scratch: &mut Scratch,
    text: &[u8],
    at: usize,
    depth: usize,
) -> Result<(Value, usize), Malformed> {
    match text[at..].first_chunk().and_then(|ahead| short_value(ahead, at)) {
        Some(found) => Ok(found),
        None => any_value(scratch, text, at, depth),
    }
}

/// Most values in logs are short plain strings, small whole numbers and booleans. Reading just those, from a window
/// of known size, needs no loop and no bounds check.
#[inline(always)]
pub(super) fn short_value(ahead: &[u8; SHORT_BYTES], at: usize) -> Option<(Value, usize)> {
    let block = |from: usize| ahead[from..].first_chunk().expect("inside the window");
    let (kind, len) = match ahead[0] {
        b'"' => {
            let specials = match json_specials(block(1)) {
                0 => json_specials(block(17)) << 16,
                specials => specials,
            };
            let quote = 1 + specials.trailing_zeros() as usize;
            return (ahead.get(quote) == Some(&b'"'))
                .then(|| (Value::new(Kind::Text, at + 1, at + quote), at + quote + 1));
        }
        first @ b'0'..=b'9' => {
            let len = digit_run(block(0));
            let is_whole = matches!(ahead[len], b',' | b'}') && (first != b'0' || len == 1);
            is_whole.then_some((Kind::Number, len))?
        }
        _ if ahead.starts_with(b"false") => (Kind::Bool, 5),
        _ if ahead.starts_with(b"true") => (Kind::Bool, 4),
        _ => return None,
    };
    Some((Value::new(kind, at, at + len), at + len))
}

/// The other values that can be read without a call: longer plain strings, any number and `null`.
#[inline(always)]
pub(super) fn plain_value(text: &[u8], at: usize) -> Option<(Value, usize)> {
    let (kind, end) = match text[at..] {
        [b'"', ..] => {
            let quote = at + 1 + json_plain_len(&text[at + 1..]);
            return (text.get(quote) == Some(&b'"'))
                .then(|| (Value::new(Kind::Text, at + 1, quote), quote + 1));
        }
        [b'0'..=b'9' | b'-', ..] => (Kind::Number, number_end(text, at).ok()?),
        [b'n', b'u', b'l', b'l', ..] => (Kind::Null, at + 4),
        _ => return None,
    };
    Some((Value::new(kind, at, end), end))
}

#[inline(never)]
fn any_value(
    scratch: &mut Scratch,
    text: &[u8],
    mut at: usize,
    depth: usize,
) -> Result<(Value, usize), Malformed> {
    loop {
        let (kind, end) = match text.get(at) {
            Some(b'"') => return scratch.read_json_string(text, at),
            Some(b'0'..=b'9' | b'-') => (Kind::Number, number_end(text, at)?),
            Some(b'{' | b'[') => (Kind::Json, container_end(scratch, text, at, depth + 1)?),
            Some(b'f') => (Kind::Bool, word_end(text, at, b"false")?),
            Some(b't') => (Kind::Bool, word_end(text, at, b"true")?),
            Some(b'n') => (Kind::Null, word_end(text, at, b"null")?),
            Some(b' ' | b'\n' | b'\r' | b'\t') => {
                at += 1;
                continue;
            }
            _ => return Err(not_a_value(text, at, Problem::ExpectedValue)),
        };
        return Ok((Value::new(kind, at, end), end));
    }
}

/// Reads `"name":`, with any space round it. Also returns the position of the value.
#[inline(always)]
pub(super) fn read_name(scratch: &mut Scratch, text: &[u8], at: usize) -> Result<(Value, usize), Malformed> {
    let quote = skip_space(text, at);
    if text.get(quote) != Some(&b'"') {
        return Err(Problem::ExpectedName.at(text, quote));
    }
    let (name, end) = scratch.read_json_string(text, quote)?;
    let colon = skip_space(text, end);
    if text.get(colon) != Some(&b':') {
        return Err(Problem::ExpectedColon.at(text, colon));
    }
    Ok((name, skip_space(text, colon + 1)))
}

#[inline(never)]
fn container_end(scratch: &mut Scratch, text: &[u8], open: usize, depth: usize) -> Result<usize, Malformed> {
    if depth > limits::NESTING_DEPTH {
        return Err(Problem::TooDeep.at(text, open));
    }
    let is_object = text[open] == b'{';
    let close = if is_object { b'}' } else { b']' };
    let mut at = skip_space(text, open + 1);
    if text.get(at) == Some(&close) {
        return Ok(at + 1);
    }
    let used = scratch.used;
    loop {
        if is_object {
            at = read_name(scratch, text, at)?.1;
        }
        at = read_value(scratch, text, at, depth)?.1;
        // Nothing reads the unescaped text of a nested string.
        scratch.used = used;
        at = skip_space(text, at);
        match text.get(at) {
            Some(b',') => at += 1,
            Some(byte) if *byte == close => return Ok(at + 1),
            _ => return Err(Problem::ExpectedComma.at(text, at)),
        }
    }
}

#[inline(always)]
fn word_end<const LEN: usize>(text: &[u8], at: usize, word: &[u8; LEN]) -> Result<usize, Malformed> {
    match text[at..].first_chunk() {
        Some(found) if found == word => Ok(at + LEN),
        None if word.starts_with(&text[at..]) => Err(Problem::CutOff.at(text, text.len())),
        _ => Err(not_a_value(text, at, Problem::ExpectedValue)),
    }
}

#[inline(always)]
fn number_end(text: &[u8], start: usize) -> Result<usize, Malformed> {
    let first_digit = start + usize::from(text[start] == b'-');
    let mut end = digits_end(text, first_digit)?;
    if (text[first_digit] == b'0') & (end - first_digit > 1) {
        return Err(Problem::BadNumber.at(text, start));
    }
    if text.get(end) == Some(&b'.') {
        end = digits_end(text, end + 1)?;
    }
    if let Some(b'e' | b'E') = text.get(end) {
        let sign_len = usize::from(matches!(text.get(end + 1), Some(b'+' | b'-')));
        end = digits_end(text, end + 1 + sign_len)?;
    }
    Ok(end)
}

/// The end of a run of one or more digits.
#[inline(always)]
fn digits_end(text: &[u8], start: usize) -> Result<usize, Malformed> {
    let mut end = start;
    loop {
        let Some(block) = text[end..].first_chunk() else {
            end += text[end..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            break;
        };
        let run = digit_run(block);
        end += run;
        if run < block.len() {
            break;
        }
    }
    if end == start { Err(not_a_value(text, start, Problem::BadNumber)) } else { Ok(end) }
}

#[inline(always)]
fn digit_run(block: &[u8; 16]) -> usize {
    let values = u8x16::from_array(*block) - u8x16::splat(b'0');
    (values.min(u8x16::splat(9)).simd_eq(values).to_bitmask() as u16).trailing_ones() as usize
}

/// Gives the words that many writers put in place of a number a message of their own.
#[cold]
fn not_a_value(text: &[u8], at: usize, otherwise: Problem) -> Malformed {
    let word = text.get(at..at + 3).unwrap_or_default();
    let is_not_finite = word.eq_ignore_ascii_case(b"nan") || word.eq_ignore_ascii_case(b"inf");
    if is_not_finite { Problem::NotFinite } else { otherwise }.at(text, at)
}
