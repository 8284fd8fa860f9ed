//! The sums of the `aggregate` function. No I/O.
//!
//! A worker adds up a slice's events on its own, and its [`Update`] is stored in the slice's journal frame. The journal
//! merges the updates into the open [`Windows`] in the order of its frames, and does the same after a crash. Closing a
//! window and sending its rows are updates too, so the sums and the rows can never both count an event, or neither.

mod cell;
mod groups;
mod key_set;
mod windows;

pub use cell::{Number, Sample};
pub use groups::Groups;
pub use windows::{Partial, Update, Windows};
