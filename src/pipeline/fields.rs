//! The functions that add, remove and retype fields: `eval`, `rename`, `numerify`, `lookup` and `unroll`.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::value::RawValue;

use super::compile::Compiler;
use super::expr::LookupTable;
use super::formula::Formula;
use super::select::{Selector, Sieve};
use super::{Function, Name, Next, Subject};
use crate::config::Pairs;
use crate::event::{Event, Kind, Slot, Value};

pub(super) struct Eval {
    /// Each field, its value, and whether that reads `_raw`.
    add: Vec<(Name, Formula, bool)>,
    sieve: Sieve,
    removes_raw: bool,
}

impl Eval {
    pub fn new(compiler: &mut Compiler, add: &Pairs, keep: &[String], remove: &[String]) -> Result<Self> {
        let compile = |(name, text): &(String, String)| {
            let (expr, reads_raw) = compiler.expr_and_raw_use(text).with_context(|| format!("`{name}`"))?;
            Ok((compiler.name(name), compiler.formula(expr), reads_raw))
        };
        let add = add.0.iter().map(compile).collect::<Result<_>>()?;
        let is_exclusive = remove.is_empty() && !keep.is_empty();
        let sieve = Sieve { keep: compiler.selector(keep), remove: compiler.selector(remove), is_exclusive };
        Ok(Self { add, sieve, removes_raw: remove.iter().any(|name| name == "_raw") })
    }

    /// Needs the index of the fields, and keeps it.
    #[inline(always)]
    pub fn apply(&self, subject: &mut Subject, event: &mut Event) {
        for (name, formula, reads_raw) in &self.add {
            let value = subject.compute(formula, event);
            if *reads_raw && *name != Name::RAW && value.is_some_and(|value| value.kind != Kind::Null) {
                event.edits.is_raw_used = true;
            }
            subject.assign(event, *name, value);
        }
        if !self.sieve.is_empty() {
            self.sift(subject, event);
        }
    }

    #[inline(never)]
    fn sift(&self, subject: &mut Subject, event: &mut Event) {
        event
            .fields
            .retain_mut(|field| self.sieve.sift(subject, *field).map(|value| field.value = value).is_some());
        event.edits.is_raw_removed |= self.removes_raw;
        subject.index(event);
    }
}

pub(super) struct Rename(pub Vec<(Name, Name)>);

impl Function for Rename {
    fn apply(&self, subject: &mut Subject, event: &mut Event) {
        for (old, new) in &self.0 {
            if let Some(value) = subject.get(event, *old) {
                subject.set(event, *old, None);
                subject.set(event, *new, Some(value));
            }
        }
    }
}

pub(super) struct Numerify(pub Selector);

impl Function for Numerify {
    fn apply(&self, subject: &mut Subject, event: &mut Event) {
        for field in event.fields.iter_mut().filter(|field| field.value.is_text()) {
            if self.0.selects(subject, field.slot)
                && let Some((sign, digits)) =
                    as_number(subject.str(field.value)).map(|(sign, digits)| (sign.len(), digits.len()))
            {
                let text = field.value;
                field.value = subject.build(Kind::Literal, |subject, out| {
                    let text = subject.text().bytes(text);
                    out.extend(text[..sign].iter().chain(&text[text.len() - digits..]));
                });
            }
        }
    }
}

/// The sign and the digits of the text as a JSON number, with none of its value lost.
fn as_number(text: &str) -> Option<(&str, &str)> {
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with('-')));
    let zeros =
        unsigned.as_bytes().windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
    let digits = &unsigned[zeros..];
    let is_bare =
        digits.starts_with(|c: char| c.is_ascii_digit()) && digits.ends_with(|c: char| c.is_ascii_digit());
    (is_bare && serde_json::from_str::<&RawValue>(digits).is_ok()).then_some((sign, digits))
}

pub(super) struct Lookup {
    table: Arc<LookupTable>,
    key: Name,
    /// Each column's place in the file, and the field that it fills.
    add: Vec<(usize, Name)>,
}

impl Lookup {
    pub fn new(
        compiler: &mut Compiler,
        file: &str,
        field: &str,
        column: &Option<String>,
        add: &Option<Vec<String>>,
    ) -> Result<Self> {
        let key_column = column.as_deref().unwrap_or(field);
        let table = compiler.environment.lookups.table(file, key_column)?;
        let others = || table.columns().iter().filter(|name| *name != key_column).cloned().collect();
        let place = |name: &String| {
            let place = table.columns().iter().position(|column| column == name);
            Ok((place.with_context(|| format!("{file} has no column `{name}`"))?, compiler.name(name)))
        };
        let add = add.clone().unwrap_or_else(others).iter().map(place).collect::<Result<_>>()?;
        Ok(Self { key: compiler.name(field), table, add })
    }
}

impl Function for Lookup {
    fn apply(&self, subject: &mut Subject, event: &mut Event) {
        let key = subject.get(event, self.key).filter(|key| key.kind != Kind::Null);
        let Some(row) = key.and_then(|key| self.table.row(subject.str(key))) else { return };
        for (place, name) in &self.add {
            let value = row.get(*place).map(|text| subject.add_text(text));
            subject.set(event, *name, value);
        }
    }
}

/// Makes an event of each element of an array. An object's fields take the array's place; any other element does.
pub(super) fn unroll(field: Name, subject: &mut Subject, event: &mut Event, next: Next) {
    let is_array = |value: &Value| {
        matches!(value.kind, Kind::Json | Kind::Built) && subject.str(*value).starts_with('[')
    };
    let Some(array) = subject.get(event, field).filter(is_array) else { return next(subject, event) };
    subject.with_buffer(|subject, json| {
        subject.text().write_json(array, json);
        let elements: Vec<&RawValue> = serde_json::from_slice(json).unwrap_or_default();
        if elements.is_empty() {
            return next(subject, event);
        }
        for element in elements.into_iter().map(|element| element.get().as_bytes()) {
            let Ok(value) = subject.reader.scanner.read_document(element) else { continue };
            let value = subject.adopt(element, value);
            subject.with_copy_unless(false, event, |subject, copy| {
                // Its text is the element, or each row would carry all the others.
                copy.edits.text = Some(Value { kind: Kind::Decoded, ..value });
                subject.set(copy, field, Some(value).filter(|_| !element.starts_with(b"{")));
                if element.starts_with(b"{") {
                    subject.with_event(|subject, inner| {
                        subject.read_members(value, Slot::ROOT, &mut inner.fields);
                        subject.set_all(copy, &inner.fields);
                    });
                }
                next(subject, copy);
            });
        }
    });
}
