//! Cuts a stream into pieces of whole records. A reader that has nothing for now may fail with `WouldBlock`, which
//! is passed on once all that is whole has been cut.

use std::io::{self, Read};
use std::sync::Arc;

use encoding_rs::Encoding;

use super::edges::Edges;
use super::transcoder::Transcoder;
use crate::flow::{Bookmark, Buffers, Checkpoint, Chunk, Nesting, Origin, SourceRules, Stretch};
use crate::limits;
use crate::panics::contain;
use crate::parse::json::{self, Boundary};
use crate::parse::{Framing, lines};

/// Room for a record of the greatest length, and to see that it has ended.
const MAX_BUFFER_BYTES: usize = limits::RECORD_BYTES + (64 << 10);

pub struct Piece {
    pub chunk: Chunk,
    /// What it stands for in the stream. The checksum is zero unless the framer was asked for it.
    pub stretch: Stretch,
    pub is_last: bool,
    /// It is the start of a record whose rest may yet be written, so a later run must read it again.
    pub is_unfinished: bool,
}

impl Piece {
    /// It is unfinished because of an error, which comes next.
    pub fn is_cut_by_damage(&self) -> bool {
        self.is_unfinished && !self.is_last
    }
}

pub struct Framer<R> {
    reader: R,
    transcoder: Option<Box<Transcoder>>,
    rules: Arc<SourceRules>,
    origin: Arc<Origin>,
    framing: Framing,
    /// A live stream is cut after every read, since the next may be long in coming.
    is_live: bool,
    /// Nothing more is expected, so a record that lacks its end when the reader runs dry counts as whole.
    is_final: bool,
    has_checksums: bool,
    /// Of the text that has been cut, if bookmarks are wanted.
    edges: Option<Edges>,
    spare_buffers: Option<Buffers>,
    piece_bytes: usize,
    /// Its first `filled` bytes are read and not yet cut.
    buffer: Vec<u8>,
    filled: usize,
    offset: u64,
    line: u64,
    nesting: Nesting,
    /// The last read would have blocked.
    is_dry: bool,
    has_ended: bool,
    is_done: bool,
    /// Reported after the text that was read before it.
    error: Option<io::Error>,
}

impl<R: Read> Framer<R> {
    /// `expected_bytes` only saves a small stream a large buffer.
    pub fn new(reader: R, rules: Arc<SourceRules>, origin: Arc<Origin>, expected_bytes: usize) -> Self {
        Self {
            reader,
            framing: Framing::with_rewriting(&rules, &origin),
            transcoder: None,
            rules,
            origin,
            is_live: false,
            is_final: false,
            has_checksums: false,
            edges: None,
            spare_buffers: None,
            piece_bytes: expected_bytes.saturating_add(1).min(limits::CHUNK_BYTES),
            buffer: Vec::new(),
            filled: 0,
            offset: 0,
            line: 1,
            nesting: Nesting::default(),
            is_dry: false,
            has_ended: false,
            is_done: false,
            error: None,
        }
    }

    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    pub fn with_checksums(self) -> Self {
        Self { has_checksums: true, ..self }
    }

    pub fn reusing(self, buffers: Buffers) -> Self {
        Self { spare_buffers: Some(buffers), ..self }
    }

    /// For a reader that stands at `bookmark`, after text that has these `edges`.
    pub(super) fn resuming(mut self, bookmark: &Bookmark, edges: Edges) -> Self {
        self.framing.outline = bookmark.outline.clone();
        let Bookmark { offset, lines_before, nesting, .. } = *bookmark;
        Self { offset, line: lines_before + 1, nesting, edges: Some(edges), ..self }
    }

    /// For a reader that gives bytes in `encoding`. Offsets and checksums are of those. It comes after `resuming`.
    pub(super) fn decoding(self, encoding: Option<&'static Encoding>) -> Self {
        Self { transcoder: encoding.map(|encoding| Box::new(Transcoder::new(encoding, self.offset))), ..self }
    }

    pub(super) fn final_if(self, is_final: bool) -> Self {
        Self { is_final, ..self }
    }

    /// Where the next piece starts.
    pub(super) fn bookmark(&self) -> Bookmark {
        Bookmark {
            offset: self.offset,
            lines_before: self.line - 1,
            nesting: self.nesting,
            outline: self.framing.outline.clone(),
            edges: self.edges.as_ref().map(Edges::checksums).unwrap_or_default(),
            utf16_units: self.edges.as_ref().and_then(|edges| edges.utf16_units),
        }
    }

    /// Whether text has been read that is in no piece yet.
    pub(super) fn has_rest(&self) -> bool {
        self.filled > 0
    }

    /// The record that only waits to see what follows it. Once the silence `is_long`, also a line that lacks its last part.
    pub(super) fn piece_after_silence(&mut self, is_long: bool) -> Option<Piece> {
        let rest = &self.buffer[..self.filled];
        let len = if is_long && self.is_wrapped() {
            lines::whole_len(rest)
        } else {
            self.framing.whole_after_silence(rest)
        };
        self.unrolled_after_silence().or_else(|| (len > 0).then(|| self.cut(len, self.nesting)))
    }

    /// The records of a wrapper that only wait to see how it goes on.
    pub(super) fn unrolled_after_silence(&mut self) -> Option<Piece> {
        let rest = &self.buffer[..self.filled];
        let Boundary { at, nesting, .. } = self.framing.last_boundary(rest, self.nesting, true);
        (nesting.in_wrapper && rest[..at].ends_with(b"}")).then(|| self.cut(at, nesting))
    }

    /// Whether it is a container's log.
    pub(super) fn is_wrapped(&self) -> bool {
        self.framing.outline.runtime.is_some()
    }

    pub(super) fn reader(&mut self) -> &mut R {
        &mut self.reader
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn next_piece(&mut self) -> io::Result<Option<Piece>> {
        self.next_piece_between(None, u64::MAX)
    }

    /// The piece reaches the `checkpoint` that an earlier run left in it, and does not run past `stop`, an offset at
    /// which the stream was cut before.
    pub fn next_piece_between(
        &mut self,
        checkpoint: Option<&Checkpoint>,
        stop: u64,
    ) -> io::Result<Option<Piece>> {
        contain(|| self.read_piece(checkpoint, stop)).map_err(io::Error::other)?
    }

    fn read_piece(&mut self, checkpoint: Option<&Checkpoint>, stop: u64) -> io::Result<Option<Piece>> {
        if self.is_done {
            return self.error.take().map_or(Ok(None), Err);
        }
        let to_stop = usize::try_from(stop - self.offset).unwrap_or(usize::MAX);
        let least = match checkpoint {
            // Its cursor is a place in the rewritten text, which can be far shorter.
            Some(_) if self.is_wrapped() => MAX_BUFFER_BYTES,
            Some(own) => own.cursor.offset + limits::CHUNK_BYTES,
            None => self.piece_bytes,
        };
        let mut wanted = least.max(2 * self.filled).min(MAX_BUFFER_BYTES);
        loop {
            self.fill(wanted);
            let to_stop =
                self.transcoder.as_ref().map_or(to_stop, |own| own.text_len(to_stop).unwrap_or(usize::MAX));
            if let Some(piece) = self.whole_records(to_stop) {
                return Ok(Some(piece));
            }
            self.has_ended |= self.is_dry && self.is_final && self.has_rest();
            if self.is_dry && !self.has_ended {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            if self.filled == wanted {
                wanted = (2 * wanted).clamp(limits::CHUNK_BYTES, MAX_BUFFER_BYTES);
            }
        }
    }

    /// `None` if it takes more text.
    fn whole_records(&mut self, to_stop: usize) -> Option<Piece> {
        let is_all = self.has_ended || self.filled >= limits::CHUNK_BYTES;
        if !self.framing.look(&self.buffer[..self.filled], is_all) {
            return None;
        }
        let len = self.filled.min(to_stop);
        let is_the_rest = self.has_ended && len == self.filled;
        if is_the_rest && !self.has_checksums {
            return Some(self.cut(len, Nesting::default()));
        }
        let Boundary { at, next_record, nesting } = match is_the_rest && self.is_wrapped() {
            true => Boundary::at(self.framing.before_open_parts(&self.buffer[..len])),
            false => {
                self.framing.last_boundary(&self.buffer[..len], self.nesting, is_the_rest || len == to_stop)
            }
        };
        if is_the_rest {
            let tail = &self.buffer[next_record..len];
            let is_unfinished = !tail.is_empty() && (self.error.is_some() || self.framing.is_cut_off(tail));
            return Some(match is_unfinished {
                true if at > 0 => self.cut(at, nesting),
                _ => Piece { is_unfinished, ..self.cut(len, Nesting::default()) },
            });
        }
        if len == to_stop || at > 0 {
            return Some(self.cut(if len == to_stop { len } else { at }, nesting));
        }
        (self.filled >= MAX_BUFFER_BYTES).then(|| self.skip_oversized(next_record))?
    }

    fn fill(&mut self, wanted: usize) {
        if self.buffer.len() < wanted {
            let spare = self.spare_buffers.as_ref().filter(|_| wanted == limits::CHUNK_BYTES);
            let mut larger = spare.map_or_else(|| vec![0; wanted], Buffers::take);
            larger[..self.filled].copy_from_slice(&self.buffer[..self.filled]);
            self.buffer = larger;
        }
        self.is_dry = false;
        while self.filled < wanted && !self.has_ended && !self.is_dry {
            let room = &mut self.buffer[self.filled..wanted];
            let read = match &mut self.transcoder {
                Some(transcoder) => transcoder.read(&mut self.reader, room),
                None => self.reader.read(room),
            };
            match read {
                Ok(0) => self.has_ended = true,
                Ok(read) => {
                    self.filled += read;
                    // A record that is longer than a chunk is not scanned again for each read that it spans.
                    let may_have_ended =
                        matches!(self.buffer[..self.filled], [.., last, b'\n'] if last != b',');
                    if self.is_live && (self.filled - read < limits::CHUNK_BYTES || may_have_ended) {
                        break;
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.is_dry = true,
                Err(error) => (self.has_ended, self.error) = (true, Some(error)),
            }
        }
    }

    /// Takes the first `len` bytes. A large piece takes the buffer with it, and a small one is copied out.
    fn cut(&mut self, len: usize, nesting: Nesting) -> Piece {
        let text = if 2 * len >= self.buffer.len() {
            let rest = self.buffer[len..self.filled].to_vec();
            self.buffer.truncate(len);
            std::mem::replace(&mut self.buffer, rest)
        } else {
            let text = self.buffer[..len].to_vec();
            self.buffer.copy_within(len..self.filled, 0);
            text
        };
        self.filled -= len;
        self.piece_bytes = limits::CHUNK_BYTES;
        self.is_done = self.has_ended && self.filled == 0;

        let undecoded = self.transcoder.as_mut().map(|transcoder| transcoder.cut(len));
        let bytes = undecoded.as_ref().unwrap_or(&text);
        self.edges.iter_mut().for_each(|edges| edges.extend(bytes));
        let crc = if self.has_checksums { crc32fast::hash(bytes) } else { 0 };
        let stretch = Stretch { start: self.offset, end: self.offset + bytes.len() as u64, crc };
        let (first_line, nesting_before) = (self.line, std::mem::replace(&mut self.nesting, nesting));
        self.offset = stretch.end;
        let mut chunk = Chunk::new(self.rules.clone(), self.origin.clone(), text);
        (chunk.parts[0].first_line, chunk.parts[0].nesting) = (first_line, nesting_before);
        json::detach_late_keys(&mut chunk.text, nesting_before, nesting);
        self.framing.hand_over(&mut chunk.text, &mut chunk.parts[0]);
        if !self.is_done || self.edges.is_some() {
            self.line += memchr::memchr_iter(b'\n', &chunk.text).count() as u64;
        }
        self.framing.rewrite(&mut chunk.text, &mut chunk.parts[0]);
        Piece { chunk, stretch, is_last: self.is_done && self.error.is_none(), is_unfinished: false }
    }

    /// Reads past a record that is too long, keeping only its start. `None` if its end is not in the file yet, and
    /// then this framer is of no more use.
    fn skip_oversized(&mut self, mut start: usize) -> Option<Piece> {
        let sample = self.buffer[start..][..limits::OVERSIZED_SAMPLE_BYTES].to_vec();
        let mut record_end = self.framing.oversized_end(&self.buffer, start);
        let mut whole: Option<Piece> = None;
        loop {
            let end = record_end
                .find(&self.framing.as_parsed(&self.buffer[start..self.filled]))
                .map(|len| start + len);
            self.nesting.in_list |=
                !self.nesting.in_wrapper && end.is_some_and(|end| self.buffer[end] == b',');
            let next = self.cut(end.unwrap_or(self.filled), self.nesting);
            let piece = match whole.take() {
                Some(mut piece) => {
                    piece.stretch.join(&next.stretch);
                    Piece { is_last: next.is_last, ..piece }
                }
                None => {
                    let mut chunk = Chunk { text: sample.clone(), ..next.chunk };
                    (chunk.parts[0].end, chunk.parts[0].is_oversized) = (sample.len(), true);
                    Piece { chunk, ..next }
                }
            };
            if end.is_some() || self.is_done {
                return Some(piece);
            }
            if self.is_dry && !self.is_live {
                return self.is_final.then_some(piece);
            }
            (whole, start) = (Some(piece), 0);
            self.fill(limits::CHUNK_BYTES);
        }
    }
}
