//! `adxflow check`: tries each thing that a run will need, and says how to mend what fails.

mod report;
mod roundtrip;
mod samples;
mod streaming;
mod tables;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use self::report::Report;
use super::connect::Connector;
use super::summary::count;
use super::{Exit, run, signals};
use crate::config::{self, Config, Mode, Target};
use crate::delivery;
use crate::delivery::forward::{Forwarder, Place};
use crate::kusto::{Client, Role};
use crate::plan::{Plan, TargetPlan};
use crate::source::service;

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
    for target in config.targets.iter().filter(|target| !target.properties.uses_embedded_cluster()) {
        connector.target(target)?;
    }
    for source in &config.sources {
        service::check(source, &plan.sources[&source.name])
            .with_context(|| format!("source `{}`", source.name))?;
    }
    let report = &mut Report::default();
    let (sources, targets) =
        (count(config.sources.len() as u64, "source"), count(config.targets.len() as u64, "target"));
    report.pass("config", format_args!("{sources}, {targets}"));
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
        let Some(way) = report.require("start", connector.target(target)) else { continue };
        let Some(is_reached) = stop.run_until_cancelled(walk(&way, plan, report)).await else {
            return Ok(Exit::Failed);
        };
        if args.roundtrip && is_reached {
            send_and_compare(&config, target, &way, &stop, report).await;
        }
    }
    Ok(report.exit())
}

/// Returns whether the target can be reached, whatever the state of its tables.
async fn walk(way: &delivery::Target, plan: &TargetPlan, report: &mut Report) -> bool {
    let reached = match way {
        delivery::Target::Cluster { client, .. } => walk_cluster(client, plan, report).await,
        delivery::Target::Proxy(forwarder) => walk_proxy(forwarder, plan, report).await,
        delivery::Target::Folder(folder) => {
            report.require("folder", try_writing(folder)).map(|()| report.pass("folder", "it can be written"))
        }
    };
    reached.is_some()
}

async fn walk_cluster(client: &Client, plan: &TargetPlan, report: &mut Report) -> Option<()> {
    let credentials = report.require("token", client.sign_in().await)?;
    report.pass("token", format_args!("using {credentials}"));
    let properties = &plan.properties;
    let may_queue = properties.mode == Mode::Queued || properties.falls_back();
    let lent = if may_queue { check_resources(client, &plan.id.database, report).await } else { Some(()) };
    // The engine is another service with another role, so it is asked either way.
    tables::on_cluster(client, plan, report).await;
    lent
}

async fn check_resources(client: &Client, database: &str, report: &mut Report) -> Option<()> {
    let lent = client.storage_count().await.map_err(|error| error.with_grant(Role::Ingestor, database));
    let containers = count(report.require("resources", lent)? as u64, "container");
    let service = client.endpoint().ingest().origin().ascii_serialization();
    report.pass("resources", format_args!("{service} lends {containers}"));
    Some(())
}

async fn walk_proxy(forwarder: &Forwarder, plan: &TargetPlan, report: &mut Report) -> Option<()> {
    let listing = report.require("proxy", forwarder.listing().await)?;
    let Place { endpoint, database } = &listing.place;
    report
        .pass("proxy", format_args!("it takes the token, and delivers to database {database} at {endpoint}"));
    tables::on_proxy(&listing, plan, report);
    Some(())
}

/// In the folder, or in the one where it would be made.
fn try_writing(folder: &Path) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
    let file = tempfile::tempfile_in(nearest);
    file.map(drop)
        .with_context(|| format!("set `out` to a folder that can be written, unlike {}", nearest.display()))
}

async fn send_and_compare(
    config: &Config,
    target: &Target,
    way: &delivery::Target,
    stop: &CancellationToken,
    report: &mut Report,
) {
    match way {
        delivery::Target::Cluster { client, .. } => {
            roundtrip::run(config, target, client, stop, report).await;
        }
        delivery::Target::Proxy(_) => {
            report.note("roundtrip", "not tried: an edge cannot query, so run it on the proxy")
        }
        delivery::Target::Folder(_) => report.note("roundtrip", "not tried: a folder has no tables"),
    }
}
