//! The streaming endpoint.

use actix_web::http::header::CONTENT_ENCODING;
use actix_web::{HttpRequest, HttpResponse, web};
use anyhow::{Result, bail};
use serde_json::json;

use super::kusto::one_api_error;
use super::request::{blocking, header};
use super::storage::parameter;
use crate::limits;
use crate::local::error::{Failure, RequestError};
use crate::local::ingest::Stream;
use crate::local::state::State;

const REPLY_COLUMNS: [(&str, &str); 4] = [
    ("ConsumedRecordsCount", "Int64"),
    ("UpdatePolicyStatus", "String"),
    ("UpdatePolicyFailureCode", "String"),
    ("UpdatePolicyFailureReason", "String"),
];

pub async fn post(
    state: web::Data<State>,
    names: web::Path<(String, String)>,
    request: HttpRequest,
    body: web::Payload,
) -> HttpResponse {
    if let Err(error) = ingest(&state, names.into_inner(), &request, body).await {
        let (status, body) = one_api_error(&error);
        return HttpResponse::build(status).json(body);
    }
    let columns = REPLY_COLUMNS.map(|(name, kind)| json!({"ColumnName": name, "DataType": kind}));
    // The service's count can be 0 too, so no client may rely on it.
    let rows = json!([[0, "Inactive", "Unknown", null]]);
    HttpResponse::Ok().json(json!({"Tables": [{"TableName": "Table_0", "Columns": columns, "Rows": rows}]}))
}

async fn ingest(
    state: &web::Data<State>,
    (database, table): (String, String),
    request: &HttpRequest,
    body: web::Payload,
) -> Result<()> {
    let _turn = state.admission.enter(None).await;
    let body = match body.to_bytes_limited(limits::SERVICE_STREAM_BYTES as usize).await {
        Ok(read) => {
            Ok(read.map_err(|error| RequestError::BadRequest(format!("the body is cut off: {error}")))?)
        }
        Err(_) => Err(Failure::too_large(limits::SERVICE_STREAM_BYTES)),
    };
    if parameter(request, "sourceKind").is_some() {
        bail!(RequestError::NotSupported(
            "streaming from a blob is not supported here: send the data".into()
        ));
    }
    let is_gzip = match header(request.headers(), CONTENT_ENCODING) {
        None => false,
        Some(encoding) if encoding.eq_ignore_ascii_case("gzip") => true,
        Some(_) => bail!(RequestError::BadRequest("Content-Encoding must be gzip, or left out".into())),
    };
    let format = parameter(request, "streamFormat")
        .ok_or_else(|| RequestError::BadRequest("name the data's format in streamFormat".into()))?;
    let mapping = parameter(request, "mappingName").filter(|name| !name.is_empty());
    let stream = Stream { database, table, format, mapping, is_gzip };
    blocking(state, move |state| stream.run(&state.store, body)).await
}
