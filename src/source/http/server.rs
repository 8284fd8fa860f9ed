//! The HTTP server, and its limits on connections.

use std::cell::OnceCell;
use std::future::ready;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::{Service, ServiceRequest};
use actix_web::http::header;
use actix_web::{App, FromRequest, Handler, HttpResponse, HttpServer, Responder, web};
use anyhow::{Context, Result};
use futures_util::FutureExt;

use crate::limits;
use crate::metrics::Incident;
use crate::source::endpoint::Endpoint;
use crate::source::guard::{Guard, Seat};
use crate::source::ports::Sockets;
use crate::source::setting::Stopped;

/// Longer than the idle limit of common load balancers, so that they close first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
pub const SHUTDOWN_SECONDS: u64 = 2;
/// A request may wait for memory on a thread, and the one that would free some must not wait for a thread. The
/// budget bounds how many there are.
pub const BLOCKING_THREADS: usize = 1 << 20;
const MAX_WORKERS: usize = 8;
/// Past this many more than the limit, connections wait to be accepted.
const CONNECTIONS_BEING_REFUSED: usize = 128;

/// How many threads a server has.
pub fn workers(endpoint: &Endpoint) -> usize {
    endpoint.threads.div_ceil(2).min(MAX_WORKERS)
}

/// Gives every request to `handler`.
pub fn serve<S, H, A>(endpoint: &Arc<Endpoint>, sockets: &Sockets, state: S, handler: H) -> Result<Stopped>
where
    S: Send + Sync + 'static,
    H: Handler<A, Output: Responder + 'static> + Send,
    A: FromRequest + 'static,
{
    let (state, shared) = (web::Data::new(state), endpoint.clone());
    let workers = workers(endpoint);
    let connections_per_worker = (endpoint.connection_capacity + CONNECTIONS_BEING_REFUSED).div_ceil(workers);
    let server = HttpServer::new(move || {
        let endpoint = shared.clone();
        App::new().app_data(state.clone()).default_service(web::to(handler.clone())).wrap_fn(
            move |request, service| match refusal(&endpoint.profile().guard, &request) {
                None => service.call(request).left_future(),
                Some(refusal) => ready(Ok(request.into_response(refusal))).right_future(),
            },
        )
    })
    .on_connect(|_, connection| _ = connection.insert(OnceCell::<Seat>::new()))
    .workers(workers)
    .worker_max_blocking_threads(BLOCKING_THREADS)
    .max_connections(connections_per_worker)
    .max_connection_rate(connections_per_worker)
    .tls_handshake_timeout(limits::HANDSHAKE_TIME)
    .keep_alive(KEEP_ALIVE)
    .shutdown_timeout(SHUTDOWN_SECONDS)
    .disable_signals();
    let socket = sockets.connections()?.context("it has no port")?.socket;
    let server = match endpoint.tls_config()? {
        Some(tls) => server.listen_rustls_0_23(socket, tls)?,
        None => server.listen(socket)?,
    };
    let (address, scheme) = server.addrs_with_scheme()[0];
    tracing::info!("listening on {scheme}://{address}");
    let (server, stop) = (server.run(), endpoint.stop.clone());
    let handle = server.handle();
    actix::spawn(server);
    let stopping = actix::spawn(async move {
        stop.cancelled().await;
        handle.stop(true).await;
    });
    Ok(stopping.map(drop).boxed_local())
}

/// A connection takes its seat with its first request, or is answered and closed.
fn refusal(guard: &Guard, request: &ServiceRequest) -> Option<HttpResponse> {
    let place = request.conn_data::<OnceCell<Seat>>().expect("every connection has one");
    let peer = request.peer_addr().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip());
    let incident = match place.get() {
        // A reload may have changed the networks.
        Some(_) => (!guard.allows(peer)).then_some(Incident::NotAllowed)?,
        None => guard.admit(peer).map(|seat| place.set(seat)).err()?,
    };
    let mut response = match incident {
        Incident::NotAllowed => HttpResponse::Forbidden(),
        _ => HttpResponse::ServiceUnavailable().insert_header((header::RETRY_AFTER, 1)).take(),
    };
    Some(response.force_close().json(serde_json::json!({"error": incident.to_string()})))
}
