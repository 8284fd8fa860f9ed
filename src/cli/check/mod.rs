//! `adxflow check`: tries each thing that a run will need, and says how to mend what fails.

mod roundtrip;
mod samples;

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use super::connect::Connector;
use super::{Exit, run, signals};
use crate::config::{self, TargetKind};
use crate::plan::Plan;
use crate::plural::count;
use crate::source::service;
use crate::target::Checklist;

/// Check the config, then each target's credentials, tables, columns and mappings
///
/// It takes the flags of `run`, and prints a line a step, with the fix for each that fails.
#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("inputs", |inputs| inputs.hide(true)))]
#[command(after_help = "Examples:
  adxflow check -c adxflow.yml --offline
  adxflow check --endpoint https://mine.westus.kusto.windows.net --database logs --table app --roundtrip

Exit status: 0 no step failed, 1 a step failed, 2 the config is wrong")]
pub struct Args {
    /// Check the config alone, and open no connection
    #[arg(long, env = "ADXFLOW_OFFLINE")]
    offline: bool,
    /// Also send a value of every type to a scratch table, read it back, and drop the table
    #[arg(long, env = "ADXFLOW_ROUNDTRIP", conflicts_with = "offline")]
    roundtrip: bool,
    #[command(flatten)]
    run: run::Args,
}

pub async fn run(args: Args) -> Result<Exit> {
    // Otherwise `check adxflow.yml` would pass, having checked the embedded cluster.
    ensure!(
        args.run.inputs.is_empty(),
        config::Error::new("`check` reads no input: name a config with -c FILE")
    );
    let config = args.run.config()?;
    let plan = Plan::compile(&config)?;
    let mut connector = Connector::new(&config);
    // These only read the config and its files. The embedded cluster would make its folder and listen.
    for target in &config.targets {
        if !matches!(&target.properties.kind, TargetKind::Cluster(cluster) if cluster.is_embedded()) {
            connector.target(target)?;
        }
    }
    for source in &config.sources {
        service::check(source, &plan.sources[&source.name])
            .with_context(|| format!("source `{}`", source.name))?;
    }
    let report = &mut Checklist::default();
    let (sources, targets) =
        (count(config.sources.len() as u64, "source"), count(config.targets.len() as u64, "target"));
    report.pass("config", format_args!("{sources}, {targets}"));
    plan.program.describe_slow_expressions().for_each(|line| report.note("slow", line));
    if args.offline {
        return Ok(Exit::Done);
    }

    for source in &config.sources {
        if let Some(found) = service::probe(source).await.and_then(|found| report.require("brokers", found)) {
            report.pass("brokers", found);
        }
    }

    // With a scratch table about, a signal must leave time to drop it.
    let stop = if args.roundtrip { signals::stop_requests()? } else { CancellationToken::new() };
    for (target, plan) in config.targets.iter().zip(&plan.targets) {
        report.heading(&plan.id);
        if target.properties.is_dry() {
            report.note("start", "not tried: with `dont_send_logs` a run needs no cluster");
            continue;
        }
        let Some(connected) = report.require("start", connector.target(target)) else { continue };
        let Some(is_reached) = stop.run_until_cancelled(connected.check(plan, report)).await else {
            return Ok(Exit::Failed);
        };
        if args.roundtrip && is_reached {
            match connected.client() {
                Ok(client) => roundtrip::run(&config, target, client, &stop, report).await,
                Err(why) => report.note("roundtrip", format_args!("not tried: {why}")),
            }
        }
    }
    Ok(if report.has_failed() { Exit::Failed } else { Exit::Done })
}
