//! Where each `aggregate` stands in the program. That gives a slice's sums the series that they are stored under, and
//! the rows of a closed window the place from which they go on.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::editor::{Cache, Editor};
use super::position::Position;
use super::program::{AggregateStep, Chain, Entrance, Program, Reentry};
use super::state::States;
use super::step::Action;
use crate::aggregate::{Partial, Update, Windows};
use crate::flow::{Chunk, Fingerprint, Series, SourceRules, TableAccess, TargetSet};

impl Program {
    pub fn entrance(&self, rules: &SourceRules) -> Entrance<'_> {
        let chain = self.sources.get(&rules.name).map_or(&[][..], Vec::as_slice);
        Entrance { chain, reentry: rules.closed_rows.as_ref().map(|rows| self.reentry(&rows.series)) }
    }

    /// If its targets have gone, all stand in.
    fn reentry(&self, series: &Series) -> Reentry {
        let names = [series.function, series.pipeline];
        let after = self.find_aggregate(&names, |step| step.source == series.source);
        let place = |name| self.target_names.iter().position(|own| own == name);
        let targets: TargetSet = series.targets.iter().filter_map(place).collect();
        Reentry {
            after,
            is_routed: series.source.is_none(),
            targets: if targets.is_empty() { TargetSet::ALL } else { targets },
        }
    }

    /// The dead letter of a window's row names its `aggregate` among what it has passed, and goes on from there.
    #[inline]
    pub(super) fn replayed_row(&self, editor: &Editor, targets: TargetSet) -> Option<Reentry> {
        if editor.passed.is_empty() {
            return None;
        }
        let is_met =
            |step: &AggregateStep| step.source.as_ref().is_none_or(|own| *own == editor.chunk.rules.name);
        let after = Some(self.find_aggregate(editor.passed, is_met)?);
        Some(Reentry { after, is_routed: false, targets })
    }

    /// The one whose key is among `names`. If it has changed, its pipeline's first stands in.
    fn find_aggregate(
        &self,
        names: &[Fingerprint],
        is_met: impl Fn(&AggregateStep) -> bool,
    ) -> Option<usize> {
        let find = |name: fn(&AggregateStep) -> Fingerprint| {
            self.aggregates.iter().position(|step| is_met(step) && names.contains(&name(step)))
        };
        find(|step| step.key).or_else(|| find(|step| step.pipeline))
    }

    /// The slice's sums, and how many of its records have ended in them.
    pub fn take_sums(&self, chunk: &Chunk, cache: &mut Cache) -> (Vec<Partial>, u64) {
        let sums = std::mem::take(&mut cache.sums);
        let (mut bound, mut partials) = (Vec::new(), Vec::new());
        for ((at, part, start), groups) in sums.windows {
            let place = bound.iter().position(|own| *own == (at, part)).unwrap_or_else(|| {
                bound.push((at, part));
                partials
                    .push(Partial { series: Arc::new(self.series(at, chunk, part)), windows: Vec::new() });
                partials.len() - 1
            });
            partials[place].windows.push((start, groups));
        }
        (partials, sums.records)
    }

    fn series(&self, at: Position, chunk: &Chunk, part: usize) -> Series {
        let is_it = |step: &&AggregateStep| {
            step.at == at.function() && step.source.as_ref().is_none_or(|own| *own == chunk.rules.name)
        };
        let step = self.aggregates.iter().find(is_it).expect("each is listed");
        let (part, route) = (&chunk.parts[part], at.route.map(|route| &self.routes[route as usize]));
        let earlier = chunk.rules.closed_rows.as_ref().map(|rows| self.reentry(&rows.series).targets);
        let limits = [
            earlier,
            route.map(|route| route.targets),
            at.target.map(|own| TargetSet::from_iter([own as usize])),
        ];
        let targets = limits.into_iter().flatten().fold(part.targets, TargetSet::and);
        let names = self.target_names.iter().enumerate().filter(|(target, _)| targets.contains(*target));
        let (table, access) = match route.and_then(|route| route.table.clone()) {
            Some(table) => (Some(table), TableAccess::Any),
            None => (part.origin.table.clone(), part.origin.access.clone()),
        };
        Series {
            function: step.key,
            pipeline: step.pipeline,
            source: step.source.clone(),
            targets: names.map(|(_, name)| name.clone()).collect(),
            table,
            access,
            created_at: part.origin.created_at,
            window: step.function.window,
            values: step.function.measures.iter().map(|own| (own.name.clone(), own.statistic)).collect(),
            keeps_nesting: step.function.keeps_nesting,
        }
    }

    /// The update that closes the windows that are silent, or whose function has changed. Once the input is over the
    /// others close too, a function at a time, since the rows of one may feed the next.
    pub fn closing(&self, windows: &Windows, is_input_over: bool) -> Update {
        let rank = |series: &Series| {
            self.aggregates
                .iter()
                .position(|step| step.key == series.function && step.source == series.source)
        };
        let is_next_due = is_input_over && windows.closed_bytes() == 0;
        let next = windows.open_series().map(|series| rank(series)).min().filter(|_| is_next_due);
        windows.closing(|series| rank(series) <= next.flatten())
    }

    /// For a run with no journal: the next rows of the windows in `states` that have closed.
    pub fn closed_rows(&self, states: &mut States, is_input_over: bool) -> Option<Chunk> {
        if is_input_over {
            states.add_sums(&mut self.closing(&states.windows, true));
        }
        states.windows.issue()
    }

    /// A window's rows are of no product, so such a route would have no table for them.
    pub(super) fn check_that_no_aggregate_follows_tables(&self) -> Result<()> {
        for (place, route) in (0..).zip(&self.routes).filter(|(_, route)| route.tables.is_some()) {
            let follows = |AggregateStep { at, .. }: &AggregateStep| {
                at.route == Some(place)
                    || at.target.is_some_and(|target| route.targets.contains(target as usize))
            };
            ensure!(
                !self.aggregates.iter().any(follows),
                "route {} has `tables`, which cannot take the rows of the `aggregate` that follows: give that a \
                 route with a `table`",
                place + 1
            );
        }
        Ok(())
    }

    /// The sums are stored as the function saw them, so a later mask would come too late.
    pub(super) fn check_that_no_mask_follows_an_aggregate(&self) -> Result<()> {
        for AggregateStep { at, source, .. } in &self.aggregates {
            let route = at.route.map(|route| &self.routes[route as usize]);
            let own: &Chain = match (at.target, route, source) {
                (Some(target), ..) => &self.targets[target as usize].pipelines,
                (_, Some(route), _) => &route.pipelines,
                (.., source) => &self.sources[source.as_ref().expect("it is in some chain")],
            };
            let routes = self.routes.iter().filter(|_| source.is_some()).map(|route| &route.pipelines);
            let is_later =
                |target| at.target.is_none() && route.is_none_or(|own| own.targets.contains(target));
            let targets = self.targets.iter().enumerate().filter(|(target, _)| is_later(*target));
            let chains = routes.chain(targets.map(|(_, ending)| &ending.pipelines));
            let mut later = own[at.pipeline as usize + 1..].iter().chain(chains.flatten());
            let pipeline = &own[at.pipeline as usize];
            let step = &pipeline.steps[at.step as usize];
            let is_in_its_own = (step.following as usize) < pipeline.steps.len()
                && matches!(step.action, Action::Aggregate { masks_before, .. } if masks_before < pipeline.masks.end);
            if let Some(masking) =
                is_in_its_own.then_some(pipeline).or(later.find(|own| !own.masks.is_empty()))
            {
                bail!(
                    "a `mask` in pipeline `{}` comes after the `aggregate` in pipeline `{}`, whose sums would lie on \
                     the disk unmasked: put the mask first",
                    masking.name,
                    pipeline.name
                );
            }
        }
        Ok(())
    }
}
