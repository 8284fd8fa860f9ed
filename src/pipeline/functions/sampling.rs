//! The `sampling` and `dynamic_sampling` functions: keep the first of every so many events, and say in it how many it
//! stands for.

use std::num::NonZeroU64;

use anyhow::Result;

use super::Thinner;
use super::keyed::{Keyed, set_count};
use crate::config::{self, SamplingMode};
use crate::event::Event;
use crate::flow::Fingerprint;
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::field_name::Name;
use crate::pipeline::state::{Decision, Key, State};

pub struct Sampling {
    fingerprint: Fingerprint,
    rate: Rate,
    field: Name,
}

enum Rate {
    Fixed(NonZeroU64),
    /// Each key's rate follows from the number of its events in the period before.
    Dynamic {
        keyed: Box<Keyed>,
        mode: SamplingMode,
        min_events: u64,
        max_rate: NonZeroU64,
    },
}

impl Sampling {
    pub fn new(compiler: &mut Compiler, rate: NonZeroU64) -> Self {
        let fingerprint = Fingerprint::of(&serde_json::json!(["sampling", rate]));
        Self { fingerprint, rate: Rate::Fixed(rate), field: compiler.name("sampled") }
    }

    pub fn dynamic(compiler: &mut Compiler, settings: &config::DynamicSampling) -> Result<Self> {
        let &config::DynamicSampling { ref key, mode, period, min_events, max_rate } = settings;
        Ok(Self {
            fingerprint: Fingerprint::of(&serde_json::json!(["dynamic_sampling", settings])),
            rate: Rate::Dynamic {
                keyed: Box::new(Keyed::new(compiler, key, period)?),
                mode,
                min_events,
                max_rate,
            },
            field: compiler.name("sampled"),
        })
    }
}

impl Thinner for Sampling {
    fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    fn key(&self, editor: &mut Editor, event: &Event) -> Option<Key> {
        let Rate::Dynamic { keyed, .. } = &self.rate else { return Some(Key::default()) };
        Some(Key { hash: keyed.hash(editor, event).unwrap_or_default(), time: editor.time(event) })
    }

    fn decide(&self, key: Key, state: &mut State) -> Option<Decision> {
        let (events, rate) = match &self.rate {
            Rate::Fixed(rate) => (&mut state.events, rate.get()),
            Rate::Dynamic { keyed, mode, min_events, max_rate } => {
                let counter = keyed.counter(key, 1, state);
                if key.time >= counter.end {
                    let was_busy = counter.events > *min_events && key.time - counter.end < keyed.period;
                    let rate = match mode {
                        _ if !was_busy => 1.0,
                        SamplingMode::Log => (counter.events as f64).ln(),
                        SamplingMode::Sqrt => (counter.events as f64).sqrt(),
                    };
                    *counter = keyed.period_from(key.time, (rate.ceil() as u64).clamp(1, max_rate.get()));
                }
                (&mut counter.events, counter.allowance)
            }
        };
        *events += 1;
        (*events - 1).is_multiple_of(rate).then_some(Decision { count: rate, is_repeat: false })
    }

    fn mark(&self, editor: &mut Editor, event: &mut Event, decision: Decision) {
        let rate = if let Rate::Fixed(rate) = self.rate { rate.get() } else { decision.count };
        set_count(editor, event, self.field, rate);
    }
}
