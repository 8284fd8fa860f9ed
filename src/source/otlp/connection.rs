//! A sender's connection: let in, past its TLS handshake, and closed if it falls silent.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, timeout};
use tokio_rustls::TlsAcceptor;
use tonic::transport::server::Connected;

use crate::limits;
use crate::metrics::Incident;
use crate::source::endpoint::Profile;
use crate::source::guard::Seat;

/// A connection that sends nothing from one look to the next is closed.
const IDLE_LOOK: Duration = Duration::from_secs(60);

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub struct Connection {
    stream: Box<dyn Duplex>,
    peer: IpAddr,
    looks: Interval,
    has_spoken: bool,
    _seat: Seat,
}

impl Connection {
    /// A refusal is counted.
    pub async fn open(stream: TcpStream, profile: Arc<Profile>, tls: Option<TlsAcceptor>) -> Option<Self> {
        let guard = &profile.guard;
        let peer = stream.peer_addr().ok()?.ip().to_canonical();
        let seat = guard.admit(peer).ok()?;
        stream.set_nodelay(true).ok()?;
        let stream: Box<dyn Duplex> = match tls {
            Some(tls) => {
                let shaken = timeout(limits::HANDSHAKE_TIME, tls.accept(stream)).await;
                let count = |error: &io::Error| {
                    guard.count(Incident::FailedHandshake, 1, format_args!("the last from {peer}: {error}"))
                };
                Box::new(shaken.unwrap_or_else(|late| Err(late.into())).inspect_err(count).ok()?)
            }
            None => Box::new(stream),
        };
        let mut looks = interval_at(Instant::now() + IDLE_LOOK, IDLE_LOOK);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Some(Self { stream, peer, looks, has_spoken: false, _seat: seat })
    }

    /// Makes a wait fail once the sender is silent.
    fn unless_silent<T>(&mut self, poll: Poll<io::Result<T>>, context: &mut Context) -> Poll<io::Result<T>> {
        if poll.is_ready() {
            return poll;
        }
        loop {
            ready!(self.looks.poll_tick(context));
            if !std::mem::take(&mut self.has_spoken) {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
        }
    }
}

impl Connected for Connection {
    type ConnectInfo = IpAddr;

    fn connect_info(&self) -> IpAddr {
        self.peer
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, out: &mut ReadBuf) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(context, out);
        self.has_spoken |= poll.is_ready();
        self.unless_silent(poll, context)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.unless_silent(poll, context)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_flush(context);
        self.unless_silent(poll, context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_shutdown(context);
        self.unless_silent(poll, context)
    }
}
