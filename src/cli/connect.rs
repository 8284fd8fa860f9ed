//! From a target's config to a client, starting the embedded cluster if that is what it names.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use crate::config::{self, Config, Properties};
use crate::delivery::forward::{ForwardSettings, Forwarder, Place};
use crate::delivery::{Settings, Target};
use crate::kusto::{Client, ClientSettings, Endpoint, Network};
use crate::local::Cluster;

/// Keeps the embedded cluster alive while its clients are.
pub struct Connector {
    local_dir: PathBuf,
    local: Option<Cluster>,
}

impl Connector {
    pub fn new(config: &Config) -> Self {
        Self { local_dir: local_dir(&config.data_dir), local: None }
    }

    pub fn target(&mut self, target: &config::Target) -> Result<Target> {
        let properties = &target.properties;
        if let Some(folder) = &properties.out {
            return Ok(Target::Folder(folder.clone()));
        }
        if let Some(url) = &properties.function_app {
            return Ok(Target::Proxy(forwarder(url, properties).map_err(|error| target.error(error))?));
        }
        for caveat in properties.ingestion_caveats() {
            tracing::warn!("{}", target.error(caveat));
        }
        let client = self.client(target)?;
        let settings = Arc::new(Settings::new(properties, client.endpoint().is_loopback()));
        Ok(Target::Cluster { client, settings })
    }

    /// Opens no connection.
    pub fn client(&mut self, target: &config::Target) -> Result<Client> {
        let properties = &target.properties;
        let client = match properties.endpoint.as_deref() {
            _ if properties.is_forwarded() => Err(anyhow!("it has no way to the cluster: ask on the proxy")),
            Some(url) if url != config::LOCAL => remote_client(url, properties),
            _ => local_client(self.embedded()?, properties),
        };
        Ok(client.map_err(|error| target.error(error))?)
    }

    fn embedded(&mut self) -> Result<&Cluster> {
        let cluster = match self.local.take() {
            Some(cluster) => cluster,
            None => Cluster::embed(&self.local_dir).context("cannot start the embedded cluster")?,
        };
        Ok(self.local.insert(cluster))
    }
}

/// Where the embedded cluster keeps its tables.
pub fn local_dir(data_dir: &Path) -> PathBuf {
    data_dir.join("local")
}

/// The embedded cluster needs none of the settings that lead to a real one.
fn local_client(cluster: &Cluster, properties: &Properties) -> Result<Client> {
    Ok(Client::new(ClientSettings { timeout: timeout(properties), ..cluster.client_settings() })?)
}

fn remote_client(url: &str, properties: &Properties) -> Result<Client> {
    let mut endpoint = Endpoint::parse(url)?;
    if let Some(ingest) = &properties.ingest_endpoint {
        endpoint = endpoint.with_ingest(ingest)?;
    }
    Ok(Client::new(ClientSettings {
        credentials: properties.credentials().map_err(anyhow::Error::msg)?,
        scope: properties.scope.clone(),
        authority_host: properties.authority_host.clone(),
        network: network(properties)?,
        timeout: timeout(properties),
        trusted_hosts: properties.trusted_hosts.clone(),
        ..ClientSettings::new(endpoint)
    })?)
}

fn forwarder(url: &str, properties: &Properties) -> Result<Forwarder> {
    let endpoint = match properties.endpoint.as_deref() {
        Some(url) if url != config::LOCAL => Endpoint::parse(url)?.key(),
        _ => config::LOCAL.to_owned(),
    };
    Ok(Forwarder::new(ForwardSettings {
        url: url.to_owned(),
        token: properties.function_token.clone().context("`function_app` needs `function_token`")?,
        allows_http: properties.function_allow_http,
        place: Place { endpoint, database: properties.database().unwrap_or_default().to_owned() },
        timeout: timeout(properties),
        network: network(properties)?,
    })?)
}

fn network(properties: &Properties) -> Result<Network> {
    let mut network = Network::default();
    if let Some(url) = &properties.http_proxy {
        network.use_proxy(url, properties.no_proxy.as_deref())?;
    }
    if let Some(path) = &properties.ca_file {
        network.trust(path)?;
    }
    Ok(network)
}

fn timeout(properties: &Properties) -> Duration {
    let default = match properties.mode {
        config::Mode::Streaming => ClientSettings::STREAMING_TIMEOUT,
        config::Mode::Queued => ClientSettings::DEFAULT_TIMEOUT,
    };
    properties.timeout.map_or(default, |span| span.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streaming_waits_longer_unless_a_timeout_is_set() {
        let streaming = Properties { mode: config::Mode::Streaming, ..Properties::default() };
        let hurried = Properties { timeout: "5s".parse().ok(), ..streaming.clone() };
        let seconds = [Properties::default(), streaming, hurried].map(|own| timeout(&own).as_secs());
        assert_eq!(seconds, [30, 60, 5]);
    }
}
