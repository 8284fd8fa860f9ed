//! Sends what the queue holds through the engine again: pending events, and on request, blobs and
//! dead letters that today's config may do better with.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Mutex, MutexGuard};

use super::host::Host;
use super::messages::ToQueueWriter;
use super::planner::Planner;
use crate::delivery::Outcome;
use crate::flow::{FileKey, FileRange, Input, Mailbox, Progress, Stretch, TargetId, TargetSet};
use crate::plan::Plan;
use crate::queue::{BlobInfo, Change, DeadLetters, QueuedBlob};
use crate::source::stored::{self, Chunks};

pub struct Rereader {
    pub host: Rc<dyn Host>,
    pub planner: Rc<Planner>,
    pub parser: Mailbox<Input>,
    pub queue_writer: Mailbox<ToQueueWriter>,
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
        self.host.blocking(move || stored::source_without_config(&*disk, &blob, &plan).ok()?).await
    }

    pub fn can_read(&self, blob: &QueuedBlob) -> bool {
        stored::is_readable(&*self.host.disk(), blob)
    }

    /// `progress` is how far an earlier run got.
    pub async fn blob(&self, blob: &QueuedBlob, targets: TargetSet, progress: Progress) -> Outcome {
        let (disk, plan, stored) = (self.host.disk(), self.planner.plan(), blob.clone());
        let is_replay = self.is_replay;
        let open = move || stored::blob(&*disk, &stored, plan, targets, is_replay);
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
        let fed = self.send_chunks(self.host.blocking(open).await?, Arc::new(key), progress).await;
        self.parser.ask(Input::Flush).await;
        fed
    }

    /// Reads like a file whose offsets count chunks, so a crash half-way repeats nothing.
    async fn send_chunks(&self, mut chunks: Chunks, file: Arc<FileKey>, done: Progress) -> Result<()> {
        for start in 0.. {
            let next;
            (next, chunks) = self.host.blocking(move || (chunks.next(), chunks)).await;
            let Some(chunk) = next else { break };
            if !done.at(start).0 {
                let stretches = vec![Stretch { start, end: start + 1, crc: 0 }];
                let range =
                    FileRange { file: file.clone(), progress: Progress { stretches, ..Progress::default() } };
                let chunk = chunk?;
                let bytes = chunk.text.len();
                self.parser.send(Input::Chunk { chunk, ack: None, ranges: vec![range] }, bytes).await;
            }
        }
        Ok(())
    }
}
