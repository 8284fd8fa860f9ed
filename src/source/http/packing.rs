//! How a body is compressed, and what it takes to inflate it. gzip and zstd are known by their content, and the others,
//! which have no signature, by the request's header.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use flate2::bufread::{DeflateDecoder, ZlibDecoder};

use super::Refusal;
use super::pace::within_limit;
use crate::content::Codec;
use crate::limits;
use crate::pieces::Pieces;
use crate::source::inflate::Inflater;

/// Deflate can do no better.
const GZIP_INFLATION: usize = 1032;
/// Nor can snappy, whose longest copy is 64 bytes for 3.
const SNAPPY_INFLATION: usize = 22;
const SNAPPY_STREAM: &[u8] = b"\xff\x06\0\0sNaPpY";
/// A frame as it is sent, and inflated.
const SNAPPY_FRAME_BYTES: usize = 144 << 10;

/// What a request's headers say.
#[derive(Clone, Copy, PartialEq)]
pub enum ContentCoding {
    Identity,
    GzipOrZstd,
    Deflate,
    Snappy,
}

impl ContentCoding {
    pub fn named(name: &[u8]) -> Result<Self, Refusal> {
        Ok(match &name.to_ascii_lowercase()[..] {
            b"" | b"identity" => Self::Identity,
            b"gzip" | b"x-gzip" | b"zstd" => Self::GzipOrZstd,
            b"deflate" | b"zlib" => Self::Deflate,
            b"snappy" | b"x-snappy-framed" => Self::Snappy,
            _ => return Err(Refusal::UnknownEncoding),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Signed(Codec),
    Zlib,
    RawDeflate,
    SnappyStream,
    SnappyBlock,
}

pub struct Packing {
    format: Format,
    /// What the body says of its inflated size, if that is credible. It may yet be wrong.
    pub size: Option<usize>,
    /// What the body and its decoder hold while it is inflated.
    pub held_bytes: usize,
}

impl Packing {
    /// `None` if the body, which is `bytes` long, is not compressed.
    pub fn of(coding: ContentCoding, body: &Pieces, bytes: usize) -> Result<Option<Self>, Refusal> {
        let not_as_said = || Refusal::BadBody("it is not compressed as its headers say".into());
        let start: Vec<u8> = body.0.iter().flatten().take(SNAPPY_STREAM.len()).copied().collect();
        let (format, size, decoder_bytes) = match (coding, &start[..]) {
            _ if let Some(codec @ (Codec::Gzip | Codec::Zstd)) = Codec::of(&start) => {
                let size = inflated_size(body, bytes);
                (Format::Signed(codec), size, zstd_window(&start).min(size.unwrap_or(limits::REQUEST_BYTES)))
            }
            (_, SNAPPY_STREAM) => (Format::SnappyStream, None, SNAPPY_FRAME_BYTES),
            (ContentCoding::Identity, _) | (_, []) => return Ok(None),
            (ContentCoding::GzipOrZstd, _) => return Err(not_as_said()),
            // The name means zlib, but some senders leave out its header (RFC 9110, 8.4.1.2).
            (ContentCoding::Deflate, &[method, flags, ..])
                if method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31) =>
            {
                (Format::Zlib, None, 0)
            }
            (ContentCoding::Deflate, _) => (Format::RawDeflate, None, 0),
            (ContentCoding::Snappy, _) => {
                let size =
                    snap::raw::decompress_len(&start).ok().filter(|size| *size <= SNAPPY_INFLATION * bytes);
                let size = within_limit(size.ok_or_else(not_as_said)?)?;
                // It is inflated in one go, from a copy in one piece.
                (Format::SnappyBlock, Some(size), bytes + size)
            }
        };
        Ok(Some(Self { format, size, held_bytes: bytes + decoder_bytes }))
    }

    pub fn inflate(&self, mut body: Pieces) -> io::Result<Box<dyn Read>> {
        Ok(match self.format {
            Format::Signed(codec) => Box::new(Inflater::new(Some(codec), body)?),
            Format::Zlib => Box::new(Whole(ZlibDecoder::new(BufReader::new(body)), ZlibDecoder::get_mut)),
            Format::RawDeflate => {
                Box::new(Whole(DeflateDecoder::new(BufReader::new(body)), DeflateDecoder::get_mut))
            }
            Format::SnappyStream => Box::new(snap::read::FrameDecoder::new(body)),
            Format::SnappyBlock => {
                let block = body.0.make_contiguous().concat();
                Box::new(Cursor::new(snap::raw::Decoder::new().decompress_vec(&block)?))
            }
        })
    }
}

/// A decoder, and the way to its input. It stops at the end of its stream, and what follows that would be lost.
struct Whole<D>(D, fn(&mut D) -> &mut BufReader<Pieces>);

impl<D: Read> Read for Whole<D> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.0.read(out)? {
            0 if !out.is_empty() && !self.1(&mut self.0).fill_buf()?.is_empty() => {
                Err(io::Error::other("more follows the end of its deflate stream"))
            }
            len => Ok(len),
        }
    }
}

/// How much of its output a zstd decoder keeps (RFC 8878, 3.1.1.1). A frame of one segment has it keep all.
fn zstd_window(start: &[u8]) -> usize {
    match *start {
        [0x28, 0xb5, 0x2f, 0xfd, flags, _] if flags & 0x20 != 0 => usize::MAX,
        [0x28, 0xb5, 0x2f, 0xfd, _, window] => (128 << (window >> 3).min(17)) * usize::from(8 + (window & 7)),
        _ => 0,
    }
}

fn inflated_size(Pieces(pieces): &Pieces, bytes: usize) -> Option<usize> {
    let first = pieces.front()?;
    let (size, most) = match zstd::zstd_safe::get_frame_content_size(first) {
        Ok(size) => (usize::try_from(size?).ok()?, limits::REQUEST_BYTES),
        // gzip ends with it.
        Err(_) => {
            let end = pieces.iter().rev().flat_map(|piece| piece.iter().rev()).take(4);
            (end.fold(0, |size, byte| size << 8 | usize::from(*byte)), GZIP_INFLATION.saturating_mul(bytes))
        }
    };
    (bytes / 2..=most.min(limits::REQUEST_BYTES)).contains(&size).then_some(size)
}
