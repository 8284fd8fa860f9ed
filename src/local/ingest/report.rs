//! Tells the client how an ingestion went, in the places that its message asked for.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::message::Origin;
use crate::local::access::Resource;
use crate::local::error::Failure;
use crate::local::status::{FAILURE_PREFIX, QueueMessage, StatusQueue};
use crate::local::store::{Entries, Ledger};

/// The ledger entries that report a success, or else `failure`.
pub fn entries(ledger: &Ledger, origin: &Origin, failure: Option<&Failure>) -> Result<Entries> {
    let (operation, now) = (Uuid::now_v7(), format!("{:.7}", Timestamp::now()));
    let mut facts = json!({
        "OperationId": operation,
        "Database": origin.database,
        "Table": origin.table,
        "IngestionSourceId": origin.id,
        "IngestionSourcePath": origin.source,
    });
    let mut entries = Entries::new();
    let (status, failure) = match (failure, &origin.partial_failure) {
        (None, None) => ("Succeeded", None),
        (None, partial) => ("PartiallySucceeded", partial.as_ref()),
        (Some(_), _) => ("Failed", failure),
    };
    let (queue, time_name, is_wanted) = match failure {
        None => (Resource::SuccessQueue, "SucceededOn", origin.shows_success),
        Some(_) => (Resource::FailureQueue, "FailedOn", !origin.hides_failure),
    };
    if let Some(Failure { code, details }) = failure {
        let kind = if code.is_transient() { "Transient" } else { "Permanent" };
        let cause = json!({
            "ErrorCode": code.name(),
            "Details": details,
            "FailureStatus": kind,
            "OriginatesFromUpdatePolicy": code.is_from_update_policy(),
            "ShouldRetry": code.is_transient(),
        });
        facts = merged([&facts, &cause]);
        let listing = json!({
            "FailedOn": now,
            "FailureKind": kind,
            "RootActivityId": operation,
            "OperationKind": "DataIngestPull",
            "Principal": "",
            "User": "",
            "IngestionProperties": "",
            "NumberOfSources": 1,
        });
        entries.insert(format!("{FAILURE_PREFIX}{operation}"), merged([&facts, &listing]));
    }
    if !is_wanted {
        return Ok(entries);
    }

    if !origin.skips_status_queue {
        let text = merged([&facts, &json!({time_name: now, "RootActivityId": operation})]).to_string();
        entries.extend([StatusQueue(queue).entry(&QueueMessage::new(text))]);
    }
    if let Some(key) = &origin.status_row {
        let old = ledger.get(key)?.unwrap_or_default();
        let update = json!({"Status": status, "UpdatedOn": now, "ActivityId": operation});
        entries.insert(key.clone(), merged([&old, &facts, &update]));
    }
    Ok(entries)
}

/// Later objects win.
fn merged<const N: usize>(objects: [&Value; N]) -> Value {
    objects.into_iter().filter_map(Value::as_object).flat_map(Map::clone).collect()
}
