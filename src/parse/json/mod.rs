//! JSON: lines, an array, a wrapper, or objects back to back, pretty-printed or not.
//!
//! The scanner checks the whole grammar and cuts every value from the untouched source, so number text stays
//! exact and nested values are copied rather than rebuilt. The text must already be valid UTF-8.

mod cursor;
mod framing;
mod members;
mod records;
mod recovery;
mod scanner;
mod string;
mod syntax;
mod value;
mod wrapper;

#[cfg(test)]
mod tests;

pub use cursor::Cursor;
pub use framing::{Boundary, detach_late_keys, is_cut_off, is_series, last_boundary};
pub use records::{Record, Records};
pub use recovery::BadRecordEnd;
pub(super) use recovery::indent_before;
pub use scanner::Scanner;
pub use syntax::{Malformed, Problem};
pub use wrapper::{may_open_wrapper, opens_wrapper};
