//! The text formats: JSON, CSV and raw lines, plain or as one gzip member.

pub mod gzip;
mod row;
mod size;

use std::io::{self, Write};

pub use self::gzip::TextBlock;
use self::gzip::{Joiner, TextBlockWriter};
pub use self::row::raw_alterations;
use self::row::{Punctuation, RowWriter};
pub use self::size::raw_bytes;
use super::codec::Codec;
use super::settings::Settings;
use crate::config::Format;
use crate::table::{Rows, Schema};

/// Text is compressed in steps of this size, while it is still in cache.
const STEP_BYTES: usize = 128 << 10;

/// The rows, with punctuation between them but none at either end.
pub fn encode(settings: &Settings, schema: &Schema, batches: &[Rows]) -> io::Result<TextBlock> {
    let between = Punctuation::of(settings.format).between;
    let (mut block, mut text, mut lead) = (TextBlockWriter::new(settings.codec), Vec::new(), &b""[..]);
    for rows in batches {
        let writer = RowWriter::new(settings, schema, rows);
        for row in 0..rows.len() {
            text.extend_from_slice(std::mem::replace(&mut lead, between));
            writer.write(row, &mut text);
            if text.len() >= STEP_BYTES {
                block.write(&text)?;
                text.clear();
            }
        }
    }
    block.write(&text)?;
    block.finish()
}

pub struct Writer<W> {
    joiner: Joiner<W>,
    punctuation: Punctuation,
    is_empty: bool,
}

impl<W: Write> Writer<W> {
    pub fn start(format: Format, codec: Codec, out: W) -> io::Result<Self> {
        let (mut joiner, punctuation) = (Joiner::start(codec, out)?, Punctuation::of(format));
        joiner.append_text(punctuation.start)?;
        Ok(Self { joiner, punctuation, is_empty: true })
    }

    pub fn append(&mut self, block: &TextBlock) -> io::Result<()> {
        if !std::mem::take(&mut self.is_empty) {
            self.joiner.append_text(self.punctuation.between)?;
        }
        self.joiner.append(block)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.joiner.append_text(self.punctuation.end)?;
        self.joiner.finish()
    }
}

/// What a block adds to its file, its share of the punctuation included.
pub fn block_bytes(format: Format, block: &TextBlock) -> usize {
    block.text_bytes + Punctuation::of(format).between.len()
}
