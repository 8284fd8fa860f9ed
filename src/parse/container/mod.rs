//! Container logs, in which a runtime wraps each line that an app writes, and splits long ones.
//!
//! As a stream is cut, [`joining`] rewrites CRI and Docker entries alike into one whole record each, behind CRI's
//! prefix. So the app's text is one span of the chunk, which parsers, masks and dead letters treat as any other
//! record. A worker then takes the prefix for the record's envelope.

mod entry;
mod joining;
mod pod;
mod record;

pub(super) use entry::{are_all_partial, detect};
pub(super) use joining::Joiner;
pub(super) use pod::pod_fields;
pub(super) use record::Unwrapper;
pub use record::envelope_before;
