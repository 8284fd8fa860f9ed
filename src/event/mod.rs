//! The event: a reused list of fields, whose values are spans of a chunk. Nothing here allocates for each event.
//!
//! An event is a tree. A nested value stays one span until something asks for its members, and is that span until
//! a function changes something in it.

mod edited;
mod json;
mod list;
mod names;
mod record;
mod repeats;
mod scratch;
mod store;
mod text;
mod time_names;
mod value;

pub use json::{append_short, close_json, minify_json, write_json_string};
pub(crate) use json::{json_plain_len, json_specials, padded};
pub use list::EventList;
pub use names::{BySlot, Names, Slot, WellKnown};
pub use record::{Datatype, Edits, Event, Hints, ProductMark, Wording};
pub use repeats::{Repeats, split_repeat};
pub use scratch::Scratch;
pub use store::Store;
pub use text::Text;
pub use time_names::TimeName;
pub use value::{Field, Kind, Value, sift_fields};
