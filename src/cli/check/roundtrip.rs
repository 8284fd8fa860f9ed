//! Sends samples through an engine of their own to scratch tables, reads them back, and drops the tables.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use tokio_util::sync::CancellationToken;

use super::samples::{EVERY_TYPE, Likeness, RAW_LINE, Sample, extremes};
use crate::config::{
    ClusterConfig, Config, Format, IngestionConfig, Mode, Properties, TableConfig, Target, TargetKind,
    TimestampUnit,
};
use crate::engine::{Engine, Machine, Patience, Purpose};
use crate::flow::{Chunk, Origin};
use crate::kusto::{Client, ErrorKind, Role};
use crate::plan::Plan;
use crate::plural::count;
use crate::queue::{Folder, State, upkeep};
use crate::table::{Column, KustoType, Schema, quote_name};
use crate::target::{Checklist, ClusterTarget, enable_streaming};

const STEP: &str = "roundtrip";
const EXTREMES_STEP: &str = "roundtrip of extremes";
/// Twice the service's default batching time, should it not flush at once as it is asked to.
const VERDICT_WAIT: Duration = Duration::from_secs(600);

/// A scratch table and its one row.
struct Trial {
    table: String,
    format: Format,
    samples: Vec<Sample>,
    /// Its values are rare in logs, so what becomes of them is a note and no failure.
    is_extreme: bool,
}

pub async fn run(
    config: &Config,
    target: &Target,
    client: &Client,
    stop: &CancellationToken,
    report: &mut Checklist,
) {
    let database = target.properties.database().unwrap_or_default();
    let trials = trials(target.properties.usual_format());
    // Kept until the tables are dropped, since an engine that was cut short may still write to it.
    let Some(folder) = report.require(STEP, tempfile::tempdir().context("cannot make a temporary folder"))
    else {
        return;
    };
    let mut created = Vec::new();
    let work = async {
        for trial in &trials {
            let outcome = client.create_merge_table(database, &trial.table, &trial.schema()).await;
            // One that got no answer may exist.
            created.extend(
                outcome.as_ref().err().is_none_or(|error| error.is_in_doubt()).then_some(&trial.table),
            );
            outcome.map_err(|error| error.with_grant(Role::User, database))?;
            if target.properties.mode == Mode::Streaming {
                enable_streaming(client, database, &trial.table).await?;
            }
        }
        let sent = stop.run_until_cancelled(send(config, target, client, &trials, folder.path())).await;
        let refusals = sent.context("it was interrupted")??;
        for trial in &trials {
            match refusals.get(&trial.table) {
                None => trial.read_back(client, &target.properties, report).await?,
                Some(reason) if trial.is_extreme => report.note(
                    EXTREMES_STEP,
                    format_args!("the cluster refuses a whole blob for 1e999 or 120 nested arrays: {reason}"),
                ),
                Some(reason) => bail!("the cluster refused the row, so try another `format`: {reason}"),
            }
        }
        anyhow::Ok(())
    };
    let outcome = work.await;
    report.require(STEP, outcome);

    for table in created {
        let command = format!(".drop table {} ifexists", quote_name(table));
        match client.execute(database, &command).await {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                report.fail("clean-up", error.with_fix(command))
            }
            _ => report.pass("clean-up", format_args!("dropped {table}")),
        }
    }
}

fn trials(format: Format) -> Vec<Trial> {
    let run = uuid::Uuid::new_v4().as_fields().0;
    let table = |suffix: &dyn Display| format!("adxflow_check_{run:08x}_{suffix}");
    let trial = |format: Format, samples| Trial { table: table(&format), format, samples, is_extreme: false };
    // In a table of their own, since one value that the service cannot parse may fail its whole blob.
    let extreme = Trial { table: table(&"extremes"), format, samples: extremes(), is_extreme: true };
    match format {
        Format::Raw => vec![trial(format, vec![RAW_LINE])],
        // Parquet cannot carry a timespan, so a table that has one goes as JSON.
        Format::Parquet => {
            let (spans, others) =
                EVERY_TYPE.into_iter().partition(|sample| sample.kind == KustoType::Timespan);
            vec![trial(format, others), trial(Format::Json, spans), extreme]
        }
        _ => vec![trial(format, EVERY_TYPE.into()), extreme],
    }
}

/// Returns once every row has a verdict, with the reason for each table whose row was refused.
async fn send(
    config: &Config,
    target: &Target,
    client: &Client,
    trials: &[Trial],
    folder: &Path,
) -> Result<HashMap<String, String>> {
    let scratch = Config {
        data_dir: folder.to_owned(),
        targets: vec![Target {
            properties: scratch_properties(&target.properties, trials),
            ..target.clone()
        }],
        ..Config::default()
    };
    // A row that was queued instead would say nothing of streaming.
    let ingestion = IngestionConfig { fallback_to_queued: Some(false), ..IngestionConfig::default() };
    let cluster = Rc::new(ClusterTarget::new(client.clone(), &scratch.targets[0].properties, &ingestion));
    let host = Machine::start(&scratch, upkeep::lock(folder, None)?)?;
    let engine =
        Engine::start(&scratch, host, Plan::compile(&scratch)?, vec![cluster], Purpose::Deliver).await?;
    for trial in trials {
        let origin = Origin { name: STEP.into(), table: Some(trial.table.clone()), ..Origin::default() };
        let chunk = Chunk::new(Arc::default(), Arc::new(origin), trial.record().into_bytes());
        engine.intake().submit(chunk, None, Vec::new()).await;
    }
    engine.flush().await;
    let verdicts = engine.watch_backlog(|backlog| backlog.is_at_a_standstill(Patience::of(config)));
    _ = tokio::time::timeout(VERDICT_WAIT, verdicts).await;

    if let Some((_, waiting)) = engine.stop().await.waiting().next() {
        let silence = format!("no verdict came in {VERDICT_WAIT:?}: see `.show ingestion failures`");
        bail!(waiting.trouble.as_ref().map_or(silence, |(trouble, _)| trouble.message.clone()));
    }
    let blobs = State::read(&Folder::to_read(folder))?.blobs.into_values();
    Ok(blobs.filter_map(|blob| Some((blob.info.destination.table.clone()?, blob.refusal?.reason))).collect())
}

/// How the target encodes and sends. Its mappings, tags and report settings concern its own tables.
fn scratch_properties(own: &Properties, trials: &[Trial]) -> Properties {
    let table = |trial: &Trial| TableConfig {
        table: trial.table.clone(),
        schema: Some(trial.schema().to_string()),
        format: Some(trial.format),
        ..TableConfig::default()
    };
    let cluster =
        ClusterConfig { endpoint: own.kind.endpoint().map(str::to_owned), ..ClusterConfig::default() };
    Properties {
        kind: TargetKind::Cluster(Box::new(cluster)),
        database: own.database.clone(),
        tables: trials.iter().map(table).collect(),
        mode: own.mode,
        format: own.format,
        compression: own.compression,
        compression_level: own.compression_level,
        timestamp_unit: own.timestamp_unit,
        parquet: own.parquet.clone(),
        ..Properties::default()
    }
}

impl Trial {
    fn schema(&self) -> Schema {
        let columns = self.samples.iter().map(|sample| Column::new(sample.column, sample.kind));
        Schema::new(columns.collect()).expect("the samples have good names")
    }

    fn record(&self) -> String {
        let fields: Vec<_> =
            self.samples.iter().map(|sample| format!("\"{}\":{}", sample.column, sample.json)).collect();
        format!("{{{}}}\n", fields.join(","))
    }

    /// How much of a time is expected to be lost, and why.
    fn time_precision(&self, client: &Client, properties: &Properties) -> (SignedDuration, &'static str) {
        let by_unit = "`timestamp_unit: nanos` sends every digit";
        match (!self.format.is_text()).then(|| properties.timestamp_unit.unwrap_or_default()) {
            Some(TimestampUnit::Millis) => (SignedDuration::from_millis(1), by_unit),
            Some(TimestampUnit::Micros) => (SignedDuration::from_micros(1), by_unit),
            _ if client.endpoint().is_loopback() => {
                (SignedDuration::from_micros(1), "the embedded cluster keeps microseconds")
            }
            _ => (SignedDuration::ZERO, ""),
        }
    }

    async fn read_back(
        &self,
        client: &Client,
        properties: &Properties,
        report: &mut Checklist,
    ) -> Result<()> {
        let query = format!("{} | take 2", quote_name(&self.table));
        let result = client.execute(properties.database().unwrap_or_default(), &query).await?;
        ensure!(result.rows.len() == 1, "one row was confirmed, but the table has {}", result.rows.len());
        let (precision, why) = self.time_precision(client, properties);
        let step = if self.is_extreme { EXTREMES_STEP.into() } else { format!("{STEP} as {}", self.format) };
        let mut unchanged = 0;
        for sample in &self.samples {
            let cell =
                result.position(sample.column).map_or("nothing", |column| result.rows[0][column].get());
            let change = format!("{} went as {} and came back as {cell}", sample.column, sample.json);
            match sample.compare(cell, precision) {
                Likeness::Same => unchanged += 1,
                Likeness::Rounded => report.note(&step, format_args!("{change}: {why}")),
                Likeness::Changed if self.is_extreme => report.note(&step, change),
                Likeness::Changed => {
                    report.fail(&step, format_args!("{change}: give tables of this type another `format`"))
                }
            }
        }
        report.pass(
            &step,
            format_args!("{unchanged} of {} came back unchanged", count(self.samples.len() as u64, "value")),
        );
        Ok(())
    }
}
