//! One HTTP exchange: a request id, no redirects, and a timeout that counts only silence.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use reqwest::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Body, Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{Notify, OnceCell};
use url::Url;
use uuid::Uuid;

use super::Error;
use super::error::{HIDDEN, root_cause};
use super::network::{Network, Route, connection_fault};

pub(super) const APPLICATION: &str = env!("CARGO_PKG_NAME");
pub(super) const APPLICATION_VERSION: &str = concat!(env!("CARGO_PKG_NAME"), ":", env!("CARGO_PKG_VERSION"));

/// Four times the service's own limit on a query result.
const REPLY_BYTES: usize = 256 << 20;

pub(crate) struct Request {
    inner: reqwest::Request,
    /// Signalled as the body goes out.
    progress: Arc<Notify>,
    /// In place of the usual time limit on silence.
    patience: Option<Duration>,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self { inner: reqwest::Request::new(method, url), progress: Arc::default(), patience: None }
    }

    pub fn patience(self, patience: Option<Duration>) -> Self {
        Self { patience, ..self }
    }

    pub fn header(self, name: &'static str, value: &'static str) -> Self {
        self.header_value(HeaderName::from_static(name), HeaderValue::from_static(value))
    }

    pub fn header_value(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.inner.headers_mut().insert(name, value);
        self
    }

    pub fn body(mut self, body: impl Into<Body>) -> Self {
        *self.inner.body_mut() = Some(body.into());
        self
    }

    /// A body that may take any time to send, so long as it keeps moving.
    pub fn stream(
        self,
        length: u64,
        pieces: impl Stream<Item = std::io::Result<Bytes>> + Send + 'static,
    ) -> Self {
        let progress = Arc::clone(&self.progress);
        let pieces = pieces.inspect(move |_| progress.notify_one());
        self.header_value(CONTENT_LENGTH, length.into()).body(Body::wrap_stream(pieces))
    }
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
    request_id: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Removes a secret that a failed reply repeats from the request.
    pub fn hide(&mut self, secret: &SecretString) {
        if !self.status.is_success() && !secret.expose_secret().is_empty() {
            self.body = self.body.replace(secret.expose_secret(), HIDDEN);
        }
    }

    /// Completes an error that was read from this reply.
    pub fn annotate(&self, error: Error) -> Error {
        let mut error = error.with_request_id(&self.request_id);
        error.status = Some(self.status);
        error.retry_after = self.header(RETRY_AFTER.as_str()).and_then(retry_after);
        error.is_in_doubt = self.status == StatusCode::REQUEST_TIMEOUT
            || (self.status.is_server_error() && self.status != StatusCode::SERVICE_UNAVAILABLE);
        error
    }
}

/// Builds each kind of client at first use, because loading the system's trust store outlasts a small run.
#[derive(Debug)]
pub(crate) struct Http {
    timeout: Duration,
    network: Network,
    clients: [OnceCell<reqwest::Client>; 3],
}

impl Http {
    pub fn new(timeout: Duration, network: Network) -> Self {
        Self { timeout, network, clients: Default::default() }
    }

    /// Any status is a reply; an error means that none was read.
    pub async fn send(&self, mut request: Request) -> Result<Reply, Error> {
        let client = self.client(request.inner.url()).await?;
        let id = Uuid::new_v4().to_string();
        let id_header = HeaderValue::from_str(&id).expect("a UUID is ASCII");
        request.inner.headers_mut().insert("x-ms-client-request-id", id_header);

        let (progress, patience) = (&request.progress, request.patience.unwrap_or(self.timeout));
        let outcome = tokio::select! {
            outcome = exchange(client, request.inner, progress, id.clone()) => outcome,
            () = silence(progress, patience) => Err(unanswered(format!("no answer for {patience:?}"))),
        };
        outcome.map_err(|error| error.with_request_id(&id))
    }

    pub(super) async fn client(&self, url: &Url) -> Result<&reqwest::Client, Error> {
        let route = Route::to(url);
        self.clients[route as usize].get_or_try_init(|| self.network.client(route, self.timeout)).await
    }
}

async fn silence(progress: &Notify, patience: Duration) {
    while tokio::time::timeout(patience, progress.notified()).await.is_ok() {}
}

async fn exchange(
    client: &reqwest::Client,
    request: reqwest::Request,
    progress: &Notify,
    request_id: String,
) -> Result<Reply, Error> {
    let mut response = client.execute(request).await.map_err(network_error)?;
    progress.notify_one();
    let mut body = Vec::new();
    while let Some(piece) = response.chunk().await.map_err(network_error)? {
        progress.notify_one();
        if body.len() + piece.len() > REPLY_BYTES {
            return Err(unanswered(format!("the reply is over {} MB", REPLY_BYTES >> 20)));
        }
        body.extend_from_slice(&piece);
    }
    let body = String::from_utf8(body)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body, request_id })
}

/// Text as one segment of a path or one value of a query.
pub(super) fn escaped(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

/// Seconds, or an HTTP date.
fn retry_after(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        time.duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}

fn network_error(error: reqwest::Error) -> Error {
    let error = error.without_url();
    if error.is_connect() {
        Error::transient(connection_fault(&error))
    } else {
        unanswered(root_cause(&error))
    }
}

fn unanswered(message: String) -> Error {
    let mut error = Error::transient(message);
    error.is_in_doubt = true;
    error
}
