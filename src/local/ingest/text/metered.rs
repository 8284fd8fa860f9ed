//! Counts a text blob's bytes as they are read, so that no reader of a format has to mind the limits.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use flate2::read::MultiGzDecoder;

use crate::limits;
use crate::local::error::{Code, Failure};

pub const BUFFER_BYTES: usize = 64 << 10;

/// The inflated data, under the service's limits. What the blob is to blame for comes as a [`Failure`] in the error.
pub struct Metered<'a> {
    data: BufReader<Box<dyn Read + 'a>>,
    max_bytes: u64,
    bytes_left: u64,
    /// Read since the last record ended.
    record_bytes: usize,
}

impl<'a> Metered<'a> {
    pub fn new(file: &'a File, is_gzip: bool, max_bytes: u64) -> Self {
        let data: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let data = BufReader::with_capacity(BUFFER_BYTES, data);
        Self { data, max_bytes, bytes_left: max_bytes, record_bytes: 0 }
    }

    pub fn end_record(&mut self) {
        self.record_bytes = 0;
    }
}

impl BufRead for Metered<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let failure = match self.data.fill_buf() {
            Err(error) if error.raw_os_error().is_some() => return Err(error),
            Err(error) => Code::InvalidArchive.because(format!("bad gzip: {error}")),
            Ok(piece) if piece.len() as u64 > self.bytes_left => Failure::too_large(self.max_bytes),
            Ok(_) if self.record_bytes > limits::SERVICE_RECORD_BYTES => Code::RecordTooLarge
                .because(format!("a record is over {} MB", limits::SERVICE_RECORD_BYTES >> 20)),
            Ok(piece) => return Ok(piece),
        };
        Err(io::Error::other(failure))
    }

    fn consume(&mut self, length: usize) {
        self.data.consume(length);
        self.bytes_left -= length as u64;
        self.record_bytes += length;
    }
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

pub fn unwrap_failure(error: anyhow::Error) -> anyhow::Error {
    match error.downcast::<io::Error>().map(io::Error::downcast::<Failure>) {
        Ok(Ok(failure)) => failure.into(),
        Ok(Err(io_error)) => io_error.into(),
        Err(other) => other,
    }
}
