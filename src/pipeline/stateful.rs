//! Runs the functions that have state. An event that reaches one pauses there. When all of a chunk's records have been
//! read, the function decides about the paused events in their order, and those that it keeps go on.

use std::sync::Arc;

use super::editor::{Cache, Editor};
use super::position::{Paused, Position};
use super::program::{Action, Chain, Exit, Program, StatefulStep};
use super::state::{StateKey, States, Turn};
use crate::event::Event;
use crate::flow::{Chunk, NewHeader, SourceRules, Treatment};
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
                let Action::Sample { function, filter } = &step.action else { continue };
                let is_taken = |key: &StateKey| {
                    self.stateful.iter().any(|other| other.key == *key && other.source.as_deref() == source)
                };
                let key = |twin: u32| -> StateKey {
                    serde_json::json!([scope, pipeline.name, filter, function.fingerprint, twin])
                        .to_string()
                        .into()
                };
                let key = (0..).map(key).find(|key| !is_taken(key)).expect("there are few functions");
                self.stateful.push(StatefulStep {
                    key,
                    source: source.map(str::to_owned),
                    at: Position { pipeline: pipeline_index, step: step_index, ..start },
                    function: Arc::clone(function),
                });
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

    pub fn has_state_for(&self, rules: &SourceRules) -> bool {
        self.stateful_steps(rules).next().is_some()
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
        let (entrance, mut event) = (self.entrance(&chunk.rules.name), Event::default());
        for StatefulStep { key, at, function, .. } in self.stateful_steps(&chunk.rules) {
            let mut kept = cache.paused.in_order(|paused| paused.at.function() == *at);
            let is_replayed =
                |part: usize| chunk.parts[part].origin.provenance.passed.contains(&function.fingerprint);
            let start = |(number, _): &(usize, Paused)| cache.paused.record_start(*number);
            turn.sift(key, &mut kept, start, |(_, paused), state| {
                is_replayed(paused.part) || function.keeps(state)
            });
            for of_one_part in kept.chunk_by(|(_, a), (_, b)| a.part == b.part) {
                let part = of_one_part[0].1.part;
                let mut editor = Editor::new(chunk, part, reader, cache);
                for (number, paused) in of_one_part {
                    editor.cache.paused.load(*number, &mut event);
                    editor.return_to(&event, new_headers);
                    function.mark(&mut editor, &mut event);
                    self.resume(
                        entrance,
                        paused.at,
                        chunk.parts[part].targets,
                        &mut editor,
                        &mut event,
                        exit,
                    );
                    if editor.is_overweight() {
                        editor.cache.weight_limit = 0;
                        return;
                    }
                }
            }
        }
    }
}
