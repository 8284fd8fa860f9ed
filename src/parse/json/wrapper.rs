//! CloudTrail and Azure wrap their events in `{"Records":[…]}`, and each object in such a wrapper is a record.
//!
//! An object is looked through before it is opened, since another key or an element that is no object makes it an
//! ordinary record. One that is too long for that is opened on trust, and keys that turn up later become a record.

use super::syntax::{Malformed, Problem, skip_space};
use super::value::{read_name, read_value};
use crate::event::Scratch;
use crate::flow::WrapperKeys;

#[derive(Debug, PartialEq)]
pub(super) enum Opening {
    /// Where the array's contents start.
    At(usize),
    /// The text ends too soon to tell.
    CutOff,
    Other,
}

/// Reads `{"Records":[` from `at` on.
#[inline(never)]
pub(super) fn opening(keys: WrapperKeys, text: &[u8], at: usize) -> Opening {
    let read = || {
        let expect = |byte, at| match skip_space(text, at) {
            at if text.get(at) == Some(&byte) => Ok(at + 1),
            at => Err(at),
        };
        let start = expect(b'"', expect(b'{', at)?)?;
        let end = start + text[start..].iter().take(8).take_while(|byte| byte.is_ascii_alphabetic()).count();
        if !keys.contains(&text[start..end]) || text.get(end) != Some(&b'"') {
            return Err(end);
        }
        expect(b'[', expect(b':', end + 1)?)
    };
    match read() {
        Ok(contents) => Opening::At(contents),
        Err(stop) if stop == text.len() => Opening::CutOff,
        Err(_) => Opening::Other,
    }
}

/// Whether the text starts as a wrapper does.
pub fn opens_wrapper(keys: WrapperKeys, text: &[u8]) -> bool {
    matches!(opening(keys, text, 0), Opening::At(_))
}

/// The same for a text that may go on.
pub fn may_open_wrapper(keys: WrapperKeys, text: &[u8]) -> bool {
    keys != WrapperKeys::default() && opening(keys, text, 0) != Opening::Other
}

/// Whether nothing from `at` on, where its array's contents start, makes it an ordinary object. `None` if the text
/// ends first. A broken one is a wrapper, so that a bad record costs only itself.
pub(super) fn is_wrapper(scratch: &mut Scratch, text: &[u8], mut at: usize) -> Option<bool> {
    loop {
        at = skip_space(text, at);
        match text.get(at)? {
            b']' => return Some(*text.get(skip_space(text, at + 1))? != b','),
            b'{' => {}
            _ => return Some(false),
        }
        at = match read_value(scratch, text, at, 0) {
            Ok((_, end)) => skip_space(text, end),
            Err(malformed) => return ((malformed.at as usize) < text.len()).then_some(true),
        };
        match text.get(at)? {
            b',' => at += 1,
            b']' => {}
            _ => return Some(true),
        }
    }
}

/// The end of an object, from the name of one of its members.
pub(super) fn members_end(scratch: &mut Scratch, text: &[u8], mut at: usize) -> Result<usize, Malformed> {
    loop {
        let (_, value) = read_name(scratch, text, at)?;
        at = skip_space(text, read_value(scratch, text, value, 1)?.1);
        match text.get(at) {
            Some(b',') => at += 1,
            Some(b'}') => return Ok(at + 1),
            _ => return Err(Problem::ExpectedComma.at(text, at)),
        }
    }
}
