//! The life of a blob from sealed to confirmed.
//!
//! An attempt uploads the blob, adds a status row of its own, records `Posting`, posts the queue message and
//! records `Queued`. Only the row's verdict counts as delivery. The row reads `Pending` whether or not the
//! message arrived, so a blob whose message may have arrived is not sent again until `resend_after` has passed.
//!
//! A streamed blob records `Streaming` and makes one request, whose answer is the verdict. One that cannot be
//! streamed takes the way above instead.
//!
//! [`Rules`] decides all of this without I/O, and [`Courier`] carries it out.

mod backoff;
mod courier;
mod folder;
pub mod forward;
mod parcel;
mod report;
mod rules;
mod settings;
mod step;
mod tables;
mod trip;

pub(crate) use backoff::Backoff;
pub use courier::{Courier, Hooks, Target};
pub use parcel::{Parcel, Stage, TableUpkeep};
pub use report::{Fallback, Outcome, Report, Trouble, TroubleKind};
pub use rules::Rules;
pub use settings::{Settings, Streaming};
pub use step::{Action, Event, Step};
pub use tables::check_fit;
