//! The bulk loader: sends files as they are, and remembers what it has sent.
//!
//! A load first [surveys](survey) its source, so that whatever is wrong is known before anything is sent. The jobs
//! then go round in sweeps. A sweep takes each job as far as it can go without waiting for the service to batch it,
//! and leaves the unsettled ones for the next. Jobs wait in a file, so memory does not grow with their number.

mod direct;
mod file;
mod format;
mod job;
mod pace;
mod progress;
mod queued;
mod record;
mod report;
mod sender;
mod source;
mod split;
mod spool;
mod survey;
mod sweep;
mod upload;

pub use format::Format;
pub use job::Job;
pub use record::{Record, RecordName};
pub use report::{Fault, Report};
pub use sender::Batching;
pub use sender::{Sender, Sending};
pub use source::{Origin, Source};
pub use survey::{Selection, Survey};
