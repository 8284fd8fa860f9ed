//! What functions work with: reading and writing an event's fields, and evaluating expressions on them.

use std::cell::{OnceCell, RefCell};
use std::ops::BitOr;

use bumpalo::Bump;

use super::Name;
use super::expr::{Expr, Val};
use super::field_format::Desk;
use crate::event::{Event, Field, Kind, Names, Slot, Text, Value};
use crate::flow::{Chunk, Part};
use crate::parse::{Reader, event_time};
use crate::table::time::{DatetimeReader, TICKS_PER_SECOND};

/// One worker's state for one program.
#[derive(Default)]
pub struct Memory {
    /// By [`Name`].
    slots: Vec<Slot>,
    scratch_slots: Vec<Slot>,
    /// By slot: the index of [`Subject::index`].
    pub(super) positions: Vec<u32>,
    /// By a sampler's place.
    counts: Vec<u64>,
    /// By a selector's place, and then by slot.
    pub(super) verdicts: Vec<Vec<Option<bool>>>,
    /// By a normalizer's place.
    pub(super) desks: Vec<Desk>,
    arena: Bump,
    /// By a constant's place: its value, once this chunk has needed it.
    constants: Vec<Option<Option<Value>>>,
    buffers: Vec<Vec<u8>>,
    events: Vec<Event>,
}

impl Memory {
    /// Forgets the values of the last chunk.
    pub fn start_text(&mut self) {
        self.constants.clear();
    }
}

pub struct Subject<'a> {
    pub source: &'a [u8],
    pub reader: &'a mut Reader,
    pub memory: &'a mut Memory,
    pub datetimes: RefCell<DatetimeReader>,
    /// When the event came, in ticks.
    pub received: i64,
    /// Where in `source` this part starts, and the part as a string. Checking it once beats checking each value.
    part: (usize, OnceCell<&'a str>),
}

impl<'a> Subject<'a> {
    pub fn new(chunk: &'a Chunk, index: usize, reader: &'a mut Reader, memory: &'a mut Memory) -> Self {
        let Part { end, received, .. } = chunk.parts[index];
        let mut datetimes = DatetimeReader::new(chunk.rules.zone.clone());
        datetimes.arrived_at(received);
        let part = (chunk.start_of(index), OnceCell::new());
        Self {
            source: &chunk.text[..end],
            reader,
            memory,
            datetimes: RefCell::new(datetimes),
            received,
            part,
        }
    }
}

impl Subject<'_> {
    #[inline]
    pub(super) fn start_event(&mut self, names: &[String]) {
        self.memory.arena.reset();
        if self.memory.slots.is_empty() {
            self.learn(names);
        }
    }

    #[cold]
    fn learn(&mut self, names: &[String]) {
        self.memory.slots = names.iter().map(|name| self.slot_of(name)).collect();
        let scratch = names.iter().zip(&self.memory.slots).filter(|(name, _)| name.starts_with("__"));
        self.memory.scratch_slots = scratch.map(|(_, slot)| *slot).collect();
        self.memory.positions = vec![0; self.memory.slots.iter().max().map_or(0, |last| last.index() + 1)];
    }

    pub fn names(&self) -> &Names {
        &self.reader.scanner.store.names
    }

    pub fn text(&self) -> Text<'_> {
        self.reader.scanner.store.scratch.text(self.source)
    }

    pub(super) fn slot(&self, name: Name) -> Slot {
        self.memory.slots[name.0]
    }

    pub(super) fn slot_of(&mut self, name: &str) -> Slot {
        self.reader.scanner.store.names.slot(Slot::ROOT, name.as_bytes())
    }

    #[inline]
    pub(super) fn get(&self, event: &Event, name: Name) -> Option<Value> {
        let own = event.position(self.slot(name)).map(|position| event.fields[position].value);
        own.or_else(|| (name == Name::RAW && !event.edits.is_raw_removed).then(|| event.text()))
    }

    /// `None` removes the field.
    pub(super) fn set(&self, event: &mut Event, name: Name, value: Option<Value>) {
        self.set_slot(event, self.slot(name), value);
    }

    /// `_raw` and `_time` are fields only where the record had them. Otherwise they stay the event's text and time.
    pub(super) fn set_slot(&self, event: &mut Event, slot: Slot, value: Option<Value>) {
        let own = event.position(slot).map(|position| &mut event.fields[position]);
        match (own, value) {
            (Some(own), Some(value)) => own.value = value,
            (Some(_), None) => event.fields.retain(|field| field.slot != slot),
            (None, _) if slot == self.slot(Name::RAW) => {
                event.edits.is_raw_removed = value.is_none_or(|value| value.kind == Kind::Null);
                event.edits.text = value.filter(|value| value.kind != Kind::Null).or(event.edits.text);
            }
            (None, _) if slot == self.slot(Name::TIME) => event.stamp = value,
            (None, _) => event.fields.extend(value.map(|value| Field { slot, value })),
        }
    }

    /// As [`Subject::set_slot`] for each, but with no search for most of those that are new.
    pub(super) fn set_all(&self, event: &mut Event, fields: &[Field]) {
        let bit = |slot: Slot| 1u128 << (slot.index() % 128);
        let own = event.fields.iter().map(|field| field.slot);
        let mut likely =
            own.chain([Name::RAW, Name::TIME].map(|name| self.slot(name))).map(bit).fold(0, BitOr::bitor);
        for field in fields {
            if likely & bit(field.slot) == 0 {
                event.fields.push(*field);
            } else {
                self.set_slot(event, field.slot, Some(field.value));
            }
            likely |= bit(field.slot);
        }
    }

    /// A value that is the same for every event, and so is made once for a chunk.
    #[inline(always)]
    pub(super) fn constant(
        &mut self,
        place: usize,
        make: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        if let Some(Some(known)) = self.memory.constants.get(place) {
            return *known;
        }
        std::hint::cold_path();
        let value = make(self);
        let constants = &mut self.memory.constants;
        constants.resize(constants.len().max(place + 1), None);
        *constants[place].insert(value)
    }

    #[inline]
    pub(super) fn add(&mut self, kind: Kind, bytes: &[u8]) -> Value {
        Value { kind, ..self.reader.scanner.store.scratch.add(bytes) }
    }

    pub(super) fn add_text(&mut self, text: &str) -> Value {
        self.add(Kind::Decoded, text.as_bytes())
    }

    /// A JSON number, `true` or `false`.
    pub(super) fn add_literal(&mut self, text: &str) -> Value {
        self.add(Kind::Literal, text.as_bytes())
    }

    /// Lends an empty buffer. A value is put together in one, since the scratch text cannot be read while it grows.
    #[inline(always)]
    pub(super) fn with_buffer<T>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<u8>) -> T) -> T {
        let mut buffer = self.memory.buffers.pop().unwrap_or_default();
        buffer.clear();
        let result = work(self, &mut buffer);
        self.memory.buffers.push(buffer);
        result
    }

    /// Lends a copy of a value's text.
    pub(super) fn with_text<T>(&mut self, value: Value, work: impl FnOnce(&mut Self, &str) -> T) -> T {
        self.with_buffer(|subject, copy| {
            copy.extend_from_slice(subject.text().bytes(value));
            work(subject, as_str(copy))
        })
    }

    /// Lends an event with no fields.
    pub(super) fn with_event<T>(&mut self, work: impl FnOnce(&mut Self, &mut Event) -> T) -> T {
        let mut event = self.memory.events.pop().unwrap_or_default();
        event.fields.clear();
        event.stamp = None;
        let result = work(self, &mut event);
        self.memory.events.push(event);
        result
    }

    #[inline(always)]
    pub(super) fn with_copy_unless(
        &mut self,
        is_last_use: bool,
        event: &mut Event,
        mut work: impl FnMut(&mut Subject, &mut Event),
    ) {
        if is_last_use {
            return work(self, event);
        }
        self.with_event(|subject, copy| {
            copy.fields.extend_from_slice(&event.fields);
            copy.envelope.clone_from(&event.envelope);
            let (fields, envelope) = (std::mem::take(&mut copy.fields), std::mem::take(&mut copy.envelope));
            *copy = Event { fields, envelope, ..*event };
            work(subject, copy);
        });
    }

    /// How many events have come this way before.
    pub(super) fn count(&mut self, counter: usize) -> u64 {
        let counts = &mut self.memory.counts;
        counts.resize(counts.len().max(counter + 1), 0);
        counts[counter] += 1;
        counts[counter] - 1
    }

    /// A field that a function names and that starts with `__` is the pipeline's own.
    #[inline]
    pub(super) fn has_scratch_fields(&self) -> bool {
        !self.memory.scratch_slots.is_empty()
    }

    pub(super) fn drop_scratch_fields(&self, event: &mut Event) {
        if self.has_scratch_fields() {
            event.fields.retain(|field| !self.memory.scratch_slots.contains(&field.slot));
        }
    }

    #[inline(always)]
    pub(super) fn str(&self, value: Value) -> &str {
        let (start, part) = &self.part;
        if value.is_in_source()
            && let Some(offset) = (value.start as usize).checked_sub(*start)
            && let Some(text) =
                part.get_or_init(|| as_str(&self.source[*start..])).get(offset..offset + value.len())
        {
            return text;
        }
        as_str(self.text().bytes(value))
    }

    #[inline(always)]
    pub(super) fn val(&self, value: Value) -> Val<'_> {
        let text = self.str(value);
        match value.kind {
            Kind::Null | Kind::Instant => Val::Null,
            Kind::Bool | Kind::Literal if text.starts_with(['t', 'f']) => Val::Bool(text == "true"),
            Kind::Bool | Kind::Number | Kind::Literal => Val::Digits(text),
            Kind::Json | Kind::Built => Val::Json(text),
            Kind::Untyped | Kind::Text | Kind::Decoded => Val::Str(text),
        }
    }

    #[inline(never)]
    pub(super) fn field(&self, event: &Event, name: Name) -> Val<'_> {
        match name {
            Name::TIME => Val::Number(self.time(event) as f64 / TICKS_PER_SECOND as f64),
            _ => self.get(event, name).map_or(Val::Undefined, |value| self.val(value)),
        }
    }

    /// `locals` stand in front of the event's fields.
    pub(super) fn eval<'a>(&'a self, expr: &'a Expr, event: &Event, locals: &[(Name, Val<'a>)]) -> Val<'a> {
        let field = |number| match locals.iter().find(|(name, _)| name.0 == number) {
            Some((_, local)) => *local,
            None => self.field(event, Name(number)),
        };
        expr.eval(&field, &self.memory.arena)
    }

    pub(super) fn arena(&self) -> &Bump {
        &self.memory.arena
    }

    pub fn time(&self, event: &Event) -> i64 {
        event_time(event, self.names(), self.text(), &mut self.datetimes.borrow_mut())
            .unwrap_or(self.received)
    }

    /// Moves a value that was read from `text`, and not from the chunk, into the scratch text.
    pub(super) fn adopt(&mut self, text: &[u8], value: Value) -> Value {
        let kind = match value.kind {
            Kind::Bool | Kind::Number => Kind::Literal,
            Kind::Untyped | Kind::Text => Kind::Decoded,
            Kind::Json => Kind::Built,
            Kind::Null => return Value::NULL,
            Kind::Decoded | Kind::Built | Kind::Literal | Kind::Instant => return value,
        };
        self.add(kind, &text[value.start as usize..value.end as usize])
    }
}

fn as_str(bytes: &[u8]) -> &str {
    simdutf8::basic::from_utf8(bytes).unwrap_or_default()
}
