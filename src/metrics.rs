//! What a run has done so far. Stages count for themselves and report here once a batch.

mod counts;
mod incident;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

pub use counts::{Latencies, PROXY_SOURCE, QUEUE_SOURCE, Reloads, SourceCounts, TableCounts, TargetCounts};
pub use incident::Incident;

use crate::flow::Destination;
use crate::limits;

/// Something about the input that lost no record, but that its owner would want to know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Notice {
    /// No column took the field, and the table has no overflow column.
    Unplaced {
        table: Arc<Destination>,
        field: String,
    },
    /// Several fields matched the column equally well.
    Tie {
        table: Arc<Destination>,
        column: String,
    },
    UnknownTable(String),
    /// Names past [`limits::REPORTED_NAMES`].
    OtherNames,
    InvalidUtf8,
    /// A pipeline or a route sent the event nowhere.
    Filtered,
    /// A record that could not be parsed filled a text column.
    KeptAsText,
    /// A line of text stood above a header.
    Title,
    /// An event with no time of its own was given the time it arrived.
    ReceiveTime,
    /// `dont_send_logs` dropped a row of this table.
    UnsentRow(String),
    UnstoredLetter,
}

impl Notice {
    /// What happened, and the field, column or table that it happened to.
    fn parts(&self) -> (String, Option<&str>) {
        let (what, name) = match self {
            Self::Unplaced { table, field } => return (format!("no column of {table} takes"), Some(field)),
            Self::Tie { table, column } => {
                return (format!("in {table}, several fields tie for"), Some(column));
            }
            Self::UnknownTable(name) => {
                ("events name a table that is not known or not allowed:", Some(&name[..]))
            }
            Self::UnsentRow(table) => ("`dont_send_logs` is on, so no rows are sent to", Some(&table[..])),
            Self::UnstoredLetter => ("`dont_send_logs` is on, so dead letters are not stored", None),
            Self::OtherNames => ("more fields or tables went unmatched than can be listed", None),
            Self::Filtered => ("events were dropped by a pipeline or a route", None),
            Self::InvalidUtf8 => ("invalid UTF-8 was replaced with U+FFFD", None),
            Self::KeptAsText => ("records that could not be parsed were kept as text", None),
            Self::Title => ("lines above a header were taken for titles and left out", None),
            Self::ReceiveTime => {
                ("events with no time of their own were given the time of their arrival", None)
            }
        };
        (what.to_owned(), name)
    }

    /// For a label.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unplaced { .. } => "unplaced_field",
            Self::Tie { .. } => "tie",
            Self::UnknownTable(_) => "unknown_table",
            Self::OtherNames => "other_names",
            Self::InvalidUtf8 => "invalid_utf8",
            Self::Filtered => "filtered",
            Self::KeptAsText => "kept_as_text",
            Self::Title => "title",
            Self::ReceiveTime => "receive_time",
            Self::UnsentRow(_) => "unsent_row",
            Self::UnstoredLetter => "unstored_letter",
        }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.parts().0 == other.parts().0
    }

    /// One line for notices that are alike, each with its count if it has one.
    pub fn describe<'a>(alike: impl Iterator<Item = (&'a Notice, Option<u64>)>) -> String {
        let mut line = String::new();
        for (notice, count) in alike {
            let (what, name) = notice.parts();
            line += if line.is_empty() { &what } else { "," };
            line.extend(name.map(|name| format!(" `{name}`")));
            line.extend(count.map(|count| format!(" ({count})")));
        }
        line
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Delivered {
    pub rows: u64,
    pub blobs: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub sources: BTreeMap<String, SourceCounts>,
    pub tables: BTreeMap<Arc<Destination>, TableCounts>,
    pub targets: BTreeMap<String, TargetCounts>,
    pub latencies: Latencies,
    pub reloads: Reloads,
    pub input_bytes: u64,
    pub records: u64,
    /// Files left out, whole or in part, because an earlier run took them in.
    pub files_resumed: u64,
    /// By `backpressure: drop`.
    pub dropped: u64,
    pub failed_inputs: u64,
    pub dead_letters: u64,
    /// Dead letters whose rows were delivered without some value.
    pub dead_copies: u64,
    pub evicted_copies: u64,
    /// Rows in blobs that the cluster refused for good.
    pub refused_rows: u64,
    /// In blobs that became dead letters for want of a verdict.
    pub unconfirmed_rows: u64,
    pub possible_duplicates: u64,
    pub delivered: BTreeMap<Arc<Destination>, Delivered>,
    /// Queued with no report of success asked for.
    pub unreported: BTreeMap<Arc<Destination>, Delivered>,
    /// Rows in blobs that `ingest_if_not_exists` kept out.
    pub skipped_rows: u64,
    /// Blobs that were queued instead of streamed, by reason.
    pub fallbacks: BTreeMap<&'static str, u64>,
    pub notices: BTreeMap<Notice, u64>,
    /// By source.
    pub incidents: BTreeMap<String, BTreeMap<Incident, u64>>,
    /// The checksums of the invalid rows that have been logged.
    pub logged_rows: BTreeSet<u32>,
}

impl Totals {
    /// Counts notices, and returns those that have not been seen before.
    pub fn note(&mut self, notices: Vec<(Notice, u64)>) -> Vec<Notice> {
        let mut new = Vec::new();
        for (mut notice, count) in notices {
            if !self.notices.contains_key(&notice) {
                if self.notices.len() >= limits::REPORTED_NAMES && notice < Notice::OtherNames {
                    notice = Notice::OtherNames;
                } else {
                    new.push(notice.clone());
                }
            }
            *self.notices.entry(notice).or_default() += count;
        }
        new
    }

    /// One line for each sort of notice.
    pub fn describe_notices(&self) -> Vec<String> {
        let notices: Vec<_> = self.notices.iter().map(|(notice, count)| (notice, Some(*count))).collect();
        notices
            .chunk_by(|a, b| a.0.is_like(b.0))
            .map(|alike| Notice::describe(alike.iter().copied()))
            .collect()
    }
}

#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<Totals>>);

impl Metrics {
    pub fn totals(&self) -> MutexGuard<'_, Totals> {
        self.0.lock().expect("a panic ends the process")
    }
}

/// A name from the input, made fit for a log line: short, and with no control characters.
pub fn shown(name: &str) -> String {
    const SHOWN_CHARS: usize = 100;
    let mut shown: String = name.chars().take(SHOWN_CHARS).flat_map(char::escape_debug).collect();
    shown.extend(name.chars().nth(SHOWN_CHARS).map(|_| '…'));
    shown
}
