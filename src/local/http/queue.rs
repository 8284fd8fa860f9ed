//! The ingestion queue and the two status queues.

use std::ops::RangeInclusive;
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::http::header::HttpDate;
use actix_web::{HttpRequest, HttpResponse, web};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::request::blocking;
use super::storage::{StorageError, authorize, parameter, read_xml};
use crate::local::access::{Permission, Resource};
use crate::local::ingest::{self, Message};
use crate::local::state::State;
use crate::local::status::{QueueMessage, StatusQueue};

const MESSAGE_BYTES: usize = 64 << 10;
const MESSAGE_LIFETIME: Duration = Duration::from_secs(7 * 86_400);

#[derive(Deserialize)]
enum Posted {
    QueueMessage {
        #[serde(rename = "MessageText")]
        text: String,
    },
}

pub async fn post(
    state: web::Data<State>,
    request: HttpRequest,
    body: web::Bytes,
) -> Result<HttpResponse, StorageError> {
    authorize(&state, &request, Resource::IngestQueue, Permission::Add)?;
    let Posted::QueueMessage { text } = read_xml(&body)?;
    if text.len() > MESSAGE_BYTES {
        let message = format!("the message is over {MESSAGE_BYTES} bytes: use a stored mapping");
        return Err(StorageError::new(StatusCode::PAYLOAD_TOO_LARGE, "RequestBodyTooLarge", message));
    }

    let message = Message::read(text.trim(), &state.signer);
    ingest::take(state, message).await?;
    Ok(reply(StatusCode::CREATED, &[QueueMessage::new(String::new())], true))
}

pub async fn receive(
    state: web::Data<State>,
    queue: web::Data<Resource>,
    request: HttpRequest,
) -> Result<HttpResponse, StorageError> {
    let is_peek = parameter(&request, "peekonly").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    authorize(&state, &request, **queue, if is_peek { Permission::Read } else { Permission::Process })?;
    let count = number(&request, "numofmessages", 1..=32)?.unwrap_or(1) as usize;
    let hide_seconds = number(&request, "visibilitytimeout", 1..=MESSAGE_LIFETIME.as_secs())?.unwrap_or(30);

    let queue = StatusQueue(**queue);
    let messages = blocking(&state, move |state| {
        state.store.with_ledger(|ledger| match is_peek {
            true => queue.peek(ledger, count),
            false => queue.receive(ledger, count, Duration::from_secs(hide_seconds)),
        })
    })
    .await?;
    Ok(reply(StatusCode::OK, &messages, !is_peek))
}

pub async fn delete(
    state: web::Data<State>,
    queue: web::Data<Resource>,
    id: web::Path<String>,
    request: HttpRequest,
) -> Result<HttpResponse, StorageError> {
    authorize(&state, &request, **queue, Permission::Process)?;
    let (queue, receipt) = (StatusQueue(**queue), parameter(&request, "popreceipt").unwrap_or_default());
    let delete = move |state: &State| state.store.with_ledger(|ledger| queue.delete(ledger, &id, &receipt));
    if !blocking(&state, delete).await? {
        let message = "no message has this id and receipt";
        return Err(StorageError::new(StatusCode::NOT_FOUND, "MessageNotFound", message));
    }
    Ok(HttpResponse::NoContent().finish())
}

fn number(
    request: &HttpRequest,
    name: &str,
    range: RangeInclusive<u64>,
) -> Result<Option<u64>, StorageError> {
    let read = |text: String| {
        text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let message = format!("{name} must be from {} to {}", range.start(), range.end());
            StorageError::bad_request("OutOfRangeQueryParameterValue", message)
        })
    };
    parameter(request, name).map(read).transpose()
}

fn reply(status: StatusCode, messages: &[QueueMessage], with_receipts: bool) -> HttpResponse {
    let mut body = String::from(r#"<?xml version="1.0" encoding="utf-8"?><QueueMessagesList>"#);
    for message in messages {
        let mut fields = vec![
            ("MessageId", message.id.to_string()),
            ("InsertionTime", HttpDate::from(message.inserted).to_string()),
            ("ExpirationTime", HttpDate::from(message.inserted + MESSAGE_LIFETIME).to_string()),
            ("DequeueCount", message.times_received.to_string()),
            ("MessageText", STANDARD.encode(&message.text)),
        ];
        if with_receipts {
            fields.push(("PopReceipt", message.receipt.to_string()));
            fields.push(("TimeNextVisible", HttpDate::from(message.visible_from).to_string()));
        }
        let fields: String = fields.iter().map(|(name, text)| format!("<{name}>{text}</{name}>")).collect();
        body += &format!("<QueueMessage>{fields}</QueueMessage>");
    }
    HttpResponse::build(status).content_type("application/xml").body(body + "</QueueMessagesList>")
}
