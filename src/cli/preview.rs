//! `adxflow preview`: what events and rows some input gives, with nothing sent or stored.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use anyhow::Result;

use super::flags::{ConfigFlags, ParsingFlags};
use super::inputs::find_inputs;
use super::{Exit, sample};
use crate::config::{self, Config, Source};
use crate::encode::json::ObjectWriter;
use crate::event::write_json_string;
use crate::flow::{Chunk, Letters};
use crate::metrics::{Totals, shown};
use crate::pipeline::States;
use crate::plan::{Catalog, KnownSchemas, Plan};
use crate::rows::{Output, Previewer, Worker};

/// Show each event as it is parsed, or each row as it would be sent
///
/// It prints one JSON object a line, and says on stderr why a record gives no row or a cell is null. It sends and
/// stores nothing, and opens no connection: a table with no `schema` in the flags or the config is inferred.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  adxflow preview firewall.log
  adxflow preview access.log --parser clf --rows --schema 'timestamp:datetime,status:int,request:string'")]
pub struct Args {
    /// Files, folders, globs, or `-` for standard input [default: the config's files, or else standard input]
    #[arg(value_name = "INPUT", value_parser = super::inputs::parser())]
    inputs: Vec<String>,
    /// Print {"table":…,"row":{…}} with typed cells instead of events
    #[arg(long)]
    rows: bool,
    #[command(flatten)]
    parsing: ParsingFlags,
    #[command(flatten)]
    config: ConfigFlags,
}

impl Args {
    fn config(&self) -> Result<Config, config::Error> {
        let mut config = self.config.load([])?;
        for source in &mut config.sources {
            if let config::SourceKind::File(files) = &mut source.kind {
                files.follow = false;
            }
        }
        if !self.inputs.is_empty() {
            config.sources = vec![Source::of_arguments(self.inputs.clone())];
        } else if find_inputs(&config)?.iter().all(Vec::is_empty) {
            if io::stdin().is_terminal() {
                return Err(config::Error::new(
                    "there is nothing to preview: name a file, or `-` to type lines",
                ));
            }
            config.sources = vec![Source::of_arguments(vec!["-".into()])];
        }
        config.sources.iter_mut().for_each(|source| self.parsing.apply(source));
        config.targets.iter_mut().for_each(|target| target.properties.kind.default_to_local());
        config.check()?;
        for properties in config.targets.iter_mut().map(|target| &mut target.properties) {
            (properties.create_tables, properties.debug.dont_send_logs) = (true, false);
        }
        Ok(config)
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let config = args.config()?;
    let (compiled, inputs) = (Plan::compile(&config)?, find_inputs(&config)?);
    let mut plan = compiled.clone();
    for target in &mut plan.targets {
        let errors = Arc::make_mut(target).learn(Some(&Catalog::new()), &KnownSchemas::new());
        if let Some(error) = errors.first() {
            return Err(config::Error::new(format!("{error:#}")).into());
        }
    }
    let (mut worker, mut previewer, mut totals) =
        (Worker::default(), Previewer::default(), Totals::default());
    let mut states = States::default();
    let mut show = |mut chunk: Chunk, states: &mut States| {
        let mut print = |output: Output, mut lines: Vec<u8>| {
            write_rows(&output, &mut lines);
            io::stdout().write_all(&lines)?;
            explain(&output.letters)?;
            explain(&output.copies)?;
            totals.note(output.notices);
            Ok(())
        };
        if args.rows {
            worker.process_alone(&mut plan, &mut chunk, Some(states), |output| print(output, Vec::new()))
        } else {
            previewer.write(&plan, &mut chunk, states, print)
        }
    };
    let mut show_with_closed_rows = |chunk: Option<Chunk>| -> Result<()> {
        let is_input_over = chunk.is_none();
        chunk.map_or(Ok(()), |chunk| show(chunk, &mut states))?;
        while let Some(rows) = compiled.program.closed_rows(&mut states, is_input_over) {
            show(rows, &mut states)?;
        }
        Ok(())
    };
    sample::read(&config, &compiled, &inputs, u64::MAX, |chunk| show_with_closed_rows(Some(chunk)))?;
    show_with_closed_rows(None)?;
    for notice in totals.describe_notices() {
        tracing::warn!("{notice}");
    }
    Ok(Exit::Done)
}

fn write_rows(output: &Output, lines: &mut Vec<u8>) {
    for (destination, rows) in &output.batches {
        let writer = ObjectWriter::new(&rows.schema, rows);
        for row in 0..rows.len() {
            lines.extend_from_slice(b"{\"table\":");
            write_json_string(destination.table.as_deref().unwrap_or_default().as_bytes(), lines);
            lines.extend_from_slice(b",\"row\":");
            writer.write(row, lines);
            lines.extend_from_slice(b"}\n");
        }
    }
}

fn explain(letters: &Letters) -> Result<()> {
    if letters.count == 0 {
        return Ok(());
    }
    for letter in Letters::read(&letters.compressed)? {
        let letter = letter?;
        tracing::warn!(
            "{}, line {}: {}",
            shown(&letter.origin),
            letter.line.unwrap_or_default(),
            letter.reason
        );
    }
    Ok(())
}
