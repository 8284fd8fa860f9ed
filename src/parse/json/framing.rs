//! Finds where a stream can be cut so that both sides hold whole records.

use super::records::Records;
use super::recovery::indent_before;
use super::syntax::is_top_level_line;
use super::value::read_value;
use crate::event::Scratch;

/// The place in a text up to which every record is whole, whatever follows.
#[derive(Debug, PartialEq)]
pub struct Boundary {
    /// Where to cut.
    pub at: usize,
    /// Where the unfinished record starts, past its indentation.
    pub next_record: usize,
    /// Whether the cut is inside a top-level array.
    pub in_list: bool,
}

/// `text` starts at a boundary, inside a top-level array if `in_list`.
pub fn last_boundary(text: &[u8], in_list: bool) -> Boundary {
    let mut records = match last_top_level_line(text) {
        Some(start) => Records::new(text, start, false),
        None => Records::new(text, 0, in_list),
    };
    let mut scratch = Scratch::default();
    let next_record = loop {
        scratch.clear();
        match records.skip(&mut scratch) {
            Some(record) if record.is_settled => {}
            Some(record) => break record.span.start,
            None => break text.len(),
        }
    };
    Boundary { at: next_record - indent_before(text, next_record), next_record, in_list: records.in_list }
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
