//! The kinds of target, each with the keys that only it has.

use std::path::{Path, PathBuf};

use super::cluster::{ClusterConfig, LOCAL};
use super::proxy::ProxyConfig;

#[derive(Clone, Debug)]
pub enum TargetKind {
    Cluster(Box<ClusterConfig>),
    Proxy(ProxyConfig),
    Folder(PathBuf),
}

impl Default for TargetKind {
    fn default() -> Self {
        Self::Cluster(Box::default())
    }
}

impl TargetKind {
    /// Whether its rows end up in a cluster's tables, which have columns and limits of their own.
    pub fn has_tables(&self) -> bool {
        self.folder().is_none()
    }

    /// That cluster's URL, or `local`.
    pub fn endpoint(&self) -> Option<&str> {
        match self {
            Self::Cluster(cluster) => cluster.endpoint.as_deref(),
            Self::Proxy(proxy) => proxy.endpoint.as_deref(),
            Self::Folder(_) => None,
        }
    }

    /// Whether that is an embedded cluster: this process's, or its proxy's.
    pub fn is_local(&self) -> bool {
        self.endpoint() == Some(LOCAL)
    }

    /// Where it writes on this machine.
    pub fn folder(&self) -> Option<&Path> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }

    pub fn default_to_local(&mut self) {
        let endpoint = match self {
            Self::Cluster(cluster) => &mut cluster.endpoint,
            Self::Proxy(proxy) => &mut proxy.endpoint,
            Self::Folder(_) => return,
        };
        endpoint.get_or_insert_with(|| LOCAL.to_owned());
    }
}
