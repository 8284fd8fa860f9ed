//! Where rows are going. Stored data names its destination in full, so no change of config can misdirect it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TargetId {
    pub name: String,
    /// A cluster's URL, `local`, or an output folder.
    pub endpoint: String,
    pub database: String,
}

impl TargetId {
    pub fn is_same_place(&self, other: &TargetId) -> bool {
        self.endpoint == other.endpoint && self.database == other.database
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Destination {
    pub target: Arc<TargetId>,
    /// `None` for pending events, which wait until their table's schema is known.
    pub table: Option<String>,
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.target.database, self.table.as_deref().unwrap_or("(waiting for a schema)"))
    }
}
