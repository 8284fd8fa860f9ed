//! What calls to Azure Storage share: signed URLs, errors, and moving on to another account.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::{Position, Url, form_urlencoded};

use super::endpoint::is_confidential;
use super::error::{is_transient, labelled};
use super::http::{Reply, Request};
use super::resources::Resources;
use super::{Client, Error, ErrorKind};

/// The version of the blob and queue services that is spoken.
pub(super) const API_VERSION: &str = "2019-12-12";
const TRIES: usize = 3;

/// A container, queue or table, with the SAS that opens it. It displays without the SAS, and serializes with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StorageUrl {
    address: String,
    sas: SecretString,
}

impl StorageUrl {
    pub fn parse(text: &str) -> Option<Self> {
        let mut url = Url::parse(text).ok().filter(|url| url.has_host() && is_confidential(url))?;
        let sas = url.query().unwrap_or_default().into();
        url.set_query(None);
        url.set_fragment(None);
        Some(Self { address: url.as_str().trim_end_matches('/').to_owned(), sas })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Whether it has a SAS that has not expired.
    pub fn is_signed_at(&self, now: Timestamp) -> bool {
        let sas = self.sas.expose_secret();
        !sas.is_empty() && expiry(sas).is_none_or(|expiry| now < expiry)
    }

    /// The same resource of a server that has moved to `origin`.
    pub(super) fn moved_to(&self, origin: &Url) -> Self {
        let address = format!("{}{}", &origin[..Position::BeforePath], self.signed("", "").path());
        Self { address, sas: self.sas.clone() }
    }

    /// The host on Azure; emulators name the account in the path.
    pub fn account(&self) -> &str {
        self.address.rsplit_once('/').map_or(&self.address, |(account, _)| account)
    }

    /// The URL of `suffix` under this resource. `parameters` is empty or ends in `&`.
    pub(super) fn signed(&self, suffix: &str, parameters: &str) -> Url {
        let text = format!("{}{suffix}?{parameters}{}", self.address, self.sas.expose_secret());
        Url::parse(&text).expect("a URL stays one when its path and query grow")
    }
}

impl PartialEq for StorageUrl {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address && self.sas.expose_secret() == other.sas.expose_secret()
    }
}

impl Eq for StorageUrl {}

impl From<StorageUrl> for String {
    fn from(url: StorageUrl) -> Self {
        url.signed("", "").into()
    }
}

impl TryFrom<String> for StorageUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a storage URL")
    }
}

impl fmt::Display for StorageUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

/// When a SAS says that it ends.
pub(super) fn expiry(sas: &str) -> Option<Timestamp> {
    let (_, text) = form_urlencoded::parse(sas.as_bytes()).find(|(name, _)| name == "se")?;
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse().ok()?).ok())
}

/// A kind of storage call.
pub(super) struct Operation {
    /// Goes before the resource's address in errors.
    pub action: &'static str,
    /// Whether doing it twice is harmless.
    pub is_repeatable: bool,
}

impl Client {
    /// Runs `call` on the best of `candidates`, then on others, or with a renewed SAS, while it fails.
    pub(super) async fn with_storage<T, F: Future<Output = Result<T, Error>>>(
        &self,
        operation: Operation,
        candidates: impl Fn(&Resources) -> &[StorageUrl],
        call: impl Fn(StorageUrl, Arc<Resources>) -> F,
    ) -> Result<T, Error> {
        let mut tried = Vec::new();
        let mut failure = None;
        while tried.len() < TRIES {
            let resources = self.current_resources().await?;
            let started = Instant::now();
            let untried = candidates(&resources).iter().filter(|url| !tried.contains(*url));
            let Some(url) = self.ranking.pick(untried, started).cloned() else { break };
            if let Some(error) = &failure {
                tracing::warn!(%error, "trying storage again");
            }

            let outcome = call(url.clone(), resources).await;
            self.ranking.record(&url, outcome.is_ok(), Instant::now());
            let error = match outcome {
                Ok(value) => return Ok(value),
                Err(error) => error.during(format_args!("{} {url}", operation.action)),
            };
            if error.is_in_doubt() && !operation.is_repeatable {
                return Err(error);
            }
            // Storage may hang up on a large body that it has refused, and then its 403 is never read.
            if error.status.map_or(error.is_in_doubt(), is_stale) {
                self.resources.expire(started, Instant::now()).await;
            }
            tried.push(url);
            failure = Some(error);
        }
        Err(failure
            .unwrap_or_else(|| Error::transient(format!("{} a resource that is retired", operation.action))))
    }

    pub(super) async fn send_to_storage(&self, request: Request) -> Result<Reply, Error> {
        successful(self.http.send(request).await?)
    }
}

pub(super) fn successful(reply: Reply) -> Result<Reply, Error> {
    if reply.status.is_success() {
        return Ok(reply);
    }
    let may_pass = is_transient(reply.status) || is_stale(reply.status);
    let kind = if may_pass { ErrorKind::Transient } else { ErrorKind::Permanent };
    // Only the code is taken, because the text of a refusal can quote the signature.
    let message = labelled(&reply.status.to_string(), &error_code(&reply).unwrap_or_default());
    Err(reply.annotate(Error::new(kind, message)))
}

pub(super) fn error_code(reply: &Reply) -> Option<String> {
    reply.header("x-ms-error-code").map(str::to_owned).or_else(|| {
        let body: serde_json::Value = serde_json::from_str(&reply.body).ok()?;
        Some(body["odata.error"]["code"].as_str()?.to_owned())
    })
}

/// How storage answers an expired SAS, and a resource that the cluster has retired.
fn is_stale(status: StatusCode) -> bool {
    matches!(status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
}
