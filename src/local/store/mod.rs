//! The cluster's folder, shared by every process that opens it.
//!
//! ```text
//! <database>/<table>/_table.json   columns, mappings and policies
//! <database>/<table>/*.parquet     one file an ingestion, never changed
//! __cluster.json                   format version and signing key; also the lock
//! __ledger.jsonl                   status rows, status messages, failures and tags
//! __staging/                       uploaded blobs and files being written
//! ```
//!
//! No Kusto name starts with `__`, so a database cannot collide with the rest. The disk is the only truth:
//! every change is made under the lock and becomes visible by a rename.

mod folder;
mod ledger;
mod staging;
mod tables;
mod versioned;

pub use self::folder::Store;
pub use self::ledger::{Entries, Ledger};
pub use self::staging::{BlockError, StagedFile, Staging};
pub use self::tables::{StoredMapping, Table};
