//! The keys of a target that calls a cluster itself.

use schemars::JsonSchema;
use serde::Deserialize;

use super::http::HttpOptions;
use crate::config::{CredentialKeys, IngestionConfig};

/// The endpoint that means the embedded cluster.
pub const LOCAL: &str = "local";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ClusterConfig {
    /// An engine or `ingest-` URL, or `local`.
    pub endpoint: Option<String>,
    /// The ingestion service's URL, if it is not the engine's with `ingest-` before it.
    pub ingest_endpoint: Option<String>,
    /// Hosts besides the service's own that may be sent a token.
    pub trusted_hosts: Vec<String>,
    #[serde(skip)]
    pub http: HttpOptions,
    #[serde(skip)]
    pub credentials: CredentialKeys,
    #[serde(skip)]
    pub ingestion: IngestionConfig,
}

impl ClusterConfig {
    pub fn is_embedded(&self) -> bool {
        self.endpoint.as_deref() == Some(LOCAL)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.http.check()?;
        if self.ingestion.resend_after.is_some_and(|span| span.0.is_zero()) {
            return Err("`resend_after` must be more than 0".into());
        }
        self.credentials.credentials().map(drop)
    }
}
