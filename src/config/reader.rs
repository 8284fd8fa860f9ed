//! Gives a [`Node`] its types, with errors that name the place and the fix.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};

use super::Error;
use super::node::{Content, Node};
use crate::nearest::nearest;

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Error::new(message.to_string())
    }

    /// The value is left out, since it may be a secret.
    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        let expected = expected.to_string();
        let expected = if expected.starts_with("struct") { "a block of keys" } else { &expected };
        Error::new(format!("expected {expected}"))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        unknown_key(key, known)
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        Error::new(format!("`{value}` is not supported here: use one of {}", known.join(", ")))
    }

    fn missing_field(key: &'static str) -> Self {
        Error::new(format!("`{key}` is required"))
    }
}

pub fn unknown_key(key: &str, known: &[&'static str]) -> Error {
    match nearest(key, known) {
        Some((nearest, _)) => {
            Error::new(format!("unknown key `{key}`: the nearest known key is `{nearest}`"))
        }
        None => Error::new(format!("unknown key `{key}`: none is taken here")),
    }
}

impl Node {
    fn parse<T: FromStr>(&self, expected: &str) -> Result<T, Error> {
        let parsed = self.as_text().and_then(|text| text.to_ascii_lowercase().parse().ok());
        self.placed(parsed.ok_or_else(|| Error::new(format!("expected {expected}"))))
    }

    fn placed<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error| error.at(&self.place))
    }

    /// A key with no value counts as unset.
    fn entries<'de>(&self) -> MapDeserializer<'de, impl Iterator<Item = (&Node, &Node)>, Error> {
        let entries = if let Content::Map(entries) = &self.content { &entries[..] } else { &[] };
        let set = entries.iter().filter(|(_, value)| !matches!(value.content, Content::Null));
        MapDeserializer::new(set.map(|(key, value)| (key, value)))
    }
}

impl IntoDeserializer<'_, Error> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! from_text {
    ($($method:ident => $visit:ident, $expected:literal;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.placed(visitor.$visit(self.parse($expected)?))
        }
    )*};
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.placed(match &self.content {
            Content::Text(text) | Content::Literal(text) => visitor.visit_str(text),
            Content::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Content::Null | Content::Map(_) => visitor.visit_map(self.entries()),
        })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.placed(visitor.visit_some(self))
    }

    /// One value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.content {
            Content::Text(_) | Content::Literal(_) => {
                self.placed(visitor.visit_seq(SeqDeserializer::new(std::iter::once(self))))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match &self.content {
            // Serde would fill the keys by position.
            Content::List(_) => self.placed(Err(de::Error::invalid_type(Unexpected::Seq, &visitor))),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.placed(match &self.content {
            Content::Text(text) | Content::Literal(text) => {
                visitor.visit_enum(text.as_str().into_deserializer())
            }
            _ => visitor.visit_enum(MapAccessDeserializer::new(self.entries())),
        })
    }

    from_text! {
        deserialize_bool => visit_bool, "`true` or `false`";
        deserialize_u8 => visit_u64, "a whole number";
        deserialize_u16 => visit_u64, "a whole number";
        deserialize_u32 => visit_u64, "a whole number";
        deserialize_u64 => visit_u64, "a whole number";
        deserialize_i32 => visit_i64, "a whole number";
        deserialize_f64 => visit_f64, "a number";
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i64 f32 char str string bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct map
        identifier ignored_any
    }
}
