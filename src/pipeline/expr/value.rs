//! The values of expressions, and JavaScript's conversions between them.

use bumpalo::Bump;

use super::text::{self, MAX_STRING_BYTES, StringBuilder};
use super::{date, number};
use crate::event::{Value, close_json, write_json_string};
use crate::table::read_digits;

/// Arrays nested deeper than this have no text, so that an event cannot exhaust the stack.
const MAX_JOIN_DEPTH: usize = 32;
const MAX_LIST_ITEMS: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub enum Val<'a> {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    /// A JSON number as written, which stays exact if it is only passed on.
    Digits(&'a str),
    Str(&'a str),
    Array(&'a [Val<'a>]),
    Object(&'a [(&'a str, Val<'a>)]),
    Container(&'a dyn Container),
    /// Milliseconds since 1970, or NaN. Its text and its JSON are ISO 8601, in UTC.
    Date(f64),
}

/// An object or an array that lives in the event or in the config. An expression reads it where it is.
pub trait Container: std::fmt::Debug {
    /// `None` for an object.
    fn array_len(&self) -> Option<usize>;

    fn is_array(&self) -> bool {
        self.array_len().is_some()
    }

    fn item(&self, index: usize) -> Option<Val<'_>>;

    /// Of an object.
    fn member(&self, name: &str) -> Option<Val<'_>>;

    /// Its first level as a [`Val::Array`] or a [`Val::Object`], unless that is too long.
    fn open<'a>(&'a self, arena: &'a Bump) -> Option<Val<'a>>;

    /// What it is in the event, if it is from there.
    fn event_value(&self) -> Option<Value> {
        None
    }

    fn write_json(&self, out: &mut Vec<u8>) {
        self.open(&Bump::new()).unwrap_or(Val::Null).write_json(out);
    }
}

/// The `items` in the arena, unless there are too many.
pub fn list<T>(items: impl Iterator<Item = T>, arena: &Bump) -> Option<&[T]> {
    let items = bumpalo::collections::Vec::from_iter_in(items.take(MAX_LIST_ITEMS + 1), arena);
    (items.len() <= MAX_LIST_ITEMS).then(|| items.into_bump_slice())
}

impl<'a> Val<'a> {
    #[inline]
    pub fn is_truthy(self) -> bool {
        match self {
            Val::Undefined | Val::Null => false,
            Val::Bool(truth) => truth,
            Val::Number(_) | Val::Digits(_) => self.to_number().abs() > 0.0,
            Val::Str(text) => !text.is_empty(),
            Val::Array(_) | Val::Object(_) | Val::Container(_) | Val::Date(_) => true,
        }
    }

    #[inline]
    pub fn to_number(self) -> f64 {
        match self {
            Val::Number(number) => number,
            Val::Digits(text) | Val::Str(text) if let Some(whole) = read_digits(text.as_bytes()) => {
                whole as f64
            }
            _ => self.convert_to_number(),
        }
    }

    fn convert_to_number(self) -> f64 {
        match self {
            Val::Undefined => f64::NAN,
            Val::Null => 0.0,
            Val::Bool(truth) => f64::from(truth),
            Val::Number(number) | Val::Date(number) => number,
            Val::Digits(digits) => fast_float2::parse(digits).unwrap_or(f64::NAN),
            Val::Str(text) => number::parse(text),
            Val::Array(_) | Val::Object(_) | Val::Container(_) => {
                self.text(&Bump::new()).map_or(f64::NAN, number::parse)
            }
        }
    }

    /// `String(value)`. An array whose text would pass the size limit gives an empty string.
    pub fn to_str(self, arena: &'a Bump) -> &'a str {
        self.text(arena).unwrap_or_default()
    }

    /// Appends JSON, on one line. NaN, the infinities and `Undefined` are null, and an undefined member is left out.
    /// It gives up once `out` is too long for a string.
    pub fn write_json(self, out: &mut Vec<u8>) {
        match self {
            _ if out.len() > MAX_STRING_BYTES => {}
            Val::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
            Val::Number(number) if number.is_finite() => {
                number::write(number, &mut |piece| out.extend_from_slice(piece.as_bytes()))
            }
            Val::Undefined | Val::Null | Val::Number(_) => out.extend_from_slice(b"null"),
            Val::Digits(digits) => out.extend_from_slice(digits.as_bytes()),
            Val::Str(text) => write_json_string(text.as_bytes(), out),
            Val::Date(millis) => {
                date::to_iso(millis, &Bump::new()).map_or(Val::Null, Val::Str).write_json(out)
            }
            Val::Container(container) => container.write_json(out),
            Val::Array(items) => {
                out.push(b'[');
                for item in items {
                    item.write_json(out);
                    out.push(b',');
                }
                close_json(b']', out);
            }
            Val::Object(members) => {
                out.push(b'{');
                for (name, value) in members.iter().filter(|(_, value)| !matches!(value, Val::Undefined)) {
                    write_json_string(name.as_bytes(), out);
                    out.push(b':');
                    value.write_json(out);
                    out.push(b',');
                }
                close_json(b'}', out);
            }
        }
    }

    /// `value[name]`, or `Undefined` where there is none.
    pub fn member(self, name: &str, arena: &'a Bump) -> Val<'a> {
        let length = match self {
            Val::Container(object) if !object.is_array() => {
                return object.member(name).unwrap_or(Val::Undefined);
            }
            Val::Object(members) => {
                return members
                    .iter()
                    .rfind(|(own, _)| *own == name)
                    .map_or(Val::Undefined, |(_, value)| *value);
            }
            _ if name != "length" => {
                let index = name.parse().ok().filter(|&index| itoa::Buffer::new().format(index) == name);
                return index.and_then(|index| self.item(index, arena)).unwrap_or(Val::Undefined);
            }
            Val::Str(string) => text::length(string),
            Val::Container(array) => array.array_len().unwrap_or_default(),
            Val::Array(items) => items.len(),
            _ => return Val::Undefined,
        };
        Val::Number(length as f64)
    }

    pub(super) fn item(self, index: usize, arena: &'a Bump) -> Option<Val<'a>> {
        match self {
            Val::Str(string) => text::slice(string, index, index.checked_add(1)?, arena)
                .filter(|unit| !unit.is_empty())
                .map(Val::Str),
            Val::Container(array) => array.item(index),
            Val::Array(items) => items.get(index).copied(),
            _ => None,
        }
    }

    /// The items of an array of either kind.
    pub(super) fn items(self, arena: &'a Bump) -> Option<&'a [Val<'a>]> {
        match self {
            Val::Array(items) => Some(items),
            Val::Container(array) if array.is_array() => array.open(arena)?.items(arena),
            _ => None,
        }
    }

    /// `String(value)`, unless that is too long.
    pub(super) fn text(self, arena: &'a Bump) -> Option<&'a str> {
        Some(match self {
            Val::Str(text) => text,
            Val::Undefined => "undefined",
            Val::Null => "null",
            Val::Bool(true) => "true",
            Val::Bool(false) => "false",
            // A 64-bit id keeps all its digits.
            Val::Digits(digits) if digits != "-0" && !digits.contains(['.', 'e', 'E']) => digits,
            Val::Number(_) | Val::Digits(_) => number::to_text(self.to_number(), arena)?,
            Val::Date(millis) => date::to_iso(millis, arena).unwrap_or("Invalid Date"),
            _ if self.is_array() => self.join(",", arena)?,
            _ => "[object Object]",
        })
    }

    pub(super) fn join(self, separator: &str, arena: &'a Bump) -> Option<&'a str> {
        let mut out = StringBuilder::new(64, arena);
        self.join_into(&mut out, separator, MAX_JOIN_DEPTH, arena)?;
        out.finish()
    }

    fn join_into(
        self,
        out: &mut StringBuilder<'a>,
        separator: &str,
        depth: usize,
        arena: &'a Bump,
    ) -> Option<()> {
        for (index, &item) in self.items(arena)?.iter().enumerate() {
            out.push(if index == 0 { "" } else { separator });
            if item.is_array() {
                item.join_into(out, ",", depth.checked_sub(1)?, arena)?;
            } else if !item.is_nullish() {
                out.push(item.text(arena)?);
            }
        }
        Some(())
    }

    /// Whether it is the very value that `other` is, and not only an equal one.
    pub fn is(self, other: Self) -> bool {
        match (self, other) {
            (Val::Undefined, Val::Undefined) | (Val::Null, Val::Null) => true,
            (Val::Bool(one), Val::Bool(other)) => one == other,
            (Val::Number(one), Val::Number(other)) => one.to_bits() == other.to_bits(),
            (Val::Str(one), Val::Str(other)) | (Val::Digits(one), Val::Digits(other)) => {
                std::ptr::eq(one, other)
            }
            (Val::Array(one), Val::Array(other)) => std::ptr::eq(one, other),
            (Val::Object(one), Val::Object(other)) => std::ptr::eq(one, other),
            (Val::Container(one), Val::Container(other)) => std::ptr::addr_eq(one, other),
            _ => false,
        }
    }

    pub(super) fn is_array(self) -> bool {
        matches!(self, Val::Array(_)) || matches!(self, Val::Container(container) if container.is_array())
    }

    pub fn is_nullish(self) -> bool {
        matches!(self, Val::Undefined | Val::Null)
    }

    pub(super) fn is_object(self) -> bool {
        matches!(self, Val::Array(_) | Val::Object(_) | Val::Container(_) | Val::Date(_))
    }

    /// The number, if the value is one without conversion.
    pub(super) fn as_number(self) -> Option<f64> {
        matches!(self, Val::Number(_) | Val::Digits(_)).then(|| self.to_number())
    }

    pub(super) fn as_str(self) -> Option<&'a str> {
        if let Val::Str(text) = self { Some(text) } else { None }
    }

    pub(super) fn type_name(self) -> &'static str {
        match self {
            Val::Undefined => "undefined",
            Val::Bool(_) => "boolean",
            Val::Number(_) | Val::Digits(_) => "number",
            Val::Str(_) => "string",
            Val::Null | Val::Array(_) | Val::Object(_) | Val::Container(_) | Val::Date(_) => "object",
        }
    }
}
