//! The routes by which a test gives the cluster a bad day. The service has nothing like them.

use actix_web::{HttpResponse, error, web};
use jiff::Timestamp;

use crate::local::state::State;

pub async fn put(state: web::Data<State>, body: web::Bytes) -> actix_web::Result<HttpResponse> {
    state.faults.send_replace(serde_json::from_slice(&body).map_err(error::ErrorBadRequest)?);
    Ok(HttpResponse::NoContent().finish())
}

pub async fn rotate(state: web::Data<State>) -> HttpResponse {
    state.rotation.force(Timestamp::now());
    HttpResponse::NoContent().finish()
}
