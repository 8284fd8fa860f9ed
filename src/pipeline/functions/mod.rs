//! The functions of a pipeline, one a file. Each is compiled once from its config and shared by the workers.

pub mod eval;
mod grok;
pub mod lookup;
pub mod numerify;
pub mod parser;
pub mod regex_extract;
pub mod rename;
pub mod sampling;
pub mod timestamp;
pub mod unroll;

use super::editor::Editor;
use crate::event::Event;

/// A function that changes an event and lets it go on.
pub trait Function: Send + Sync {
    fn apply(&self, editor: &mut Editor, event: &mut Event);
}

/// The rest of an event's way.
pub type Next<'a> = &'a mut dyn FnMut(&mut Editor, &mut Event);
