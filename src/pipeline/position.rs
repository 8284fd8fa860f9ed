//! How far an event has come through a program, so that it can pause at a stateful function and go on from there.

use super::state::Key;

/// The default is the start of the source's pipelines.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Position {
    /// The route that has taken the event.
    pub route: Option<u32>,
    /// Set once it is in a target's pipelines.
    pub target: Option<u32>,
    /// Its place in that chain of pipelines, and in that pipeline.
    pub pipeline: u32,
    pub step: u32,
}

impl Position {
    /// The same for every event at one function, whichever route has brought it to a target.
    pub fn function(self) -> Self {
        Self { route: self.route.filter(|_| self.target.is_none()), ..self }
    }
}

/// An event that waits at a stateful function for its chunk's turn.
#[derive(Clone, Copy)]
pub(super) struct Paused {
    pub at: Position,
    pub part: usize,
    pub key: Key,
}
