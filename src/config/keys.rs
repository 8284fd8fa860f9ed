//! Reads one block of keys as several types, each of which takes the keys that it knows.
//!
//! Serde's `flatten` cannot do this: it loses where each value stood, and cannot refuse an unknown key.

use serde::de::{Deserialize, Deserializer, Visitor};

use super::Error;
use super::node::{Content, Node};
use super::reader::unknown_key;

pub struct Keys {
    /// Without the keys that have been taken.
    block: Node,
    known: Vec<&'static str>,
}

impl Keys {
    pub fn of(block: Node) -> Result<Self, Error> {
        match block.content {
            Content::Map(_) | Content::Null => Ok(Self { block, known: Vec::new() }),
            _ => Err(Error::new("expected a block of keys").at(&block.place)),
        }
    }

    /// `T` is a struct.
    pub fn take<'de, T: Deserialize<'de>>(&mut self) -> Result<T, Error> {
        T::deserialize(self)
    }

    /// Fails on a key that no type has taken, unless it has no value.
    pub fn finish(self) -> Result<(), Error> {
        let Content::Map(entries) = &self.block.content else { return Ok(()) };
        match entries.iter().find(|(_, value)| !matches!(value.content, Content::Null)) {
            Some((key, _)) => Err(unknown_key(key.as_text().unwrap_or_default(), &self.known).at(&key.place)),
            None => Ok(()),
        }
    }
}

impl<'de> Deserializer<'de> for &mut Keys {
    type Error = Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.known.extend(keys);
        let content = Content::Map(self.block.remove(keys));
        Node { place: self.block.place.clone(), content }.deserialize_struct(name, keys, visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.block.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
