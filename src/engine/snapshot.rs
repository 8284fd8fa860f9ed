//! A look at the running engine, from any thread.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::backlog::Waiting;
use super::backlog_tracker::BacklogTracker;
use super::disk_budget::DiskBudget;
use super::host::Host;
use super::planner::Planner;
use super::sizes::Sizes;
use crate::flow::{Budget, Destination, Gate, Load, Pressure, Scope};
use crate::metrics::{Metrics, Totals};

/// Taken between two steps of the actors, so its counts add up.
pub struct Snapshot {
    pub totals: Totals,
    pub waiting: BTreeMap<Arc<Destination>, Waiting>,
    /// In the order in which data passes them.
    pub stages: [(&'static str, Load); 6],
    /// The input that is held back, by its foremost reason first.
    pub closures: Vec<(Pressure, Scope)>,
    /// A worker has had one chunk for far too long.
    pub is_stuck: bool,
    pub queue: Space,
    pub dead_letters: Space,
}

#[derive(Clone, Copy, serde::Serialize)]
pub struct Space {
    pub bytes: u64,
    pub limit: u64,
}

/// What a snapshot is made from.
#[derive(Clone)]
pub struct Gauges {
    pub host: Rc<dyn Host>,
    pub planner: Rc<Planner>,
    pub backlog: Rc<BacklogTracker>,
    pub disk_budget: Rc<DiskBudget>,
    pub metrics: Metrics,
    pub gate: Gate,
    pub sizes: Sizes,
    pub stages: [(&'static str, Budget); 6],
}

#[derive(Clone)]
pub struct View(mpsc::Sender<oneshot::Sender<Snapshot>>);

impl View {
    pub(super) fn start(gauges: Gauges) -> Self {
        let (sender, mut requests) = mpsc::channel::<oneshot::Sender<Snapshot>>(1);
        actix::spawn(async move {
            while let Some(reply) = requests.recv().await {
                _ = reply.send(snapshot(&gauges));
            }
        });
        Self(sender)
    }

    /// `None` once the actors have ended.
    pub async fn snapshot(&self) -> Option<Snapshot> {
        let (reply, snapshot) = oneshot::channel();
        self.0.send(reply).await.ok()?;
        snapshot.await.ok()
    }
}

fn snapshot(gauges: &Gauges) -> Snapshot {
    let (disk, plan, backlog) = (gauges.disk_budget.usage(), gauges.planner.plan(), gauges.backlog.get());
    // The trouble of a target that has left the config matters only while it has blobs.
    let tables =
        (backlog.tables.iter()).filter(|(name, table)| table.blobs > 0 || plan.target(name).is_some());
    let mut totals = gauges.metrics.totals().clone();
    // A source that has had no input yet is shown at zero.
    plan.sources.keys().for_each(|name| _ = totals.source(name));
    Snapshot {
        totals,
        waiting: tables.map(|(name, table)| (name.clone(), table.waiting())).collect(),
        stages: gauges.stages.each_ref().map(|(name, budget)| (*name, budget.load())),
        closures: gauges.gate.closures(),
        is_stuck: gauges.host.is_stuck(),
        queue: Space { bytes: disk.queue_bytes(), limit: gauges.disk_budget.queue_limit() },
        dead_letters: Space { bytes: disk.dead_bytes(), limit: gauges.sizes.dead_letters },
    }
}
