//! Reads one connection. Between its turns it holds only the start of a frame that has not ended.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::Decoder;
use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{SemaphorePermit, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::batch::Batch;
use super::frames::{Deframer, Frame, MAX_REST_BYTES, Wire};
use super::listener::{Desk, Listener, QUIET_TIME, READ_BYTES};
use crate::content::Content;
use crate::flow::{Origin, SourceRules};
use crate::limits::{self, SHORT_FRAME_BYTES};
use crate::metrics::Incident;
use crate::source::endpoint::Profile;
use crate::source::transcoder::{decode_more, is_utf16};

pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    MayHaveMore,
    Dry,
    /// By a close or by an error: what has come counts either way.
    Ended,
}

pub struct Connection<'a> {
    listener: &'a Listener,
    profile: Arc<Profile>,
    profiles: watch::Receiver<Arc<Profile>>,
    stream: Stream,
    peer: IpAddr,
    origin: Arc<Origin>,
    deframer: Deframer,
    decoder: Option<Decoder>,
    rest: Vec<u8>,
    /// The right to a `rest` that is longer than [`SHORT_FRAME_BYTES`].
    long_frame: Option<SemaphorePermit<'a>>,
    line: u64,
    /// How long the sender has been waited for since a frame ended. Time that it was held back does not count.
    waited: Duration,
    has_begun: bool,
    is_closing: bool,
    /// A reload has put it outside `allowed_networks`.
    is_barred: bool,
}

/// Syslog counts a frame's bytes as they were sent, so it is decoded a frame at a time. In UTF-16 it has no counts.
fn stream_decoder(wire: Wire, rules: &SourceRules) -> Option<Decoder> {
    rules
        .encoding
        .filter(|encoding| wire == Wire::Lines || is_utf16(encoding))
        .map(|encoding| encoding.new_decoder())
}

impl<'a> Connection<'a> {
    /// `profile` has let it in.
    pub fn new(listener: &'a Listener, profile: Arc<Profile>, stream: Stream, peer: IpAddr) -> Self {
        Self {
            listener,
            stream,
            peer,
            origin: profile.origin("a connection", peer),
            deframer: Deframer::new(listener.wire, &profile.rules),
            decoder: stream_decoder(listener.wire, &profile.rules),
            profile,
            profiles: listener.endpoint.profiles(),
            rest: Vec::new(),
            long_frame: None,
            line: 1,
            waited: Duration::ZERO,
            has_begun: false,
            is_closing: false,
            is_barred: false,
        }
    }

    pub async fn read_to_end(&mut self) {
        if let Some(incident) = self.read_frames().await {
            self.profile.guard.count(incident, 1, format_args!("the last from {}", self.peer.to_canonical()));
        }
        self.say_goodbye();
        if !self.rest.is_empty() {
            self.let_go(self.rest.len()).await;
        }
    }

    /// Returns why it gave up on the sender, if it did.
    async fn read_frames(&mut self) -> Option<Incident> {
        loop {
            if self.listener.endpoint.stop.is_cancelled() {
                self.say_goodbye();
            }
            let Some(flow) = self.take_turn().await else {
                let has_more =
                    self.socket().peek(&mut [0]).now_or_never().is_some_and(|len| matches!(len, Ok(1)));
                return has_more.then_some(Incident::CutOff);
            };
            let (patience, incident) = match self.long_frame {
                _ if self.is_closing => (QUIET_TIME, None),
                Some(_) => (limits::LONG_FRAME_TIME.min(self.profile.idle_limit), Some(Incident::TooSlow)),
                None => (self.profile.idle_limit, Some(Incident::Idle)),
            };
            if flow == Flow::Ended {
                return None;
            }
            if flow == Flow::MayHaveMore {
                continue;
            }
            let whole = self.deframer.whole_after_silence(&self.rest);
            let joining =
                self.profile.rules.joining.as_ref().filter(|_| whole > 0).map(|joining| joining.timeout);
            let is_in_time = match joining {
                Some(silence) => timeout(silence, self.wait(patience)).await,
                None => Ok(self.wait(patience).await),
            };
            match is_in_time {
                Ok(true) => {}
                Ok(false) => return incident,
                Err(_) => self.let_go(whole).await,
            }
        }
    }

    /// Takes the first `len` bytes of `rest` for whole.
    async fn let_go(&mut self, len: usize) {
        let batch = &mut self.listener.desk.lock().await.batch;
        if !self.follow_reload() {
            return;
        }
        let whole: Vec<u8> = self.rest.drain(..len).collect();
        self.add_frames(&whole, true, batch);
        self.listener.pass_on(batch).await;
    }

    /// Takes up the settings that the desk's batch has. Returns whether the sender may still send.
    fn follow_reload(&mut self) -> bool {
        let profile = self.profiles.borrow_and_update();
        if !Arc::ptr_eq(&profile, &self.profile) {
            self.deframer.change_rules(&self.profile.rules, &profile.rules);
            if self.profile.rules.encoding != profile.rules.encoding {
                self.decoder = stream_decoder(self.listener.wire, &profile.rules);
            }
            self.origin = profile.origin("a connection", self.peer);
            self.is_barred = self.is_barred || !profile.guard.allows(self.peer);
            self.profile = profile.clone();
        }
        !self.is_barred
    }

    /// Closes our half. A sender that looks before it writes then keeps its next frames for another connection.
    fn say_goodbye(&mut self) {
        if !std::mem::replace(&mut self.is_closing, true) {
            self.stream.shutdown().now_or_never();
        }
    }

    fn socket(&self) -> &TcpStream {
        match &self.stream {
            Stream::Left(socket) => socket,
            Stream::Right(tls) => tls.get_ref().0,
        }
    }

    /// Returns `false` if nothing came in time.
    async fn wait(&mut self, patience: Duration) -> bool {
        let left = if self.is_closing { patience } else { patience.saturating_sub(self.waited) };
        let (started, mut profiles) = (Instant::now(), self.profiles.clone());
        let is_in_time = tokio::select! {
            biased;
            _ = self.socket().readable() => true,
            () = self.listener.endpoint.stop.cancelled(), if !self.is_closing => true,
            _ = profiles.changed() => true,
            () = sleep(left) => false,
        };
        self.waited += started.elapsed();
        is_in_time
    }

    /// `None` if it is too late to read.
    async fn take_turn(&mut self) -> Option<Flow> {
        let listener = self.listener;
        if self.rest.len() >= SHORT_FRAME_BYTES && self.long_frame.is_none() {
            self.long_frame =
                listener.cut_off.run_until_cancelled(listener.long_frames.acquire()).await?.ok();
            self.waited = Duration::ZERO;
        }
        let Desk { buffer, batch } = &mut *listener.desk.lock().await;
        if listener.cut_off.is_cancelled() {
            return None;
        }
        if !self.follow_reload() {
            return Some(Flow::Ended);
        }
        // A large read may end in a long frame, so it takes the right to one.
        let was_long = self.long_frame.is_some();
        let long_frame = self.long_frame.take().or_else(|| listener.long_frames.try_acquire().ok());
        let most = match long_frame {
            Some(_) => (batch.room().saturating_sub(self.rest.len())).clamp(SHORT_FRAME_BYTES, READ_BYTES),
            None => SHORT_FRAME_BYTES - self.rest.len(),
        };
        let (len, flow) = self.read_text(&mut buffer[MAX_REST_BYTES..], most);
        if len > 0 {
            let text = &mut buffer[MAX_REST_BYTES - self.rest.len()..MAX_REST_BYTES + len];
            text[..self.rest.len()].copy_from_slice(&self.rest);
            self.rest = self.add_frames(text, false, batch).to_vec();
            if self.rest.len() < text.len() || !was_long && self.rest.len() >= SHORT_FRAME_BYTES {
                self.waited = Duration::ZERO;
            }
        }
        self.long_frame = long_frame.filter(|_| self.rest.len() >= SHORT_FRAME_BYTES);
        listener.pass_on(batch).await;
        Some(flow)
    }

    /// Gives `most` bytes of text at most, or a character more.
    fn read_text(&mut self, buffer: &mut [u8], most: usize) -> (usize, Flow) {
        // A byte gives at most three, and the decoder may hold a few back.
        let most = if self.decoder.is_some() { (most / 4).max(1) } else { most };
        let (len, flow) = self.read(&mut buffer[..most]);
        if len > 0 && !std::mem::replace(&mut self.has_begun, true) && self.refuses(&buffer[..len]) {
            return (0, Flow::Ended);
        }
        let Some(decoder) = &mut self.decoder else { return (len, flow) };
        let mut text = String::new();
        decode_more(decoder, &buffer[..len], false, &mut text);
        buffer[..text.len()].copy_from_slice(text.as_bytes());
        (text.len(), flow)
    }

    /// Whether a stream that starts like this is no text. That is counted.
    fn refuses(&self, start: &[u8]) -> bool {
        let (content, peer) = (Content::of(start), self.peer.to_canonical());
        let is_refused = content != Content::Text && !self.profile.rules.is_text(start);
        if is_refused {
            let detail = format_args!("the last from {peer}: it is {content}");
            self.profile.guard.count(Incident::NotText, 1, detail);
        }
        is_refused
    }

    /// Never waits, since the buffer is everyone's.
    fn read(&mut self, buffer: &mut [u8]) -> (usize, Flow) {
        let mut len = 0;
        while len < buffer.len() {
            match self.stream.read(&mut buffer[len..]).now_or_never() {
                None => return (len, Flow::Dry),
                Some(Ok(0) | Err(_)) => return (len, Flow::Ended),
                Some(Ok(more)) => len += more,
            }
        }
        (len, Flow::MayHaveMore)
    }

    /// Returns what is left of `text`.
    fn add_frames<'t>(&mut self, mut text: &'t [u8], has_ended: bool, batch: &mut Batch) -> &'t [u8] {
        batch.start_part(&self.origin, self.line);
        while let Some(frame) = self.deframer.next(&mut text, has_ended) {
            match frame {
                Frame::Message([]) => {}
                Frame::Message(message) => {
                    let is_decoded = self.decoder.is_some();
                    let text = if is_decoded { message.into() } else { self.profile.rules.decode(message) };
                    batch.chunk.append_message(&text);
                    self.line += 1;
                }
                Frame::Lines(lines) => {
                    batch.start_part(&self.origin, self.line);
                    let (copy, part) = batch.fill_part(lines);
                    self.deframer.hand_over(copy, part);
                    self.line += memchr::memchr_iter(b'\n', lines).count() as u64;
                }
                Frame::Oversized(start) => {
                    batch.start_part(&self.origin, self.line);
                    batch.fill_part(start).1.is_oversized = true;
                    self.line += 1;
                    batch.start_part(&self.origin, self.line);
                }
            }
        }
        text
    }
}
