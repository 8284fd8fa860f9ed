//! The overflow column: an object of the fields that no other column took, nested as they came.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray};
use arrow_buffer::{Buffer, NullBufferBuilder, OffsetBuffer};

use crate::event::{Kind, Names, Slot, Text};
use crate::table::Cell;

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
        let mut writer = ObjectWriter { text, names, open: Vec::new(), path: Vec::new() };
        offsets.push(0);
        for row in 0..self.rows as u32 {
            let start = json.len();
            match (own.next_if(|cell| cell.row == row), rows.next_if(|fields| fields[0].row == row)) {
                (None, None) => {}
                (Some(own), None) => text.write_json(own.value, &mut json),
                (own, Some(fields)) => writer.write(own, fields, &mut json),
            }
            if json.len() - start > self.limit {
                too_long(row, json.len() - start);
                json.truncate(start);
            }
            nulls.append(json.len() > start);
            offsets.push(json.len() as i32);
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

    /// With some room for escapes, since growing would copy it all.
    fn likely_bytes(&self, names: &Names) -> usize {
        let written = self.own.iter().chain(self.leftovers).filter(|cell| cell.value.is_written());
        let bytes: usize =
            written.map(|cell| names.key_len(cell.slot) + cell.value.len() + r#""","#.len()).sum();
        bytes + bytes / 16 + self.rows + 64
    }
}

struct ObjectWriter<'a> {
    text: Text<'a>,
    names: &'a Names,
    /// The nested objects whose closing brace is still to come.
    open: Vec<Slot>,
    path: Vec<Slot>,
}

impl ObjectWriter<'_> {
    fn write(&mut self, own: Option<&Cell>, fields: &[Cell], out: &mut Vec<u8>) {
        let own_object = own.filter(|own| self.text.is_object(own.value));
        match own_object {
            Some(object) => {
                // Reopened, for the leftovers to join it.
                self.text.write_json(object.value, out);
                out.pop();
                out.truncate(out.trim_ascii_end().len());
            }
            None => out.push(b'{'),
        }
        for fields in [own.filter(|_| own_object.is_none()).map_or(&[][..], std::slice::from_ref), fields] {
            for field in fields {
                if self.names.parent(field.slot) != self.open.last().copied().unwrap_or(Slot::ROOT) {
                    self.enter_parent_of(field.slot, out);
                }
                self.write_name(field.slot, out);
                self.text.write_json(field.value, out);
            }
        }
        out.extend(std::iter::repeat_n(b'}', self.open.drain(..).count() + 1));
    }

    #[inline(never)]
    fn enter_parent_of(&mut self, slot: Slot, out: &mut Vec<u8>) {
        self.path.clear();
        self.path.extend(self.names.ancestors(slot));
        self.path.reverse();
        let shared = self.open.iter().zip(&self.path).take_while(|(open, wanted)| open == wanted).count();
        out.extend(std::iter::repeat_n(b'}', self.open.len() - shared));
        for object in &self.path[shared..] {
            self.write_name(*object, out);
            out.push(b'{');
        }
        std::mem::swap(&mut self.open, &mut self.path);
    }

    #[inline(always)]
    fn write_name(&self, slot: Slot, out: &mut Vec<u8>) {
        if out.last() != Some(&b'{') {
            out.push(b',');
        }
        self.names.write_key(slot, out);
    }
}
