//! Tokens for an Azure service that is not a cluster.

use std::sync::Arc;
use std::time::SystemTime;

use secrecy::SecretString;

use super::Authenticator;
use crate::kusto::http::Http;
use crate::kusto::{ClientSettings, Credentials, Error};

pub struct ResourceTokens(Authenticator);

impl ResourceTokens {
    /// The endpoint is the service's own, and is never called.
    pub fn new(settings: ClientSettings, scope: &str) -> Result<Self, Error> {
        let http = Arc::new(Http::new(settings.timeout, settings.network.clone()));
        let authenticator = Authenticator::for_resource(settings, scope, http)?;
        if matches!(authenticator.credentials, Credentials::Ambient | Credentials::Token(_)) {
            return Err(Error::permanent("on loopback no credentials are assumed: set `auth`"));
        }
        Ok(Self(authenticator))
    }

    /// With the time at which it expires.
    pub async fn token(&self) -> Result<(SecretString, SystemTime), Error> {
        self.0.signed_in_token().await
    }
}
