//! The row builder. [`Worker::process`] parses a chunk, runs its pipelines, and places each event in the columns of
//! its table. It does no I/O, so `run` and both previews share it.

mod batch;
mod builder;
mod column_cells;
pub mod held;
mod lost_values;
mod output;
mod overflow;
mod placer;
mod preview;
mod process;
mod row_sources;
mod whole_event;

#[cfg(test)]
mod tests;

pub use output::Output;
pub use preview::Previewer;
pub use process::Worker;
