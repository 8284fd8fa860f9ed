//! The handle on one cluster, and its commands and queries.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{CONTROLS, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use url::Url;

use super::auth::Authenticator;
use super::error::ServiceError;
use super::http::{APPLICATION, APPLICATION_VERSION, Http, Reply, Request};
use super::ranking::Ranking;
use super::resources::ResourceCache;
use super::settings::ClientSettings;
use super::status_cache::Reports;
use super::{Endpoint, Error, ErrorKind, ResultTable};

const API_VERSION: &str = "2024-12-12";

/// Clones share connections, tokens and ingestion resources.
#[derive(Clone)]
pub struct Client {
    endpoint: Arc<Endpoint>,
    pub(super) authenticator: Arc<Authenticator>,
    trace_names: Arc<[(HeaderName, HeaderValue)]>,
    pub(super) is_embedded: bool,
    pub(super) http: Arc<Http>,
    pub(super) resources: Arc<ResourceCache>,
    pub(super) ranking: Arc<Ranking>,
    pub(super) reports: Arc<Reports>,
}

impl Client {
    /// Opens no connection. Fails if the endpoint may not be sent a token or the credentials are unusable.
    pub fn new(settings: ClientSettings) -> Result<Self, Error> {
        settings.endpoint.check_trusted(&settings.trusted_hosts)?;
        let http = Arc::new(Http::new(settings.timeout, settings.network.clone()));
        let names = [
            ("x-ms-app", settings.application_name.as_deref().or(Some(APPLICATION))),
            ("x-ms-user", settings.user_name.as_deref()),
        ];
        // A header's value must be ASCII.
        let trace_names = names.into_iter().filter_map(|(header, name)| {
            let name = utf8_percent_encode(name?, CONTROLS).to_string();
            Some((HeaderName::from_static(header), name.try_into().ok()?))
        });
        Ok(Self {
            trace_names: trace_names.collect(),
            endpoint: Arc::new(settings.endpoint.clone()),
            is_embedded: settings.is_embedded,
            authenticator: Arc::new(Authenticator::new(settings, Arc::clone(&http))?),
            http,
            resources: Arc::default(),
            ranking: Arc::default(),
            reports: Arc::default(),
        })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// For an endpoint that turns out to be the ingestion service itself.
    pub fn with_engine_as_ingest(self) -> Self {
        Self { endpoint: Arc::new(self.endpoint.with_engine_as_ingest()), ..self }
    }

    /// Gets a token, and names the kind of credentials that it came from.
    pub async fn sign_in(&self) -> Result<&'static str, Error> {
        self.authenticator.token().await.map(|_| self.authenticator.credentials.name())
    }

    /// Runs a management command or a query on the engine, and returns its first table.
    pub async fn execute(&self, database: &str, text: &str) -> Result<ResultTable, Error> {
        self.execute_on(self.endpoint.engine(), database, text, None).await
    }

    /// `patience` is for a command that is silent for as long as it works.
    pub(super) async fn execute_on(
        &self,
        service: &Url,
        database: &str,
        text: &str,
        patience: Option<Duration>,
    ) -> Result<ResultTable, Error> {
        let mut url = service.clone();
        url.set_path(if is_command(text) { "/v1/rest/mgmt" } else { "/v1/rest/query" });
        let mut body = json!({"db": database, "csl": text});
        if let Some(minutes) = patience.map(|patience| patience.as_secs() / 60) {
            let limit = format!("{:02}:{:02}:00", minutes / 60, minutes % 60);
            body["properties"] = json!({"Options": {"servertimeout": limit}});
        }
        let body = body.to_string();

        let request = || {
            Request::new(Method::POST, url.clone())
                .header("content-type", "application/json; charset=utf-8")
                .patience(patience)
                .body(body.clone())
        };
        let reply = self.send_to_cluster(&url, request).await?;
        result_of(&reply)
    }

    /// Signs the request, and makes it again with a new token if the old one is refused.
    pub(super) async fn send_to_cluster(
        &self,
        url: &Url,
        request: impl Fn() -> Request,
    ) -> Result<Reply, Error> {
        let reply = self.send_signed(url, request()).await?;
        if reply.status == StatusCode::UNAUTHORIZED && self.authenticator.forget_token().await {
            return self.send_signed(url, request()).await;
        }
        Ok(reply)
    }

    async fn send_signed(&self, url: &Url, request: Request) -> Result<Reply, Error> {
        let mut request = request
            .header("accept", "application/json")
            .header("x-ms-version", API_VERSION)
            .header("x-ms-client-version", APPLICATION_VERSION);
        for (header, name) in self.trace_names.iter().cloned() {
            request = request.header_value(header, name);
        }
        let token = self.authenticator.token().await.map_err(Error::before_sending)?;
        if let Some(token) = &token {
            request = request.header_value(AUTHORIZATION, bearer(token)?);
        }
        let sent = self.http.send(request).await;
        let mut reply = sent.map_err(|error| error.during(url.origin().ascii_serialization()))?;
        if let Some(token) = &token {
            reply.hide(token);
        }
        Ok(reply)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("endpoint", &self.endpoint.key()).finish_non_exhaustive()
    }
}

pub(super) fn result_of(reply: &Reply) -> Result<ResultTable, Error> {
    let table = match reply.status {
        StatusCode::OK => ResultTable::parse(&reply.body),
        StatusCode::UNAUTHORIZED => Err(Error::new(
            ErrorKind::Unauthenticated,
            "401 Unauthorized: the token is missing, expired or for another cluster; check the credentials",
        )),
        status => Err(ServiceError::from_body(&reply.body).into_error(status)),
    };
    table.map_err(|error| reply.annotate(error))
}

pub(crate) fn bearer(token: &SecretString) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose_secret())).map_err(|_| {
        Error::new(ErrorKind::Unauthenticated, "the token has a control character in it: copy it again")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

/// A management command starts with a dot, after any comment lines.
fn is_command(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim_start);
    lines.find(|line| !line.is_empty() && !line.starts_with("//")).is_some_and(|line| line.starts_with('.'))
}
