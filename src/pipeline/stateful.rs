//! Runs the functions that have state. An event that reaches one pauses there. When all of a chunk's records have been
//! read, the function decides about the paused events in their order, and those that it keeps go on.

use serde_json::json;

use super::editor::{Cache, Editor};
use super::position::{Paused, Position};
use super::program::{AggregateStep, Chain, Exit, Program, StatefulStep};
use super::state::{Decision, StateKey, States, Turn};
use super::step::Action;
use crate::event::Event;
use crate::flow::{Chunk, Fingerprint, NewHeader, SourceRules, Treatment};
use crate::parse::Reader;

impl Program {
    /// Notes the stateful functions of a chain that starts at `start`. Chains with the same `scope` share their state.
    pub(super) fn find_stateful(
        &mut self,
        chain: &Chain,
        start: Position,
        source: Option<&str>,
        scope: &str,
    ) {
        for (pipeline_index, pipeline) in (0..).zip(chain) {
            for (step_index, step) in (0..).zip(&pipeline.steps) {
                let at = Position { pipeline: pipeline_index, step: step_index, ..start };
                let (name, source) = (&pipeline.name, source.map(str::to_owned));
                let stateful = self.stateful.iter().map(|other| (other.key, &other.source));
                let taken = stateful.chain(self.aggregates.iter().map(|other| (other.key, &other.source)));
                let key = |filter: &Option<String>, function: Fingerprint| {
                    let keys =
                        (0..).map(|twin: u32| Fingerprint::of(&json!([scope, name, filter, function, twin])));
                    let is_free = |key: &StateKey| !taken.clone().any(|other| other == (*key, &source));
                    keys.into_iter().find(is_free).expect("there are few functions")
                };
                match &step.action {
                    Action::Thin { function, filter } => {
                        let (key, function) = (key(filter, function.fingerprint()), function.clone());
                        self.stateful.push(StatefulStep { key, source, at, function });
                    }
                    Action::Aggregate { function, filter, .. } => {
                        let (key, function) = (key(filter, function.fingerprint), function.clone());
                        let pipeline = Fingerprint::of(&json!([scope, name]));
                        self.aggregates.push(AggregateStep { key, pipeline, source, at, function });
                    }
                    _ => {}
                }
            }
        }
    }

    /// Those that a source's events may meet, in the order in which they would.
    fn stateful_steps<'a>(&'a self, rules: &'a SourceRules) -> impl Iterator<Item = &'a StatefulStep> {
        let runs = !matches!(rules.treatment, Treatment::Placing { .. }) && !rules.name.is_empty();
        let is_met =
            move |step: &&StatefulStep| runs && step.source.as_ref().is_none_or(|own| *own == rules.name);
        self.stateful.iter().filter(is_met)
    }

    pub fn count_stateful(&self, rules: &SourceRules) -> usize {
        self.stateful_steps(rules).count()
    }

    /// Lines up a chunk that has been accepted. The state of a function that this program lacks is forgotten.
    pub fn take_turn(&self, states: &mut States, rules: &SourceRules) -> Turn {
        states.retain(|key| self.stateful.iter().any(|step| step.key == *key));
        states.turn(self.stateful_steps(rules).map(|step| &step.key))
    }

    /// Takes the events that [`Program::run`] has left paused to the end of their way.
    pub fn resume_paused(
        &self,
        chunk: &Chunk,
        new_headers: &[NewHeader],
        turn: &mut Turn,
        reader: &mut Reader,
        cache: &mut Cache,
        exit: &mut impl Exit,
    ) {
        let (entrance, mut event) = (self.entrance(&chunk.rules), Event::default());
        for StatefulStep { key, at, function, .. } in self.stateful_steps(&chunk.rules) {
            let paused = cache.paused.in_order(|paused| paused.at.function() == *at);
            let fingerprint = function.fingerprint();
            let is_replayed = |part: usize| chunk.parts[part].origin.provenance.passed.contains(&fingerprint);
            let start = |(number, _): &(usize, Paused)| cache.paused.record_start(*number);
            let kept = turn.sift(key, paused, start, |(_, paused), state| {
                if is_replayed(paused.part) {
                    Some(Decision::default())
                } else {
                    function.decide(paused.key, state)
                }
            });
            for of_one_part in kept.chunk_by(|((_, a), _), ((_, b), _)| a.part == b.part) {
                let ((_, Paused { part, .. }), _) = of_one_part[0];
                let targets = entrance.reentry.map_or(chunk.parts[part].targets, |reentry| reentry.targets);
                let mut editor = Editor::new(chunk, part, reader, cache);
                for ((number, paused), decision) in of_one_part {
                    editor.cache.paused.load(*number, &mut event);
                    editor.return_to(&event, new_headers);
                    function.mark(&mut editor, &mut event, *decision);
                    editor.note_passed(&mut event, fingerprint);
                    self.resume(entrance, paused.at, targets, &mut editor, &mut event, exit);
                    if editor.is_overweight() {
                        editor.cache.weight_limit = 0;
                        return;
                    }
                }
            }
        }
    }
}
