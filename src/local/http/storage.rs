//! What the blob, queue and table services share: signature checks and the shape of errors.

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use crate::local::access::{Denial, Permission, Resource};
use crate::local::state::State;

pub const ERROR_CODE_HEADER: &str = "x-ms-error-code";

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct StorageError {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
}

impl StorageError {
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string() }
    }

    pub fn bad_request(code: &'static str, message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }
}

impl From<anyhow::Error> for StorageError {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            tracing::error!("local cluster: {error:#}");
            Self::new(StatusCode::INTERNAL_SERVER_ERROR, "InternalError", format!("{error:#}"))
        })
    }
}

impl ResponseError for StorageError {
    fn error_response(&self) -> HttpResponse {
        let message = quick_xml::escape::partial_escape(self.message.as_str());
        let body = format!("<Error><Code>{}</Code><Message>{message}</Message></Error>", self.code);
        HttpResponse::build(self.status)
            .insert_header((ERROR_CODE_HEADER, self.code))
            .content_type("application/xml")
            .body(body)
    }
}

/// Returns the whole name of the resource.
pub fn authorize<'a>(
    state: &State,
    request: &'a HttpRequest,
    resource: Resource,
    needed: Permission,
) -> Result<&'a str, StorageError> {
    let name = resource.name_in(request.path()).unwrap_or_default();
    let checked = state.signer.check(name, needed, request.query_string(), Timestamp::now());
    checked.map(|()| name).map_err(|denial| {
        let code = match denial {
            Denial::BadSignature | Denial::Expired => "AuthenticationFailed",
            Denial::NotPermitted => "AuthorizationPermissionMismatch",
        };
        StorageError::new(StatusCode::FORBIDDEN, code, denial)
    })
}

pub fn parameter(request: &HttpRequest, name: &str) -> Option<String> {
    form_urlencoded::parse(request.query_string().as_bytes())
        .find_map(|(key, value)| key.eq_ignore_ascii_case(name).then(|| value.into_owned()))
}

/// `T` is an enum, whose variant names the root element.
pub fn read_xml<T: DeserializeOwned>(body: &[u8]) -> Result<T, StorageError> {
    quick_xml::de::from_reader(body).map_err(|error| StorageError::bad_request("InvalidXmlDocument", error))
}
