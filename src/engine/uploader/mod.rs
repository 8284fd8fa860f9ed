//! The uploader: gives each sealed blob a delivery of its own, and lets go of the blob only on a verdict.

mod leg;
mod route;
mod trip;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use actix::{Actor, Context, Handler};
use jiff::Timestamp;
use route::Routes;
use tokio::sync::{oneshot, watch};
use trip::Trip;

use super::backlog::TableBacklog;
use super::{Purpose, Shared, queue_writer};
use crate::delivery::{Stage, Target, Trouble};
use crate::flow::{Destination, FileKey, Post, Pressure, Progress};
use crate::metrics::PROXY_SOURCE;
use crate::queue::{BlobInfo, Change, QueuedBlob, State};
use crate::source::stored;

pub enum Message {
    /// The queue as an earlier run left it, and file positions once its journal has been replayed.
    Recovered {
        state: Arc<State>,
        files: Arc<HashMap<Arc<FileKey>, Progress>>,
    },
    Sealed(QueuedBlob),
    Flush(oneshot::Sender<()>),
    Hurry,
    /// One for each target of a plan that has just taken over.
    Targets(Vec<Target>),
}

pub struct Uploader {
    shared: Rc<Shared>,
    routes: Routes,
    /// Blobs that no target sends, until a reload brings one.
    stranded: Vec<(QueuedBlob, Errand)>,
    /// Blobs sealed from the journal wait here for the older ones to take their places in line.
    early: Option<Vec<QueuedBlob>>,
    is_hurried: watch::Sender<bool>,
}

enum Errand {
    /// It was sealed in this run, or left by an earlier one.
    Deliver { is_old: bool },
    /// Its records go through the engine again, from where an earlier run left off.
    Reread(Progress),
}

impl Actor for Uploader {
    type Context = Context<Self>;
}

impl Handler<Post<Message>> for Uploader {
    type Result = ();

    fn handle(&mut self, Post { message, .. }: Post<Message>, _: &mut Context<Self>) {
        match message {
            Message::Recovered { state, files } => {
                for blob in state.blobs.values() {
                    let is_troubled = state.troubles.contains_key(&blob.info.destination);
                    if self.take_up(blob.clone(), is_troubled, files.get(&blob.info.as_input()).cloned()) {
                        self.shared.metrics.totals().table(&blob.info.destination).recovered +=
                            blob.info.rows;
                    }
                }
                for blob in self.early.take().unwrap_or_default() {
                    self.take_up(blob, false, None);
                }
            }
            Message::Sealed(blob) => {
                self.count_sealed(&blob.info);
                match &mut self.early {
                    Some(early) => early.push(blob),
                    None => self.dispatch(blob, Errand::Deliver { is_old: false }),
                }
            }
            Message::Targets(targets) => {
                self.routes.follow(&self.shared, &targets);
                self.shared.backlog.borrow_mut().orphans.clear();
                for (blob, errand) in std::mem::take(&mut self.stranded) {
                    self.shared.metrics.totals().table(&blob.info.destination).stranded -= blob.info.rows;
                    self.dispatch(blob, errand);
                }
            }
            Message::Flush(done) => _ = done.send(()),
            Message::Hurry => {
                self.is_hurried.send_replace(true);
                self.routes.all().for_each(|route| route.lines.window.open_for_good());
            }
        }
    }
}

impl Uploader {
    pub fn new(shared: Rc<Shared>, targets: &[Target]) -> Self {
        let (mut routes, is_hurried) = (Routes::default(), watch::Sender::new(false));
        routes.follow(&shared, targets);
        Self { shared, routes, stranded: Vec::new(), early: Some(Vec::new()), is_hurried }
    }

    fn count_sealed(&self, blob: &BlobInfo) {
        let mut totals = self.shared.metrics.totals();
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
        let is_orphan = self.shared.planner.plan().target(&blob.info.destination).is_none();
        let is_replayed = match (self.shared.purpose, &blob.refusal) {
            (Purpose::Replay(risks), Some(refusal)) => risks.allow(refusal),
            // A blob that the cluster may have is never given another identity unasked.
            (Purpose::Replay(_), None) => (is_troubled || is_orphan) && !is_posted(&blob),
            _ => false,
        };
        let refusal = blob.refusal.as_ref();
        if refusal.is_some_and(|refusal| refusal.is_partly_delivered) && !is_replayed {
            return false;
        }
        // Under its own id, `exactly_once` can still keep a second copy out.
        let keeps_its_id = refusal.is_some_and(|refusal| refusal.is_unconfirmed) && !is_orphan;
        let path = self.shared.folder.path(&blob.info.file_name());
        if reread.is_some() || is_replayed && !keeps_its_id && stored::is_readable(&path, &blob) {
            self.dispatch(blob, Errand::Reread(reread.unwrap_or_default()));
            return true;
        }
        if blob.refusal.take().is_some() {
            if !is_replayed {
                return false;
            }
            self.shared
                .queue_writer
                .notify(queue_writer::Message::Change(Change::Revive(blob.info.id), Vec::new()));
        }
        self.dispatch(blob, Errand::Deliver { is_old: true });
        true
    }

    fn dispatch(&mut self, blob: QueuedBlob, errand: Errand) {
        let (shared, plan, info) = (self.shared.clone(), self.shared.planner.plan(), blob.info.clone());
        let is_orphan = plan.target(&info.destination).is_none();
        let is_for_all = is_orphan && shared.purpose.is_replay() && matches!(errand, Errand::Reread(_));
        let target = if is_for_all { &plan.targets[0].id } else { &info.destination.target };
        let Some(route) = self.routes.to(target, &plan) else {
            if is_orphan {
                *shared.backlog.borrow_mut().orphans.entry(info.destination.clone()).or_default() +=
                    info.rows;
            }
            shared.metrics.totals().table(&info.destination).stranded += info.rows;
            return self.stranded.push((blob, errand));
        };
        let table = info.destination.table.clone().filter(|_| matches!(errand, Errand::Deliver { .. }));
        let destination = Arc::new(Destination { target: route.target.clone(), table });
        let is_fresh = matches!(errand, Errand::Deliver { is_old: false }) && destination.table.is_some();
        let (is_backlog, is_unposted) = shared.change_backlog(&destination, |table| {
            table.add(&info);
            (
                !is_fresh || table.trouble.is_some(),
                is_fresh && !route.lines.window.is_scheduled() && table.add_unposted(&info),
            )
        });
        let trip = Trip {
            shared,
            route,
            destination,
            blob,
            is_backlog,
            is_unposted: Cell::new(is_unposted),
            is_awaited: Cell::new(false),
            is_checked: Cell::new(false),
            turn: RefCell::new(None),
            is_hurried: self.is_hurried.subscribe(),
        };
        let progress = if let Errand::Reread(progress) = errand { progress } else { Progress::default() };
        actix::spawn(async move {
            let outcome = match &trip.destination.table {
                Some(table) => trip.deliver(table).await,
                None if trip.waits_for_config().await => return,
                None => trip.reread(progress, is_for_all).await,
            };
            trip.finish(outcome).await;
        });
    }
}

/// Whether the cluster may have the blob.
pub fn is_posted(blob: &QueuedBlob) -> bool {
    stage_of(blob) != Stage::Sealed
}

pub fn stage_of(blob: &QueuedBlob) -> Stage {
    blob.stage.clone().and_then(|stage| serde_json::from_value(stage).ok()).unwrap_or_default()
}

impl Shared {
    fn change_backlog<T>(
        &self,
        destination: &Arc<Destination>,
        change: impl FnOnce(&mut TableBacklog) -> T,
    ) -> T {
        let mut backlog = self.backlog.borrow_mut();
        let table = backlog.tables.entry(destination.clone()).or_default();
        let result = change(table);
        if self.gate.set_full(destination, table.is_full(self.sizes.queue)) {
            tracing::warn!("{destination} has filled half the queue: input with rows for it waits");
        }
        if self.gate.set(Pressure::SlowCluster, backlog.is_cluster_slow()) {
            tracing::debug!("{}", Pressure::SlowCluster);
        }
        self.backlog_changed.notify_waiters();
        result
    }

    /// Logs and stores the start and the end of trouble, but not each retry.
    pub(super) fn report_trouble(&self, destination: &Arc<Destination>, trouble: Option<Trouble>) {
        let message = trouble.as_ref().map(|trouble| trouble.message.clone());
        if let Some(message) = &message {
            self.metrics.totals().table(destination).last_error = Some((Timestamp::now(), message.clone()));
        }
        if !self.change_backlog(destination, |table| table.set_trouble(trouble, Instant::now())) {
            return message.into_iter().for_each(|message| tracing::debug!("{destination}: {message}"));
        }
        match &message {
            Some(message) if destination.table.is_none() => {
                tracing::warn!("target `{}`: {message}", destination.target.name)
            }
            None if destination.table.is_none() => {
                tracing::info!("target `{}`: its tables are known", destination.target.name)
            }
            Some(message) => tracing::warn!("{destination} stays queued: {message}"),
            None => tracing::info!("{destination} is moving again"),
        }
        self.queue_writer
            .notify(queue_writer::Message::Change(Change::Trouble(destination.clone(), message), Vec::new()));
    }
}
