//! From bytes to text: gzip and zstd, and byte-order marks.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// Whether a stream that starts like this is compressed. Streams have no file name to go by.
pub fn is_compressed(start: &[u8]) -> bool {
    start.starts_with(&GZIP_MAGIC) || is_zstd(start)
}

/// Whether [`decode`] would change nothing: there is no compression and no byte-order mark.
pub fn is_plain(start: &[u8]) -> bool {
    !is_compressed(start) && start.first().is_none_or(u8::is_ascii)
}

fn is_zstd(start: &[u8]) -> bool {
    // Parallel compressors begin with a skippable frame.
    start.starts_with(&ZSTD_MAGIC) || matches!(start, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

pub fn decode<'a>(mut input: impl Read + Send + 'a) -> io::Result<impl Read + Send + 'a> {
    let mut start = Vec::new();
    input.by_ref().take(ZSTD_MAGIC.len() as u64).read_to_end(&mut start)?;
    let (is_gzip, is_zstd) = (start.starts_with(&GZIP_MAGIC), is_zstd(&start));
    let input = Cursor::new(start).chain(input);
    let inflated: Box<dyn Read + Send + 'a> = match (is_gzip, is_zstd) {
        (true, _) => Box::new(MultiGzDecoder::new(input)),
        (_, true) => Box::new(zstd::Decoder::new(input)?),
        _ => Box::new(input),
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(inflated))
}
