//! The functions of a pipeline, one a file. Each is compiled once from its config and shared by the workers.

pub mod aggregate;
pub mod code;
pub mod eval;
pub mod flatten;
pub mod geoip;
mod grok;
mod keyed;
pub mod lookup;
mod naming;
pub mod numerify;
pub mod parser;
pub mod regex_extract;
pub mod rename;
pub mod rename_all;
pub mod sampling;
pub mod suppress;
pub mod timestamp;
pub mod unroll;

use super::editor::Editor;
use super::state::{Decision, Key, State};
use crate::event::Event;
use crate::flow::Fingerprint;

/// A function that changes an event and lets it go on.
pub trait Function: Send + Sync {
    fn apply(&self, editor: &mut Editor, event: &mut Event);
}

/// A function that lets some events by, and chooses them by those that came before.
pub trait Thinner: Send + Sync {
    fn fingerprint(&self) -> Fingerprint;
    /// Any worker works this out at any time. With `None` the event goes on at once.
    fn key(&self, editor: &mut Editor, event: &Event) -> Option<Key>;
    /// It gets the events one at a time and in order. `None` drops this one.
    fn decide(&self, key: Key, state: &mut State) -> Option<Decision>;
    fn mark(&self, editor: &mut Editor, event: &mut Event, decision: Decision);
}

/// The rest of an event's way.
pub type Next<'a> = &'a mut dyn FnMut(&mut Editor, &mut Event);
