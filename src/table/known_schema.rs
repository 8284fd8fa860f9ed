//! A schema as the engine remembers it between runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::mapping::StoredMapping;
use super::schema::{KustoType, Schema};

/// A schema that is kept in the data folder, for the next start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownSchema {
    /// Empty if the table is filled by the service and its columns are not known.
    #[serde(default, skip_serializing_if = "Schema::is_empty")]
    pub schema: Arc<Schema>,
    /// It came from the data, and widens with it.
    pub is_inferred: bool,
    /// The column of an inferred table that holds every event's time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_column: Option<String>,
    /// The table had that column before it had a time column, so a field of its name still fills it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_time_column_older: bool,
    /// Likewise for its text column, which lines in the formats that were once plain text still fill.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_text_column_older: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mapping: Option<StoredMapping>,
}

impl KnownSchema {
    pub fn fixed(schema: Arc<Schema>) -> Self {
        Self {
            schema,
            is_inferred: false,
            time_column: None,
            is_time_column_older: false,
            is_text_column_older: false,
            mapping: None,
        }
    }

    /// The first that is named stays, if the table is inferred and has such a datetime column.
    pub fn keep_time_column(&mut self, name: Option<&str>) {
        let kind = name.and_then(|name| self.schema.position(name)).map(|at| self.schema.columns()[at].kind);
        if self.is_inferred && self.time_column.is_none() && kind == Some(KustoType::Datetime) {
            self.time_column = name.map(str::to_owned);
        }
    }
}
