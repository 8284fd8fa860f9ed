//! Pipelines and routes: functions that change an event in place, between its parser and its table. No I/O once
//! they are compiled.

mod aggregation;
mod allowance;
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
mod origin_fields;
mod passed;
mod position;
mod products;
mod program;
mod routine;
mod selector;
mod serialize;
mod slice_sums;
mod state;
mod stateful;
mod step;
mod step_builder;
mod wildcards;

pub use allowance::OVERSPENT;
pub use editor::{Cache, Editor};
pub use field_format::TableFormat;
pub use field_name::with_dots;
pub use products::Products;
pub use program::{Entrance, Program};
pub use state::{States, Turn};
