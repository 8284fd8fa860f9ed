//! Blobs: the files that go to the cluster, exactly as they will be sent.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Disk, DiskFile, JournalPosition};
use crate::encode::{Block, Encoder, Writer};
use crate::flow::{Destination, FileKey, FileRange, TargetId};

pub(super) const FOLDER: &str = "blobs";
/// The extension of a blob until it is whole.
pub(super) const PARTIAL: &str = "partial";
const WRITE_BYTES: usize = 64 << 10;
const UNSYNCED_BYTES: usize = 4 << 20;

/// Version 7, so that blobs sort by age.
pub type BlobId = uuid::Uuid;

/// A blob that is being written.
pub struct NewBlob {
    pub id: BlobId,
    pub destination: Arc<Destination>,
    pub encoder: Encoder,
    /// When its first row came.
    pub opened_at: Timestamp,
}

/// What the batcher knows of a blob that it has finished.
#[derive(Debug, Default)]
pub struct Seal {
    pub rows: u64,
    pub flush_immediately: bool,
    pub created_at: Option<Timestamp>,
    /// Just past its last row that is in the journal.
    pub position: Option<JournalPosition>,
    /// The files whose rows came straight here.
    pub ranges: Vec<FileRange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlobInfo {
    pub id: BlobId,
    pub destination: Arc<Destination>,
    /// The service's name for the format.
    pub format: String,
    pub extension: String,
    pub rows: u64,
    /// Before compression.
    pub raw_bytes: u64,
    pub bytes: u64,
    pub crc: u32,
    pub opened_at: Timestamp,
    pub flush_immediately: bool,
    /// Set if its rows are backdated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    /// Another instance sealed it, and may send it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_adopted: bool,
}

impl BlobInfo {
    /// Relative to the data folder.
    pub fn file_name(&self) -> String {
        file_name(self.id, &self.extension)
    }

    /// Keeps track of a blob whose records go through the engine again. It is forgotten with the blob.
    pub fn as_input(&self) -> FileKey {
        FileKey::stored(self.file_name())
    }

    /// Whether `file` is what was sealed.
    pub fn is_intact(&self, file: impl io::Read) -> io::Result<bool> {
        let mut summed = SummedFile::new(io::sink());
        io::copy(&mut io::BufReader::with_capacity(4 * WRITE_BYTES, file), &mut summed)?;
        Ok(summed.bytes == self.bytes && summed.crc.finalize() == self.crc)
    }
}

pub(super) fn file_name(id: BlobId, extension: &str) -> String {
    format!("{FOLDER}/{id}.{extension}")
}

/// A file that sums what goes through it.
pub(super) struct SummedFile<W = Box<dyn DiskFile>> {
    file: W,
    crc: crc32fast::Hasher,
    bytes: u64,
}

impl<W> SummedFile<W> {
    pub fn new(file: W) -> Self {
        Self { file, crc: crc32fast::Hasher::new(), bytes: 0 }
    }
}

impl SummedFile {
    /// Syncs the file, and returns its size and checksum.
    pub fn finish(mut self) -> io::Result<(u64, u32)> {
        self.file.sync().map(|()| (self.bytes, self.crc.finalize()))
    }
}

impl<W: Write> Write for SummedFile<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.crc.update(&bytes[..written]);
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// A file that is synced as it grows, so that little is left to wait for at its end.
struct PacedFile {
    file: Box<dyn DiskFile>,
    unsynced_bytes: usize,
}

impl Write for PacedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced_bytes >= UNSYNCED_BYTES {
            self.sync()?;
        }
        self.file.write(bytes).inspect(|written| self.unsynced_bytes += written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl DiskFile for PacedFile {
    fn sync(&mut self) -> io::Result<()> {
        self.unsynced_bytes = 0;
        self.file.sync()
    }
}

pub(super) struct BlobFile {
    writer: Writer<BufWriter<SummedFile>>,
    pub target: Arc<TargetId>,
    /// Not counting the footer.
    pub bytes: u64,
    raw_bytes: u64,
}

impl BlobFile {
    pub fn create(disk: &dyn Disk, blob: &NewBlob) -> io::Result<Self> {
        let file = disk.overwrite(&file_name(blob.id, PARTIAL))?;
        let file: Box<dyn DiskFile> = Box::new(PacedFile { file, unsynced_bytes: 0 });
        let file = BufWriter::with_capacity(WRITE_BYTES, SummedFile::new(file));
        Ok(Self {
            writer: blob.encoder.start_file(file)?,
            target: blob.destination.target.clone(),
            bytes: 0,
            raw_bytes: 0,
        })
    }

    pub fn append(&mut self, block: Block) -> io::Result<()> {
        self.bytes += block.encoded_bytes() as u64;
        self.raw_bytes += block.raw_bytes() as u64;
        self.writer.append(block)
    }

    /// Syncs the file and gives it its lasting name, but does not sync its folder.
    pub fn finish(self, disk: &dyn Disk, blob: &NewBlob, seal: &Seal) -> io::Result<BlobInfo> {
        let (bytes, crc) = self.writer.finish()?.into_inner()?.finish()?;
        disk.rename(&file_name(blob.id, PARTIAL), &file_name(blob.id, blob.encoder.extension()))?;
        Ok(BlobInfo {
            id: blob.id,
            destination: blob.destination.clone(),
            format: blob.encoder.format().to_owned(),
            extension: blob.encoder.extension().to_owned(),
            rows: seal.rows,
            raw_bytes: self.raw_bytes,
            bytes,
            crc,
            opened_at: blob.opened_at,
            flush_immediately: seal.flush_immediately,
            created_at: seal.created_at,
            is_adopted: false,
        })
    }
}
