//! The Elasticsearch source: `_bulk`, and enough of the rest for shippers to get that far.

mod bulk;
mod handshake;

use std::sync::Arc;
use std::time::Instant;

use actix_web::body::BoxBody;
use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use serde_json::json;

use super::endpoint::Endpoint;
use super::http::{ChunkWriter, FRAMED, Listener, REWRITTEN, Refusal, peer, require_post, serve};
use super::ports::Sockets;
use super::setting::Stopped;
use crate::flow::Chunk;

/// The last of its line, since Beats may refuse a server that is older than themselves.
const DEFAULT_VERSION: &str = "8.19.0";

struct Node {
    listener: Arc<Listener>,
}

pub fn start(endpoint: Arc<Endpoint>, sockets: &Sockets) -> anyhow::Result<Stopped> {
    serve(&endpoint, sockets, Node { listener: Listener::new(endpoint.clone()) }, handle)
}

pub fn rehearse(body: &[u8], index_field: Option<&str>, empty: Chunk) -> anyhow::Result<Vec<Chunk>> {
    Ok(ChunkWriter::alone(empty, |out| bulk::unpack(body, "", index_field, out))?.0)
}

async fn handle(request: HttpRequest, payload: web::Payload, node: web::Data<Node>) -> HttpResponse {
    let (mut response, body) = match node.answer(&request, payload).await {
        Ok(body) => (HttpResponse::Ok(), body),
        Err(refusal) => {
            let (status, kind) = classify(&refusal);
            let mut response = HttpResponse::build(status);
            if status == StatusCode::UNAUTHORIZED {
                // Some clients show their password only when they are asked for it.
                response.insert_header((header::WWW_AUTHENTICATE, r#"Basic realm="adxflow""#));
            } else if refusal.is_passing() {
                response.insert_header((header::RETRY_AFTER, 1));
            }
            let error = json!({"type": kind, "reason": refusal.to_string()});
            (response, BoxBody::new(json!({"error": error, "status": status.as_u16()}).to_string()))
        }
    };
    response.insert_header(("x-elastic-product", "Elasticsearch")).content_type("application/json").body(body)
}

fn classify(refusal: &Refusal) -> (StatusCode, &'static str) {
    match refusal {
        Refusal::BadToken(_) => (StatusCode::UNAUTHORIZED, "security_exception"),
        // The one status that every client waits on and retries.
        _ if refusal.is_passing() => (StatusCode::TOO_MANY_REQUESTS, "es_rejected_execution_exception"),
        _ => (refusal.status_code(), "illegal_argument_exception"),
    }
}

impl Node {
    async fn answer(&self, request: &HttpRequest, mut payload: web::Payload) -> Result<BoxBody, Refusal> {
        let (listener, started) = (&self.listener, Instant::now());
        let access = listener.access_control.authenticate(request)?;
        let path: Vec<&str> = request.path().split('/').filter(|segment| !segment.is_empty()).collect();
        let index = match path[..] {
            ["_bulk"] => String::new(),
            // The second is a type, from before version 7.
            [index, "_bulk"] | [index, _, "_bulk"] if !index.starts_with('_') => {
                percent_encoding::percent_decode_str(index).decode_utf8_lossy().into_owned()
            }
            _ => {
                let profile = listener.endpoint.profile();
                let version = profile.version.as_deref().unwrap_or(DEFAULT_VERSION);
                let answer = handshake::answer(request.method(), &path, version);
                let answer = answer.ok_or(Refusal::NoSuchPath("/_bulk or /INDEX/_bulk"))?;
                // A sender that is still writing a template would not hear the answer.
                listener.receive(request, payload, FRAMED).await?;
                return Ok(BoxBody::new(answer.to_string()));
            }
        };
        require_post(request)?;
        let origin = listener.admit(peer(request), None, access, &mut payload).await?;
        let body = listener.receive(request, payload, REWRITTEN).await?;
        let field = listener.endpoint.profile().index_field.clone();
        let (load, actions) = listener
            .rewrite(body, origin, move |body, out| bulk::unpack(body, &index, field.as_deref(), out))
            .await?;
        listener.submit(load).await?;
        Ok(bulk::reply(actions, started.elapsed()))
    }
}
