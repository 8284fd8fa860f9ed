//! XML: elements one a line, spread over lines, or under a document's root, and Windows events in it.
//!
//! quick-xml finds the ends of tags and reads attributes. Its `Reader` is not used, since it allocates for each record
//! and cannot go on after a broken one. A DTD is never read, so no entity but XML's own is expanded.

mod detect;
mod extent;
mod fields;
mod records;
mod root;
mod tags;
mod text;
mod tree;
mod windows;

pub(super) use detect::may_start;
pub use detect::{is_meant, starts_stream};
pub(super) use extent::OversizedEnd;
pub(super) use records::{Records, Role, is_closed, is_cut_off, is_series, last_boundary};
pub use tags::{CDATA_END, CDATA_START, trim_end};
pub use text::{decode, read_reference};
pub use tree::{Malformed, Problem, Tree};
