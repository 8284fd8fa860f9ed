//! A snapshot as Prometheus text. No label has a value that a sender can make up.

use std::sync::atomic::AtomicU64;

use jiff::Timestamp;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::delivery::TroubleKind;
use crate::engine::{Snapshot, Waiting};
use crate::flow::{Destination, Load, Pressure, Scope};
use crate::limits;
use crate::metrics::{Incident, Notice, SourceCounts, TableCounts, Totals};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

fn label(name: &'static str, value: &str) -> Labels {
    vec![(name, value.to_owned())]
}

fn and(mut labels: Labels, name: &'static str, value: &str) -> Labels {
    labels.push((name, value.to_owned()));
    labels
}

fn only<T>(value: T) -> [(Labels, T); 1] {
    [(Labels::new(), value)]
}

/// Series with the same labels are joined.
struct Exposition(Registry);

impl Exposition {
    fn counter(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Counter>::default();
        series.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
    }

    fn gauge(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Gauge<u64, AtomicU64>>::default();
        series.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
    }

    /// For times, which do not add up.
    fn highest(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in series {
            let gauge = family.get_or_create(&labels);
            gauge.set(gauge.get().max(value));
        }
        self.0.register(name, help, family);
    }
}

pub fn encode(snapshot: &Snapshot, started: Timestamp) -> String {
    let mut out = Exposition(Registry::with_prefix("adxflow"));
    sources(&mut out, &snapshot.totals);
    tables(&mut out, snapshot);
    targets(&mut out, &snapshot.totals);
    stages(&mut out, snapshot);
    process(&mut out, &snapshot.totals, started);
    let mut text = String::new();
    prometheus_text::encode(&mut text, &out.0).expect("writing to memory does not fail");
    text
}

fn sources(out: &mut Exposition, totals: &Totals) {
    let each = |count: fn(&SourceCounts) -> u64| {
        totals.sources.iter().map(move |(name, counts)| (label("source", name), count(counts)))
    };
    out.counter("received_bytes", "Input, once inflated", each(|source| source.bytes));
    out.counter("events_received", "Events that came in", each(SourceCounts::received));
    out.counter("events_parsed", "Events that became rows", each(|source| source.parsed));
    out.counter(
        "events_filtered",
        "Events that a pipeline or a route dropped",
        each(|source| source.filtered),
    );
    out.counter(
        "events_dead_lettered",
        "Events that became dead letters",
        each(|source| source.dead_lettered),
    );
    out.counter("events_dropped", "Events that found no room", each(|source| source.dropped));
    out.counter(
        "failed_inputs",
        "Files and streams that could not be read to the end",
        only(totals.failed_inputs),
    );
    out.counter("panics", "Records that met a bug in adxflow and became dead letters", only(totals.panics));
    out.counter(
        "incomplete_rows",
        "Rows that went without a value, whose record is kept",
        only(totals.dead_copies),
    );
    let incident = |source: &str, incident: Incident| and(label("source", source), "kind", incident.kind());
    let seen = (totals.incidents.iter())
        .flat_map(|(source, own)| own.iter().map(move |(kind, count)| (incident(source, *kind), *count)));
    // An alert would miss the first loss if its series began with it.
    let zeros = totals.sources.keys().map(|source| (incident(source, Incident::DroppedDatagram), 0));
    out.counter(
        "source_incidents",
        "What a listener turned away or lost before it became input",
        seen.chain(zeros),
    );
    let notices = totals.notices.iter().map(|(notice, count)| (label("kind", notice.kind()), *count));
    out.counter("notices", "Things about the input that the log names once", notices);
}

fn table_labels(totals: &Totals, destination: &Destination) -> Labels {
    let is_early = totals.tables.get(destination).is_none_or(|table| table.rank < limits::METRIC_TABLES);
    let table = destination.table.as_deref().map_or("(held)", |name| if is_early { name } else { "(other)" });
    and(label("target", &destination.target.name), "table", table)
}

fn tables(out: &mut Exposition, Snapshot { totals, waiting, .. }: &Snapshot) {
    let labels = |table: &Destination| table_labels(totals, table);
    let each = |count: fn(&TableCounts) -> u64| {
        totals.tables.iter().map(move |(table, own)| (labels(table), count(own)))
    };
    let sent = || totals.tables.keys().map(|table| (labels(table), totals.delivered_to(table)));
    let sealed =
        |count: fn(&Waiting) -> u64| waiting.iter().map(move |(table, own)| (labels(table), count(own)));
    out.counter("rows_queued", "Rows that this process has made or adopted", each(|table| table.queued));
    out.counter(
        "rows_recovered",
        "Rows that an earlier process left in the queue",
        each(|table| table.recovered),
    );
    out.counter(
        "rows_confirmed",
        "Rows that the target confirmed",
        sent().map(|(table, [own, _])| (table, own.rows)),
    );
    let unreported = sent().map(|(table, [_, own])| (table, own.rows));
    out.counter("rows_unconfirmed", "Rows sent with no report of success asked for", unreported);
    out.counter("rows_skipped", "Rows that ingest_if_not_exists kept out", each(|table| table.skipped));
    out.counter("rows_refused", "Rows of refused blobs, now dead letters", each(|table| table.refused));
    let without_verdict = each(|table| table.without_verdict);
    out.counter(
        "rows_without_verdict",
        "Rows of blobs that got no verdict, now dead letters",
        without_verdict,
    );
    out.counter("rows_reread", "Pending events that were read again", each(|table| table.reread));
    out.counter(
        "sent_bytes",
        "The size of delivered blobs",
        sent().map(|(table, [a, b])| (table, a.bytes + b.bytes)),
    );
    out.counter("sent_blobs", "Delivered blobs", sent().map(|(table, [a, b])| (table, a.blobs + b.blobs)));

    let in_state = |state| move |(table, rows)| (and(table, "state", state), rows);
    let rows = (each(|table| table.unsealed).map(in_state("open")))
        .chain(sealed(|table| table.rows).map(in_state("sealed")))
        .chain(each(|table| table.stranded).map(in_state("stranded")));
    out.gauge("queue_rows", "Rows with no verdict yet", rows);
    out.gauge("queue_blobs", "Sealed blobs with no verdict yet", sealed(|table| table.blobs));
    out.gauge("queue_blob_bytes", "The size of those blobs", sealed(|table| table.bytes));
    let age = |time| Timestamp::now().duration_since(time).as_secs_f64();
    let ages = waiting.iter().map(|(table, own)| (labels(table), own.oldest.map_or(0.0, age)));
    out.highest("queue_oldest_age_seconds", "The age of the oldest row in those blobs", ages);
    let is_in = |table: &Waiting, kind| table.trouble.as_ref().is_some_and(|trouble| trouble.kind == kind);
    let troubles = [("retrying", TroubleKind::Transient), ("held", TroubleKind::Held)].into_iter().flat_map(
        |(name, kind)| {
            waiting
                .iter()
                .map(move |(table, own)| (and(labels(table), "kind", name), is_in(own, kind).into()))
        },
    );
    out.gauge("table_trouble", "Whether delivery is failing; held means that it needs a person", troubles);
    let times = totals
        .tables
        .iter()
        .filter_map(|(table, own)| Some((labels(table), own.last_delivery?.as_second() as f64)));
    out.highest("last_delivery_timestamp_seconds", "When a blob was last delivered", times);
    let unplaced = totals.notices.iter().filter_map(|(notice, count)| match notice {
        Notice::Unplaced { table, .. } => Some((labels(table), *count)),
        _ => None,
    });
    out.counter("unplaced_fields", "Values that no column took", unplaced);
}

fn targets(out: &mut Exposition, totals: &Totals) {
    let targets = || totals.targets.iter().map(|(name, counts)| (label("target", name), counts));
    let seals = targets().flat_map(|(target, own)| {
        own.seals.iter().map(move |(reason, count)| (and(target.clone(), "reason", reason), *count))
    });
    out.counter("blobs_sealed", "Blobs, by why they were sealed", seals);
    let retries = targets().flat_map(|(target, own)| {
        own.retries.iter().map(move |(cause, count)| (and(target.clone(), "cause", cause), *count))
    });
    out.counter("retries", "Steps of a delivery that failed and are tried again", retries);
    let latencies = totals.latencies.0.clone();
    out.0.register("confirm_latency_seconds", "From a blob's first row to its confirmation", latencies);
    out.counter(
        "possible_duplicate_blobs",
        "Blobs sent again for want of a verdict",
        only(totals.possible_duplicates),
    );
    out.counter(
        "streaming_fallbacks",
        "Blobs queued instead of streamed",
        only(totals.fallbacks.values().sum()),
    );
}

fn stages(out: &mut Exposition, snapshot: &Snapshot) {
    let each =
        |count: fn(&Load) -> u64| snapshot.stages.map(|(name, load)| (label("stage", name), count(&load)));
    out.gauge("mailbox_bytes", "Data that a stage holds", each(|load| load.bytes));
    out.gauge("mailbox_limit_bytes", "Its share of memory", each(|load| load.limit));
    let blocked = Family::<Labels, Counter<f64, AtomicU64>>::default();
    for (name, load) in snapshot.stages {
        blocked.get_or_create(&label("stage", name)).inc_by(load.blocked.as_secs_f64());
    }
    out.0.register(
        "mailbox_blocked_seconds",
        "Time for which a sender has waited for room in a stage",
        blocked,
    );
    out.gauge("queue_bytes", "The journal and the blobs", only(snapshot.queue.bytes));
    out.gauge("queue_limit_bytes", "The size at which input is turned away", only(snapshot.queue.limit));
    out.gauge(
        "dead_letter_bytes",
        "Undelivered letters and refused blobs",
        only(snapshot.dead_letters.bytes),
    );
    out.gauge(
        "dead_letter_limit_bytes",
        "The size at which input is turned away",
        only(snapshot.dead_letters.limit),
    );
    let reasons = [
        ("disk_full", Pressure::DiskFull),
        ("queue_full", Pressure::QueueFull),
        ("dead_letters_full", Pressure::DeadLettersFull),
        ("slow_cluster", Pressure::SlowCluster),
    ];
    let foremost =
        snapshot.closures.iter().find(|(_, scope)| *scope == Scope::All).map(|(pressure, _)| *pressure);
    let pressures = reasons.map(|(name, own)| (label("reason", name), (foremost == Some(own)).into()));
    let is_partial = |(_, scope): &&(Pressure, Scope)| *scope != Scope::All;
    out.gauge(
        "shares_used_up",
        "Sources, targets and tables whose own input is held back while the rest goes on",
        only(snapshot.closures.iter().filter(is_partial).count() as u64),
    );
    out.gauge("backpressure", "Whether new input is held back, by its foremost reason", pressures);
}

fn process(out: &mut Exposition, Totals { reloads, .. }: &Totals, started: Timestamp) {
    let results = [(label("result", "done"), reloads.done), (label("result", "refused"), reloads.refused)];
    out.counter("reloads", "Reloads of the config", results);
    out.gauge(
        "last_reload_refused",
        "Whether the latest reload was refused",
        only(reloads.refusal.is_some().into()),
    );
    out.gauge("start_time_seconds", "When the process started", only(started.as_second().unsigned_abs()));
    out.gauge("build_info", "The version", [(label("version", env!("CARGO_PKG_VERSION")), 1)]);
}
