//! The `numerify` function: makes numbers of the texts that are one.

use serde_json::value::RawValue;

use super::Function;
use crate::event::{Event, Kind, Value};
use crate::pipeline::editor::Editor;
use crate::pipeline::selector::Selector;

pub struct Numerify(pub Selector);

impl Function for Numerify {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        self.0.replace(editor, &mut event.fields, &numerified);
    }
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
