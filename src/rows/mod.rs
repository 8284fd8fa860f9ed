//! The row builder. [`Worker::process`] transforms a chunk's records into events, and places each in the columns of
//! its table. It does no I/O, so `run` and both previews share it.

mod batch;
mod builder;
mod builder_pool;
mod column_cells;
mod datetimes;
mod event_text;
mod inferred;
mod lost_values;
mod output;
mod overflow;
pub mod pending;
mod placer;
mod preview;
mod repaired;
mod row_sources;
mod scale;
mod slice;
mod table_choice;
mod transform;
mod walker;
mod weight;
mod whole_event;
mod window;
mod worker;

#[cfg(test)]
mod tests;

pub use output::Output;
pub use preview::Previewer;
pub use slice::Slicer;
pub use worker::{Setback, Unplaced, Worker};
