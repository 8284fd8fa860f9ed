//! The uploader: gives each sealed blob a delivery of its own, and lets go of the blob only on a verdict.

mod hooks;
mod links;
mod order;
mod schedule;
mod targets;
mod upload;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, Context, Handler};
pub use links::Links;
pub use targets::TargetList;
use targets::TargetQueues;
use tokio::sync::watch;
use upload::Upload;

use super::messages::ToUploader;
use super::purpose::Purpose;
use crate::config::Queue;
use crate::delivery::Stage;
use crate::flow::{Destination, Post, Progress};
use crate::metrics::PROXY_SOURCE;
use crate::queue::{BlobInfo, Change, QueuedBlob};
use crate::rows::pending;

pub struct Uploader {
    links: Rc<Links>,
    purpose: Purpose,
    queues: TargetQueues,
    /// Blobs that no target sends, until a reload brings one.
    stranded: Vec<(QueuedBlob, Task)>,
    /// Blobs sealed from the journal wait here for the older ones to take their places in line.
    early: Option<Vec<QueuedBlob>>,
    is_hurried: watch::Sender<bool>,
}

enum Task {
    /// It was sealed in this run, or left by an earlier one.
    Deliver { is_old: bool },
    /// Its records go through the engine again, from where an earlier run left off.
    Reread(Progress),
}

impl Actor for Uploader {
    type Context = Context<Self>;
}

impl Handler<Post<ToUploader>> for Uploader {
    type Result = ();

    fn handle(&mut self, Post { message, .. }: Post<ToUploader>, _: &mut Context<Self>) {
        match message {
            ToUploader::Recovered { state, files } => {
                for blob in state.blobs.values() {
                    let is_troubled = state.troubles.contains_key(&blob.info.destination);
                    if self.take_up(blob.clone(), is_troubled, files.get(&blob.info.as_input()).cloned()) {
                        self.links.metrics.totals().table(&blob.info.destination).recovered += blob.info.rows;
                    }
                }
                for blob in self.early.take().unwrap_or_default() {
                    self.take_up(blob, false, None);
                }
            }
            ToUploader::Sealed(blob) => {
                self.count_sealed(&blob.info);
                match &mut self.early {
                    Some(early) => early.push(blob),
                    None => self.dispatch(blob, Task::Deliver { is_old: false }),
                }
            }
            ToUploader::Retarget => {
                self.queues.follow(&self.links);
                self.links.backlog.forget_orphans();
                for (blob, task) in std::mem::take(&mut self.stranded) {
                    self.links.metrics.totals().table(&blob.info.destination).stranded -= blob.info.rows;
                    self.dispatch(blob, task);
                }
            }
            ToUploader::Flush(done) => _ = done.send(()),
            ToUploader::Hurry => {
                self.is_hurried.send_replace(true);
                self.queues.all().for_each(|queue| queue.order.window.open_for_good());
            }
        }
    }
}

impl Uploader {
    pub fn new(links: Links, targets: TargetList, queue: Queue, purpose: Purpose) -> Self {
        let mut queues = TargetQueues::new(targets, queue, purpose == Purpose::Collect);
        queues.follow(&links);
        let (links, is_hurried) = (Rc::new(links), watch::Sender::new(false));
        Self { links, purpose, queues, stranded: Vec::new(), early: Some(Vec::new()), is_hurried }
    }

    fn count_sealed(&self, blob: &BlobInfo) {
        let mut totals = self.links.metrics.totals();
        if blob.is_adopted {
            let source = totals.source(PROXY_SOURCE);
            source.parsed += blob.rows;
            source.bytes += blob.bytes;
            totals.table(&blob.destination).queued += blob.rows;
        } else {
            totals.table(&blob.destination).unsealed -= blob.rows;
        }
    }

    /// Decides about a blob from before this start, and returns `false` if it stays a dead letter. `reread` is how
    /// much of it has gone through the engine again.
    fn take_up(&mut self, mut blob: QueuedBlob, is_troubled: bool, reread: Option<Progress>) -> bool {
        let is_orphan = self.links.planner.plan().target(&blob.info.destination).is_none();
        let is_replayed = match (self.purpose, &blob.refusal) {
            (Purpose::Replay(risks), Some(refusal)) => risks.allow(refusal),
            // A blob that the cluster may have is never given another identity unasked.
            (Purpose::Replay(_), None) => (is_troubled || is_orphan) && Stage::of(&blob) == Stage::Sealed,
            _ => false,
        };
        let refusal = blob.refusal.as_ref();
        if refusal.is_some_and(|refusal| refusal.is_partly_delivered) && !is_replayed {
            return false;
        }
        // Under its own id, `exactly_once` can still keep a second copy out.
        let keeps_its_id = refusal.is_some_and(|refusal| refusal.is_unconfirmed) && !is_orphan;
        if reread.is_some() || is_replayed && !keeps_its_id && self.links.rereader.can_read(&blob) {
            self.dispatch(blob, Task::Reread(reread.unwrap_or_default()));
            return true;
        }
        if blob.refusal.take().is_some() {
            if !is_replayed {
                return false;
            }
            self.links.queue_writer.change(Change::Revive(blob.info.id));
        }
        self.dispatch(blob, Task::Deliver { is_old: true });
        true
    }

    fn dispatch(&mut self, blob: QueuedBlob, task: Task) {
        let (links, plan, info) = (self.links.clone(), self.links.planner.plan(), blob.info.clone());
        let is_orphan = plan.target(&info.destination).is_none();
        let is_moved = is_orphan && self.purpose.is_replay() && matches!(task, Task::Reread(_));
        // Pending events have been through one target's routes and masks, and will meet no other's.
        let is_transformed = info.destination.table.is_none() && !pending::holds_raw_records(&blob.schema);
        let successor = match &plan.targets[..] {
            all @ [_, _, ..] if is_transformed => {
                all.iter().find(|own| own.id.name == info.destination.target.name)
            }
            all => all.first(),
        };
        let target = successor.filter(|_| is_moved).map_or(&info.destination.target, |target| &target.id);
        let is_for_all = is_moved && !is_transformed;
        let Some(queue) = self.queues.of(target, &plan) else {
            if is_orphan {
                links.backlog.add_orphan(&info.destination, info.rows);
            }
            links.metrics.totals().table(&info.destination).stranded += info.rows;
            return self.stranded.push((blob, task));
        };
        let table = info.destination.table.clone().filter(|_| matches!(task, Task::Deliver { .. }));
        let destination = Arc::new(Destination { target: queue.target.clone(), table });
        let is_fresh = matches!(task, Task::Deliver { is_old: false }) && destination.table.is_some();
        let (is_backlog, is_unposted) = links.backlog.change(&destination, |table| {
            table.add(&info);
            (
                !is_fresh || table.trouble.is_some(),
                is_fresh && !queue.order.window.is_scheduled() && table.add_unposted(&info),
            )
        });
        let upload = Upload {
            links,
            queue,
            destination,
            blob,
            is_backlog,
            is_unposted: Cell::new(is_unposted),
            is_awaited: Cell::new(false),
            is_checked: Cell::new(false),
            turn: RefCell::new(None),
            is_hurried: self.is_hurried.subscribe(),
        };
        let progress = if let Task::Reread(progress) = task { progress } else { Progress::default() };
        actix::spawn(async move {
            let outcome = match &upload.destination.table {
                Some(table) => hooks::deliver(&upload, table).await,
                None if upload.waits_for_config().await => return,
                None => upload.reread(progress, is_for_all).await,
            };
            upload.finish(outcome).await;
        });
    }
}
