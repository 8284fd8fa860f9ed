//! From bytes to text: compression, byte-order marks and encodings.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::inflate::Inflater;
use super::peek::Peeked;
use crate::content::{Codec, Content};

/// Whether a stream that starts like this is compressed. Streams have no file name to go by.
pub fn is_compressed(start: &[u8]) -> bool {
    Codec::of(start).is_some()
}

/// Takes off one compression, if there is any.
pub fn decode<'a>(input: impl Read + Send + 'a) -> io::Result<impl Read + Send + 'a> {
    Ok(transcode(inflated(Peeked::live(input))?, None))
}

/// The same for a stream that may fall silent, and which is refused unless what has come of it is text.
pub fn decode_text<'a>(
    input: impl Read + Send + 'a,
    encoding: Option<&'static Encoding>,
) -> io::Result<impl Read + Send + 'a> {
    let text = Peeked::live(inflated(Peeked::live(input))?);
    text.require_text()?;
    Ok(transcode(text, encoding))
}

/// Whether [`decode`] gives text, by as much of the start as there is.
pub fn require_text(input: impl Read) -> io::Result<()> {
    Peeked::new(inflated(Peeked::new(input))?).require_text()
}

/// `encoding`, unless the file has a byte-order mark, which [`decode`] goes by. The file stays where it stood.
pub fn unless_marked(
    mut file: &File,
    encoding: Option<&'static Encoding>,
) -> io::Result<Option<&'static Encoding>> {
    if encoding.is_none() {
        return Ok(None);
    }
    let position = file.stream_position()?;
    file.rewind()?;
    let is_marked = Peeked::live(inflated(Peeked::live(file))?).is_marked();
    file.seek(SeekFrom::Start(position))?;
    Ok(encoding.filter(|_| !is_marked))
}

fn inflated<R: Read>(input: Peeked<R>) -> io::Result<Inflater<Peeked<R>>> {
    let codec = if let Content::Compressed(codec) = input.content() { Some(codec) } else { None };
    Inflater::new(codec, input)
}

/// A byte-order mark beats `encoding`, and is taken off.
pub fn transcode<R: Read>(input: R, encoding: Option<&'static Encoding>) -> impl Read + use<R> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(encoding.is_none()).strip_bom(true);
    decoder.build(input)
}
