//! Reads the text behind values, and writes any value as JSON.

use super::edited::Edited;
use super::json::{append_short, close_json, write_short_json_string};
use super::names::Names;
use super::value::{Field, Kind, SCRATCH_START, Value};

/// Everything that values point into. All of it is UTF-8.
#[derive(Clone, Copy, Default)]
pub struct Text<'a> {
    pub source: &'a [u8],
    pub scratch: &'a [u8],
    /// Where in `source` the four digits of each `\u` escape of half a surrogate pair stand, in order.
    pub lone_surrogates: &'a [u32],
    /// Absent where no function can have run.
    pub edited: Option<(&'a Edited, &'a Names)>,
}

impl<'a> Text<'a> {
    /// The buffer from the value's first byte on. Reading past the value lets copies have a fixed size.
    #[inline]
    pub fn onward(&self, value: Value) -> &'a [u8] {
        let (buffer, first) = self.buffer_of(value);
        buffer.get((value.start - first) as usize..).unwrap_or_default()
    }

    /// The buffer that a written value is in, and the offset that values give its first byte.
    #[inline(always)]
    pub fn buffer_of(&self, value: Value) -> (&'a [u8], u32) {
        if value.is_in_source() { (self.source, 0) } else { (self.scratch, SCRATCH_START) }
    }

    /// An edited object or array has none. [`Text::write_json`] spells it out.
    #[inline]
    pub fn bytes(&self, value: Value) -> &'a [u8] {
        &self.onward(value)[..value.len()]
    }

    #[inline]
    pub fn is_object(&self, value: Value) -> bool {
        value.kind == Kind::Object || value.kind == Kind::Json && self.onward(value).starts_with(b"{")
    }

    #[inline]
    pub fn is_array(&self, value: Value) -> bool {
        value.is_nested() && !self.is_object(value)
    }

    /// Appends the value as JSON. What nothing has changed is copied as it was written, but for text.
    #[inline(always)]
    pub fn write_json(&self, value: Value, out: &mut Vec<u8>) {
        if value.is_text() {
            write_short_json_string(self.onward(value), value.len(), out);
        } else {
            self.write_other(value, out);
        }
    }

    fn write_other(&self, value: Value, out: &mut Vec<u8>) {
        if value.kind == Kind::Null {
            return out.extend_from_slice(b"null");
        }
        if value.is_edited() {
            let (edited, _) = self.edited.expect("a store made the value");
            return self.write_members(value.kind, edited.members(value), out);
        }
        let copy_start = out.len();
        append_short(out, self.onward(value), value.len());
        let first = self.lone_surrogates.partition_point(|at| *at < value.start);
        for at in self.lone_surrogates[first..].iter().take_while(|at| **at < value.end) {
            out[copy_start + (at - value.start) as usize..][..4].copy_from_slice(b"fffd");
        }
    }

    /// Appends a [`Kind::Object`] or a [`Kind::Array`] of these members.
    pub fn write_members(&self, kind: Kind, members: &[Field], out: &mut Vec<u8>) {
        let (_, names) = self.edited.expect("a store named the members");
        let [open, close] = if kind == Kind::Object { *b"{}" } else { *b"[]" };
        out.push(open);
        for member in members {
            if kind == Kind::Object {
                names.write_key(member.slot, out);
            }
            self.write_json(member.value, out);
            out.push(b',');
        }
        close_json(close, out);
    }
}
