//! The `syslog` and `tcp` sources. Neither protocol can acknowledge, so the promise starts at the journal's fsync.
//!
//! A source has one thread. Its senders take turns to read into one buffer and add to one chunk, so a chunk is large
//! however many of them there are, and an idle one holds no buffer.

mod batch;
mod connection;
mod frames;
mod tcp;
mod udp;

use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::Arbiter;
use anyhow::{Context, Result};
use batch::Batch;
pub use frames::Wire;
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Mutex, Notify, Semaphore, oneshot};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::guard::{Guard, TableRule};
use super::ports;
use super::service::{Setting, Stopped};
use crate::config::{self, ParserKind, SocketSource};
use crate::flow::{Origin, SourceRules};
use crate::limits;

/// How long what has been read waits for more to join it.
const LINGER: Duration = Duration::from_millis(50);
/// Short enough for the usual UDP receive buffer of a few hundred datagrams.
const NAP: Duration = Duration::from_micros(250);
/// After a stop, a socket is read until it has been silent for this long, but no longer than `DRAIN_TIME`.
const QUIET_TIME: Duration = Duration::from_millis(100);
const DRAIN_TIME: Duration = Duration::from_secs(2);

/// What a source's senders share.
struct Listener {
    setting: Setting,
    wire: Wire,
    guard: Guard,
    tables: TableRule,
    idle_limit: Duration,
    /// The lock is fair, and is held while the engine has no room, which is what holds senders back.
    desk: Mutex<Desk>,
    has_input: Notify,
    long_frames: Semaphore,
    /// Follows the stop by `DRAIN_TIME`.
    cut_off: CancellationToken,
}

struct Desk {
    buffer: Vec<u8>,
    batch: Batch,
}

pub fn check_syslog_parser(SourceRules { parser, .. }: &SourceRules) -> Result<(), config::Error> {
    if parser.header == Some(true) || parser.kind == ParserKind::Elff && parser.fields.is_empty() {
        return Err(config::Error::new(
            "syslog has no header line to take names from: give its parser `fields`, or use `type: tcp`",
        ));
    }
    Ok(())
}

pub fn start(config: &SocketSource, wire: Wire, setting: Setting) -> Result<Stopped> {
    let (name, access) = (&setting.rules.name, config.access());
    let mut address = config.listen.0;
    let cannot_listen = || format!("cannot listen on {}", config.listen.0);
    let tls = config.tls.as_ref().map(tcp::acceptor).transpose()?;
    let connections =
        config.takes_connections().then(|| ports::listen(address)).transpose().with_context(cannot_listen)?;
    if let Some(socket) = &connections {
        address = socket.local_addr()?;
    }
    let takes_datagrams = wire == Wire::Syslog && config.takes_datagrams();
    let datagrams = takes_datagrams.then(|| udp::bind(address)).transpose().with_context(cannot_listen)?;
    if connections.is_some() {
        tracing::info!("listening on {}://{address}", if tls.is_some() { "tls" } else { "tcp" });
    }
    if let Some(socket) = &datagrams {
        tracing::info!("listening on udp://{}", socket.local_addr()?);
    }
    if !address.ip().is_loopback() && access.allowed_networks.is_none() && !access.requires_certificate() {
        tracing::warn!(
            "source `{name}`: anyone who can reach {address} can send logs: set `allowed_networks`"
        );
    }

    let listener = Listener::new(config, wire, setting);
    let (done, stopped) = oneshot::channel();
    Arbiter::with_tokio_rt(napping_runtime).spawn_fn(move || {
        actix::spawn(async move {
            let listener = Rc::new(listener);
            let accepting = OptionFuture::from(connections.map(|socket| tcp::accept(&listener, socket, tls)));
            let receiving = OptionFuture::from(datagrams.map(|socket| udp::receive(&listener, socket)));
            listener.run(async { _ = tokio::join!(accepting, receiving) }).await;
            _ = done.send(());
            Arbiter::current().stop();
        });
    });
    Ok(stopped.map(drop).boxed_local())
}

/// Being woken costs far more than an event does, so the thread lets events gather before it waits for the next.
fn napping_runtime() -> Runtime {
    let nap = || std::thread::sleep(NAP);
    Builder::new_current_thread().enable_all().on_thread_park(nap).build().expect("a runtime can be made")
}

impl Listener {
    fn new(config: &SocketSource, wire: Wire, setting: Setting) -> Self {
        let cut_off = CancellationToken::new();
        let batch = Batch::new(&setting, cut_off.clone());
        Self {
            wire,
            guard: Guard::new(config.access(), &setting),
            tables: TableRule::new(config.access(), false),
            idle_limit: config.idle_limit(),
            desk: Mutex::new(Desk { buffer: vec![0; connection::BUFFER_BYTES], batch }),
            has_input: Notify::new(),
            long_frames: Semaphore::new(limits::LONG_FRAMES),
            cut_off,
            setting,
        }
    }

    /// Returns when `reading` has, and the engine has all that was read.
    async fn run(&self, reading: impl Future<Output = ()>) {
        let (stop, cut_off) = (self.setting.stop.clone(), self.cut_off.clone());
        actix::spawn(async move {
            stop.cancelled().await;
            sleep(DRAIN_TIME).await;
            cut_off.cancel();
        });
        let has_read_all = CancellationToken::new();
        let handing_on = async {
            let mut is_last = false;
            while !is_last {
                let lingering = self.has_input.notified().then(|()| sleep(LINGER));
                is_last = has_read_all.run_until_cancelled(lingering).await.is_none();
                self.desk.lock().await.batch.hand_on().await;
            }
        };
        tokio::join!(reading.map(|()| has_read_all.cancel()), handing_on);
    }

    fn origin(&self, what: &str, peer: IpAddr) -> Arc<Origin> {
        Arc::new(Origin::of_peer(what, Some(peer), self.tables.for_sender(Some(peer))))
    }

    /// Ends a sender's turn.
    async fn pass_on(&self, batch: &mut Batch) {
        if batch.room() == 0 {
            batch.hand_on().await;
        } else if !batch.is_empty() {
            self.has_input.notify_one();
        }
    }
}
