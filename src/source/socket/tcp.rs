//! Accepts connections, with or without TLS.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::connection::{Connection, Stream};
use super::listener::Listener;
use crate::limits;
use crate::metrics::Incident;
use crate::source::endpoint::Profile;
use crate::source::guard::Seat;
use crate::source::ports::{ACCEPT_PAUSE, BACKLOG, Lent};

/// Finds senders that vanished, and keeps a quiet connection known to the firewalls on its way.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(120));

pub fn acceptor(mut config: rustls::ServerConfig) -> TlsAcceptor {
    // A sender that never reads would close with a ticket unread. That is a reset, which discards its last writes.
    config.send_tls13_tickets = 0;
    Arc::new(config).into()
}

/// Returns after the stop, once every connection has ended.
pub async fn accept(listener: &Rc<Listener>, lent: Lent<std::net::TcpListener>, tls: Option<TlsAcceptor>) {
    let socket = TcpListener::from_std(lent.socket).expect("a new runtime can watch a socket");
    let mut connections = JoinSet::new();
    let admit = |stream: TcpStream, peer: SocketAddr, connections: &mut JoinSet<()>| {
        let profile = listener.endpoint.profile();
        match profile.guard.admit(peer.ip()) {
            Ok(seat) => {
                _ = connections.spawn_local(serve(
                    listener.clone(),
                    profile,
                    stream,
                    peer.ip(),
                    tls.clone(),
                    seat,
                ))
            }
            // A reset fails the sender's next write, where a close would let one seem to succeed.
            Err(_) => _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO)),
        }
    };
    loop {
        tokio::select! {
            () = listener.endpoint.stop.cancelled() => break,
            Some(_) = connections.join_next() => {}
            accepted = socket.accept() => match accepted {
                Ok((stream, peer)) => admit(stream, peer, &mut connections),
                Err(error) => {
                    tracing::debug!("cannot accept a connection: {error}");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    // Those that wait to be accepted may have sent already.
    let waiting = std::iter::from_fn(|| {
        let (stream, peer) = SockRef::from(&socket).accept().ok()?;
        stream.set_nonblocking(true).ok()?;
        Some((TcpStream::from_std(stream.into()).ok()?, peer.as_socket()?))
    });
    if !lent.handover.is_due() {
        waiting.take(BACKLOG as usize).for_each(|(stream, peer)| admit(stream, peer, &mut connections));
    }
    drop(socket);
    connections.join_all().await;
}

async fn serve(
    listener: Rc<Listener>,
    profile: Arc<Profile>,
    stream: TcpStream,
    peer: IpAddr,
    tls: Option<TlsAcceptor>,
    _seat: Seat,
) {
    _ = SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE);
    let stream = match tls {
        None => Some(Stream::Left(stream)),
        // Boxed, or every connection would carry the room for a handshake all its life.
        Some(tls) => Box::pin(shake_hands(&listener, stream, peer, tls)).await,
    };
    if let Some(stream) = stream {
        Connection::new(&listener, profile, stream, peer).read_to_end().await;
    }
}

async fn shake_hands(
    listener: &Listener,
    stream: TcpStream,
    peer: IpAddr,
    tls: TlsAcceptor,
) -> Option<Stream> {
    let handshake = timeout(limits::HANDSHAKE_TIME, tls.accept(stream));
    let problem = match listener.cut_off.run_until_cancelled(handshake).await? {
        Ok(Ok(stream)) => return Some(Stream::Right(Box::new(stream))),
        // A load balancer's probe.
        Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => return None,
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it took more than {:?}", limits::HANDSHAKE_TIME),
    };
    let peer = peer.to_canonical();
    listener.endpoint.profile().guard.count(
        Incident::FailedHandshake,
        1,
        format_args!("the last from {peer}: {problem}"),
    );
    None
}
