//! Evaluates expressions on an event. Filters and evals reach fields by the editor's index, and
//! try an expression's fast paths before its tree.

use std::cell::{Cell, RefCell};

use super::editor::Editor;
use super::expr::{Arguments, EventTree, Expr, Picked, Script, Val, Written};
use super::field_index::FieldIndex;
use super::field_name::Name;
use crate::event::{Event, Field, Kind, Slot, Value};
use crate::parse::event_time;
use crate::table::time::{DatetimeReader, TICKS_PER_SECOND};

/// An expression whose result becomes a field.
pub(super) struct Formula {
    pub expr: Expr,
    /// Where each worker keeps the first of its constants.
    pub first_constant: usize,
}

/// One event as expressions see it.
pub(super) struct Evaluator<'e> {
    pub tree: EventTree<'e>,
    event: &'e Event,
    slots: &'e [Slot],
    index: &'e FieldIndex,
    datetimes: &'e RefCell<DatetimeReader>,
    received: i64,
    /// The size of the event's values that [`Evaluator::eval_with`] has read.
    read_bytes: Cell<usize>,
}

impl Evaluator<'_> {
    #[inline]
    fn eval<'a>(&'a self, expr: &'a Expr) -> Val<'a> {
        expr.eval(&|number| self.field(Name(number)), &self.tree)
    }

    /// `locals` stand in front of the event's fields.
    #[inline]
    pub fn eval_with<'a>(&'a self, expr: &'a Expr, locals: &[(Name, Val<'a>)]) -> Val<'a> {
        let field = |number| match locals.iter().find(|(name, _)| name.0 == number) {
            Some((_, local)) => *local,
            None => {
                self.read_bytes.update(|bytes| bytes + self.size_of(Name(number)));
                self.field(Name(number))
            }
        };
        expr.eval(&field, &self.tree)
    }

    /// About how much an expression may look through to read the field.
    fn size_of(&self, name: Name) -> usize {
        let own = self.index.position(self.event, self.slots[name.0]).map(|at| self.event.fields[at].value);
        match own {
            _ if name == Name::TIME => self.event.fields.len(),
            Some(value) if value.is_written() => value.len(),
            // It has no text, and is likely a part of the record.
            Some(value) if value.is_edited() => self.event.text().len(),
            None if name == Name::RAW || name == Name::EVENT => self.event.text().len(),
            _ => 0,
        }
    }

    #[inline(always)]
    fn field(&self, name: Name) -> Val<'_> {
        let (event, slot) = (self.event, self.slots[name.0]);
        match self.index.position(event, slot) {
            _ if name == Name::TIME => Val::Number(self.time() as f64 / TICKS_PER_SECOND as f64),
            _ if name == Name::EVENT => self.whole(),
            Some(position) => self.tree.read(event.fields[position]),
            None if name == Name::RAW && !event.edits.is_raw_removed => {
                self.tree.read(Field { slot, value: event.text() })
            }
            None => Val::Undefined,
        }
    }

    /// `__e`.
    #[inline(never)]
    fn whole(&self) -> Val<'_> {
        let supplied = [Name::RAW, Name::TIME].map(|name| (self.slots[name.0], self.field(name)));
        let own =
            self.event.fields.iter().filter(|field| supplied.iter().all(|(slot, _)| *slot != field.slot));
        let all = supplied.into_iter().chain(own.map(|field| (field.slot, self.tree.read(*field))));
        let members = all.filter(|(_, value)| !matches!(value, Val::Undefined));
        let members = members.map(|(slot, value)| (self.tree.name(slot), value));
        Val::Object(bumpalo::collections::Vec::from_iter_in(members, self.tree.arena).into_bump_slice())
    }

    /// Runs a script that changes `__e`. Gives each field that it has set, and with `None` each that it has removed.
    pub fn changes(&self, script: &Script) -> Option<Vec<(Slot, Option<Value>)>> {
        let (before, arena) = (self.whole(), self.tree.arena);
        let after = script.call(Arguments { values: arena.alloc([before]), arena }, before)?;
        let (Val::Object(before), Val::Object(after)) = (before, after) else { return Some(Vec::new()) };
        let mut old: foldhash::HashMap<&str, Val> = before.iter().copied().collect();
        let mut changes = Vec::new();
        for (name, value) in after {
            if !old.remove(name).is_some_and(|old| old.is(*value)) {
                let slot = self.tree.top_level_slot(name);
                changes.push((slot, self.tree.store(*value, slot)));
            }
        }
        changes.extend(old.into_keys().map(|name| (self.tree.top_level_slot(name), None)));
        Some(changes)
    }

    #[inline(never)]
    fn time(&self) -> i64 {
        let time = self.tree.with_scanner(|scanner, source| {
            event_time(self.event, scanner.names(), scanner.text(source), &mut self.datetimes.borrow_mut())
        });
        time.unwrap_or(self.received)
    }
}

impl Editor<'_> {
    /// For an expression that is evaluated many times on one event. What it reads there counts as spent.
    #[inline]
    pub(super) fn evaluate_again<T>(&mut self, event: &Event, work: impl FnOnce(&Evaluator) -> T) -> T {
        self.index(event);
        let evaluator = self.evaluator(event);
        let (result, read_bytes) = (work(&evaluator), evaluator.read_bytes.get());
        self.spend(read_bytes);
        result
    }

    /// It needs the index.
    #[inline(always)]
    fn evaluator<'e>(&'e mut self, event: &'e Event) -> Evaluator<'e> {
        self.cache.empty_arena();
        Evaluator {
            tree: EventTree::new(self.source, self.checked(), &mut self.reader.scanner, &self.cache.arena),
            event,
            slots: &self.cache.locals.slots,
            index: &self.cache.index,
            datetimes: &self.datetimes,
            received: self.received,
            read_bytes: Cell::new(0),
        }
    }

    #[inline(always)]
    pub(super) fn indexed(&self, event: &Event, name: Name) -> Option<usize> {
        self.cache.index.position(event, self.slot(name))
    }

    #[inline(always)]
    fn as_written<'a>(&'a self, event: &Event) -> impl Fn(usize) -> Written<'a> {
        #[inline(always)]
        move |number| {
            let name = Name(number);
            let Some(position) = self.indexed(event, name) else {
                return match name {
                    Name::RAW if event.raw_field().is_text() => {
                        Written::Text(self.text().bytes(event.text()))
                    }
                    Name::TIME => Written::Time,
                    Name::RAW | Name::EVENT => Written::Other,
                    _ => Written::Missing,
                };
            };
            let value = event.fields[position].value;
            match value.kind {
                _ if name == Name::TIME => Written::Time,
                _ if value.is_text() => Written::Text(self.text().bytes(value)),
                Kind::Number => Written::Number(self.text().bytes(value)),
                _ => Written::Other,
            }
        }
    }

    #[inline(always)]
    pub(super) fn passes(&mut self, filter: Option<&Expr>, event: &Event) -> bool {
        let Some(filter) = filter else { return true };
        self.index(event);
        let quick = filter.quick_truth(&self.as_written(event));
        quick.unwrap_or_else(|| self.passes_by_tree(filter, event))
    }

    #[inline(never)]
    fn passes_by_tree(&mut self, filter: &Expr, event: &Event) -> bool {
        self.evaluator(event).eval(filter).is_truthy()
    }

    /// The value for the field `name`. `None` for `undefined`. It needs the index.
    #[inline(always)]
    pub(super) fn compute(&mut self, formula: &Formula, event: &Event, name: Name) -> Option<Value> {
        let Formula { expr, first_constant } = formula;
        let choice = expr.quick_choice(&self.as_written(event));
        match choice {
            Some(Picked::Undefined) => None,
            Some(Picked::Null) => Some(Value::NULL),
            Some(Picked::Field(number)) if Name(number) == Name::TIME => self.time_as_value(event),
            Some(Picked::Field(number)) if Name(number) == Name::EVENT => {
                self.compute_anew(expr, event, name)
            }
            Some(Picked::Field(number)) => {
                let value = self
                    .indexed(event, Name(number))
                    .map_or(event.text(), |position| event.fields[position].value);
                Some(Value { kind: if value.is_text() { Kind::Decoded } else { value.kind }, ..value })
            }
            Some(Picked::Constant(place)) => self.constant(first_constant + place, |editor| {
                let slot = editor.slot(name);
                editor.evaluator(event).tree.store(expr.constant(place), slot)
            }),
            None => self.compute_anew(expr, event, name),
        }
    }

    #[inline(never)]
    pub(super) fn time_as_value(&mut self, event: &Event) -> Option<Value> {
        let evaluator = self.evaluator(event);
        evaluator.tree.store(evaluator.field(Name::TIME), Slot::ROOT)
    }

    #[inline(never)]
    fn compute_anew(&mut self, expr: &Expr, event: &Event, name: Name) -> Option<Value> {
        let joined = self.with_buffer(|editor, out| {
            let is_joined = expr.quick_text(&editor.as_written(event), out);
            is_joined.then(|| editor.add(Kind::Decoded, out))
        });
        joined.or_else(|| {
            let (slot, evaluator) = (self.slot(name), self.evaluator(event));
            evaluator.tree.store(evaluator.eval(expr), slot)
        })
    }

    /// Whether the field is missing, null or empty. It needs the index.
    #[inline(always)]
    pub(super) fn lacks(&mut self, event: &Event, name: Name) -> bool {
        let value = match self.indexed(event, name) {
            Some(position) => Some(event.fields[position].value),
            None if name == Name::TIME => {
                event_time(event, self.names(), self.text(), &mut self.datetimes.borrow_mut())
                    .map(Value::instant)
            }
            None if name == Name::RAW || self.is_path(name) => self.get(event, name),
            None => None,
        };
        value.is_none_or(|value| value.kind == Kind::Null || value.is_text() && value.is_empty())
    }

    /// As [`Editor::set`], and keeps the index.
    #[inline(always)]
    pub(super) fn assign(&mut self, event: &mut Event, name: Name, value: Option<Value>) {
        match (self.indexed(event, name), value) {
            (Some(position), Some(value)) if name != Name::TIME => event.fields[position].value = value,
            (None, None) if !name.is_supplied() && !self.is_path(name) => {}
            (None, Some(value)) if !name.is_supplied() && !self.is_path(name) => {
                self.cache.index.push(event, Field { slot: self.slot(name), value })
            }
            _ => {
                self.set(event, name, value);
                self.index(event);
            }
        }
    }
}
