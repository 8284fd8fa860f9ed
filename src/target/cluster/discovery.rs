//! One round of questions to a cluster about a target's tables.

use crate::config::MappingChoice;
use crate::kusto::{Client, Error, ErrorKind};
use crate::plan::{Catalog, TablePlan, TargetPlan};
use crate::target::Discovery;

pub async fn ask(client: &Client, target: &TargetPlan) -> Discovery {
    let database = &target.id.database;
    let mut answer = Discovery::from(client.database_schema(database).await);
    if answer.catalog.as_ref().is_err_and(|error| error.kind() != ErrorKind::AccessDenied) {
        return answer;
    }
    for (name, table) in target.tables.iter().filter(|(_, table)| table.mapping().is_some()) {
        if let Ok(catalog) = &mut answer.catalog
            && let Err(error) = create_or_widen(client, target, (name, table), catalog).await
        {
            tracing::warn!("{}: {error}", table.destination);
            answer.failure = Some(error);
        }
        if let Some(MappingChoice::Stored(_)) = table.mapping() {
            let listing = match client.table_mappings(database, name).await {
                Ok(mappings) => Ok(mappings),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
                Err(error) if error.kind() == ErrorKind::AccessDenied => Err(error.to_string()),
                Err(error) => {
                    answer.failure = Some(error);
                    continue;
                }
            };
            answer.mappings.push((name.clone(), listing));
        }
    }
    answer
}

/// Delivery makes the other tables fit their blobs. Those of a mapped table do not have its columns.
async fn create_or_widen(
    client: &Client,
    target: &TargetPlan,
    (name, table): (&str, &TablePlan),
    catalog: &mut Catalog,
) -> Result<(), Error> {
    let (Some(declared), properties) = (table.declared(), &target.properties) else { return Ok(()) };
    let is_due = match catalog.get(name) {
        None => properties.may_create_tables(),
        Some(existing) => {
            (properties.may_create_tables() || properties.add_columns)
                && declared.columns().iter().any(|column| existing.position(&column.name).is_none())
        }
    };
    if is_due {
        client.create_merge_table(&target.id.database, name, declared).await?;
        catalog.insert(name.to_owned(), declared.as_ref().clone());
    }
    Ok(())
}
