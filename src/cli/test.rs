//! `adxflow test`: runs the config's own `tests`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::Exit;
use super::dry_run::{self, DryRun};
use crate::config::{self, Config, ExpectedRow, Source, TestCase};
use crate::metrics::{Notice, shown};
use crate::plan::Plan;
use crate::plural::count;
use crate::rows::Output;
use crate::source::rehearsal;

/// Run the config's `tests`, each of which gives some input and the rows that must come of it
///
/// It opens no connection and stores nothing, so variables that stand for secrets may be unset.
#[derive(clap::Args)]
#[command(after_help = "Example:
  adxflow test -c adxflow.yml

Exit status: 0 all passed, 1 a test failed, 2 the config is wrong")]
pub struct Args {
    /// A YAML config
    #[arg(short, long, value_name = "FILE", env = "ADXFLOW_CONFIG")]
    config: PathBuf,
}

/// What has come of a test's input.
#[derive(Default)]
pub struct Outcome {
    /// Each as `preview --rows` prints it.
    pub rows: Vec<Value>,
    pub dead_letters: Vec<String>,
    failures: Vec<Notice>,
}

pub fn run(Args { config: path }: Args) -> Result<Exit> {
    let (config, plan) = load(&path, &Config::read(&path)?)?;
    ensure!(!config.tests.is_empty(), config::Error::new("the config has no `tests`: see docs/testing.md"));
    let (mut out, mut failed) = (io::stdout().lock(), 0);
    for (number, test) in (1..).zip(&config.tests) {
        let name = test.name.as_ref().map_or_else(|| format!("test {number}"), |name| shown(name));
        let outcome = outcome(&config, &plan, test).with_context(|| name.clone())?;
        let differences = differences(test, &outcome);
        writeln!(out, "{} {name}", if differences.is_empty() { "ok  " } else { "FAIL" })?;
        differences.iter().try_for_each(|line| writeln!(out, "     {line}"))?;
        outcome
            .failures
            .iter()
            .try_for_each(|own| writeln!(out, "     {}", Notice::describe([(own, None)].into_iter())))?;
        failed += u64::from(!differences.is_empty());
    }
    writeln!(out, "{}, {failed} failed", count(config.tests.len() as u64, "test"))?;
    Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
}

pub fn load(path: &Path, text: &str) -> Result<(Config, Plan), config::Error> {
    let mut config = Config::without_secrets(path, text)?;
    if config.sources.is_empty() {
        config.sources.push(Source::of_arguments(vec!["-".into()]));
    }
    dry_run::prepare(&mut config)?;
    Plan::compile(&config).map(|plan| (config, plan))
}

pub fn outcome(config: &Config, plan: &Plan, test: &TestCase) -> Result<Outcome> {
    let source = match (&test.source, &config.sources[..]) {
        (Some(name), sources) => &sources[config.source_named(name)?],
        (None, [only]) => only,
        (None, _) => Err(config::Error::new("the config has several sources: give the test a `source`"))?,
    };
    let (mut run, mut outcome) = (DryRun::new(plan, true)?, Outcome::default());
    let mut gather = |output: Output, lines: Vec<u8>| {
        let rows = serde_json::Deserializer::from_slice(&lines).into_iter();
        outcome.rows.extend(rows.collect::<Result<Vec<Value>, _>>()?);
        outcome.dead_letters.extend(dry_run::explain(&output.letters)?);
        let notices = output.notices.into_iter().map(|(notice, _)| notice);
        outcome.failures.extend(notices.filter(|notice| matches!(notice, Notice::Failed(_))));
        Ok(())
    };
    for items in test.input.chunk_by(|a, b| a.fields.is_none() && b.fields.is_none()) {
        let chunks = match &items[0].fields {
            Some(fields) => vec![rehearsal::record(
                source,
                plan,
                "input",
                &items[0].record,
                &serde_json::to_string(fields)?,
            )],
            None => {
                let lines = items
                    .iter()
                    .flat_map(|item| [item.record.strip_suffix('\n').unwrap_or(&item.record), "\n"]);
                rehearsal::chunks(source, plan, "input", String::from_iter(lines).into())?
            }
        };
        chunks.into_iter().try_for_each(|chunk| run.take(Some(chunk), &mut gather))?;
    }
    run.take(None, &mut gather)?;
    outcome.failures.sort();
    outcome.failures.dedup();
    Ok(outcome)
}

/// Rows may come in any order. One that is missing is compared with the nearest of those that nothing expects.
fn differences(test: &TestCase, outcome: &Outcome) -> Vec<String> {
    let (mut left, mut lines) = (Vec::from_iter(&outcome.rows), Vec::new());
    // A row that names few columns must not take the match of one that names more.
    let mut missing = Vec::from_iter((1..).zip(&test.rows));
    missing.sort_by_key(|(_, expected)| std::cmp::Reverse(expected.row.len()));
    missing.retain(|(_, expected)| {
        left.iter()
            .position(|actual| compare(expected, actual).next().is_none())
            .map(|found| left.remove(found))
            .is_none()
    });
    missing.sort_by_key(|(number, _)| *number);
    for (number, expected) in missing {
        match (0..left.len()).min_by_key(|index| compare(expected, left[*index]).count()) {
            Some(nearest) => lines
                .extend(compare(expected, left.remove(nearest)).map(|own| format!("row {number}: {own}"))),
            None => lines.push(format!("row {number} is missing: {}", Value::from(expected.row.clone()))),
        }
    }
    lines.extend(left.iter().map(|row| format!("a row is not expected: {row}")));
    let letters = outcome.dead_letters.len() as u64;
    if letters != test.dead_letters {
        lines.push(format!("expected {}, got {letters}", count(test.dead_letters, "dead letter")));
        lines.extend(outcome.dead_letters.iter().cloned());
    }
    lines
}

fn compare(ExpectedRow { table, row }: &ExpectedRow, actual: &Value) -> impl Iterator<Item = String> {
    let other_table = table.as_ref().filter(|table| actual["table"] != **table);
    let other_table =
        other_table.map(|table| format!("expected the table `{table}`, got {}", actual["table"]));
    let cells = row.iter().map(|(column, expected)| (column, expected, &actual["row"][column]));
    let others = cells.filter(|(_, expected, actual)| !is_alike(expected, actual));
    let others =
        others.map(|(column, expected, actual)| format!("`{column}`: expected {expected}, got {actual}"));
    other_table.into_iter().chain(others)
}

/// A real may be written as a whole number, and a time with any number of decimals.
fn is_alike(expected: &Value, actual: &Value) -> bool {
    let time = |value: &Value| value.as_str()?.parse::<jiff::Timestamp>().ok();
    let has_all = |expected: &Map<_, _>, actual: &Map<_, _>| {
        expected.iter().all(|(name, own)| actual.get(name).is_some_and(|other| is_alike(own, other)))
    };
    match (expected, actual) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        (Value::Object(one), Value::Object(other)) => one.len() == other.len() && has_all(one, other),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_alike(a, b))
        }
        _ => expected == actual || time(expected).is_some_and(|own| time(actual) == Some(own)),
    }
}
