//! The overflow column: an object of the fields that no other column took, nested as they came.

use crate::event::{Kind, Names, Slot, Text, Value};
use crate::table::Cell;

/// Brings the fields of each row together, and within it those of each nested object.
pub fn sort(leftovers: &mut [Cell], names: &Names) {
    leftovers.sort_by_cached_key(|cell| {
        let mut path: Vec<Slot> = names.ancestors(cell.slot).collect();
        path.reverse();
        (cell.row, path)
    });
}

/// Returns the column's JSON and its cells. `own` has the cells of a field with the column's own name.
pub fn merge(own: &[Cell], leftovers: &[Cell], text: Text, names: &Names) -> (Vec<u8>, Vec<Cell>) {
    let (mut json, mut cells) = (Vec::new(), Vec::new());
    let mut own = own.iter().filter(|cell| cell.value.kind != Kind::Null).peekable();
    let mut rows = leftovers.chunk_by(|a, b| a.row == b.row).peekable();
    let mut writer = ObjectWriter { text, names, open: Vec::new(), path: Vec::new() };
    loop {
        let next_rows = [own.peek().map(|cell| cell.row), rows.peek().map(|fields| fields[0].row)];
        let Some(row) = next_rows.into_iter().flatten().min() else { return (json, cells) };
        let start = json.len();
        match (own.next_if(|cell| cell.row == row), rows.next_if(|fields| fields[0].row == row)) {
            (Some(own), None) => text.write_json(own.value, &mut json),
            (own, fields) => writer.write(own, fields.unwrap_or_default(), &mut json),
        }
        cells.push(Cell { row, slot: Slot::ROOT, value: Value::new(Kind::Json, start, json.len()) });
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
        for field in own.filter(|_| own_object.is_none()).into_iter().chain(fields) {
            self.enter_parent_of(field.slot, out);
            self.write_name(field.slot, out);
            self.text.write_json(field.value, out);
        }
        out.extend(std::iter::repeat_n(b'}', self.open.drain(..).count() + 1));
    }

    fn enter_parent_of(&mut self, slot: Slot, out: &mut Vec<u8>) {
        if self.names.parent(slot) == self.open.last().copied().unwrap_or(Slot::ROOT) {
            return;
        }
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

    fn write_name(&self, slot: Slot, out: &mut Vec<u8>) {
        out.extend((out.last() != Some(&b'{')).then_some(b','));
        self.names.write_key(slot, out);
    }
}
