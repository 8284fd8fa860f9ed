//! The rows that the running config makes of some pasted lines. Nothing is sent, stored or counted.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::letters;
use crate::encode::json::write_text;
use crate::flow::{Destination, Origin};
use crate::metrics::Totals;
use crate::pipeline::States;
use crate::plan::Plan;
use crate::rows::Worker;
use crate::source::Framer;
use crate::table::{Datum, Rows};

const SHOWN_ROWS: usize = 100;
const SHOWN_SLICES: usize = 8;

pub fn run(plan: &Plan, source: &str, text: &[u8]) -> Result<Value> {
    let rules = plan.sources.get(source).with_context(|| format!("there is no source `{source}`"))?.clone();
    let origin = Arc::new(Origin { name: "the sample".into(), ..Origin::default() });
    let (mut framer, mut worker) = (Framer::new(text, rules, origin, text.len()), Worker::default());
    // New fields widen only this copy's tables, and the collector's functions remember nothing of the sample.
    let (mut plan, mut states) = (plan.clone(), States::default());
    let (mut tables, mut shown_letters, mut totals) = (Vec::new(), Vec::new(), Totals::default());
    let mut slices = 0;
    while let Some(mut chunk) =
        framer.next_piece()?.map(|piece| piece.chunk).or_else(|| plan.program.closed_rows(&mut states, true))
    {
        worker.process_alone(&mut plan, &mut chunk, Some(&mut states), |output| {
            slices += 1;
            ensure!(slices <= SHOWN_SLICES, "the sample's rows are too large to show: try fewer lines");
            tables.extend(output.batches.iter().map(|(destination, rows)| table(destination, rows)));
            shown_letters
                .extend(letters::last(&output.letters)?.into_iter().chain(letters::last(&output.copies)?));
            totals.note(output.notices);
            Ok(())
        })?;
    }
    Ok(json!({"tables": tables, "letters": shown_letters, "notices": totals.describe_notices()}))
}

/// Cells are text, since a browser would round a `long`.
fn table(destination: &Destination, rows: &Rows) -> Value {
    let cell = |datum: Datum| {
        let mut text = Vec::new();
        write_text(datum, &mut text);
        (!matches!(datum, Datum::Null)).then(|| String::from_utf8_lossy(&text).into_owned())
    };
    let columns: Vec<_> = rows.columns(&rows.schema).collect();
    let row = |row| columns.iter().map(|column| cell(column.get(row))).collect::<Vec<_>>();
    let headings = rows
        .schema
        .columns()
        .iter()
        .map(|column| json!({"name": column.name, "type": column.kind.to_string()}));
    json!({
        "name": destination.to_string(),
        "target": destination.target.name,
        "count": rows.len(),
        "columns": Vec::from_iter(headings),
        "rows": Vec::from_iter((0..rows.len().min(SHOWN_ROWS)).map(row)),
    })
}
