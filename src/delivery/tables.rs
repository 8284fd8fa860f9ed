//! Makes sure that a table has a blob's columns, because the service drops other values without a word.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::parcel::positional_columns;
use super::{Parcel, TableUpkeep};
use crate::kusto::{Client, Error, ErrorKind, Role};
use crate::table::{Schema, quote_name};

/// Lets the blobs of a held table share one look at the database.
pub(super) const READING_LIFE: Duration = Duration::from_secs(1);
/// How long a role that may only ingest goes without asking for schemas again.
const DENIAL_LIFE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Tables {
    is_streaming: bool,
    databases: Mutex<HashMap<String, Database>>,
    /// One question to the cluster at a time, so that a backlog does not ask it once a blob.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Database {
    tables: BTreeMap<String, Schema>,
    /// How the last reading of `tables` went, and until when that stands.
    reading: Option<(Result<(), Error>, Instant)>,
    /// Tables whose order of columns is taken on trust.
    warned_of: HashSet<String>,
    /// When each table last had a blob give up on streaming for being throttled.
    throttled_at: HashMap<String, Timestamp>,
}

impl Tables {
    pub fn new(is_streaming: bool) -> Self {
        Self { is_streaming, ..Self::default() }
    }

    pub async fn ensure(&self, client: &Client, parcel: &Parcel) -> Result<(), Error> {
        let Some(schema) = parcel.schema.as_deref().filter(|_| parcel.upkeep != TableUpkeep::Unchecked)
        else {
            self.warn_of_unchecked_order(parcel);
            return Ok(());
        };
        if self.check(parcel, schema).is_ok() {
            return Ok(());
        }
        let _turn = self.turn.lock().await;
        if self.check(parcel, schema).is_ok() {
            return Ok(());
        }
        if parcel.upkeep == TableUpkeep::Create {
            return self.create_or_widen(client, parcel, schema).await;
        }
        match self.read(client, parcel).await.map(|()| self.check(parcel, schema)) {
            Ok(Err(misfit))
                if parcel.upkeep == TableUpkeep::AddColumns && misfit.kind() != ErrorKind::NotFound =>
            {
                self.create_or_widen(client, parcel, schema).await
            }
            Ok(fit) => fit,
            Err(error) if error.kind() == ErrorKind::AccessDenied => {
                self.warn_of_unchecked_order(parcel);
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    fn warn_of_unchecked_order(&self, parcel: &Parcel) {
        let table = &parcel.table;
        if !parcel.positional_columns().is_empty()
            && self.with_database(parcel, |database| database.warned_of.insert(table.clone()))
        {
            tracing::warn!(
                "table {table} is filled by position, and its columns cannot be checked: make sure that their \
                 order is that of `schema`, or set `format: json`"
            );
        }
    }

    /// Drops what is known of a table, after the service said that it is gone.
    pub fn forget(&self, parcel: &Parcel) {
        self.with_database(parcel, |database| {
            database.tables.remove(&parcel.table);
            database.reading = None;
        });
    }

    pub fn note_throttling(&self, parcel: &Parcel, now: Timestamp) {
        self.with_database(parcel, |database| database.throttled_at.insert(parcel.table.clone(), now));
    }

    pub fn throttled_at(&self, parcel: &Parcel) -> Option<Timestamp> {
        self.with_database(parcel, |database| database.throttled_at.get(&parcel.table).copied())
    }

    async fn create_or_widen(&self, client: &Client, parcel: &Parcel, schema: &Schema) -> Result<(), Error> {
        let merged = client.create_merge_table(&parcel.database, &parcel.table, schema).await;
        if merged.is_ok() && self.is_streaming {
            client.clear_streaming_cache(&parcel.database, &parcel.table).await?;
        }
        match merged {
            // Merging columns into a table says nothing of their order.
            Ok(()) if !parcel.positional_columns().is_empty() => {
                self.forget(parcel);
                self.read(client, parcel).await.and_then(|()| self.check(parcel, schema))
            }
            Ok(()) => {
                let schema = schema.clone();
                self.with_database(parcel, |database| database.tables.insert(parcel.table.clone(), schema));
                Ok(())
            }
            // The role is not needed for a table that is right already.
            Err(denial) if denial.kind() == ErrorKind::AccessDenied => {
                match self.read(client, parcel).await {
                    Err(error) if error.kind() == ErrorKind::Transient => Err(error),
                    Err(_) => Err(denial),
                    Ok(()) => self.check(parcel, schema).map_err(|misfit| match misfit.kind() {
                        ErrorKind::NotFound => denial.with_grant(Role::User, &parcel.database),
                        _ => denial,
                    }),
                }
            }
            Err(error) => Err(error),
        }
    }

    async fn read(&self, client: &Client, parcel: &Parcel) -> Result<(), Error> {
        let last = self.with_database(parcel, |database| database.reading.clone());
        if let Some((outcome, _)) = last.filter(|(_, until)| Instant::now() < *until) {
            return outcome;
        }
        let tables = client.database_schema(&parcel.database).await;
        let is_denied = tables.as_ref().is_err_and(|error| error.kind() == ErrorKind::AccessDenied);
        let until = Instant::now() + if is_denied { DENIAL_LIFE } else { READING_LIFE };
        self.with_database(parcel, |database| {
            let outcome = tables.map(|tables| database.tables = tables);
            database.reading = Some((outcome.clone(), until));
            outcome
        })
    }

    fn check(&self, parcel: &Parcel, schema: &Schema) -> Result<(), Error> {
        self.with_database(parcel, |database| {
            check_fit(
                &parcel.database,
                &parcel.table,
                &parcel.format,
                schema,
                database.tables.get(&parcel.table),
            )
        })
    }

    fn with_database<T>(&self, parcel: &Parcel, action: impl FnOnce(&mut Database) -> T) -> T {
        let mut databases = self.databases.lock().unwrap_or_else(PoisonError::into_inner);
        action(databases.entry(parcel.database.clone()).or_default())
    }
}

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

    fn fit(existing: Option<&str>) -> Result<(), String> {
        let existing: Option<Schema> = existing.map(|text| text.parse().unwrap());
        let parcel = Parcel::example("".into());
        check_fit(
            &parcel.database,
            &parcel.table,
            &parcel.format,
            parcel.schema.as_ref().unwrap(),
            existing.as_ref(),
        )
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
