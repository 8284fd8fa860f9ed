//! Compresses one page or block at a time.

use std::cell::RefCell;
use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::{DeflateEncoder, GzEncoder};

use crate::config::Compression;

const DEFAULT_LEVEL: i32 = 1;
/// At level 1 zlib-rs uses fixed Huffman codes, which leaves logs about a quarter larger.
const DEFAULT_DEFLATE_LEVEL: i32 = 2;

thread_local! {
    /// Setting a context up costs more than compressing a small page.
    static ZSTD: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Codec {
    pub compression: Compression,
    pub(super) level: i32,
}

impl Codec {
    pub fn new(compression: Compression, level: Option<i32>) -> Self {
        let is_deflate = matches!(compression, Compression::Gzip | Compression::Deflate);
        Self {
            compression,
            level: level.unwrap_or(if is_deflate { DEFAULT_DEFLATE_LEVEL } else { DEFAULT_LEVEL }),
        }
    }

    pub(super) fn deflate_level(self) -> flate2::Compression {
        flate2::Compression::new(self.level.unsigned_abs())
    }

    pub(super) fn compress(self, data: &[u8]) -> io::Result<Bytes> {
        let compressed = match self.compression {
            Compression::None => data.to_vec(),
            Compression::Zstd => ZSTD.with_borrow_mut(|compressor| {
                compressor.set_compression_level(self.level)?;
                compressor.compress(data)
            })?,
            Compression::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), self.deflate_level());
                encoder.write_all(data)?;
                encoder.finish()?
            }
            Compression::Deflate => {
                let mut encoder = DeflateEncoder::new(Vec::new(), self.deflate_level());
                encoder.write_all(data)?;
                encoder.finish()?
            }
            Compression::Snappy => snap::raw::Encoder::new().compress_vec(data)?,
            Compression::Lz4 => lz4_flex::block::compress(data),
            Compression::Brotli => {
                let options = brotli::enc::BrotliEncoderParams { quality: self.level, ..Default::default() };
                let mut compressed = Vec::new();
                brotli::BrotliCompress(&mut &data[..], &mut compressed, &options)?;
                compressed
            }
        };
        Ok(compressed.into())
    }
}
