//! Judges what a sender says of a blob, and finds the target that takes it. No I/O.

use std::sync::Arc;

use actix_web::http::StatusCode;

use crate::config::Format;
use crate::flow::{Destination, TableAccess};
use crate::limits;
use crate::plan::{Named, Plan, TargetPlan};
use crate::queue::BlobInfo;
use crate::source::http::Refusal;
use crate::table::check_name;
use crate::target::proxy::protocol::{Database, Listing, Offer};

pub fn check(offer: &Offer) -> Result<(), Refusal> {
    check_name(&offer.table).map_err(|error| Refusal::BadBody(error.to_string()))?;
    // The extension becomes part of a file's name.
    if !Format::is_sealed_as(&offer.format, &offer.extension) {
        return Err(Refusal::BadBody("its format is not known here: upgrade the proxy".into()));
    }
    if offer.rows == 0 {
        return Err(Refusal::BadBody("the blob has no rows".into()));
    }
    if offer.bytes.max(offer.raw_bytes).max(offer.rows) > limits::SERVICE_BLOB_BYTES {
        let reason =
            format!("the blob is past the service's limit of {} GB", limits::SERVICE_BLOB_BYTES >> 30);
        return Err(Refusal::Other(StatusCode::PAYLOAD_TOO_LARGE, reason));
    }
    Ok(())
}

fn target<'a>(plan: &'a Plan, place: &Database) -> Result<&'a TargetPlan, Refusal> {
    let is_meant = |target: &&Arc<TargetPlan>| {
        target.id.endpoint == place.endpoint && target.id.database.eq_ignore_ascii_case(&place.database)
    };
    let only = plan.targets.first().filter(|_| plan.targets.len() == 1);
    plan.targets.iter().find(is_meant).or(only).map(Arc::as_ref).ok_or_else(|| {
        let reason = "it has no target with this `endpoint` and `database`: give both ends the same";
        Refusal::Other(StatusCode::NOT_FOUND, reason.into())
    })
}

/// Whether the sender may bring a table into being by naming it.
fn may_create(target: &TargetPlan, access: &TableAccess) -> bool {
    target.properties.may_create_tables() && *access != TableAccess::Configured
}

pub fn listing(plan: &Plan, place: &Database, access: &TableAccess) -> Result<Listing, Refusal> {
    let target = target(plan, place)?;
    if !target.is_catalog_known {
        let reason = "it has not been able to read the cluster's tables yet: see its log";
        return Err(Refusal::Other(StatusCode::SERVICE_UNAVAILABLE, reason.into()));
    }
    let tables =
        target.tables.iter().filter(|(name, _)| matches!(target.named(name, access), Named::Table(_)));
    let schemas = tables
        .filter_map(|(name, table)| Some((name.clone(), table.layout.as_ref()?.schema().as_ref().clone())));
    Ok(Listing {
        place: Database { endpoint: target.id.endpoint.clone(), database: target.id.database.clone() },
        tables: schemas.filter(|(_, schema)| !schema.columns().is_empty()).collect(),
        creates_tables: may_create(target, access),
    })
}

pub fn destination(plan: &Plan, offer: &Offer, access: &TableAccess) -> Result<Destination, Refusal> {
    let (target, table) = (target(plan, &offer.place)?, &offer.table);
    let is_barred = matches!(access, TableAccess::Only(allowed) if !allowed.contains(table));
    if matches!(target.named(table, access), Named::Unknown) && (is_barred || !may_create(target, access)) {
        let reason = format!("it has no table {table}: create it, and add it to any `allowed_tables`");
        return Err(Refusal::Other(StatusCode::NOT_FOUND, reason));
    }
    Ok(Destination { target: target.id.clone(), table: Some(table.clone()) })
}

pub fn blob_info(offer: &Offer, destination: Destination) -> BlobInfo {
    BlobInfo {
        id: offer.id,
        destination: Arc::new(destination),
        format: offer.format.clone(),
        extension: offer.extension.clone(),
        rows: offer.rows,
        raw_bytes: offer.raw_bytes,
        bytes: offer.bytes,
        crc: offer.crc32,
        opened_at: jiff::Timestamp::now(),
        created_at: None,
        flush_immediately: offer.flush_immediately,
        is_adopted: true,
    }
}
