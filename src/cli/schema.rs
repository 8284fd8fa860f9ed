//! `adxflow schema`: a table, or a whole config, for some sample logs.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;

use super::flags::ParsingFlags;
use super::inputs::find_inputs;
use super::{Exit, sample};
use crate::config::{self, Config, LOCAL, Override, Scope, Source};
use crate::flow::Chunk;
use crate::import::yaml;
use crate::plan::{Catalog, KnownSchemas, Plan};
use crate::rows::Worker;
use crate::source::paths::InputPath;
use crate::table::{Schema, check_name};

const SAMPLE_BYTES: u64 = 64_000_000;

/// Infer columns from the first 64 MB of some logs, and print the command that creates their table
///
/// The logs may be in any format that `run` reads, plain or compressed. Each column gets the narrowest type that holds
/// all of its values unchanged.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  adxflow schema app.ndjson --table app
  adxflow schema flows.log.gz --parser aws_vpc_flow
  adxflow schema 'logs/*.csv' --starter > adxflow.yml")]
pub struct Args {
    /// Files, folders, globs, or `-` for standard input
    #[arg(value_name = "INPUT", value_parser = super::inputs::parser(), required = true)]
    inputs: Vec<String>,
    /// The table's name
    #[arg(long, value_name = "NAME", default_value = config::DEFAULT_TABLE, env = "ADXFLOW_TABLE")]
    table: String,
    /// Print a config that delivers these logs to that table instead
    #[arg(long, conflicts_with_all = ["config", "pipeline"])]
    starter: bool,
    #[command(flatten)]
    parsing: ParsingFlags,
    /// A YAML config, for its `parsers` and `pipelines`
    #[arg(short, long, value_name = "FILE", env = "ADXFLOW_CONFIG")]
    config: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    check_name(&args.table).map_err(|error| config::Error::new(format!("--table: {error}")))?;
    let mut source = Source::of_arguments(args.inputs.clone());
    args.parsing.apply(&mut source);
    let Config { parsers, pipelines, vars, .. } = Config::load(args.config.as_deref(), &[])?;
    let config = Config { parsers, pipelines, vars, sources: vec![source], ..trial()? };
    config.check()?;
    let schema = infer_with(Plan::compile(&config)?, &config, &find_inputs(&config)?)?;
    let text = match args.starter {
        true => starter_config(&args, &config.sources[0], &schema)?,
        false => schema.create_merge_command(&args.table) + "\n",
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(Exit::Done)
}

fn starter_config(args: &Args, source: &Source, schema: &Schema) -> Result<String, config::Error> {
    if let Some(path) = args.inputs.iter().find(|path| path.contains("${")) {
        return Err(config::Error::new(format!(
            "in a config, {path} would be read as a variable: rename it"
        )));
    }
    let mut input = json!({"name": "input", "type": "file"});
    for (key, value) in [("parser", &source.parser), ("timezone", &source.timezone)] {
        if let Some(value) = value {
            input[key] = json!(value);
        }
    }
    if let Some(order) = source.date_order {
        input["date_order"] = json!(order);
    }
    if let Some(encoding) = source.encoding {
        input["encoding"] = json!(encoding.name());
    }
    input["properties"] = json!({"paths": args.inputs});
    let properties =
        json!({"endpoint": LOCAL, "database": "logs", "table": args.table, "schema": schema.to_string()});
    let advice = [
        "For a real cluster, put its URL in place of `local`, and create the table there:".to_owned(),
        schema.create_merge_command(&args.table),
    ];
    let target = json!({"name": "adx", "properties": properties});
    let targets: Vec<_> = advice.iter().map(|line| yaml::comment(line)).chain([target]).collect();
    Ok(yaml::write(&json!({"sources": [input], "targets": targets})))
}

/// A config whose one table is inferred.
fn trial() -> Result<Config, config::Error> {
    let local =
        Override { name: String::new(), scope: Scope::Target, key: "endpoint".into(), value: LOCAL.into() };
    Config::load(None, &[local])
}

/// The columns for a new table. There is a list of inputs for each source.
pub fn infer(config: &Config, inputs: &[Vec<InputPath>]) -> Result<Arc<Schema>> {
    infer_with(Plan::compile(&trial()?)?, config, inputs)
}

/// `plan` has the one table of a trial.
fn infer_with(mut plan: Plan, config: &Config, inputs: &[Vec<InputPath>]) -> Result<Arc<Schema>> {
    Arc::make_mut(&mut plan.targets[0]).learn(Some(&Catalog::new()), &KnownSchemas::new());
    // A column's type is settled by the first chunk that has it, so each source's sample is made one chunk.
    let mut samples: Vec<Chunk> = Vec::new();
    sample::read(config, &Plan::compile(config)?, inputs, SAMPLE_BYTES, |chunk| {
        match samples.last_mut().filter(|sample| Arc::ptr_eq(&sample.rules, &chunk.rules)) {
            Some(sample) => sample.append(chunk),
            None => samples.push(chunk),
        }
        Ok(())
    })?;
    for sample in &mut samples {
        Worker::default().process_alone(&mut plan, sample, None, |_| Ok(()))?;
    }
    let layouts = plan.targets[0].tables.values().filter_map(|table| table.layout.as_ref());
    let schema = layouts.map(|layout| layout.schema().clone()).next().unwrap_or_default();
    ensure!(
        !schema.columns().is_empty(),
        "the input has no record with a field: `adxflow preview` shows how it is read"
    );
    Ok(schema)
}
