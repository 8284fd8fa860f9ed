//! The routes. One port is engine, data management service and storage account.

mod blob;
mod faults;
mod kusto;
mod queue;
mod request;
mod status_table;
mod storage;
mod stream;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{AUTHORIZATION, ORIGIN};
use actix_web::middleware::{Next, from_fn};
use actix_web::{error, web};
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;
use url::{Host, Url};

use self::request::{BODY_BYTES, base_url, header};
use super::access::Resource;
use super::state::State;

pub fn routes(config: &mut web::ServiceConfig) {
    let path = |resource: Resource, rest: &str| format!("/{}{rest}", resource.name());
    let rotated = |resource, rest: &str| path(resource, &format!(r"{{generation:\d*}}{rest}"));
    let private = |route: actix_web::Route| route.wrap(from_fn(require_token));
    let mut routes = web::scope("")
        .app_data(web::PayloadConfig::new(BODY_BYTES))
        .route("/v1/rest/auth/metadata", web::get().to(kusto::auth_metadata))
        .route("/v1/rest/mgmt", private(web::post().to(kusto::execute_v1)))
        .route("/v1/rest/query", private(web::post().to(kusto::execute_v1)))
        .route("/v2/rest/query", private(web::post().to(kusto::execute_v2)))
        .route("/v1/rest/ingest/{database}/{table}", private(web::post().to(stream::post)))
        .route("/faults", private(web::put().to(faults::put)))
        .route("/rotate", private(web::post().to(faults::rotate)))
        .route(&rotated(Resource::Blobs, "/{name:.+}"), web::put().to(blob::put))
        .route(&path(Resource::IngestQueue, "/messages"), web::post().to(queue::post))
        .route(&rotated(Resource::StatusTable, ""), web::post().to(status_table::insert))
        .route(&rotated(Resource::StatusTable, r"{keys:\D.*}"), web::get().to(status_table::get))
        .default_service(web::to(kusto::unknown_route));
    for queue in [Resource::FailureQueue, Resource::SuccessQueue] {
        routes = routes.service(
            web::scope(&path(queue, "/messages"))
                .app_data(web::Data::new(queue))
                .route("", web::get().to(queue::receive))
                .route("/{id}", web::delete().to(queue::delete)),
        );
    }
    config.service(routes.wrap(from_fn(refuse_web_pages)));
}

/// A page in the user's browser can reach loopback too, but it shows its own name in `Host` or `Origin`.
async fn refuse_web_pages(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let base_url = base_url(request.headers());
    let origin = request.headers().get(ORIGIN);
    if !is_loopback(&base_url) || origin.is_some_and(|origin| *origin != *base_url) {
        return Err(error::ErrorForbidden(
            "the local cluster refuses a foreign Host or Origin: address it as 127.0.0.1 or localhost",
        ));
    }
    next.call(request).await
}

/// For the routes that no storage signature guards.
async fn require_token(
    state: web::Data<State>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let shown = header(request.headers(), AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
    let is_wrong = |token: &str| token.as_bytes().ct_ne(shown.unwrap_or_default().as_bytes()).into();
    if state.token.as_ref().is_some_and(|token| is_wrong(token.expose_secret())) {
        return Err(error::ErrorUnauthorized(
            "this cluster serves its own process: `adxflow local` serves others",
        ));
    }
    next.call(request).await
}

fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    })
}
