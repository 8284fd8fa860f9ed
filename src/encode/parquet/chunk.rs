//! Column chunks that are encoded and have no place in a file yet. Either writer makes them, on any thread.

use std::io::{self, Read};

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

use crate::pieces::Pieces;

/// As far back as zstd looks at its default level.
pub const PAGE_BYTES: usize = 512 << 10;

/// A column's pages, and its entry in the footer, whose offsets count from the first of them.
pub struct ColumnChunk {
    pub pages: Pieces,
    pub entry: ColumnCloseResult,
}

pub struct RowGroups {
    pub(super) groups: Vec<Vec<ColumnChunk>>,
    pub(in crate::encode) raw_bytes: usize,
}

impl RowGroups {
    pub fn encoded_bytes(&self) -> usize {
        self.groups.iter().flatten().map(|chunk| chunk.entry.bytes_written as usize).sum()
    }
}

/// The `parquet` crate copies a chunk's pages as if from another file.
impl ChunkReader for Pieces {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self> {
        let mut rest = self.clone();
        io::copy(&mut rest.by_ref().take(start), &mut io::sink())?;
        Ok(rest)
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes> {
        let mut bytes = vec![0; len];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

impl Length for Pieces {
    fn len(&self) -> u64 {
        self.0.iter().map(|piece| piece.len() as u64).sum()
    }
}
