//! The embedded cluster: Kusto's ingestion protocol on one loopback port, over folders of Parquet.
//!
//! It is lenient about how clients spell things and as strict as the service about data. `docs/local.md`
//! lists what it answers and describes its files.

mod access;
mod admission;
mod error;
mod execute;
mod extents;
mod faults;
mod http;
mod ingest;
mod kql;
mod rotation;
mod state;
mod status;
mod store;
#[cfg(test)]
mod tests;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;

use actix_web::dev::ServerHandle;
use actix_web::{App, HttpServer, rt, web};
use anyhow::{Context, Result, ensure};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use uuid::Uuid;

use self::access::Signer;
use self::admission::Admission;
use self::rotation::Rotation;
use self::state::{Backlog, State};
use self::store::Store;
use crate::config::{self, Credentials};
use crate::kusto::{ClientSettings, Endpoint};

/// A running cluster. Any number of them, in any number of processes, may share one folder.
pub struct Cluster {
    url: String,
    id: Uuid,
    token: Option<SecretString>,
    server: ServerHandle,
}

impl Cluster {
    /// Serves the tables under `dir` to anyone on this machine. Must be called inside a running actix system.
    pub fn start(dir: &Path, listen: SocketAddr) -> Result<Self> {
        Self::serve(dir, listen, None)
    }

    /// Serves them to this process alone. Other users can reach its port, but lack the token.
    pub fn embed(dir: &Path) -> Result<Self> {
        Self::serve(dir, (Ipv4Addr::LOCALHOST, 0).into(), Some(Uuid::new_v4().to_string().into()))
    }

    fn serve(dir: &Path, listen: SocketAddr, token: Option<SecretString>) -> Result<Self> {
        ensure!(
            listen.ip().is_loopback(),
            config::Error::new(format!(
                "the local cluster has no authentication, so it cannot listen on {listen}: use 127.0.0.1:{}",
                listen.port()
            ))
        );
        let listener = TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        let url = format!("http://{}", listener.local_addr()?);

        let store = Store::open(dir)
            .with_context(|| format!("cannot open the local cluster in {}", dir.display()))?;
        let id = store.signing_key();
        let signer = match &token {
            Some(token) => Signer::new(id.as_bytes()).for_one_process(token.expose_secret().as_bytes()),
            None => Signer::new(id.as_bytes()),
        };
        let state = web::Data::new(State {
            store,
            signer,
            admission: Admission::new(),
            token: token.clone(),
            rotation: Rotation::new(jiff::Timestamp::now()),
            faults: watch::Sender::default(),
            backlog: Backlog::default(),
        });

        // One worker is enough, since everything that touches the disk runs on blocking threads.
        let server = HttpServer::new(move || App::new().app_data(state.clone()).configure(http::routes))
            .workers(1)
            .tcp_nodelay(true)
            .disable_signals()
            .listen(listener)?
            .run();
        let handle = server.handle();
        rt::spawn(server);
        Ok(Self { url, id, token, server: handle })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// For a client in this process.
    pub fn client_settings(&self) -> ClientSettings {
        ClientSettings {
            credentials: self.token.clone().map_or(Credentials::Ambient, Credentials::Token),
            is_embedded: true,
            ..ClientSettings::new(Endpoint::parse(&self.url).expect("a loopback address is an endpoint"))
        }
    }

    /// The same for as long as its folder lasts.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// Closes every connection at once. An ingestion that this cuts off is committed whole or not at all.
    pub async fn stop(self) {
        self.server.stop(false).await;
    }
}
