//! The `unroll` function: makes an event of each item of an array.

use super::Next;
use crate::event::{Event, Field, Kind, Slot, Value};
use crate::pipeline::editor::Editor;
use crate::pipeline::field_name::Name;

/// The members of an object become top-level fields. Any other item takes the array's place.
pub fn unroll(field: Name, editor: &mut Editor, event: &mut Event, next: Next) {
    let array = editor.get(event, field).filter(|value| editor.text().is_array(*value));
    let Some(array) = array else { return next(editor, event) };
    editor.with_list(|editor, items| {
        items.extend_from_slice(editor.members(Field { slot: editor.slot(field), value: array }));
        if items.is_empty() {
            return next(editor, event);
        }
        // Otherwise each copy might scan the array's parent again, with all the items in it.
        editor.set(event, field, Some(Value::NULL));
        let shared: usize =
            event.fields.iter().map(|field| size_of::<Field>() + field.value.written_len()).sum();
        editor.cache.copied_bytes += items.len() * shared;
        for item in items.iter().map(|item| item.value) {
            if editor.is_overweight() {
                return;
            }
            editor.with_copy_unless(false, event, |editor, copy| {
                // Its text is the item, or each row would carry all the others.
                let text = if item.kind == Kind::Null { Value::NULL } else { editor.written(item) };
                copy.edits.text = Some(Value { kind: Kind::Decoded, ..text });
                copy.edits.is_unrolled = true;
                let is_object = editor.text().is_object(item);
                editor.set(copy, field, Some(item).filter(|_| !is_object));
                if is_object {
                    editor.with_list(|editor, members| {
                        members.extend_from_slice(editor.members(Field { slot: Slot::ROOT, value: item }));
                        editor.set_all(copy, members, true);
                    });
                }
                next(editor, copy);
            });
        }
    });
}
