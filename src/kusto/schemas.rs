//! Reading and widening the schemas of tables.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::result::malformed;
use super::{Client, Error, ErrorKind, Role};
use crate::table::{Column, Schema, SchemaError, check_name, quote_name};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct WireCluster {
    databases: BTreeMap<String, WireDatabase>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct WireDatabase {
    #[serde(default)]
    tables: BTreeMap<String, WireTable>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct WireTable {
    #[serde(default)]
    ordered_columns: Vec<WireColumn>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct WireColumn {
    name: String,
    csl_type: Option<String>,
    #[serde(rename = "Type")]
    dotnet_type: Option<String>,
}

impl Client {
    /// Every table of a database, less any that has no columns, or a name that no command here can give.
    pub async fn database_schema(&self, database: &str) -> Result<BTreeMap<String, Schema>, Error> {
        check_names([database])?;
        let command = format!(".show database {} schema as json", quote_name(database));
        let result = self.execute(database, &command).await;
        result.and_then(|table| parse_tables(&table.only_text()?)).map_err(|error| {
            error.with_grant(Role::Monitor, database).during(format!("reading the tables of {database}"))
        })
    }

    /// Creates a table, or adds the columns that it lacks.
    pub async fn create_merge_table(
        &self,
        database: &str,
        table: &str,
        schema: &Schema,
    ) -> Result<(), Error> {
        check_names([database, table])?;
        let result = self.execute(database, &schema.create_merge_command(table)).await;
        result.map(drop).map_err(|error| {
            error.with_grants_to_widen(database, table).during(format!("creating or widening table {table}"))
        })
    }
}

pub(super) fn check_names<const N: usize>(names: [&str; N]) -> Result<(), Error> {
    names.into_iter().try_for_each(check_name).map_err(|error| Error::permanent(error.to_string()))
}

fn parse_tables(json: &str) -> Result<BTreeMap<String, Schema>, Error> {
    let cluster: WireCluster = serde_json::from_str(json).map_err(malformed)?;
    // Not looked up by name: the service answers with its own spelling, or with an id on Fabric.
    let Some(database) = cluster.databases.into_values().next() else {
        return Err(Error::new(ErrorKind::NotFound, "the database does not exist"));
    };
    let mut schemas = BTreeMap::new();
    for (name, table) in database.tables {
        match check_name(&name).and_then(|()| table.into_schema()) {
            Ok(schema) => drop(schemas.insert(name, schema)),
            Err(error) => tracing::debug!(table = name, %error, "skipped a table's schema"),
        }
    }
    Ok(schemas)
}

impl WireTable {
    fn into_schema(self) -> Result<Schema, SchemaError> {
        let columns = self.ordered_columns.into_iter().enumerate().map(|(index, column)| {
            let kind = column.csl_type.or(column.dotnet_type).unwrap_or_default();
            Column::on_cluster(index, &column.name, &kind)
        });
        Schema::new(columns.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_column_hides_no_table_and_an_odd_table_costs_no_other() {
        let json = r#"{"Databases":{"LOGS":{"Tables":{
            "Good":{"OrderedColumns":[{"Name":"a","Type":"System.Int64","CslType":"long"},
                                      {"Name":"b","Type":"System.SByte"}]},
            "Empty":{"OrderedColumns":[]},
            "Odd":{"OrderedColumns":[{"Name":"a","CslType":"vector"},{"Name":"$b","CslType":"long"},
                                     {"Name":"adxflow.unfilled-2","CslType":"long"}]}}}}}"#;
        let odd = "adxflow.unfilled-1.a:string,adxflow.unfilled-2:string,adxflow.unfilled-3:string";
        let expected = [("Good", "a:long,b:bool"), ("Odd", odd)];
        let expected = BTreeMap::from(expected.map(|(name, text)| (name.to_owned(), text.parse().unwrap())));
        assert_eq!(parse_tables(json).unwrap(), expected);
    }
}
