//! Direct ingestion, its operations, and the policies that bear on it.

use anyhow::Result;
use serde_json::{Value, json};
use uuid::Uuid;

use super::context::Context;
use super::result::Listing;
use crate::local::error::Failure;
use crate::local::ingest;
use crate::local::kql::{Entity, IngestCommand, PolicyCommand, PolicyVerb};
use crate::local::store::Entries;
use crate::table::KustoType;

const EXTENT_COLUMNS: [(&str, KustoType); 4] = [
    ("ExtentId", KustoType::Guid),
    ("ItemLoaded", KustoType::String),
    ("HasErrors", KustoType::Bool),
    ("OperationId", KustoType::Guid),
];
const OPERATION_COLUMNS: [(&str, KustoType); 5] = [
    ("OperationId", KustoType::Guid),
    ("Operation", KustoType::String),
    ("State", KustoType::String),
    ("Status", KustoType::String),
    ("ShouldRetry", KustoType::Bool),
];

impl Context<'_> {
    /// Even with `async` the work is over before the answer.
    pub(super) fn ingest(&self, command: &IngestCommand) -> Result<Listing> {
        let operation = Uuid::now_v7();
        let outcome = match ingest::run_command(self.store, self.signer, self.database, command) {
            Ok(extents) => Ok(extents),
            Err(error) => Err(error.downcast::<Failure>()?),
        };
        let (state, status) = match &outcome {
            Ok(_) => ("Completed", String::new()),
            Err(failure) => ("Failed", format!("{}: {failure}", failure.code.name())),
        };
        let row = json!([operation, "DataIngestPull", state, status, false]);
        self.store.with_ledger(|ledger| ledger.commit(Entries::from([(key(operation), row)]), None))?;
        if command.is_async {
            return Ok(Listing::new(&OPERATION_COLUMNS[..1], vec![json!([operation])]));
        }
        let rows = outcome?.into_iter().map(|(extent, source)| json!([extent, source, false, operation]));
        Ok(Listing::new(&EXTENT_COLUMNS, rows.collect()))
    }

    pub(super) fn operation(&self, id: Uuid) -> Result<Listing> {
        let row = self.store.with_ledger(|ledger| ledger.get(&key(id)))?;
        Ok(Listing::new(&OPERATION_COLUMNS, row.into_iter().collect()))
    }

    /// A database has none.
    pub(super) fn policy(&self, PolicyCommand { entity, kind, verb }: PolicyCommand) -> Result<Listing> {
        let (name, policy) = match entity {
            Entity::Database(name) => (name, None),
            Entity::Table(name) => {
                let mut table = self.store.change_table(self.database, &name, None, |table| {
                    match verb {
                        PolicyVerb::Show => {}
                        PolicyVerb::Delete => drop(table.policies.remove(&kind)),
                        PolicyVerb::Replace(settings) => drop(table.policies.insert(kind.clone(), settings)),
                        PolicyVerb::Merge(settings) => {
                            table.policies.entry(kind.clone()).or_default().extend(settings)
                        }
                    }
                    Ok(())
                })?;
                (name, table.policies.remove(&kind))
            }
        };
        let row = json!([kind, format!("[{name}]"), policy.map_or(Value::Null, Value::Object).to_string()]);
        Ok(Listing::of_text(&["PolicyName", "EntityName", "Policy"], vec![row]))
    }
}

fn key(operation: Uuid) -> String {
    format!("operation/{operation}")
}
