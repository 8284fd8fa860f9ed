//! Writes the rows of a table whose events go whole, one JSON object each.

use super::builder::{TableBuilder, layout};
use super::lost_values::{Loss, past_limit};
use super::output::Collector;
use crate::event::{Kind, Names, Slot, Text, Value, write_json_string};
use crate::layout::whole_event::{SCHEMA, TimeForm, Whole};
use crate::table::{Cell, Conversion, KustoType, Rows};

impl TableBuilder {
    /// Each object has the fields that the service is known to read, and then the others.
    pub(super) fn finish_whole(
        &self,
        whole: &Whole,
        text: Text,
        names: &Names,
        collector: &mut Collector,
    ) -> Rows {
        let layout = layout(&self.table);
        let limit = layout.cell_limit.unwrap_or(usize::MAX);
        let mut columns: Vec<&[Cell]> = self.columns.iter().map(|column| column.cells()).collect();
        let mut leftovers = self.leftovers.iter().peekable();
        let (mut json, mut objects, mut losses) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..self.rows.len() as u32 {
            let (start, earlier_losses) = (json.len(), losses.len());
            json.push(b'{');
            let mut write = |name: &str, value: Value, time_form: TimeForm, column: Option<KustoType>| {
                let field_start = json.len();
                json.extend((field_start > start + 1).then_some(b','));
                write_json_string(name.as_bytes(), &mut json);
                json.push(b':');
                if value.kind == Kind::Instant {
                    return time_form.write(value.ticks(), &mut json);
                }
                text.write_json(value, &mut json);
                if value.len() > limit && column.is_some() {
                    let is_text = value.is_text() || column == Some(KustoType::String);
                    let kind = if is_text { KustoType::String } else { KustoType::Dynamic };
                    json.truncate(if is_text { json.len() } else { field_start });
                    losses.push(Loss { row, column: name.to_owned(), reason: past_limit(kind, value.len()) });
                }
            };
            for (index, cells) in columns.iter_mut().enumerate() {
                if let Some((cell, rest)) = cells.split_first().filter(|(cell, _)| cell.row == row) {
                    let column = &layout.shape.columns[index];
                    write(&column.name, cell.value, whole.time_forms[index], Some(column.kind));
                    *cells = rest;
                }
            }
            let other_column = whole.reads_other_fields.then_some(KustoType::Dynamic);
            while let Some(cell) = leftovers.next_if(|cell| cell.row == row) {
                write(names.name(cell.slot), cell.value, TimeForm::Seconds, other_column);
            }
            json.push(b'}');
            if whole.fills_one_cell && json.len() - start > limit && losses.len() == earlier_losses {
                let reason = "the event is past the service's 1 MB limit for the column that takes all of it";
                losses.push(Loss { row, column: "$".into(), reason: reason.into() });
            }
            objects.push(Cell { row, slot: Slot::ROOT, value: Value::new(Kind::Json, start, json.len()) });
        }

        if !whole.reads_other_fields {
            self.note_unplaced(names, collector);
        }
        self.copy_losses(losses, text, collector);
        let (text, rows) = (Text { source: &json, ..Text::default() }, objects.len());
        let array = Conversion {
            text,
            rows,
            datetimes: &mut Default::default(),
            is_inferred: false,
            misfits: &mut Vec::new(),
        }
        .column(KustoType::Dynamic, &objects);
        Rows::new(SCHEMA.clone(), rows, [array])
    }
}
