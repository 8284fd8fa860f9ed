//! Every window that is open, or closed with rows still to send, and the updates that add up to them.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::groups::Groups;
use crate::config::{Parser, ParserKind};
use crate::flow::{Chunk, ClosedRows, Origin, Series, SourceRules};
use crate::limits;
use crate::ticks::ticks_of;

/// The source of the rows of an `aggregate` that is in no source's pipelines.
const SOURCE: &str = "(aggregate)";
/// The first byte of what is stored gives its kind and version.
const UPDATE_1: u8 = 1;
const CHECKPOINT_1: u8 = 2;

/// A slice's sums for one series.
#[derive(Debug, Serialize, Deserialize)]
pub struct Partial {
    pub series: Arc<Series>,
    /// Each with its start, in ticks.
    pub windows: Vec<(i64, Groups)>,
}

/// What one frame does to the windows, in this order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Update {
    pub partials: Vec<Partial>,
    /// The starts of the windows that close. Those of each series become one batch.
    pub closed: Vec<(Arc<Series>, Vec<i64>)>,
    /// So many of this batch's rows are in this frame or earlier ones.
    pub sent: Option<(u64, usize)>,
}

impl Update {
    pub fn is_empty(&self) -> bool {
        self.partials.is_empty() && self.closed.is_empty() && self.sent.is_none()
    }

    pub fn memory_bytes(&self) -> usize {
        self.partials.iter().flat_map(|own| &own.windows).map(|(_, groups)| groups.memory_bytes()).sum()
    }

    pub fn encode(&self) -> io::Result<Vec<u8>> {
        encode(UPDATE_1, self)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Windows {
    open: BTreeMap<Arc<Series>, BTreeMap<i64, Open>>,
    closed: BTreeMap<u64, Batch>,
    next_batch: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Open {
    groups: Groups,
    /// When it last had an event, or was recovered.
    #[serde(skip, default = "crate::clock::now")]
    touched: Timestamp,
}

/// Windows that closed together.
#[derive(Serialize, Deserialize)]
struct Batch {
    series: Arc<Series>,
    windows: Vec<(i64, Groups)>,
    rows: usize,
    sent: usize,
    memory_bytes: usize,
    /// How many of its rows this process has handed out.
    #[serde(skip)]
    issued: usize,
}

impl Windows {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.closed.is_empty()
    }

    pub fn open_series(&self) -> impl Iterator<Item = &Arc<Series>> {
        self.open.keys()
    }

    pub fn open_bytes(&self) -> usize {
        self.open.values().flat_map(BTreeMap::values).map(|open| open.groups.memory_bytes()).sum()
    }

    pub fn closed_bytes(&self) -> usize {
        self.closed.values().map(|batch| batch.memory_bytes).sum()
    }

    /// Applies a new update. It first adds to it the windows that its events have passed, and any that are too large,
    /// and returns how many of those close early. `most_bytes` is for all that stay open.
    pub fn take_in(&mut self, update: &mut Update, most_bytes: usize) -> u64 {
        self.merge(&update.partials);
        let is_full = !update.partials.is_empty() && self.open_bytes() > most_bytes;
        let mut early = 0;
        for (series, open) in &self.open {
            // Only this update's times count, so that one event from a wrong clock closes windows only once.
            let own = update.partials.iter().filter(|partial| partial.series == *series);
            let latest = own.flat_map(|partial| &partial.windows).map(|(start, _)| *start).max();
            let mut starts = Vec::new();
            for (start, Open { groups, .. }) in open {
                let has_passed = Some(*start) < latest;
                if has_passed || is_full || groups.longest_list() > limits::CELL_BYTES / 2 {
                    early += u64::from(!has_passed);
                    starts.push(*start);
                }
            }
            update.closed.extend((!starts.is_empty()).then(|| (series.clone(), starts)));
        }
        self.settle(update);
        early
    }

    /// The update that closes each window that has been silent for its own length, and all of a series that `is_over`.
    pub fn closing(&self, is_over: impl Fn(&Series) -> bool) -> Update {
        let now = ticks_of(crate::clock::now());
        let closed = self.open.iter().filter_map(|(series, open)| {
            let is_over = is_over(series);
            let due =
                open.iter().filter(|(_, open)| is_over || now - ticks_of(open.touched) >= series.window);
            let starts: Vec<_> = due.map(|(start, _)| *start).collect();
            (!starts.is_empty()).then(|| (series.clone(), starts))
        });
        Update { closed: closed.collect(), ..Update::default() }
    }

    fn merge(&mut self, partials: &[Partial]) {
        let now = crate::clock::now();
        for Partial { series, windows } in partials {
            let all = self.open.entry(series.clone()).or_default();
            for (start, groups) in windows {
                let open = all.entry(*start).or_default();
                open.groups.merge(series, groups);
                open.touched = now;
            }
        }
    }

    fn settle(&mut self, update: &Update) {
        for (series, starts) in &update.closed {
            let Some(open) = self.open.get_mut(series) else { continue };
            let windows: Vec<_> =
                starts.iter().filter_map(|start| Some((*start, open.remove(start)?.groups))).collect();
            let total = |of: fn(&Groups) -> usize| windows.iter().map(|(_, groups)| of(groups)).sum();
            let (rows, memory_bytes) = (total(Groups::len), total(Groups::memory_bytes));
            let batch = Batch { series: series.clone(), windows, rows, sent: 0, memory_bytes, issued: 0 };
            self.closed.extend((rows > 0).then_some((self.next_batch, batch)));
            self.next_batch += 1;
        }
        self.open.retain(|_, open| !open.is_empty());
        if let Some((number, rows)) = update.sent
            && let Some(batch) = self.closed.get_mut(&number)
        {
            batch.sent = rows;
            if batch.sent == batch.rows {
                self.closed.remove(&number);
            }
        }
        // A recovery that finds nothing stored starts from 0 too.
        if self.is_empty() {
            self.next_batch = 0;
        }
    }

    pub fn can_issue(&self) -> bool {
        self.closed.values().any(|batch| batch.issued < batch.rows)
    }

    /// The next rows of closed windows that have not been handed out, as JSON lines.
    pub fn issue(&mut self) -> Option<Chunk> {
        let (number, batch) = self.closed.iter_mut().find(|(_, batch)| batch.issued < batch.rows)?;
        let (series, first) = (batch.series.clone(), batch.issued.max(batch.sent));
        let (mut text, mut skipped, mut end) = (Vec::new(), first, first);
        for (start, groups) in &batch.windows {
            for group in skipped.min(groups.len())..groups.len() {
                if text.len() >= limits::CHUNK_BYTES {
                    break;
                }
                groups.write_row(&series, *start, group, &mut text);
                end += 1;
            }
            skipped = skipped.saturating_sub(groups.len());
        }
        batch.issued = end;
        let Series { source, table, access, created_at, .. } = Series::clone(&series);
        let origin = Origin { name: "`aggregate`".into(), table, access, created_at, ..Origin::default() };
        let rules = SourceRules {
            name: source.unwrap_or_else(|| SOURCE.into()),
            parser: Arc::new(Parser { kind: ParserKind::Json, ..Parser::default() }),
            closed_rows: Some(ClosedRows { series, batch: *number, rows: first..end }),
            ..SourceRules::default()
        };
        Some(Chunk::new(Arc::new(rules), Arc::new(origin), text))
    }

    /// All of them, to be stored in place of every update so far.
    pub fn checkpoint(&self) -> io::Result<Vec<u8>> {
        encode(CHECKPOINT_1, self)
    }

    pub fn is_checkpoint(stored: &[u8]) -> bool {
        stored.first() == Some(&CHECKPOINT_1)
    }

    /// Applies a stored update or checkpoint, just as it was applied when it was new.
    pub fn replay(&mut self, stored: &[u8]) -> io::Result<()> {
        match stored {
            [UPDATE_1, update @ ..] => {
                let update: Update = decode(update)?;
                self.merge(&update.partials);
                self.settle(&update);
            }
            [CHECKPOINT_1, windows @ ..] => *self = decode(windows)?,
            _ => {
                return Err(io::Error::other(
                    "the sums of `aggregate` have an unknown version: use a newer adxflow",
                ));
            }
        }
        Ok(())
    }
}

fn encode(kind: u8, content: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_extend(content, vec![kind]).map_err(io::Error::other)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(io::Error::other)
}
