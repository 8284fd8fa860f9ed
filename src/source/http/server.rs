//! What every source over HTTP shares: the server, the token, and who may name which table.

use std::sync::Arc;
use std::time::Duration;

use actix_web::http::header;
use actix_web::{App, FromRequest, Handler, HttpRequest, HttpServer, Responder, web};
use anyhow::{Context, Result};
use futures_util::FutureExt;
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;
use tokio::time::timeout;

use super::Refusal;
use crate::config::HttpSource;
use crate::flow::TableAccess;
use crate::source::Intake;
use crate::source::service::{Setting, Stopped};

/// How long a request waits for room before it is told to come back.
pub const ADMISSION_WAIT: Duration = Duration::from_secs(2);
/// How long a request waits for a fresh look at the cluster.
const REFRESH_WAIT: Duration = Duration::from_secs(2);
/// Longer than the idle limit of common load balancers, so that they close first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
const SHUTDOWN_SECONDS: u64 = 2;
const MAX_WORKERS: usize = 8;

/// Gives every request to `handler`.
pub fn serve<S, H, A>(config: &HttpSource, setting: &Setting, state: S, handler: H) -> Result<Stopped>
where
    S: Send + Sync + 'static,
    H: Handler<A, Output: Responder + 'static> + Send,
    A: FromRequest + 'static,
{
    let state = web::Data::new(state);
    let server =
        HttpServer::new(move || App::new().app_data(state.clone()).default_service(web::to(handler.clone())))
            .workers(setting.threads.div_ceil(2).min(MAX_WORKERS))
            .keep_alive(KEEP_ALIVE)
            .shutdown_timeout(SHUTDOWN_SECONDS)
            .disable_signals()
            .bind(config.listen.0)
            .with_context(|| format!("cannot listen on {}", config.listen.0))?;
    tracing::info!("listening on http://{}", server.addrs()[0]);
    let (server, stop) = (server.run(), setting.stop.clone());
    let handle = server.handle();
    actix::spawn(server);
    let stopping = actix::spawn(async move {
        stop.cancelled().await;
        handle.stop(true).await;
    });
    Ok(stopping.map(drop).boxed_local())
}

/// Decides who is let in to the engine, and when.
pub struct Door {
    pub intake: Intake,
    token: Option<SecretString>,
    allowed_tables: Option<Arc<[String]>>,
}

impl Door {
    pub fn new(config: &HttpSource, intake: Intake) -> Self {
        Self {
            intake,
            token: config.token.clone(),
            allowed_tables: config.allowed_tables.as_deref().map(Arc::from),
        }
    }

    /// Returns the tables that the sender may name.
    pub fn authenticate(&self, request: &HttpRequest) -> Result<TableAccess, Refusal> {
        if self.token.as_ref().is_some_and(|token| !shows_token(request, token)) {
            return Err(Refusal::BadToken);
        }
        let is_near = request.peer_addr().is_some_and(|peer| peer.ip().to_canonical().is_loopback());
        Ok(match &self.allowed_tables {
            Some(tables) => TableAccess::Only(tables.clone()),
            None if self.token.is_some() || is_near => TableAccess::Any,
            None => TableAccess::Configured,
        })
    }

    pub async fn wait_for_room(&self) -> Result<(), Refusal> {
        let gate = &self.intake.gate;
        let Some(pressure) = gate.pressure() else { return Ok(()) };
        timeout(ADMISSION_WAIT, gate.opened()).await.map_err(|_| Refusal::Pressure(pressure))
    }

    /// Waits briefly for a fresh look at the clusters, since a table may have been made a moment ago.
    pub async fn refresh_tables(&self, access: &TableAccess) {
        let mut plan = self.intake.plan.clone();
        let has_cluster =
            plan.borrow_and_update().targets.iter().any(|target| target.properties.out.is_none());
        if *access != TableAccess::Configured && has_cluster {
            self.intake.refresh_tables.notify_waiters();
            _ = timeout(REFRESH_WAIT, plan.changed()).await;
        }
    }
}

fn shows_token(request: &HttpRequest, token: &SecretString) -> bool {
    let header = request.headers().get(header::AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
    header.split_at_checked("Bearer ".len()).is_some_and(|(scheme, shown)| {
        scheme.eq_ignore_ascii_case(b"Bearer ")
            && bool::from(shown.trim_ascii().ct_eq(token.expose_secret().as_bytes()))
    })
}
