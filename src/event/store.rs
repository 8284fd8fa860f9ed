//! What a worker keeps beside a chunk for the sake of its events: names, scratch text and edited objects.

use super::edited::Edited;
use super::names::{Names, Slot};
use super::scratch::Scratch;
use super::text::Text;
use super::value::{Field, Kind, Value};

#[derive(Default)]
pub struct Store {
    pub names: Names,
    pub scratch: Scratch,
    pub edited: Edited,
    draft: Vec<u8>,
}

impl Store {
    /// Forgets the values of the last chunk. The names stay.
    pub fn clear(&mut self) {
        self.scratch.clear();
        self.edited.clear();
    }

    pub fn memory_bytes(&self) -> usize {
        self.names.memory_bytes() + self.scratch.memory_bytes() + self.edited.memory_bytes()
    }

    /// What the values read from `source` point into.
    #[inline]
    pub fn text<'a>(&'a self, source: &'a [u8]) -> Text<'a> {
        Text { edited: Some((&self.edited, &self.names)), ..self.scratch.text(source) }
    }

    /// Makes a top-level field that no record has. Its value lasts for this chunk.
    pub fn make_field(&mut self, name: &str, text: &str) -> Field {
        Field { slot: self.names.slot(Slot::ROOT, name.as_bytes()), value: self.scratch.add(text.as_bytes()) }
    }

    /// Gives an edited object or array its text. Any other value stays as it is.
    #[inline]
    pub fn written(&mut self, source: &[u8], value: Value) -> Value {
        if !value.is_edited() {
            return value;
        }
        self.build(source, Kind::Json, |text, out| text.write_json(value, out))
    }

    /// Makes a value of what `write` appends. That goes to a draft, since the scratch text cannot be read while it grows.
    #[inline]
    pub fn build(&mut self, source: &[u8], kind: Kind, write: impl FnOnce(Text, &mut Vec<u8>)) -> Value {
        let mut draft = std::mem::take(&mut self.draft);
        draft.clear();
        write(self.text(source), &mut draft);
        let value = Value { kind, ..self.scratch.add(&draft) };
        self.draft = draft;
        value
    }
}
