//! Delivery to another adxflow's `proxy` source, which holds the credentials. `docs/proxy.md` gives the protocol.
//!
//! The proxy knows a blob by its id, so sending one twice is harmless and no stage needs recording.

use std::sync::{Arc, Once};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, StatusCode};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::io::ReaderStream;
use url::Url;
use uuid::Uuid;

use super::backoff::Backoff;
use super::courier::refusal_if_gone;
use super::{Hooks, Outcome, Parcel, Report, Stage, Trouble};
use crate::kusto::http::{Http, Request};
use crate::kusto::{Error, ErrorKind, Network, bearer, is_confidential, is_transient};
use crate::layout::whole_event;
use crate::plan::{Catalog, TargetPlan};
use crate::table::Schema;

pub const TABLES_PATH: &str = "/v1/tables";
pub const OFFERS_PATH: &str = "/v1/offers";
pub const BLOBS_PATH: &str = "/v1/blobs";
/// The answer to a blob whose size or checksum is wrong.
pub const DAMAGED: u16 = 422;

const READ_BYTES: usize = 256 << 10;
/// A blob that arrives damaged this often was damaged on our own disk.
const DAMAGED_TRIES: u32 = 3;

/// A cluster and a database, as a target names them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub endpoint: String,
    pub database: String,
}

/// What the proxy says of the target that takes a sender's blobs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub place: Place,
    pub tables: Catalog,
    pub creates_tables: bool,
}

impl Listing {
    /// The tables that `plan` may send to: those that exist, and those of its own that the proxy will create.
    pub fn catalog(mut self, plan: &TargetPlan) -> Catalog {
        for (name, table) in plan.tables.iter().filter(|_| self.creates_tables) {
            if let Some(declared) = table.declared() {
                self.tables.entry(name.clone()).or_insert_with(|| Schema::clone(declared));
            }
        }
        self.tables
    }
}

/// Describes a blob.
#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    pub id: Uuid,
    pub place: Place,
    pub table: String,
    pub schema: Arc<Schema>,
    pub format: String,
    pub extension: String,
    pub rows: u64,
    pub raw_bytes: u64,
    pub bytes: u64,
    pub crc32: u32,
    pub flush_immediately: bool,
}

/// Names the blob, so that no other server's 200 can pass for the proxy's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub id: Uuid,
}

pub struct ForwardSettings {
    pub url: String,
    pub token: SecretString,
    pub allows_http: bool,
    /// Where the blobs are meant to end up.
    pub place: Place,
    pub timeout: Duration,
    pub network: Network,
}

#[derive(Clone, Debug)]
pub struct Forwarder {
    url: Url,
    token: SecretString,
    place: Place,
    http: Arc<Http>,
    other_place_warning: Arc<Once>,
}

impl Forwarder {
    /// Opens no connection.
    pub fn new(settings: ForwardSettings) -> Result<Self, Error> {
        let ForwardSettings { url, token, allows_http, place, timeout, network } = settings;
        let wrong = |message: &str| Error::new(ErrorKind::Permanent, message);
        let is_bare =
            |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
        let url =
            Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_bare(url));
        let url = url
            .ok_or_else(|| wrong("`function_app` must be a URL with no user or query: https://HOST/PATH"))?;
        if !is_confidential(&url) && !allows_http {
            return Err(wrong(
                "`function_app` would carry the token in the clear: use https, or set `function_allow_http: true`",
            ));
        }
        bearer(&token)?;
        let http = Arc::new(Http::new(timeout, network));
        Ok(Self { url, token, place, http, other_place_warning: Arc::new(Once::new()) })
    }

    pub async fn listing(&self) -> Result<Listing, Error> {
        let body = serde_json::to_string(&self.place).expect("plain data");
        let listing: Listing = self.call(self.request(Method::POST, TABLES_PATH).body(body)).await?;
        if listing.place != self.place {
            let Place { endpoint, database } = &listing.place;
            self.other_place_warning.call_once(|| {
                tracing::warn!(
                    "the proxy delivers to database {database} at {endpoint}, not where this config says"
                );
            });
        }
        Ok(listing)
    }

    /// A blob counts as delivered once it is on the proxy's disk.
    pub(super) async fn deliver(&self, parcel: &Parcel, stage: Stage, hooks: &impl Hooks) -> Outcome {
        // It was on its way to the cluster when the config changed.
        if stage != Stage::Sealed {
            hooks.report(Report::PossibleDuplicate);
        }
        let (mut backoff, mut damaged) = (Backoff::new(parcel.id), 0);
        loop {
            let slot = hooks.slot().await;
            let Err(error) = self.send(parcel).await else { return Outcome::Confirmed };
            drop(slot);
            if let Some(refusal) = refusal_if_gone(parcel).await {
                return refusal;
            }
            damaged += u32::from(error.status().is_some_and(|status| status == DAMAGED));
            if damaged == DAMAGED_TRIES {
                return Outcome::Refused { reason: error.to_string(), partly_delivered: false };
            }
            let trouble = Trouble::from(error);
            let wait = backoff.after_trouble(&trouble);
            hooks.report(Report::Trouble(trouble));
            hooks.wait(wait).await;
        }
    }

    async fn send(&self, parcel: &Parcel) -> Result<(), Error> {
        let unreadable = |error| {
            Error::new(ErrorKind::Permanent, format!("cannot read {}: {error}", parcel.path.display()))
        };
        let file = tokio::fs::File::open(&parcel.path).await.map_err(unreadable)?;
        let bytes = file.metadata().await.map_err(unreadable)?.len();
        let offer = Offer {
            id: parcel.id,
            place: self.place.clone(),
            table: parcel.table.clone(),
            schema: parcel.schema.clone().unwrap_or_else(|| whole_event::SCHEMA.clone()),
            format: parcel.format.clone(),
            extension: parcel.extension.clone(),
            rows: parcel.rows,
            raw_bytes: parcel.raw_bytes,
            bytes,
            crc32: parcel.crc,
            flush_immediately: parcel.flush_immediately,
        };
        let line = Bytes::from(serde_json::to_string(&offer).expect("plain data") + "\n");
        // Asked first, because a server that refuses a large body hangs up before its reason can be read.
        self.call::<Receipt>(self.request(Method::POST, OFFERS_PATH).body(line.clone())).await?;

        let length = line.len() as u64 + bytes;
        let body = stream::iter([Ok(line)]).chain(ReaderStream::with_capacity(file, READ_BYTES));
        let receipt: Receipt = self.call(self.request(Method::PUT, BLOBS_PATH).stream(length, body)).await?;
        if receipt.id == parcel.id { Ok(()) } else { Err(self.not_a_proxy()) }
    }

    fn request(&self, method: Method, path: &str) -> Request {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        Request::new(method, url)
    }

    async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        let during = |error: Error| error.during(format_args!("the proxy at {}", self.url));
        let request = request.header_value(AUTHORIZATION, bearer(&self.token)?);
        let mut reply = self.http.send(request).await.map_err(during)?;
        if reply.status == StatusCode::OK {
            return serde_json::from_str(&reply.body).map_err(|_| self.not_a_proxy());
        }
        reply.hide(&self.token);
        let answer: serde_json::Value = serde_json::from_str(&reply.body).unwrap_or_default();
        let reason = answer["error"].as_str().unwrap_or(&reply.body);
        let (kind, reason) = match reply.status {
            StatusCode::UNAUTHORIZED => {
                (ErrorKind::Unauthenticated, "`function_token` must be the `token` of its source")
            }
            status if is_transient(status) || status == DAMAGED => (ErrorKind::Transient, reason),
            _ => (ErrorKind::Permanent, reason),
        };
        Err(during(reply.annotate(Error::new(kind, format!("{}: {reason}", reply.status)))))
    }

    fn not_a_proxy(&self) -> Error {
        let message =
            format!("{} does not answer as an adxflow `proxy` source: check `function_app`", self.url);
        Error::new(ErrorKind::Permanent, message)
    }
}
