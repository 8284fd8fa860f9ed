//! The token in an `Authorization` header, in each form that senders give it.

use actix_web::HttpRequest;
use actix_web::http::header;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenFault {
    Missing,
    UnknownScheme,
    Wrong,
}

pub fn authorization(request: &HttpRequest) -> Option<&[u8]> {
    request.headers().get(header::AUTHORIZATION).map(|value| value.as_bytes())
}

pub fn shows_token(request: &HttpRequest, token: &SecretString) -> bool {
    check(authorization(request), token).is_ok()
}

/// Some senders have no setting but a user and password, so every source takes every scheme.
pub fn check(authorization: Option<&[u8]>, token: &SecretString) -> Result<(), TokenFault> {
    let header = authorization.ok_or(TokenFault::Missing)?;
    let (scheme, shown) = header.split_at(memchr::memchr(b' ', header).ok_or(TokenFault::UnknownScheme)?);
    let shown = shown.trim_ascii();
    let is_token = |shown: &[u8]| bool::from(shown.ct_eq(token.expose_secret().as_bytes()));
    let is_password = || {
        let pair = STANDARD_PAD_INDIFFERENT.decode(shown).unwrap_or_default();
        memchr::memchr(b':', &pair).is_some_and(|colon| is_token(&pair[colon + 1..]))
    };
    let is_right = match &scheme.to_ascii_lowercase()[..] {
        b"bearer" | b"splunk" => is_token(shown),
        b"basic" => is_password(),
        // Beats encode `id:key`, and Elastic's libraries send what they are given.
        b"apikey" => is_token(shown) | is_password(),
        _ => return Err(TokenFault::UnknownScheme),
    };
    if is_right { Ok(()) } else { Err(TokenFault::Wrong) }
}
