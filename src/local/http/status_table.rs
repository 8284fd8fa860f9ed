//! Insert Entity and Get Entity on the status table.

use actix_web::http::StatusCode;
use actix_web::http::header::ACCEPT;
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use serde_json::{Map, Value, json};

use super::request::{blocking, header};
use super::storage::{ERROR_CODE_HEADER, StorageError, authorize};
use crate::local::access::{Permission, Resource};
use crate::local::state::State;
use crate::local::status::row_key;
use crate::local::store::Entries;

/// A status row is a few hundred bytes, and a huge one would push the others out of the ledger.
const ROW_BYTES: usize = 16 << 10;

/// The table service words its errors in JSON.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct TableError(#[from] StorageError);

impl ResponseError for TableError {
    fn error_response(&self) -> HttpResponse {
        let StorageError { status, code, message } = &self.0;
        HttpResponse::build(*status)
            .insert_header((ERROR_CODE_HEADER, *code))
            .json(json!({"odata.error": {"code": code, "message": {"lang": "en-US", "value": message}}}))
    }
}

pub async fn insert(
    state: web::Data<State>,
    request: HttpRequest,
    body: web::Bytes,
) -> Result<HttpResponse, TableError> {
    let (key, row) = read_row(admit(&state, &request, Permission::Add)?, &body)?;
    let entries = Entries::from([(key.clone(), row.clone())]);
    blocking(&state, move |state| {
        state.store.with_ledger(|ledger| match ledger.get(&key)? {
            None => ledger.put_unsynced(entries),
            Some(_) => {
                Err(StorageError::new(StatusCode::CONFLICT, "EntityAlreadyExists", "the row exists").into())
            }
        })
    })
    .await
    .map_err(StorageError::from)?;

    let wants_no_content =
        request.headers().get("prefer").is_some_and(|prefer| prefer == "return-no-content");
    Ok(if wants_no_content { HttpResponse::NoContent().finish() } else { HttpResponse::Created().json(row) })
}

pub async fn get(
    state: web::Data<State>,
    path: web::Path<(String, String)>,
    request: HttpRequest,
) -> Result<HttpResponse, TableError> {
    let (_generation, keys) = path.into_inner();
    let key = read_keys(admit(&state, &request, Permission::Read)?, &keys)
        .ok_or_else(|| StorageError::bad_request("InvalidUri", "expected (PartitionKey='…',RowKey='…')"))?;
    // A client whose post timed out would take `Pending` for a lost message, and send the blob again.
    if state.admission.is_ingesting(&key) {
        let message = "the blob is being ingested: ask again";
        return Err(StorageError::new(StatusCode::SERVICE_UNAVAILABLE, "ServerBusy", message).into());
    }
    let row = blocking(&state, move |state| state.store.with_ledger(|ledger| ledger.get(&key)))
        .await
        .map_err(StorageError::from)?
        .ok_or_else(|| {
            StorageError::new(StatusCode::NOT_FOUND, "ResourceNotFound", "no row has these keys")
        })?;
    Ok(HttpResponse::Ok().json(row))
}

/// Returns the table's name.
fn admit<'a>(state: &State, request: &'a HttpRequest, needed: Permission) -> Result<&'a str, StorageError> {
    let table = authorize(state, request, Resource::StatusTable, needed)?;
    if !header(request.headers(), ACCEPT).is_some_and(|accept| accept.contains("application/json")) {
        let message = "send `Accept: application/json;odata=nometadata`";
        return Err(StorageError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "AtomFormatNotSupported", message));
    }
    Ok(table)
}

fn read_row(table: &str, body: &[u8]) -> Result<(String, Value), StorageError> {
    if body.len() > ROW_BYTES {
        return Err(StorageError::bad_request(
            "EntityTooLarge",
            format!("the row is over {ROW_BYTES} bytes"),
        ));
    }
    let mut row: Map<String, Value> =
        serde_json::from_slice(body).map_err(|error| StorageError::bad_request("InvalidInput", error))?;
    row.retain(|name, _| !name.ends_with("@odata.type"));
    let row = Value::Object(row);
    let (partition, key) = row["PartitionKey"].as_str().zip(row["RowKey"].as_str()).ok_or_else(|| {
        StorageError::bad_request("PropertiesNeedValue", "a row needs a PartitionKey and a RowKey")
    })?;
    Ok((row_key(table, partition, key), row))
}

fn read_keys(table: &str, text: &str) -> Option<String> {
    let (partition, rest) = text.strip_prefix("(PartitionKey='")?.rsplit_once("',")?;
    let row = rest.trim_start().strip_prefix("RowKey='")?.strip_suffix("')")?;
    Some(row_key(table, &partition.replace("''", "'"), &row.replace("''", "'")))
}
