//! What the page shows, as JSON.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{State, verdict};
use crate::delivery::TroubleKind;
use crate::engine::Snapshot;
use crate::flow::Destination;
use crate::metrics::TableCounts;
use crate::plan::Plan;

pub fn describe(state: &State, snapshot: &Snapshot, plan: &Plan) -> Value {
    let (totals, rates) = (&snapshot.totals, state.history.rates(snapshot));
    let stages = snapshot.stages.iter().zip(rates.blocked);
    let stages = stages.map(|((name, load), blocked)| {
        (name.to_string(), json!({"bytes": load.bytes, "limit": load.limit, "blocked": blocked}))
    });
    let tables = totals.tables.iter().filter_map(|(name, counts)| table(name, counts, snapshot));
    let incidents = totals.incidents.iter().flat_map(|(source, own)| {
        own.iter().map(move |(incident, times)| format!("source `{source}`: {incident} ({times})"))
    });
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "host": gethostname::gethostname().to_string_lossy(),
        "uptime": age(state.started),
        "verdict": verdict::judge(snapshot, &rates, state.stop.is_cancelled()),
        "stages": Map::from_iter(stages),
        "rates": rates,
        "history": state.history.points(),
        "queue": snapshot.queue,
        "tables": Vec::from_iter(tables),
        "sources": totals.sources,
        "configured_sources": BTreeSet::from_iter(plan.sources.keys()),
        "letters": totals.dead_letters + totals.dead_copies,
        "notices": Vec::from_iter(incidents.chain(totals.describe_notices())),
        "reloads": totals.reloads,
    })
}

/// `None` for a target's pending events while it has none and no trouble.
fn table(name: &Arc<Destination>, counts: &TableCounts, snapshot: &Snapshot) -> Option<Value> {
    let waiting = snapshot.waiting.get(name).cloned().unwrap_or_default();
    let rows = counts.unsealed + waiting.rows + counts.stranded;
    let state = match waiting.trouble.map(|trouble| trouble.kind) {
        Some(TroubleKind::Held) => "held",
        Some(TroubleKind::Transient) => "retrying",
        None if counts.stranded > 0 => "stranded",
        None if name.table.is_none() && rows == 0 => return None,
        None => "ok",
    };
    let [confirmed, unreported] = snapshot.totals.delivered_to(name);
    Some(json!({
        "name": name.to_string(),
        "target": name.target.name,
        "state": state,
        "rows": rows,
        "open_rows": counts.unsealed,
        "blobs": waiting.blobs,
        "oldest": waiting.oldest.map(age),
        "delivered": confirmed.rows + unreported.rows,
        "last_delivery": counts.last_delivery.map(age),
        "last_error": counts.last_error.as_ref().map(|(time, text)| json!({"age": age(*time), "text": text})),
    }))
}

/// In seconds, so that the browser's clock does not matter.
pub fn age(time: Timestamp) -> i64 {
    Timestamp::now().duration_since(time).as_secs()
}
