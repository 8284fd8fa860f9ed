//! `adxflow run`: the collector.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{FutureExt, StreamExt};
use indicatif::HumanDuration;
use tokio_util::sync::CancellationToken;

use super::connect::Connector;
use super::inputs::{find_inputs, is_a_collector};
use super::lookup_watch::LookupWatch;
use super::readiness::{FIRST_ANSWER_WAIT, explain};
use super::reload::{Collector, Occasion};
pub use super::run_flags::Args;
use super::sources::Sources;
use super::summary::Summary;
use super::{Exit, backdating, folding, logging, signals};
use crate::admin::Admin;
use crate::config::{Config, FileSource, QueueMode, SourceKind};
use crate::engine::{Backlog, Engine, Host, Machine, Patience, Purpose, TableBacklog};
use crate::plan::Plan;
use crate::plural::count;
use crate::queue::{Disk, upkeep};
use crate::source::open_files;
use crate::source::paths::InputPath;

/// A run that waits for verdicts says so after this long, and then at this interval.
const FIRST_WAIT_NOTICE: Duration = Duration::from_secs(2);
const WAIT_NOTICE_INTERVAL: Duration = Duration::from_secs(60);
/// What has been read gets two thirds of the grace period to reach the disk, and at least this.
const LEAST_STOP_TIME: Duration = Duration::from_secs(5);

pub async fn run(args: Args) -> Result<Exit> {
    let (config, args) = (args.config()?, Arc::new(args));
    let (file, reloads) = (args.config.config.as_deref(), is_a_collector(&config).then_some(&args));
    collect(config, file, if reloads.is_some() { Purpose::Collect } else { Purpose::Deliver }, reloads).await
}

/// A collector has `reloads`, which gives it its config again.
pub async fn collect(
    mut config: Config,
    config_file: Option<&Path>,
    purpose: Purpose,
    reloads: Option<&Arc<Args>>,
) -> Result<Exit> {
    let (started, folding) = (Instant::now(), folding::start());
    let reloads =
        reloads.map(|args| signals::reload_requests().map(|requests| (args, requests))).transpose()?;
    logging::follow(&config);
    let small_pages = super::memory::SmallPages::start();
    let plan = Plan::compile(&config)?;
    open_files::raise_limit();
    let inputs = find_inputs(&config)?;
    let stop = signals::stop_requests()?;
    let admin = Admin::start(&config, stop.clone())?;
    let mut connector = Connector::new(&config);
    let targets: Vec<_> =
        config.targets.iter().map(|target| connector.target(target)).collect::<Result<_>>()?;
    backdating::check(&config, &inputs, &targets).await?;
    let host = Machine::start(&config, upkeep::lock(&config.data_dir, config.queue.path.as_deref())?)?;
    give_up_on_a_full_disk(host.disk(), stop.clone(), config.grace_period.0);
    let engine = Engine::start(&config, host, plan, targets, purpose).await?;
    let intake = engine.intake();
    if config.queue.mode == QueueMode::Memory {
        tracing::warn!(
            "the queue is in `memory` mode: a crash loses acknowledged events whose blob is not sealed yet"
        );
    }
    if !config.sources.is_empty() || purpose.is_replay() {
        engine.check_tables(FIRST_ANSWER_WAIT).await.map_err(|unready| explain(unready, &config, &inputs))?;
    }

    if purpose.is_replay() {
        stop.run_until_cancelled(engine.replay_letters()).await.transpose()?;
    }

    let all_inputs = || inputs.iter().flatten();
    let progress = logging::progress_bar(all_inputs().map(InputPath::bytes).sum());
    let mut sources = Sources::new(stop.clone(), progress.clone());
    let ends = |source: &crate::config::Source| {
        matches!(source.kind, SourceKind::File(FileSource { follow: false, .. }))
    };
    if config.sources.iter().all(ends) {
        small_pages.end();
    } else {
        super::memory::free_now_and_then();
    }
    sources.start(&config, &inputs, &intake)?;
    admin.iter().for_each(|admin| admin.show(&engine));

    let has_read_all = if let Some((args, mut requests)) = reloads {
        let (config, sources, connector) = (&mut config, &mut sources, &mut connector);
        let mut collector = Collector {
            config,
            inputs,
            sources,
            connector,
            engine: &engine,
            admin: admin.as_ref(),
            stop: &stop,
        };
        let mut lookups = LookupWatch::default();
        loop {
            let occasion = tokio::select! {
                biased;
                () = stop.cancelled() => break,
                _ = requests.next() => Occasion::Signal,
                () = lookups.changed(&engine) => Occasion::LookupFile,
            };
            collector.reload(args, occasion).await;
        }
        true
    } else {
        let reading = sources.ended().map(|()| progress.finish_and_clear()).shared();
        stop.run_until_cancelled(deliver_inputs(&engine, &config, reading.clone())).await;
        reading.peek().is_some()
    };
    if stop.is_cancelled() || !has_read_all {
        wind_down(&engine, &config, &stop, sources).await;
    }
    drop(folding);
    progress.finish_and_clear();

    let summary = Summary {
        backlog: engine.stop().await,
        totals: &intake.metrics.totals(),
        config: &config,
        config_file,
        elapsed: started.elapsed(),
        has_read_all,
    };
    // The exit status matters more than the summary, if stdout has gone.
    _ = summary.print();
    Ok(summary.exit(purpose == Purpose::Collect))
}

/// Returns when every input has its verdict, or when nothing more can happen without a person.
async fn deliver_inputs(engine: &Engine, config: &Config, reading: impl Future<Output = ()>) {
    let patience = Patience::of(config);
    let verdicts = async {
        tokio::select! {
            () = reading => engine.finish().await,
            () = engine.blocked(patience) => return,
        }
        engine.watch_backlog(|backlog| backlog.is_at_a_standstill(patience)).await;
    };
    tokio::select! { () = verdicts => {}, () = report_waits(engine, patience) => {} }
}

/// Says which verdicts the run is waiting for, since a cluster can take minutes. Never returns.
async fn report_waits(engine: &Engine, patience: Patience) {
    let is_silent = |table: &TableBacklog| table.silence().is_some_and(|time| time >= FIRST_WAIT_NOTICE);
    loop {
        engine.watch_backlog(|backlog| backlog.waiting().any(|(_, table)| is_silent(table))).await;
        for (name, table) in engine.backlog().waiting().filter(|(_, table)| is_silent(table)) {
            let (rows, blobs) = (count(table.rows, "row"), count(table.blobs, "blob"));
            let limit = HumanDuration(patience.silence);
            tracing::info!(
                "{name}: waiting for the cluster's verdict on {rows} in {blobs}, for up to {limit}"
            );
        }
        tokio::time::sleep(WAIT_NOTICE_INTERVAL).await;
    }
}

/// A write waits for space for as long as the collector runs, but not through a stop.
fn give_up_on_a_full_disk(disk: Arc<dyn Disk>, stop: CancellationToken, grace_period: Duration) {
    actix::spawn(async move {
        stop.cancelled().await;
        tokio::time::sleep(grace_period).await;
        disk.wait_for_space(Duration::ZERO);
    });
}

/// Sources first, then each stage in turn, then as much delivery as the grace period allows.
async fn wind_down(engine: &Engine, config: &Config, stop: &CancellationToken, mut sources: Sources) {
    let deadline = tokio::time::Instant::now() + config.grace_period.0;
    if stop.is_cancelled() {
        tracing::info!("stopping: delivering for up to {:?}", config.grace_period.0);
    }
    stop.cancel();
    engine.hurry();
    let mut sealed = pin!(async {
        sources.stop_all_but(&[]).await;
        engine.finish().await;
    });
    if tokio::time::timeout((config.grace_period.0 / 3 * 2).max(LEAST_STOP_TIME), &mut sealed).await.is_err()
    {
        engine.abandon_input();
        sealed.await;
    }
    let is_over = |backlog: &Backlog| backlog.is_at_a_standstill(Patience::ENDLESS);
    _ = tokio::time::timeout_at(deadline, engine.watch_backlog(is_over)).await;
}
