//! Evaluates expressions on an event. Filters and evals reach fields by an index, which lasts from one such step to
//! the next, and try an expression's fast paths before its tree.

use std::cell::RefCell;

use super::editor::Editor;
use super::expr::{EventTree, Expr, Val, Written};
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
    /// The index of [`Editor::index`], if that is up to date.
    positions: Option<&'e [u32]>,
    datetimes: &'e RefCell<DatetimeReader>,
    received: i64,
}

impl Evaluator<'_> {
    /// `locals` stand in front of the event's fields.
    #[inline]
    pub fn eval<'a>(&'a self, expr: &'a Expr, locals: &[(Name, Val<'a>)]) -> Val<'a> {
        let field = |number| match locals.iter().find(|(name, _)| name.0 == number) {
            Some((_, local)) => *local,
            None => self.field(Name(number)),
        };
        expr.eval(&field, &self.tree)
    }

    #[inline(always)]
    fn field(&self, name: Name) -> Val<'_> {
        let (event, slot) = (self.event, self.slots[name.0]);
        match self.positions.map_or_else(|| event.position(slot), |index| indexed(index, event, slot)) {
            _ if name == Name::TIME => Val::Number(self.time() as f64 / TICKS_PER_SECOND as f64),
            Some(position) => self.tree.read(event.fields[position]),
            None if name == Name::RAW && !event.edits.is_raw_removed => {
                self.tree.read(Field { slot, value: event.text() })
            }
            None => Val::Undefined,
        }
    }

    #[inline(never)]
    fn time(&self) -> i64 {
        let time = self.tree.with_scanner(|scanner, source| {
            event_time(self.event, scanner.names(), scanner.text(source), &mut self.datetimes.borrow_mut())
        });
        time.unwrap_or(self.received)
    }
}

/// What an earlier event has left in the index points at another field, or at none.
#[inline(always)]
fn indexed(positions: &[u32], event: &Event, slot: Slot) -> Option<usize> {
    let noted = positions[slot.index()] as usize;
    let position = event.fields.get(noted).is_some_and(|field| field.slot == slot).then_some(noted);
    debug_assert_eq!(position, event.position(slot));
    position
}

impl Editor<'_> {
    /// It needs no index.
    pub(super) fn evaluator<'e>(&'e mut self, event: &'e Event) -> Evaluator<'e> {
        Evaluator { positions: None, ..self.indexed_evaluator(event) }
    }

    #[inline(always)]
    fn indexed_evaluator<'e>(&'e mut self, event: &'e Event) -> Evaluator<'e> {
        Evaluator {
            tree: EventTree::new(self.source, self.checked(), &mut self.reader.scanner, &self.cache.arena),
            event,
            slots: &self.cache.slots,
            positions: Some(&self.cache.positions),
            datetimes: &self.datetimes,
            received: self.received,
        }
    }

    /// Notes where the fields stand. The methods below need that again once anything else has changed them.
    #[inline]
    pub(super) fn index(&mut self, event: &Event) {
        let positions = &mut self.cache.positions[..];
        for (field, index) in event.fields.iter().zip(0..) {
            if let Some(position) = positions.get_mut(field.slot.index()) {
                *position = index;
            }
        }
    }

    #[inline(always)]
    fn indexed(&self, event: &Event, name: Name) -> Option<usize> {
        indexed(&self.cache.positions, event, self.slot(name))
    }

    #[inline(always)]
    fn as_written<'a>(&'a self, event: &Event) -> impl Fn(usize) -> Written<'a> {
        #[inline(always)]
        move |number| {
            let name = Name(number);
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
    }

    #[inline(always)]
    pub(super) fn passes(&mut self, filter: &Expr, event: &Event) -> bool {
        let quick = filter.quick_truth(&self.as_written(event));
        quick.unwrap_or_else(|| self.passes_by_tree(filter, event))
    }

    #[inline(never)]
    fn passes_by_tree(&mut self, filter: &Expr, event: &Event) -> bool {
        self.indexed_evaluator(event).eval(filter, &[]).is_truthy()
    }

    /// The value for the field `name`. `None` for `undefined`.
    #[inline(always)]
    pub(super) fn compute(&mut self, formula: &Formula, event: &Event, name: Name) -> Option<Value> {
        let Formula { expr, first_constant } = formula;
        let choice = expr.quick_choice(&self.as_written(event));
        match choice {
            Some(place) => self.constant(first_constant + place, |editor| {
                let slot = editor.slot(name);
                editor.evaluator(event).tree.store(expr.constant(place), slot)
            }),
            None => self.compute_anew(expr, event, name),
        }
    }

    #[inline(never)]
    fn compute_anew(&mut self, expr: &Expr, event: &Event, name: Name) -> Option<Value> {
        let joined = self.with_buffer(|editor, out| {
            let is_joined = expr.quick_text(&editor.as_written(event), out);
            is_joined.then(|| editor.add(Kind::Decoded, out))
        });
        joined.or_else(|| {
            let (slot, evaluator) = (self.slot(name), self.indexed_evaluator(event));
            evaluator.tree.store(evaluator.eval(expr, &[]), slot)
        })
    }

    /// As [`Editor::set`], and keeps the index.
    #[inline(always)]
    pub(super) fn assign(&mut self, event: &mut Event, name: Name, value: Option<Value>) {
        match (self.indexed(event, name), value) {
            (Some(position), Some(value)) => event.fields[position].value = value,
            (None, value) if !name.is_supplied() && !self.is_path(name) => {
                let slot = self.slot(name);
                self.cache.positions[slot.index()] = event.fields.len() as u32;
                event.fields.extend(value.map(|value| Field { slot, value }));
            }
            _ => {
                self.set(event, name, value);
                self.index(event);
            }
        }
    }
}
