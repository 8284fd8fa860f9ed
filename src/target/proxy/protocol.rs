//! What an edge and its proxy say to each other. `docs/proxy.md` describes it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::plan::{Catalog, TargetPlan};
use crate::table::Schema;

pub const TABLES_PATH: &str = "/v1/tables";
pub const OFFERS_PATH: &str = "/v1/offers";
pub const BLOBS_PATH: &str = "/v1/blobs";
/// The answer to a blob whose size or checksum is wrong.
pub const DAMAGED: u16 = 422;

/// A cluster and a database, as a target names them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Database {
    pub endpoint: String,
    pub database: String,
}

/// What the proxy says of the target that takes a sender's blobs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub place: Database,
    pub tables: Catalog,
    pub creates_tables: bool,
}

impl Listing {
    /// The tables that `plan` may send to: those that exist, and those of its own that the proxy will create.
    pub fn catalog(mut self, plan: &TargetPlan) -> Catalog {
        for (name, table) in plan.tables.iter().filter(|_| self.creates_tables) {
            if let Some(declared) = table.declared() {
                self.tables.entry(name.clone()).or_insert_with(|| Schema::clone(declared));
            }
        }
        self.tables
    }
}

/// Describes a blob.
#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    pub id: Uuid,
    pub place: Database,
    pub table: String,
    pub schema: Arc<Schema>,
    pub format: String,
    pub extension: String,
    pub rows: u64,
    pub raw_bytes: u64,
    pub bytes: u64,
    pub crc32: u32,
    pub flush_immediately: bool,
}

/// Names the blob, so that no other server's 200 can pass for the proxy's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub id: Uuid,
}
