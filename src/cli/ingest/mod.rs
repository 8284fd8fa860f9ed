//! `adxflow ingest`: the bulk loader, with LightIngest's arguments.

mod args;
mod cluster;
mod connection;
mod identity;
mod settings;
mod spelling;
mod summary;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use indicatif::ProgressStyle;
use tokio_util::sync::CancellationToken;

pub use self::args::Args;
use self::args::Output;
use self::cluster::Cluster;
use self::connection::Connection;
pub use self::spelling::respell;
use super::{Exit, logging, signals};
use crate::load::{Origin, Record, RecordName, Report, Selection, Sender, Sending, Source, Survey};

/// After this, a load that nobody has confirmed goes ahead.
const CONFIRMATION_WAIT: Duration = Duration::from_secs(10);
const BAR: &str =
    "{msg} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left";

pub async fn run(args: Args) -> Result<Exit> {
    let started = Instant::now();
    load(&args).await.inspect_err(|error| {
        // A script that reads the report gets one whatever went wrong.
        if args.output == Output::Json && !args.list_only {
            let report = Report { stopped: Some(format!("{error:#}")), ..Report::default() };
            _ = summary::print_report(&args, &report, started.elapsed());
        }
    })
}

async fn load(args: &Args) -> Result<Exit> {
    if let Some(folder) = &args.trace {
        logging::trace_to(folder).with_context(|| format!("cannot write a trace to {}", folder.display()))?;
    }
    let connection = args.connection.as_deref().map(Connection::parse).transpose()?.unwrap_or_default();
    let (origin, selection) = (args.origin(&connection)?, args.selection()?);
    if args.list_only {
        return list(args, origin, &selection).await;
    }
    let mut sending = args.sending(&connection)?;
    let mut cluster = Cluster::new(args, &connection)?;
    let source = Source::open(origin).await?;
    if sending.cluster_identity.is_none() {
        source.check_expiry(sending.timeout)?;
    }
    cluster.connect(args, &mut sending).await?;

    let load = Load { args, cluster, source, selection, stop: signals::stop_requests()? };
    let mut exit = load.once(&sending, args.interactive).await?;
    let again = Sending { is_from_start: true, ..sending };
    for _ in 0..u64::try_from(args.repeat).unwrap_or(u64::MAX) {
        let pause = tokio::time::sleep(Duration::from_secs(args.pause.into()));
        if exit != Exit::Done || load.stop.run_until_cancelled(pause).await.is_none() {
            break;
        }
        exit = load.once(&again, false).await?;
    }
    Ok(exit)
}

async fn list(args: &Args, origin: Origin, selection: &Selection) -> Result<Exit> {
    let (source, mut out) = (Source::open(origin).await?, BufWriter::new(io::stdout()));
    let print = |job| Ok(summary::print_listed(&mut out, args.output, &source, &job)?);
    let survey = Survey::list(&source, selection, print).await?;
    out.flush()?;
    Ok(finish(
        args,
        &Report { bytes: survey.bytes, ..survey.report },
        survey.has_pattern_miss,
        Duration::ZERO,
    ))
}

struct Load<'a> {
    args: &'a Args,
    cluster: Cluster,
    source: Source,
    selection: Selection,
    stop: CancellationToken,
}

impl Load<'_> {
    async fn once(&self, sending: &Sending, asks: bool) -> Result<Exit> {
        let started = Instant::now();
        let name = RecordName {
            cluster: self.cluster.identity.clone(),
            database: sending.database.clone(),
            table: sending.table.clone(),
            source: self.source.identity.clone(),
            selection: self.source.selection(&self.selection.pattern),
        };
        let record = Record::open(&settings::state_folder()?, &name, sending.is_from_start)?;
        let survey = self.stop.run_until_cancelled(self.prepare(sending, &record, asks)).await;
        let survey = survey.context("stopped before anything was sent")??;
        let has_pattern_miss = survey.has_pattern_miss;
        let report = if survey.report.stopped.is_some() {
            survey.report
        } else {
            let bar = logging::progress_bar(Some(survey.bytes));
            bar.set_style(ProgressStyle::with_template(BAR)?);
            Sender::new(&self.cluster.client, &self.source, &record, sending, bar, &self.stop)
                .send(survey)
                .await?
        };
        Ok(finish(self.args, &report, has_pattern_miss, started.elapsed()))
    }

    /// Everything that comes before the first file. The survey's report says if the load must not go on.
    async fn prepare(&self, sending: &Sending, record: &Record, asks: bool) -> Result<Survey> {
        let mut survey = Survey::plan(&self.source, &self.selection, record).await?;
        let Sending { database, table, .. } = sending;
        if !survey.report.failed.is_empty() {
            survey.report.stopped = Some("nothing was sent, because of the files above".into());
        } else if let Some(oldest) = survey.oldest
            && let Err(error) = self.cluster.client.check_creation_time(database, table, oldest).await
        {
            survey.report.stopped = Some(format!("nothing was sent: {error}"));
        } else if survey.files > 0 {
            self.cluster.warn_of_missing_table(sending).await;
            let how = if sending.batching.is_some() { "direct" } else { "queued" };
            let (files, size) = (summary::files(survey.files), ByteSize(survey.bytes).display().si());
            tracing::info!("sending {files}, {size}, to {database}.{table} by {how} ingestion");
            if sending.sends_paths {
                tracing::info!(
                    "the engine lends no storage, so it reads the files itself: if it is in a container, mount \
                     their folder there at the same path"
                );
            }
            if asks && io::stdin().is_terminal() && io::stderr().is_terminal() {
                confirm().await?;
            }
        }
        Ok(survey)
    }
}

async fn confirm() -> io::Result<()> {
    writeln!(
        io::stderr(),
        "Press Enter to start or Ctrl-C to stop. It starts by itself in {CONFIRMATION_WAIT:?}."
    )?;
    let enter = tokio::task::spawn_blocking(|| io::stdin().read_line(&mut String::new()));
    _ = tokio::time::timeout(CONFIRMATION_WAIT, enter).await;
    Ok(())
}

fn finish(args: &Args, report: &Report, has_pattern_miss: bool, elapsed: Duration) -> Exit {
    // The exit status matters more than the summary, if stdout has gone.
    _ = summary::print_report(args, report, elapsed);
    match report.is_success() {
        true => Exit::Done,
        false if has_pattern_miss => Exit::Usage,
        false => Exit::Failed,
    }
}
