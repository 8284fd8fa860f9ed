//! Takes chunks through a config's pipelines to events or rows, with nothing sent or stored.

use std::sync::Arc;

use anyhow::Result;

use crate::config::{self, Config};
use crate::encode::json::ObjectWriter;
use crate::event::write_json_string;
use crate::flow::{Chunk, Letters};
use crate::metrics::shown;
use crate::pipeline::States;
use crate::plan::{Catalog, KnownSchemas, Plan};
use crate::rows::{Output, Previewer, Worker};

pub struct DryRun {
    plan: Plan,
    worker: Worker,
    /// Set if it gives events, and not rows.
    previewer: Option<Previewer>,
    states: States,
}

/// Checks the config, and has every table that declares no schema inferred.
pub fn prepare(config: &mut Config) -> Result<(), config::Error> {
    config.targets.iter_mut().for_each(|target| target.properties.kind.default_to_local());
    config.check()?;
    for properties in config.targets.iter_mut().map(|target| &mut target.properties) {
        (properties.create_tables, properties.debug.dont_send_logs) = (true, false);
    }
    Ok(())
}

impl DryRun {
    pub fn new(compiled: &Plan, gives_rows: bool) -> Result<Self, config::Error> {
        let mut plan = compiled.clone();
        for target in &mut plan.targets {
            let errors = Arc::make_mut(target).learn(Some(&Catalog::new()), &KnownSchemas::new());
            if let Some(error) = errors.first() {
                return Err(config::Error::new(format!("{error:#}")));
            }
        }
        let previewer = (!gives_rows).then(Previewer::default);
        Ok(Self { plan, worker: Worker::default(), previewer, states: States::default() })
    }

    /// Gives `show` each slice, with a line of JSON for each event or row. `None` is the end of the input.
    pub fn take(
        &mut self,
        chunk: Option<Chunk>,
        show: &mut impl FnMut(Output, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let Self { plan, worker, previewer, states } = self;
        let (is_input_over, mut next) = (chunk.is_none(), chunk);
        while let Some(mut chunk) = next.take().or_else(|| plan.program.closed_rows(states, is_input_over)) {
            match previewer {
                Some(previewer) => previewer.write(plan, &mut chunk, states, &mut *show)?,
                None => worker.process_alone(plan, &mut chunk, Some(states), |output| {
                    let lines = row_lines(&output);
                    show(output, lines)
                })?,
            }
        }
        Ok(())
    }
}

fn row_lines(output: &Output) -> Vec<u8> {
    let mut lines = Vec::new();
    for (destination, rows) in &output.batches {
        let writer = ObjectWriter::new(&rows.schema, rows);
        for row in 0..rows.len() {
            lines.extend_from_slice(b"{\"table\":");
            write_json_string(destination.table.as_deref().unwrap_or_default().as_bytes(), &mut lines);
            lines.extend_from_slice(b",\"row\":");
            writer.write(row, &mut lines);
            lines.extend_from_slice(b"}\n");
        }
    }
    lines
}

/// The place and the reason of each.
pub fn explain(letters: &Letters) -> Result<Vec<String>> {
    if letters.count == 0 {
        return Ok(Vec::new());
    }
    let lines = Letters::read(&letters.compressed)?.map(|letter| {
        let letter = letter?;
        Ok(format!("{}, line {}: {}", shown(&letter.origin), letter.line.unwrap_or_default(), letter.reason))
    });
    lines.collect()
}
