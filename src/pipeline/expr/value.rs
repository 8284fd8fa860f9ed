//! The values of expressions, and JavaScript's conversions between them.

use bumpalo::Bump;

use super::text::{self, Builder};
use super::{json, number, time};
use crate::table::read_digits;

/// Arrays nested deeper than this have no text, so that an event cannot exhaust the stack.
const MAX_JOIN_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug)]
pub enum Val<'a> {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    /// A JSON number as written, which stays exact if it is only passed on.
    Digits(&'a str),
    Str(&'a str),
    /// A valid JSON object or array as text, looked into lazily.
    Json(&'a str),
    Array(&'a [Val<'a>]),
    /// Milliseconds since 1970, or NaN. Its text and its JSON are ISO 8601, in UTC.
    Date(f64),
}

impl<'a> Val<'a> {
    #[inline]
    pub fn is_truthy(self) -> bool {
        match self {
            Val::Undefined | Val::Null => false,
            Val::Bool(truth) => truth,
            Val::Number(_) | Val::Digits(_) => self.to_number().abs() > 0.0,
            Val::Str(text) => !text.is_empty(),
            Val::Json(_) | Val::Array(_) | Val::Date(_) => true,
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
            Val::Json(_) | Val::Array(_) => self.text(&Bump::new()).map_or(f64::NAN, number::parse),
        }
    }

    /// `String(value)`. An array whose text would pass the size limit gives an empty string.
    pub fn to_str(self, arena: &'a Bump) -> &'a str {
        self.text(arena).unwrap_or_default()
    }

    /// Appends valid JSON, on one line. NaN, the infinities and `Undefined` are null.
    pub fn write_json(self, out: &mut Vec<u8>) {
        json::write(self, &mut |piece| out.extend_from_slice(piece.as_bytes()));
    }

    /// `value[name]`, or `Undefined` where there is none.
    pub fn member(self, name: &str, arena: &'a Bump) -> Val<'a> {
        let length = match self {
            Val::Json(object) if !json::is_array(object) => {
                return json::member(object, name, arena).unwrap_or(Val::Undefined);
            }
            _ if name != "length" => {
                let index = name.parse().ok().filter(|&index| itoa::Buffer::new().format(index) == name);
                return index.and_then(|index| self.item(index, arena)).unwrap_or(Val::Undefined);
            }
            Val::Str(string) => text::length(string),
            Val::Json(array) => json::children(array).count(),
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
            Val::Json(array) if json::is_array(array) => {
                Some(json::read(json::children(array).nth(index)?, arena))
            }
            Val::Array(items) => items.get(index).copied(),
            _ => None,
        }
    }

    /// The items of an array of either kind.
    pub(super) fn items(self, arena: &'a Bump) -> Option<&'a [Val<'a>]> {
        match self {
            Val::Array(items) => Some(items),
            Val::Json(array) if json::is_array(array) => {
                text::list(json::children(array).map(|item| json::read(item, arena)), arena)
            }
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
            Val::Date(millis) => time::to_iso(millis, arena).unwrap_or("Invalid Date"),
            Val::Json(_) if !self.is_array() => "[object Object]",
            Val::Json(_) | Val::Array(_) => self.join(",", arena)?,
        })
    }

    pub(super) fn join(self, separator: &str, arena: &'a Bump) -> Option<&'a str> {
        let mut out = Builder::new(64, arena);
        self.join_into(&mut out, separator, MAX_JOIN_DEPTH, arena)?;
        out.finish()
    }

    fn join_into(self, out: &mut Builder<'a>, separator: &str, depth: usize, arena: &'a Bump) -> Option<()> {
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

    pub(super) fn is_array(self) -> bool {
        matches!(self, Val::Array(_)) || matches!(self, Val::Json(text) if json::is_array(text))
    }

    pub(super) fn is_nullish(self) -> bool {
        matches!(self, Val::Undefined | Val::Null)
    }

    pub(super) fn is_object(self) -> bool {
        matches!(self, Val::Json(_) | Val::Array(_) | Val::Date(_))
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
            Val::Null | Val::Json(_) | Val::Array(_) | Val::Date(_) => "object",
        }
    }
}
