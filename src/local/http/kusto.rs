//! The command and query endpoints. Results are streamed, so a table of any size can be read.

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::request::{base_url, blocking};
use crate::local::access::SIGNATURE_LIFETIME;
use crate::local::error::{Code, Failure, RequestError};
use crate::local::execute::{Context, ResultRows};
use crate::local::kql;
use crate::local::state::State;
use crate::table::Column;

const DEFAULT_DATABASE: &str = "NetDefaultDB";
const REQUEST_ID_HEADER: &str = "x-ms-client-request-id";
const PIECE_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
struct Request {
    #[serde(alias = "DB", alias = "Db")]
    db: Option<String>,
    #[serde(alias = "CSL", alias = "Csl")]
    csl: String,
}

/// The JSON before and after the rows of a result.
struct Framing {
    start: &'static str,
    end: &'static str,
}

const V1: Framing = Framing { start: r#"{"Tables":[{"TableName":"Table_0""#, end: "}]}" };
const V2: Framing = Framing {
    start: concat!(
        r#"[{"FrameType":"DataSetHeader","IsProgressive":false,"Version":"v2.0"},"#,
        r#"{"FrameType":"DataTable","TableId":0,"TableKind":"PrimaryResult","TableName":"PrimaryResult""#
    ),
    end: r#"},{"FrameType":"DataSetCompletion","HasErrors":false,"Cancelled":false}]"#,
};

/// The public cloud's values. Any token is accepted, so they matter only to clients that insist on one.
pub async fn auth_metadata() -> HttpResponse {
    HttpResponse::Ok().json(json!({"AzureAD": {
        "LoginEndpoint": "https://login.microsoftonline.com",
        "LoginMfaRequired": false,
        "KustoClientAppId": "db662dc1-0cfe-4e1c-a843-19a68e65be58",
        "KustoClientRedirectUri": "http://localhost",
        "KustoServiceResourceId": "https://kusto.kusto.windows.net",
        "FirstPartyAuthorityUrl": "https://login.microsoftonline.com/f8cdef31-a31e-4b4a-93e4-5f571e91255a",
    }}))
}

pub async fn unknown_route(request: HttpRequest) -> HttpResponse {
    let error =
        RequestError::NotSupported(format!("{} {} is not supported here", request.method(), request.path()));
    HttpResponse::NotFound().json(one_api_error(&error.into()).1)
}

pub async fn execute_v1(state: web::Data<State>, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    execute(&state, &request, body, &V1).await
}

pub async fn execute_v2(state: web::Data<State>, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    execute(&state, &request, body, &V2).await
}

async fn execute(
    state: &web::Data<State>,
    request: &HttpRequest,
    body: web::Bytes,
    framing: &'static Framing,
) -> HttpResponse {
    let base_url = base_url(request.headers());
    let result = blocking(state, move |state| {
        let Request { db, csl } = serde_json::from_slice(&body).map_err(|error| {
            RequestError::BadRequest(format!(r#"the body must be {{"db":…,"csl":…}}: {error}"#))
        })?;
        let database = db.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_DATABASE);
        let State { store, signer, rotation, faults, .. } = state;
        let signature_lifetime = faults
            .borrow()
            .signature_lifetime
            .map_or(SIGNATURE_LIFETIME, |span| span.0.min(SIGNATURE_LIFETIME));
        Context { store, signer, rotation, signature_lifetime, base_url: &base_url, database }
            .run(kql::parse(&csl)?)
    })
    .await;

    let mut response = HttpResponse::Ok();
    if let Some(id) = request.headers().get(REQUEST_ID_HEADER) {
        response.insert_header((REQUEST_ID_HEADER, id));
    }
    let result = match result {
        Ok(result) => result,
        Err(error) => {
            let (status, body) = one_api_error(&error);
            return response.status(status).json(body);
        }
    };
    let columns: Value = result.columns.iter().map(describe).collect();
    let start = format!(r#"{},"Columns":{columns},"Rows":["#, framing.start);
    let body = Body { piece: start.into_bytes(), rows: result.rows, separator: "", framing };
    let pieces = stream::try_unfold(Some(body), |body| web::block(|| body.map(Body::next_piece)));
    response.content_type("application/json").streaming(pieces.boxed_local())
}

/// The part of a reply that is still to be sent.
struct Body {
    piece: Vec<u8>,
    rows: ResultRows,
    separator: &'static str,
    framing: &'static Framing,
}

impl Body {
    fn next_piece(mut self) -> (web::Bytes, Option<Self>) {
        let mut piece = std::mem::take(&mut self.piece);
        for row in self.rows.by_ref() {
            piece.extend_from_slice(std::mem::replace(&mut self.separator, ",").as_bytes());
            match row {
                Ok(row) => piece.extend_from_slice(&row),
                // The status is long gone, so an error takes the place of a row, as it does in the service.
                Err(error) => {
                    piece.extend(json!({"OneApiErrors": [one_api_error(&error).1]}).to_string().bytes());
                    break;
                }
            }
            if piece.len() >= PIECE_BYTES {
                return (piece.into(), Some(self));
            }
        }
        piece.push(b']');
        piece.extend_from_slice(self.framing.end.as_bytes());
        (piece.into(), None)
    }
}

fn describe(column: &Column) -> Value {
    let data_type = column.kind.dotnet_name().rsplit('.').next();
    json!({"ColumnName": column.name, "DataType": data_type, "ColumnType": column.kind.name()})
}

pub(super) fn one_api_error(error: &anyhow::Error) -> (StatusCode, Value) {
    let (status, code, exception) = match error.downcast_ref() {
        Some(RequestError::BadRequest(_)) => {
            (StatusCode::BAD_REQUEST, "General_BadRequest", "KustoBadRequestException")
        }
        Some(RequestError::NotSupported(_)) => {
            (StatusCode::BAD_REQUEST, "BadRequest_NotSupported", "KustoBadRequestException")
        }
        Some(RequestError::NoTable { .. }) => {
            (StatusCode::BAD_REQUEST, "BadRequest_EntityNotFound", "EntityNotFoundException")
        }
        None => match error.downcast_ref::<Failure>().map(|failure| failure.code) {
            Some(code @ Code::FileTooLarge) => {
                (StatusCode::PAYLOAD_TOO_LARGE, code.name(), "KustoRequestPayloadTooLargeException")
            }
            Some(code) => (StatusCode::BAD_REQUEST, code.name(), "KustoBadRequestException"),
            None => {
                (StatusCode::INTERNAL_SERVER_ERROR, "General_InternalServerError", "KustoServiceException")
            }
        },
    };
    let message = format!("{error:#}");
    let body = json!({"error": {
        "code": code,
        "message": message,
        "@type": format!("Kusto.Data.Exceptions.{exception}"),
        "@message": message,
        "@permanent": status.is_client_error(),
    }});
    (status, body)
}
