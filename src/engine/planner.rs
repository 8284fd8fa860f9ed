//! Publishes the plan. Workers take a copy for each chunk and never ask an actor.

use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, watch};

use super::discovery::Unready;
use super::{Shared, fatal};
use crate::plan::{KnownSchemas, Plan, Widening};
use crate::queue::Change;

pub struct Planner {
    plan: watch::Sender<Arc<Plan>>,
    /// As in the manifest. The lock makes changes take turns.
    kept: Mutex<KnownSchemas>,
    /// For each target of the first plan, what came of the first look at its tables.
    verdicts: Vec<watch::Sender<Option<Result<(), Unready>>>>,
}

impl Planner {
    pub fn new(plan: Plan, kept: KnownSchemas) -> Self {
        let verdicts = plan.targets.iter().map(|_| watch::Sender::new(None)).collect();
        Self { plan: watch::Sender::new(Arc::new(plan)), kept: Mutex::new(kept), verdicts }
    }

    pub fn plan(&self) -> Arc<Plan> {
        self.plan.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Plan>> {
        self.plan.subscribe()
    }

    /// The plan by which to place a chunk again, after `used` lacked these columns. The present one may have them.
    pub async fn widen(&self, shared: &Shared, used: &Arc<Plan>, widenings: &[Widening]) -> Arc<Plan> {
        if Arc::ptr_eq(used, &self.plan()) || !used.has_config_of(&self.plan()) {
            self.change(shared, |plan, _| plan.widen(widenings)).await.unwrap_or_else(|error| fatal(error));
        }
        if used.has_config_of(&self.plan()) {
            return self.plan();
        }
        // A reload has come between. The chunk stays with its own config, and its columns agree with all others.
        let (mut kept, mut own) = (self.kept.lock().await, Plan::clone(used));
        let present = self.plan();
        for Widening { table, columns } in widenings {
            let known = present.known_schema(table).or(kept.get(table));
            for columns in [known.map_or(&[][..], |known| known.schema.columns()), columns] {
                let widening = Widening { table: table.clone(), columns: columns.to_vec() };
                own.widen(&[widening]).unwrap_or_else(|error| fatal(error));
            }
            if let (None, Some(schema)) = (present.known_schema(table), own.known_schema(table))
                && own.target(table).is_some_and(|target| !target.properties.is_dry())
            {
                kept.insert(table.clone(), schema.clone());
                shared.record(Change::Schema(table.clone(), schema.clone())).await;
            }
        }
        Arc::new(own)
    }

    /// A schema is on disk before any row has it, so that a restart cannot infer other types for queued columns.
    pub async fn change<T>(&self, shared: &Shared, change: impl FnOnce(&mut Plan, &KnownSchemas) -> T) -> T {
        let mut kept = self.kept.lock().await;
        let mut plan = Plan::clone(&self.plan());
        let result = change(&mut plan, &kept);
        for (destination, schema) in plan.targets.iter().flat_map(|target| target.schemas_to_keep()) {
            if kept.get(destination) != Some(schema) {
                kept.insert(destination.clone(), schema.clone());
                shared.record(Change::Schema(destination.clone(), schema.clone())).await;
            }
        }
        self.plan.send_replace(Arc::new(plan));
        result
    }

    /// Keeps every change waiting, so that the holder may [`Planner::publish`].
    pub async fn hold(&self) -> MutexGuard<'_, KnownSchemas> {
        self.kept.lock().await
    }

    /// Returns the plan that it replaces.
    pub fn publish(&self, plan: Arc<Plan>) -> Arc<Plan> {
        self.plan.send_replace(plan)
    }

    pub fn give_verdict(&self, target: usize, verdict: Result<(), Unready>) {
        if let Some(first) = self.verdicts.get(target) {
            first.send_modify(|first| _ = first.get_or_insert(verdict));
        }
    }

    pub async fn first_verdict(&self, target: usize) -> Result<(), Unready> {
        let mut verdict = self.verdicts[target].subscribe();
        let given = verdict.wait_for(Option::is_some).await.expect("the planner holds the sender");
        given.clone().expect("waited for")
    }
}
