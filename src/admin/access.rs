//! Who may look. With no token the address is on loopback, and the threat is a web page in the operator's browser.

use std::net::IpAddr;

use actix_web::error::{ErrorForbidden, InternalError};
use actix_web::http::header::{self, HeaderName};
use actix_web::http::uri::Authority;
use actix_web::middleware::DefaultHeaders;
use actix_web::{HttpRequest, HttpResponse, HttpResponseBuilder, Result};
use secrecy::SecretString;
use tokio::sync::watch;

use crate::source::shows_token;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub fn headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add((header::CONTENT_SECURITY_POLICY, POLICY))
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .add((header::CROSS_ORIGIN_RESOURCE_POLICY, "same-origin"))
        .add((header::REFERRER_POLICY, "same-origin"))
        .add((header::CACHE_CONTROL, "no-store"))
}

#[derive(Default)]
pub struct Access {
    token: watch::Sender<Option<SecretString>>,
}

impl Access {
    pub fn set_token(&self, token: Option<SecretString>) {
        self.token.send_replace(token);
    }

    pub fn check(&self, request: &HttpRequest) -> Result<()> {
        self.check_site(request)?;
        if self.lacks_token(request) {
            let reason = "the token is missing or wrong: send `Authorization: Bearer TOKEN`\n";
            return Err(InternalError::from_response(reason, challenge().body(reason)).into());
        }
        Ok(())
    }

    /// The page's files hold no data. Without the token it comes with a 401, and asks for it.
    pub fn page(&self, request: &HttpRequest) -> Result<HttpResponseBuilder> {
        self.check_site(request)?;
        Ok(if request.path() == "/" && self.lacks_token(request) { challenge() } else { HttpResponse::Ok() })
    }

    fn lacks_token(&self, request: &HttpRequest) -> bool {
        self.token.borrow().as_ref().is_some_and(|token| !shows_token(request, token))
    }

    fn check_site(&self, request: &HttpRequest) -> Result<()> {
        let value =
            |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = value(header::HOST).unwrap_or_default();
        // Another site can point its own name at this machine, but that gives it no token.
        if self.token.borrow().is_none() && !is_loopback(host) {
            return Err(ErrorForbidden(
                "with no admin token, the host must be localhost or a loopback address\n",
            ));
        }
        let is_own =
            |origin: &str| origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(host));
        if !value(header::ORIGIN).is_none_or(is_own) {
            return Err(ErrorForbidden("requests from other sites are refused\n"));
        }
        Ok(())
    }
}

fn challenge() -> HttpResponseBuilder {
    let mut response = HttpResponse::Unauthorized();
    response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
    response
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
