//! What a run prints at its end, and its exit status.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::DecimalBytes;

use super::Exit;
use crate::config::{Config, DEFAULT_TABLE, Target, TargetKind};
use crate::engine::Backlog;
use crate::metrics::Totals;
use crate::plural::count;
use crate::table::quote_name;

pub struct Summary<'a> {
    pub totals: &'a Totals,
    pub backlog: Backlog,
    pub config: &'a Config,
    pub config_file: Option<&'a Path>,
    pub elapsed: Duration,
    pub has_read_all: bool,
}

impl Summary<'_> {
    /// A collector's queue is meant to outlast it, so what is left there is no failure.
    pub fn exit(&self, is_collector: bool) -> Exit {
        let totals = self.totals;
        let has_stranded_rows = self.config.sources.is_empty()
            && !(self.backlog.orphans.is_empty() && self.backlog.without_config.is_empty());
        if is_collector {
            Exit::Done
        } else if !self.backlog.is_empty()
            || !self.has_read_all
            || totals.failed_inputs + totals.abandoned_chunks + totals.dropped > 0
            || has_stranded_rows
        {
            Exit::Failed
        } else if totals.dead_letters + totals.dead_copies + totals.refused_rows + totals.unconfirmed_rows > 0
        {
            Exit::DeadLetters
        } else {
            Exit::Done
        }
    }

    pub fn print(&self) -> io::Result<()> {
        let (totals, out) = (self.totals, &mut io::stdout().lock());
        let seconds = self.elapsed.as_secs_f64();
        let (records, bytes) = (count(totals.records, "record"), DecimalBytes(totals.input_bytes));
        writeln!(
            out,
            "Read {records} ({bytes}) in {seconds:.2} s, {:.1} MB/s.",
            bytes.0 as f64 / 1e6 / seconds
        )?;
        let confirmed = totals.delivered.iter().map(|sent| (sent, "delivered to"));
        let unreported = totals.unreported.iter().map(|sent| (sent, "sent, not confirmed, to"));
        for ((table, sent), how) in confirmed.chain(unreported) {
            let (rows, blobs, bytes) =
                (count(sent.rows, "row"), count(sent.blobs, "blob"), DecimalBytes(sent.bytes));
            let is_forwarded = |target: &Target| {
                target.name == table.target.name && matches!(target.properties.kind, TargetKind::Proxy(_))
            };
            let how =
                if self.config.targets.iter().any(is_forwarded) { "handed to the proxy for" } else { how };
            writeln!(out, "  {table}: {rows} {how} {}, {bytes} sent in {blobs}", table.target.endpoint)?;
        }
        self.print_shortfalls(out)?;
        for notice in totals.describe_notices() {
            writeln!(out, "Note: {notice}")?;
        }
        if let Some(command) = self.query_command() {
            writeln!(out, "See the rows:\n  {command}")?;
        }
        Ok(())
    }

    fn print_shortfalls(&self, out: &mut impl Write) -> io::Result<()> {
        let totals = self.totals;
        for (table, waiting) in self.backlog.waiting() {
            let why = match (&waiting.trouble, waiting.silence()) {
                (Some((trouble, _)), _) => &trouble.message,
                (None, Some(_)) => {
                    "the cluster has not confirmed them yet. The next run asks for its verdict"
                }
                (None, None) => "the cluster has not confirmed them yet",
            };
            writeln!(out, "  {table}: {} still queued for the next run: {why}", count(waiting.rows, "row"))?;
        }
        for (table, rows) in &self.backlog.orphans {
            let (rows, endpoint) = (count(*rows, "row"), &table.target.endpoint);
            writeln!(
                out,
                "  {table}: {rows} still queued for {endpoint}, which is not a target of this run"
            )?;
        }
        for (source, rows) in &self.backlog.without_config {
            let rows = count(*rows, "row");
            writeln!(
                out,
                "  {rows} still queued: they have not been through the pipelines of source `{source}`, \
                 which may mask them. Run again with its --config"
            )?;
        }
        let list = format!("{}{}", "adxflow queue dead", self.folder_flags());
        for (number, noun, what) in [
            (totals.dead_letters, "record", format!("went to the dead-letter store: {list}")),
            (
                totals.dead_copies,
                "row",
                format!("went without a value or some bytes, and the record is kept: {list}"),
            ),
            (totals.evicted_copies, "record", "of that kind made way for newer ones".to_owned()),
            (
                totals.refused_rows,
                "row",
                format!(
                    "in blobs that the cluster refused, in whole or in part, went to the dead-letter store: {list}"
                ),
            ),
            (
                totals.unconfirmed_rows,
                "row",
                format!(
                    "got no verdict and went to the dead-letter store as unconfirmed. If the table lacks them \
                     once the cluster has no backlog: adxflow queue replay --unconfirmed{}",
                    self.folder_flags()
                ),
            ),
            (totals.possible_duplicates, "blob", "had no verdict, went again and may repeat".to_owned()),
            (
                totals.skipped_rows,
                "row",
                "skipped, as the table has a tag of `ingest_if_not_exists`".to_owned(),
            ),
            (
                totals.dropped,
                "event",
                "found no room and went nowhere, as `backpressure: drop` allows".to_owned(),
            ),
            (
                totals.abandoned_chunks,
                "chunk",
                "of input took too long to stop for, and went unacknowledged".to_owned(),
            ),
            (totals.failed_inputs, "input", "could not be read to the end".to_owned()),
            (
                totals.files_resumed,
                "file",
                "had been sent before, so only what is new went; --from-start sends it all again".to_owned(),
            ),
        ] {
            if number > 0 {
                writeln!(out, "{} {what}", count(number, noun))?;
            }
        }
        for (source, incidents) in &totals.incidents {
            for (incident, times) in incidents {
                writeln!(out, "At source `{source}`, {incident} ({})", count(*times, "time"))?;
            }
        }
        for (reason, blobs) in &totals.fallbacks {
            writeln!(out, "{} went by queued ingestion, as {reason}", count(*blobs, "blob"))?;
        }
        if !self.has_read_all {
            writeln!(out, "The input was not read to its end. Another run takes files up from here.")?;
        }
        Ok(())
    }

    fn folder_flags(&self) -> String {
        let is_default = self.config.data_dir == Config::default().data_dir;
        if is_default {
            String::new()
        } else {
            format!(" --data-dir {}", quoted(&self.config.data_dir.to_string_lossy()))
        }
    }

    fn query_command(&self) -> Option<String> {
        let (destination, _) = self.totals.delivered.iter().max_by_key(|(_, sent)| sent.rows)?;
        let (id, table) = (&destination.target, destination.table.as_deref()?);
        let target = self.config.targets.iter().find(|target| target.name == id.name)?;
        // Another name in lower case might be a keyword.
        let is_plain = (table == DEFAULT_TABLE || table.starts_with(|c: char| c.is_ascii_uppercase()))
            && table.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let query = format!("{} | take 10", if is_plain { table.to_owned() } else { quote_name(table) });
        let mut command = format!("{} query \"{query}\"", program());
        let TargetKind::Cluster(cluster) = &target.properties.kind else { return None };
        match self.config_file {
            _ if cluster.is_embedded() => command += &self.folder_flags(),
            Some(file) if self.config.targets.len() == 1 => {
                command += &format!(" -c {} --endpoint {}", quoted(&file.to_string_lossy()), id.endpoint);
            }
            _ => command += &format!(" --endpoint {}", id.endpoint),
        }
        if !(cluster.is_embedded() && id.database == "logs") {
            command += &format!(" --database {}", quoted(&id.database));
        }
        Some(command)
    }
}

/// As it was started, so that the line can be pasted even before adxflow is installed.
fn program() -> String {
    let path = std::env::args_os().next().unwrap_or_else(|| "adxflow".into());
    quoted(&path.to_string_lossy()).into_owned()
}

fn quoted(word: &str) -> Cow<'_, str> {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")).into() }
}
