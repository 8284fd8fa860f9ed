//! The steps for a target's tables: that each exists, has the columns, and has the mapping.

use anyhow::{Result, anyhow};

use super::report::Report;
use super::streaming;
use crate::cli::schema;
use crate::cli::summary::count;
use crate::config::{MappingChoice, Mode};
use crate::delivery::check_fit;
use crate::delivery::forward::Listing;
use crate::kusto::{Client, Error, ErrorKind};
use crate::plan::{Catalog, KnownSchemas, MissingMapping, TablePlan, TargetPlan};
use crate::table::mapping::{Mapping, MappingKind};
use crate::table::{Schema, quote_name};

pub async fn on_cluster(client: &Client, plan: &TargetPlan, report: &mut Report) {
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
            streaming::check_policy(client, &plan.id.database, table, catalog.contains_key(table), report)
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
async fn check_ingestor(client: &Client, plan: &TargetPlan, catalog: Option<&Catalog>, report: &mut Report) {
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

pub fn on_proxy(listing: &Listing, plan: &TargetPlan, report: &mut Report) {
    let may_create = |table: &TablePlan| {
        listing.creates_tables && (table.is_declared() || plan.properties.may_create_tables())
    };
    check_columns(&listing.tables, plan, may_create, report);
}

/// The tables that the config lists.
fn names(plan: &TargetPlan) -> Vec<&str> {
    let mut names: Vec<&str> = plan.tables.keys().map(String::as_str).collect();
    names.sort_unstable();
    names
}

/// The service's name for the format that a table with these columns goes in.
fn format_of(plan: &TargetPlan, table: &str, schema: &Schema) -> &'static str {
    let config = plan.tables[table].config.as_deref();
    let asked = config.and_then(|config| config.format).unwrap_or(plan.properties.usual_format());
    plan.encoding(config, schema).map_or(asked, |settings| settings.format).service_name()
}

fn check_columns(
    catalog: &Catalog,
    plan: &TargetPlan,
    may_create: impl Fn(&TablePlan) -> bool,
    report: &mut Report,
) {
    let found = count(catalog.len() as u64, "table");
    report.pass("tables", format_args!("the database has {found}"));
    for table in names(plan) {
        let step = format!("table {table}");
        let has_mapping = plan.properties.mapping_of(table).is_some();
        let declared = plan.tables[table].declared().cloned();
        let existing = catalog.get(table);
        let wanted = match (declared, existing) {
            (Some(declared), _) if !has_mapping || existing.is_none() => declared,
            (_, Some(existing)) => existing.clone().into(),
            (_, None) => schema::starter(),
        };
        let may_change = may_create(&plan.tables[table]) || plan.properties.add_columns && existing.is_some();
        match check_fit(&plan.id.database, table, format_of(plan, table, &wanted), &wanted, existing) {
            Ok(()) => {
                report.pass(&step, format_args!("it has {}", count(wanted.columns().len() as u64, "column")))
            }
            Err(misfit) if may_change && is_mended_by_merging(&misfit) => {
                report.pass(&step, "a run will create it, or add the columns that it lacks");
            }
            Err(misfit) => report.fail(&step, misfit),
        }
        for (index, column) in existing.into_iter().flat_map(Schema::columns).enumerate() {
            if column.is_placeholder() {
                let number = index + 1;
                report.note(
                    &step,
                    format_args!("column {number} has a name or type that adxflow leaves unfilled"),
                );
            }
        }
    }
    for error in plan.clone().learn(Some(catalog), &KnownSchemas::new()) {
        report.fail("columns", error);
    }
}

/// A run sends this one command by itself.
fn is_mended_by_merging(misfit: &Error) -> bool {
    misfit.fix().is_some_and(|command| command.starts_with(".create-merge"))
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
