//! A journal frame: all that came of one chunk.
//!
//! The payload is a byte that says whether the rest is compressed, and then a 4-byte length, that much JSON, the compressed letters and copies,
//! the sums of `aggregate`, and an Arrow IPC stream for each batch.

use std::io::{self, Read};
use std::sync::Arc;

use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::aggregate::{Update, Windows};
use crate::flow::{Destination, FileRange, Letters};
use crate::table::{Rows, Schema};

#[derive(Debug, Default)]
pub struct Frame {
    /// Rises by at least one from each frame to the next, across restarts too.
    pub number: u64,
    /// At most one for each destination.
    pub batches: Vec<(Arc<Destination>, Rows)>,
    pub notes: Notes,
    /// What it does to the windows of `aggregate`. The journal takes that in, and stores it as `stored_sums`.
    pub sums: Update,
    pub stored_sums: Vec<u8>,
    /// Set if its rows are backdated.
    pub created_at: Option<Timestamp>,
    /// Its rows are mostly nulls or repeats, which are quicker to compress than to write.
    pub is_repetitive: bool,
}

/// What a frame holds besides rows.
#[derive(Debug, Default, PartialEq)]
pub struct Notes {
    pub letters: Letters,
    pub copies: Letters,
    pub ranges: Vec<FileRange>,
    /// The frame's sums stand for those of all before it.
    pub is_checkpoint: bool,
}

impl Notes {
    pub fn has_letters(&self) -> bool {
        self.letters.count + self.copies.count > 0
    }

    pub fn is_empty(&self) -> bool {
        !self.has_letters() && self.ranges.is_empty() && !self.is_checkpoint
    }

    pub fn memory_bytes(&self) -> usize {
        self.letters.compressed.len() + self.copies.compressed.len()
    }
}

#[derive(Serialize, Deserialize)]
struct Heading {
    number: u64,
    batches: Vec<(Arc<Destination>, Arc<Schema>)>,
    /// The count and the compressed size of the letters, and of the copies.
    letters: [(u64, usize); 2],
    ranges: Vec<FileRange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    created_at: Option<Timestamp>,
    /// Their size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sums: Option<usize>,
}

impl Frame {
    pub fn memory_bytes(&self) -> usize {
        self.notes.memory_bytes()
            + self.sums.memory_bytes()
            + self.batches.iter().map(|(_, rows)| rows.memory_bytes()).sum::<usize>()
    }

    pub(super) fn encode(&self, is_compressed: bool, out: &mut Vec<u8>) -> io::Result<()> {
        let is_compressed = is_compressed || self.is_repetitive;
        out.push(u8::from(is_compressed));
        let start = out.len();
        self.encode_plain(out)?;
        if is_compressed {
            let compressed = zstd::bulk::compress(&out[start..], 1)?;
            out.splice(start.., compressed);
        }
        Ok(())
    }

    pub(super) fn decode(payload: &[u8]) -> io::Result<Self> {
        match payload {
            [0, plain @ ..] => Self::decode_plain(plain),
            [1, compressed @ ..] => Self::decode_plain(&zstd::decode_all(compressed)?),
            _ => Err(io::Error::other("a journal frame has an unknown compression")),
        }
    }

    fn encode_plain(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let letters = [&self.notes.letters, &self.notes.copies];
        let heading = serde_json::to_vec(&Heading {
            number: self.number,
            created_at: self.created_at,
            batches: self
                .batches
                .iter()
                .map(|(destination, rows)| (destination.clone(), rows.schema.clone()))
                .collect(),
            letters: letters.map(|letters| (letters.count, letters.compressed.len())),
            ranges: self.notes.ranges.clone(),
            sums: Some(self.stored_sums.len()).filter(|len| *len > 0),
        })?;
        out.extend_from_slice(&u32::try_from(heading.len()).map_err(io::Error::other)?.to_le_bytes());
        out.extend_from_slice(&heading);
        letters.iter().for_each(|letters| out.extend_from_slice(&letters.compressed));
        out.extend_from_slice(&self.stored_sums);
        let mut write_batch = |rows: &Rows| {
            let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
            let mut writer = StreamWriter::try_new_with_options(&mut *out, rows.batch.schema_ref(), options)?;
            writer.write(&rows.batch)?;
            writer.finish()
        };
        self.batches.iter().try_for_each(|(_, rows)| write_batch(rows)).map_err(io::Error::other)
    }

    fn decode_plain(mut payload: &[u8]) -> io::Result<Self> {
        let mut take = |len: usize| {
            let mut bytes = vec![0; len];
            payload.read_exact(&mut bytes).map(|()| bytes)
        };
        let heading_len = u32::from_le_bytes(take(4)?.as_chunks().0[0]);
        let heading: Heading = serde_json::from_slice(&take(heading_len as usize)?)?;
        let [letters, copies] =
            heading.letters.map(|(count, len)| take(len).map(|compressed| Letters { count, compressed }));
        let stored_sums = take(heading.sums.unwrap_or(0))?;
        let is_checkpoint = Windows::is_checkpoint(&stored_sums);
        let mut batches = Vec::new();
        for (destination, schema) in heading.batches {
            for batch in StreamReader::try_new(&mut payload, None).map_err(io::Error::other)? {
                batches.push((
                    destination.clone(),
                    Rows::of_batch(schema.clone(), batch.map_err(io::Error::other)?),
                ));
            }
        }
        Ok(Self {
            number: heading.number,
            created_at: heading.created_at,
            is_repetitive: false,
            batches,
            notes: Notes { letters: letters?, copies: copies?, ranges: heading.ranges, is_checkpoint },
            sums: Update::default(),
            stored_sums,
        })
    }
}
