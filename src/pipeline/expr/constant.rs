//! Values that are known before any event: literals, `C.vars`, and whatever is worked out from them alone. They are
//! compiled once and shared by the workers, and an object finds a member by hash.

use bumpalo::Bump;

use super::value::{Container, Val, list};

#[derive(Clone, Debug)]
pub enum Constant {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    Date(f64),
    Str(Box<str>),
    Digits(Box<str>),
    Array(Box<[Constant]>),
    Object(Box<ConstantObject>),
}

#[derive(Clone, Debug)]
pub struct ConstantObject {
    members: Vec<(Box<str>, Constant)>,
    /// Of repeated names the last one counts.
    positions: foldhash::HashMap<Box<str>, usize>,
}

impl ConstantObject {
    pub fn members(&self) -> impl Iterator<Item = (&str, Val<'_>)> {
        self.members.iter().map(|(name, value)| (&**name, value.value()))
    }
}

impl Constant {
    pub fn new(value: Val<'_>) -> Self {
        match value {
            Val::Undefined => Self::Undefined,
            Val::Null => Self::Null,
            Val::Bool(truth) => Self::Bool(truth),
            Val::Number(number) => Self::Number(number),
            Val::Date(millis) => Self::Date(millis),
            Val::Str(text) => Self::Str(text.into()),
            Val::Digits(digits) => Self::Digits(digits.into()),
            Val::Array(items) => Self::Array(items.iter().copied().map(Self::new).collect()),
            Val::Object(members) => {
                Self::object(members.iter().map(|(name, value)| (*name, Self::new(*value))))
            }
            Val::Container(container) => container.open(&Bump::new()).map_or(Self::Undefined, Self::new),
        }
    }

    pub fn of_variable(value: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match value {
            Json::Null => Self::Null,
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => Self::Digits(number.to_string().into()),
            Json::String(text) => Self::Str(text.as_str().into()),
            Json::Array(items) => Self::Array(items.iter().map(Self::of_variable).collect()),
            Json::Object(members) => {
                Self::object(members.iter().map(|(name, value)| (name.as_str(), Self::of_variable(value))))
            }
        }
    }

    fn object<'a>(members: impl Iterator<Item = (&'a str, Constant)>) -> Self {
        let members: Vec<(Box<str>, _)> = members.map(|(name, value)| (name.into(), value)).collect();
        let positions = members.iter().map(|(name, _)| name.clone()).zip(0..).collect();
        Self::Object(Box::new(ConstantObject { members, positions }))
    }

    #[inline]
    pub fn value(&self) -> Val<'_> {
        match self {
            Self::Undefined => Val::Undefined,
            Self::Null => Val::Null,
            Self::Bool(truth) => Val::Bool(*truth),
            Self::Number(number) => Val::Number(*number),
            Self::Date(millis) => Val::Date(*millis),
            Self::Str(text) => Val::Str(text),
            Self::Digits(digits) => Val::Digits(digits),
            Self::Array(_) | Self::Object(_) => Val::Container(self),
        }
    }
}

impl Container for Constant {
    fn array_len(&self) -> Option<usize> {
        if let Self::Array(items) = self { Some(items.len()) } else { None }
    }

    fn item(&self, index: usize) -> Option<Val<'_>> {
        let Self::Array(items) = self else { return None };
        items.get(index).map(Self::value)
    }

    fn member(&self, name: &str) -> Option<Val<'_>> {
        let Self::Object(object) = self else { return None };
        Some(object.members[*object.positions.get(name)?].1.value())
    }

    fn open<'a>(&'a self, arena: &'a Bump) -> Option<Val<'a>> {
        match self {
            Self::Array(items) => list(items.iter().map(Self::value), arena).map(Val::Array),
            Self::Object(object) => list(object.members(), arena).map(Val::Object),
            _ => None,
        }
    }
}
