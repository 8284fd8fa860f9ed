//! The steps of `adxflow check` for a target that has tables: that each exists, and has the columns.

use super::Checklist;
use super::fit::check_fit;
use crate::kusto::Error;
use crate::plan::{Catalog, KnownSchemas, TablePlan, TargetPlan};
use crate::plural::count;
use crate::table::Schema;

/// The tables that the config lists.
pub(super) fn names(plan: &TargetPlan) -> Vec<&str> {
    let mut names: Vec<&str> = plan.tables.keys().map(String::as_str).collect();
    names.sort_unstable();
    names
}

/// The service's name for the format that a table with these columns goes in.
pub(super) fn format_of(plan: &TargetPlan, table: &str, schema: &Schema) -> &'static str {
    let config = plan.tables[table].config.as_deref();
    let asked = config.and_then(|config| config.format).unwrap_or(plan.properties.usual_format());
    plan.encoding(config, schema).map_or(asked, |settings| settings.format).service_name()
}

pub(super) fn check_columns(
    catalog: &Catalog,
    plan: &TargetPlan,
    may_create: impl Fn(&TablePlan) -> bool,
    report: &mut Checklist,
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
            (_, None) => Schema::starter().into(),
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
