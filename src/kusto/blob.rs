//! Blobs for the cluster to read, and their upload to one of its containers.

use std::io::{self, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::pin::pin;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use super::http::Request;
use super::storage::{API_VERSION, Operation};
use super::storage_url::StorageUrl;
use super::{Client, Error, ErrorKind};

/// A larger file goes in blocks of this size, so that a broken connection costs one block.
pub(super) const BLOCK_BYTES: u64 = 16 << 20;
pub(super) const READ_BYTES: usize = 256 << 10;
/// The service's limit is 1,024.
const NAME_CHARS: usize = 512;

const UPLOAD: Operation = Operation { action: "uploading to", is_repeatable: true };

#[derive(Clone, Debug)]
pub enum Blob {
    Uploaded(Upload),
    /// In a user's own storage. `suffix` follows the URL, and opens it.
    Foreign {
        address: String,
        suffix: SecretString,
    },
}

#[derive(Clone, Debug)]
pub struct Upload {
    container: StorageUrl,
    /// The name, after a slash.
    suffix: String,
}

impl Blob {
    /// The URL without its credentials.
    pub fn address(&self) -> String {
        match self {
            Self::Uploaded(Upload { container, suffix }) => format!("{container}{suffix}"),
            Self::Foreign { address, .. } => address.clone(),
        }
    }

    /// The URL with its credentials. An upload takes those in `containers`, since its own may have expired.
    pub(super) fn signed(&self, containers: &[StorageUrl]) -> SecretString {
        match self {
            Self::Uploaded(Upload { container, suffix }) => {
                let listed = containers.iter().find(|url| url.address() == container.address());
                listed.unwrap_or(container).signed(suffix, "").as_str().into()
            }
            Self::Foreign { address, suffix } => format!("{address}{}", suffix.expose_secret()).into(),
        }
    }
}

impl Upload {
    fn put(&self, parameters: &str) -> Request {
        Request::new(Method::PUT, self.container.signed(&self.suffix, parameters))
            .header("x-ms-version", API_VERSION)
    }
}

/// The content of one request.
enum Block<'a> {
    OfFile(&'a Path, Range<u64>),
    InMemory(Bytes),
}

impl Client {
    /// `name` must end in what makes it unique and in its extension, from which the service tells compression.
    /// A large file goes `parts` blocks at a time.
    pub async fn upload(&self, path: &Path, name: &str, parts: usize) -> Result<Blob, Error> {
        let length = tokio::fs::metadata(path).await.map_err(|error| unreadable(path, &error))?.len();
        let blocks = || {
            let block =
                |index| Ok(Block::OfFile(path, index * BLOCK_BYTES..length.min((index + 1) * BLOCK_BYTES)));
            stream::iter((0..length.div_ceil(BLOCK_BYTES)).map(block).collect::<Vec<_>>())
        };
        self.upload_blocks(name, parts, blocks).await
    }

    /// As [`Self::upload`], for content that is made while it is sent. Each try calls `blocks` anew.
    pub async fn upload_stream<S: Stream<Item = Result<Bytes, Error>>>(
        &self,
        name: &str,
        parts: usize,
        blocks: impl Fn() -> S,
    ) -> Result<Blob, Error> {
        self.upload_blocks(name, parts, || blocks().map_ok(Block::InMemory)).await
    }

    async fn upload_blocks<'a, S: Stream<Item = Result<Block<'a>, Error>>>(
        &self,
        name: &str,
        parts: usize,
        blocks: impl Fn() -> S,
    ) -> Result<Blob, Error> {
        let (suffix, blocks) = (&format!("/{}", url_safe(name)), &blocks);
        let upload = |container, _| async move {
            let upload = Upload { container, suffix: suffix.clone() };
            let mut blocks = pin!(blocks().fuse());
            let first = blocks.try_next().await?.unwrap_or(Block::InMemory(Bytes::new()));
            match blocks.try_next().await? {
                None => self.put(upload.put("").header("x-ms-blob-type", "BlockBlob"), &first).await?,
                Some(second) => {
                    self.put_blocks(&upload, stream::iter([Ok(first), Ok(second)]).chain(blocks), parts)
                        .await?
                }
            }
            Ok(Blob::Uploaded(upload))
        };
        self.with_storage(UPLOAD, |resources| &resources.containers, upload).await
    }

    async fn put_blocks<'a>(
        &self,
        upload: &Upload,
        blocks: impl Stream<Item = Result<Block<'a>, Error>>,
        parts: usize,
    ) -> Result<(), Error> {
        let mut ids = String::new();
        let mut index = 0;
        let put_block = |block: Block<'a>| {
            // Ids must be of one length, and the base64 of six digits needs no escaping in a URL.
            let (id, is_first) = (BASE64_STANDARD.encode(format!("{index:06}")), index == 0);
            ids += &format!("<Latest>{id}</Latest>");
            index += 1;
            async move {
                let put = || self.put(upload.put(&format!("comp=block&blockid={id}&")), &block);
                match put().await {
                    // Worth a second try here, since another account would need the earlier blocks too.
                    Err(error) if !is_first && error.kind() == ErrorKind::Transient => put().await,
                    outcome => outcome,
                }
            }
        };
        blocks.try_for_each_concurrent(parts, put_block).await?;

        let list = format!(r#"<?xml version="1.0" encoding="utf-8"?><BlockList>{ids}</BlockList>"#);
        let commit = upload.put("comp=blocklist&").header("content-type", "application/xml").body(list);
        self.send_to_storage(commit).await.map(drop)
    }

    async fn put(&self, request: Request, block: &Block<'_>) -> Result<(), Error> {
        let request = request.header("content-type", "application/octet-stream");
        let request = match block {
            Block::OfFile(path, range) => {
                let file = open_at(path, range.start).await.map_err(|error| unreadable(path, &error))?;
                let length = range.end - range.start;
                request.stream(length, ReaderStream::with_capacity(file.take(length), READ_BYTES))
            }
            Block::InMemory(bytes) => {
                // In steps, so that a slow link is seen to move.
                let steps: Vec<_> = bytes.chunks(READ_BYTES).map(|step| Ok(bytes.slice_ref(step))).collect();
                request.stream(bytes.len() as u64, stream::iter(steps))
            }
        };
        self.send_to_storage(request).await.map(drop)
    }
}

async fn open_at(path: &Path, offset: u64) -> io::Result<File> {
    let mut file = File::open(path).await?;
    file.seek(SeekFrom::Start(offset)).await?;
    Ok(file)
}

pub(super) fn unreadable(path: &Path, error: &io::Error) -> Error {
    let is_permanent = matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied);
    let kind = if is_permanent { ErrorKind::Permanent } else { ErrorKind::Transient };
    Error::new(kind, format!("cannot read {}: {error}", path.display()))
}

/// The end of `name`, in characters that no one on the way will escape differently.
fn url_safe(name: &str) -> String {
    let excess = name.chars().count().saturating_sub(NAME_CHARS);
    let safe = |c: char| if c.is_ascii_alphanumeric() || matches!(c, '.' | '-') { c } else { '_' };
    name.chars().skip(excess).map(safe).collect()
}
