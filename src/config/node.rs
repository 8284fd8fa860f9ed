//! The config before it has types. Scalars stay text, so a flag, a variable and a YAML value are read alike and
//! `007` is never taken for a number.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess};
use serde_saphyr::Spanned;

use super::Error;
use super::error::Place;

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Text(String),
    /// A number or a boolean with no quotes, as it is spelt.
    Literal(String),
    List(Vec<Node>),
    /// The keys are text.
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn empty() -> Self {
        Self { place: Place::Default, content: Content::Null }
    }

    pub fn text(text: &str, place: Place) -> Self {
        Self { place, content: Content::Text(text.to_owned()) }
    }

    pub fn from_yaml(text: &str, place: &dyn Fn(u64) -> Place) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        crate::url_secrets::note(text);
        // An excerpt could quote a secret on a neighbouring line.
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        match serde_saphyr::from_str_with_options(text, options) {
            Ok(yaml) => Ok(Self::convert(yaml, text, place)),
            Err(error) => {
                Err(Error::new(error.to_string()).at(&place(error.location().map_or(1, |at| at.line()))))
            }
        }
    }

    fn convert(yaml: Spanned<Yaml>, source: &str, place: &dyn Fn(u64) -> Place) -> Self {
        let convert = |yaml| Self::convert(yaml, source, place);
        let content = match yaml.value {
            Yaml::Null => Content::Null,
            Yaml::Text(text) => Content::Text(text),
            Yaml::Typed => {
                let span = yaml.defined.span();
                Content::Literal(
                    source.chars().skip(span.offset() as usize).take(span.len() as usize).collect(),
                )
            }
            Yaml::List(items) => Content::List(items.into_iter().map(convert).collect()),
            Yaml::Map(entries) => Content::Map(
                (entries.into_iter())
                    .map(|(key, value)| {
                        (Self::text(&key.value, place(key.referenced.line())), convert(value))
                    })
                    .collect(),
            ),
        };
        Self { place: place(yaml.referenced.line()), content }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Content::Text(text) | Content::Literal(text) = &self.content { Some(text) } else { None }
    }

    /// For values of the user's own. A literal that JSON would spell otherwise, such as `007`, is text.
    pub fn to_json(&self) -> serde_json::Value {
        use serde_json::Value;
        match &self.content {
            Content::Null => Value::Null,
            Content::Text(text) => text.as_str().into(),
            Content::Literal(text) => {
                let typed = text.parse().ok().filter(|typed: &Value| typed.to_string().eq(text));
                typed.unwrap_or_else(|| text.as_str().into())
            }
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.as_text().unwrap_or_default(), value.to_json()))
                .collect(),
        }
    }

    pub fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn items_mut(&mut self) -> &mut [Node] {
        if let Content::List(items) = &mut self.content { items } else { &mut [] }
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        let entries = if let Content::Map(entries) = &mut self.content { &mut entries[..] } else { &mut [] };
        entries.iter_mut().map(|(_, value)| value)
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        let Content::Map(entries) = &self.content else { return None };
        entries.iter().find(|(key, _)| key.as_text() == Some(name)).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Node> {
        let Content::Map(entries) = &mut self.content else { return None };
        entries.iter_mut().find(|(key, _)| key.as_text() == Some(name)).map(|(_, value)| value)
    }

    /// Takes out the entries that have one of these names.
    pub fn remove(&mut self, names: &[&str]) -> Vec<(Node, Node)> {
        let Content::Map(entries) = &mut self.content else { return Vec::new() };
        entries.extract_if(.., |(key, _)| key.as_text().is_some_and(|name| names.contains(&name))).collect()
    }

    /// Sets the value at a dotted path, making what is missing on the way.
    pub fn set(&mut self, path: &str, value: Node) -> Result<(), Error> {
        let blank = || Node { place: value.place.clone(), content: Content::Null };
        let mut node = self;
        for step in path.split('.') {
            let index = step.parse::<usize>().ok();
            if matches!(node.content, Content::Null) {
                node.content =
                    if index.is_some() { Content::List(Vec::new()) } else { Content::Map(Vec::new()) };
            }
            node = match (&mut node.content, index) {
                (Content::List(items), Some(index)) if index <= items.len() => {
                    items.resize_with(items.len().max(index + 1), blank);
                    &mut items[index]
                }
                (Content::Map(entries), _) => {
                    let found = entries.iter().position(|(key, _)| key.as_text() == Some(step));
                    let index = found.unwrap_or_else(|| {
                        entries.push((Self::text(step, value.place.clone()), blank()));
                        entries.len() - 1
                    });
                    &mut entries[index].1
                }
                _ => {
                    let message = format!("there is no `{step}` in `{path}`: list items count from 0");
                    return Err(Error::new(message).at(&value.place));
                }
            };
        }
        *node = value;
        Ok(())
    }
}

enum Yaml {
    Null,
    Text(String),
    /// A number or a boolean, whose spelling is in the source.
    Typed,
    List(Vec<Spanned<Yaml>>),
    Map(Vec<(Spanned<String>, Spanned<Yaml>)>),
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

impl<'de> de::Visitor<'de> for YamlVisitor {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Null)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Yaml, E> {
        Ok(Yaml::Typed)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Yaml, E> {
        Ok(Yaml::Typed)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Yaml, E> {
        Ok(Yaml::Typed)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Yaml, E> {
        Ok(Yaml::Typed)
    }

    fn visit_str<E>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Yaml::Map)
    }
}

pub(super) fn on() -> bool {
    true
}
