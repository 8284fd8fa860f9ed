//! How a client reaches its cluster and signs in.

use std::time::Duration;

use super::{Credentials, Endpoint, Network};

#[derive(Clone, Debug)]
pub struct ClientSettings {
    pub endpoint: Endpoint,
    pub credentials: Credentials,
    /// What a token is asked for, in place of what the cluster names.
    pub scope: Option<String>,
    /// Where an application signs in, in place of where the cluster says.
    pub authority_host: Option<String>,
    pub network: Network,
    /// For connecting and for silence, not for a transfer that is moving.
    pub timeout: Duration,
    /// Hosts besides Microsoft's that may be sent a token; see [`Endpoint::check_trusted`].
    pub trusted_hosts: Vec<String>,
    /// The names under which the service traces calls.
    pub application_name: Option<String>,
    pub user_name: Option<String>,
    /// The cluster is part of this process. It is its own storage account, and had another port in earlier runs.
    pub is_embedded: bool,
}

impl ClientSettings {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
    /// The engine is silent while it ingests, and a request that is repeated too soon stores its rows twice.
    pub const STREAMING_TIMEOUT: Duration = Duration::from_secs(60);

    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            credentials: Credentials::Ambient,
            scope: None,
            authority_host: None,
            network: Network::default(),
            timeout: Self::DEFAULT_TIMEOUT,
            trusted_hosts: Vec::new(),
            application_name: None,
            user_name: None,
            is_embedded: false,
        }
    }
}
