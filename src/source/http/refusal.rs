//! Why a request was not taken.

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};

use super::TokenFault;
use crate::flow::Pressure;
use crate::limits;
use crate::parse::json::Malformed;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the token is missing or wrong: send `Authorization: Bearer TOKEN`")]
    BadToken(TokenFault),
    #[error("no such path: post to {0}")]
    NoSuchPath(&'static str),
    #[error("no such table, or not one that this sender may name")]
    NoSuchTable,
    #[error("send logs with POST")]
    NotPost,
    #[error("the body is larger than {} MB, as sent or once inflated", limits::REQUEST_BYTES >> 20)]
    TooLarge,
    #[error(
        "with their own copies of what they share, the records would take too much memory: send fewer at once"
    )]
    TooManyRecords,
    #[error("Content-Encoding must be gzip, zstd, deflate, snappy or identity")]
    UnknownEncoding,
    #[error("the body is {0}, and not text: send JSON or lines")]
    NotText(String),
    #[error("the body cannot be read: {0}")]
    BadBody(String),
    #[error("the body came too slowly")]
    TooSlow,
    #[error("{0}")]
    Pressure(Pressure),
    #[error("the collector stopped before the request was known to be on disk")]
    Interrupted,
    /// A reason that only one kind of source has.
    #[error("{1}")]
    Other(StatusCode, String),
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self::BadBody(error.to_string())
    }
}

impl From<Pressure> for Refusal {
    fn from(pressure: Pressure) -> Self {
        Self::Pressure(pressure)
    }
}

impl From<Malformed> for Refusal {
    fn from(Malformed { problem, at }: Malformed) -> Self {
        Self::BadBody(format!("{problem}, at byte {}", at + 1))
    }
}

impl Refusal {
    /// The same request may well be taken later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Pressure(_) | Self::TooSlow | Self::Interrupted)
    }
}

impl ResponseError for Refusal {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::BadToken(_) => StatusCode::UNAUTHORIZED,
            Self::NoSuchPath(_) | Self::NoSuchTable => StatusCode::NOT_FOUND,
            Self::NotPost => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge | Self::TooManyRecords => StatusCode::PAYLOAD_TOO_LARGE,
            Self::UnknownEncoding | Self::NotText(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::BadBody(_) => StatusCode::BAD_REQUEST,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Pressure(Pressure::Busy | Pressure::SlowCluster) => StatusCode::TOO_MANY_REQUESTS,
            Self::Pressure(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Interrupted => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Other(status, _) => *status,
        }
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        match self {
            Self::Pressure(_) => response.insert_header((header::RETRY_AFTER, 1)),
            Self::BadToken(_) => response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            Self::NotPost => response.insert_header((header::ALLOW, "POST, PUT")),
            _ => &mut response,
        }
        .json(serde_json::json!({"error": self.to_string()}))
    }
}
