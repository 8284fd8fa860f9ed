//! Finds where an element ends. If it is broken, that is where the next record is likely to start, so it costs only
//! itself.

use memchr::memmem;

use super::tags::{Tag, TagKind, Tags, ends_line};
use crate::limits;
use crate::parse::json::indent_before;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Closed,
    Broken,
    /// The text has run out, and more of it could give another end.
    Open,
}

/// How far a tag is indented, if it starts its line.
fn margin(text: &[u8], tag: Tag) -> Option<usize> {
    let indent = indent_before(text, tag.start);
    text[..tag.start - indent].ends_with(b"\n").then_some(indent)
}

/// Where the element that `first` opens ends. `in_root` says that others like it may follow on its line.
pub fn element_end(tags: &mut Tags, first: Tag, in_root: bool) -> (usize, Ending) {
    let text = tags.text;
    if first.kind == TagKind::Empty {
        return (first.end, Ending::Closed);
    }
    let (own, indent) = (first.name(text), indent_before(text, first.start));
    let mut open = [own; limits::NESTING_DEPTH];
    let (mut depth, mut own_depth, mut at) = (1, 1, first.end);
    let (mut ending, mut is_too_deep, mut is_flat) = (Ending::Closed, false, None);
    // The first line, and the first tag inside a line, that would be the next record if this one were cut off.
    let (mut next_line, mut next_inline) = (None, None);
    while let Some(tag) = tags.next(at) {
        at = tag.end;
        let is_own = tag.opens() && tag.name(text) == own;
        if !matches!(tag.kind, TagKind::End | TagKind::Cdata | TagKind::Aside) {
            let is_at_margin = margin(text, tag).is_some_and(|own| own <= indent);
            // Where children are not indented, the margin says nothing.
            let is_flat = *is_flat.get_or_insert_with(|| is_at_margin && ends_line(text, first.end));
            if is_at_margin && (is_own || tag.kind == TagKind::Declaration) {
                let ending = if ending == Ending::Open { ending } else { Ending::Broken };
                return (earliest([next_line, next_inline]).unwrap_or(tag.start), ending);
            }
            if is_at_margin && (!is_flat || is_too_deep) {
                next_line.get_or_insert(tag.start);
            } else if is_own && !is_too_deep && (in_root || tag.has_namespace(text)) {
                next_inline.get_or_insert(tag.start);
            }
        }
        let mut is_wrong = matches!(tag.kind, TagKind::Stray | TagKind::Declaration);
        match tag.kind {
            TagKind::Start if let Some(place) = open.get_mut(depth) => {
                (*place, depth) = (tag.name(text), depth + 1)
            }
            TagKind::Start => (is_wrong, is_too_deep, next_inline) = (true, true, None),
            TagKind::End => {
                is_wrong = open[depth - 1] != tag.name(text);
                depth = (depth - 1).max(1);
                own_depth -= usize::from(tag.name(text) == own);
            }
            TagKind::Unclosed => ending = Ending::Open,
            _ => {}
        }
        own_depth += usize::from(is_own && tag.kind == TagKind::Start);
        if is_wrong && ending == Ending::Closed {
            ending = Ending::Broken;
        }
        if own_depth == 0 {
            return (tag.end, ending);
        }
        if ending != Ending::Closed
            && let Some(next) = earliest([next_line, next_inline])
        {
            return (next, ending);
        }
    }
    (earliest([next_line, next_inline]).unwrap_or(text.len()), Ending::Open)
}

fn earliest(places: [Option<usize>; 2]) -> Option<usize> {
    places.into_iter().flatten().min()
}

/// Finds the end of an element that is too long to parse, whose text comes in pieces.
pub struct OversizedEnd {
    /// `</name>`, and its start tag at the start of a line.
    closing: Vec<u8>,
    restart: Vec<u8>,
    /// The end of the last piece, in which the closing tag may have begun.
    seam: Vec<u8>,
}

impl OversizedEnd {
    /// `None` unless an element starts the text.
    pub fn new(text: &[u8]) -> Option<Self> {
        let first = Tags::new(text).starting_at(0)?;
        let name = (first.kind == TagKind::Start).then(|| first.name(text))?;
        let (closing, restart) =
            ([b"</", name, b">"].concat(), [b"\n", &text[first.start..first.end]].concat());
        Some(Self { closing, restart, seam: Vec::new() })
    }

    /// Takes the next piece, and returns how much of it the element covers if it ends before the piece does.
    pub fn find(&mut self, piece: &[u8]) -> Option<usize> {
        let before = self.seam.len();
        self.seam.extend_from_slice(piece);
        let closed = memmem::find(&self.seam, &self.closing).map(|at| at + self.closing.len() - before);
        let restart = memmem::find(piece, &self.restart);
        self.seam.drain(..self.seam.len().saturating_sub(self.closing.len()));
        earliest([closed, restart]).filter(|end| *end < piece.len())
    }
}
