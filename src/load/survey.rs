//! Goes through a source before anything is sent: what is to go, how, and what stands in the way.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::BufReader;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::pin::pin;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::format::Layout;
use super::job::{Listed, Mark, Packing};
use super::pace::Pace;
use super::source::Place;
use super::spool::Spool;
use super::{Fault, Format, Job, Record, Report, Source, file, split};
use crate::config::TimePattern;
use crate::kusto::Container;
use crate::limits;
use crate::table::time::DatetimeReader;
use crate::ticks::NANOSECONDS_PER_TICK;

const AT_ONCE: usize = 32;
const SCAN_BYTES: usize = 1 << 20;
/// The metadata of a blob that gives its size and its time, the more binding first.
const SIZE_KEYS: [&str; 2] = ["rawsizebytes", "kustouncompressedsizebytes"];
const TIME_KEYS: [&str; 2] = ["kustocreationtime", "kustocreationtimeutc"];

pub struct Selection {
    pub pattern: String,
    pub limit: Option<usize>,
    pub format: Option<Format>,
    pub creation_time: Option<TimePattern>,
    /// For a compressed blob whose metadata gives no size.
    pub compression_ratio: f64,
    pub max_bytes: u64,
    /// A longer local text is split, into pieces of this size, even if it is under `max_bytes`.
    pub split_bytes: Option<u64>,
    pub files_per_second: Option<NonZeroU32>,
    /// Files whose verdict will never come are sent again.
    pub resends_unconfirmed: bool,
}

#[derive(Default)]
pub struct Survey {
    pub report: Report,
    /// Of the jobs that are to be sent.
    pub files: u64,
    pub bytes: u64,
    pub oldest: Option<Timestamp>,
    /// Among the report's failures is a path that the creation time pattern does not fit.
    pub has_pattern_miss: bool,
    /// Those, and the jobs that an earlier run left in flight.
    pub(super) jobs: Option<Spool>,
}

#[derive(Debug, thiserror::Error)]
#[error("-creationTimePattern finds no time in its path")]
struct PatternMiss;

impl Survey {
    /// Shows `visit` each job, and consults no record.
    pub async fn list(
        source: &Source,
        selection: &Selection,
        visit: impl FnMut(Job) -> Result<()>,
    ) -> Result<Self> {
        Self::run(source, selection, None, visit).await
    }

    pub async fn plan(source: &Source, selection: &Selection, record: &Record) -> Result<Self> {
        let mut jobs = Spool::create(record.folder())?;
        let survey = Self::run(source, selection, Some(record), |job| Ok(jobs.push(&job)?)).await?;
        Ok(Self { jobs: Some(jobs), ..survey })
    }

    async fn run(
        source: &Source,
        selection: &Selection,
        record: Option<&Record>,
        mut visit: impl FnMut(Job) -> Result<()>,
    ) -> Result<Self> {
        let (mut survey, left_out, pace) =
            (Self::default(), Cell::new(0), &Pace::new(selection.files_per_second));
        let mark_of = &|key| match record.map(|record| record.get(key)) {
            Some(Ok(Mark::Unconfirmed { .. })) if selection.resends_unconfirmed => Ok(Mark::Unsent),
            mark => mark.unwrap_or(Ok(Mark::Unsent)),
        };
        let study = |file: Listed| async move {
            pace.turn().await;
            let mark = mark_of(file.key())?;
            let is_over = file.bytes == 0 || mark == Mark::Loaded;
            let jobs =
                if is_over { Ok(Vec::new()) } else { selection.jobs(source, file.clone(), &mark).await };
            anyhow::Ok((file, jobs))
        };
        let files = source.list(&selection.pattern, &left_out).take(selection.limit.unwrap_or(usize::MAX));
        let mut studied = pin!(files.map_ok(study).try_buffered(AT_ONCE));
        while let Some((file, jobs)) = studied.try_next().await? {
            let (path, report) = (source.path_of(&file), &mut survey.report);
            report.matched += 1;
            let jobs = jobs.inspect_err(|error| {
                survey.has_pattern_miss |= error.is::<PatternMiss>();
                report.failed.push(Fault { source: path.clone(), reason: format!("{error:#}") });
            });
            let Ok(jobs) = jobs else { continue };
            match jobs.len() {
                0 if file.bytes == 0 => report.empty += 1,
                0 => survey.skip(&path),
                pieces => report.split += u64::from(pieces > 1),
            }
            for job in jobs {
                match mark_of(job.key())? {
                    Mark::Loaded => survey.skip(&source.name_of(&job)),
                    mark if mark.is_due() || matches!(mark, Mark::Split { .. }) => visit(survey.count(job))?,
                    mark => visit(Job { mark, is_inherited: true, ..job })?,
                }
            }
        }
        survey.report.left_out = left_out.get();
        Ok(survey)
    }

    fn skip(&mut self, name: &str) {
        tracing::debug!("{name}: skipped, as an earlier run loaded it");
        self.report.skipped += 1;
    }

    fn count(&mut self, job: Job) -> Job {
        self.files += 1;
        self.bytes += job.bytes();
        self.oldest = self.oldest.into_iter().chain(job.created_at).min();
        job
    }
}

impl Selection {
    /// `mark` is that of the whole file.
    async fn jobs(&self, source: &Source, file: Listed, mark: &Mark) -> Result<Vec<Job>> {
        let mut job = Job {
            piece: None,
            format: self.format.unwrap_or_else(|| Format::of_file(&file.name)),
            packing: Packing::Plain,
            raw_bytes: file.bytes,
            created_at: self.creation_time.as_ref().and_then(|pattern| pattern.find(&source.path_of(&file))),
            mark: Mark::Unsent,
            is_inherited: false,
            failures: 0,
            trouble: None,
            file,
        };
        if let Place::Container { container, .. } = &source.place {
            file::check_blob_name(&job.file.name)?;
            self.describe_blob(container, &mut job).await?;
        }
        ensure!(self.creation_time.is_none() || job.created_at.is_some(), PatternMiss);
        let jobs = match &source.place {
            Place::Container { .. } => vec![job],
            Place::Folder { root, .. } => {
                let (path, cut) = (job.file.path_in(root), self.cut(mark));
                tokio::task::spawn_blocking(move || local_jobs(path, job, cut)).await??
            }
        };
        match jobs.iter().find(|job| job.raw_bytes > self.max_bytes) {
            Some(job) => bail!(
                "it holds {} and cannot be split here, and the service takes {}: split it, or pass -noSizeLimit",
                ByteSize(job.raw_bytes).display().si(),
                ByteSize(self.max_bytes).display().si()
            ),
            None => Ok(jobs),
        }
    }

    /// A file is cut as it was before, or else what has been sent would go again under other keys.
    fn cut(&self, mark: &Mark) -> Cut {
        match (mark, self.split_bytes) {
            (Mark::Split { piece_bytes }, _) => Cut { past: 0, aim: *piece_bytes },
            _ if !mark.is_due() => Cut { past: u64::MAX, aim: u64::MAX },
            (_, Some(bytes)) => Cut { past: bytes.min(self.max_bytes), aim: bytes },
            (_, None) => Cut { past: self.max_bytes, aim: limits::BLOB_BYTES as u64 },
        }
    }

    async fn describe_blob(&self, container: &Container, job: &mut Job) -> Result<()> {
        let name = &job.file.name;
        let metadata = if container.location.is_s3() {
            HashMap::new()
        } else {
            container.describe(name).await?.metadata
        };
        if let Some((key, text)) = TIME_KEYS.iter().find_map(|key| metadata.get_key_value(*key)) {
            job.created_at =
                Some(read_time(text).with_context(|| format!("its metadata {key} is not a time"))?);
        }
        let stated = SIZE_KEYS
            .iter()
            .find_map(|key| metadata.get(*key)?.trim().parse().ok().filter(|bytes| *bytes > 0));
        let is_packed =
            [".gz", ".zip"].iter().any(|extension| name.to_ascii_lowercase().ends_with(extension));
        if let Some(bytes) = stated {
            job.raw_bytes = bytes;
        } else if is_packed && job.file.bytes <= self.max_bytes {
            let estimate = (job.file.bytes as f64 * self.compression_ratio) as u64;
            if estimate > self.max_bytes {
                tracing::warn!(
                    "{name} is too large for the service if -cr is right: set its rawSizeBytes metadata to be sure"
                );
            }
            job.raw_bytes = estimate.min(self.max_bytes);
        }
        Ok(())
    }
}

/// A text of more than `past` bytes becomes pieces of about `aim`.
#[derive(Clone, Copy)]
struct Cut {
    past: u64,
    aim: u64,
}

fn local_jobs(path: PathBuf, job: Job, cut: Cut) -> Result<Vec<Job>> {
    let (packing, raw_bytes) = file::inspect(&path, job.file.bytes, job.format)?;
    let job = Job { packing, raw_bytes, ..job };
    let can_be_split =
        packing != Packing::Zip && !matches!(job.format.layout(), Layout::Whole | Layout::Binary);
    // The size of gzip is not sure until it has been read.
    let most_bytes = if packing == Packing::Gzip { raw_bytes.saturating_mul(2) } else { raw_bytes };
    if can_be_split && most_bytes > cut.past { split_job(&path, job, cut) } else { Ok(vec![job]) }
}

fn split_job(path: &Path, job: Job, cut: Cut) -> Result<Vec<Job>> {
    let text = BufReader::with_capacity(SCAN_BYTES, file::text_from(path, job.packing, 0)?);
    let pieces = split::pieces(text, job.format.layout(), cut.aim)?;
    let raw_bytes = pieces.last().map_or(0, |piece| piece.range.end);
    if pieces.len() == 1 || raw_bytes <= cut.past {
        return Ok(vec![Job { raw_bytes, ..job }]);
    }
    Ok(pieces
        .into_iter()
        .map(|piece| Job { raw_bytes: piece.bytes(), piece: Some(piece), ..job.clone() })
        .collect())
}

fn read_time(text: &str) -> Result<Timestamp> {
    let ticks = DatetimeReader::new(None)
        .read(text.trim().as_bytes())
        .ok_or_else(|| anyhow!("write it as 2024-01-31T00:00:00Z"))?;
    Ok(Timestamp::from_nanosecond(i128::from(ticks) * i128::from(NANOSECONDS_PER_TICK))?)
}
