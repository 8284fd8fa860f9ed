//! Adds what has come of a slice to the run's counters, and logs what is new in it.

use std::sync::Arc;

use crate::flow::{Destination, Tally};
use crate::limits;
use crate::metrics::{Notice, Totals};
use crate::rows::Output;

/// `bytes` is how much of its source's input the slice has finished. The rows of `aggregate` have no source.
pub fn count(totals: &mut Totals, output: &mut Output, source: Option<&str>, bytes: u64) {
    report(totals, output);
    if let Some(source) = source {
        let mut tally = Tally::default();
        output.tallies.iter().for_each(|part| tally += *part);
        totals.records += tally.accepted + tally.rejected;
        let filtered = output.notices.iter().find(|(notice, _)| *notice == Notice::Filtered);
        let filtered = filtered.map_or(0, |(_, events)| *events);
        let source = totals.source(source);
        source.bytes += bytes;
        source.parsed += tally.accepted - filtered;
        source.filtered += filtered;
        source.dead_lettered += tally.rejected;
    }
    for (destination, rows) in &output.batches {
        let table = totals.table(destination);
        table.queued += rows.len() as u64;
        table.unsealed += rows.len() as u64;
    }
    output.panics.iter().for_each(|reason| count_panic(totals, reason));
    totals.dead_letters += output.letters.count;
    totals.dead_copies += output.copies.count;
    note(totals, std::mem::take(&mut output.notices));
}

pub fn note(totals: &mut Totals, notices: Vec<(Notice, u64)>) {
    let new = totals.note(notices);
    for alike in new.chunk_by(Notice::is_like) {
        tracing::warn!("{}", Notice::describe(alike.iter().map(|notice| (notice, None))));
    }
}

/// Logs the first problem of a run, and the first invalid rows.
fn report(totals: &mut Totals, output: &Output) {
    if let Some(problem) =
        output.first_problem.as_ref().filter(|_| totals.dead_letters + totals.dead_copies == 0)
    {
        tracing::warn!("{problem} (`adxflow queue dead` lists this and any later ones)");
    }
    for (checksum, line) in &output.invalid_rows {
        if totals.logged_rows.len() < limits::LOGGED_INVALID_ROWS && totals.logged_rows.insert(*checksum) {
            tracing::warn!("invalid row at {line}");
        }
    }
}

/// For rows that were counted as queued, and have become dead letters.
pub fn count_unencoded(totals: &mut Totals, table: &Arc<Destination>, rows: u64, reason: &str) {
    totals.table(table).unsealed -= rows;
    totals.table(table).refused += rows;
    totals.dead_letters += rows;
    (0..rows).for_each(|_| count_panic(totals, reason));
}

/// Logs at each power of ten, since one bug may meet every record.
fn count_panic(totals: &mut Totals, reason: &str) {
    totals.panics += 1;
    if totals.panics.checked_ilog10() != (totals.panics - 1).checked_ilog10() {
        tracing::error!(
            "{reason}. The record is now a dead letter ({} so far), and the others go on",
            totals.panics
        );
    }
}
