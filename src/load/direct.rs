//! Direct ingestion of a batch of jobs, by one `.ingest` command.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use uuid::Uuid;

use super::job::Mark;
use super::{Job, Sender};
use crate::delivery::Backoff;
use crate::kusto::{Blob, Commanded, Error, ErrorKind, Failure, FailureCause, Status};
use crate::limits;

const UPLOADS_AT_ONCE: usize = 4;

impl Sender<'_> {
    /// Whether `job` can share a command with the `batch`, which is not empty and holds `bytes`.
    pub(super) fn joins(&self, batch: &[Job], bytes: u64, job: &Job) -> bool {
        let first = &batch[0];
        match (&first.mark, self.sending.batching) {
            (Mark::Command { .. }, _) => job.mark == first.mark,
            // After a failure each goes alone, so that a bad file holds up no other.
            (Mark::Unsent, Some(batching))
                if job.mark == Mark::Unsent && first.failures + job.failures == 0 =>
            {
                let traits = |job: &Job| (job.format, job.created_at, job.starts_its_file());
                traits(job) == traits(first)
                    && batch.len() < batching.max_files
                    && bytes + job.raw_bytes <= batching.max_bytes
            }
            _ => false,
        }
    }

    /// Sends the batch if it is unsent. Then waits for its operation, so that only so many run at once.
    pub(super) async fn advance_direct(&self, batch: &mut [Job]) -> Result<()> {
        let mut backoff = Backoff::new(Uuid::new_v4());
        if batch[0].mark == Mark::Unsent {
            self.send_batch(batch, &mut backoff).await?;
            if !self.sending.waits {
                return Ok(());
            }
        }
        while let Mark::Command { operation, at } = batch[0].mark {
            let ask = async {
                let Some(operation) = operation else { return Ok(Status::Missing) };
                self.client.operation_status(&self.sending.database, operation).await
            };
            match self.stop.run_until_cancelled(ask).await {
                None => break,
                Some(Ok(Status::Missing)) => return self.without_verdict(batch, at),
                Some(Ok(Status::Pending)) => {}
                Some(Ok(status)) => return self.settle(batch, &status),
                Some(Err(error)) => self.note_trouble(&mut batch[0], &error.to_string()),
            }
            if !self.sending.waits || !self.pause(backoff.after_poll()).await {
                break;
            }
        }
        Ok(())
    }

    async fn send_batch(&self, batch: &mut [Job], backoff: &mut Backoff) -> Result<()> {
        let shown: Vec<Cell<u64>> = batch.iter().map(|_| Cell::new(0)).collect();
        let mut blobs: Vec<Option<Blob>> = vec![None; batch.len()];
        loop {
            let error = match self.gather(batch, &mut blobs, &shown).await {
                None => return Ok(()),
                Some(Err((index, error))) if error.kind() != ErrorKind::Transient => {
                    // The next sweep takes the others.
                    return self.give_up(&mut batch[index], error.to_string());
                }
                Some(Err((_, error))) => error,
                Some(Ok(blobs)) => match self.command(batch, &blobs).await? {
                    Ok(()) => return Ok(()),
                    Err(error) => error,
                },
            };
            self.note_trouble(&mut batch[0], &error.to_string());
            if !self.pause(backoff.after_trouble(&error.into())).await {
                return Ok(());
            }
        }
    }

    /// Uploads that `kept` holds are not made again. An error comes with its job's place in the batch.
    async fn gather(
        &self,
        batch: &[Job],
        kept: &mut [Option<Blob>],
        shown: &[Cell<u64>],
    ) -> Option<Result<Vec<Blob>, (usize, Error)>> {
        let missing: Vec<usize> =
            (0..batch.len()).filter(|index| !matches!(kept[*index], Some(Blob::Uploaded(_)))).collect();
        let make = |index: usize| async move { (index, self.blob(&batch[index], &shown[index]).await) };
        let mut made = stream::iter(missing).map(make).buffer_unordered(UPLOADS_AT_ONCE);
        while let Some((index, blob)) = made.next().await {
            match blob? {
                Ok(blob) => kept[index] = Some(blob),
                Err(error) => return Some(Err((index, error))),
            }
        }
        Some(Ok(kept.iter().flatten().cloned().collect()))
    }

    /// The inner error is one after which the command is to be sent again.
    async fn command(&self, batch: &mut [Job], blobs: &[Blob]) -> Result<Result<(), Error>> {
        let at = Timestamp::now();
        self.mark_all(batch, &Mark::Command { operation: None, at })?;
        self.record.sync().await?;
        let properties = self.properties(&batch[0]);
        let is_synchronous = self.sending.batching.is_some_and(|batching| batching.is_synchronous);
        let ingestion = self.ingestion(&batch[0], &properties);
        let error = match self.client.ingest_directly(&ingestion, blobs, is_synchronous).await {
            Ok(Commanded::Running(id)) => {
                return self.mark_all(batch, &Mark::Command { operation: Some(id), at }).map(Ok);
            }
            Ok(Commanded::Over(status)) => return self.settle(batch, &status).map(Ok),
            Err(error) => error,
        };
        let reason = error.to_string();
        match error.kind() {
            ErrorKind::Transient if error.is_in_doubt() => {
                batch.iter_mut().for_each(|job| self.note_trouble(job, &reason))
            }
            ErrorKind::Transient => return self.mark_all(batch, &Mark::Unsent).map(|()| Err(error)),
            _ => self.settle(batch, &Status::Failed(Failure { cause: FailureCause::Rejected, reason }))?,
        }
        Ok(Ok(()))
    }

    fn settle(&self, batch: &mut [Job], status: &Status) -> Result<()> {
        let Status::Failed(failure) = status else { return self.mark_all(batch, &Mark::Loaded) };
        let is_shared = batch.len() > 1;
        batch.iter_mut().try_for_each(|job| self.fail(job, failure.clone(), is_shared))
    }

    /// Nobody can be asked about the command that was sent `at`.
    fn without_verdict(&self, batch: &mut [Job], at: Timestamp) -> Result<()> {
        let waited = Duration::try_from(Timestamp::now().duration_since(at)).unwrap_or_default();
        if waited >= limits::SERVICE_BACKLOG_TIME && batch[0].mark.is_surely_sent() {
            let reason = "the cluster no longer lists the operation of its command".into();
            return self.mark_all(batch, &Mark::Unconfirmed { reason });
        }
        if waited < self.resend_after(&batch[0]) || batch[0].mark.is_surely_sent() {
            for job in batch {
                job.trouble.get_or_insert_with(|| "the cluster has not said what came of its command".into());
            }
            return Ok(());
        }
        batch.iter_mut().for_each(|job| self.note_possible_duplicate(job));
        self.mark_all(batch, &Mark::Unsent)
    }

    fn mark_all(&self, batch: &mut [Job], mark: &Mark) -> Result<()> {
        batch.iter_mut().try_for_each(|job| self.mark(job, mark.clone()))
    }
}
