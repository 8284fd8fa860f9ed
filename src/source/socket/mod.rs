//! The `syslog` and `tcp` sources. Neither protocol can acknowledge, so the promise starts at the journal's fsync.
//!
//! A source has one thread. Its senders take turns to read into one buffer and add to one chunk, so a chunk is large
//! however many of them there are, and an idle one holds no buffer.

mod batch;
mod connection;
mod frames;
mod listener;
mod tcp;
mod udp;

use std::rc::Rc;
use std::time::Duration;

use actix::Arbiter;
use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use self::listener::Listener;
use super::ports;
use super::setting::{Setting, Stopped};
use crate::config::{self, ParserKind, SocketSource};
use crate::flow::SourceRules;

pub use frames::Wire;

/// Short enough for the usual UDP receive buffer of a few hundred datagrams.
const NAP: Duration = Duration::from_micros(250);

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
