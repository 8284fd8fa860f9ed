//! From a target's config to the target itself, starting the embedded cluster if that is what it names.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::config::{self, ClusterConfig, Config, TargetKind};
use crate::kusto::Client;
use crate::local::Cluster;
use crate::target::{ClusterTarget, FolderTarget, ProxyTarget, Target, client_settings};

/// Keeps the embedded cluster alive while its clients are.
pub struct Connector {
    local_dir: PathBuf,
    local: Option<Cluster>,
}

impl Connector {
    pub fn new(config: &Config) -> Self {
        Self { local_dir: local_dir(&config.data_dir), local: None }
    }

    /// Opens no connection.
    pub fn target(&mut self, target: &config::Target) -> Result<Rc<dyn Target>> {
        let properties = &target.properties;
        Ok(match &properties.kind {
            TargetKind::Cluster(cluster) => {
                cluster.ingestion.caveats().for_each(|caveat| tracing::warn!("{}", target.error(caveat)));
                Rc::new(ClusterTarget::new(self.client(target, cluster)?, properties, &cluster.ingestion))
            }
            TargetKind::Proxy(proxy) => {
                Rc::new(ProxyTarget::new(proxy, properties).map_err(|error| target.error(error))?)
            }
            TargetKind::Folder(folder) => Rc::new(FolderTarget(folder.clone())),
        })
    }

    pub fn client(&mut self, target: &config::Target, cluster: &ClusterConfig) -> Result<Client> {
        let embedded = if cluster.is_embedded() { Some(self.embedded()?.client_settings()) } else { None };
        let settings = client_settings(cluster, target.properties.mode, embedded);
        Ok(settings.and_then(|settings| Ok(Client::new(settings)?)).map_err(|error| target.error(error))?)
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
