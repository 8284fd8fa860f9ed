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
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::codegen::http::{Request, Response};
use tonic::codegen::{BoxFuture, Service};
use tonic::transport::Server;

use super::connection::Connection;
use crate::config::HttpSource;
use crate::source::guard::Guard;
use crate::source::http::{Listener, SHUTDOWN_SECONDS, workers};
use crate::source::ports::{ACCEPT_PAUSE, listen};
use crate::source::setting::{Setting, Stopped};
use crate::source::tls;

const REQUESTS_PER_CONNECTION: u32 = 100;

/// What each of the server's threads has.
#[derive(Clone)]
struct Worker {
    listener: Arc<Listener>,
    guard: Arc<Guard>,
    tls: Option<TlsAcceptor>,
    stop: CancellationToken,
}

pub fn serve(config: &HttpSource, setting: &Setting) -> Result<Stopped> {
    let tls = config.tls.as_ref().map(tls::server_config).transpose()?.map(|mut tls| {
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        TlsAcceptor::from(Arc::new(tls))
    });
    let socket = listen(config.listen.0).with_context(|| format!("cannot listen on {}", config.listen.0))?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    tracing::info!("listening on {scheme}://{}", socket.local_addr()?);
    let worker = Worker {
        listener: Listener::new(config, setting),
        guard: Arc::new(Guard::new(config.access(), setting)),
        tls,
        stop: setting.stop.clone(),
    };
    let mut ends = Vec::new();
    for _ in 0..workers(setting) {
        let (worker, socket, (ended, end)) = (worker.clone(), socket.try_clone()?, oneshot::channel());
        Arbiter::new().spawn(async move {
            worker.run(TcpListener::from_std(socket).expect("a new thread can watch a socket")).await;
            _ = ended.send(());
            Arbiter::current().stop();
        });
        ends.push(end);
    }
    Ok(join_all(ends).map(drop).boxed_local())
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
        let Self { listener, guard, tls, stop } = self;
        let connections = stream::unfold(socket, accept)
            .map(move |stream| Connection::open(stream, guard.clone(), tls.clone()))
            // The guard bounds them.
            .buffer_unordered(usize::MAX)
            .filter_map(|connection| std::future::ready(connection.map(Ok::<_, Infallible>)));
        let server = Server::builder().accept_http1(true).max_concurrent_streams(REQUESTS_PER_CONNECTION);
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
