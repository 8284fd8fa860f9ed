//! The operators that evaluate all their operands.

use std::cmp::Ordering;

use bumpalo::Bump;

use super::number::{self, to_int32};
use super::text::StringBuilder;
use super::value::Val;

#[derive(Clone, Copy, Debug)]
pub enum Unary {
    Not,
    Negate,
    Plus,
    BitNot,
    TypeOf,
}

impl Unary {
    pub fn apply(self, operand: Val<'_>) -> Val<'static> {
        match self {
            Unary::Not => Val::Bool(!operand.is_truthy()),
            Unary::Negate => Val::Number(-operand.to_number()),
            Unary::Plus => Val::Number(operand.to_number()),
            Unary::BitNot => Val::Number(f64::from(!to_int32(operand.to_number()))),
            Unary::TypeOf => Val::Str(operand.type_name()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Equal,
    NotEqual,
    Identical,
    NotIdentical,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    #[inline]
    pub fn holds<'a>(self, left: Val<'a>, right: Val<'a>, arena: &'a Bump) -> bool {
        match self {
            Comparison::Equal => are_equal(left, right, arena),
            Comparison::NotEqual => !are_equal(left, right, arena),
            Comparison::Identical => are_identical(left, right),
            Comparison::NotIdentical => !are_identical(left, right),
            Comparison::Less => order(left, right, arena).is_some_and(Ordering::is_lt),
            Comparison::LessOrEqual => order(left, right, arena).is_some_and(Ordering::is_le),
            Comparison::Greater => order(left, right, arena).is_some_and(Ordering::is_gt),
            Comparison::GreaterOrEqual => order(left, right, arena).is_some_and(Ordering::is_ge),
        }
    }
}

/// `===`. Objects are the same only if they lie at the same place.
pub fn are_identical(left: Val<'_>, right: Val<'_>) -> bool {
    match (left, right) {
        (Val::Str(left), Val::Str(right)) => left == right,
        (Val::Undefined, Val::Undefined) | (Val::Null, Val::Null) => true,
        (Val::Bool(left), Val::Bool(right)) => left == right,
        (Val::Container(left), Val::Container(right)) => match left.event_value() {
            Some(value) => right.event_value() == Some(value),
            None => std::ptr::addr_eq(left, right),
        },
        (Val::Object(left), Val::Object(right)) => !left.is_empty() && std::ptr::eq(left, right),
        (Val::Array(left), Val::Array(right)) => !left.is_empty() && std::ptr::eq(left, right),
        _ => left.as_number().is_some_and(|left| Some(left) == right.as_number()),
    }
}

#[inline]
fn are_equal<'a>(left: Val<'a>, right: Val<'a>, arena: &'a Bump) -> bool {
    match (left, right) {
        (Val::Str(left), Val::Str(right)) => left == right,
        _ if left.is_nullish() || right.is_nullish() => left.is_nullish() && right.is_nullish(),
        _ if left.is_object() && right.is_object() => are_identical(left, right),
        (object, other) | (other, object) if object.is_object() => {
            object.text(arena).is_some_and(|text| is_text_equal(text, other))
        }
        _ => left.to_number() == right.to_number(),
    }
}

fn is_text_equal(text: &str, other: Val<'_>) -> bool {
    other.as_str().map_or_else(|| number::parse(text) == other.to_number(), |other| text == other)
}

#[inline]
fn order<'a>(left: Val<'a>, right: Val<'a>, arena: &'a Bump) -> Option<Ordering> {
    let is_textual =
        |value| matches!(value, Val::Str(_) | Val::Array(_) | Val::Object(_) | Val::Container(_));
    if is_textual(left) && is_textual(right) {
        return Some(left.text(arena)?.encode_utf16().cmp(right.text(arena)?.encode_utf16()));
    }
    left.to_number().partial_cmp(&right.to_number())
}

#[derive(Clone, Copy, Debug)]
pub enum Arithmetic {
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
}

impl Arithmetic {
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Arithmetic::Subtract => left - right,
            Arithmetic::Multiply => left * right,
            Arithmetic::Divide => left / right,
            Arithmetic::Remainder => left % right,
            Arithmetic::Power => number::power(left, right),
            Arithmetic::BitAnd => (to_int32(left) & to_int32(right)).into(),
            Arithmetic::BitOr => (to_int32(left) | to_int32(right)).into(),
            Arithmetic::BitXor => (to_int32(left) ^ to_int32(right)).into(),
            Arithmetic::ShiftLeft => to_int32(left).wrapping_shl(to_int32(right) as u32).into(),
            Arithmetic::ShiftRight => to_int32(left).wrapping_shr(to_int32(right) as u32).into(),
            Arithmetic::ShiftRightUnsigned => {
                (to_int32(left) as u32).wrapping_shr(to_int32(right) as u32).into()
            }
        }
    }
}

#[inline]
pub fn add<'a>(left: Val<'a>, right: Val<'a>, arena: &'a Bump) -> Option<Val<'a>> {
    let is_textual = |value: Val<'_>| matches!(value, Val::Str(_)) || value.is_object();
    if is_textual(left) || is_textual(right) {
        return concatenate(&[left, right], arena);
    }
    Some(Val::Number(left.to_number() + right.to_number()))
}

pub fn concatenate<'a>(parts: &[Val<'a>], arena: &'a Bump) -> Option<Val<'a>> {
    let mut out =
        StringBuilder::new(parts.iter().map(|part| part.as_str().map_or(24, str::len)).sum(), arena);
    for part in parts {
        out.push(part.text(arena)?);
    }
    out.finish().map(Val::Str)
}

/// `object[key]`.
pub fn index<'a>(object: Val<'a>, key: Val<'a>, arena: &'a Bump) -> Option<Val<'a>> {
    match (object, key) {
        (Val::Array(items), Val::Number(at)) => {
            items.get(usize::try_from(number::as_integer(at)?).ok()?).copied()
        }
        _ => Some(object.member(key.text(arena)?, arena)),
    }
}
