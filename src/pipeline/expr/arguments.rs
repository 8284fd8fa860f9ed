//! What the functions and methods of expressions are called with.

use bumpalo::Bump;

use super::value::Val;

pub type Builtin = for<'a> fn(Arguments<'a>) -> Option<Val<'a>>;

/// What a function is called with. For a method, the first value is its receiver.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub values: &'a [Val<'a>],
    pub arena: &'a Bump,
}

impl<'a> Arguments<'a> {
    pub fn value(self, at: usize) -> Val<'a> {
        self.values.get(at).copied().unwrap_or(Val::Undefined)
    }

    pub fn optional(self, at: usize) -> Option<Val<'a>> {
        Some(self.value(at)).filter(|value| !matches!(value, Val::Undefined))
    }

    pub fn text(self, at: usize) -> Option<&'a str> {
        self.value(at).text(self.arena)
    }

    /// The text of a value that is neither missing nor null.
    pub fn present_text(self, at: usize) -> Option<&'a str> {
        if self.value(at).is_nullish() { None } else { self.text(at) }
    }

    pub fn number(self, at: usize) -> f64 {
        self.value(at).to_number()
    }

    pub fn integer(self, at: usize, default: i64) -> i64 {
        self.optional(at).map_or(default, |value| value.to_number() as i64)
    }

    /// The receiver of a method that only strings have.
    pub fn string(self) -> Option<&'a str> {
        self.value(0).as_str()
    }
}
