//! The expressions of filters and evals. They reach fields by an index, which lasts from one such step to the next.

use super::expr::{Expr, Val, Written};
use super::{Name, Subject};
use crate::event::{Event, Field, Kind, Value};

/// An expression whose result becomes a field.
pub(super) struct Formula {
    pub expr: Expr,
    /// Where each worker keeps the first of its constants.
    pub first_constant: usize,
}

impl Subject<'_> {
    /// Notes where the fields stand. The methods of this file need that again once anything else has changed them.
    #[inline]
    pub(super) fn index(&mut self, event: &Event) {
        let positions = &mut self.memory.positions[..];
        for (field, index) in event.fields.iter().zip(0..) {
            if let Some(position) = positions.get_mut(field.slot.index()) {
                *position = index;
            }
        }
    }

    /// What an earlier event has left in the index points at another field, or at none.
    #[inline(always)]
    fn indexed(&self, event: &Event, name: Name) -> Option<usize> {
        let slot = self.slot(name);
        let noted = self.memory.positions[slot.index()] as usize;
        let position = event.fields.get(noted).is_some_and(|field| field.slot == slot).then_some(noted);
        debug_assert_eq!(position, event.position(slot));
        position
    }

    #[inline(always)]
    fn written(&self, event: &Event, name: Name) -> Written<'_> {
        let Some(position) = self.indexed(event, name) else {
            return if name.is_supplied() { Written::Other } else { Written::Missing };
        };
        let value = event.fields[position].value;
        match value.kind {
            _ if name == Name::TIME => Written::Other,
            _ if value.is_text() => Written::Text(self.text().bytes(value)),
            Kind::Number => Written::Number(self.text().bytes(value)),
            _ => Written::Other,
        }
    }

    #[inline(always)]
    fn as_written<'a>(&'a self, event: &Event) -> impl Fn(usize) -> Written<'a> {
        #[inline(always)]
        move |number| self.written(event, Name(number))
    }

    #[inline(never)]
    fn eval_indexed<'a>(&'a self, expr: &'a Expr, event: &Event) -> Val<'a> {
        let field = |number| match self.indexed(event, Name(number)) {
            _ if Name(number).is_supplied() => self.field(event, Name(number)),
            Some(position) => self.val(event.fields[position].value),
            None => Val::Undefined,
        };
        expr.eval(&field, self.arena())
    }

    #[inline(always)]
    pub(super) fn passes(&self, filter: &Expr, event: &Event) -> bool {
        let quick = filter.quick_truth(&self.as_written(event));
        quick.unwrap_or_else(|| self.eval_indexed(filter, event).is_truthy())
    }

    /// `None` for `undefined`.
    #[inline(always)]
    pub(super) fn compute(&mut self, formula: &Formula, event: &Event) -> Option<Value> {
        let Formula { expr, first_constant } = formula;
        let choice = expr.quick_choice(&self.as_written(event));
        match choice {
            Some(place) => self.constant(first_constant + place, |subject| {
                subject.store(|subject, out| write(expr.constant(place, subject.arena()), out))
            }),
            None => self.store(|subject, out| match expr.quick_text(&subject.as_written(event), out) {
                true => Some(Kind::Decoded),
                false => write(subject.eval_indexed(expr, event), out),
            }),
        }
    }

    #[inline(never)]
    fn store(&mut self, write: impl FnOnce(&Self, &mut Vec<u8>) -> Option<Kind>) -> Option<Value> {
        self.with_buffer(|subject, out| {
            write(subject, out)
                .map(|kind| if kind == Kind::Null { Value::NULL } else { subject.add(kind, out) })
        })
    }

    /// As [`Subject::set`], and keeps the index.
    #[inline(always)]
    pub(super) fn assign(&mut self, event: &mut Event, name: Name, value: Option<Value>) {
        match (self.indexed(event, name), value) {
            (Some(position), Some(value)) => event.fields[position].value = value,
            (None, Some(value)) if !name.is_supplied() => {
                let slot = self.slot(name);
                self.memory.positions[slot.index()] = event.fields.len() as u32;
                event.fields.push(Field { slot, value });
            }
            _ => {
                self.set(event, name, value);
                self.index(event);
            }
        }
    }
}

/// Appends the text of a field that has this value. `None` for `undefined`.
#[inline(always)]
fn write(value: Val, out: &mut Vec<u8>) -> Option<Kind> {
    match value {
        Val::Undefined => return None,
        Val::Str(text) => {
            out.extend_from_slice(text.as_bytes());
            return Some(Kind::Decoded);
        }
        _ => value.write_json(out),
    }
    Some(match out.first() {
        Some(b'{' | b'[') => Kind::Built,
        Some(b'n') | None => Kind::Null,
        _ => Kind::Literal,
    })
}
