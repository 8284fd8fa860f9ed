//! The admin address: metrics, probes and the status page. It has a thread of its own, and only looks.

mod access;
mod exposition;
mod history;
mod letters;
mod preview;
mod state;
mod status;
mod verdict;

use std::sync::{Arc, OnceLock};

use access::Access;
use actix_web::error::{ErrorBadRequest, ErrorInternalServerError, ErrorServiceUnavailable};
use actix_web::http::header;
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, Result, guard, web};
use anyhow::Context;
use history::History;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use self::state::State;
use crate::config::Config;
use crate::engine::Engine;
use crate::flow::Pressure;
use crate::limits;

/// So that idle connections here cannot use up the handles that the queue needs.
const CONNECTIONS: usize = 128;

/// Each file of the page, with its type.
const PAGE: [(&str, &str, &str); 7] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/page.js", JAVASCRIPT, include_str!("page/page.js")),
    ("/chart.js", JAVASCRIPT, include_str!("page/chart.js")),
    ("/preview.js", JAVASCRIPT, include_str!("page/preview.js")),
    ("/common.js", JAVASCRIPT, include_str!("page/common.js")),
];
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

pub struct Admin(Arc<State>);

impl Admin {
    /// `None` if the config has no `admin`. It serves until the process ends, and is unready from `stop` on.
    pub fn start(config: &Config, stop: CancellationToken) -> anyhow::Result<Option<Self>> {
        let Some(address) = config.admin.map(|listen| listen.0) else {
            if config.admin_token.is_some() {
                tracing::warn!(
                    "there is an admin token, but nothing for it to guard: set --admin or `admin`"
                );
            }
            return Ok(None);
        };
        let (access, history) = (Access::default(), History::default());
        let admin = Self(Arc::new(State {
            access,
            started: Timestamp::now(),
            stop,
            engine: OnceLock::new(),
            history,
        }));
        admin.follow(config);
        let state = web::Data::from(admin.0.clone());
        let app = move || App::new().app_data(state.clone()).wrap(access::headers()).configure(routes);
        let server = (HttpServer::new(app).workers(1).worker_max_blocking_threads(1))
            .max_connections(CONNECTIONS)
            .disable_signals()
            .bind(address)
            .with_context(|| format!("cannot listen on {address} for `admin`"))?;
        tracing::info!("the status page and metrics are at http://{}", server.addrs()[0]);
        actix::spawn(server.run());
        Ok(Some(admin))
    }

    /// Takes up a config's token.
    pub fn follow(&self, config: &Config) {
        self.0.access.set_token(config.admin_token.clone());
    }

    /// Call once the sources are running.
    pub fn show(&self, engine: &Engine) {
        let (state, view) = (self.0.clone(), engine.view());
        _ = state.engine.set((view.clone(), engine.intake()));
        actix::spawn(async move { state.history.record(view).await });
    }
}

fn routes(service: &mut web::ServiceConfig) {
    let read = |path| web::resource(path).guard(guard::Any(guard::Get()).or(guard::Head()));
    for (path, content_type, text) in PAGE {
        service.service(read(path).to(move |request: HttpRequest, state: web::Data<State>| async move {
            state.access.page(&request).map(|mut response| response.content_type(content_type).body(text))
        }));
    }
    service
        .service(read("/healthz").to(health))
        .service(read("/readyz").to(readiness))
        .service(read("/metrics").to(metrics))
        .service(read("/api/status").to(status))
        .service(read("/api/letters").to(letters))
        .route("/api/preview", web::post().to(preview));
}

/// A long recovery is no reason for a restart.
async fn health(state: web::Data<State>) -> Result<&'static str> {
    if state.engine.get().is_some() && state.snapshot().await?.is_stuck {
        return Err(ErrorServiceUnavailable("a worker is stuck on a record\n"));
    }
    Ok("ok\n")
}

/// A cluster that is away or slow leaves it ready, since the queue is there for that.
async fn readiness(state: web::Data<State>) -> Result<&'static str> {
    match state.engine()?.1.gate.pressure() {
        _ if state.stop.is_cancelled() => Err(ErrorServiceUnavailable("it is stopping\n")),
        None | Some(Pressure::SlowCluster) => Ok("ready\n"),
        Some(pressure) => Err(ErrorServiceUnavailable(format!("{pressure}\n"))),
    }
}

async fn metrics(request: HttpRequest, state: web::Data<State>) -> Result<HttpResponse> {
    state.access.check(&request)?;
    let text = exposition::encode(&state.snapshot().await?, state.started);
    Ok(HttpResponse::Ok().insert_header((header::CONTENT_TYPE, exposition::CONTENT_TYPE)).body(text))
}

async fn status(request: HttpRequest, state: web::Data<State>) -> Result<HttpResponse> {
    state.access.check(&request)?;
    let (snapshot, plan) = (state.snapshot().await?, state.engine()?.1.plan.borrow().clone());
    Ok(HttpResponse::Ok().json(status::describe(&state, &snapshot, &plan)))
}

async fn letters(request: HttpRequest, state: web::Data<State>) -> Result<HttpResponse> {
    state.access.check(&request)?;
    let disk = state.engine()?.1.disk.clone();
    let recent = web::block(move || letters::recent(&*disk)).await?.map_err(ErrorInternalServerError)?;
    Ok(HttpResponse::Ok().json(recent))
}

#[derive(serde::Deserialize)]
struct PreviewQuery {
    source: String,
}

async fn preview(request: HttpRequest, body: web::Payload, state: web::Data<State>) -> Result<HttpResponse> {
    state.access.check(&request)?;
    let source = web::Query::<PreviewQuery>::from_query(request.query_string())?.into_inner().source;
    let too_long = |_| ErrorBadRequest(format!("a sample may be {} KB", limits::PREVIEW_BYTES >> 10));
    let text = body.to_bytes_limited(limits::PREVIEW_BYTES).await.map_err(too_long)??;
    let plan = state.engine()?.1.plan.borrow().clone();
    let rows = web::block(move || preview::run(&plan, &source, &text)).await?;
    Ok(HttpResponse::Ok().json(rows.map_err(|error| ErrorBadRequest(format!("{error:#}")))?))
}
