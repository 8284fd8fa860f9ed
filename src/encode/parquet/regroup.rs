//! Recuts and converts batches for the settings that need it, so that filling pages need not know of them.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;

use crate::config::TimestampUnit;
use crate::encode::timestamp;
use crate::table::{Column, KustoType, Rows, Schema};

/// A page ends only where a batch does, so it takes several batches to a page to come near the size asked for.
const BATCHES_PER_PAGE: usize = 8;

/// Takes up to `count` rows off the front.
pub fn take_rows(batches: &mut VecDeque<Rows>, mut count: usize) -> Vec<Rows> {
    let mut taken = Vec::new();
    while count > 0
        && let Some(mut rows) = batches.pop_front()
    {
        if rows.len() > count {
            batches.push_front(rows.slice(count, rows.len() - count));
            rows = rows.slice(0, count);
        }
        count -= rows.len();
        taken.push(rows);
    }
    taken
}

pub fn cut_for_pages(rows: &Rows, page_bytes: usize) -> impl Iterator<Item = Rows> {
    let widest = rows.columns(&rows.schema).map(|cells| cells.raw_bytes()).max().unwrap_or(0);
    let step = (rows.len() * (page_bytes / BATCHES_PER_PAGE) / widest.max(1)).max(1);
    (0..rows.len()).step_by(step).map(move |start| rows.slice(start, step.min(rows.len() - start)))
}

/// `schema` with `long` for each `datetime`.
pub fn with_long_times(schema: &Schema) -> Schema {
    let retype = |column: &Column| match column.kind {
        KustoType::Datetime => Column::new(&column.name, KustoType::Long),
        _ => column.clone(),
    };
    Schema::new(schema.columns().iter().map(retype).collect()).expect("the names are unchanged")
}

/// Rows of `stored`, which is what [`with_long_times`] gave, with their times counted in `unit`.
pub fn count_times(rows: &Rows, stored: &Arc<Schema>, unit: TimestampUnit) -> Rows {
    let convert = |column: &Column| -> Option<ArrayRef> {
        let array = rows.batch.column_by_name(&column.name)?;
        if column.kind != KustoType::Datetime {
            return Some(array.clone());
        }
        let ticks = array.as_primitive::<Int64Type>();
        Some(Arc::new(ticks.unary_opt::<_, Int64Type>(|ticks| timestamp::in_unit(ticks, unit))))
    };
    Rows::new(stored.clone(), rows.len(), rows.schema.columns().iter().map(convert))
}
