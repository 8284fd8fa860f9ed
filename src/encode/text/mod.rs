//! The text formats: JSON, CSV and raw lines, plain or as one gzip member.

pub mod gzip;
mod row;
mod size;

use std::io::{self, Write};

pub use self::gzip::Piece;
use self::gzip::{Joiner, PieceWriter};
use self::row::RowWriter;
pub use self::row::raw_alterations;
pub use self::size::raw_bytes;
use super::Settings;
use super::codec::Codec;
use crate::config::Format;
use crate::table::{Rows, Schema};

/// Text is compressed in steps of this size, while it is still in cache.
const STEP_BYTES: usize = 128 << 10;

/// What stands round and between the rows of a file. `start` and `end` together are as long as `between`, so
/// every row costs the same.
#[derive(Clone, Copy)]
struct Punctuation {
    start: &'static [u8],
    between: &'static [u8],
    end: &'static [u8],
}

impl Punctuation {
    fn of(format: Format) -> Self {
        match format {
            Format::Multijson => Self { start: b"[", between: b",\n", end: b"]" },
            _ => Self { start: b"", between: b"\n", end: b"\n" },
        }
    }
}

/// The rows, with punctuation between them but none at either end.
pub fn encode(settings: &Settings, schema: &Schema, batches: &[Rows]) -> io::Result<Piece> {
    let between = Punctuation::of(settings.format).between;
    let (mut piece, mut text, mut lead) = (PieceWriter::new(settings.codec), Vec::new(), &b""[..]);
    for rows in batches {
        let writer = RowWriter::new(settings, schema, rows);
        for row in 0..rows.len() {
            text.extend_from_slice(std::mem::replace(&mut lead, between));
            writer.write(row, &mut text);
            if text.len() >= STEP_BYTES {
                piece.write(&text)?;
                text.clear();
            }
        }
    }
    piece.write(&text)?;
    piece.finish()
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

    pub fn append(&mut self, piece: &Piece) -> io::Result<()> {
        if !std::mem::take(&mut self.is_empty) {
            self.joiner.append_text(self.punctuation.between)?;
        }
        self.joiner.append(piece)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.joiner.append_text(self.punctuation.end)?;
        self.joiner.finish()
    }
}

/// What a piece adds to its file, its share of the punctuation included.
pub fn piece_bytes(format: Format, piece: &Piece) -> usize {
    piece.text_bytes + Punctuation::of(format).between.len()
}
