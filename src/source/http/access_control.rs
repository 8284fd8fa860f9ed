//! Who is let in to the engine, when, and which tables they may name.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpRequest;
use tokio::time::timeout;

use super::refusal::Refusal;
use super::token;
use crate::flow::TableAccess;
use crate::source::endpoint::Endpoint;

/// How long a request waits for room before it is told to come back.
pub const ADMISSION_WAIT: Duration = Duration::from_secs(2);
/// How long a request waits for a fresh look at the cluster.
const REFRESH_WAIT: Duration = Duration::from_secs(2);

/// It goes by the settings that are in force at each call.
pub struct AccessControl(pub Arc<Endpoint>);

impl AccessControl {
    /// Returns the tables that the sender may name.
    pub fn authenticate(&self, request: &HttpRequest) -> Result<TableAccess, Refusal> {
        self.access(token::authorization(request), peer(request))
    }

    pub fn access(&self, authorization: Option<&[u8]>, peer: Option<IpAddr>) -> Result<TableAccess, Refusal> {
        let profile = self.0.profile();
        if let Some(token) = &profile.token {
            token::check(authorization, token).map_err(Refusal::BadToken)?;
        }
        Ok(profile.tables.for_sender(peer))
    }

    pub async fn wait_for_room(&self) -> Result<(), Refusal> {
        let profile = self.0.profile();
        let gate = &profile.intake.gate;
        let Some(pressure) = gate.pressure() else { return Ok(()) };
        timeout(ADMISSION_WAIT, gate.opened()).await.map_err(|_| Refusal::Pressure(pressure))
    }

    /// Waits briefly for a fresh look at the clusters, since a table may have been made a moment ago.
    pub async fn refresh_tables(&self, access: &TableAccess) {
        let profile = self.0.profile();
        let has_cluster =
            profile.intake.plan.borrow().targets.iter().any(|own| !own.properties.has_no_cluster());
        if *access != TableAccess::Configured && has_cluster {
            _ = timeout(REFRESH_WAIT, profile.intake.refresh_tables.ask()).await;
        }
    }
}

pub fn peer(request: &HttpRequest) -> Option<IpAddr> {
    request.peer_addr().map(|peer| peer.ip().to_canonical())
}
