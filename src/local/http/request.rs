//! What the handlers of all routes share.

use actix_web::http::header::{HOST, HeaderMap, HeaderName};
use actix_web::web;

use crate::local::state::State;

/// For bodies that are read whole. The longest are block lists.
pub const BODY_BYTES: usize = 8 << 20;

/// The cluster's URL as the client sees it, which may be through a forwarded port.
pub fn base_url(headers: &HeaderMap) -> String {
    format!("http://{}", header(headers, HOST).unwrap_or_default())
}

pub fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Runs work that touches the disk off the server's thread. It finishes even if the client goes away.
pub async fn blocking<T: Send + 'static>(
    state: &web::Data<State>,
    work: impl FnOnce(&State) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let state = state.clone();
    web::block(move || work(&state)).await?
}
