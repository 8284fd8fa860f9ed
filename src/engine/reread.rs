//! Sends what the queue holds through the engine again: pending events, and on request, blobs and
//! dead letters that today's config may do better with.

use anyhow::Result;
use tokio::sync::MutexGuard;

use super::Shared;
use crate::delivery::Outcome;
use crate::flow::{FileKey, Input, Progress, TargetId, TargetSet};
use crate::plan::Plan;
use crate::queue::{BlobInfo, Change, DeadLetters, QueuedBlob};
use crate::source::stored::{self, Chunks};

/// Waits until some of a blob's pending events can become rows, and for its turn to be read. The others are then
/// pending again. Returns the place of its target in the plan, which stays as long as the turn does.
pub async fn turn<'a>(shared: &'a Shared, target: &TargetId, blob: &BlobInfo) -> (usize, MutexGuard<'a, ()>) {
    let find = |plan: &Plan| {
        plan.target_index(target).filter(|index| {
            let target = &plan.targets[*index];
            let has_improved = target.improved_at.is_some_and(|improved| improved > blob.opened_at);
            !target.properties.is_dry() && (target.is_resolved() || has_improved)
        })
    };
    loop {
        _ = shared.planner.subscribe().wait_for(|plan| find(plan).is_some()).await;
        // Checking many at once would start as many blocking threads, and each keeps a heap of its own.
        let turn = shared.rereading.lock().await;
        if let Some(index) = find(&shared.planner.plan()) {
            return (index, turn);
        }
    }
}

/// As [`stored::source_without_config`]. A blob that cannot be read is for [`blob`] to report.
pub async fn source_without_config(shared: &Shared, blob: &QueuedBlob) -> Option<String> {
    let plan = Some(shared.planner.plan()).filter(|plan| stored::may_lack_config(blob, plan))?;
    let (path, blob) = (shared.folder.path(&blob.info.file_name()), blob.clone());
    let _one_at_a_time = shared.rereading.lock().await;
    let look = move || stored::source_without_config(&path, &blob, &plan).ok()?;
    tokio::task::spawn_blocking(look).await.ok()?
}

/// `progress` is how far an earlier run got.
pub async fn blob(shared: &Shared, blob: &QueuedBlob, targets: TargetSet, progress: Progress) -> Outcome {
    let (path, plan, stored) =
        (shared.folder.path(&blob.info.file_name()), shared.planner.plan(), blob.clone());
    let is_replay = shared.purpose.is_replay();
    match feed(shared, blob.info.as_input(), progress, move || {
        stored::blob(&path, &stored, plan, targets, is_replay)
    })
    .await
    {
        Ok(()) => Outcome::Confirmed,
        Err(error) => Outcome::Refused {
            reason: format!("the blob cannot be read again: {error}"),
            partly_delivered: true,
        },
    }
}

/// One file of undelivered letters, which is then deleted. A record that fails again gets a new letter.
pub async fn letters(shared: &Shared, name: String, progress: impl Fn(&FileKey) -> Progress) -> Result<()> {
    let (folder, plan, file) = (shared.folder.clone(), shared.planner.plan(), name.clone());
    let frames = super::on_disk(move || DeadLetters::read(&*folder, &file)).await;
    // File names come round again, and frame numbers do not.
    let key =
        FileKey::stored(format!("letters from frame {}", frames.first().map_or(0, |(frame, _)| *frame)));
    let chunks = move || {
        Ok(Box::new(frames.into_iter().map(move |(_, letters)| stored::letters(&letters, &plan))) as Chunks)
    };
    let _one_at_a_time = shared.rereading.lock().await;
    feed(shared, key.clone(), progress(&key), chunks).await?;
    shared.record(Change::RemoveLetters(name, key)).await;
    Ok(())
}

/// Returns once all that was read is sealed or stored again. The caller holds `rereading`.
async fn feed(
    shared: &Shared,
    key: FileKey,
    progress: Progress,
    open: impl FnOnce() -> Result<Chunks> + Send + 'static,
) -> Result<()> {
    let (parser, runtime) = (shared.parser.clone(), tokio::runtime::Handle::current());
    let fed =
        tokio::task::spawn_blocking(move || stored::feed(open()?, key, &progress, &parser, &runtime)).await?;
    shared.parser.ask(Input::Flush).await;
    fed
}
