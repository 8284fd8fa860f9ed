//! Standard input and other streams that may fall silent. A read cannot be given up, so a thread of its own makes it.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::decode::decode_text;
use super::{Framer, Piece};
use crate::flow::{Buffers, Origin, SourceRules};
use crate::limits;

/// How long a read is waited for at a time.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Pipe {
    framer: Framer<Relay>,
    /// The silence after which a multi-line event counts as whole.
    timeout: Option<Duration>,
}

impl Pipe {
    pub fn start<R: Read + Send + 'static>(
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
        rules: Arc<SourceRules>,
        origin: Arc<Origin>,
        buffers: Buffers,
    ) -> io::Result<Self> {
        let timeout = rules.joining.as_ref().map(|joining| joining.timeout);
        let encoding = rules.encoding;
        let relay = Relay::start(move || decode_text(open()?, encoding))?;
        let framer = Framer::new(relay, rules, origin, usize::MAX).live().reusing(buffers);
        Ok(Self { framer, timeout })
    }

    /// Waits for the next piece for as long as `may_read` says so. After that, what has been read is the last.
    pub fn next_piece(&mut self, may_read: impl Fn() -> bool) -> io::Result<Option<Piece>> {
        loop {
            if !self.framer.has_ended() && !may_read() {
                self.framer.reader().is_closing = true;
            }
            match self.framer.next_piece() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                next => return next,
            }
            let (silence, wait) =
                (self.framer.reader().silence(), self.framer.is_wrapped().then_some(limits::SPLIT_LINE_WAIT));
            if self.timeout.or(wait).is_some_and(|timeout| silence >= timeout)
                && let Some(piece) = self.framer.piece_after_silence(silence >= limits::SPLIT_LINE_WAIT)
            {
                return Ok(Some(piece));
            }
            if silence >= limits::OBJECT_WAIT
                && let Some(piece) = self.framer.unrolled_after_silence()
            {
                return Ok(Some(piece));
            }
        }
    }
}

/// Reads only when asked to, so that a stop finds nothing read ahead.
struct Relay {
    requests: Sender<(Vec<u8>, usize)>,
    answers: Receiver<io::Result<(Vec<u8>, usize)>>,
    /// Away while a read is under way.
    buffer: Option<Vec<u8>>,
    /// What of it has not been passed on.
    unread: Range<usize>,
    asked: Instant,
    /// The text ends with the read that is under way, or without it if that takes long.
    is_closing: bool,
}

impl Relay {
    fn start<R: Read + Send + 'static>(
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
    ) -> io::Result<Self> {
        let ((requests, asked_for), (answer, answers)) = (bounded::<(Vec<u8>, usize)>(1), bounded(1));
        std::thread::Builder::new().name("pipe".into()).spawn(move || {
            let serve = || {
                let mut text = open()?;
                for (mut buffer, most) in asked_for {
                    let len = loop {
                        match text.read(&mut buffer[..most]) {
                            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                            // The program before may have left its pipe non-blocking.
                            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                                std::thread::sleep(PATIENCE)
                            }
                            read => break read?,
                        }
                    };
                    _ = answer.send(Ok((buffer, len)));
                }
                Ok(())
            };
            _ = serve().map_err(|error| answer.send(Err(error)));
        })?;
        let buffer = Some(vec![0; limits::CHUNK_BYTES]);
        Ok(Self { requests, answers, buffer, unread: 0..0, asked: Instant::now(), is_closing: false })
    }

    fn silence(&self) -> Duration {
        self.asked.elapsed()
    }
}

impl Read for Relay {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if let Some(buffer) = self.buffer.take_if(|_| self.unread.is_empty() && !self.is_closing) {
            // A thread that has failed has left its error to be received.
            _ = self.requests.send((buffer, out.len().min(limits::CHUNK_BYTES)));
            self.asked = Instant::now();
        }
        let buffer = match &self.buffer {
            Some(buffer) => buffer,
            None => match self.answers.recv_timeout(PATIENCE) {
                Ok(answer) => {
                    let (buffer, len) = answer?;
                    self.unread = 0..len;
                    self.buffer.insert(buffer)
                }
                Err(RecvTimeoutError::Timeout) if !self.is_closing => {
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                Err(_) => return Ok(0),
            },
        };
        let len = (&buffer[self.unread.clone()]).read(out)?;
        self.unread.start += len;
        Ok(len)
    }
}
