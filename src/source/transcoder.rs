//! Decodes a file by its source's `encoding`, and keeps the bytes behind the text until that is cut. Positions so count
//! the file's own bytes: a follower can seek to one, and setting `encoding` sends nothing again.

use std::io::{self, Read};

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};

const READ_BYTES: usize = 64 << 10;
/// No byte gives more text than this, even with what a decoder has held back.
const STEP_BYTES: usize = 32;

pub fn is_utf16(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// Appends the text of `bytes`. What they hold of a last character waits in the decoder, unless `is_last`.
pub fn decode_more(decoder: &mut Decoder, bytes: &[u8], is_last: bool, text: &mut String) {
    text.reserve(decoder.max_utf8_buffer_length(bytes.len()).expect("the bytes are in memory"));
    _ = decoder.decode_to_string(bytes, text, is_last);
}

pub struct Transcoder {
    /// One decoder gives the text, and the other follows the cuts.
    ahead: Decoder,
    behind: Decoder,
    /// From the last cut on.
    bytes: Vec<u8>,
    /// How many of them are the second half of a unit that was cut before the encoding was known.
    skipped: usize,
    text: String,
    /// How much of `text` has been read.
    given: usize,
    /// How much text `behind` has made past the last cut, if that fell inside a character.
    surplus: usize,
    has_ended: bool,
}

impl Transcoder {
    pub fn new(encoding: &'static Encoding, offset: u64) -> Self {
        Self {
            ahead: encoding.new_decoder_without_bom_handling(),
            behind: encoding.new_decoder_without_bom_handling(),
            bytes: Vec::new(),
            skipped: usize::from(is_utf16(encoding) && offset % 2 == 1),
            text: String::new(),
            given: 0,
            surplus: 0,
            has_ended: false,
        }
    }

    pub fn read(&mut self, file: &mut impl Read, out: &mut [u8]) -> io::Result<usize> {
        while self.given == self.text.len() && !self.has_ended {
            let (start, mut more) = (self.bytes.len(), [0; READ_BYTES]);
            let len = file.read(&mut more)?;
            self.bytes.extend_from_slice(&more[..len]);
            self.text.clear();
            (self.given, self.has_ended) = (0, len == 0);
            let new = self.bytes.get(start.max(self.skipped)..).unwrap_or_default();
            decode_more(&mut self.ahead, new, self.has_ended, &mut self.text);
        }
        let len = (&self.text.as_bytes()[self.given..]).read(out)?;
        self.given += len;
        Ok(len)
    }

    /// How much text the next `len` bytes give. `None` if they have not all been read.
    pub fn text_len(&self, len: usize) -> Option<usize> {
        let bytes = self.bytes.get(self.skipped..len)?;
        Some(self.behind.encoding().decode_without_bom_handling(bytes).0.len())
    }

    /// Takes the bytes that the next `text_len` of text came from.
    pub fn cut(&mut self, text_len: usize) -> Vec<u8> {
        let (mut made, mut used) = (self.surplus, std::mem::take(&mut self.skipped).min(self.bytes.len()));
        let mut text = String::new();
        while made < text_len && used < self.bytes.len() {
            // A byte gives at most three, so the steps get shorter and the last are single bytes.
            let step = ((text_len - made).saturating_sub(STEP_BYTES) / 3).clamp(1, self.bytes.len() - used);
            text.clear();
            decode_more(&mut self.behind, &self.bytes[used..used + step], false, &mut text);
            (made, used) = (made + text.len(), used + step);
        }
        self.surplus = made.saturating_sub(text_len);
        let rest = self.bytes.split_off(used);
        std::mem::replace(&mut self.bytes, rest)
    }
}
