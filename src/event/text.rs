//! Reads the text behind values, and writes any value as JSON.

use super::edited::Edited;
use super::json::{append_short, close_json, json_specials, write_json_string};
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
    pub fn write_json(&self, value: Value, out: &mut Vec<u8>) {
        if value.is_text() {
            return write_json_string(self.bytes(value), out);
        }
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

    /// Appends `"name":value,`. Most names and texts are short and need no escape, so blocks of a fixed size copy them.
    #[inline(always)]
    pub fn write_member(&self, names: &Names, Field { slot, value }: Field, out: &mut Vec<u8>) {
        let ((key, key_len), len) = (names.key(slot), value.len());
        if let (Some(key), Some(text)) = (key.first_chunk::<32>(), self.onward(value).first_chunk::<32>())
            && value.is_text()
            && key_len <= key.len()
            && let [first, second] = text.as_chunks().0
            && len <= (json_specials(first) | json_specials(second) << 16).trailing_zeros() as usize
        {
            let start = out.len();
            out.extend_from_slice(&[b'"'; 80]);
            let room: &mut [u8; 80] = out.last_chunk_mut().expect("it has just been added");
            room[..32].copy_from_slice(key);
            room[key_len] = b'"';
            room[key_len + 1..][..32].copy_from_slice(text);
            room[key_len + 1 + len..][..2].copy_from_slice(b"\",");
            return out.truncate(start + key_len + len + 3);
        }
        append_short(out, key, key_len);
        self.write_json(value, out);
        out.push(b',');
    }

    /// Appends a [`Kind::Object`] or a [`Kind::Array`] of these members.
    pub fn write_members(&self, kind: Kind, members: &[Field], out: &mut Vec<u8>) {
        let (_, names) = self.edited.expect("a store named the members");
        let [open, close] = if kind == Kind::Object { *b"{}" } else { *b"[]" };
        out.push(open);
        for member in members {
            if kind == Kind::Object {
                self.write_member(names, *member, out);
            } else {
                self.write_json(member.value, out);
                out.push(b',');
            }
        }
        close_json(close, out);
    }
}
