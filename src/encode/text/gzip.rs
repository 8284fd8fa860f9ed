//! Text that is compressed in blocks, side by side, and joined into one gzip member, since the service is not
//! known to read past the first. With `compression: none` the blocks are plain text.

use std::io::{self, Write};

use crc32fast::Hasher;
use flate2::write::DeflateEncoder;

use crate::config::Compression;
use crate::encode::codec::Codec;

/// Deflate, with no name, no time and an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// The first byte of a stored deflate block says whether it is the last.
const MORE_BLOCKS: u8 = 0;
const LAST_BLOCK: u8 = 1;

#[derive(Default)]
pub struct TextBlock {
    /// Deflate blocks that end on a byte boundary, none of them marked as the last.
    pub bytes: Vec<u8>,
    pub(super) text_bytes: usize,
    crc: Hasher,
}

pub struct TextBlockWriter {
    block: TextBlock,
    deflater: Option<DeflateEncoder<Vec<u8>>>,
}

impl TextBlockWriter {
    pub fn new(codec: Codec) -> Self {
        let is_gzip = codec.compression == Compression::Gzip;
        let deflater = is_gzip.then(|| DeflateEncoder::new(Vec::new(), codec.deflate_level()));
        Self { block: TextBlock::default(), deflater }
    }

    pub fn write(&mut self, text: &[u8]) -> io::Result<()> {
        self.block.text_bytes += text.len();
        let Some(deflater) = &mut self.deflater else { return self.block.bytes.write_all(text) };
        self.block.crc.update(text);
        deflater.write_all(text)
    }

    pub fn finish(mut self) -> io::Result<TextBlock> {
        if let Some(mut deflater) = self.deflater {
            deflater.flush()?;
            self.block.bytes = std::mem::take(deflater.get_mut());
        }
        Ok(self.block)
    }
}

pub struct Joiner<W> {
    out: W,
    is_gzip: bool,
    crc: Hasher,
    text_bytes: usize,
}

impl<W: Write> Joiner<W> {
    pub fn start(codec: Codec, mut out: W) -> io::Result<Self> {
        let is_gzip = codec.compression == Compression::Gzip;
        if is_gzip {
            out.write_all(&HEADER)?;
        }
        Ok(Self { out, is_gzip, crc: Hasher::new(), text_bytes: 0 })
    }

    pub fn append(&mut self, block: &TextBlock) -> io::Result<()> {
        self.crc.combine(&block.crc);
        self.text_bytes += block.text_bytes;
        self.out.write_all(&block.bytes)
    }

    pub fn output(&mut self) -> &mut W {
        &mut self.out
    }

    /// For a few bytes, which are not worth compressing.
    pub fn append_text(&mut self, text: &'static [u8]) -> io::Result<()> {
        if self.is_gzip {
            self.start_stored_block(MORE_BLOCKS, text.len() as u16)?;
        }
        self.crc.update(text);
        self.text_bytes += text.len();
        self.out.write_all(text)
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.is_gzip {
            self.start_stored_block(LAST_BLOCK, 0)?;
            self.out.write_all(&self.crc.finalize().to_le_bytes())?;
            self.out.write_all(&(self.text_bytes as u32).to_le_bytes())?;
        }
        Ok(self.out)
    }

    fn start_stored_block(&mut self, mark: u8, len: u16) -> io::Result<()> {
        let [low, high] = len.to_le_bytes();
        self.out.write_all(&[mark, low, high, !low, !high])
    }
}
