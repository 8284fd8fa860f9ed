//! The actors and their wiring.
//!
//! All actors share one arbiter, and none of them blocks it: parsing, encoding and disk work run on the [`Host`].
//! Data moves one way, so a stage waits only on later ones. An actor knows the mailboxes that it sends to, and
//! nothing else of the others.

mod backlog;
mod backlog_tracker;
mod batcher;
mod counting;
mod discovery;
mod disk_budget;
mod host;
mod job;
mod journal;
mod machine;
mod messages;
mod parser;
mod planner;
mod purpose;
mod queue_writer;
mod readiness;
mod reload;
mod reread;
mod router;
mod row_group;
mod salvage;
mod sealing;
mod sizes;
mod snapshot;
mod target_blobs;
mod uploader;
mod windows;
mod wiring;
mod worker_pool;

pub use backlog::{Backlog, Patience, TableBacklog, Waiting};
pub use host::{Host, Work, WorkerJob};
pub use machine::Machine;
pub use purpose::{Purpose, Risks};
pub use readiness::Unready;
pub use snapshot::{Snapshot, Space, View};
pub use wiring::Engine;
