//! Decompresses a stream. Each codec takes any number of its streams end to end, as parallel compressors write them.

use std::io::{self, BufReader, Read};

use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use lzma_rust2::XzReader;

use crate::content::Codec;
use crate::limits;
use crate::panics::contain;

pub enum Inflater<R: Read> {
    Plain(R),
    Gzip(Box<MultiGzDecoder<R>>),
    Zstd(zstd::Decoder<'static, BufReader<R>>),
    Bzip2(MultiBzDecoder<R>),
    Xz(Box<XzReader<BufReader<R>>>),
}

impl<R: Read> Inflater<R> {
    pub fn new(codec: Option<Codec>, input: R) -> io::Result<Self> {
        Ok(match codec {
            None => Self::Plain(input),
            Some(Codec::Gzip) => Self::Gzip(Box::new(MultiGzDecoder::new(input))),
            Some(Codec::Zstd) => {
                let mut decoder = zstd::Decoder::new(input)?;
                decoder.window_log_max(limits::WINDOW_BYTES.ilog2())?;
                Self::Zstd(decoder)
            }
            Some(Codec::Bzip2) => Self::Bzip2(MultiBzDecoder::new(input)),
            Some(Codec::Xz) => {
                // The decoder counts its own tables too.
                let kilobytes = (limits::WINDOW_BYTES >> 10) as u32 + 1024;
                Self::Xz(Box::new(XzReader::new_mem_limit(BufReader::new(input), true, kilobytes)))
            }
        })
    }
}

impl<R: Read> Read for Inflater<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let decoder: &mut dyn Read = match self {
            Self::Plain(input) => return input.read(out),
            // The xz decoder would take that for the end of a block.
            _ if out.is_empty() => return Ok(0),
            Self::Gzip(decoder) => decoder,
            Self::Zstd(decoder) => decoder,
            Self::Bzip2(decoder) => decoder,
            Self::Xz(decoder) => decoder,
        };
        contain(|| decoder.read(out)).map_err(io::Error::other)?.map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => io::Error::other(format!(
                "it takes more than {} MB of memory to decompress: unpack it first",
                limits::WINDOW_BYTES >> 20
            )),
            _ => error,
        })
    }
}
