//! HTTP/1 and HTTP/2 on one port. gRPC ends each reply with trailers, which the other sources' server cannot send.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use actix::Arbiter;
use anyhow::{Context, Result};
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;
use tonic::body::Body;
use tonic::codegen::http::{Request, Response};
use tonic::codegen::{BoxFuture, Service};
use tonic::transport::Server;

use super::connection::Connection;
use crate::source::endpoint::Endpoint;
use crate::source::http::{BLOCKING_THREADS, Listener, SHUTDOWN_SECONDS, workers};
use crate::source::ports::{ACCEPT_PAUSE, Sockets};
use crate::source::setting::Stopped;

const REQUESTS_PER_CONNECTION: u32 = 32;
/// How much of a request is taken before it is read. A connection has room for this much of each, or those that wait
/// in line would shut out the one whose turn it is.
const WINDOW_BYTES: u32 = 256 << 10;

/// What each of the server's threads has.
#[derive(Clone)]
struct Worker {
    listener: Arc<Listener>,
    tls: Option<TlsAcceptor>,
}

pub fn start(endpoint: Arc<Endpoint>, sockets: &Sockets) -> Result<Stopped> {
    let tls = endpoint.tls_config()?.map(|mut tls| {
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        TlsAcceptor::from(Arc::new(tls))
    });
    let socket = sockets.connections()?.context("it has no port")?.socket;
    let scheme = if tls.is_some() { "https" } else { "http" };
    tracing::info!("listening on {scheme}://{}", socket.local_addr()?);
    let worker = Worker { listener: Listener::new(endpoint.clone()), tls };
    let mut ends = Vec::new();
    for _ in 0..workers(&endpoint) {
        let (worker, socket, (ended, end)) = (worker.clone(), socket.try_clone()?, oneshot::channel());
        Arbiter::with_tokio_rt(runtime).spawn(async move {
            worker.run(TcpListener::from_std(socket).expect("a new thread can watch a socket")).await;
            _ = ended.send(());
            Arbiter::current().stop();
        });
        ends.push(end);
    }
    Ok(join_all(ends).map(drop).boxed_local())
}

fn runtime() -> Runtime {
    let mut runtime = Builder::new_current_thread();
    runtime.enable_all().max_blocking_threads(BLOCKING_THREADS).build().expect("a runtime can be made")
}

async fn accept(socket: TcpListener) -> Option<(TcpStream, TcpListener)> {
    loop {
        match socket.accept().await {
            Ok((stream, _)) => return Some((stream, socket)),
            Err(_) => sleep(ACCEPT_PAUSE).await,
        }
    }
}

impl Worker {
    async fn run(self, socket: TcpListener) {
        let Self { listener, tls } = self;
        let (endpoint, stop) = (listener.endpoint.clone(), listener.endpoint.stop.clone());
        let connections = stream::unfold(socket, accept)
            .map(move |stream| Connection::open(stream, endpoint.profile(), tls.clone()))
            // The guard bounds them.
            .buffer_unordered(usize::MAX)
            .filter_map(|connection| std::future::ready(connection.map(Ok::<_, Infallible>)));
        let server = Server::builder()
            .accept_http1(true)
            .max_concurrent_streams(REQUESTS_PER_CONNECTION)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size((REQUESTS_PER_CONNECTION + 1) * WINDOW_BYTES);
        let serving =
            server.serve_with_incoming_shutdown(Logs(listener), connections, stop.clone().cancelled_owned());
        let overdue = stop.cancelled().then(|()| sleep(Duration::from_secs(SHUTDOWN_SECONDS)));
        tokio::select! {
            served = serving => served.expect("the service is always ready"),
            () = overdue => {}
        }
    }
}

#[derive(Clone)]
struct Logs(Arc<Listener>);

impl Service<Request<Body>> for Logs {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Response<Body>, Infallible>;

    fn poll_ready(&mut self, _: &mut task::Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let peer = *request.extensions().get::<IpAddr>().expect("every connection has one");
        Box::pin(super::export::handle(self.0.clone(), peer, request).map(Ok))
    }
}
