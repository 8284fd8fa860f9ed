//! Put Blob, Put Block and Put Block List.

use actix_web::http::StatusCode;
use actix_web::http::header::{IF_NONE_MATCH, TRANSFER_ENCODING};
use actix_web::{HttpRequest, HttpResponse, web};
use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::StreamExt;
use serde::Deserialize;
use tokio::io::{AsyncWriteExt, BufWriter};

use super::request::{BODY_BYTES, blocking};
use super::storage::{StorageError, authorize, parameter, read_xml};
use crate::local::access::{Permission, Resource, blob_name};
use crate::local::state::State;
use crate::local::store::{BlockError, StagedFile};

const BLOCK_ID_BYTES: usize = 64;
/// Each write is a trip to another thread.
const WRITE_BYTES: usize = 512 << 10;

#[derive(Deserialize)]
enum Document {
    BlockList {
        #[serde(rename = "$value", default)]
        blocks: Vec<Block>,
    },
}

#[derive(Deserialize)]
enum Block {
    Latest(String),
    Uncommitted(String),
    Committed(String),
}

pub async fn put(
    state: web::Data<State>,
    request: HttpRequest,
    body: web::Payload,
) -> Result<HttpResponse, StorageError> {
    if !state.rotation.takes_uploads(authorize(&state, &request, Resource::Blobs, Permission::Write)?) {
        let message = "the container is retired: run `.get ingestion resources` again";
        return Err(StorageError::new(StatusCode::NOT_FOUND, "ContainerNotFound", message));
    }
    let name = blob_name(request.path());
    let headers = request.headers();
    if headers.contains_key(TRANSFER_ENCODING) {
        let message = "send a Content-Length, not a chunked body";
        return Err(StorageError::new(StatusCode::LENGTH_REQUIRED, "MissingContentLengthHeader", message));
    }
    if let Some(checksum) =
        ["content-md5", "x-ms-content-crc64"].iter().find(|name| headers.contains_key(**name))
    {
        let message = format!("the local cluster does not check {checksum}: leave it out");
        return Err(StorageError::bad_request("UnsupportedHeader", message));
    }
    let must_be_new = headers.get(IF_NONE_MATCH).is_some_and(|tag| tag == "*");

    match parameter(&request, "comp").as_deref() {
        None => {
            if headers.get("x-ms-blob-type").is_none_or(|kind| kind != "BlockBlob") {
                let message = "send `x-ms-blob-type: BlockBlob`";
                return Err(StorageError::bad_request("MissingRequiredHeader", message));
            }
            let content = receive(&state, body).await?;
            blocking(&state, move |state| {
                check_absence(state, &name, must_be_new)?;
                Ok(state.store.staging().put_blob(&name, content)?)
            })
            .await?;
        }
        Some("block") => {
            let id = block_id(&parameter(&request, "blockid").unwrap_or_default())?;
            let content = receive(&state, body).await?;
            blocking(&state, move |state| {
                state.store.staging().put_block(&name, &id, content).map_err(explain)
            })
            .await?;
        }
        Some("blocklist") => {
            let ids = block_list(body).await?;
            blocking(&state, move |state| {
                check_absence(state, &name, must_be_new)?;
                state.store.staging().commit_blocks(&name, &ids).map_err(explain)
            })
            .await?;
        }
        Some(_) => {
            let message = "the local cluster supports only comp=block and comp=blocklist";
            return Err(StorageError::bad_request("UnsupportedQueryParameter", message));
        }
    }
    Ok(HttpResponse::Created().finish())
}

async fn receive(state: &web::Data<State>, mut body: web::Payload) -> anyhow::Result<StagedFile> {
    let (staged, file) = blocking(state, |state| Ok(state.store.staging().create()?)).await?;
    let mut file = BufWriter::with_capacity(WRITE_BYTES, tokio::fs::File::from_std(file));
    let cannot_write = || format!("cannot write {}", staged.path().display());
    while let Some(piece) = body.next().await {
        let piece = piece.map_err(|error| StorageError::bad_request("InvalidInput", error))?;
        file.write_all(&piece).await.with_context(cannot_write)?;
    }
    file.flush().await.with_context(cannot_write)?;
    Ok(staged)
}

async fn block_list(body: web::Payload) -> Result<Vec<Vec<u8>>, StorageError> {
    let Ok(Ok(body)) = body.to_bytes_limited(BODY_BYTES).await else {
        return Err(StorageError::bad_request("InvalidBlockList", "the list is too long or cut off"));
    };
    let Document::BlockList { blocks } = read_xml(&body)?;
    blocks
        .iter()
        .map(|(Block::Latest(id) | Block::Uncommitted(id) | Block::Committed(id))| block_id(id.trim()))
        .collect()
}

fn block_id(text: &str) -> Result<Vec<u8>, StorageError> {
    STANDARD.decode(text).ok().filter(|id| (1..=BLOCK_ID_BYTES).contains(&id.len())).ok_or_else(|| {
        StorageError::bad_request(
            "InvalidBlockId",
            format!("a block id is 1 to {BLOCK_ID_BYTES} bytes in base64"),
        )
    })
}

fn check_absence(state: &State, name: &str, must_be_new: bool) -> anyhow::Result<()> {
    if must_be_new && state.store.staging().has_blob(name)? {
        return Err(StorageError::new(StatusCode::CONFLICT, "BlobAlreadyExists", "the blob exists").into());
    }
    Ok(())
}

fn explain(error: BlockError) -> anyhow::Error {
    match error {
        BlockError::UnequalIds => StorageError::bad_request("InvalidBlobOrBlock", error).into(),
        BlockError::UnknownBlock => StorageError::bad_request("InvalidBlockList", error).into(),
        BlockError::Io(error) => error.into(),
    }
}
