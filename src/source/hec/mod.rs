//! The Splunk HTTP Event Collector source. An `ackId` reads true only for what is on disk.

mod acks;
mod envelope;
mod reply;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use actix_web::{HttpRequest, HttpResponse, web};
use serde::Deserialize;
use uuid::Uuid;

use self::acks::Channels;
use self::envelope::Defaults;
use self::reply::{Code, Reply};
use super::endpoint::Endpoint;
use super::http::{
    ChunkWriter, FRAMED, Listener, Outcome, REWRITTEN, Refusal, TokenFault, peer, require_post, serve,
};
use super::ports::Sockets;
use super::setting::Stopped;
use crate::flow::{Chunk, Pressure, TableAccess};

const CHANNEL_HEADER: &str = "x-splunk-request-channel";

struct Collector {
    listener: Arc<Listener>,
    channels: Mutex<Channels>,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Event,
    Raw,
    Ack,
}

pub fn start(endpoint: Arc<Endpoint>, sockets: &Sockets) -> anyhow::Result<Stopped> {
    let collector = Collector { listener: Listener::new(endpoint.clone()), channels: Mutex::default() };
    serve(&endpoint, sockets, collector, handle)
}

/// `None` if the body does not start with an event, and so is for the raw endpoint.
pub fn rehearse(body: &[u8], empty: Chunk) -> anyhow::Result<Option<Vec<Chunk>>> {
    let (defaults, access) = (Defaults::new(|_| None), empty.parts[0].origin.access.clone());
    match ChunkWriter::alone(empty, |out| envelope::unwrap(body, &defaults, &access, out))? {
        (chunks, Some(reply)) if !chunks.is_empty() => {
            anyhow::bail!("the reply would be {}", serde_json::json!(reply))
        }
        (chunks, reply) => Ok(reply.is_none().then_some(chunks)),
    }
}

async fn handle(
    request: HttpRequest,
    payload: web::Payload,
    collector: web::Data<Collector>,
) -> Result<HttpResponse, Reply> {
    let path = request.path().trim_end_matches('/');
    let route = match path.strip_suffix("/1.0").unwrap_or(path).strip_prefix("/services/collector") {
        Some("" | "/event") => Route::Event,
        Some("/raw") => Route::Raw,
        Some("/ack") => Route::Ack,
        Some("/health") => return Ok(collector.health().into()),
        _ => return Err(Refusal::NoSuchPath("/services/collector/event or /services/collector/raw").into()),
    };
    let access = match collector.listener.access_control.authenticate(&request) {
        Err(Refusal::BadToken(TokenFault::Missing)) if parameter(&request, "token").is_some() => {
            return Err(Code::TokenInQuery.into());
        }
        access => access?,
    };
    require_post(&request)?;
    let channel = channel(&request)?;
    if route == Route::Ack {
        return collector.answer_query(&request, payload, channel.ok_or(Code::ChannelMissing)?).await;
    }
    let is_stored = collector.take(&request, payload, route, access).await?.dropped.unwrap_or(0) == 0;
    Ok(Reply::success(channel.map(|channel| collector.channels().issue(channel, is_stored))).into())
}

impl Collector {
    fn channels(&self) -> MutexGuard<'_, Channels> {
        self.channels.lock().expect("a panic ends the process")
    }

    /// A slow cluster only sets the pace, and is no reason for a load balancer to look elsewhere.
    fn health(&self) -> Reply {
        match self.listener.endpoint.profile().intake.gate.pressure() {
            None | Some(Pressure::SlowCluster) => Code::Healthy.into(),
            Some(_) => Code::Unhealthy.into(),
        }
    }

    async fn take(
        &self,
        request: &HttpRequest,
        mut payload: web::Payload,
        route: Route,
        access: TableAccess,
    ) -> Result<Outcome, Reply> {
        let listener = &self.listener;
        let defaults = Defaults::new(|name| parameter(request, name));
        let index = parameter(request, "index");
        if index.as_ref().is_some_and(|index| !envelope::is_allowed(index.as_bytes(), &access)) {
            return Err(Code::IncorrectIndex.into());
        }
        let origin = listener.admit(peer(request), index, access.clone(), &mut payload).await?;
        let (load, bad_event) = if route == Route::Raw {
            let body = listener.receive(request, payload, FRAMED).await?;
            let mut load = listener.frame(body, origin).await?;
            load.chunks.iter_mut().try_for_each(|chunk| defaults.enclose(chunk))?;
            (load, None)
        } else {
            let body = listener.receive(request, payload, REWRITTEN).await?;
            listener
                .rewrite(body, origin, move |body, out| envelope::unwrap(body, &defaults, &access, out))
                .await?
        };
        let is_empty = load.chunks.is_empty();
        // As in Splunk, the events before a bad one are kept.
        let outcome = listener.submit(load).await?;
        bad_event.or_else(|| is_empty.then(|| Code::NoData.into())).map_or(Ok(outcome), Err)
    }

    async fn answer_query(
        &self,
        request: &HttpRequest,
        payload: web::Payload,
        channel: Uuid,
    ) -> Result<HttpResponse, Reply> {
        #[derive(Deserialize)]
        struct Query {
            acks: Vec<u64>,
        }
        let body = self.listener.receive(request, payload, FRAMED).await?;
        let (query, _account) =
            body.read(|text, account| text.into_bytes(account).map(|text| (text, 0))).await?;
        if query.len() > acks::QUERY_BYTES {
            return Err(Code::InvalidFormat.into());
        }
        let Query { acks } = serde_json::from_slice(&query).map_err(|_| Code::InvalidFormat)?;
        let answers = self.channels().redeem(channel, &acks);
        Ok(HttpResponse::Ok().json(BTreeMap::from([("acks", answers)])))
    }
}

fn channel(request: &HttpRequest) -> Result<Option<Uuid>, Code> {
    let channel = match request.headers().get(CHANNEL_HEADER).filter(|header| !header.is_empty()) {
        Some(header) => Some(Uuid::try_parse_ascii(header.as_bytes())),
        None => parameter(request, "channel").map(|channel| Uuid::try_parse(&channel)),
    };
    channel.transpose().map_err(|_| Code::InvalidChannel)
}

fn parameter(request: &HttpRequest, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(request.query_string().as_bytes());
    pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.into_owned())
}
