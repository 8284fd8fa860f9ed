//! Pipelines and routes: functions that change an event in place, between its parser and its table. No I/O once
//! they are compiled.

mod compile;
pub mod expr;
mod extract;
mod field_format;
mod fields;
mod formula;
mod grok;
mod mask;
mod parser;
mod select;
mod serialize;
mod subject;
mod timestamp;

use std::num::NonZeroU64;
use std::sync::Arc;

use compile::Name;
use expr::Expr;
use field_format::Normalizer;
use fields::Eval;
use mask::Mask;
pub use subject::{Memory, Subject};

use crate::event::{Edits, Event};
use crate::flow::TargetSet;

/// Every pipeline and route of a config.
#[derive(Default)]
pub struct Program {
    /// The fields that functions name, by [`Name`].
    names: Vec<String>,
    routes: Vec<Route>,
    /// By source name.
    sources: foldhash::HashMap<String, Chain>,
    /// By the target's place in the config.
    targets: Vec<Ending>,
    /// Those of every pipeline.
    masks: Vec<Arc<Mask>>,
}

/// What an event meets last, on its way to one target.
struct Ending {
    pipelines: Chain,
    normalizer: Option<Normalizer>,
}

/// Pipelines, one after another.
type Chain = Vec<Arc<Pipeline>>;

/// What one source's events meet first.
#[derive(Clone, Copy)]
pub struct Entrance<'a>(&'a [Arc<Pipeline>]);

struct Pipeline {
    name: String,
    /// Where each worker keeps the name as a value.
    name_place: usize,
    steps: Vec<Step>,
}

struct Step {
    filter: Option<Expr>,
    is_final: bool,
    action: Action,
}

enum Action {
    Change(Arc<dyn Function>),
    Eval(Eval),
    Drop,
    /// Keeps one event in `rate`, and says so in `field`.
    Sample {
        rate: NonZeroU64,
        counter: usize,
        field: Name,
    },
    Unroll(Name),
}

/// A function that changes an event and lets it go on.
trait Function: Send + Sync {
    fn apply(&self, subject: &mut Subject, event: &mut Event);
}

struct Route {
    filter: Option<Expr>,
    pipelines: Chain,
    targets: TargetSet,
    table: Option<String>,
    is_final: bool,
}

/// Takes each event that comes out, with a target's place in the config and the table that its route names.
pub trait Exit: FnMut(&mut Subject, &mut Event, usize, Option<&str>) {}

impl<F: FnMut(&mut Subject, &mut Event, usize, Option<&str>)> Exit for F {}

type Next<'a> = &'a mut dyn FnMut(&mut Subject, &mut Event);

impl Program {
    /// Whether a source's events go to every target just as they were parsed. The rows of a blob that is read
    /// again have no source, and have been through their pipelines.
    pub fn is_idle_for(&self, source: &str) -> bool {
        source.is_empty()
            || self.routes.is_empty()
                && self.targets.iter().all(Ending::is_idle)
                && !self.sources.contains_key(source)
    }

    pub fn entrance(&self, source: &str) -> Entrance<'_> {
        Entrance(self.sources.get(source).map_or(&[], Vec::as_slice))
    }

    /// Runs the source's pipelines, the routes and each target's pipelines and field format. Only `targets` get anything.
    #[inline(always)]
    pub fn run(
        &self,
        Entrance(chain): Entrance,
        targets: TargetSet,
        subject: &mut Subject,
        event: &mut Event,
        exit: &mut impl Exit,
    ) {
        subject.start_event(&self.names);
        run_chain(chain, subject, event, |subject, event| {
            if self.routes.is_empty() || !self.route(targets, subject, event, exit) {
                self.fan_out(targets, None, subject, event, exit);
            }
        });
        event.edits = Edits::default();
    }

    /// For the text of a record that meets no pipeline. Nothing shows which masks it would have met, so it gets all.
    pub fn mask_refused(&self, subject: &mut Subject, event: &mut Event) {
        subject.start_event(&self.names);
        event.fields.clear();
        self.masks.iter().for_each(|mask| mask.apply(subject, event));
    }

    /// Returns whether any route took the event.
    #[inline(never)]
    fn route(
        &self,
        targets: TargetSet,
        subject: &mut Subject,
        event: &mut Event,
        exit: &mut impl Exit,
    ) -> bool {
        let (mut is_taken, mut index) = (false, Index::default());
        for route in &self.routes {
            if !index.passes(route.filter.as_ref(), subject, event) {
                continue;
            }
            let (targets, table) = (targets.and(route.targets), route.table.as_deref());
            subject.with_copy_unless(route.is_final, event, |subject, event| {
                run_chain(&route.pipelines, subject, event, |subject, event| {
                    self.fan_out(targets, table, subject, event, exit)
                });
            });
            (is_taken, index) = (true, Index::default());
            if route.is_final {
                break;
            }
        }
        is_taken
    }

    #[inline(always)]
    fn fan_out(
        &self,
        targets: TargetSet,
        table: Option<&str>,
        subject: &mut Subject,
        event: &mut Event,
        exit: &mut impl Exit,
    ) {
        for (target, ending) in
            self.targets.iter().enumerate().filter(|(target, _)| targets.contains(*target))
        {
            if ending.is_idle() && !subject.has_scratch_fields() {
                exit(subject, event, target, table);
            } else {
                let is_last = !(target + 1..self.targets.len()).any(|later| targets.contains(later));
                ending
                    .run(is_last, subject, event, &mut |subject, event| exit(subject, event, target, table));
            }
        }
    }
}

impl Ending {
    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.pipelines.is_empty() && self.normalizer.is_none()
    }

    fn run(&self, is_last_use: bool, subject: &mut Subject, event: &mut Event, next: Next) {
        subject.with_copy_unless(is_last_use, event, |subject, event| {
            run_chain(&self.pipelines, subject, event, |subject, event| {
                subject.drop_scratch_fields(event);
                if let Some(normalizer) = &self.normalizer {
                    normalizer.apply(subject, event);
                }
                next(subject, event);
            });
        });
    }
}

/// Inlined, since most chains are empty.
#[inline(always)]
fn run_chain(
    chain: &[Arc<Pipeline>],
    subject: &mut Subject,
    event: &mut Event,
    mut next: impl FnMut(&mut Subject, &mut Event),
) {
    if chain.is_empty() { next(subject, event) } else { run_pipelines(chain, subject, event, &mut next) }
}

fn run_pipelines(chain: &[Arc<Pipeline>], subject: &mut Subject, event: &mut Event, next: Next) {
    let [pipeline, rest @ ..] = chain else { return next(subject, event) };
    event.edits.pipeline =
        subject.constant(pipeline.name_place, |subject| Some(subject.add_text(&pipeline.name)));
    match rest {
        [] => run_steps(&pipeline.steps, subject, event, next),
        _ => run_steps(&pipeline.steps, subject, event, &mut |subject, event| {
            run_pipelines(rest, subject, event, next)
        }),
    }
}

/// Whether the subject's index of the fields is up to date. It is made only for the steps that use it.
#[derive(Default)]
struct Index {
    is_fresh: bool,
}

impl Index {
    #[inline(always)]
    fn refresh(&mut self, subject: &mut Subject, event: &Event) {
        if !std::mem::replace(&mut self.is_fresh, true) {
            subject.index(event);
        }
    }

    #[inline(always)]
    fn passes(&mut self, filter: Option<&Expr>, subject: &mut Subject, event: &Event) -> bool {
        let Some(filter) = filter else { return true };
        self.refresh(subject, event);
        subject.passes(filter, event)
    }
}

fn run_steps(mut steps: &[Step], subject: &mut Subject, event: &mut Event, next: Next) {
    let mut index = Index::default();
    while let [step, rest @ ..] = steps {
        steps = rest;
        if !index.passes(step.filter.as_ref(), subject, event) {
            continue;
        }
        if step.is_final {
            steps = &[];
        }
        match &step.action {
            Action::Eval(eval) => {
                index.refresh(subject, event);
                eval.apply(subject, event);
                continue;
            }
            Action::Change(function) => function.apply(subject, event),
            Action::Drop => return,
            Action::Sample { rate, counter, field } => {
                if !subject.count(*counter).is_multiple_of(rate.get()) {
                    return;
                }
                let rate = subject.add_literal(itoa::Buffer::new().format(rate.get()));
                subject.set(event, *field, Some(rate));
            }
            Action::Unroll(field) => {
                return fields::unroll(*field, subject, event, &mut |subject, event| {
                    run_steps(steps, subject, event, next)
                });
            }
        }
        index = Index::default();
    }
    next(subject, event);
}
