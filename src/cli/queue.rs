//! `adxflow queue`: looks into and manages the data folder. Looking works beside a running collector.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use anyhow::{Result, ensure};
use indicatif::DecimalBytes;
use jiff::Timestamp;

use super::Exit;
use super::flags::{ConfigFlags, TuningFlags};
use crate::config::{Config, FileSource, SourceKind};
use crate::delivery::Stage;
use crate::engine::{Purpose, Risks};
use crate::flow::{Letter, Letters};
use crate::plural::count;
use crate::queue::{DeadLetters, Disk, Folder, Journal, QueuedBlob, Refusal, Shelf, State, upkeep};

/// Look into and manage the queue and the dead letters
#[derive(clap::Args)]
#[command(after_help = "Examples:
  adxflow queue status
  adxflow queue replay -c adxflow.yml")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    tuning: TuningFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what is waiting for each table, and why
    #[command(after_help = "Example:\n  adxflow queue status --data-dir /var/lib/adxflow")]
    Status,
    /// Print the dead letters, one JSON object a line
    #[command(after_help = "Examples:\n  adxflow queue dead\n  adxflow queue dead --records > refused.log")]
    Dead {
        /// Print only the undelivered records, as they were received
        #[arg(long)]
        records: bool,
    },
    /// Put held blobs and undelivered dead letters through the present config, and deliver them
    #[command(after_help = "Example:\n  adxflow queue replay -c adxflow.yml")]
    Replay {
        /// Also send the blobs that the cluster gave no verdict on. Their rows repeat if it had stored them
        #[arg(long)]
        unconfirmed: bool,
        /// Also send the blobs that the cluster stored in part. The rows that it has will repeat
        #[arg(long)]
        partly_delivered: bool,
    },
    /// Delete everything that is queued
    #[command(after_help = "Example:\n  adxflow queue clear --dead")]
    Clear {
        /// Delete the dead letters too
        #[arg(long)]
        dead: bool,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut config = args.config.load(args.tuning.overrides())?;
    let path = config.queue_dir();
    ensure!(path.is_dir(), "there is no data folder at {}: set --data-dir", path.display());
    let (folder, mut out) = (Folder::to_read(path), BufWriter::new(io::stdout()));
    match args.action {
        Action::Status => status(&folder, &mut out)?,
        Action::Dead { records } => dead(&folder, records, &mut out)?,
        Action::Clear { dead, yes } => clear(&config, dead, yes, &mut out)?,
        Action::Replay { unconfirmed, partly_delivered } => {
            if let Some(target) = config.targets.iter().find(|target| target.properties.is_dry()) {
                return Err(target.error("a replay would be lost to `dont_send_logs`: turn that off").into());
            }
            config.check()?;
            // Letters are read by the rules of their sources, which stay silent.
            for source in &mut config.sources {
                source.kind = SourceKind::File(FileSource::default());
            }
            (config.admin, config.admin_token) = (None, None);
            let risks = Risks { unconfirmed, partly_delivered };
            left_out(&State::read(&folder)?, risks).for_each(|line| tracing::warn!("{line}"));
            let file = args.config.config.as_deref();
            return super::run::collect(config, file, Purpose::Replay(risks), None).await;
        }
    }
    out.flush()?;
    Ok(Exit::Done)
}

fn clear(config: &Config, with_dead_letters: bool, is_confirmed: bool, out: &mut impl Write) -> Result<()> {
    let folder = upkeep::lock(&config.data_dir, config.queue.path.as_deref())?;
    if !is_confirmed {
        status(&folder, &mut io::stderr())?;
        let what = if with_dead_letters { "the queued rows and the dead letters" } else { "the queued rows" };
        eprint!("Delete {what} for good? [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(
            ["y", "yes"].contains(&&*answer.trim().to_lowercase()),
            "nothing was deleted: answer `y`, or pass --yes"
        );
    }
    upkeep::clear(Arc::new(folder), with_dead_letters)?;
    Ok(writeln!(out, "The queue is empty.")?)
}

#[derive(Default)]
struct Waiting {
    unsealed_rows: u64,
    sealed_rows: u64,
    posted_rows: u64,
    bytes: u64,
    oldest: Option<Timestamp>,
}

fn status(folder: &Folder, out: &mut impl Write) -> Result<()> {
    let (state, mut tables) = (State::read(folder)?, BTreeMap::<_, Waiting>::new());
    for (table, rows) in Journal::unsealed_rows(folder, &state)? {
        tables.entry(table).or_default().unsealed_rows = rows;
    }
    for blob in state.blobs.values().filter(|blob| blob.refusal.is_none()) {
        let table = tables.entry(blob.info.destination.clone()).or_default();
        *if Stage::of(blob) == Stage::Sealed { &mut table.sealed_rows } else { &mut table.posted_rows } +=
            blob.info.rows;
        table.bytes += blob.info.bytes;
        table.oldest.get_or_insert(blob.info.opened_at);
    }
    if tables.is_empty() {
        writeln!(out, "Nothing is queued.")?;
    }
    for (table, Waiting { unsealed_rows, sealed_rows, posted_rows, bytes, oldest }) in tables {
        let rows = count(unsealed_rows + sealed_rows + posted_rows, "row");
        let oldest = oldest.map(|oldest| format!(", the oldest from {oldest:.0}")).unwrap_or_default();
        writeln!(
            out,
            "{table} at {}: {rows}, {} in blobs{oldest}",
            table.target.endpoint,
            DecimalBytes(bytes)
        )?;
        writeln!(
            out,
            "  {unsealed_rows} in the journal, {sealed_rows} to be sent, {posted_rows} sent and not confirmed"
        )?;
        state.troubles.get(&table).map(|trouble| writeln!(out, "  last error: {trouble}")).transpose()?;
    }

    let letters = |shelf: Shelf| -> io::Result<u64> {
        let in_file = |(name, _): &(String, u64)| {
            Ok(DeadLetters::read(folder, name)?.iter().map(|(_, letters)| letters.count).sum::<u64>())
        };
        shelf.files(folder)?.iter().map(in_file).sum()
    };
    let refused = dead_rows(&state, |refusal| !refusal.is_unconfirmed);
    let (undelivered, copies) = (letters(Shelf::Undelivered)?, letters(Shelf::Copies)?);
    if undelivered + copies + refused > 0 {
        let (records, rows) = (count(undelivered, "undelivered record"), count(refused, "row"));
        writeln!(
            out,
            "Dead letters: {records}, {rows} in refused blobs, {} that lost a value",
            count(copies, "record")
        )?;
    }
    let mut risky = left_out(&state, Risks { unconfirmed: false, partly_delivered: false });
    Ok(risky.try_for_each(|line| writeln!(out, "{line}"))?)
}

fn dead_rows(state: &State, counts: impl Fn(&Refusal) -> bool) -> u64 {
    let blobs = state.blobs.values().filter(|blob| blob.refusal.as_ref().is_some_and(&counts));
    blobs.map(|blob| blob.info.rows).sum()
}

/// A line for each kind of dead letter that a replay with these `risks` does not send.
fn left_out(state: &State, risks: Risks) -> impl Iterator<Item = String> {
    let rows =
        |is_of_kind: fn(&Refusal) -> bool| dead_rows(state, |own| is_of_kind(own) && !risks.allow(own));
    let kinds = [
        (rows(|refusal| refusal.is_unconfirmed), "unconfirmed", "--unconfirmed"),
        (rows(|refusal| refusal.is_partly_delivered), "partly delivered", "--partly-delivered"),
    ];
    kinds.into_iter().filter(|(rows, ..)| *rows > 0).map(|(rows, kind, flag)| {
        let rows = count(rows, "row");
        format!(
            "{rows} in {kind} blobs may be in the table already, so only `queue replay {flag}` sends them"
        )
    })
}

fn dead(folder: &Folder, only_records: bool, out: &mut impl Write) -> Result<()> {
    let mut print = |letter: &Letter| -> Result<()> {
        match &letter.record {
            _ if !only_records => writeln!(out, "{}", serde_json::to_string(letter)?)?,
            Some(record) if !letter.delivered && !letter.cut_short => writeln!(out, "{record}")?,
            _ => {}
        }
        Ok(())
    };
    for shelf in [Shelf::Undelivered, Shelf::Copies] {
        for (name, _) in shelf.files(folder)? {
            for (_, letters) in DeadLetters::read(folder, &name)? {
                Letters::read(&letters.compressed)?.try_for_each(|letter| print(&letter?))?;
            }
        }
    }
    for QueuedBlob { info, refusal, .. } in State::read(folder)?.blobs.into_values() {
        let Some(Refusal { time, reason, is_partly_delivered, is_unconfirmed }) = refusal else { continue };
        let fate = if is_unconfirmed { "is unconfirmed" } else { "was refused" };
        print(&Letter {
            time,
            reason: format!("a blob of {} {fate}: {reason}", count(info.rows, "row")).into(),
            delivered: is_partly_delivered,
            destination: Some(Cow::Borrowed(&info.destination)),
            origin: folder.path(&info.file_name()).display().to_string().into(),
            ..Letter::default()
        })?;
    }
    Ok(())
}
