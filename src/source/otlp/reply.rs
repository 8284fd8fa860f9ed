//! OTLP's replies, in the encoding of the request.

use actix_web::ResponseError;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use prost::Message;
use serde::Serialize;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use tonic::{Code, Status};

use crate::source::http::{Outcome, Refusal};

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Protobuf,
    Json,
    Grpc,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ExportResponse {
    #[prost(message, optional, tag = "1")]
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_success: Option<PartialSuccess>,
}

#[derive(Clone, PartialEq, Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct PartialSuccess {
    #[prost(int64, tag = "1")]
    rejected_log_records: i64,
    #[prost(string, tag = "2")]
    error_message: String,
}

/// `google.rpc.Status`.
#[derive(Message, Serialize)]
struct Failure {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

impl Encoding {
    pub fn of(content_type: &[u8]) -> Option<Self> {
        let name = content_type.split(|byte| *byte == b';').next()?.trim_ascii();
        match &name.to_ascii_lowercase()[..] {
            b"application/x-protobuf" | b"application/protobuf" => Some(Self::Protobuf),
            b"application/json" => Some(Self::Json),
            b"application/grpc" | b"application/grpc+proto" => Some(Self::Grpc),
            _ => None,
        }
    }

    pub fn success(self, Outcome { tally, dropped }: Outcome) -> Response<Body> {
        let dropped = dropped.unwrap_or(0);
        let partial_success = (tally.rejected + dropped > 0).then(|| PartialSuccess {
            rejected_log_records: (tally.rejected + dropped) as i64,
            error_message: format!(
                "{} became dead letters (see `adxflow queue dead`), and {dropped} were dropped for lack of room",
                tally.rejected
            ),
        });
        self.respond(StatusCode::OK, &ExportResponse { partial_success })
    }

    /// Senders retry few statuses, and drop the batch after any other.
    pub fn failure(self, refusal: &Refusal) -> Response<Body> {
        let code = match refusal {
            _ if refusal.is_passing() => Code::Unavailable,
            Refusal::BadToken(_) => Code::Unauthenticated,
            Refusal::Other(actix_web::http::StatusCode::FORBIDDEN, _) => Code::PermissionDenied,
            Refusal::NoSuchPath(_) | Refusal::NotPost | Refusal::UnknownEncoding => Code::Unimplemented,
            Refusal::TooLarge | Refusal::TooManyRecords => Code::ResourceExhausted,
            _ => Code::InvalidArgument,
        };
        if self == Self::Grpc {
            return Status::new(code, refusal.to_string()).into_http();
        }
        let status = match refusal {
            Refusal::TooSlow | Refusal::Interrupted => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::from_u16(refusal.status_code().as_u16()).expect("it was a status"),
        };
        let mut response = self.respond(status, &Failure { code: code as i32, message: refusal.to_string() });
        if refusal.is_passing() {
            response.headers_mut().insert(header::RETRY_AFTER, 1.into());
        }
        response
    }

    fn respond(self, status: StatusCode, message: &(impl Message + Serialize)) -> Response<Body> {
        let whole = |bytes: Vec<u8>| Full::new(Bytes::from(bytes));
        let (content_type, body) = match self {
            Self::Protobuf => ("application/x-protobuf", Body::new(whole(message.encode_to_vec()))),
            Self::Json => {
                ("application/json", Body::new(whole(serde_json::to_vec(message).expect("plain data"))))
            }
            Self::Grpc => {
                let length = (message.encoded_len() as u32).to_be_bytes();
                let framed = [&[0][..], &length, &message.encode_to_vec()].concat();
                let trailers =
                    HeaderMap::from_iter([(Status::GRPC_STATUS, HeaderValue::from(Code::Ok as i32))]);
                ("application/grpc", Body::new(whole(framed).with_trailers(async { Some(Ok(trailers)) })))
            }
        };
        let response = Response::builder().status(status).header(header::CONTENT_TYPE, content_type);
        response.body(body).expect("a valid header")
    }
}
