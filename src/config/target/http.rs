//! How a target that is a server is reached.

use std::path::PathBuf;

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

use crate::config::Span;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct HttpOptions {
    /// For connecting and for silence, not for a transfer that is moving.
    pub timeout: Option<Span>,
    /// A URL, which may hold a password. `HTTPS_PROXY` if unset.
    #[schemars(with = "Option<String>")]
    pub http_proxy: Option<SecretString>,
    /// Hosts that are reached without `http_proxy`. `NO_PROXY` if unset.
    pub no_proxy: Option<Vec<String>>,
    /// Certificates in PEM that are trusted besides the system's.
    pub ca_file: Option<PathBuf>,
}

impl HttpOptions {
    pub(super) fn check(&self) -> Result<(), String> {
        if self.no_proxy.is_some() && self.http_proxy.is_none() {
            return Err("`no_proxy` lists exceptions to `http_proxy`: for HTTPS_PROXY, set NO_PROXY".into());
        }
        if self.timeout.is_some_and(|span| span.0.is_zero()) {
            return Err("`timeout` must be more than 0".into());
        }
        Ok(())
    }
}
