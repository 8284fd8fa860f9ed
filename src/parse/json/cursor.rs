//! Walks a document whose layout the caller knows, such as a protocol's envelope, in one pass.

use std::ops::Range;

use super::syntax::{Malformed, Problem, skip_space};
use super::value::{read_name, read_value};
use crate::event::{Scratch, Text, Value};
use crate::limits;

#[derive(Default)]
pub struct Cursor<'a> {
    source: &'a [u8],
    at: usize,
    depth: usize,
    scratch: Scratch,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        Self { source, ..Self::default() }
    }

    /// Moves on to another document.
    pub fn restart(&mut self, source: &'a [u8]) {
        (self.source, self.at, self.depth) = (source, 0, 0);
        self.forget();
    }

    /// Lets go of the values read so far.
    pub fn forget(&mut self) {
        self.scratch.clear();
    }

    /// What the values point into.
    #[inline]
    pub fn text(&self) -> Text<'_> {
        self.scratch.text(self.source)
    }

    /// The first byte of what comes next, or `None` at the end.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        self.at = skip_space(self.source, self.at);
        self.source.get(self.at).copied()
    }

    /// Reads the next value whole, whatever its type.
    #[inline]
    pub fn value(&mut self) -> Result<Value, Malformed> {
        let value;
        (value, self.at) = read_value(&mut self.scratch, self.source, self.at, self.depth)?;
        Ok(value)
    }

    /// Calls `member` with each name of the next object. It must read that member's value.
    #[inline]
    pub fn object<E: From<Malformed>>(
        &mut self,
        mut member: impl FnMut(&mut Self, Value) -> Result<(), E>,
    ) -> Result<(), E> {
        self.container(*b"{}", Problem::NotAnObject, |cursor| {
            let name;
            (name, cursor.at) = read_name(&mut cursor.scratch, cursor.source, cursor.at)?;
            member(cursor, name)
        })
    }

    /// How far it has read.
    #[inline]
    pub fn offset(&self) -> usize {
        self.at
    }

    /// Reads the next object if it is an earlier one with other values in some places. `pieces` are that one's text
    /// around those places, and `found` gets each new value. Otherwise the cursor stays where it is.
    #[inline]
    pub fn object_like(
        &mut self,
        pieces: &[Range<usize>],
        mut found: impl FnMut(usize, Value),
    ) -> Option<()> {
        let (source, (last, others)) = (self.source, pieces.split_last()?);
        let after = |piece: &Range<usize>, at: usize| {
            source[at..].starts_with(&source[piece.clone()]).then_some(at + piece.len())
        };
        let mut at = self.at;
        for (place, piece) in others.iter().enumerate() {
            let value;
            (value, at) = read_value(&mut self.scratch, source, after(piece, at)?, self.depth + 1).ok()?;
            found(place, value);
        }
        self.at = after(last, at)?;
        Some(())
    }

    /// Calls `item` before each item of the next array. It must read that item.
    #[inline]
    pub fn array<E: From<Malformed>>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.container(*b"[]", Problem::NotAnArray, item)
    }

    /// Fails unless the document has ended.
    pub fn end(&mut self) -> Result<(), Malformed> {
        self.peek().map_or(Ok(()), |_| Err(self.here(Problem::TrailingText)))
    }

    #[inline]
    fn container<E: From<Malformed>>(
        &mut self,
        [open, close]: [u8; 2],
        otherwise: Problem,
        mut item: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        if !self.take(open) {
            return Err(self.here(otherwise).into());
        }
        self.depth += 1;
        if self.depth > limits::NESTING_DEPTH {
            return Err(self.here(Problem::TooDeep).into());
        }
        let mut is_first = true;
        while !self.take(close) {
            if !std::mem::take(&mut is_first) && !self.take(b',') {
                return Err(self.here(Problem::ExpectedComma).into());
            }
            item(self)?;
        }
        self.depth -= 1;
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.source.get(self.at) == Some(&byte) || self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn here(&self, problem: Problem) -> Malformed {
        problem.at(self.source, self.at)
    }
}
