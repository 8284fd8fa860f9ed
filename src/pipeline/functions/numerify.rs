//! The `numerify` function: makes numbers of the texts that are one.

use anyhow::{Context, Result};
use serde_json::value::RawValue;

use super::Function;
use crate::config::{self, Rounding};
use crate::event::{Event, Field, Kind, Value};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Expr, Val};
use crate::pipeline::field_name::Name;
use crate::pipeline::selector::Selector;

pub struct Numerify {
    fields: Selector,
    depth: usize,
    /// With the names `name` and `value`.
    filter: Option<(Expr, [Name; 2])>,
    is_loose: bool,
    /// With the number of decimals.
    rounding: Option<(Rounding, u8)>,
}

impl Numerify {
    pub fn new(compiler: &mut Compiler, given: &config::Numerify) -> Result<Self> {
        let filter = given.fields_filter.as_deref().map(|text| compiler.expr(text)).transpose();
        Ok(Self {
            filter: filter
                .context("`fields_filter`")?
                .map(|own| (own, ["name", "value"].map(|name| compiler.name(name)))),
            fields: compiler.selector_or_all(&given.fields),
            depth: given.depth,
            is_loose: given.loose,
            rounding: given.round.map(|rounding| (rounding, given.digits)),
        })
    }

    fn is_wanted(&self, editor: &mut Editor, event: &Event, field: Field) -> bool {
        self.filter.as_ref().is_none_or(|(filter, [name, value])| {
            !editor.is_overspent()
                && editor.evaluate_again(event, |own| {
                    let locals =
                        [(*name, Val::Str(own.tree.name(field.slot))), (*value, own.tree.read(field))];
                    own.eval_with(filter, &locals).is_truthy()
                })
        })
    }

    fn convert(&self, editor: &mut Editor, value: Value) -> Value {
        let mut value = numerified(editor, value);
        if self.is_loose && value.is_text() && !editor.str(value).trim().is_empty() {
            // A double cannot hold a longer id.
            let number =
                Some(Val::Str(editor.str(value)).to_number()).filter(|number| number.abs() < 2f64.powi(53));
            value = number.map_or(value, |number| add_number(editor, number));
        }
        match self.rounding {
            Some((rounding, digits))
                if value.kind == Kind::Number && editor.str(value).contains(['.', 'e', 'E']) =>
            {
                let number = rounded(Val::Digits(editor.str(value)).to_number(), rounding, digits);
                if number.is_finite() { add_number(editor, number) } else { value }
            }
            _ => value,
        }
    }
}

impl Function for Numerify {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        editor.open_allowance(event);
        editor.with_nested_raw(event, |editor, event| {
            editor.with_list(|editor, fields| {
                fields.extend_from_slice(&event.fields);
                self.fields.replace(editor, fields, self.depth, &mut |editor, field| {
                    if self.is_wanted(editor, event, field) {
                        self.convert(editor, field.value)
                    } else {
                        field.value
                    }
                });
                event.fields.copy_from_slice(fields);
            });
        });
        if self.filter.is_some() && editor.is_overspent() {
            editor.withhold(event);
        }
    }
}

fn rounded(number: f64, rounding: Rounding, digits: u8) -> f64 {
    let scale = 10f64.powi(digits.into());
    match rounding {
        Rounding::Nearest => (number * scale).round() / scale,
        Rounding::Down => (number * scale).floor() / scale,
        Rounding::Up => (number * scale).ceil() / scale,
    }
}

fn add_number(editor: &mut Editor, number: f64) -> Value {
    editor.build(Kind::Number, |_, out| Val::Number(number).write_json(out))
}

fn numerified(editor: &mut Editor, value: Value) -> Value {
    let number = value.is_text().then(|| as_number(editor.str(value))).flatten();
    let Some((sign, digits)) = number.map(|(sign, digits)| (sign.len(), digits.len())) else { return value };
    if sign + digits == value.len() {
        return Value { kind: Kind::Number, ..value };
    }
    editor.build(Kind::Number, |text, out| {
        let text = text.bytes(value);
        out.extend(text[..sign].iter().chain(&text[text.len() - digits..]));
    })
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
