//! Looks at the start of a stream without using that up, to tell what the stream holds.

use std::io::{self, Cursor, Read};

use crate::content::{Content, SAMPLE_BYTES};

/// A stream whose start has been read, and is read again.
pub struct Peeked<R> {
    /// A file that was cut back under its writer starts with any number of NULs, which say nothing of the rest.
    nuls: u64,
    sample: Cursor<Vec<u8>>,
    /// Comes after the sample.
    error: Option<io::Error>,
    rest: R,
}

impl<R: Read> Peeked<R> {
    pub fn new(input: R) -> Self {
        Self::at_least(SAMPLE_BYTES, input)
    }

    /// For a stream that may fall silent: what has come will do, once that is enough to tell a compression.
    pub fn live(input: R) -> Self {
        Self::at_least(4, input)
    }

    fn at_least(least: usize, mut rest: R) -> Self {
        let (mut sample, mut filled, mut nuls, mut error) = (vec![0; SAMPLE_BYTES], 0, 0, None);
        while filled < least && error.is_none() {
            match rest.read(&mut sample[filled..]) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(failure) if failure.kind() == io::ErrorKind::Interrupted => {}
                Err(failure) => error = Some(failure),
            }
            // An even number, so that UTF-16 stays in step.
            let zeros = sample[..filled].iter().take_while(|byte| **byte == 0).count() & !1;
            if zeros > 0 {
                sample.copy_within(zeros..filled, 0);
                (nuls, filled) = (nuls + zeros as u64, filled - zeros);
            }
        }
        sample.truncate(filled);
        Self { nuls, sample: Cursor::new(sample), error, rest }
    }

    pub fn content(&self) -> Content {
        match Content::of(self.sample.get_ref()) {
            Content::Text => Content::Text,
            _ if self.nuls > 0 => Content::UNKNOWN,
            content => content,
        }
    }

    /// For a reader that takes one text, and no archive.
    pub fn require_text(&self) -> io::Result<()> {
        match self.content() {
            Content::Text => Ok(()),
            Content::Binary(name) => Err(not_text(name)),
            content => Err(io::Error::other(format!(
                "it is {content}, which is read only from a whole file: name that in a run without --follow"
            ))),
        }
    }

    /// What ended the sample, if anything did. Damage explains odd bytes better than a guess at their format.
    pub fn take_error(&mut self) -> Option<io::Error> {
        self.error.take()
    }

    /// Whether it starts with a byte-order mark.
    pub fn is_marked(&self) -> bool {
        self.nuls == 0 && encoding_rs::Encoding::for_bom(self.sample.get_ref()).is_some()
    }

    /// As an empty tar archive is.
    pub fn is_all_nuls(&self) -> bool {
        self.nuls > 0 && self.error.is_none() && matches!(self.sample.get_ref()[..], [] | [0])
    }
}

impl<R: Read> Read for Peeked<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.nuls > 0 {
            let len = io::repeat(0).take(self.nuls).read(out)?;
            self.nuls -= len as u64;
            return Ok(len);
        }
        match self.sample.read(out)? {
            0 if !out.is_empty() => self.error.take().map_or_else(|| self.rest.read(out), Err),
            len => Ok(len),
        }
    }
}

pub fn not_text(name: &str) -> io::Error {
    io::Error::other(format!("it is {name}, and not text, an archive that adxflow reads, or Parquet"))
}
