//! The properties of `syslog` and `tcp` sources.

use std::num::NonZeroUsize;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Listen, Network, Span, Tls};

const DEFAULT_IDLE_TIMEOUT: Span = Span::seconds(3600);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SocketSource {
    /// A bare port means loopback.
    pub listen: Listen,
    /// If unset, `syslog` takes both UDP and TCP, or only TLS if `tls` is set.
    pub protocol: Option<Protocol>,
    /// Turns TLS on.
    pub tls: Option<Tls>,
    /// The only networks that senders may be in.
    pub allowed_networks: Option<Vec<Network>>,
    /// The only tables that senders may name.
    pub allowed_tables: Option<Vec<String>>,
    /// How many connections may be open at once. 10,000 if unset.
    pub max_connections: Option<NonZeroUsize>,
    /// A connection that ends no frame for this long is closed. An hour if unset, and 0 means never.
    pub idle_timeout: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Udp,
    /// With TLS if `tls` is set.
    Tcp,
    Tls,
}

impl SocketSource {
    pub fn access(&self) -> Access<'_> {
        Access {
            tls: self.tls.as_ref(),
            allowed_networks: self.allowed_networks.as_deref(),
            allowed_tables: self.allowed_tables.as_deref(),
            max_connections: self.max_connections,
        }
    }

    pub fn takes_connections(&self) -> bool {
        self.protocol != Some(Protocol::Udp)
    }

    /// For `syslog`.
    pub fn takes_datagrams(&self) -> bool {
        self.protocol.map_or(self.tls.is_none(), |protocol| protocol == Protocol::Udp)
    }

    pub fn idle_limit(&self) -> Duration {
        Some(self.idle_timeout.unwrap_or(DEFAULT_IDLE_TIMEOUT).0)
            .filter(|limit| !limit.is_zero())
            .unwrap_or(Duration::MAX)
    }

    pub(super) fn check_for_syslog(&self) -> Result<(), String> {
        let for_connections = [
            ("tls", self.tls.is_some()),
            ("max_connections", self.max_connections.is_some()),
            ("idle_timeout", self.idle_timeout.is_some()),
        ];
        match (self.protocol, for_connections.iter().find(|(_, is_set)| *is_set)) {
            (Some(Protocol::Udp), Some((key, _))) => {
                Err(format!("`{key}` is for connections, and UDP has none: remove it, or change `protocol`"))
            }
            (Some(Protocol::Tls), _) if self.tls.is_none() => {
                Err("`protocol: tls` needs a certificate: add `tls: {cert: FILE, key: FILE}`".into())
            }
            _ => self.access().check(),
        }
    }

    pub(super) fn check_for_lines(&self) -> Result<(), String> {
        match self.takes_connections() {
            true => self.check_for_syslog(),
            false => Err("a `tcp` source takes no UDP: `type: syslog` does, for any text".into()),
        }
    }
}
