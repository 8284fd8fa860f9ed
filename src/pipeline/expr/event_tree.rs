//! Carries values between an event and an expression. A nested value crosses as a handle, and is opened only as far
//! as the expression looks into it.

use std::cell::RefCell;
use std::fmt;

use bumpalo::Bump;

use super::value::{Container, Val, list};
use super::{date, number};
use crate::event::{Field, Kind, Slot, Value, minify_json};
use crate::parse::json::Scanner;

/// Lasts for one evaluation, or a few.
pub struct EventTree<'a> {
    source: &'a [u8],
    /// A stretch of `source` that is known to be UTF-8, and where it starts.
    checked: (usize, &'a str),
    /// Looking into a value adds to the scanner's names and scratch text.
    scanner: RefCell<&'a mut Scanner>,
    pub arena: &'a Bump,
}

impl<'a> EventTree<'a> {
    #[inline]
    pub fn new(
        source: &'a [u8],
        checked: (usize, &'a str),
        scanner: &'a mut Scanner,
        arena: &'a Bump,
    ) -> Self {
        Self { source, checked, scanner: RefCell::new(scanner), arena }
    }

    /// For an evaluation that has no event.
    pub fn empty(scanner: &'a mut Scanner, arena: &'a Bump) -> Self {
        Self::new(&[], (0, ""), scanner, arena)
    }

    /// Lends the names and the text that values point into.
    pub fn with_scanner<T>(&self, read: impl FnOnce(&Scanner, &[u8]) -> T) -> T {
        read(&self.scanner.borrow(), self.source)
    }

    #[inline(always)]
    pub fn read(&self, field: Field) -> Val<'_> {
        match field.value.kind {
            Kind::Null | Kind::Instant => Val::Null,
            Kind::Bool => Val::Bool(field.value.len() == "true".len()),
            Kind::Number => Val::Digits(self.str(field.value)),
            Kind::Json | Kind::Object | Kind::Array => {
                Val::Container(self.arena.alloc(Nested { tree: self, field }))
            }
            _ => Val::Str(self.str(field.value)),
        }
    }

    pub fn name(&self, slot: Slot) -> &'a str {
        self.arena.alloc_str(self.scanner.borrow().names().name(slot))
    }

    pub fn top_level_slot(&self, name: &str) -> Slot {
        self.scanner.borrow_mut().store.names.slot(Slot::ROOT, name.as_bytes())
    }

    #[inline(always)]
    fn str(&self, value: Value) -> &'a str {
        let (start, checked) = self.checked;
        let offset = (value.start as usize).checked_sub(start);
        offset
            .and_then(|offset| checked.get(offset..offset + value.len()))
            .unwrap_or_else(|| self.copy(value))
    }

    /// The scratch text may move while the expression still has the string.
    fn copy(&self, value: Value) -> &'a str {
        let scanner = self.scanner.borrow();
        self.arena
            .alloc_str(simdutf8::basic::from_utf8(scanner.text(self.source).bytes(value)).unwrap_or_default())
    }

    /// `JSON.parse`.
    pub fn parse_json(&self, text: &str) -> Option<Val<'_>> {
        let mut scanner = self.scanner.borrow_mut();
        let original = scanner.store.scratch.add(text.as_bytes());
        let copy = scanner.store.scratch.lend_copy(original);
        let mut value = scanner.read_document(&copy.bytes).ok();
        scanner.store.scratch.return_copy(copy, value.iter_mut());
        let slot = scanner.store.names.slot(Slot::ROOT, b"JSON.parse");
        drop(scanner);
        Some(self.read(Field { slot, value: value? }))
    }

    /// Makes a value for the field `slot`. `None` for `undefined`.
    #[inline]
    pub fn store(&self, value: Val, slot: Slot) -> Option<Value> {
        Some(match value {
            Val::Undefined => return None,
            Val::Str(text) => self.span(Kind::Decoded, text),
            Val::Digits(digits) => self.span(Kind::Number, digits),
            Val::Bool(truth) => self.span(Kind::Bool, if truth { "true" } else { "false" }),
            Val::Number(number) if number.is_finite() => {
                let scratch = &mut self.scanner.borrow_mut().store.scratch;
                let start = scratch.used;
                number::write(number, &mut |piece| scratch.push(piece.as_bytes()));
                Value { kind: Kind::Number, ..scratch.since(start) }
            }
            Val::Null | Val::Number(_) => Value::NULL,
            Val::Date(millis) => {
                date::to_iso(millis, self.arena).map_or(Value::NULL, |text| self.span(Kind::Decoded, text))
            }
            Val::Array(_) | Val::Object(_) | Val::Container(_) => return self.store_nested(value, slot),
        })
    }

    fn store_nested(&self, value: Val, slot: Slot) -> Option<Value> {
        let mut fields = bumpalo::collections::Vec::new_in(self.arena);
        let kind = match value {
            Val::Array(items) => {
                fields.extend(
                    items
                        .iter()
                        .map(|item| Field { slot, value: self.store(*item, slot).unwrap_or(Value::NULL) }),
                );
                Kind::Array
            }
            Val::Object(members) => {
                for (name, value) in members {
                    let slot = self.scanner.borrow_mut().store.names.slot(slot, name.as_bytes());
                    fields.extend(self.store(*value, slot).map(|value| Field { slot, value }));
                }
                Kind::Object
            }
            Val::Container(container) => {
                return match container.event_value() {
                    Some(value) => Some(self.minified(value)),
                    None => self.store_nested(container.open(self.arena)?, slot),
                };
            }
            _ => return None,
        };
        Some(self.scanner.borrow_mut().store.edited.add(kind, &fields))
    }

    /// Text that was cut from the chunk needs no copy.
    #[inline]
    fn span(&self, kind: Kind, text: &str) -> Value {
        let start = text.as_ptr().addr().wrapping_sub(self.source.as_ptr().addr());
        if start < self.source.len() {
            return Value::new(kind, start, start + text.len());
        }
        Value { kind, ..self.scanner.borrow_mut().store.scratch.add(text.as_bytes()) }
    }

    /// An expression's result is on one line, however its input was laid out.
    fn minified(&self, value: Value) -> Value {
        let store = &mut self.scanner.borrow_mut().store;
        if store.text(self.source).bytes(value).iter().all(|byte| *byte > b' ') {
            return value;
        }
        store.build(self.source, Kind::Json, |text, out| {
            text.write_json(value, out);
            minify_json(out, 0);
        })
    }
}

/// An object or an array of the event.
struct Nested<'t, 'a> {
    tree: &'t EventTree<'a>,
    field: Field,
}

impl Nested<'_, '_> {
    fn with_members<T>(&self, read: impl FnOnce(&[Field]) -> T) -> T {
        read(self.tree.scanner.borrow_mut().members(self.tree.source, self.field))
    }
}

impl Container for Nested<'_, '_> {
    fn is_array(&self) -> bool {
        self.tree.with_scanner(|scanner, source| scanner.text(source).is_array(self.field.value))
    }

    fn array_len(&self) -> Option<usize> {
        self.is_array().then(|| self.with_members(<[Field]>::len))
    }

    fn item(&self, index: usize) -> Option<Val<'_>> {
        let item = self.is_array().then(|| self.with_members(|items| items.get(index).copied()))??;
        Some(self.tree.read(item))
    }

    fn member(&self, name: &str) -> Option<Val<'_>> {
        let (_, member) = self.tree.scanner.borrow_mut().member(self.tree.source, self.field, name)?;
        Some(self.tree.read(member))
    }

    fn open<'a>(&'a self, arena: &'a Bump) -> Option<Val<'a>> {
        let tree = self.tree;
        let members = self.with_members(|members| list(members.iter().copied(), arena))?.iter();
        if self.is_array() {
            return list(members.map(|item| tree.read(*item)), arena).map(Val::Array);
        }
        list(members.map(|member| (tree.name(member.slot), tree.read(*member))), arena).map(Val::Object)
    }

    fn event_value(&self) -> Option<Value> {
        Some(self.field.value)
    }

    fn write_json(&self, out: &mut Vec<u8>) {
        let start = out.len();
        self.tree.with_scanner(|scanner, source| scanner.text(source).write_json(self.field.value, out));
        minify_json(out, start);
    }
}

impl fmt::Debug for Nested<'_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.field.fmt(formatter)
    }
}
