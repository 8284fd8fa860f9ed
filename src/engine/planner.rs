//! Publishes the plan. Workers take a copy for each chunk and never ask an actor.

use std::cell::RefCell;
use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, Notify, watch};

use super::host::fatal;
use super::messages::ToQueueWriter;
use super::readiness::Unready;
use crate::flow::{Chunk, FileRange, Mailbox, SourceRules};
use crate::plan::{KnownSchemas, Plan, Widening};
use crate::queue::Change;

pub struct Planner {
    plan: watch::Sender<Arc<Plan>>,
    /// As in the manifest. The lock makes changes take turns.
    kept: Mutex<KnownSchemas>,
    /// For each target of the first plan, what came of the first look at its tables.
    verdicts: Vec<watch::Sender<Option<Result<(), Unready>>>>,
    /// Unlike the channel, it wakes those who wait in the order that they came.
    published: Notify,
    /// Those of the last config that was refused after some of them had started.
    refused_sources: RefCell<Vec<Arc<SourceRules>>>,
    queue_writer: Mailbox<ToQueueWriter>,
}

impl Planner {
    pub fn new(plan: Plan, kept: KnownSchemas, queue_writer: Mailbox<ToQueueWriter>) -> Self {
        let verdicts = plan.targets.iter().map(|_| watch::Sender::new(None)).collect();
        Self {
            plan: watch::Sender::new(Arc::new(plan)),
            kept: Mutex::new(kept),
            verdicts,
            published: Notify::new(),
            refused_sources: RefCell::default(),
            queue_writer,
        }
    }

    pub fn plan(&self) -> Arc<Plan> {
        self.plan.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Plan>> {
        self.plan.subscribe()
    }

    pub async fn wait_for(&self, holds: impl Fn(&Plan) -> bool) {
        while !holds(&self.plan()) {
            self.published.notified().await;
        }
    }

    /// The plan by which to place a chunk again, after `used` lacked these columns. The present one may have them.
    pub async fn widen(&self, used: &Arc<Plan>, widenings: &[Widening]) -> Arc<Plan> {
        if Arc::ptr_eq(used, &self.plan()) || !used.has_config_of(&self.plan()) {
            self.change(|plan, _| plan.widen(widenings)).await.unwrap_or_else(|error| fatal(error));
        }
        if used.has_config_of(&self.plan()) {
            return self.plan();
        }
        // A reload has come between. The chunk stays with its own config, and its columns agree with all others.
        let (mut kept, mut own) = (self.kept.lock().await, Plan::clone(used));
        let present = self.plan();
        for Widening { table, columns, time_column } in widenings {
            let known = present.known_schema(table).or(kept.get(table));
            let earlier = known.map(|known| (known.schema.columns(), &known.time_column));
            for (columns, time_column) in earlier.into_iter().chain([(&columns[..], time_column)]) {
                let widening = Widening {
                    table: table.clone(),
                    columns: columns.to_vec(),
                    time_column: time_column.clone(),
                };
                own.widen(&[widening]).unwrap_or_else(|error| fatal(error));
            }
            if let (None, Some(schema)) = (present.known_schema(table), own.known_schema(table))
                && own.target(table).is_some_and(|target| !target.properties.is_dry())
            {
                kept.insert(table.clone(), schema.clone());
                self.queue_writer.record(Change::Schema(table.clone(), schema.clone())).await;
            }
        }
        Arc::new(own)
    }

    /// A schema is on disk before any row has it, so that a restart cannot infer other types for queued columns.
    pub async fn change<T>(&self, change: impl FnOnce(&mut Plan, &KnownSchemas) -> T) -> T {
        let mut kept = self.kept.lock().await;
        let mut plan = Plan::clone(&self.plan());
        let result = change(&mut plan, &kept);
        for (destination, schema) in plan.targets.iter().flat_map(|target| target.schemas_to_keep()) {
            if kept.get(destination) != Some(schema) {
                kept.insert(destination.clone(), schema.clone());
                self.queue_writer.record(Change::Schema(destination.clone(), schema.clone())).await;
            }
        }
        let present = self.plan();
        if plan.targets.iter().zip(&present.targets).any(|(new, old)| !new.knows_the_same_as(old)) {
            self.publish(Arc::new(plan));
        }
        result
    }

    /// Keeps every change waiting, so that the holder may [`Planner::publish`].
    pub async fn hold(&self) -> MutexGuard<'_, KnownSchemas> {
        self.kept.lock().await
    }

    /// Returns the plan that it replaces.
    pub fn publish(&self, plan: Arc<Plan>) -> Arc<Plan> {
        self.published.notify_waiters();
        self.plan.send_replace(plan)
    }

    /// Goes back to the plan before, since the sources of the present one could not all start.
    pub fn take_back(&self, before: Arc<Plan>) {
        self.refused_sources.replace(self.publish(before).sources.values().cloned().collect());
    }

    /// Whether a source of a refused config read the chunk in the moment that it ran, and the present plan would
    /// get it wrong: by its targets if it is from a file, and by its pipelines if the source is new. It is not
    /// acknowledged.
    pub fn disowns(&self, chunk: &Chunk, ranges: &[FileRange]) -> bool {
        let is_its_own = |rules: &Arc<SourceRules>| Arc::ptr_eq(rules, &chunk.rules);
        self.refused_sources.borrow().iter().any(is_its_own)
            && (!ranges.is_empty() || !self.plan().sources.contains_key(&chunk.rules.name))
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
