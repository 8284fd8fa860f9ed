//! Splunk's replies.

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use serde::Serialize;

use crate::parse::json::Malformed;
use crate::source::http::{Refusal, TokenFault};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    Success = 0,
    TokenRequired = 2,
    InvalidAuthorization = 3,
    InvalidToken = 4,
    NoData = 5,
    InvalidFormat = 6,
    IncorrectIndex = 7,
    ServerBusy = 9,
    ChannelMissing = 10,
    InvalidChannel = 11,
    EventRequired = 12,
    EventBlank = 13,
    InvalidFields = 15,
    TokenInQuery = 16,
    Healthy = 17,
    Unhealthy = 18,
}

#[derive(Debug, Serialize, thiserror::Error)]
#[error("{text}")]
pub struct Reply {
    #[serde(skip)]
    status: StatusCode,
    text: &'static str,
    code: u16,
    #[serde(rename = "ackId", skip_serializing_if = "Option::is_none")]
    ack_id: Option<u64>,
    #[serde(rename = "invalid-event-number", skip_serializing_if = "Option::is_none")]
    bad_event: Option<u64>,
    /// More than Splunk would say.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Reply {
    pub fn success(ack_id: Option<u64>) -> Self {
        Self { ack_id, ..Code::Success.into() }
    }

    /// Events count from 0.
    pub fn at_event(self, number: u64) -> Self {
        Self { bad_event: Some(number), ..self }
    }
}

impl From<Code> for Reply {
    fn from(code: Code) -> Self {
        let bad = |text| (StatusCode::BAD_REQUEST, text);
        let (status, text) = match code {
            Code::Success => (StatusCode::OK, "Success"),
            Code::TokenRequired => (StatusCode::UNAUTHORIZED, "Token is required"),
            Code::InvalidAuthorization => (StatusCode::UNAUTHORIZED, "Invalid authorization"),
            Code::InvalidToken => (StatusCode::FORBIDDEN, "Invalid token"),
            Code::NoData => bad("No data"),
            Code::InvalidFormat => bad("Invalid data format"),
            Code::IncorrectIndex => bad("Incorrect index"),
            Code::ServerBusy => (StatusCode::SERVICE_UNAVAILABLE, "Server is busy"),
            Code::ChannelMissing => bad("Data channel is missing"),
            Code::InvalidChannel => bad("Invalid data channel"),
            Code::EventRequired => bad("Event field is required"),
            Code::EventBlank => bad("Event field cannot be blank"),
            Code::InvalidFields => bad("Error in handling indexed fields"),
            Code::TokenInQuery => bad("Query string authorization is not enabled"),
            Code::Healthy => (StatusCode::OK, "HEC is healthy"),
            Code::Unhealthy => (StatusCode::SERVICE_UNAVAILABLE, "HEC is unhealthy, queues are full"),
        };
        Self { status, text, code: code as u16, ack_id: None, bad_event: None, reason: None }
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        let (status, reason) = (refusal.status_code(), Some(refusal.to_string()));
        match refusal {
            Refusal::BadToken(TokenFault::Missing) => Code::TokenRequired.into(),
            Refusal::BadToken(TokenFault::UnknownScheme) => Code::InvalidAuthorization.into(),
            Refusal::BadToken(TokenFault::Wrong) => Code::InvalidToken.into(),
            Refusal::BadBody(_) => Self { reason, ..Code::InvalidFormat.into() },
            _ if refusal.is_passing() => Self { reason, ..Code::ServerBusy.into() },
            // Where Splunk has no code of its own, it repeats the status.
            _ => {
                let text = status.canonical_reason().unwrap_or_default();
                Self { status, text, code: status.as_u16(), ack_id: None, bad_event: None, reason }
            }
        }
    }
}

impl From<Malformed> for Reply {
    fn from(malformed: Malformed) -> Self {
        Refusal::from(malformed).into()
    }
}

impl ResponseError for Reply {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            response.insert_header((header::RETRY_AFTER, 1));
        }
        response.json(self)
    }
}

impl From<Reply> for HttpResponse {
    fn from(reply: Reply) -> Self {
        reply.error_response()
    }
}
