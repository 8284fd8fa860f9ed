//! Finds where a stream can be cut so that both sides hold whole records.

use super::records::Records;
use super::recovery::indent_before;
use super::syntax::{is_space, is_top_level_line};
use super::value::read_value;
use super::wrapper::opens_wrapper;
use crate::event::Scratch;
use crate::flow::{Nesting, WrapperKeys};
use crate::limits;

/// The place in a text up to which every record is whole, whatever follows.
#[derive(Debug, PartialEq)]
pub struct Boundary {
    /// Where to cut.
    pub at: usize,
    /// Where the unfinished record starts, past its indentation.
    pub next_record: usize,
    pub nesting: Nesting,
}

impl Boundary {
    /// In a text that is not JSON.
    pub fn at(at: usize) -> Self {
        Self { at, next_record: at, nesting: Nesting::default() }
    }
}

/// `text` starts at a boundary, with this `nesting`. If it `is_paused`, a wrapper's records do not wait for what follows.
pub fn last_boundary(text: &[u8], nesting: Nesting, keys: WrapperKeys, is_paused: bool) -> Boundary {
    let (start, nesting) =
        last_top_level_line(text).map_or((0, nesting), |start| (start, Nesting::default()));
    let walk = |opens_on_trust| {
        let mut records = Records::new(text, start, nesting, keys);
        records.opens_on_trust = opens_on_trust;
        boundary_after(records, text, is_paused)
    };
    let boundary = walk(is_paused);
    let is_held_up = boundary.at == 0 && text.len() >= limits::WRAPPER_LOOKAHEAD_BYTES;
    if is_held_up && opens_wrapper(keys, text) { walk(true) } else { boundary }
}

fn boundary_after(mut records: Records, text: &[u8], is_paused: bool) -> Boundary {
    let mut scratch = Scratch::default();
    loop {
        scratch.clear();
        let (last_end, was_in_wrapper) = (records.at, records.nesting.in_wrapper);
        let next_record = match records.skip(&mut scratch) {
            Some(record) if record.is_settled => continue,
            Some(record) if is_paused && records.nesting.in_wrapper && record.malformed.is_none() => continue,
            Some(record) => record.span.start,
            None => text.len(),
        };
        // In a wrapper the comma goes with the next record, which it shows to be one of the wrapper's.
        let at = match was_in_wrapper && records.nesting.in_wrapper {
            true => last_end,
            false => next_record - indent_before(text, next_record),
        };
        return Boundary { at, next_record, nesting: records.nesting };
    }
}

/// For a piece of a stream, with the nesting at its two ends. If a wrapper ends in it with more keys, the `],` before
/// those becomes `}{`. They are then an object like any other, also to masks and in `_raw`.
pub fn detach_late_keys(text: &mut [u8], start: Nesting, end: Nesting) {
    if !start.in_wrapper || end.in_wrapper {
        return;
    }
    let (mut records, mut scratch) =
        (Records::new(text, 0, start, WrapperKeys::default()), Scratch::default());
    let gap = loop {
        let from = records.at;
        let Some(record) = records.skip(&mut scratch) else { return };
        if !records.nesting.in_wrapper {
            break from..record.span.start + 1;
        }
    };
    let mut marks = text[gap].iter_mut().filter(|byte| !is_space(**byte));
    if let (Some(close @ b']'), Some(comma @ b','), Some(b'"')) = (marks.next(), marks.next(), marks.next()) {
        (*close, *comma) = (b'}', b'{');
    }
}

/// Whether the text is the start of an object, and nothing but its end is wrong with it.
pub fn is_cut_off(text: &[u8]) -> bool {
    text.starts_with(b"{")
        && read_value(&mut Scratch::default(), text, 0, 0)
            .is_err_and(|malformed| malformed.at as usize == text.len())
}

/// Whether a message is an array of objects, or an object with another after it.
pub fn is_series(message: &[u8]) -> bool {
    match message.trim_ascii() {
        [b'[', inside @ .., b']'] => matches!(inside.trim_ascii_start(), [] | [b'{', ..]),
        // Most messages are one object, and this spares them a second scan.
        text @ [b'{', ..] if memchr::memchr_iter(b'}', text).any(|end| opens_object(&text[end + 1..])) => {
            read_value(&mut Scratch::default(), text, 0, 0).is_ok_and(|(_, end)| opens_object(&text[end..]))
        }
        _ => false,
    }
}

fn opens_object(text: &[u8]) -> bool {
    text.trim_ascii_start().starts_with(b"{")
}

/// Spares line-delimited input a second scan.
fn last_top_level_line(text: &[u8]) -> Option<usize> {
    memchr::memrchr_iter(b'\n', text).map(|line_break| line_break + 1).find(|at| is_top_level_line(text, *at))
}
