//! The overflow column: an object of the fields that no other column took, nested as they came.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray};
use arrow_buffer::{Buffer, NullBufferBuilder, OffsetBuffer};

use crate::event::{Field, Kind, Names, Repeats, Slot, Text, close_json};
use crate::parse::json::Scanner;
use crate::table::Cell;

const SAMPLED_CELLS: usize = 512;

/// Brings the fields of each row together, and within it those of each nested object.
pub fn sort(leftovers: &mut [Cell], names: &Names) {
    leftovers.sort_by_cached_key(|cell| {
        let mut path: Vec<Slot> = names.ancestors(cell.slot).collect();
        path.reverse();
        (cell.row, path)
    });
}

/// The overflow column of one batch.
pub struct Overflow<'a> {
    /// The cells of a field with the column's own name.
    pub own: &'a [Cell],
    pub leftovers: &'a [Cell],
    pub rows: usize,
    /// A row whose object would be longer goes without it.
    pub limit: usize,
}

impl Overflow<'_> {
    /// Writes straight into the array, as this is often the largest column. `too_long` gets a row and its length.
    pub fn write(&self, text: Text, names: &Names, mut too_long: impl FnMut(u32, usize)) -> Option<ArrayRef> {
        if self.own.is_empty() && self.leftovers.is_empty() {
            return None;
        }
        let mut json = Vec::with_capacity(self.likely_bytes(names));
        let (mut offsets, mut nulls) = (Vec::with_capacity(self.rows + 1), NullBufferBuilder::new(self.rows));
        let mut own = self.own.iter().filter(|cell| cell.value.kind != Kind::Null).peekable();
        let mut rows = self.leftovers.chunk_by(|a, b| a.row == b.row).peekable();
        let mut writer = OverflowWriter { text, names, open: Vec::new(), path: Vec::new() };
        let (mut repeats, mut keys) = (Repeats::default(), DistinctKeys::default());
        offsets.push(0);
        for row in 0..self.rows as u32 {
            let start = json.len();
            match (own.next_if(|cell| cell.row == row), rows.next_if(|fields| fields[0].row == row)) {
                (None, None) => {}
                (Some(own), None) => text.write_json(own.value, &mut json),
                (own, Some(fields)) => {
                    writer.write(own, fields, &mut json);
                    if own.is_some() || repeats.are_among(names, fields.iter().map(|cell| cell.slot)) {
                        keys.ensure(&mut json, start);
                    }
                }
            }
            if json.len() - start > self.limit {
                too_long(row, json.len() - start);
                json.truncate(start);
            }
            nulls.append(json.len() > start);
            offsets.push(i32::try_from(json.len()).expect("a column's offsets fit"));
        }
        let is_filled = !json.is_empty();
        is_filled.then(|| {
            Arc::new(BinaryArray::new(
                OffsetBuffer::new(offsets.into()),
                Buffer::from_vec(json),
                nulls.finish(),
            )) as _
        })
    }

    /// From a sample, and with room to spare, since growing would copy it all.
    fn likely_bytes(&self, names: &Names) -> usize {
        let step = (self.leftovers.len() / SAMPLED_CELLS) | 1;
        let key_bytes: usize = self.leftovers.iter().step_by(step).map(|cell| names.key(cell.slot).1).sum();
        let value_bytes = |cells: &[Cell]| -> usize {
            cells
                .iter()
                .map(|cell| if cell.value.is_written() { cell.value.len() + r#""","#.len() } else { 0 })
                .sum()
        };
        let bytes = step * key_bytes + value_bytes(self.own) + value_bytes(self.leftovers);
        bytes + bytes / 8 + self.rows + 128
    }
}

/// The service keeps only one value of a key that an object has twice.
#[derive(Default)]
struct DistinctKeys {
    scanner: Scanner,
    repeats: Repeats,
    members: Vec<Field>,
}

impl DistinctKeys {
    /// Numbers the repeated keys of the object that `json` has from `start` on.
    #[inline(never)]
    fn ensure(&mut self, json: &mut Vec<u8>, start: usize) {
        let Self { scanner, repeats, members } = self;
        scanner.start_text();
        members.clear();
        if scanner.read_object(&json[start..], 0, Slot::ROOT, members).is_ok()
            && repeats.number(&mut scanner.store.names, members)
        {
            let object = json.split_off(start);
            scanner.text(&object).write_members(Kind::Object, members, json);
        }
    }
}

struct OverflowWriter<'a> {
    text: Text<'a>,
    names: &'a Names,
    /// The nested objects whose closing brace is still to come.
    open: Vec<Slot>,
    path: Vec<Slot>,
}

impl OverflowWriter<'_> {
    fn write(&mut self, own: Option<&Cell>, fields: &[Cell], out: &mut Vec<u8>) {
        match own {
            Some(object) if self.text.is_object(object.value) => {
                // Reopened, for the leftovers to join it.
                self.text.write_json(object.value, out);
                out.pop();
                out.truncate(out.trim_ascii_end().len());
                out.extend((out.last() != Some(&b'{')).then_some(b','));
            }
            _ => {
                out.push(b'{');
                self.write_members(own.map_or(&[], std::slice::from_ref), out);
            }
        }
        self.write_members(fields, out);
        self.close_all_but(0, out);
        close_json(b'}', out);
    }

    #[inline(never)]
    fn write_members(&mut self, fields: &[Cell], out: &mut Vec<u8>) {
        let (text, names) = (self.text, self.names);
        let mut parent = self.open.last().copied().unwrap_or(Slot::ROOT);
        for &Cell { slot, value, .. } in fields {
            if names.parent(slot) != parent {
                parent = names.parent(slot);
                self.enter_parent_of(slot, out);
            }
            text.write_member(names, Field { slot, value }, out);
        }
    }

    #[inline(never)]
    fn enter_parent_of(&mut self, slot: Slot, out: &mut Vec<u8>) {
        self.path.clear();
        self.path.extend(self.names.ancestors(slot));
        self.path.reverse();
        let shared = self.open.iter().zip(&self.path).take_while(|(open, wanted)| open == wanted).count();
        self.close_all_but(shared, out);
        for object in &self.path[shared..] {
            self.names.write_key(*object, out);
            out.push(b'{');
        }
        std::mem::swap(&mut self.open, &mut self.path);
    }

    fn close_all_but(&mut self, staying: usize, out: &mut Vec<u8>) {
        for _ in self.open.drain(staying..) {
            close_json(b'}', out);
            out.push(b',');
        }
    }
}
