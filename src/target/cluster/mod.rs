//! A cluster that this process calls itself, with queued or streaming ingestion.

mod check;
mod discovery;
mod streaming_policy;
#[cfg(test)]
mod tests;
mod transport;
mod upkeep;

use anyhow::Result;
use async_trait::async_trait;
pub use streaming_policy::enable_streaming;

use self::transport::ClusterTransport;
use self::upkeep::TableCache;
use super::{Checklist, Discovery, Target, http};
use crate::config::{ClusterConfig, IngestionConfig, Mode, Properties};
use crate::delivery::{self, Hooks, Outcome, SealedBlob, Settings, Stage};
use crate::kusto::{Client, ClientSettings, Endpoint};
use crate::plan::TargetPlan;

pub struct ClusterTarget {
    client: Client,
    settings: Settings,
    tables: TableCache,
}

impl ClusterTarget {
    pub fn new(client: Client, properties: &Properties, ingestion: &IngestionConfig) -> Self {
        let settings = Settings::new(properties, ingestion, client.endpoint().is_loopback());
        Self { client, tables: TableCache::new(settings.streaming.is_some()), settings }
    }
}

/// `embedded` is the embedded cluster's own, which needs none of the keys that lead to a real one.
pub fn client_settings(
    config: &ClusterConfig,
    mode: Mode,
    embedded: Option<ClientSettings>,
) -> Result<ClientSettings> {
    let timeout = http::timeout(&config.http, mode);
    if let Some(settings) = embedded {
        return Ok(ClientSettings { timeout, ..settings });
    }
    let mut endpoint = Endpoint::parse(config.endpoint.as_deref().unwrap_or_default())?;
    if let Some(ingest) = &config.ingest_endpoint {
        endpoint = endpoint.with_ingest(ingest)?;
    }
    Ok(ClientSettings {
        credentials: config.credentials.credentials().map_err(anyhow::Error::msg)?,
        scope: config.credentials.scope.clone(),
        authority_host: config.credentials.authority_host.clone(),
        network: http::network(&config.http)?,
        timeout,
        trusted_hosts: config.trusted_hosts.clone(),
        ..ClientSettings::new(endpoint)
    })
}

#[async_trait(?Send)]
impl Target for ClusterTarget {
    async fn learn_tables(&self, plan: &TargetPlan) -> Discovery {
        discovery::ask(&self.client, plan).await
    }

    async fn deliver(&self, blob: &SealedBlob, stage: Stage, hooks: &dyn Hooks) -> Outcome {
        let Self { client, settings, tables } = self;
        let transport = &mut ClusterTransport { client, settings, tables, blob, uploaded: None };
        delivery::drive(blob, stage, settings, transport, hooks)
            .await
            .expect("this transport never leaves off")
    }

    async fn check(&self, plan: &TargetPlan, checklist: &mut Checklist) -> bool {
        let may_queue = self.settings.streaming.as_ref().is_none_or(|own| own.fallback_age.is_some());
        check::run(&self.client, may_queue, plan, checklist).await.is_some()
    }

    fn client(&self) -> Result<&Client, &'static str> {
        Ok(&self.client)
    }
}
