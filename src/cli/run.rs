//! `adxflow run`: the collector.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::{FutureExt, StreamExt};
use indicatif::HumanDuration;
use tokio_util::sync::CancellationToken;

use super::connect::Connector;
use super::flags::{AdminFlags, ConfigFlags, ParsingFlags, TuningFlags};
use super::reload::Collector;
use super::sources::Sources;
use super::summary::Summary;
use super::{Exit, backdating, folding, logging, schema, signals};
use crate::admin::Admin;
use crate::config::{
    self, Config, FileSource, HttpSource, Listen, QueueMode, Source, SourceKind, TimePattern,
};
use crate::engine::{Backlog, Engine, Machine, Patience, Purpose, TableBacklog, Unready};
use crate::plan::Plan;
use crate::plural::count;
use crate::queue::upkeep;
use crate::source::open_files;
use crate::source::paths::{self, InputPath, OwnFolders};
use crate::table::Schema;

/// How long the start waits to hear which tables a cluster has. After that, records are held until it does.
pub(super) const FIRST_ANSWER_WAIT: Duration = Duration::from_secs(3);

/// A run that waits for verdicts says so after this long, and then at this interval.
const FIRST_WAIT_NOTICE: Duration = Duration::from_secs(2);
const WAIT_NOTICE_INTERVAL: Duration = Duration::from_secs(60);

/// Collect logs and deliver them
///
/// With only files or standard input it delivers them, waits for the cluster to confirm them, and exits. With
/// --follow or --listen it runs until SIGTERM or SIGINT, and SIGHUP reloads its config.
/// With no source it delivers what is queued.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  adxflow run logs/*.ndjson.gz
  adxflow run app.ndjson --out parquet --schema 'ts:datetime,level:string,message:string'
  adxflow run --follow '/var/log/app/*.log' --multiline '^\\d{4}-'
  adxflow run --listen 8080 --endpoint https://mine.westus.kusto.windows.net --database logs --table app

Exit status: 0 all delivered, 1 something is still queued or failed, 2 wrong usage, 3 dead letters were made")]
pub struct Args {
    /// Files, folders, globs, or `-` for standard input; plain, gzip or zstd
    #[arg(value_name = "INPUT")]
    pub(super) inputs: Vec<String>,
    #[command(flatten)]
    parsing: ParsingFlags,
    /// Keep reading as files grow, appear and are rotated. Quote a glob, so that it finds new files
    #[arg(short, long, env = "ADXFLOW_FOLLOW", value_parser = clap::builder::BoolishValueParser::new())]
    follow: bool,
    /// Send each file whole, even if an earlier run has sent it
    #[arg(long, env = "ADXFLOW_FROM_START", value_parser = clap::builder::BoolishValueParser::new())]
    from_start: bool,
    /// Backdate each file's rows to the time in its path: "'logs/'yyyy/MM/dd'/'"
    #[arg(long, value_name = "PATTERN", env = "ADXFLOW_CREATION_TIME_PATTERN")]
    creation_time_pattern: Option<TimePattern>,
    /// Take logs over HTTP on this address. A bare port means loopback
    #[arg(long, value_name = "ADDR", env = "ADXFLOW_LISTEN")]
    listen: Option<Listen>,
    /// The bearer token that senders must show
    #[arg(long, value_name = "TOKEN", env = "ADXFLOW_LISTEN_TOKEN", hide_env_values = true)]
    listen_token: Option<String>,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    admin: AdminFlags,
    #[command(flatten)]
    tuning: TuningFlags,
}

impl Args {
    pub(super) fn config(&self) -> Result<Config, config::Error> {
        let mut config = self.config.load(self.tuning.overrides().chain(self.admin.overrides()))?;
        if !self.inputs.is_empty() {
            config.sources.push(Source::of_arguments(self.inputs.clone()));
        }
        if let Some(listen) = self.listen {
            config.sources.push(Source::new("--listen", SourceKind::Http(HttpSource::new(listen))));
        }
        let mut takes_token = false;
        for source in &mut config.sources {
            self.parsing.apply(source);
            if let SourceKind::File(files) = &mut source.kind {
                files.from_start |= self.from_start;
                files.follow |= self.follow;
                files.creation_time_pattern =
                    self.creation_time_pattern.clone().or(files.creation_time_pattern.take());
            }
            // With --listen, the token is for that source alone.
            if let Some(http) = source.kind.http_mut()
                && self.listen.is_none_or(|listen| listen == http.listen)
            {
                http.token = self.listen_token.clone().map(Into::into).or(http.token.take());
                takes_token = true;
            }
        }
        if self.listen_token.is_some() && !takes_token {
            return Err(config::Error::new(
                "--listen-token (ADXFLOW_LISTEN_TOKEN) is set, but no source listens for HTTP: \
                 add --listen, or remove the token",
            ));
        }
        if self.creation_time_pattern.is_some()
            && config.sources.iter().all(|source| source.creation_time_pattern().is_none())
        {
            return Err(config::Error::new("--creation-time-pattern is for files, and none is named"));
        }
        if self.follow && config.sources.iter().all(|source| source.kind.followed().is_none()) {
            return Err(config::Error::new("--follow is for files, and none is named"));
        }
        config.check().map(|()| config)
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let (config, args) = (args.config()?, Arc::new(args));
    let (file, reloads) = (args.config.config.as_deref(), is_a_collector(&config).then_some(&args));
    collect(config, file, if reloads.is_some() { Purpose::Collect } else { Purpose::Deliver }, reloads).await
}

/// Whether it runs until it is stopped.
pub(super) fn is_a_collector(config: &Config) -> bool {
    config.sources.iter().any(|source| {
        !matches!(source.kind, SourceKind::File(FileSource { follow: false, .. }) | SourceKind::Stdin {})
    })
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
        while stop.run_until_cancelled(requests.next()).await.is_some() {
            collector.reload(args).await;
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

/// The inputs of each source. A missing one is found before anything starts.
pub(super) fn find_inputs(config: &Config) -> Result<Vec<Vec<InputPath>>, config::Error> {
    let own_folders = OwnFolders::of(config);
    let inputs = config.sources.iter().map(|source| match &source.kind {
        SourceKind::File(files) if !files.follow => paths::expand(&files.paths, &own_folders),
        SourceKind::Stdin {} => Ok(vec![InputPath::Stdin]),
        _ => Ok(Vec::new()),
    });
    let mut inputs: Vec<Vec<InputPath>> = inputs.collect::<Result<_, _>>()?;
    // A file has one position, so only the first source that names it reads it.
    let mut seen = HashSet::new();
    for inputs in &mut inputs {
        inputs.retain(|input| !matches!(input, InputPath::File { path, .. } if path.canonicalize().is_ok_and(|path| !seen.insert(path))));
    }
    Ok(inputs)
}

pub(super) fn explain(unready: Unready, config: &Config, inputs: &[Vec<InputPath>]) -> anyhow::Error {
    let Unready::MissingTable { table, declared, .. } = &unready else { return unready.into() };
    let only_files =
        |inputs: &Vec<InputPath>| inputs.iter().filter(|input| input.bytes().is_some()).cloned().collect();
    let files: Vec<Vec<InputPath>> = inputs.iter().map(only_files).collect();
    let schema = declared
        .clone()
        .or_else(|| schema::infer(config, &files).ok())
        .unwrap_or_else(|| Schema::starter().into());
    anyhow!("{unready}\n  {}", schema.create_merge_command(table))
}

/// Returns when every input has its verdict, or when nothing more can happen without a person.
async fn deliver_inputs(engine: &Engine, config: &Config, reading: impl Future<Output = ()>) {
    let patience = Patience::of(config);
    let verdicts = async {
        tokio::select! {
            () = reading => engine.flush().await,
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

/// Sources first, then each stage in turn, then as much delivery as the grace period allows.
async fn wind_down(engine: &Engine, config: &Config, stop: &CancellationToken, mut sources: Sources) {
    let deadline = tokio::time::Instant::now() + config.grace_period.0;
    if stop.is_cancelled() {
        tracing::info!("stopping: delivering for up to {:?}", config.grace_period.0);
    }
    stop.cancel();
    engine.hurry();
    sources.stop_all_but(&[]).await;
    engine.flush().await;
    let is_over = |backlog: &Backlog| backlog.is_at_a_standstill(Patience::ENDLESS);
    _ = tokio::time::timeout_at(deadline, engine.watch_backlog(is_over)).await;
}
