//! When a blob is sealed, and why. No I/O: the fill and the time in, a decision out.

use std::time::Duration;

use tokio::time::Instant;

use crate::config::{Mode, Properties};
use crate::flow::Destination;
use crate::limits;
use crate::plan::Plan;

const DEFAULT_ROWS: usize = 100_000;
const DEFAULT_BYTES: usize = 32_000_000;
/// The default limits seal a target's blobs no more often than this, since the service wants few and large ones.
pub const QUIET_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SealReason {
    Rows,
    Bytes,
    OpenTime,
    IdleTime,
    SchemaChange,
    /// The next rows are backdated to another time.
    CreationTime,
    /// The footer, which is held in memory, has grown large.
    RowGroups,
    /// The target has too many blobs with a file open.
    OpenFiles,
    /// A scheduled run has begun.
    Schedule,
    JournalFull,
    QueueFull,
    /// Held records can now become rows.
    SchemaKnown,
    /// The input has ended, or the process is stopping.
    Flush,
    Reload,
}

impl SealReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rows => "rows",
            Self::Bytes => "bytes",
            Self::OpenTime => "open_time",
            Self::IdleTime => "idle_time",
            Self::SchemaChange => "schema_change",
            Self::CreationTime => "creation_time",
            Self::RowGroups => "row_groups",
            Self::OpenFiles => "open_files",
            Self::Schedule => "schedule",
            Self::JournalFull => "journal_full",
            Self::QueueFull => "queue_full",
            Self::SchemaKnown => "schema_known",
            Self::Flush => "flush",
            Self::Reload => "reload",
        }
    }
}

/// How far an open blob has got.
#[derive(Clone, Copy, Debug)]
pub struct Fill {
    pub rows: usize,
    pub raw_bytes: usize,
    pub opened: Instant,
    pub touched: Instant,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    batch_size: Option<usize>,
    /// Zero leaves only the ceiling.
    max_size: Option<usize>,
    max_open_time: Duration,
    max_idle_time: Duration,
    flush_immediately: Option<bool>,
}

impl Policy {
    /// A destination that has left the config is sealed by the defaults.
    pub fn of(plan: &Plan, destination: &Destination) -> Self {
        plan.target(destination)
            .map_or_else(|| Self::new(&Properties::default()), |target| Self::new(&target.properties))
    }

    pub fn new(properties: &Properties) -> Self {
        let max_size = properties.max_size.map(|size| size.bytes());
        let stream_size =
            max_size.filter(|size| (1..limits::STREAM_BYTES).contains(size)).unwrap_or(limits::STREAM_BYTES);
        Self {
            batch_size: properties.batch_size.map(usize::from),
            max_size: if properties.mode == Mode::Streaming { Some(stream_size) } else { max_size },
            max_open_time: properties.open_time(),
            max_idle_time: properties.max_idle_time.map_or(Duration::from_secs(30), |span| span.0),
            flush_immediately: properties.flush_immediately,
        }
    }

    pub fn splits_batches(&self) -> bool {
        self.batch_size.is_some() || self.max_size.is_some_and(|size| size > 0)
    }

    fn byte_limit(&self) -> usize {
        self.max_size.filter(|size| *size > 0).map_or(limits::BLOB_BYTES, |size| size.min(limits::BLOB_BYTES))
    }

    /// How many of `rows` the blob can take, and the limit that keeps it from more. An empty blob takes at least one.
    /// `size` gives the uncompressed bytes of the first so many, in the blob's format.
    pub fn room(&self, fill: &Fill, rows: usize, size: impl Fn(usize) -> usize) -> (usize, SealReason) {
        let by_rows = self.batch_size.map_or(rows, |limit| rows.min(limit - fill.rows));
        let fits = |len| fill.raw_bytes + size(len) <= self.byte_limit();
        if fits(by_rows) {
            return (by_rows, SealReason::Rows);
        }
        if !self.splits_batches() {
            return (if fill.rows == 0 { rows } else { 0 }, SealReason::Bytes);
        }
        let (mut most_that_fit, mut too_many) = (0, by_rows);
        while too_many - most_that_fit > 1 {
            let middle = most_that_fit.midpoint(too_many);
            *if fits(middle) { &mut most_that_fit } else { &mut too_many } = middle;
        }
        (most_that_fit.max(usize::from(fill.rows == 0)), SealReason::Bytes)
    }

    /// When the blob is to be sealed if nothing more comes. `target_sealed` is when any blob of its target last was.
    pub fn due(&self, fill: &Fill, target_sealed: Option<Instant>) -> (Instant, SealReason) {
        let when_quiet = target_sealed.map_or(fill.opened, |sealed| sealed + QUIET_TIME);
        let by_rows = match self.batch_size {
            Some(limit) => (fill.rows >= limit).then_some(fill.opened),
            None => (fill.rows >= DEFAULT_ROWS).then_some(when_quiet),
        };
        let by_bytes = match self.max_size {
            _ if fill.raw_bytes >= self.byte_limit() => Some(fill.opened),
            Some(_) => None,
            None => (fill.raw_bytes >= DEFAULT_BYTES).then_some(when_quiet),
        };
        let limits = [by_rows.zip(Some(SealReason::Rows)), by_bytes.zip(Some(SealReason::Bytes))];
        let times = [
            (fill.opened + self.max_open_time, SealReason::OpenTime),
            (fill.touched + self.max_idle_time, SealReason::IdleTime),
        ];
        limits.into_iter().flatten().chain(times).min_by_key(|(when, _)| *when).expect("there are two times")
    }

    /// Microsoft advises against it, so by default it is only for a run that ends and that someone waits for. Even
    /// then, the service is left to batch a table that seals often, and the trickle from a pipe.
    pub fn flushes_immediately(
        &self,
        run_ends: bool,
        reason: SealReason,
        since_last: Option<Duration>,
    ) -> bool {
        self.flush_immediately.unwrap_or(match reason {
            SealReason::Flush => run_ends,
            SealReason::OpenTime | SealReason::IdleTime => false,
            _ => run_ends && since_last.is_none_or(|time| time >= QUIET_TIME),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use super::*;
    use crate::config::Size;

    fn fill(rows: usize, raw_bytes: usize, opened: Instant) -> Fill {
        Fill { rows, raw_bytes, opened, touched: opened }
    }

    #[test]
    fn limits_that_are_set_are_exact() {
        let properties = Properties {
            batch_size: NonZeroUsize::new(50),
            max_size: Some(Size(1000)),
            ..Properties::default()
        };
        let (policy, now) = (Policy::new(&properties), Instant::now());
        assert_eq!(policy.room(&fill(20, 0, now), 100, |rows| 8 * rows), (30, SealReason::Rows));
        assert_eq!(policy.room(&fill(20, 900, now), 100, |rows| 8 * rows), (12, SealReason::Bytes));
        assert_eq!(policy.due(&fill(50, 0, now), Some(now)), (now, SealReason::Rows));
    }

    #[test]
    fn default_limits_wait_until_the_target_has_been_quiet() {
        let (policy, now) = (Policy::new(&Properties::default()), Instant::now());
        assert_eq!(policy.due(&fill(DEFAULT_ROWS, 0, now), None), (now, SealReason::Rows));
        assert_eq!(
            policy.due(&fill(1, DEFAULT_BYTES, now), Some(now)),
            (now + QUIET_TIME, SealReason::Bytes)
        );
        assert_eq!(policy.due(&fill(1, limits::BLOB_BYTES, now), Some(now)), (now, SealReason::Bytes));
        assert_eq!(policy.due(&fill(1, 1, now), None), (now + Duration::from_secs(30), SealReason::IdleTime));
    }

    #[test]
    fn only_a_run_that_ends_skips_the_batching_of_the_service() {
        let (policy, soon) = (Policy::new(&Properties::default()), Some(QUIET_TIME / 2));
        for (reason, since_last, flushes) in [
            (SealReason::Flush, soon, true),
            (SealReason::Rows, None, true),
            (SealReason::Rows, soon, false),
            (SealReason::IdleTime, None, false),
        ] {
            assert_eq!(policy.flushes_immediately(true, reason, since_last), flushes, "{reason:?}");
            assert!(!policy.flushes_immediately(false, reason, since_last));
        }
    }
}
