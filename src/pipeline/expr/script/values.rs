//! Carries values into QuickJS and back. What a script only passes on comes back as it was, with every digit.

use bumpalo::Bump;
use foldhash::HashMap;
use rquickjs::function::Constructor;
use rquickjs::object::Property;
use rquickjs::{Array, Coerced, Ctx, Exception, Object, Result, Type, Value};

use crate::limits;
use crate::pipeline::expr::value::Val;

/// A double holds any number of fewer.
const INEXACT_DIGITS: usize = 16;

pub struct Crossing<'a, 'js> {
    context: Ctx<'js>,
    arena: &'a Bump,
    /// The long numbers that have been sent, by their doubles. `None` where several share one.
    long_numbers: HashMap<u64, Option<&'a str>>,
    depth: usize,
    received_bytes: usize,
}

impl<'a, 'js> Crossing<'a, 'js> {
    pub fn new(context: &Ctx<'js>, arena: &'a Bump) -> Self {
        Self {
            context: context.clone(),
            arena,
            long_numbers: HashMap::default(),
            depth: 0,
            received_bytes: 0,
        }
    }

    pub fn send(&mut self, value: Val<'a>) -> Result<Value<'js>> {
        let context = self.context.clone();
        Ok(match value {
            Val::Undefined => Value::new_undefined(context),
            Val::Null => Value::new_null(context),
            Val::Bool(truth) => Value::new_bool(context, truth),
            Val::Number(number) => Value::new_float(context, number),
            Val::Digits(digits) => {
                if digits.len() >= INEXACT_DIGITS {
                    let known = self.long_numbers.entry(value.to_number().to_bits()).or_insert(Some(digits));
                    *known = known.filter(|known| *known == digits);
                }
                Value::new_float(context, value.to_number())
            }
            Val::Str(text) => rquickjs::String::from_str(context, text)?.into_value(),
            Val::Date(millis) => self.date()?.construct((millis,))?,
            Val::Container(container) => {
                self.send(container.open(self.arena).ok_or_else(|| self.too_large())?)?
            }
            Val::Array(items) => {
                let array = Array::new(context)?;
                items.iter().enumerate().try_for_each(|(index, item)| array.set(index, self.send(*item)?))?;
                array.into_value()
            }
            Val::Object(members) => {
                let object = Object::new(context)?;
                for (name, value) in members {
                    // Defined and not set, so that a member called `__proto__` is only a member.
                    object.prop(
                        *name,
                        Property::from(self.send(*value)?).writable().enumerable().configurable(),
                    )?;
                }
                object.into_value()
            }
        })
    }

    /// Whatever equals the same part of `like` is that part itself.
    pub fn receive(&mut self, value: Value<'js>, like: Val<'a>) -> Result<Val<'a>> {
        self.received_bytes += size_of::<(&str, Val)>();
        if self.depth > limits::NESTING_DEPTH || self.received_bytes > limits::SCRIPT_BYTES {
            return Err(self.too_large());
        }
        Ok(match value.type_of() {
            Type::Null => Val::Null,
            Type::Bool => Val::Bool(value.as_bool() == Some(true)),
            _ if let Some(number) = value.as_number() => match self.long_numbers.get(&number.to_bits()) {
                _ if like.as_number() == Some(number) => like,
                Some(Some(digits)) => Val::Digits(digits),
                _ => Val::Number(number),
            },
            Type::BigInt => Val::Digits(self.arena.alloc_str(&value.get::<Coerced<String>>()?)),
            _ if let Some(text) = value.as_string() => Val::Str(self.text(text.clone(), like.as_str())?),
            Type::Function | Type::Constructor => Val::Undefined,
            _ if let Some(object) = value.as_object() => {
                self.depth += 1;
                let nested = self.nested(object, like);
                self.depth -= 1;
                nested?
            }
            _ => Val::Undefined,
        })
    }

    fn text(&mut self, text: rquickjs::String<'js>, like: Option<&'a str>) -> Result<&'a str> {
        let text = text.to_cstring()?;
        self.received_bytes += text.len();
        let same = like.filter(|like| like.as_bytes() == text.as_bytes());
        Ok(same.unwrap_or_else(|| self.arena.alloc_str(&String::from_utf8_lossy(text.as_bytes()))))
    }

    fn nested(&mut self, object: &Object<'js>, like: Val<'a>) -> Result<Val<'a>> {
        let opened =
            if let Val::Container(container) = like { container.open(self.arena) } else { Some(like) };
        if let Some(array) = object.as_array() {
            let old = opened.and_then(|opened| opened.items(self.arena));
            let mut items = bumpalo::collections::Vec::new_in(self.arena);
            for index in 0..array.len() {
                let like = old.and_then(|old| old.get(index).copied());
                items.push(self.receive(array.get(index)?, like.unwrap_or(Val::Undefined))?);
            }
            let is_same = |old: &[Val<'a>]| {
                old.len() == items.len() && old.iter().zip(&items).all(|(old, new)| old.is(*new))
            };
            return Ok(if old.is_some_and(is_same) { like } else { Val::Array(items.into_bump_slice()) });
        }
        if object.is_instance_of(self.date()?) {
            return Ok(Val::Date(object.as_value().get::<Coerced<f64>>()?.0));
        }
        let old = if let Some(Val::Object(members)) = opened { Some(members) } else { None };
        let old: Option<HashMap<&str, Val>> = old.map(|members| members.iter().copied().collect());
        let (mut members, mut unchanged) = (bumpalo::collections::Vec::new_in(self.arena), 0);
        for member in object.props::<rquickjs::String, Value>() {
            let (name, value) = member?;
            let name = self.text(name, None)?;
            let like = old.as_ref().and_then(|old| old.get(name).copied());
            let value = self.receive(value, like.unwrap_or(Val::Undefined))?;
            unchanged += usize::from(like.is_some_and(|like| like.is(value)));
            members.push((name, value));
        }
        let is_same = old.is_some_and(|old| old.len() == unchanged) && members.len() == unchanged;
        Ok(if is_same { like } else { Val::Object(members.into_bump_slice()) })
    }

    fn date(&self) -> Result<Constructor<'js>> {
        self.context.globals().get("Date")
    }

    fn too_large(&self) -> rquickjs::Error {
        Exception::throw_range(&self.context, "the result is nested too deep or too large")
    }
}
