//! Sends what the queue holds through the engine again: pending events, and on request, blobs and
//! dead letters that today's config may do better with.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use super::host::Host;
use super::messages::ToQueueWriter;
use super::planner::Planner;
use crate::delivery::Outcome;
use crate::flow::{Coverage, FileKey, FileRange, Input, Mailbox, Progress, Stretch, TargetId, TargetSet};
use crate::panics::contain;
use crate::plan::Plan;
use crate::queue::{BlobInfo, Change, DeadLetters, QueuedBlob};
use crate::source::stored::{self, Chunks, Rereading};

/// The generation of a blob's progress when no chunk spans two of its row groups.
const BY_ROW_GROUP: u64 = 1;

pub struct Rereader {
    pub host: Rc<dyn Host>,
    pub planner: Rc<Planner>,
    pub parser: Mailbox<Input>,
    pub queue_writer: Mailbox<ToQueueWriter>,
    pub abandoned: CancellationToken,
    /// Dead letters are being sent again on request.
    pub is_replay: bool,
    /// Stored data is read again one file at a time.
    pub one_at_a_time: Mutex<()>,
}

impl Rereader {
    /// Waits until some of a blob's pending events can become rows, and for its turn to be read. The others are then
    /// pending again. Returns the place of its target in the plan, which stays as long as the turn does.
    pub async fn turn(&self, target: &TargetId, blob: &BlobInfo) -> (usize, MutexGuard<'_, ()>) {
        let find = |plan: &Plan| {
            plan.target_index(target).filter(|index| {
                let target = &plan.targets[*index];
                let has_improved = target.improved_at.is_some_and(|improved| improved > blob.opened_at);
                !target.properties.is_dry() && (target.is_resolved() || has_improved)
            })
        };
        loop {
            self.planner.wait_for(|plan| find(plan).is_some()).await;
            // Checking many at once would start as many blocking threads, and each keeps a heap of its own.
            let turn = self.one_at_a_time.lock().await;
            if let Some(index) = find(&self.planner.plan()) {
                return (index, turn);
            }
        }
    }

    /// As [`stored::source_without_config`]. A blob that cannot be read is for [`Rereader::blob`] to report.
    pub async fn source_without_config(&self, blob: &QueuedBlob) -> Option<String> {
        let plan = Some(self.planner.plan()).filter(|plan| stored::may_lack_config(blob, plan))?;
        let (disk, blob) = (self.host.disk(), blob.clone());
        let _turn = self.one_at_a_time.lock().await;
        self.host
            .blocking(move || contain(|| stored::source_without_config(&*disk, &blob, &plan)).ok()?.ok()?)
            .await
    }

    pub fn can_read(&self, blob: &QueuedBlob) -> bool {
        contain(|| stored::is_readable(&*self.host.disk(), blob)).unwrap_or(false)
    }

    /// `progress` is how far an earlier run got.
    pub async fn blob(&self, blob: &QueuedBlob, targets: TargetSet, progress: Progress) -> Outcome {
        let (disk, plan, stored) = (self.host.disk(), self.planner.plan(), blob.clone());
        let is_replay = self.is_replay;
        // Progress counts chunks, so a blob that the first release began to read is cut as that release cut it.
        let by_row_group = progress.generation == BY_ROW_GROUP || progress.stretches.is_empty();
        let progress = Progress { generation: if by_row_group { BY_ROW_GROUP } else { 0 }, ..progress };
        let open =
            move || stored::blob(&*disk, &stored, plan, targets, Rereading { is_replay, by_row_group });
        match self.feed(blob.info.as_input(), progress, open).await {
            Ok(()) => Outcome::Confirmed,
            Err(error) => Outcome::Refused {
                reason: format!("the blob cannot be read again: {error}"),
                partly_delivered: true,
            },
        }
    }

    /// One file of undelivered letters, which is then deleted. A record that fails again gets a new letter.
    pub async fn letters(&self, name: String, progress: impl Fn(&FileKey) -> Progress) -> Result<()> {
        let (disk, plan, file) = (self.host.disk(), self.planner.plan(), name.clone());
        let frames = self.host.clone().on_disk(move || DeadLetters::read(&*disk, &file)).await;
        // File names come round again, and frame numbers do not.
        let key =
            FileKey::stored(format!("letters from frame {}", frames.first().map_or(0, |(frame, _)| *frame)));
        let chunks = move || {
            Ok(Box::new(frames.into_iter().map(move |(_, letters)| stored::letters(&letters, &plan)))
                as Chunks)
        };
        let _turn = self.one_at_a_time.lock().await;
        self.feed(key.clone(), progress(&key), chunks).await?;
        self.queue_writer.record(Change::RemoveLetters(name, key)).await;
        Ok(())
    }

    /// Returns once all that was read is sealed or stored again.
    async fn feed(
        &self,
        key: FileKey,
        progress: Progress,
        open: impl FnOnce() -> Result<Chunks> + Send + 'static,
    ) -> Result<()> {
        let chunks = self.host.blocking(move || contain(open)).await??;
        let fed = self.send_chunks(chunks, FileRange { file: Arc::new(key), progress }).await;
        self.parser.ask(Input::Flush).await;
        if self.abandoned.is_cancelled() {
            // Some of it was dropped, so the old copy must stay.
            std::future::pending::<()>().await;
        }
        fed
    }

    /// Reads like a file whose offsets count chunks, so a crash half-way repeats nothing.
    async fn send_chunks(&self, mut chunks: Chunks, done: FileRange) -> Result<()> {
        for start in 0.. {
            let next;
            (next, chunks) = self.host.blocking(move || (contain(|| chunks.next()), chunks)).await;
            let Some(chunk) = next? else { break };
            if !done.progress.at(start).0 {
                let stretch = Stretch { start, end: start + 1, crc: 0 };
                let coverage = Coverage::of_stretch([&done].into_iter(), start, Some(stretch), None);
                let chunk = chunk?;
                let bytes = chunk.text.len();
                self.parser.send(Input::Chunk { chunk, ack: None, coverage }, bytes).await;
            }
        }
        Ok(())
    }
}
