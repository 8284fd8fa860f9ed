//! The built-in schemas. Their names and types are those of the Azure Monitor table reference (CC-BY-4.0),
//! but for `OTELLogs`, which is the table of OpenTelemetry's exporter for Azure Data Explorer.

use super::{Column, KustoType, Schema};

/// A paragraph a table: its name, then its columns. One with no type is a `string`.
const TABLES: &str = include_str!("library.txt");

fn tables() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLES.split("\n\n").filter_map(|paragraph| paragraph.split_once('\n'))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    tables().map(|(name, _)| name)
}

pub fn schema(name: &str) -> Option<Schema> {
    let (_, columns) = tables().find(|(own, _)| *own == name)?;
    let columns = columns.split_whitespace().map(|column| match column.split_once(':') {
        Some((name, kind)) => Column::new(name, kind.parse().expect("a valid type")),
        None => Column::new(column, KustoType::String),
    });
    Some(Schema::new(columns.collect()).expect("a valid schema"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_reads_and_those_of_azure_monitor_have_its_time() {
        let time = Column::new("TimeGenerated", KustoType::Datetime);
        assert_eq!(names().filter(|name| schema(name).unwrap().columns().contains(&time)).count(), 14);
    }
}
