//! Uploads a local file, gzipping text on every core as it goes.

use std::io::{self, Cursor, Read};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;

use super::format::Layout;
use super::job::Packing;
use super::{Job, file};
use crate::config::Compression;
use crate::encode::Codec;
use crate::encode::gzip::{Joiner, TextBlock, TextBlockWriter};
use crate::kusto::{Blob, Client, Error, ErrorKind};

/// What one thread compresses at a time.
const CHUNK_BYTES: u64 = 1 << 20;
/// So many more chunks than cores are in hand, so that no core waits for the disk.
const SPARE_CHUNKS: usize = 6;
/// What one request carries, and how many requests a file has in flight.
const BLOCK_BYTES: usize = 4 << 20;
const BLOCKS_AT_ONCE: usize = 3;
/// A large file holds about `FILE_MEMORY`, and all uploads together `MEMORY`.
const FILE_MEMORY: u64 = 24 << 20;
const MEMORY: usize = 72 << 20;

pub struct Uploader {
    memory: Semaphore,
    /// A permit for each chunk that is being read or compressed.
    chunks: Arc<Semaphore>,
    chunks_at_once: usize,
}

/// A file, or a piece of one, as it is read.
struct Reading {
    path: PathBuf,
    job: Job,
    input: Option<Box<dyn Read + Send>>,
    bytes_left: u64,
}

impl Uploader {
    pub fn new() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let chunks_at_once = threads + SPARE_CHUNKS;
        Self {
            memory: Semaphore::new(MEMORY),
            chunks: Arc::new(Semaphore::new(chunks_at_once)),
            chunks_at_once,
        }
    }

    /// `stem` makes the blob's name unique. `reached` is told how far the reading is, from nought again on each try.
    pub async fn upload(
        &self,
        client: &Client,
        path: PathBuf,
        job: &Job,
        stem: &str,
        reached: &impl Fn(u64),
    ) -> Result<Blob, Error> {
        let _memory = self.memory.acquire_many(job.bytes().min(FILE_MEMORY) as u32).await;
        let is_text =
            job.piece.is_some() || (job.packing == Packing::Plain && job.format.layout() != Layout::Binary);
        let extension = match job.packing {
            Packing::Zip => ".zip",
            Packing::Plain if !is_text => "",
            Packing::Plain | Packing::Gzip => ".gz",
        };
        let codec = Codec::new(if is_text { Compression::Gzip } else { Compression::None }, None);
        let unreadable =
            |error: io::Error| Error::new(ErrorKind::Permanent, format!("cannot read the file: {error}"));
        let blocks = || {
            let reading =
                Reading { path: path.clone(), job: job.clone(), input: None, bytes_left: job.bytes() };
            let chunks = stream::try_unfold(reading, async |reading| {
                if reading.bytes_left == 0 {
                    return Ok(None);
                }
                let permit = self.chunks.clone().acquire_owned().await.map_err(io::Error::other)?;
                let (chunk, reading) = spawn_blocking(|| reading.next_chunk()).await??;
                reached(job.bytes() - reading.bytes_left);
                io::Result::Ok(Some(((chunk, permit), reading)))
            });
            let pieces = chunks
                .map_ok(move |(chunk, permit)| compress(chunk, codec, permit))
                .try_buffered(self.chunks_at_once);
            blocks(pieces, codec).map_err(unreadable)
        };
        client
            .upload_stream(&format!("{stem}.{}{extension}", job.format.name()), BLOCKS_AT_ONCE, blocks)
            .await
    }
}

async fn compress(chunk: Vec<u8>, codec: Codec, permit: OwnedSemaphorePermit) -> io::Result<TextBlock> {
    let work = move || {
        let (_permit, mut writer) = (permit, TextBlockWriter::new(codec));
        writer.write(&chunk)?;
        writer.finish()
    };
    spawn_blocking(work).await?
}

impl Reading {
    fn next_chunk(mut self) -> io::Result<(Vec<u8>, Self)> {
        let mut input = self.input.take().map_or_else(|| self.open(), Ok)?;
        let mut chunk = vec![0; self.bytes_left.min(CHUNK_BYTES) as usize];
        let outcome = input.read_exact(&mut chunk);
        self.bytes_left -= chunk.len() as u64;
        if self.bytes_left == 0 || outcome.is_err() {
            file::check_unchanged(&self.path, &self.job.file)?;
        }
        outcome.map(|()| (chunk, Self { input: Some(input), ..self }))
    }

    fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        let Some(piece) = self.job.piece.clone() else {
            return Ok(Box::new(std::fs::File::open(&self.path)?));
        };
        let text = file::text_from(&self.path, self.job.packing, piece.range.start)?;
        let text = text.take(piece.range.end - piece.range.start);
        Ok(Box::new(Cursor::new(piece.before).chain(text).chain(Cursor::new(piece.after))))
    }
}

/// Joins the pieces, and cuts the result into blocks.
fn blocks(
    pieces: impl Stream<Item = io::Result<TextBlock>>,
    codec: Codec,
) -> impl Stream<Item = io::Result<Bytes>> {
    let start = (Box::pin(pieces.fuse()), Joiner::start(codec, Vec::new()));
    stream::try_unfold(Some(start), async |state| {
        let Some((mut pieces, joiner)) = state else { return Ok(None) };
        let mut joiner: Joiner<Vec<u8>> = joiner?;
        while joiner.output().len() < BLOCK_BYTES {
            match pieces.try_next().await? {
                Some(piece) => joiner.append(&piece)?,
                None => {
                    return Ok(Some(joiner.finish()?)
                        .filter(|last| !last.is_empty())
                        .map(|last| (last.into(), None)));
                }
            }
        }
        Ok(Some((std::mem::take(joiner.output()).into(), Some((pieces, Ok(joiner))))))
    })
}
