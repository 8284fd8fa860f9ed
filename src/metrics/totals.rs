//! All the counters of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::counts::{Latencies, Reloads, SourceCounts, TableCounts, TargetCounts};
use super::incident::Incident;
use super::notice::Notice;
use crate::flow::Destination;
use crate::limits;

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
    /// They were still being worked on when the time for a stop was over.
    pub abandoned_chunks: u64,
    pub dead_letters: u64,
    /// Those whose record has met a bug.
    pub panics: u64,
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

    pub fn source(&mut self, name: &str) -> &mut SourceCounts {
        self.sources.entry(name.to_owned()).or_default()
    }

    pub fn table(&mut self, table: &Arc<Destination>) -> &mut TableCounts {
        let rank = self.tables.len();
        self.tables.entry(table.clone()).or_insert_with(|| TableCounts { rank, ..TableCounts::default() })
    }

    /// With confirmation, and without.
    pub fn delivered_to(&self, table: &Destination) -> [Delivered; 2] {
        [&self.delivered, &self.unreported].map(|tables| tables.get(table).copied().unwrap_or_default())
    }

    pub fn target(&mut self, table: &Destination) -> &mut TargetCounts {
        self.targets.entry(table.target.name.clone()).or_default()
    }

    /// Returns how many there have been in all.
    pub fn count_incident(&mut self, source: &str, incident: Incident, more: u64) -> u64 {
        if !self.incidents.contains_key(source) {
            self.incidents.insert(source.to_owned(), Default::default());
        }
        let total = self.incidents.get_mut(source).expect("it was just added").entry(incident).or_default();
        *total += more;
        *total
    }
}
