//! The members of the objects and arrays that functions have changed or made during one chunk.
//!
//! A list is never changed once it is here. An edit adds a new list for each parent up to the event, so copies of
//! an event share their nested values and still cannot disturb each other.

use std::ops::Range;

use super::value::{Field, Kind, SCRATCH_START, Value};

#[derive(Default)]
pub struct Edited {
    members: Vec<Field>,
    /// By the number that a value holds in place of its span.
    lists: Vec<Range<usize>>,
}

impl Edited {
    /// Makes a [`Kind::Object`] or a [`Kind::Array`].
    pub fn add(&mut self, kind: Kind, members: &[Field]) -> Value {
        let number = SCRATCH_START + self.lists.len() as u32;
        self.lists.push(self.members.len()..self.members.len() + members.len());
        self.members.extend_from_slice(members);
        Value { start: number, end: number, kind }
    }

    /// Their slots are still those of the place where the value was made.
    pub fn members(&self, value: Value) -> &[Field] {
        debug_assert!(value.is_edited());
        &self.members[self.lists[(value.start - SCRATCH_START) as usize].clone()]
    }

    pub fn clear(&mut self) {
        self.members.clear();
        self.lists.clear();
    }

    pub fn used_bytes(&self) -> usize {
        size_of_val(&self.members[..]) + size_of_val(&self.lists[..])
    }

    pub fn memory_bytes(&self) -> usize {
        self.members.capacity() * size_of::<Field>() + self.lists.capacity() * size_of::<Range<usize>>()
    }
}
