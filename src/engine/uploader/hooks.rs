//! Hands a blob to its target, and answers what the delivery asks on the way.
//!
//! After a reload, a blob that is in trouble changes to the new target, which may have the credentials that it lacks.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{OwnedSemaphorePermit, watch};

use super::targets::ActiveTarget;
use super::upload::Upload;
use crate::delivery::{Hooks, Outcome, Report, Stage};
use crate::queue::Change;

struct UploadHooks<'a> {
    upload: &'a Upload,
    active: Rc<ActiveTarget>,
    stage: RefCell<Stage>,
    has_just_failed: Cell<bool>,
    /// No request is under way, so the delivery can be dropped without leaving the blob in doubt.
    is_backing_off: watch::Sender<bool>,
}

pub async fn deliver(upload: &Upload, table: &str) -> Outcome {
    let mut stage = Stage::of(&upload.blob);
    if let Stage::Settled(outcome @ Outcome::Unconfirmed { .. }) = stage {
        return outcome;
    }
    upload.reach(&stage);
    if stage == Stage::Sealed {
        upload.take_turn().await;
        if let Some(refusal) = upload.refusal_if_damaged().await {
            return refusal;
        }
    }
    loop {
        // Boxed, so that a blob that is only waiting its turn stays small.
        match Box::pin(deliver_until_replaced(upload, table, stage)).await {
            Ok(outcome) => return outcome,
            Err(reached) => stage = reached,
        }
    }
}

/// Ends with a verdict, or with the stage from which the next target is to go on.
async fn deliver_until_replaced(upload: &Upload, table: &str, stage: Stage) -> Result<Outcome, Stage> {
    let mut replacements = upload.queue.active.subscribe();
    let hooks = UploadHooks {
        upload,
        active: replacements.borrow_and_update().clone(),
        stage: RefCell::new(stage.clone()),
        has_just_failed: Cell::new(false),
        is_backing_off: watch::Sender::new(false),
    };
    let blob = upload.sealed_blob(table, &hooks.active.properties);
    let replaced = async {
        _ = replacements.changed().await;
        _ = hooks.is_backing_off.subscribe().wait_for(|is_backing_off| *is_backing_off).await;
    };
    tokio::select! {
        biased;
        () = replaced => Err(hooks.stage.take()),
        outcome = hooks.active.target.deliver(&blob, stage, &hooks) => Ok(outcome),
    }
}

#[async_trait(?Send)]
impl Hooks for UploadHooks<'_> {
    async fn slot(&self) -> Option<OwnedSemaphorePermit> {
        // A blob that the cluster sent back goes to the end of its line.
        self.upload.take_turn().await;
        self.active.slots.clone().acquire_owned().await.ok()
    }

    async fn refusal_if_unreadable(&self) -> Option<Outcome> {
        self.upload.refusal_if_gone().await.or(self.upload.refusal_if_damaged().await)
    }

    async fn record(&self, stage: Stage) {
        let stored = serde_json::to_value(&stage).expect("plain data");
        self.upload.links.queue_writer.record(Change::Stage(self.upload.blob.info.id, stored)).await;
        self.upload.reach(&stage);
        self.stage.replace(stage);
    }

    fn report(&self, report: Report) {
        self.has_just_failed.update(|has_failed| has_failed || matches!(report, Report::Trouble(_)));
        self.upload.report(report);
    }

    async fn wait(&self, duration: Duration) {
        self.is_backing_off.send_replace(self.has_just_failed.take());
        self.upload.wait(duration).await;
        self.is_backing_off.send_replace(false);
    }
}
