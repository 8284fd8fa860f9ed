//! The management commands, with the service's result columns.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::context::Context;
use super::result::Listing;
use crate::local::access::Resource;
use crate::local::error::RequestError;
use crate::local::kql::{Command, TableVerb};
use crate::local::status::FAILURE_PREFIX;
use crate::local::store::{StoredMapping, Table};
use crate::table::mapping::{Mapping, MappingKind};
use crate::table::{KustoType, Schema, check_name};

const FAILURE_COLUMNS: [(&str, KustoType); 16] = [
    ("OperationId", KustoType::Guid),
    ("Database", KustoType::String),
    ("Table", KustoType::String),
    ("FailedOn", KustoType::Datetime),
    ("IngestionSourcePath", KustoType::String),
    ("Details", KustoType::String),
    ("FailureKind", KustoType::String),
    ("RootActivityId", KustoType::Guid),
    ("OperationKind", KustoType::String),
    ("OriginatesFromUpdatePolicy", KustoType::Bool),
    ("ErrorCode", KustoType::String),
    ("Principal", KustoType::String),
    ("ShouldRetry", KustoType::Bool),
    ("User", KustoType::String),
    ("IngestionProperties", KustoType::String),
    ("NumberOfSources", KustoType::Int),
];

impl Context<'_> {
    pub(super) fn command(&self, command: Command) -> Result<Listing> {
        Ok(match command {
            Command::IngestionResources => self.resources(),
            Command::IdentityToken => {
                Listing::of_text(&["AuthorizationContext"], vec![json!([self.signer.identity_token()])])
            }
            Command::ShowVersion => version(),
            Command::ShowFailures => self.failures(FAILURE_PREFIX, &FAILURE_COLUMNS)?,
            Command::ShowStreamingFailures => self.streaming_failures()?,
            Command::ShowExtents { table } => self.extents(&table)?,
            Command::Streaming(command) => self.streaming(command)?,
            Command::Ingest(command) => self.ingest(&command)?,
            Command::ShowOperation(id) => self.operation(id)?,
            Command::Policy(command) => self.policy(command)?,
            Command::ShowTables => {
                let tables = self.store.tables(self.database)?;
                let rows = tables.iter().map(|table| json!([table.name, self.database, "", ""]));
                Listing::of_text(&["TableName", "DatabaseName", "Folder", "DocString"], rows.collect())
            }
            Command::ShowTableSchema { table, as_json } => {
                self.table_schema(&self.store.existing_table(self.database, &table)?, as_json)
            }
            Command::ShowDatabaseSchema { database } => {
                self.database_schema(database.as_deref().unwrap_or(self.database))?
            }
            Command::ShowMappings { table, kind } => {
                let kind = kind.as_deref().map(mapping_kind).transpose()?;
                let mut mappings = self.store.existing_table(self.database, &table)?.mappings;
                mappings.retain(|mapping| kind.is_none_or(|kind| mapping.kind == kind.name()));
                self.mappings(&table, &mappings)
            }
            Command::DefineTable { verb, table, columns } => {
                self.table_schema(&self.define_table(verb, &table, &columns)?, false)
            }
            Command::DropTable { table, may_be_missing } => {
                let existed = self.store.drop_table(self.database, &table)?;
                ensure!(existed || may_be_missing, RequestError::no_table(self.database, &table));
                self.command(Command::ShowTables)?
            }
            Command::DefineMapping { table, kind, name, text, may_replace } => {
                let kind = mapping_kind(&kind)?;
                check_name(&name).map_err(RequestError::from)?;
                Mapping::parse(&text, kind).map_err(|error| RequestError::BadRequest(error.to_string()))?;
                let mapping = StoredMapping { name, kind: kind.name().to_owned(), text };
                self.define_mapping(&table, &mapping, may_replace)?;
                self.mappings(&table, &[mapping])
            }
        })
    }

    fn resources(&self) -> Listing {
        let now = Timestamp::now();
        let rows = Resource::ALL.map(|resource| {
            let name = self.rotation.name(resource, now);
            let grant = self.signer.grant(resource, &name, now + self.signature_lifetime);
            json!([resource.type_name(), format!("{}/{name}?{grant}", self.base_url)])
        });
        Listing::of_text(&["ResourceTypeName", "StorageRoot"], rows.into())
    }

    /// Those of every database, since a message can fail before its database is known.
    pub(super) fn failures(&self, prefix: &str, columns: &[(&str, KustoType)]) -> Result<Listing> {
        let row = |failure: Value| columns.iter().map(|(name, _)| failure[name].clone()).collect();
        let rows =
            self.store.with_ledger(|ledger| ledger.scan(prefix).map(|failure| failure.map(row)).collect())?;
        Ok(Listing::new(columns, rows))
    }

    fn table_schema(&self, table: &Table, as_json: bool) -> Listing {
        let schema = if as_json { table_json(table).to_string() } else { table.schema.to_string() };
        let row = json!([table.name, schema, self.database, "", ""]);
        Listing::of_text(&["TableName", "Schema", "DatabaseName", "Folder", "DocString"], vec![row])
    }

    fn database_schema(&self, database: &str) -> Result<Listing> {
        let tables = self.store.tables(database)?;
        let tables: Map<_, _> = tables.iter().map(|table| (table.name.clone(), table_json(table))).collect();
        let schema = json!({"Databases": {database: {
            "Name": database, "Tables": tables, "MajorVersion": 1, "MinorVersion": 0, "Functions": {},
        }}});
        Ok(Listing::of_text(&["DatabaseSchema"], vec![json!([schema.to_string()])]))
    }

    fn mappings(&self, table: &str, mappings: &[StoredMapping]) -> Listing {
        let rows = mappings
            .iter()
            .map(|mapping| json!([mapping.name, mapping.kind, mapping.text, self.database, table]));
        Listing::of_text(&["Name", "Kind", "Mapping", "Database", "Table"], rows.collect())
    }

    fn define_table(&self, verb: TableVerb, table: &str, columns: &Schema) -> Result<Table> {
        let initial = (verb != TableVerb::AlterMerge).then_some(columns);
        self.store.change_table(self.database, table, initial, |table| match verb {
            // As in the service, creating a table that exists succeeds and changes nothing.
            TableVerb::Create => Ok(()),
            TableVerb::CreateMerge | TableVerb::AlterMerge => Ok(table.add_columns(columns)?),
        })
    }

    fn define_mapping(&self, table: &str, mapping: &StoredMapping, may_replace: bool) -> Result<Table> {
        self.store.change_table(self.database, table, None, |table| {
            let is_namesake =
                |other: &StoredMapping| other.name == mapping.name && other.kind == mapping.kind;
            ensure!(
                may_replace || !table.mappings.iter().any(is_namesake),
                RequestError::BadRequest(format!("mapping {:?} exists: use .create-or-alter", mapping.name))
            );
            table.mappings.retain(|other| !is_namesake(other));
            table.mappings.push(mapping.clone());
            Ok(())
        })
    }
}

fn version() -> Listing {
    let columns = [
        ("BuildVersion", KustoType::String),
        ("BuildTime", KustoType::Datetime),
        ("ServiceType", KustoType::String),
        ("ProductVersion", KustoType::String),
    ];
    let version = env!("CARGO_PKG_VERSION");
    Listing::new(&columns, vec![json!([version, null, "Engine", format!("adxflow local {version}")])])
}

fn table_json(table: &Table) -> Value {
    let columns = table.schema.columns().iter();
    let columns: Value = columns
        .map(|column| json!({"Name": column.name, "Type": column.kind.dotnet_name(), "CslType": column.kind.name()}))
        .collect();
    json!({"Name": table.name, "OrderedColumns": columns})
}

fn mapping_kind(name: &str) -> Result<MappingKind, RequestError> {
    MappingKind::named(name).ok_or_else(|| {
        RequestError::NotSupported(format!(
            "{name} mappings are not supported here: use csv, json, parquet or avro"
        ))
    })
}
