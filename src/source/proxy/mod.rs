//! The proxy source: takes other instances' sealed blobs into the queue as they are. `docs/proxy.md` gives the
//! protocol. A 200 for a blob means that it is on disk, or has been delivered already.

mod offer;
mod transfer;

use std::sync::Arc;

use actix_web::http::{Method, StatusCode};
use actix_web::{HttpRequest, HttpResponse, web};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use self::transfer::Transfer;
use super::endpoint::Endpoint;
use super::http::{ADMISSION_WAIT, AccessControl, Refusal, serve};
use super::ports::Sockets;
use super::setting::Stopped;
use crate::flow::{Ack, Pressure, TableAccess};
use crate::limits;
use crate::queue::BlobInfo;
use crate::target::proxy::protocol::{
    BLOBS_PATH, Database, Listing, OFFERS_PATH, Offer, Receipt, TABLES_PATH,
};

struct Proxy {
    access_control: AccessControl,
    endpoint: Arc<Endpoint>,
    /// Bounds the memory and the partial files of requests in hand.
    transfers: Semaphore,
}

pub fn start(endpoint: Arc<Endpoint>, sockets: &Sockets) -> anyhow::Result<Stopped> {
    let (access_control, transfers) =
        (AccessControl(endpoint.clone()), Semaphore::new(limits::PROXY_TRANSFERS));
    serve(&endpoint, sockets, Proxy { access_control, endpoint: endpoint.clone(), transfers }, handle)
}

async fn handle(
    request: HttpRequest,
    payload: web::Payload,
    proxy: web::Data<Proxy>,
) -> Result<HttpResponse, Refusal> {
    let access = proxy.access_control.authenticate(&request)?;
    // Whatever comes before the path is a gateway's own.
    let is = |method: Method, path: &str| request.method() == method && request.path().ends_with(path);
    let _turn = timeout(ADMISSION_WAIT, proxy.transfers.acquire())
        .await
        .map_err(|_| Refusal::Pressure(Pressure::Busy))?;
    let mut transfer = Transfer::new(payload);
    if is(Method::POST, TABLES_PATH) {
        let place = transfer.first_line().await?;
        return Ok(HttpResponse::Ok().json(proxy.listing(&place, &access).await?));
    }
    let has_blob = is(Method::PUT, BLOBS_PATH);
    if !has_blob && !is(Method::POST, OFFERS_PATH) {
        let reason = "this is a `proxy` source, which takes only another adxflow's blobs";
        return Err(Refusal::Other(StatusCode::NOT_FOUND, reason.into()));
    }
    let offer: Offer = transfer.first_line().await?;
    let info = proxy.admit(&offer, &access).await?;
    if has_blob {
        proxy.take(transfer, info, &offer).await?;
    }
    Ok(HttpResponse::Ok().json(Receipt { id: offer.id }))
}

impl Proxy {
    async fn listing(&self, place: &Database, access: &TableAccess) -> Result<Listing, Refusal> {
        self.access_control.refresh_tables(access).await;
        offer::listing(&self.endpoint.profile().intake.plan.borrow(), place, access)
    }

    /// Everything that can be decided before the blob is read.
    async fn admit(&self, offer: &Offer, access: &TableAccess) -> Result<BlobInfo, Refusal> {
        offer::check(offer)?;
        let intake = &self.endpoint.profile().intake;
        let find = || offer::destination(&intake.plan.borrow(), offer, access);
        if find().is_err() {
            self.access_control.refresh_tables(access).await;
        }
        let destination = find()?;
        self.access_control.wait_for_room().await?;
        if let Some(pressure) = intake.gate.full_tables().pressure_on(&destination) {
            return Err(Refusal::Pressure(pressure));
        }
        // A write that finds the disk full waits, and would hold up the queue.
        if intake.disk.free_bytes().is_ok_and(|free| free / 2 < offer.bytes) {
            return Err(Refusal::Pressure(Pressure::DiskFull));
        }
        Ok(offer::blob_info(offer, destination))
    }

    async fn take(&self, transfer: Transfer, info: BlobInfo, offer: &Offer) -> Result<(), Refusal> {
        let intake = &self.endpoint.profile().intake;
        let blob = transfer.store(intake, info, offer.schema.clone()).await?;
        let (ack, receipt) = Ack::new();
        intake.adoptions.notify((blob, ack));
        receipt.await.map_err(|_| Refusal::Interrupted)?;
        let mut totals = intake.metrics.totals();
        totals.records += offer.rows;
        totals.input_bytes += offer.bytes;
        Ok(())
    }
}
