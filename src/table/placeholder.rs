//! Stand-ins for the columns of a real table that a schema cannot hold, such as `___id` or one of a new type.
//!
//! A placeholder keeps the column's position, which CSV needs. It is never filled, and no command names it. Its own
//! name is a valid one, so a schema that has it is stored and sent to edges like any other.

use super::{Column, KustoType, Schema, check_name};

/// No inferred name has a dot or a dash, so no field can make such a column.
const PREFIX: &str = "adxflow.unfilled-";

impl Column {
    /// The column at `index` of a table on the cluster, or a placeholder for it.
    pub fn on_cluster(index: usize, name: &str, kind: &str) -> Self {
        let placeholder = format!("{PREFIX}{}", index + 1);
        if check_name(name).is_err() || name.starts_with(PREFIX) {
            return Self::new(placeholder, KustoType::String);
        }
        kind.parse().map(|kind| Self::new(name, kind)).unwrap_or_else(|_| {
            // The name is kept, so that nobody tries to add a column that the table has.
            let named = format!("{placeholder}.{name}");
            Self::new(if check_name(&named).is_ok() { named } else { placeholder }, KustoType::String)
        })
    }

    pub fn is_placeholder(&self) -> bool {
        self.name.starts_with(PREFIX)
    }

    /// What the table calls it, as far as that is known.
    pub fn name_on_cluster(&self) -> &str {
        let original = self.name.strip_prefix(PREFIX).and_then(|rest| rest.split_once('.'));
        original.map_or(&self.name, |(_, name)| name)
    }
}

impl Schema {
    /// Whether a column of this name could only be here as a placeholder.
    pub fn cannot_fill(&self, name: &str) -> bool {
        check_name(name).is_err()
            || self.columns().iter().any(|column| column.is_placeholder() && column.name_on_cluster() == name)
    }
}
