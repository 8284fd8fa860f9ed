//! A config's pipelines and routes in compiled form, and the way of one event through them.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::editor::Editor;
use super::expr::{Expr, FileVersion, LookupTable};
use super::field_format::{FieldMaps, TableFormat};
use super::field_name::Name;
use super::functions::aggregate::Aggregate;
use super::functions::{Next, Thinner};
use super::mask::Mask;
use super::origin_fields::OriginFields;
use super::position::Position;
use super::products::{ProductTables, Products};
use super::state::StateKey;
use super::step::{Step, run_steps};
use crate::event::{Edits, Event};
use crate::flow::{Fingerprint, TargetSet, WrapperKeys};
use crate::metrics::shown;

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
    pub products: Products,
    /// A function, a filter or a route needs to know an event's product.
    pub reads_products: bool,
    pub(super) field_maps: FieldMaps,
    /// Those of every pipeline.
    pub(super) masks: Vec<Arc<Mask>>,
    /// In the order in which an event may meet them.
    pub(super) stateful: Vec<StatefulStep>,
    pub(super) aggregates: Vec<AggregateStep>,
    pub(super) target_names: Vec<String>,
    /// Those that anything names.
    pub(super) origin_fields: OriginFields,
    pub reads_kafka_headers: bool,
    /// Those that a filter or a function other than `unroll` names.
    pub named_wrapper_keys: WrapperKeys,
    /// For the next config, which keeps those whose file has not changed.
    pub(super) lookup_tables: Vec<Arc<LookupTable>>,
    /// Each lookup file and database, as it was when it was read.
    pub files: Vec<(PathBuf, FileVersion)>,
    /// The expressions that run on QuickJS, each after its place.
    pub(super) slow_expressions: Vec<(String, String)>,
}

/// What an event meets last, on its way to one target.
pub(super) struct Ending {
    pub(super) pipelines: Chain,
}

/// Pipelines, one after another.
pub(super) type Chain = Vec<Arc<Pipeline>>;

/// What one source's events meet first.
#[derive(Clone, Copy)]
pub struct Entrance<'a> {
    pub(super) chain: &'a [Arc<Pipeline>],
    /// Set for the rows of closed windows.
    pub(super) reentry: Option<Reentry>,
}

/// Where the rows of an `aggregate` go on.
#[derive(Clone, Copy)]
pub(super) struct Reentry {
    /// The function's place in [`Program::aggregates`], unless it has left the config.
    pub(super) after: Option<usize>,
    /// Whether their events had met the routes.
    pub(super) is_routed: bool,
    pub(super) targets: TargetSet,
}

pub(super) struct Pipeline {
    pub(super) name: String,
    /// Where each worker keeps the name as a value.
    pub(super) name_place: usize,
    pub(super) steps: Vec<Step>,
    /// Its own among [`Program::masks`].
    pub(super) masks: Range<usize>,
}

/// A stateful function at one place in the program.
pub(super) struct StatefulStep {
    pub(super) key: StateKey,
    /// Set if it is among this source's pipelines.
    pub(super) source: Option<String>,
    pub(super) at: Position,
    pub(super) function: Arc<dyn Thinner>,
}

/// The same for an `aggregate`. The first three are as in its series.
pub(super) struct AggregateStep {
    pub(super) key: Fingerprint,
    pub(super) pipeline: Fingerprint,
    pub(super) source: Option<String>,
    pub(super) at: Position,
    pub(super) function: Arc<Aggregate>,
}

pub(super) struct CompiledRoute {
    pub(super) filter: Option<Expr>,
    /// Those that the filter names.
    pub(super) origin_fields: OriginFields,
    pub(super) pipelines: Chain,
    pub(super) targets: TargetSet,
    pub(super) table: Option<String>,
    pub(super) tables: Option<ProductTables>,
    pub(super) is_final: bool,
}

/// Takes each event that comes out, with the places in the config of its target and of any route that took it.
pub trait Exit: FnMut(&mut Editor, &mut Event, usize, Option<usize>) {}

impl<F: FnMut(&mut Editor, &mut Event, usize, Option<usize>)> Exit for F {}

impl Program {
    /// Whether a source's events go to every target just as they were parsed. The rows of a blob that is read
    /// again have no source, and have been through their pipelines.
    pub fn is_idle_for(&self, source: &str) -> bool {
        source.is_empty()
            || self.routes.is_empty()
                && self.targets.iter().all(Ending::is_idle)
                && !self.sources.contains_key(source)
    }

    pub fn describe_slow_expressions(&self) -> impl Iterator<Item = String> {
        self.slow_expressions
            .iter()
            .map(|(place, text)| format!("{place} runs on QuickJS, which is slower: {}", shown(text)))
    }

    pub fn has_pipelines_for(&self, source: &str) -> bool {
        self.sources.contains_key(source)
    }

    pub fn table_of(&self, route: usize) -> Option<&str> {
        self.routes[route].table.as_deref()
    }

    /// The ASIM table and the product's table that the route has chosen for the event.
    pub fn tables_of(&self, route: usize, event: &Event) -> [Option<&str>; 2] {
        self.routes[route].tables.as_ref().map_or([None; 2], |tables| self.products.suited(tables, event))
    }

    /// Runs the source's pipelines, the routes and each target's pipelines. Only `targets` get anything. An event that
    /// reaches a stateful function stays there until [`Program::resume_paused`].
    #[inline(always)]
    pub fn run(
        &self,
        entrance: Entrance,
        targets: TargetSet,
        editor: &mut Editor,
        event: &mut Event,
        exit: &mut impl Exit,
    ) {
        editor.start_event(&self.names);
        if !self.origin_fields.is_empty() {
            self.origin_fields.overrule(editor, event);
        }
        match entrance.reentry.or_else(|| self.replayed_row(editor, targets)) {
            None => self.run_source(entrance, Position::default(), targets, editor, event, exit),
            Some(reentry) => self.reenter(entrance, reentry, editor, event, exit),
        }
        event.edits = Edits::default();
    }

    #[cold]
    fn reenter(
        &self,
        entrance: Entrance,
        reentry: Reentry,
        editor: &mut Editor,
        row: &mut Event,
        exit: &mut impl Exit,
    ) {
        // The window's start is the row's time, and no field of it.
        let start = editor.get(row, Name::TIME);
        editor.set(row, Name::TIME, None);
        editor.set(row, Name::TIME, start);
        let Reentry { after, is_routed, targets } = reentry;
        match after {
            Some(place) => {
                let AggregateStep { key, pipeline, at, function, .. } = &self.aggregates[place];
                [function.fingerprint, *key, *pipeline]
                    .into_iter()
                    .for_each(|own| editor.note_passed(row, own));
                self.resume(entrance, *at, targets, editor, row, exit);
            }
            None if is_routed => self.fan_out(targets, None, editor, row, exit),
            None => self.run_source(
                Entrance { chain: &[], ..entrance },
                Position::default(),
                targets,
                editor,
                row,
                exit,
            ),
        }
    }

    /// Goes on after the step at which the event has paused.
    pub(super) fn resume(
        &self,
        entrance: Entrance,
        paused: Position,
        targets: TargetSet,
        editor: &mut Editor,
        event: &mut Event,
        exit: &mut impl Exit,
    ) {
        editor.start_event(&self.names);
        let route = paused.route.map(|route| &self.routes[route as usize]);
        let ending = paused.target.map(|target| &self.targets[target as usize]);
        let chain = ending.map(|own| &own.pipelines[..]).or(route.map(|own| &own.pipelines[..]));
        let step = &chain.unwrap_or(entrance.chain)[paused.pipeline as usize].steps[paused.step as usize];
        let at = Position { step: step.following, ..paused };
        match (ending, route) {
            (Some(ending), _) => ending.run(at, editor, event, exit),
            (None, Some(route)) => self.run_route(route, at, targets, editor, event, exit),
            (None, None) => self.run_source(entrance, at, targets, editor, event, exit),
        }
    }

    pub fn apply_field_format(
        &self,
        target: usize,
        format: &TableFormat,
        editor: &mut Editor,
        event: &mut Event,
    ) {
        self.field_maps.apply(target, format, &self.products, editor, event);
    }

    #[inline(always)]
    fn run_source(
        &self,
        Entrance { chain, .. }: Entrance,
        at: Position,
        targets: TargetSet,
        editor: &mut Editor,
        event: &mut Event,
        exit: &mut impl Exit,
    ) {
        run_chain(chain, at, editor, event, |editor, event| {
            if self.routes.is_empty() || event.edits.is_held || !self.route(targets, editor, event, exit) {
                self.fan_out(targets, None, editor, event, exit);
            }
        });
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
        for (place, route) in (0..).zip(&self.routes) {
            let suits = |editor: &mut Editor, event: &mut Event| {
                route.tables.as_ref().is_none_or(|tables| self.products.suits(tables, editor, event))
            };
            if !(route.takes(editor, event) && suits(editor, event)) {
                continue;
            }
            // A replay for another target must not count in this route's stateful functions.
            if !targets.and(route.targets).is_empty() {
                let at = Position { route: Some(place), ..Position::default() };
                editor.with_copy_unless(route.is_final, event, |editor, event| {
                    self.run_route(route, at, targets, editor, event, exit);
                });
            }
            is_taken = true;
            if route.is_final {
                break;
            }
        }
        is_taken
    }

    #[inline(always)]
    fn run_route(
        &self,
        route: &CompiledRoute,
        at: Position,
        targets: TargetSet,
        editor: &mut Editor,
        event: &mut Event,
        exit: &mut impl Exit,
    ) {
        run_chain(&route.pipelines, at, editor, event, |editor, event| {
            self.fan_out(targets.and(route.targets), at.route, editor, event, exit)
        });
    }

    #[inline(always)]
    fn fan_out(
        &self,
        targets: TargetSet,
        route: Option<u32>,
        editor: &mut Editor,
        event: &mut Event,
        exit: &mut impl Exit,
    ) {
        for (target, ending) in
            self.targets.iter().enumerate().filter(|(target, _)| targets.contains(*target))
        {
            if ending.is_idle() && !editor.has_scratch_fields() {
                exit(editor, event, target, route.map(|route| route as usize));
            } else {
                let is_last = !(target + 1..self.targets.len()).any(|later| targets.contains(later));
                let at = Position { route, target: Some(target as u32), ..Position::default() };
                editor.with_copy_unless(is_last, event, |editor, event| ending.run(at, editor, event, exit));
            }
        }
    }
}

impl CompiledRoute {
    #[inline(always)]
    fn takes(&self, editor: &mut Editor, event: &mut Event) -> bool {
        if self.origin_fields.is_empty() {
            return editor.passes(self.filter.as_ref(), event);
        }
        self.origin_fields.lend(editor, event);
        let passes = editor.passes(self.filter.as_ref(), event);
        self.origin_fields.take_back(editor, event);
        passes
    }
}

impl Ending {
    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.pipelines.is_empty()
    }

    fn run(&self, at: Position, editor: &mut Editor, event: &mut Event, exit: &mut impl Exit) {
        let target = at.target.expect("the position is in a target's pipelines") as usize;
        run_chain(&self.pipelines, at, editor, event, |editor, event| {
            editor.forget_index();
            editor.drop_scratch_fields(event);
            exit(editor, event, target, at.route.map(|route| route as usize));
        });
    }
}

/// Inlined, since most chains are empty.
#[inline(always)]
fn run_chain(
    chain: &[Arc<Pipeline>],
    at: Position,
    editor: &mut Editor,
    event: &mut Event,
    mut next: impl FnMut(&mut Editor, &mut Event),
) {
    if chain.is_empty() { next(editor, event) } else { run_pipelines(chain, at, editor, event, &mut next) }
}

fn run_pipelines(chain: &[Arc<Pipeline>], at: Position, editor: &mut Editor, event: &mut Event, next: Next) {
    if event.edits.is_held {
        return next(editor, event);
    }
    let (pipeline, later) = (&chain[at.pipeline as usize], at.pipeline + 1);
    event.edits.pipeline =
        editor.constant(pipeline.name_place, |editor| Some(editor.add_text(&pipeline.name)));
    if later as usize == chain.len() {
        return run_steps(&pipeline.steps, at, editor, event, next);
    }
    run_steps(&pipeline.steps, at, editor, event, &mut |editor, event| {
        run_pipelines(chain, Position { pipeline: later, step: 0, ..at }, editor, event, next)
    });
}
