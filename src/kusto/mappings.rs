//! The ingestion mappings that a cluster holds for a table.

use super::result::{malformed, text};
use super::schemas::check_names;
use super::{Client, Error, ResultTable, Role};
use crate::table::mapping::{MappingKind, StoredMapping};
use crate::table::quote_name;

impl Client {
    /// Less any of a kind that is not known here.
    pub async fn table_mappings(&self, database: &str, table: &str) -> Result<Vec<StoredMapping>, Error> {
        check_names([database, table])?;
        let command = format!(".show table {} ingestion mappings", quote_name(table));
        self.execute(database, &command).await.and_then(|listing| parse(&listing)).map_err(|error| {
            error.with_grant(Role::Monitor, database).during(format!("reading the mappings of {table}"))
        })
    }
}

fn parse(listing: &ResultTable) -> Result<Vec<StoredMapping>, Error> {
    let [Some(name), Some(kind), Some(mapping)] =
        ["Name", "Kind", "Mapping"].map(|name| listing.position(name))
    else {
        return Err(malformed("it lists no mappings"));
    };
    let mut mappings = Vec::new();
    for row in &listing.rows {
        if let Some(kind) = MappingKind::named(&text(&row[kind])?) {
            mappings.push(StoredMapping { name: text(&row[name])?, kind, text: text(&row[mapping])? });
        }
    }
    Ok(mappings)
}
