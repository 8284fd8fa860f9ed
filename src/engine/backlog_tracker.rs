//! Keeps the backlog up to date, and acts on its changes: it closes the gate, wakes whoever watches, and logs trouble.

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::backlog::{Backlog, TableBacklog};
use super::disk_budget::{DiskBudget, all_or};
use super::messages::ToQueueWriter;
use crate::clock;
use crate::delivery::Trouble;
use crate::flow::{Destination, Gate, Mailbox, Pressure, Scope};
use crate::metrics::Metrics;
use crate::plan::Plan;
use crate::queue::Change;

/// Time alone can make a backlog stuck.
const RECHECK: Duration = Duration::from_millis(250);

pub struct BacklogTracker {
    backlog: RefCell<Backlog>,
    changed: Notify,
    disk_budget: Rc<DiskBudget>,
    plan: watch::Receiver<Arc<Plan>>,
    gate: Gate,
    metrics: Metrics,
    queue_writer: Mailbox<ToQueueWriter>,
}

impl BacklogTracker {
    pub fn new(
        disk_budget: Rc<DiskBudget>,
        plan: watch::Receiver<Arc<Plan>>,
        gate: Gate,
        metrics: Metrics,
        queue_writer: Mailbox<ToQueueWriter>,
    ) -> Self {
        Self {
            backlog: RefCell::default(),
            changed: Notify::new(),
            disk_budget,
            plan,
            gate,
            metrics,
            queue_writer,
        }
    }

    pub fn get(&self) -> Ref<'_, Backlog> {
        self.backlog.borrow()
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub async fn wait_until(&self, holds: impl Fn(&Backlog) -> bool) {
        while !holds(&self.get()) {
            _ = tokio::time::timeout(RECHECK, self.changed()).await;
        }
    }

    pub fn add_orphan(&self, destination: &Arc<Destination>, rows: u64) {
        *self.backlog.borrow_mut().orphans.entry(destination.clone()).or_default() += rows;
    }

    pub fn add_without_config(&self, source: String, rows: u64) {
        *self.backlog.borrow_mut().without_config.entry(source).or_default() += rows;
    }

    pub fn forget_orphans(&self) {
        self.backlog.borrow_mut().orphans.clear();
    }

    pub fn change<T>(
        &self,
        destination: &Arc<Destination>,
        change: impl FnOnce(&mut TableBacklog) -> T,
    ) -> T {
        let mut backlog = self.backlog.borrow_mut();
        let table = backlog.tables.entry(destination.clone()).or_default();
        let result = change(table);
        let queue_limit = self.disk_budget.queue_limit();
        let full = backlog.tables.iter().filter(|(_, table)| table.is_full(queue_limit));
        for scope in self.gate.set(Pressure::TableFull, full.map(|(table, _)| Scope::Table(table.clone()))) {
            tracing::warn!("{}: {scope} waits", Pressure::TableFull);
        }
        let plan = self.plan.borrow();
        let places = plan.places();
        let slow =
            places.iter().filter(|place| backlog.is_slow(place)).map(|place| Scope::Target((*place).clone()));
        for scope in self.gate.set(Pressure::SlowCluster, all_or(slow.collect(), places.len())) {
            tracing::debug!("{}: {scope} waits", Pressure::SlowCluster);
        }
        self.changed.notify_waiters();
        result
    }

    /// Logs and stores the start and the end of trouble, but not each retry.
    pub fn report_trouble(&self, destination: &Arc<Destination>, trouble: Option<Trouble>) {
        let message = trouble.as_ref().map(|trouble| trouble.message.clone());
        if let Some(message) = &message {
            self.metrics.totals().table(destination).last_error = Some((clock::now(), message.clone()));
        }
        let last_cause =
            self.get().tables.get(destination).and_then(|table| Some(table.trouble.as_ref()?.0.cause));
        if !self.change(destination, |table| table.set_trouble(trouble, Instant::now())) {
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
            // A post that is answered says nothing of whether the cluster will fail it again.
            None if last_cause == Some(Trouble::INGESTION_FAILED) => {
                tracing::info!("{destination} is being tried again")
            }
            None => tracing::info!("{destination} is moving again"),
        }
        self.queue_writer.change(Change::Trouble(destination.clone(), message));
    }
}
