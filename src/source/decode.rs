//! From bytes to text: gzip and zstd, and byte-order marks.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use encoding_rs::Encoding;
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

pub fn decode<'a>(input: impl Read + Send + 'a) -> io::Result<impl Read + Send + 'a> {
    decode_as(input, None)
}

/// A byte-order mark beats `encoding`.
pub fn decode_as<'a>(
    input: impl Read + Send + 'a,
    encoding: Option<&'static Encoding>,
) -> io::Result<impl Read + Send + 'a> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(encoding.is_none()).strip_bom(true);
    Ok(decoder.build(inflate(input)?))
}

/// `encoding`, unless the file has a byte-order mark, which [`decode`] goes by. The file stays where it stood.
pub fn unless_marked(
    mut file: &File,
    encoding: Option<&'static Encoding>,
) -> io::Result<Option<&'static Encoding>> {
    if encoding.is_none() {
        return Ok(None);
    }
    let (position, mut start) = (file.stream_position()?, Vec::new());
    file.rewind()?;
    // Damage is reported when the text is read.
    _ = inflate(file).and_then(|bytes| bytes.take(3).read_to_end(&mut start));
    file.seek(SeekFrom::Start(position))?;
    Ok(encoding.filter(|_| Encoding::for_bom(&start).is_none()))
}

fn inflate<'a>(mut input: impl Read + Send + 'a) -> io::Result<impl Read + Send + 'a> {
    let mut start = Vec::new();
    input.by_ref().take(ZSTD_MAGIC.len() as u64).read_to_end(&mut start)?;
    let (is_gzip, is_zstd) = (start.starts_with(&GZIP_MAGIC), is_zstd(&start));
    let input = Cursor::new(start).chain(input);
    let inflated: Box<dyn Read + Send + 'a> = match (is_gzip, is_zstd) {
        (true, _) => Box::new(MultiGzDecoder::new(input)),
        (_, true) => Box::new(zstd::Decoder::new(input)?),
        _ => Box::new(input),
    };
    Ok(inflated)
}
