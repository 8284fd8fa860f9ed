//! The steps of `adxflow check` for a cluster: the sign-in, its storage, and each table's role, policy and mapping.

use anyhow::{Result, anyhow};

use super::streaming_policy;
use crate::config::{MappingChoice, Mode};
use crate::kusto::{Client, ErrorKind, Role};
use crate::plan::{Catalog, KnownSchemas, MissingMapping, TargetPlan};
use crate::plural::count;
use crate::table::mapping::{Mapping, MappingKind};
use crate::table::{Schema, quote_name};
use crate::target::Checklist;
use crate::target::columns::{check_columns, format_of, names};

/// `None` if the cluster cannot be reached.
pub async fn run(client: &Client, may_queue: bool, plan: &TargetPlan, report: &mut Checklist) -> Option<()> {
    let credentials = report.require("token", client.sign_in().await)?;
    report.pass("token", format_args!("using {credentials}"));
    let lent = if may_queue { check_resources(client, &plan.id.database, report).await } else { Some(()) };
    // The engine is another service with another role, so it is asked either way.
    check_tables(client, plan, report).await;
    lent
}

async fn check_resources(client: &Client, database: &str, report: &mut Checklist) -> Option<()> {
    let lent = client.storage_count().await.map_err(|error| error.with_grant(Role::Ingestor, database));
    let containers = count(report.require("resources", lent)? as u64, "container");
    let service = client.endpoint().ingest().origin().ascii_serialization();
    report.pass("resources", format_args!("{service} lends {containers}"));
    Some(())
}

async fn check_tables(client: &Client, plan: &TargetPlan, report: &mut Checklist) {
    let needs_schemas = plan.tables.is_empty()
        || plan.tables_without_schema().any(|name| plan.tables[name].mapping().is_none());
    let catalog = client.database_schema(&plan.id.database).await;
    check_ingestor(client, plan, catalog.as_ref().ok(), report).await;
    let catalog = match catalog {
        Ok(catalog) => catalog,
        Err(error) if error.kind() == ErrorKind::AccessDenied && !needs_schemas => {
            return report.note("tables", format_args!("not checked, and a run does not need to: {error}"));
        }
        Err(error) => return report.fail("tables", error),
    };
    check_columns(&catalog, plan, |table| table.is_creatable(&plan.properties), report);
    for table in names(plan) {
        if plan.properties.mode == Mode::Streaming {
            streaming_policy::check_policy(
                client,
                &plan.id.database,
                table,
                catalog.contains_key(table),
                report,
            )
            .await;
        }
        if let (Some(choice), Some(columns)) = (plan.properties.mapping_of(table), catalog.get(table)) {
            let step = format!("mapping of {table}");
            let finding = check_mapping(client, plan, table, choice, columns).await;
            report.require(&step, finding).inspect(|finding| report.pass(&step, finding));
        }
    }
}

/// The engine need not answer this for a run to work, so only its "no" is a failure.
async fn check_ingestor(
    client: &Client,
    plan: &TargetPlan,
    catalog: Option<&Catalog>,
    report: &mut Checklist,
) {
    let Some(principal) = client.principal().await else { return };
    for table in names(plan).into_iter().filter(|table| catalog.is_none_or(|own| own.contains_key(*table))) {
        let step = format!("role for {table}");
        match client.check_ingestor(&principal, &plan.id.database, table).await {
            Ok(Ok(())) => report.pass(&step, format_args!("{principal} may ingest into it")),
            Ok(Err(denial)) => report.fail(&step, denial),
            Err(error) => return report.note(&step, format_args!("not checked: {error}")),
        }
    }
}

async fn check_mapping(
    client: &Client,
    plan: &TargetPlan,
    table: &str,
    choice: &MappingChoice,
    columns: &Schema,
) -> Result<String> {
    // Learnt as a run would learn it, with no other table to bring its own faults.
    let (mut plan, mut stored) = (plan.clone(), Vec::new());
    plan.tables.retain(|name, _| name == table);
    if let MappingChoice::Stored(_) = choice {
        stored = client.table_mappings(&plan.id.database, table).await?;
        plan.mappings.insert(table.to_owned(), Ok(stored.clone()));
    }
    let catalog = Catalog::from([(table.to_owned(), columns.clone())]);
    let fault = plan.learn(Some(&catalog), &KnownSchemas::new()).pop();
    let kind = MappingKind::of_format(format_of(&plan, table, columns));
    let text = match (choice, fault) {
        (_, Some(fault)) if !fault.is::<MissingMapping>() => return Err(fault),
        (MappingChoice::Inline(text), _) => text.clone(),
        (MappingChoice::Stored(name), _) => {
            let found = stored.into_iter().find(|mapping| mapping.name == *name && mapping.kind.serves(kind));
            found.ok_or_else(|| anyhow!(missing_mapping(table, name, kind, columns)))?.text
        }
    };
    let mapping = Mapping::parse_stored(&text, kind)?;
    Ok(format!("it fills {} from {}", count(mapping.entries.len() as u64, "column"), kind.name()))
}

fn missing_mapping(table: &str, name: &str, kind: MappingKind, columns: &Schema) -> String {
    let filled = columns.columns().iter().enumerate().filter(|(_, column)| !column.is_placeholder());
    let entries = filled.map(|(ordinal, column)| {
        let source = match kind {
            MappingKind::Csv => serde_json::json!({"Ordinal": ordinal.to_string()}),
            _ => serde_json::json!({"Path": format!("${}", quote_name(&column.name))}),
        };
        serde_json::json!({"Column": column.name, "Properties": source})
    });
    let (kind, text) = (kind.name().to_lowercase(), serde_json::Value::from_iter(entries));
    format!(
        "the table has no {kind} mapping {name:?}; to fix it, run: .create table {} ingestion {kind} mapping {name:?} ```{text}```",
        quote_name(table)
    )
}
