//! Table definitions, read from disk at every use so that another process's changes are seen at once.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::folder::{Store, lock};
use super::versioned;
use crate::files;
use crate::local::error::RequestError;
use crate::queue::if_present;
use crate::table::{Schema, check_name};

/// Readers of Parquet folders pass over names that start with `_`.
const DEFINITION_FILE: &str = "_table.json";
/// Kusto's names can be longer than the 255 bytes that file systems allow.
const FOLDER_NAME_BYTES: usize = 240;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// In lower case, since database names ignore case.
    database: String,
    pub name: String,
    pub schema: Schema,
    pub mappings: Vec<StoredMapping>,
    /// The table's own streaming policy. Without one it has its database's, which is always enabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_streaming_enabled: Option<bool>,
    /// The retention, merge and caching policies, by those names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub policies: BTreeMap<String, Map<String, Value>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredMapping {
    pub name: String,
    pub kind: String,
    pub text: String,
}

impl Table {
    fn new(database: &str, name: &str, schema: Schema) -> Self {
        Self {
            database: database.to_lowercase(),
            name: name.to_owned(),
            schema,
            mappings: Vec::new(),
            is_streaming_enabled: None,
            policies: BTreeMap::new(),
        }
    }

    /// Tells the table from all others.
    pub fn key(&self) -> String {
        format!("{}/{}", self.database, self.name)
    }

    /// Appends those of `wanted` that the table lacks.
    pub fn add_columns(&mut self, wanted: &Schema) -> Result<(), RequestError> {
        let mut columns = self.schema.columns().to_vec();
        for column in wanted.columns() {
            match self.schema.position(&column.name).map(|position| columns[position].kind) {
                None => columns.push(column.clone()),
                Some(kind) if kind == column.kind => {}
                Some(kind) => {
                    let reason =
                        format!("column {:?} is a {kind} and cannot become a {}", column.name, column.kind);
                    return Err(RequestError::BadRequest(reason));
                }
            }
        }
        self.schema = Schema::new(columns)?;
        Ok(())
    }

    /// Relative to the store's root. Names sort in the order in which they were made.
    pub fn new_file_path(&self) -> PathBuf {
        table_folder(&self.database, &self.name).join(format!("{}.parquet", Uuid::now_v7()))
    }
}

impl Store {
    pub fn table(&self, database: &str, name: &str) -> Result<Option<Table>> {
        check_names(&[database, name])?;
        let table = read_definition(&self.root.join(table_folder(database, name)))?;
        Ok(table.filter(|table| table.name == name))
    }

    pub fn existing_table(&self, database: &str, name: &str) -> Result<Table> {
        Ok(self.table(database, name)?.ok_or_else(|| RequestError::no_table(database, name))?)
    }

    pub fn tables(&self, database: &str) -> Result<Vec<Table>> {
        check_names(&[database])?;
        let folders = sorted_entries(&self.root.join(database_folder(database)))?;
        let folders = folders.iter().filter(|folder| folder.is_dir());
        let read = |folder: &PathBuf| match read_definition(folder) {
            Err(error) if error.is::<serde_json::Error>() => {
                tracing::error!("local cluster: a table is left out: {error:#}");
                None
            }
            read => read.transpose(),
        };
        folders.filter_map(read).collect()
    }

    /// The table's Parquet files, oldest first.
    pub fn table_files(&self, table: &Table) -> Result<Vec<PathBuf>> {
        let mut paths = sorted_entries(&self.root.join(table_folder(&table.database, &table.name)))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
        Ok(paths)
    }

    /// Applies `change` under the lock. A missing table starts from `initial`, and without that is an error.
    pub fn change_table(
        &self,
        database: &str,
        name: &str,
        initial: Option<&Schema>,
        change: impl FnOnce(&mut Table) -> Result<()>,
    ) -> Result<Table> {
        check_names(&[database, name])?;
        let folder = self.root.join(table_folder(database, name));
        let _lock = lock(&self.root)?;
        let old = read_definition(&folder)?;
        let mut table = match (&old, initial) {
            (Some(table), _) => table.clone(),
            (None, Some(schema)) => Table::new(database, name, schema.clone()),
            (None, None) => return Err(RequestError::no_table(database, name).into()),
        };
        ensure!(
            table.name == name,
            RequestError::BadRequest(format!(
                "this file system cannot tell {name:?} from table {:?}: choose another name",
                table.name
            ))
        );

        change(&mut table)?;
        if old.as_ref() != Some(&table) {
            self.write_definition(&folder, &table)
                .with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        Ok(table)
    }

    /// Returns whether the table existed.
    pub fn drop_table(&self, database: &str, name: &str) -> Result<bool> {
        let _lock = lock(&self.root)?;
        if self.table(database, name)?.is_none() {
            return Ok(false);
        }
        let folder = self.root.join(table_folder(database, name));
        let removed = fs::remove_dir_all(&folder).and_then(|()| files::sync_parent(&folder));
        removed.map(|()| true).with_context(|| format!("cannot delete {}", folder.display()))
    }

    fn write_definition(&self, folder: &Path, table: &Table) -> std::io::Result<()> {
        let (staged, mut file) = self.staging().create()?;
        file.write_all(&versioned::to_json(table))?;
        files::create_durably(folder, files::create_private_folder)?;
        file.sync_data()?;
        staged.publish(&folder.join(DEFINITION_FILE))
    }
}

fn check_names(names: &[&str]) -> Result<(), RequestError> {
    Ok(names.iter().copied().try_for_each(check_name)?)
}

fn read_definition(folder: &Path) -> Result<Option<Table>> {
    let path = folder.join(DEFINITION_FILE);
    let read = || if_present(fs::read(&path))?.map(|text| versioned::from_json(&text)).transpose();
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = if_present(fs::read_dir(folder))?.into_iter().flatten();
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn table_folder(database: &str, table: &str) -> PathBuf {
    Path::new(&database_folder(database)).join(folder_name(table))
}

fn database_folder(database: &str) -> String {
    folder_name(&database.to_lowercase())
}

fn folder_name(name: &str) -> String {
    if name.len() <= FOLDER_NAME_BYTES {
        return name.to_owned();
    }
    let start = &name[..name.floor_char_boundary(FOLDER_NAME_BYTES)];
    format!("{start}~{:08x}", crc32fast::hash(name.as_bytes()))
}
