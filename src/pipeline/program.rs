//! A config's pipelines and routes in compiled form, and the way of one event through them.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use super::editor::Editor;
use super::expr::{Expr, LookupTable};
use super::field_format::Normalizer;
use super::field_name::Name;
use super::functions::eval::Eval;
use super::functions::unroll::unroll;
use super::functions::{Function, Next};
use super::mask::Mask;
use crate::event::{Edits, Event, Kind};
use crate::flow::TargetSet;

/// Every pipeline and route of a config.
#[derive(Default)]
pub struct Program {
    /// The fields that functions name, by [`Name`].
    pub(super) names: Vec<String>,
    pub(super) routes: Vec<CompiledRoute>,
    /// By source name.
    pub(super) sources: foldhash::HashMap<String, Chain>,
    /// By the target's place in the config.
    pub(super) targets: Vec<Ending>,
    /// Those of every pipeline.
    pub(super) masks: Vec<Arc<Mask>>,
    /// For the next config, which keeps those whose file has not changed.
    pub(super) lookup_tables: Vec<Arc<LookupTable>>,
}

/// What an event meets last, on its way to one target.
pub(super) struct Ending {
    pub(super) pipelines: Chain,
    pub(super) normalizer: Option<Normalizer>,
}

/// Pipelines, one after another.
pub(super) type Chain = Vec<Arc<Pipeline>>;

/// What one source's events meet first.
#[derive(Clone, Copy)]
pub struct Entrance<'a>(&'a [Arc<Pipeline>]);

pub(super) struct Pipeline {
    pub(super) name: String,
    /// Where each worker keeps the name as a value.
    pub(super) name_place: usize,
    pub(super) steps: Vec<Step>,
    /// Its own among [`Program::masks`].
    pub(super) masks: Range<usize>,
}

pub(super) struct Step {
    pub(super) filter: Option<Expr>,
    pub(super) is_final: bool,
    pub(super) action: Action,
}

pub(super) enum Action {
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

pub(super) struct CompiledRoute {
    pub(super) filter: Option<Expr>,
    pub(super) pipelines: Chain,
    pub(super) targets: TargetSet,
    pub(super) table: Option<String>,
    pub(super) is_final: bool,
}

/// Takes each event that comes out, with a target's place in the config and the table that its route names.
pub trait Exit: FnMut(&mut Editor, &mut Event, usize, Option<&str>) {}

impl<F: FnMut(&mut Editor, &mut Event, usize, Option<&str>)> Exit for F {}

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
        editor: &mut Editor,
        event: &mut Event,
        exit: &mut impl Exit,
    ) {
        editor.start_event(&self.names);
        run_chain(chain, editor, event, |editor, event| {
            if self.routes.is_empty() || !self.route(targets, editor, event, exit) {
                self.fan_out(targets, None, editor, event, exit);
            }
        });
        event.edits = Edits::default();
    }

    /// Returns whether any route took the event.
    #[inline(never)]
    fn route(
        &self,
        targets: TargetSet,
        editor: &mut Editor,
        event: &mut Event,
        exit: &mut impl Exit,
    ) -> bool {
        let mut is_taken = false;
        for route in &self.routes {
            if !editor.passes(route.filter.as_ref(), event) {
                continue;
            }
            let (targets, table) = (targets.and(route.targets), route.table.as_deref());
            editor.with_copy_unless(route.is_final, event, |editor, event| {
                run_chain(&route.pipelines, editor, event, |editor, event| {
                    self.fan_out(targets, table, editor, event, exit)
                });
            });
            is_taken = true;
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
        editor: &mut Editor,
        event: &mut Event,
        exit: &mut impl Exit,
    ) {
        for (target, ending) in
            self.targets.iter().enumerate().filter(|(target, _)| targets.contains(*target))
        {
            if ending.is_idle() && !editor.has_scratch_fields() {
                exit(editor, event, target, table);
            } else {
                let is_last = !(target + 1..self.targets.len()).any(|later| targets.contains(later));
                ending.run(is_last, editor, event, &mut |editor, event| exit(editor, event, target, table));
            }
        }
    }
}

impl Ending {
    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.pipelines.is_empty() && self.normalizer.is_none()
    }

    fn run(&self, is_last_use: bool, editor: &mut Editor, event: &mut Event, next: Next) {
        editor.with_copy_unless(is_last_use, event, |editor, event| {
            run_chain(&self.pipelines, editor, event, |editor, event| {
                editor.forget_index();
                editor.drop_scratch_fields(event);
                if let Some(normalizer) = &self.normalizer {
                    normalizer.apply(editor, event);
                }
                next(editor, event);
            });
        });
    }
}

/// Inlined, since most chains are empty.
#[inline(always)]
fn run_chain(
    chain: &[Arc<Pipeline>],
    editor: &mut Editor,
    event: &mut Event,
    mut next: impl FnMut(&mut Editor, &mut Event),
) {
    if chain.is_empty() { next(editor, event) } else { run_pipelines(chain, editor, event, &mut next) }
}

fn run_pipelines(chain: &[Arc<Pipeline>], editor: &mut Editor, event: &mut Event, next: Next) {
    let [pipeline, rest @ ..] = chain else { return next(editor, event) };
    event.edits.pipeline =
        editor.constant(pipeline.name_place, |editor| Some(editor.add_text(&pipeline.name)));
    match rest {
        [] => run_steps(&pipeline.steps, editor, event, next),
        _ => run_steps(&pipeline.steps, editor, event, &mut |editor, event| {
            run_pipelines(rest, editor, event, next)
        }),
    }
}

fn run_steps(mut steps: &[Step], editor: &mut Editor, event: &mut Event, next: Next) {
    while let [step, rest @ ..] = steps {
        steps = rest;
        if !editor.passes(step.filter.as_ref(), event) {
            continue;
        }
        if step.is_final {
            steps = &[];
        }
        match &step.action {
            Action::Eval(eval) => eval.apply(editor, event),
            Action::Change(function) => {
                editor.forget_index();
                function.apply(editor, event);
            }
            Action::Drop => return,
            Action::Sample { rate, counter, field } => {
                if !editor.count(*counter).is_multiple_of(rate.get()) {
                    return;
                }
                let rate = editor.add(Kind::Number, itoa::Buffer::new().format(rate.get()).as_bytes());
                editor.set(event, *field, Some(rate));
            }
            Action::Unroll(field) => {
                return unroll(*field, editor, event, &mut |editor, event| {
                    run_steps(steps, editor, event, next)
                });
            }
        }
    }
    next(editor, event);
}
