//! A look at the running engine, from any thread.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::Shared;
use super::backlog::Waiting;
use crate::flow::{Budget, Destination, Load, Pressure};
use crate::metrics::Totals;

/// Taken between two steps of the actors, so its counts add up.
pub struct Snapshot {
    pub totals: Totals,
    pub waiting: BTreeMap<Arc<Destination>, Waiting>,
    /// In the order in which data passes them.
    pub stages: [(&'static str, Load); 6],
    pub pressure: Option<Pressure>,
    pub queue: Space,
    pub dead_letters: Space,
}

#[derive(Clone, Copy, serde::Serialize)]
pub struct Space {
    pub bytes: u64,
    pub limit: u64,
}

#[derive(Clone)]
pub struct View(mpsc::Sender<oneshot::Sender<Snapshot>>);

impl View {
    /// `bodies` is the sources' own budget.
    pub(super) fn start(shared: Rc<Shared>, bodies: Budget) -> Self {
        let (sender, mut requests) = mpsc::channel::<oneshot::Sender<Snapshot>>(1);
        actix::spawn(async move {
            while let Some(reply) = requests.recv().await {
                _ = reply.send(snapshot(&shared, &bodies));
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

fn snapshot(shared: &Shared, bodies: &Budget) -> Snapshot {
    let (disk, plan, backlog) = (shared.disk_use.get(), shared.planner.plan(), shared.backlog.borrow());
    // The trouble of a target that has left the config matters only while it has blobs.
    let tables =
        (backlog.tables.iter()).filter(|(name, table)| table.blobs > 0 || plan.target(name).is_some());
    let mut totals = shared.metrics.totals().clone();
    // A source that has had no input yet is shown at zero.
    plan.sources.keys().for_each(|name| _ = totals.source(name));
    Snapshot {
        totals,
        waiting: tables.map(|(name, table)| (name.clone(), table.waiting())).collect(),
        stages: [
            ("sources", bodies.load()),
            ("parser", shared.parser.load()),
            ("journal", shared.journal.load()),
            ("router", shared.router.load()),
            ("batchers", shared.batchers.load()),
            ("queue_writer", shared.queue_writer.load()),
        ],
        pressure: shared.gate.pressure(),
        queue: Space { bytes: disk.store.blob_bytes + disk.journal_bytes, limit: shared.sizes.queue },
        dead_letters: Space { bytes: disk.store.dead_bytes, limit: shared.sizes.dead_letters },
    }
}
