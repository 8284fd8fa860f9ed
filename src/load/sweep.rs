//! Takes a survey's jobs round until each has its verdict, or the load stops.

use std::io;
use std::iter::Peekable;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use uuid::Uuid;

use super::job::Mark;
use super::spool::Spool;
use super::{Fault, Job, Report, Sender, Survey};
use crate::delivery::Backoff;

/// How long a request that may be taking effect is waited for, once the load is to stop.
const GRACE: Duration = Duration::from_secs(8);

impl Sender<'_> {
    pub async fn send(&self, survey: Survey) -> Result<Report> {
        let Survey { mut report, jobs, bytes, .. } = survey;
        let Some(mut jobs) = jobs else { return Ok(report) };
        self.begin(&mut jobs)?;
        self.progress.start(jobs.len, bytes);
        let timeout = self.sending.timeout;
        let watch = async {
            self.progress.stalled(timeout).await;
            self.halt(format!("nothing moved for {timeout:?}, which is -ingestTimeout"));
            std::future::pending().await
        };
        let left = tokio::select! { left = self.sweep_until_over(jobs, &mut report) => left, never = watch => never };
        self.progress.finish();
        self.record.sync().await?;

        let mut left = left?;
        if left.len > 0 {
            report.stopped =
                Some(self.stop_reason.get().map_or("it was told to stop", String::as_str).to_owned());
        }
        for job in left.jobs()? {
            self.count_unsettled(job?, &mut report);
        }
        report.possible_duplicates = self.possible_duplicates.get();
        Ok(report)
    }

    /// Writes what a run that is cut short must leave for the next.
    fn begin(&self, jobs: &mut Spool) -> Result<()> {
        for job in jobs.jobs()? {
            let job = job?;
            if let Some(piece) = job.piece.as_ref().filter(|_| job.starts_its_file()) {
                self.record.put(job.file.key(), &Mark::Split { piece_bytes: piece.aim })?;
            }
            if self.sending.is_from_start {
                self.record.put(job.key(), &Mark::Unsent)?;
            }
        }
        Ok(())
    }

    /// Returns the jobs that a stop left unsettled.
    async fn sweep_until_over(&self, mut jobs: Spool, report: &mut Report) -> Result<Spool> {
        let mut backoff = Backoff::new(Uuid::new_v4());
        loop {
            jobs = self.sweep(jobs, report).await?;
            if jobs.len == 0 || !self.pause(backoff.after_poll().min(self.sending.timeout / 4)).await {
                return Ok(jobs);
            }
        }
    }

    async fn sweep(&self, mut jobs: Spool, report: &mut Report) -> Result<Spool> {
        let mut left = Spool::create(self.record.folder())?;
        let mut jobs = jobs.jobs()?.peekable();
        let batches = stream::iter(std::iter::from_fn(|| self.next_batch(&mut jobs).transpose()));
        let mut batches = batches
            .map(|batch| async { self.advance(batch?).await })
            .buffer_unordered(self.sending.parallel.get());
        while let Some(batch) = batches.try_next().await? {
            for job in batch {
                if let Some(job) = self.count_if_over(job, report) {
                    left.push(&job)?;
                }
            }
        }
        Ok(left)
    }

    fn next_batch(
        &self,
        jobs: &mut Peekable<impl Iterator<Item = io::Result<Job>>>,
    ) -> io::Result<Option<Vec<Job>>> {
        let Some(first) = jobs.next().transpose()? else { return Ok(None) };
        let (mut bytes, mut batch) = (first.raw_bytes, vec![first]);
        while let Some(Ok(job)) =
            jobs.next_if(|job| job.as_ref().is_ok_and(|job| self.joins(&batch, bytes, job)))
        {
            bytes += job.raw_bytes;
            batch.push(job);
        }
        Ok(Some(batch))
    }

    /// A job that is in flight is followed the way that it went, whichever way this run sends.
    async fn advance(&self, mut batch: Vec<Job>) -> Result<Vec<Job>> {
        let work = async {
            match (&batch[0].mark, self.sending.batching) {
                _ if self.stop.is_cancelled() => Ok(()),
                (Mark::Command { .. }, _) | (Mark::Unsent, Some(_)) => self.advance_direct(&mut batch).await,
                (Mark::Message(_) | Mark::Unsent, _) => self.advance_queued(&mut batch[0]).await,
                _ => Ok(()),
            }
        };
        let out_of_grace = async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! { outcome = work => outcome?, () = out_of_grace => {} }
        Ok(batch)
    }

    /// Gives the job back if this run has more to do for it.
    fn count_if_over(&self, job: Job, report: &mut Report) -> Option<Job> {
        let source = self.source.name_of(&job);
        match &job.mark {
            Mark::Loaded if job.is_inherited => {
                tracing::debug!("{source}: skipped, as an earlier run loaded it");
                report.skipped += 1;
            }
            Mark::Loaded => {
                tracing::debug!("{source}: loaded");
                (report.succeeded, report.bytes) = (report.succeeded + 1, report.bytes + job.bytes());
            }
            Mark::Failed { reason, is_partly_stored } => {
                let note = if *is_partly_stored {
                    " (some of its rows may be stored, so only --resend-all sends it again)"
                } else {
                    ""
                };
                tracing::debug!("{source}: failed: {reason}");
                report.failed.push(Fault { source, reason: format!("{reason}{note}") });
            }
            Mark::Unconfirmed { reason } => {
                let reason = format!(
                    "{reason}. If the table lacks its rows once the cluster has no backlog, --resend-unconfirmed sends it again"
                );
                report.unconfirmed.push(Fault { source, reason });
            }
            mark if self.sending.waits || *mark == Mark::Unsent => return Some(job),
            mark if !mark.is_surely_sent() => self.count_unsettled(job, report),
            _ if job.is_inherited => report.in_flight += 1,
            _ => (report.queued, report.bytes) = (report.queued + 1, report.bytes + job.bytes()),
        }
        self.progress.settled();
        None
    }

    fn count_unsettled(&self, job: Job, report: &mut Report) {
        let source = self.source.name_of(&job);
        match (job.mark, job.trouble) {
            (Mark::Unsent, None) => report.not_sent += 1,
            (Mark::Unsent, Some(reason)) => report.failed.push(Fault { source, reason }),
            (mark, trouble) => {
                let usual = if mark.is_surely_sent() {
                    "the cluster has given no verdict yet"
                } else {
                    "it may not have reached the cluster"
                };
                report.unconfirmed.push(Fault { source, reason: trouble.unwrap_or_else(|| usual.into()) });
            }
        }
    }
}
