//! Streaming policies and failures.

use anyhow::{Result, bail};
use serde_json::json;

use super::context::Context;
use super::result::Listing;
use crate::local::error::RequestError;
use crate::local::kql::{Entity, StreamingCommand, StreamingVerb};
use crate::local::status::STREAM_FAILURE_PREFIX;
use crate::table::KustoType;

const FAILURE_COLUMNS: [(&str, KustoType); 11] = [
    ("Database", KustoType::String),
    ("Table", KustoType::String),
    ("Principal", KustoType::String),
    ("RootActivityId", KustoType::Guid),
    ("IngestionProperties", KustoType::Dynamic),
    ("Count", KustoType::Long),
    ("FirstFailureOn", KustoType::Datetime),
    ("LastFailureOn", KustoType::Datetime),
    ("FailureKind", KustoType::String),
    ("ErrorCode", KustoType::String),
    ("Details", KustoType::String),
];

impl Context<'_> {
    pub(super) fn streaming_failures(&self) -> Result<Listing> {
        self.failures(STREAM_FAILURE_PREFIX, &FAILURE_COLUMNS)
    }

    pub(super) fn streaming(&self, StreamingCommand { entity, verb }: StreamingCommand) -> Result<Listing> {
        Ok(match (entity, verb) {
            // Nothing is cached here.
            (_, StreamingVerb::ClearCache) => {
                Listing::of_text(&["NodeId", "Status"], vec![json!(["local", "Succeeded"])])
            }
            (Entity::Database(_), StreamingVerb::SetPolicy(None | Some(false))) => {
                bail!(RequestError::NotSupported(
                    "turning streaming off for a database is not supported here: disable it for a table"
                        .into()
                ))
            }
            (Entity::Database(name), _) => policy(&format!("[{name}]"), "Database", Some(true)),
            (Entity::Table(name), verb) => {
                let table = self.store.change_table(self.database, &name, None, |table| {
                    if let StreamingVerb::SetPolicy(is_enabled) = verb {
                        table.is_streaming_enabled = is_enabled;
                    }
                    Ok(())
                })?;
                policy(&format!("[{}].[{name}]", self.database), "Table", table.is_streaming_enabled)
            }
        })
    }
}

fn policy(entity: &str, kind: &str, is_enabled: Option<bool>) -> Listing {
    let policy =
        json!(is_enabled.map(|is_enabled| json!({"IsEnabled": is_enabled, "HintAllocatedRate": null})));
    let row = json!(["StreamingIngestionPolicy", entity, policy.to_string(), "", kind]);
    Listing::of_text(&["PolicyName", "EntityName", "Policy", "ChildEntities", "EntityType"], vec![row])
}
