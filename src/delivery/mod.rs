//! The life of a blob from sealed to confirmed.
//!
//! An attempt uploads the blob, adds a status row of its own, records `Posting`, posts the queue message and
//! records `Queued`. Only the row's verdict counts as delivery. The row reads `Pending` whether or not the
//! message arrived. So a blob whose post was answered is never sent again for being slow, and one whose post is in
//! doubt only after `resend_after`. If no verdict can come any more, the blob becomes an unconfirmed dead letter.
//!
//! A streamed blob records `Streaming` and makes one request, whose answer is the verdict. One that cannot be
//! streamed takes the way above instead.
//!
//! [`Rules`] decides all of this without I/O, and [`drive`] carries it out.

mod backoff;
mod blob;
mod driver;
mod report;
mod rules;
mod settings;
mod stage;
mod step;

pub(crate) use backoff::Backoff;
pub use blob::{SealedBlob, TableUpkeep, positional_columns};
pub use driver::{Hooks, Transport, drive, send_until_answered};
pub use report::{Fallback, Outcome, Report, Trouble, TroubleKind};
use rules::Rules;
pub use settings::{Settings, Streaming};
pub use stage::{Attempt, Attempts, Stage};
pub use step::{Action, Event, Step};
