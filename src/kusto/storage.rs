//! What calls to Azure Storage share: signed URLs, errors, and moving on to another account.

use std::sync::Arc;
use std::time::Instant;

use reqwest::StatusCode;

use super::error::{is_transient, labelled};
use super::http::{Reply, Request};
use super::resources::Resources;
use super::storage_url::StorageUrl;
use super::{Client, Error, ErrorKind};

/// The ingestion service ignores the database, and this is what Microsoft's clients send.
const NO_DATABASE: &str = "NetDefaultDB";

/// The version of the blob and queue services that is spoken.
pub(super) const API_VERSION: &str = "2019-12-12";
const TRIES: usize = 3;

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

impl Client {
    pub(super) async fn current_resources(&self) -> Result<Arc<Resources>, Error> {
        let fetch = async {
            let ask = |command| self.execute_on(self.endpoint().ingest(), NO_DATABASE, command, None);
            let listing = ask(".get ingestion resources").await?;
            let identity_token = ask(".get kusto identity token").await?.only_text()?;
            Resources::parse(&listing, identity_token.into())
        };
        let resources = self.resources.get(Instant::now(), fetch).await;
        resources.map_err(|error| error.during("fetching the ingestion resources").before_sending())
    }

    /// How many containers the cluster lends for uploads.
    pub async fn storage_count(&self) -> Result<usize, Error> {
        Ok(self.current_resources().await?.containers.len())
    }

    /// Has the storage signatures and the identity token renewed soon, after the service found fault with one.
    pub async fn expire_resources(&self) {
        let now = Instant::now();
        self.resources.expire(now, now).await;
    }
}
