//! A schema as the engine remembers it between runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::mapping::StoredMapping;
use super::schema::Schema;

/// A schema that is kept in the data folder, for the next start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownSchema {
    /// Empty if the table is filled by the service and its columns are not known.
    #[serde(default, skip_serializing_if = "Schema::is_empty")]
    pub schema: Arc<Schema>,
    /// It came from the data, and widens with it.
    pub is_inferred: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mapping: Option<StoredMapping>,
}

impl KnownSchema {
    pub fn fixed(schema: Arc<Schema>) -> Self {
        Self { schema, is_inferred: false, mapping: None }
    }
}
