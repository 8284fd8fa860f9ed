//! The fast path, which fills pages straight from Arrow's buffers. It writes only the default layout: version 1 data
//! pages in plain or dictionary encoding, with times in microseconds and no statistics.

mod column;
mod dictionary;
mod draft;
mod hybrid;
mod page;
mod plain;

pub use draft::Draft;
