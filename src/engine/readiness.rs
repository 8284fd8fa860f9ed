//! What a target's answer about its tables means for its plan, and whether a run can start with it.

use std::sync::Arc;

use crate::kusto::{self, ErrorKind};
use crate::plan::{Catalog, KnownSchemas, MissingMapping, TargetPlan};
use crate::table::Schema;
use crate::target::Discovery;

/// Why a target's records cannot become rows until someone acts.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unready {
    #[error("database {database} has no table {table}: {fix}, or create it")]
    MissingTable { database: String, table: String, declared: Option<Arc<Schema>>, fix: &'static str },
    #[error("{0}")]
    Other(String),
}

/// Returns why the start should be refused, and a lesser reason for which records are held.
pub fn learn(
    target: &mut TargetPlan,
    answer: &Discovery,
    kept: &KnownSchemas,
) -> (Result<(), Unready>, Option<String>) {
    let errors = match &answer.catalog {
        Ok(catalog) => {
            target.mappings.extend(answer.mappings.clone());
            target.learn(Some(catalog), kept)
        }
        Err(error) if error.kind() == ErrorKind::Transient => return (Ok(()), None),
        // A role that may only ingest is enough, if the config says what to send.
        Err(error) if error.kind() == ErrorKind::AccessDenied && !target.tables.is_empty() => {
            target.mappings.extend(answer.mappings.clone());
            target.is_catalog_known = true;
            target.learn(None, kept)
        }
        Err(_) => Vec::new(),
    };
    let (holds, faults): (Vec<_>, Vec<_>) =
        errors.into_iter().partition(|error| error.is::<MissingMapping>());
    let hold = holds.first().map(|error| format!("{error:#}"));
    if let Some(fault) = faults.first() {
        return (Err(Unready::Other(format!("{fault:#}"))), hold);
    }
    let verdict = match &answer.catalog {
        Ok(catalog) => check_existence(target, catalog),
        Err(error) => check_without_catalog(target, error),
    };
    match verdict {
        Err(missing) if answer.catalog.is_ok() && !target.properties.validates_tables() => {
            (Ok(()), Some(missing.to_string()))
        }
        verdict => (verdict, hold),
    }
}

fn check_existence(target: &TargetPlan, catalog: &Catalog) -> Result<(), Unready> {
    let properties = &target.properties;
    let missing = (target.tables.iter())
        .filter(|(name, table)| !catalog.contains_key(*name) && !table.is_creatable(properties));
    let Some((name, table)) = missing.min_by_key(|(name, _)| *name) else { return Ok(()) };
    let fix = if table.is_declared() || !table.is_filled_by_service() {
        "set `create_tables: true`"
    } else {
        "give it a `schema` of columns and `create_tables: true`"
    };
    let database = target.id.database.clone();
    Err(Unready::MissingTable { database, table: name.clone(), declared: table.declared().cloned(), fix })
}

fn check_without_catalog(target: &TargetPlan, error: &kusto::Error) -> Result<(), Unready> {
    let waiting: Vec<&str> = target.tables_without_schema().collect();
    let message = match waiting.iter().filter(|name| target.tables[**name].mapping().is_none()).min() {
        Some(name) if error.kind() == ErrorKind::AccessDenied && !target.properties.add_columns => format!(
            "table `{name}` needs a `schema`, a `mapping`, or `schema: none` to send JSON for the service to match \
             by name, or else its columns must be read: {error}"
        ),
        None if error.kind() == ErrorKind::AccessDenied && !target.tables.is_empty() => return Ok(()),
        _ if waiting.is_empty() && !target.tables.is_empty() => return Ok(()),
        _ => error.to_string(),
    };
    Err(Unready::Other(message))
}
