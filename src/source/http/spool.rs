//! Keeps a slow upload on disk until it is whole, so that it holds no memory that others are waiting for.
//!
//! The file has no name, so nothing is left of it after a crash. No mask has seen its text, so it is encrypted, with
//! a key that is never stored.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use tokio::sync::SemaphorePermit;
use tokio::task::spawn_blocking;

use super::Refusal;
use crate::flow::Pressure;
use crate::pieces::Pieces;
use crate::queue::Disk;
use crate::source::guard;

/// Of all spools together.
static TOTAL_BYTES: AtomicU64 = AtomicU64::new(0);

pub struct Spool {
    file: File,
    key: LessSafeKey,
    /// The length of each in the file.
    blocks: Vec<usize>,
    _handle: SemaphorePermit<'static>,
}

impl Drop for Spool {
    fn drop(&mut self) {
        TOTAL_BYTES.fetch_sub(self.blocks.iter().sum::<usize>() as u64, Ordering::Relaxed);
    }
}

impl Spool {
    pub async fn create(folder: Arc<Path>) -> Result<Self, Refusal> {
        let _handle = guard::file_handle().ok_or(Pressure::Busy)?;
        on_disk(move || {
            let mut key = [0; 32];
            aws_lc_rs::rand::fill(&mut key).map_err(io::Error::other)?;
            let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).map_err(io::Error::other)?);
            Ok(Self { file: tempfile::tempfile_in(folder)?, key, blocks: Vec::new(), _handle })
        })
        .await
    }

    pub async fn append(mut self, Pieces(pieces): Pieces, disk: Arc<dyn Disk>) -> Result<Self, Refusal> {
        on_disk(move || {
            // The rest of the disk is the queue's, which all sources need.
            if TOTAL_BYTES.load(Ordering::Relaxed) > disk.free_bytes()? / 4 {
                return Err(io::Error::other("slow uploads have taken their share of the disk"));
            }
            for piece in pieces {
                let (mut block, nonce) = (Vec::from(piece), nonce(self.blocks.len()));
                self.key
                    .seal_in_place_append_tag(nonce, Aad::empty(), &mut block)
                    .map_err(io::Error::other)?;
                self.file.write_all(&block)?;
                self.blocks.push(block.len());
                TOTAL_BYTES.fetch_add(block.len() as u64, Ordering::Relaxed);
            }
            Ok(self)
        })
        .await
    }

    pub async fn read_back(mut self) -> Result<Pieces, Refusal> {
        on_disk(move || {
            self.file.rewind()?;
            let pieces = self.blocks.iter().enumerate().map(|(number, len)| {
                let mut block = vec![0; *len];
                self.file.read_exact(&mut block)?;
                let text = self.key.open_in_place(nonce(number), Aad::empty(), &mut block);
                let len = text.map_err(io::Error::other)?.len();
                block.truncate(len);
                Ok(block.into())
            });
            pieces.collect::<io::Result<_>>().map(Pieces)
        })
        .await
    }
}

fn nonce(block: usize) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..8].copy_from_slice(&(block as u64).to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}

/// Nothing has been promised yet, so a failure is only the sender's cue to try again.
async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Refusal> {
    spawn_blocking(work).await.map_err(|_| Refusal::Interrupted)?.map_err(|error| {
        tracing::warn!("cannot keep a slow upload on disk, so its sender is told to try again: {error}");
        Pressure::Busy.into()
    })
}
