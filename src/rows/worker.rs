//! Turns a chunk into rows in two steps: it transforms the records into events, and places those in their tables.
//! A function runs once on an event. When a table needs more columns, only the placing is done again.

use std::fmt;
use std::sync::Arc;

use super::builder_pool::BuilderPool;
use super::output::Output;
use super::placer::Placer;
use super::transform::Transformer;
use crate::flow::{Chunk, Treatment};
use crate::pipeline::{Cache, States, Turn};
use crate::plan::{Plan, Widening};

/// One thread's buffers and what it has learnt of names. It holds only what makes the next chunk faster.
#[derive(Default)]
pub struct Worker {
    transformer: Transformer,
    builders: BuilderPool,
    plan: Option<Arc<Plan>>,
    /// Whether that plan has a table that takes new columns.
    may_widen: bool,
}

/// A chunk whose events wait for new columns. Any worker can finish it, with [`Worker::place_again`].
pub struct Unplaced {
    pub widenings: Vec<Widening>,
    /// Absent if no function has run, since the events are then as quickly read again as kept.
    transformer: Option<Box<Transformer>>,
}

impl fmt::Debug for Unplaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.widenings.fmt(f)
    }
}

impl Worker {
    /// Fails if a table needs more columns first.
    pub fn process(&mut self, plan: &Arc<Plan>, chunk: &mut Chunk, turn: Turn) -> Result<Output, Unplaced> {
        self.follow(plan);
        self.transformer.walker.start_chunk(chunk);
        let mut placer = Placer::new(&mut self.builders, plan, chunk);
        let mut has_transformed = false;
        match chunk.rules.treatment {
            Treatment::Placing { may_redirect } => {
                placer.place_pending(&mut self.transformer.walker, may_redirect)
            }
            Treatment::Pipelines if plan.program.is_idle_for(&chunk.rules.name) => {
                placer.place_records(&mut self.transformer.walker);
            }
            Treatment::Pipelines | Treatment::EveryMask => {
                self.transformer.run(turn, self.may_widen, &mut placer);
                has_transformed = true;
            }
        }
        let placed = placer.finish(&self.transformer.walker.reader.scanner);
        self.conclude(placed, has_transformed)
    }

    /// `plan` has the columns that were asked for, and is of the config that the chunk was processed by.
    pub fn place_again(
        &mut self,
        plan: &Arc<Plan>,
        chunk: &mut Chunk,
        unplaced: Unplaced,
    ) -> Result<Output, Unplaced> {
        let Some(transformer) = unplaced.transformer else {
            return self.process(plan, chunk, Turn::default());
        };
        *self = Self { transformer: *transformer, ..Self::default() };
        self.follow(plan);
        let mut placer = Placer::new(&mut self.builders, plan, chunk);
        self.transformer.repeat(&mut placer);
        let placed = placer.finish(&self.transformer.walker.reader.scanner);
        self.conclude(placed, true)
    }

    fn conclude(
        &mut self,
        placed: Result<Output, Vec<Widening>>,
        has_transformed: bool,
    ) -> Result<Output, Unplaced> {
        self.builders.clear();
        let result = placed.map_err(|widenings| {
            // The events point into this worker's names and scratch text, so all of that goes with them.
            let transformer = has_transformed.then(|| Box::new(std::mem::take(self).transformer));
            Unplaced { widenings, transformer }
        });
        if self.transformer.walker.has_outgrown_its_limit() {
            *self = Self::default();
        }
        result
    }

    /// For callers that share the plan with no other worker, and so can widen it themselves. Without `states`, a
    /// stateful function lets every event by and remembers nothing.
    pub fn process_alone(
        &mut self,
        plan: &mut Plan,
        chunk: &mut Chunk,
        states: Option<&mut States>,
    ) -> anyhow::Result<Output> {
        let turn = states.map(|states| plan.program.take_turn(states, &chunk.rules)).unwrap_or_default();
        let mut result = self.process(&Arc::new(plan.clone()), chunk, turn);
        loop {
            let unplaced = match result {
                Ok(output) => return Ok(output),
                Err(unplaced) => unplaced,
            };
            plan.widen(&unplaced.widenings)?;
            result = self.place_again(&Arc::new(plan.clone()), chunk, unplaced);
        }
    }

    pub fn free_builders(&mut self) {
        self.builders = BuilderPool::default();
        self.transformer.free_events();
    }

    /// Builders outlive a chunk, but not the plan that they were made for.
    fn follow(&mut self, plan: &Arc<Plan>) {
        if !self.plan.as_ref().is_some_and(|known| Arc::ptr_eq(known, plan)) {
            self.transformer.walker.cache = Cache::default();
            (self.plan, self.builders) = (Some(plan.clone()), BuilderPool::default());
            self.may_widen = plan.may_widen();
        }
    }
}
