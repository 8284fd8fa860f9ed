//! The `unroll` function: makes an event of each item of an array.

use anyhow::{Context, Result, bail};

use super::Next;
use crate::config;
use crate::event::{Event, Field, Kind, Slot, Value};
use crate::flow::WrapperKeys;
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::evaluator::Formula;
use crate::pipeline::expr::failure;
use crate::pipeline::field_name::Name;

pub struct Unroll {
    /// The array, or the destination if there are `items`.
    field: Name,
    items: Option<Formula>,
    destination: Option<Name>,
}

impl Unroll {
    pub fn new(compiler: &mut Compiler, given: &config::Unroll) -> Result<Self> {
        let destination = given.destination_field.as_deref().map(|name| compiler.name(name));
        let (field, items) = match (&given.field, &given.items, destination) {
            (Some(field), None, _) => {
                // It has nothing left to do for a wrapper that its source has unrolled, and so does not need it whole.
                let (named, name) = (compiler.named_wrapper_keys, compiler.name(field));
                if WrapperKeys::NAMES.contains(&&field[..]) && destination.is_none() {
                    compiler.named_wrapper_keys = named;
                }
                (name, None)
            }
            (None, Some(items), Some(destination)) => {
                let items = compiler.expr(items).context("`items`")?;
                (destination, Some(compiler.formula(items)))
            }
            _ => bail!("give either `field`, or `items` with `destination_field`"),
        };
        Ok(Self { field, items, destination })
    }

    pub fn apply(&self, editor: &mut Editor, event: &mut Event, next: Next) {
        editor.index(event);
        let array = match &self.items {
            Some(items) => editor.compute(items, event, self.field),
            None => editor.get(event, self.field),
        };
        let Some(array) = array.filter(|value| editor.text().is_array(*value)) else {
            return next(editor, event);
        };
        editor.with_list(|editor, items| {
            items.extend_from_slice(editor.members(Field { slot: editor.slot(self.field), value: array }));
            if items.is_empty() && self.items.is_none() {
                return next(editor, event);
            }
            if self.items.is_none() {
                // Otherwise each copy might scan the array's parent again, with all the items in it.
                editor.set(event, self.field, self.destination.map_or(Some(Value::NULL), |_| None));
            }
            let shared: usize =
                event.fields.iter().map(|field| size_of::<Field>() + field.value.written_len()).sum();
            editor.cache.copied_bytes += items.len() * shared;
            for item in items.iter().map(|item| item.value) {
                if editor.is_overweight() {
                    return;
                }
                failure::start_event();
                editor.with_copy_unless(false, event, |editor, copy| {
                    self.take_item(editor, copy, item);
                    next(editor, copy);
                });
            }
        });
    }

    /// With no destination, the members of an object become top-level fields, and any other item takes the array's place.
    fn take_item(&self, editor: &mut Editor, copy: &mut Event, item: Value) {
        copy.edits.is_unrolled = true;
        if self.items.is_none() || self.destination == Some(Name::RAW) {
            // Its text is the item, or each row would carry all the others.
            let text = if item.kind == Kind::Null { Value::NULL } else { editor.written(item) };
            copy.edits.text = Some(Value { kind: Kind::Decoded, ..text });
        }
        let is_spread = self.destination.is_none() && editor.text().is_object(item);
        editor.set(copy, self.destination.unwrap_or(self.field), Some(item).filter(|_| !is_spread));
        editor.forget_index();
        if is_spread {
            editor.with_list(|editor, members| {
                members.extend_from_slice(editor.members(Field { slot: Slot::ROOT, value: item }));
                editor.set_all(copy, members, true);
            });
        }
    }
}
