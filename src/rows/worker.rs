//! Turns a slice of a chunk into rows in two steps: it transforms the records into events, and places those in their
//! tables. When a table needs more columns, only the placing is done again.

use std::fmt;
use std::sync::Arc;

use super::builder_pool::BuilderPool;
use super::output::Output;
use super::placer::Placer;
use super::slice::{Failure, Slicer};
use super::transform::Transformer;
use super::walker::Walker;
use crate::flow::{Chunk, Treatment};
use crate::panics::contain;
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

/// Why there is no slice yet.
#[derive(Debug)]
pub enum Setback {
    Unplaced(Unplaced),
    /// The next record's rows are larger than a slice. Process the chunk again once there is memory for them.
    Large,
}

/// A slice whose events wait for new columns. Any worker can finish it, with [`Worker::place_again`].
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

/// `None` if the slice has failed by its weight.
type Placed = Option<Result<Output, Vec<Widening>>>;

impl Worker {
    /// Makes the chunk's next slice.
    pub fn process(
        &mut self,
        plan: &Arc<Plan>,
        chunk: &mut Chunk,
        slicer: &mut Slicer,
    ) -> Result<Output, Setback> {
        chunk.repair_text();
        loop {
            self.follow(plan);
            self.transformer.walker.start_slice(slicer.window(plan, chunk));
            let transforms = match chunk.rules.treatment {
                Treatment::Pipelines => {
                    chunk.rules.closed_rows.is_some() || !plan.program.is_idle_for(&chunk.rules.name)
                }
                treatment => treatment == Treatment::EveryMask,
            };
            let place =
                |worker: &mut Self, turn: &mut Turn| worker.place(plan, chunk, transforms.then_some(turn));
            if let Some(result) = self.attempt(plan, chunk, slicer, transforms, place) {
                slicer.turn.end();
                return result;
            }
        }
    }

    /// `plan` has the columns that were asked for, and is of the config that the chunk was processed by.
    pub fn place_again(
        &mut self,
        plan: &Arc<Plan>,
        chunk: &mut Chunk,
        slicer: &mut Slicer,
        unplaced: Unplaced,
    ) -> Result<Output, Setback> {
        let repeated = unplaced.transformer.and_then(|transformer| {
            *self = Self { transformer: *transformer, ..Self::default() };
            let weight_limit = self.transformer.walker.cache.weight_limit;
            self.follow(plan);
            self.transformer.walker.cache.weight_limit = weight_limit;
            self.attempt(plan, chunk, slicer, true, |Self { transformer, builders, .. }, _| {
                let mut placer = Placer::new(builders, plan, chunk, &transformer.walker.window);
                transformer.repeat(&mut placer);
                placer.finish(&transformer.walker)
            })
        });
        repeated.unwrap_or_else(|| self.process(plan, chunk, slicer))
    }

    /// Without a `turn`, the records meet no function.
    fn place(&mut self, plan: &Plan, chunk: &Chunk, turn: Option<&mut Turn>) -> Placed {
        let Self { transformer, builders, may_widen, .. } = self;
        let mut placer = Placer::new(builders, plan, chunk, &transformer.walker.window);
        match (turn, chunk.rules.treatment) {
            (Some(turn), _) => transformer.run(turn, *may_widen, &mut placer),
            (None, Treatment::Placing { may_redirect }) => {
                placer.place_pending(&mut transformer.walker, may_redirect)
            }
            (None, _) => placer.place_records(&mut transformer.walker),
        }
        placer.finish(&transformer.walker)
    }

    /// `None` if the slice has failed, and `slicer` has a narrower one to try.
    fn attempt(
        &mut self,
        plan: &Plan,
        chunk: &Chunk,
        slicer: &mut Slicer,
        has_transformed: bool,
        place: impl FnOnce(&mut Self, &mut Turn) -> Placed,
    ) -> Option<Result<Output, Setback>> {
        let (was_large, placed) = (slicer.is_large(), contain(|| place(self, &mut slicer.turn)));
        let Walker { window, cache, .. } = &self.transformer.walker;
        let result = match placed.map_err(Failure::Panic).and_then(|placed| placed.ok_or(Failure::of(cache)))
        {
            Ok(Ok(mut output)) => {
                output.sums.partials = std::mem::take(&mut self.transformer.sums);
                slicer.advance(window, chunk, &mut output);
                Ok(output)
            }
            Ok(Err(widenings)) => {
                // The events point into this worker's names and scratch text, so all of that goes with them.
                let transformer = has_transformed.then(|| Box::new(std::mem::take(self).transformer));
                Err(Setback::Unplaced(Unplaced { widenings, transformer }))
            }
            Err(failure) => {
                slicer.narrow(window, failure, plan);
                *self = Self::default();
                return (slicer.is_large() && !was_large).then_some(Err(Setback::Large));
            }
        };
        self.builders.clear();
        if was_large || self.transformer.walker.has_outgrown_its_limit() {
            *self = Self::default();
        }
        Some(result)
    }

    /// Gives `take` each slice. For callers that share the plan with no other worker, and so can widen it themselves.
    /// Without `states`, a stateful function lets every event by and remembers nothing.
    pub fn process_alone(
        &mut self,
        plan: &mut Plan,
        chunk: &mut Chunk,
        mut states: Option<&mut States>,
        mut take: impl FnMut(Output) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (mut slicer, mut shared) = (Slicer::default(), Arc::new(plan.clone()));
        while slicer.next_slice().is_some() {
            let turn = states.as_mut().map(|states| plan.program.take_turn(states, &chunk.rules));
            slicer.turn.renew(turn.unwrap_or_default());
            let mut result = self.process(&shared, chunk, &mut slicer);
            while let Err(Setback::Unplaced(unplaced)) = result {
                plan.widen(&unplaced.widenings)?;
                shared = Arc::new(plan.clone());
                result = self.place_again(&shared, chunk, &mut slicer, unplaced);
            }
            if let Ok(mut output) = result {
                states.iter_mut().for_each(|states| states.add_sums(&mut output.sums));
                take(output)?;
            }
        }
        Ok(())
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
