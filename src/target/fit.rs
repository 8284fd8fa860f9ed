//! Whether a cluster's table takes every value of a blob, and if not, the command that mends it.

use std::collections::HashMap;

use crate::delivery::positional_columns;
use crate::kusto::{Error, ErrorKind};
use crate::table::{Schema, quote_name};

/// Whether a table takes every value of a blob of `schema`. `format` is the service's name for the blob's.
pub fn check_fit(
    database: &str,
    table: &str,
    format: &str,
    schema: &Schema,
    existing: Option<&Schema>,
) -> Result<(), Error> {
    let Some(existing) = existing else {
        let message = format!("database {database} has no table {table}");
        return Err(Error::new(ErrorKind::NotFound, message).with_fix(schema.create_merge_command(table)));
    };
    let kinds: HashMap<_, _> = existing.columns().iter().map(|column| (&column.name, column.kind)).collect();
    let mut missing = Vec::new();
    for column in schema.columns().iter().filter(|column| !column.is_placeholder()) {
        match kinds.get(&column.name) {
            None if existing.cannot_fill(&column.name) => {
                let message = format!(
                    "column {} of table {table} has a type that adxflow cannot fill: leave it out of `schema`",
                    column.name
                );
                return Err(Error::new(ErrorKind::Permanent, message));
            }
            None => missing.push(column.name.as_str()),
            Some(&kind) if kind == column.kind => {}
            Some(kind) => {
                let (name, wanted) = (&column.name, column.kind);
                let message = format!(
                    "column {name} of table {table} is {kind} but the data has {wanted}, so it must be \
                     moved aside and added again"
                );
                // Not `.alter column`, which makes the values stored so far unreadable.
                let (table, name) = (quote_name(table), quote_name(name));
                let rename = format!(".rename column {table}.{name} to ['{}_{kind}']", column.name);
                return Err(Error::new(ErrorKind::Permanent, message).with_fix(rename));
            }
        }
    }
    if missing.is_empty() {
        return check_order(table, format, schema, existing);
    }
    let message = format!("table {table} has no column {}", missing.join(", "));
    Err(Error::new(ErrorKind::Permanent, message).with_fix(schema.create_merge_command(table)))
}

fn check_order(table: &str, format: &str, schema: &Schema, existing: &Schema) -> Result<(), Error> {
    let mut pairs = positional_columns(format, schema).iter().zip(existing.columns());
    let Some((sent, filled)) = pairs.find(|(sent, filled)| sent != filled && !sent.is_placeholder()) else {
        return Ok(());
    };
    let message = format!(
        "{format} goes by position, so {} would fill column {} of table {table}: list `schema` in the table's \
         order or set `format: json`; what is queued waits for a table in the order that it was written in",
        sent.name, filled.name
    );
    Err(Error::new(ErrorKind::Permanent, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::delivery::SealedBlob;

    fn fit(existing: Option<&str>) -> Result<(), String> {
        let existing: Option<Schema> = existing.map(|text| text.parse().unwrap());
        let blob = SealedBlob::example("".into());
        check_fit(&blob.database, &blob.table, &blob.format, blob.schema.as_ref().unwrap(), existing.as_ref())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn order_and_other_columns_do_not_matter() {
        assert_eq!(fit(Some("c:real,b:string,a:long")), Ok(()));
    }

    #[test]
    fn each_misfit_names_its_cause_and_fix() {
        let create = ".create-merge table ['web events'] (['a']:long, ['b']:string)";
        for (existing, cause, fix) in [
            (None, "has no table web events", create),
            (Some("a:long,B:string"), "has no column b", create),
            (
                Some("a:int"),
                "is int but the data has long",
                ".rename column ['web events'].['a'] to ['a_int']",
            ),
        ] {
            let message = fit(existing).unwrap_err();
            assert!(message.contains(cause) && message.ends_with(fix), "{message}");
        }
    }
}
