//! A target's `field_format`: gives fields the names of the ASIM or CommonSecurityLog columns.

mod column_names;
mod renaming;

use anyhow::{Context, Result};
use column_names::ColumnNames;
use renaming::{CompiledFormat, Renamer};

use super::compiler::Compiler;
use super::editor::Editor;
use super::field_name::Name;
use super::functions::Function;
use super::serialize::write_quoted;
use crate::config::{FieldFormat, Properties};
use crate::event::{Event, Kind, Slot, Value, WellKnown};
use crate::parse::event_time;

pub(super) struct Normalizer {
    format: CompiledFormat,
    /// The column that takes the fields that no other does.
    extensions: Option<Name>,
    /// A format that nobody asked for leaves other events alone, since they may be bound for other tables.
    is_for_cef: bool,
    /// Where each worker keeps its [`Renamer`].
    place: usize,
}

impl Normalizer {
    pub fn new(compiler: &mut Compiler, properties: &Properties) -> Result<Option<Self>> {
        let Some(chosen) = properties.field_format() else { return Ok(None) };
        let columns = ColumnNames::new(chosen, &properties.field_map).context("`field_map`")?;
        let names = columns.columns.iter().map(|column| compiler.name(&column.name)).collect();
        Ok(Some(Self {
            format: CompiledFormat { columns, names, vendor: compiler.name("deviceVendor") },
            extensions: (chosen == FieldFormat::Csl).then(|| compiler.name("AdditionalExtensions")),
            is_for_cef: properties.field_format.is_none(),
            place: compiler.place(),
        }))
    }
}

impl Function for Normalizer {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        if self.is_for_cef && !self.format.is_cef(editor, event) {
            return;
        }
        // The event's time is found by field names, such as `rt`, which are about to change.
        let time = event_time(event, editor.names(), editor.text(), &mut editor.datetimes.borrow_mut());
        event.stamp = time.map(Value::instant).or(event.stamp);
        let unmapped = editor.with_state(self.place, |editor, renamer: &mut Renamer| {
            renamer.rename(&self.format, editor, event)
        });
        if let Some(extensions) = self.extensions {
            fold(extensions, unmapped, editor, event);
        }
    }
}

/// Moves the event's first `count` fields to the end of `column` as `k=v;`, but for those that the engine reads.
fn fold(column: Name, count: usize, editor: &mut Editor, event: &mut Event) {
    let table = editor.names().well_known(WellKnown::TABLE).unwrap_or(Slot::ROOT);
    let staying = [table, editor.slot(Name::RAW), editor.slot(Name::TIME)];
    editor.with_list(|editor, pairs| {
        pairs.extend(event.fields.extract_if(..count, |field| !staying.contains(&field.slot)));
        if pairs.is_empty() {
            return;
        }
        pairs.iter_mut().for_each(|pair| pair.value = editor.written(pair.value));
        let before = editor.get_written(event, column).unwrap_or(Value::NULL);
        let folded = editor.with_buffer(|editor, out| {
            let text =
                |value: Value| if value.kind == Kind::Null { &[][..] } else { editor.text().bytes(value) };
            out.extend_from_slice(text(before));
            out.extend(out.last().is_some_and(|last| *last != b';').then_some(b';'));
            for pair in pairs.iter() {
                write_term(editor.names().name(pair.slot).as_bytes(), out);
                out.push(b'=');
                write_term(text(pair.value), out);
                out.push(b';');
            }
            editor.add(Kind::Decoded, out)
        });
        editor.set(event, column, Some(folded));
    });
}

/// Quotes only what would read as further pairs, so that a path keeps its single backslashes.
fn write_term(text: &[u8], out: &mut Vec<u8>) {
    if text.contains(&b';') {
        write_quoted(text, b";", Some(b'"'), Some(b'\\'), out);
    } else {
        out.extend_from_slice(text);
    }
}
