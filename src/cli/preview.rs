//! `adxflow preview`: what events and rows some input gives, with nothing sent or stored.

use std::io::{self, IsTerminal, Read, Write};

use anyhow::{Context, Result};

use super::dry_run::{self, DryRun};
use super::flags::{ConfigFlags, ParsingFlags};
use super::inputs::find_inputs;
use super::{Exit, sample};
use crate::config::{self, Config, FileSource, Source, SourceKind};
use crate::metrics::Totals;
use crate::plan::Plan;
use crate::rows::Output;
use crate::source::paths::{self, OwnFolders};
use crate::source::rehearsal;

/// Show each event as it is parsed, or each row as it would be sent
///
/// It prints one JSON object a line, and says on stderr why a record gives no row or a cell is null. It sends and
/// stores nothing, and opens no connection: a table with no `schema` in the flags or the config is inferred.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  adxflow preview firewall.log
  adxflow preview capture.log -c adxflow.yml --source firewalls
  adxflow preview access.log --parser clf --rows --schema 'timestamp:datetime,status:int,request:string'")]
pub struct Args {
    /// Files, folders, globs, or `-` for standard input [default: the config's files, or else standard input]
    #[arg(value_name = "INPUT", value_parser = super::inputs::parser())]
    inputs: Vec<String>,
    /// Print {"table":…,"row":{…}} with typed cells instead of events
    #[arg(long)]
    rows: bool,
    /// Take the input as this source of the config would: with its protocol, parser and pipelines
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    #[command(flatten)]
    parsing: ParsingFlags,
    #[command(flatten)]
    config: ConfigFlags,
}

impl Args {
    fn config(&self) -> Result<Config, config::Error> {
        let mut config = self.config.load([])?;
        if let Some(name) = &self.source {
            let place = config.source_named(name)?;
            config.sources = vec![config.sources.swap_remove(place)];
        }
        for source in &mut config.sources {
            if let SourceKind::File(files) = &mut source.kind {
                files.follow = false;
            }
        }
        let is_given = !self.inputs.is_empty();
        if is_given || find_inputs(&config)?.iter().all(Vec::is_empty) {
            if !is_given && io::stdin().is_terminal() {
                return Err(config::Error::new(
                    "there is nothing to preview: name a file, or `-` to type lines",
                ));
            }
            match &mut config.sources[..] {
                [Source { kind: kind @ (SourceKind::File(_) | SourceKind::Stdin {}), .. }]
                    if self.source.is_some() =>
                {
                    *kind = SourceKind::File(self.files());
                }
                _ if self.source.is_some() => {}
                _ => config.sources = vec![Source::of_arguments(self.files().paths)],
            }
        }
        config.sources.iter_mut().for_each(|source| self.parsing.apply(source));
        dry_run::prepare(&mut config).map(|()| config)
    }

    fn files(&self) -> FileSource {
        let paths = if self.inputs.is_empty() { vec!["-".into()] } else { self.inputs.clone() };
        FileSource { paths, ..FileSource::default() }
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let config = args.config()?;
    let plan = Plan::compile(&config)?;
    let (mut run, mut totals) = (DryRun::new(&plan, args.rows)?, Totals::default());
    let mut show = |output: Output, lines: Vec<u8>| {
        io::stdout().write_all(&lines)?;
        for line in [dry_run::explain(&output.letters)?, dry_run::explain(&output.copies)?].concat() {
            tracing::warn!("{line}");
        }
        totals.note(output.notices);
        Ok(())
    };
    match &config.sources[..] {
        [source]
            if args.source.is_some()
                && !matches!(source.kind, SourceKind::File(_) | SourceKind::Stdin {}) =>
        {
            for input in paths::expand(&args.files(), &OwnFolders::of(&config))? {
                let (mut bytes, name) = (Vec::new(), input.to_string());
                input
                    .open()
                    .and_then(|mut own| own.read_to_end(&mut bytes))
                    .with_context(|| format!("cannot read {name}"))?;
                let chunks = rehearsal::chunks(source, &plan, &name, bytes).context(name)?;
                chunks.into_iter().try_for_each(|chunk| run.take(Some(chunk), &mut show))?;
            }
        }
        _ => sample::read(&config, &plan, &find_inputs(&config)?, u64::MAX, |chunk| {
            run.take(Some(chunk), &mut show)
        })?,
    }
    run.take(None, &mut show)?;
    for notice in totals.describe_notices() {
        tracing::warn!("{notice}");
    }
    Ok(Exit::Done)
}
