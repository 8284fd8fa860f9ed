//! The data folder: the journal, sealed blobs, the manifest and dead letters. `docs/storage.md` gives the formats.
//!
//! An event is first in a journal frame, then in a sealed blob, and is forgotten only when the manifest records
//! that blob's verdict. Each step is synced before the copy that it replaces is let go. An I/O error leaves the
//! files as a crash would, and the caller must stop: the next start recovers from them.

mod batch;
mod blob;
mod dead;
mod disk;
mod folder;
mod frame;
mod incoming;
mod journal;
mod manifest;
mod position;
mod records;
mod reserve;
mod state;
mod store;
mod sums;
pub mod upkeep;

pub use batch::{Backing, Batch};
pub use blob::{BlobId, BlobInfo, NewBlob, Seal};
pub use dead::{DeadLetters, Shelf};
pub(crate) use disk::if_present;
pub use disk::{Disk, DiskFile};
pub use folder::{Folder, FolderGone};
pub use frame::{Frame, Notes};
pub use incoming::{ArrivedBlob, IncomingBlob};
pub use journal::{Journal, Pin};
pub use position::JournalPosition;
pub use state::{QueuedBlob, Refusal, State};
pub use store::{Change, Committed, Store, Usage};
pub use sums::Sums;
