//! What `adxflow ingest` prints: a listing, or the report of a load.

use std::io::{self, Write};
use std::time::Duration;

use bytesize::ByteSize;
use serde_json::json;

use super::args::{Args, Output};
use crate::load::{Job, Report, Source};

/// The JSON report names them all.
const UNCONFIRMED_NAMES: usize = 50;

pub fn print_listed(out: &mut impl Write, output: Output, source: &Source, job: &Job) -> io::Result<()> {
    let (path, format) = (source.path_of(&job.file), job.format.name());
    let range = job.piece.as_ref().map(|piece| &piece.range);
    if output == Output::Json {
        let line = json!({
            "source": path, "bytes": job.bytes(), "raw_bytes": job.raw_bytes, "format": format,
            "creation_time": job.created_at, "piece": range,
        });
        return writeln!(out, "{line}");
    }
    let time = job.created_at.map_or("-".to_owned(), |time| time.to_string());
    writeln!(out, "{:>14}  {time:<20}  {format:<9}  {}", job.bytes(), printable(&source.name_of(job)))
}

pub fn print_report(args: &Args, report: &Report, elapsed: Duration) -> io::Result<()> {
    if args.list_only {
        // Standard output is the list.
        return write_text(&mut io::stderr().lock(), args, report, elapsed);
    }
    let out = &mut io::stdout().lock();
    if args.output == Output::Text {
        return write_text(out, args, report, elapsed);
    }
    let mut json = json!(report);
    json["ok"] = json!(report.is_success());
    json["seconds"] = json!(elapsed.as_secs_f64());
    writeln!(out, "{json}")
}

fn write_text(out: &mut impl Write, args: &Args, report: &Report, elapsed: Duration) -> io::Result<()> {
    for fault in &report.failed {
        writeln!(out, "failed: {}: {}", printable(&fault.source), fault.reason)?;
    }
    for fault in report.unconfirmed.iter().take(UNCONFIRMED_NAMES) {
        writeln!(out, "unconfirmed: {}: {}", printable(&fault.source), fault.reason)?;
    }
    if let Some(reason) = &report.stopped {
        writeln!(out, "Stopped: {reason}")?;
    }
    let (size, seconds) = (ByteSize(report.bytes).display().si(), elapsed.as_secs_f64());
    if report.matched == 0 {
        writeln!(out, "No file matched.")?;
    } else if args.list_only {
        writeln!(out, "{} matched, {size}. Nothing was sent.", files(report.matched))?;
    } else if report.queued > 0 {
        writeln!(
            out,
            "Queued {}, {size}, in {seconds:.1} s. Run again to learn how it went.",
            files(report.queued)
        )?;
    }
    if !args.list_only && report.matched > 0 && (report.queued == 0 || report.succeeded > 0) {
        writeln!(out, "Loaded {}, {size}, in {seconds:.1} s.", files(report.succeeded))?;
    }
    let left_out = format!("left out by the pattern {}", args.pattern);
    let counts = [
        (report.failed.len() as u64, "failed"),
        (
            report.unconfirmed.len() as u64,
            "unconfirmed; run again to ask for any verdict that can still be read",
        ),
        (report.not_sent, "not sent; run again to go on"),
        (report.skipped, "skipped: loaded by an earlier run (--resend-all sends everything)"),
        (report.in_flight, "skipped: in flight from an earlier run"),
        (report.empty, "skipped: empty"),
        (report.possible_duplicates, "sent again with no verdict, so rows may repeat"),
        (report.split, "split into pieces, which count as files"),
        (report.left_out, &left_out),
    ];
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .try_for_each(|(count, what)| writeln!(out, "  {} {what}", files(count)))
}

pub fn files(count: u64) -> String {
    format!("{count} file{}", if count == 1 { "" } else { "s" })
}

fn printable(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}
