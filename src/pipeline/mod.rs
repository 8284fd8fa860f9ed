//! Pipelines and routes: functions that change an event in place, between its parser and its table. No I/O once
//! they are compiled.

mod compiler;
mod editor;
mod evaluator;
pub mod expr;
mod field_format;
mod field_index;
mod field_name;
mod from_config;
mod functions;
mod letter_masks;
mod mask;
mod nested;
mod program;
mod selector;
mod serialize;

pub use editor::{Cache, Editor};
pub use program::{Entrance, Program};
