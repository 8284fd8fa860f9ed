//! The HTTP source, and what all sources over HTTP share.
//!
//! A 200 means that every record of the request is on disk; any other answer, that none was taken.

mod access_control;
mod body;
mod listener;
mod pace;
mod packing;
mod refusal;
mod server;
mod spool;
mod token;
mod upload;
mod writer;

use std::sync::Arc;

pub(super) use access_control::{ADMISSION_WAIT, AccessControl, peer};
use actix_web::http::Method;
use actix_web::{HttpRequest, HttpResponse, web};
pub(super) use body::{Body, Declared};
pub(super) use listener::{FRAMED, Listener, Outcome, REWRITTEN};
pub(super) use pace::PacedBody;
pub(super) use refusal::Refusal;
pub(super) use server::{BLOCKING_THREADS, SHUTDOWN_SECONDS, serve, workers};
pub(super) use token::TokenFault;
pub use token::shows_token;
pub(super) use writer::ChunkWriter;

use super::endpoint::Endpoint;
use super::ports::Sockets;
use super::setting::Stopped;

pub fn start(endpoint: Arc<Endpoint>, sockets: &Sockets) -> anyhow::Result<Stopped> {
    serve(&endpoint, sockets, Listener::new(endpoint.clone()), handle)
}

async fn handle(
    request: HttpRequest,
    mut payload: web::Payload,
    listener: web::Data<Arc<Listener>>,
) -> Result<HttpResponse, Refusal> {
    let access = listener.access_control.authenticate(&request)?;
    let table = match request.path().trim_end_matches('/') {
        "" | "/ingest" => None,
        path => {
            let name = path.strip_prefix("/ingest/").ok_or(Refusal::NoSuchPath("/ or /ingest/TABLE"))?;
            Some(percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned())
        }
    };
    require_post(&request)?;
    if let Some(name) = table.as_ref().filter(|name| !listener.knows_table(name, &access)) {
        listener.access_control.refresh_tables(&access).await;
        if !listener.knows_table(name, &access) {
            return Err(Refusal::NoSuchTable);
        }
    }
    let origin = listener.admit(peer(&request), table, access, &mut payload).await?;
    let body = listener.receive(&request, payload, FRAMED).await?;
    let load = listener.frame(body, origin).await?;
    Ok(HttpResponse::Ok().json(listener.submit(load).await?))
}

pub(super) fn require_post(request: &HttpRequest) -> Result<(), Refusal> {
    if matches!(*request.method(), Method::POST | Method::PUT) { Ok(()) } else { Err(Refusal::NotPost) }
}
