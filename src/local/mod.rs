//! The embedded cluster: Kusto's ingestion protocol on one loopback port, over folders of Parquet.
//!
//! It is lenient about how clients spell things and as strict as the service about data. `docs/local.md`
//! lists what it answers and describes its files.

mod access;
mod error;
mod execute;
mod extents;
mod http;
mod ingest;
mod kql;
mod status;
mod store;
#[cfg(test)]
mod tests;

use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use actix_web::dev::ServerHandle;
use actix_web::{App, HttpServer, rt, web};
use anyhow::{Context, Result, ensure};
use uuid::Uuid;

use self::access::Signer;
use self::ingest::Admission;
use self::store::Store;
use crate::config;

/// A running cluster. Any number of them, in any number of processes, may share one folder.
pub struct Cluster {
    url: String,
    id: Uuid,
    server: ServerHandle,
}

/// What every request handler sees.
struct State {
    store: Store,
    signer: Signer,
    admission: Admission,
}

impl Cluster {
    /// Serves the tables under `dir`. Must be called inside a running actix system.
    pub fn start(dir: &Path, listen: SocketAddr) -> Result<Self> {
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
        let signer = Signer::new(id.as_bytes());
        let state = web::Data::new(State { store, signer, admission: Admission::new() });

        // One worker is enough, since everything that touches the disk runs on blocking threads.
        let server = HttpServer::new(move || App::new().app_data(state.clone()).configure(http::routes))
            .workers(1)
            .tcp_nodelay(true)
            .disable_signals()
            .listen(listener)?
            .run();
        let handle = server.handle();
        rt::spawn(server);
        Ok(Self { url, id, server: handle })
    }

    pub fn url(&self) -> &str {
        &self.url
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
