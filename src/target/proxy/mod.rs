//! Delivery to another adxflow's `proxy` source, which holds the credentials. `docs/proxy.md` gives the protocol.
//!
//! The proxy knows a blob by its id, so sending one twice is harmless and no stage needs recording.

pub mod protocol;

use std::sync::Once;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, StatusCode};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use tokio_util::io::ReaderStream;
use url::Url;

use self::protocol::{BLOBS_PATH, DAMAGED, Database, Listing, OFFERS_PATH, Offer, Receipt, TABLES_PATH};
use super::columns::check_columns;
use super::{Checklist, Discovery, Target, http};
use crate::config::{self, Properties, ProxyConfig};
use crate::delivery::{self, Hooks, Outcome, Report, SealedBlob, Stage};
use crate::kusto::http::{Http, Request};
use crate::kusto::{Client, Endpoint, Error, ErrorKind, bearer, is_confidential, is_transient};
use crate::layout::whole_event;
use crate::plan::{TablePlan, TargetPlan};

const READ_BYTES: usize = 256 << 10;
/// A blob that arrives damaged this often was damaged on our own disk.
const DAMAGED_TRIES: u32 = 3;

pub struct ProxyTarget {
    url: Url,
    token: SecretString,
    place: Database,
    http: Http,
    other_place_warning: Once,
}

#[async_trait(?Send)]
impl Target for ProxyTarget {
    async fn learn_tables(&self, plan: &TargetPlan) -> Discovery {
        self.listing().await.map(|listing| listing.catalog(plan)).into()
    }

    /// A blob counts as delivered once it is on the proxy's disk.
    async fn deliver(&self, blob: &SealedBlob, stage: Stage, hooks: &dyn Hooks) -> Outcome {
        // It was on its way to the cluster when the config changed.
        if stage != Stage::Sealed {
            hooks.report(Report::PossibleDuplicate);
        }
        let mut damaged = 0;
        let send = async || {
            let Err(error) = self.send(blob).await else { return Ok(Outcome::Confirmed) };
            damaged += u32::from(error.status().is_some_and(|status| status == DAMAGED));
            match damaged {
                DAMAGED_TRIES => Ok(Outcome::Refused { reason: error.to_string(), partly_delivered: false }),
                _ => Err(error.into()),
            }
        };
        delivery::send_until_answered(blob, hooks, send).await
    }

    async fn check(&self, plan: &TargetPlan, checklist: &mut Checklist) -> bool {
        let Some(listing) = checklist.require("proxy", self.listing().await) else { return false };
        let Database { endpoint, database } = &listing.place;
        checklist.pass(
            "proxy",
            format_args!("it takes the token, and delivers to database {database} at {endpoint}"),
        );
        let may_create = |table: &TablePlan| {
            listing.creates_tables && (table.is_declared() || plan.properties.may_create_tables())
        };
        check_columns(&listing.tables, plan, may_create, checklist);
        true
    }

    fn client(&self) -> Result<&Client, &'static str> {
        Err("an edge cannot query, so run it on the proxy")
    }
}

impl ProxyTarget {
    /// Opens no connection.
    pub fn new(config: &ProxyConfig, properties: &Properties) -> anyhow::Result<Self> {
        let ProxyConfig { url, token, allows_http, endpoint, http: options } = config.clone();
        let endpoint = match endpoint {
            Some(url) if url != config::LOCAL => Endpoint::parse(&url)?.key(),
            _ => config::LOCAL.to_owned(),
        };
        let place = Database { endpoint, database: properties.database().unwrap_or_default().to_owned() };
        let wrong = anyhow::Error::msg;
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
        let http = Http::new(http::timeout(&options, properties.mode), http::network(&options)?);
        Ok(Self { url, token, place, http, other_place_warning: Once::new() })
    }

    async fn listing(&self) -> Result<Listing, Error> {
        let body = serde_json::to_string(&self.place).expect("plain data");
        let listing: Listing = self.call(self.request(Method::POST, TABLES_PATH).body(body)).await?;
        if listing.place != self.place {
            let Database { endpoint, database } = &listing.place;
            self.other_place_warning.call_once(|| {
                tracing::warn!(
                    "the proxy delivers to database {database} at {endpoint}, not where this config says"
                );
            });
        }
        Ok(listing)
    }

    async fn send(&self, blob: &SealedBlob) -> Result<(), Error> {
        let unreadable =
            |error| Error::new(ErrorKind::Permanent, format!("cannot read {}: {error}", blob.path.display()));
        let file = tokio::fs::File::open(&blob.path).await.map_err(unreadable)?;
        let bytes = file.metadata().await.map_err(unreadable)?.len();
        let offer = Offer {
            id: blob.id,
            place: self.place.clone(),
            table: blob.table.clone(),
            schema: blob.schema.clone().unwrap_or_else(|| whole_event::SCHEMA.clone()),
            format: blob.format.clone(),
            extension: blob.extension.clone(),
            rows: blob.rows,
            raw_bytes: blob.raw_bytes,
            bytes,
            crc32: blob.crc,
            flush_immediately: blob.flush_immediately,
        };
        let line = Bytes::from(serde_json::to_string(&offer).expect("plain data") + "\n");
        // Asked first, because a server that refuses a large body hangs up before its reason can be read.
        self.call::<Receipt>(self.request(Method::POST, OFFERS_PATH).body(line.clone())).await?;

        let length = line.len() as u64 + bytes;
        let body = stream::iter([Ok(line)]).chain(ReaderStream::with_capacity(file, READ_BYTES));
        let receipt: Receipt = self.call(self.request(Method::PUT, BLOBS_PATH).stream(length, body)).await?;
        if receipt.id == blob.id { Ok(()) } else { Err(self.not_a_proxy()) }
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
