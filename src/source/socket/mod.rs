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
use std::sync::Arc;
use std::time::Duration;

use actix::Arbiter;
use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use self::frames::{Deframer, Frame};
use self::listener::Listener;
use super::endpoint::Endpoint;
use super::ports::Sockets;
use super::setting::Stopped;
use crate::config::{self, ParserKind};
use crate::flow::{Chunk, SourceRules};
use crate::limits;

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

/// The messages of one connection.
pub fn rehearse_syslog(mut text: &[u8], empty: &Chunk) -> Result<Vec<Chunk>> {
    let (rules, mut chunks) = (&empty.rules, Vec::<Chunk>::new());
    let (mut deframer, mut line) = (Deframer::new(Wire::Syslog, rules), 0);
    let mut add = |message: &[u8]| {
        line += 1;
        if chunks.last().is_none_or(|chunk| chunk.text.len() >= limits::CHUNK_BYTES) {
            chunks.push_mut(Chunk::new(rules.clone(), empty.parts[0].origin.clone(), Vec::new())).parts[0]
                .first_line = line;
        }
        chunks.last_mut().expect("there is one").append_message(&rules.decode(message));
    };
    while let Some(frame) = deframer.next(&mut text, true) {
        match frame {
            Frame::Message([]) => {}
            Frame::Message(message) => add(message),
            Frame::Lines(lines) => {
                lines.split(|byte| *byte == b'\n').filter(|own| !own.is_empty()).for_each(&mut add)
            }
            Frame::Oversized(_) => anyhow::bail!("a message is longer than {} MB", limits::FRAME_BYTES >> 20),
        }
    }
    Ok(chunks)
}

pub fn start(endpoint: Arc<Endpoint>, sockets: &Sockets, wire: Wire) -> Result<Stopped> {
    let tls = endpoint.tls_config()?.map(tcp::acceptor);
    let (connections, datagrams) = (sockets.connections()?, sockets.datagrams()?);
    if let Some(lent) = &connections {
        let scheme = if tls.is_some() { "tls" } else { "tcp" };
        tracing::info!("listening on {scheme}://{}", lent.socket.local_addr()?);
    }
    if let Some(lent) = &datagrams {
        tracing::info!("listening on udp://{}", lent.socket.local_addr()?);
    }

    let listener = Listener::new(endpoint, wire);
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
