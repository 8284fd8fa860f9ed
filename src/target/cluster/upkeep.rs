//! Makes sure that a table has a blob's columns, because the service drops other values without a word.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::delivery::{SealedBlob, TableUpkeep};
use crate::kusto::{Client, Error, ErrorKind, Role};
use crate::table::Schema;
use crate::target::fit::check_fit;

/// Lets the blobs of a held table share one look at the database.
pub(super) const READING_LIFE: Duration = Duration::from_secs(1);
/// How long a role that may only ingest goes without asking for schemas again.
const DENIAL_LIFE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct TableCache {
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

impl TableCache {
    pub fn new(is_streaming: bool) -> Self {
        Self { is_streaming, ..Self::default() }
    }

    pub async fn ensure(&self, client: &Client, blob: &SealedBlob) -> Result<(), Error> {
        let Some(schema) = blob.schema.as_deref().filter(|_| blob.upkeep != TableUpkeep::Unchecked) else {
            self.warn_of_unchecked_order(blob);
            return Ok(());
        };
        if self.check(blob, schema).is_ok() {
            return Ok(());
        }
        let _turn = self.turn.lock().await;
        if self.check(blob, schema).is_ok() {
            return Ok(());
        }
        if blob.upkeep == TableUpkeep::Create {
            return self.create_or_widen(client, blob, schema).await;
        }
        match self.read(client, blob).await.map(|()| self.check(blob, schema)) {
            Ok(Err(misfit))
                if blob.upkeep == TableUpkeep::AddColumns && misfit.kind() != ErrorKind::NotFound =>
            {
                self.create_or_widen(client, blob, schema).await
            }
            Ok(fit) => fit,
            Err(error) if error.kind() == ErrorKind::AccessDenied => {
                self.warn_of_unchecked_order(blob);
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    fn warn_of_unchecked_order(&self, blob: &SealedBlob) {
        let table = &blob.table;
        if !blob.positional_columns().is_empty()
            && self.with_database(blob, |database| database.warned_of.insert(table.clone()))
        {
            tracing::warn!(
                "table {table} is filled by position, and its columns cannot be checked: make sure that their \
                 order is that of `schema`, or set `format: json`"
            );
        }
    }

    /// Drops what is known of a table, after the service said that it is gone.
    pub fn forget(&self, blob: &SealedBlob) {
        self.with_database(blob, |database| {
            database.tables.remove(&blob.table);
            database.reading = None;
        });
    }

    pub fn note_throttling(&self, blob: &SealedBlob, now: Timestamp) {
        self.with_database(blob, |database| database.throttled_at.insert(blob.table.clone(), now));
    }

    pub fn throttled_at(&self, blob: &SealedBlob) -> Option<Timestamp> {
        self.with_database(blob, |database| database.throttled_at.get(&blob.table).copied())
    }

    async fn create_or_widen(
        &self,
        client: &Client,
        blob: &SealedBlob,
        schema: &Schema,
    ) -> Result<(), Error> {
        let merged = client.create_merge_table(&blob.database, &blob.table, schema).await;
        if merged.is_ok() && self.is_streaming {
            client.clear_streaming_cache(&blob.database, &blob.table).await?;
        }
        match merged {
            // Merging columns into a table says nothing of their order.
            Ok(()) if !blob.positional_columns().is_empty() => {
                self.forget(blob);
                self.read(client, blob).await.and_then(|()| self.check(blob, schema))
            }
            Ok(()) => {
                let schema = schema.clone();
                self.with_database(blob, |database| database.tables.insert(blob.table.clone(), schema));
                Ok(())
            }
            // The role is not needed for a table that is right already.
            Err(denial) if denial.kind() == ErrorKind::AccessDenied => match self.read(client, blob).await {
                Err(error) if error.kind() == ErrorKind::Transient => Err(error),
                Err(_) => Err(denial),
                Ok(()) => self.check(blob, schema).map_err(|misfit| match misfit.kind() {
                    ErrorKind::NotFound => denial.with_grant(Role::User, &blob.database),
                    _ => denial,
                }),
            },
            Err(error) => Err(error),
        }
    }

    async fn read(&self, client: &Client, blob: &SealedBlob) -> Result<(), Error> {
        let last = self.with_database(blob, |database| database.reading.clone());
        if let Some((outcome, _)) = last.filter(|(_, until)| Instant::now() < *until) {
            return outcome;
        }
        let tables = client.database_schema(&blob.database).await;
        let is_denied = tables.as_ref().is_err_and(|error| error.kind() == ErrorKind::AccessDenied);
        let until = Instant::now() + if is_denied { DENIAL_LIFE } else { READING_LIFE };
        self.with_database(blob, |database| {
            let outcome = tables.map(|tables| database.tables = tables);
            database.reading = Some((outcome.clone(), until));
            outcome
        })
    }

    fn check(&self, blob: &SealedBlob, schema: &Schema) -> Result<(), Error> {
        self.with_database(blob, |database| {
            check_fit(&blob.database, &blob.table, &blob.format, schema, database.tables.get(&blob.table))
        })
    }

    fn with_database<T>(&self, blob: &SealedBlob, action: impl FnOnce(&mut Database) -> T) -> T {
        let mut databases = self.databases.lock().unwrap_or_else(PoisonError::into_inner);
        action(databases.entry(blob.database.clone()).or_default())
    }
}
