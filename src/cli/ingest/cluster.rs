//! Reaches the cluster, and settles between queued and direct ingestion.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::args::Args;
use super::connection::{Connection, Keyword};
use super::identity;
use crate::cli::connect::local_dir;
use crate::config::{Error, LOCAL, MappingChoice};
use crate::delivery::Backoff;
use crate::kusto::{self, Client, ClientSettings, Endpoint, ErrorKind, Location, Role, ServiceKind};
use crate::limits;
use crate::load::Sending;
use crate::local;

/// How often a first call is made, which takes some six seconds if each fails at once.
const TRIES: usize = 7;
/// The embedded cluster ingests a blob before it answers its message.
const EMBEDDED_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Cluster {
    pub client: Client,
    /// The same each time that this cluster is meant.
    pub identity: String,
    is_named_for_ingestion: bool,
    _embedded: Option<local::Cluster>,
}

impl Cluster {
    /// Opens no connection.
    pub fn new(args: &Args, connection: &Connection) -> Result<Self> {
        let usage = |error: kusto::Error| Error::new(error.to_string());
        let url = connection.url().ok_or_else(|| Error::new("give a connection string first, or `local`"))?;
        let given = identity::given(args, connection)?;
        if connection.get(Keyword::ForQueries).is_some() {
            tracing::warn!("the connection string has a keyword for queries, which has no bearing on a load");
        }
        let embedded = (url == LOCAL).then(|| local::Cluster::embed(&local_dir(&args.data_dir)));
        let embedded = embedded.transpose().context("cannot start the embedded cluster")?;
        let (identity, settings) = match &embedded {
            Some(cluster) => (
                cluster.id().to_string(),
                ClientSettings { timeout: EMBEDDED_TIMEOUT, ..cluster.client_settings() },
            ),
            None => {
                let endpoint = Endpoint::parse(&url).map_err(usage)?;
                let credentials =
                    given.unwrap_or_else(|| identity::implied(connection, endpoint.is_loopback()));
                (endpoint.key(), ClientSettings { credentials, ..ClientSettings::new(endpoint) })
            }
        };
        let settings = ClientSettings {
            trusted_hosts: args.trusted_host.clone(),
            application_name: connection.get(Keyword::TraceApplication).map(str::to_owned),
            user_name: connection.get(Keyword::TraceUser).map(str::to_owned),
            ..settings
        };
        let client = Client::new(settings).map_err(usage)?;
        Ok(Self {
            client,
            identity,
            is_named_for_ingestion: Endpoint::names_ingestion(&url),
            _embedded: embedded,
        })
    }

    /// Signs in, and fits `sending` to what the endpoint turns out to be.
    pub async fn connect(&mut self, args: &Args, sending: &mut Sending) -> Result<()> {
        let kind = if self.is_named_for_ingestion {
            ServiceKind::Ingestion
        } else {
            self.ask_kind(&sending.database).await?
        };
        if kind == ServiceKind::Embedded && args.resend_after.is_none() {
            sending.resend_after = limits::LOCAL_RESEND_AFTER;
        }
        match (kind, args.direct_flag()) {
            (ServiceKind::Ingestion, Some(flag)) => bail!(Error::new(format!(
                "{flag} is for direct ingestion, and the endpoint queues: remove it, or give the URL without `ingest-`"
            ))),
            (ServiceKind::Engine, _) => {
                args.make_direct(sending);
                sending.sends_paths = !Location::is_url(&args.source) && self.is_emulator().await;
            }
            (ServiceKind::Embedded, Some(_)) => args.make_direct(sending),
            (_, None) => {
                check_message_size(sending)?;
                let resources = patiently(async || self.client.storage_count().await).await;
                resources.map_err(|error| error.with_grant(Role::Ingestor, &sending.database))?;
            }
        }
        Ok(())
    }

    /// Only a warning: the service has the last word, and a mapping may create the table.
    pub async fn warn_of_missing_table(&self, Sending { database, table, mapping, .. }: &Sending) {
        if !matches!(mapping, Some(MappingChoice::Inline(_)))
            && self.client.database_schema(database).await.is_ok_and(|tables| !tables.contains_key(table))
        {
            tracing::warn!(
                "database {database} shows no table {table}, so the service may refuse every file"
            );
        }
    }

    /// Microsoft's emulator is an engine on this machine with no ingestion service.
    async fn is_emulator(&self) -> bool {
        self.client.endpoint().is_loopback()
            && patiently(async || self.client.storage_count().await)
                .await
                .is_err_and(|error| matches!(error.kind(), ErrorKind::Permanent | ErrorKind::NotFound))
    }

    async fn ask_kind(&mut self, database: &str) -> Result<ServiceKind> {
        let kind = match patiently(async || self.client.service_kind(database).await).await {
            // Every engine knows the command.
            Err(error)
                if error.status().is_some()
                    && matches!(error.kind(), ErrorKind::Permanent | ErrorKind::NotFound) =>
            {
                ServiceKind::Ingestion
            }
            kind => kind?,
        };
        if kind == ServiceKind::Ingestion {
            self.client = self.client.clone().with_engine_as_ingest();
        }
        Ok(kind)
    }
}

async fn patiently<T>(call: impl AsyncFn() -> Result<T, kusto::Error>) -> Result<T, kusto::Error> {
    let mut backoff = Backoff::new(uuid::Uuid::new_v4());
    for _ in 1..TRIES {
        match call().await {
            Err(error) if error.kind() == ErrorKind::Transient => {
                tracing::debug!("{error}; trying again");
                tokio::time::sleep(backoff.after_trouble(&error.into())).await;
            }
            outcome => return outcome,
        }
    }
    call().await
}

fn check_message_size(sending: &Sending) -> Result<(), Error> {
    // Both are JSON inside a JSON string.
    let extras = json!([sending.mapping, Value::from(sending.tags.clone()).to_string()]);
    if extras.to_string().len() > limits::MESSAGE_EXTRA_BYTES {
        return Err(Error::new(
            "the mapping and the tags are too long for a queue message: store the mapping in the cluster and use -mappingRef",
        ));
    }
    Ok(())
}
