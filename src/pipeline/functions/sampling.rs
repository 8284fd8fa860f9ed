//! The `sampling` function: keeps exactly one event in `rate`, however many workers there are.

use std::num::NonZeroU64;

use crate::event::{Event, Kind};
use crate::flow::Fingerprint;
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::field_name::Name;
use crate::pipeline::state::State;

pub struct Sampling {
    pub fingerprint: Fingerprint,
    rate: NonZeroU64,
    field: Name,
}

impl Sampling {
    pub fn new(compiler: &mut Compiler, rate: NonZeroU64) -> Self {
        let fingerprint = Fingerprint::of(&serde_json::json!(["sampling", rate]));
        Self { fingerprint, rate, field: compiler.name("sampled") }
    }

    /// Decides about the next event.
    pub fn keeps(&self, state: &mut State) -> bool {
        state.events += 1;
        (state.events - 1).is_multiple_of(self.rate.get())
    }

    /// Says in an event that is kept how many it stands for.
    pub fn mark(&self, editor: &mut Editor, event: &mut Event) {
        let rate = editor.add(Kind::Number, itoa::Buffer::new().format(self.rate.get()).as_bytes());
        editor.set(event, self.field, Some(rate));
        editor.note_passed(event, self.fingerprint);
    }
}
