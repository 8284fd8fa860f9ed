//! One blob's time with the uploader.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use indicatif::HumanDuration;
use tokio::sync::watch;

use super::links::Links;
use super::order::Turn;
use super::targets::TargetQueue;
use crate::clock;
use crate::config::{Properties, ReportLevel};
use crate::delivery::{Outcome, Report, SealedBlob, Stage, TableUpkeep};
use crate::flow::{Destination, Progress, TargetSet};
use crate::layout::whole_event;
use crate::queue::{Change, QueuedBlob};

/// The longest wait between tries once the process has been told to stop.
const HURRIED_WAIT: Duration = Duration::from_millis(200);

pub(super) struct Upload {
    pub links: Rc<Links>,
    pub queue: Rc<TargetQueue>,
    /// Under the name that its target has now.
    pub destination: Arc<Destination>,
    pub blob: QueuedBlob,
    /// An outage or an earlier run left it.
    pub is_backlog: bool,
    pub is_unposted: Cell<bool>,
    /// It has been posted, and the cluster owes a verdict.
    pub is_awaited: Cell<bool>,
    pub is_checked: Cell<bool>,
    pub turn: RefCell<Option<Turn>>,
    pub is_hurried: watch::Receiver<bool>,
}

impl Upload {
    /// Leaves the blob queued if its records need masks that this run does not know, and says whether it has.
    pub async fn waits_for_config(&self) -> bool {
        let (links, info) = (&self.links, &self.blob.info);
        let Some(source) = links.rereader.source_without_config(&self.blob).await else { return false };
        links.backlog.add_without_config(source, info.rows);
        links.metrics.totals().table(&self.destination).stranded += info.rows;
        links.backlog.change(&self.destination, |table| table.remove(info));
        true
    }

    /// Puts the blob's records through the engine again, from where an earlier run left off.
    pub async fn reread(&self, progress: Progress, is_for_all_targets: bool) -> Outcome {
        let (target, _turn) = self.links.rereader.turn(&self.destination.target, &self.blob.info).await;
        if let Some(refusal) = self.refusal_if_damaged().await {
            return refusal;
        }
        let targets = if is_for_all_targets { TargetSet::ALL } else { TargetSet::from_iter([target]) };
        Box::pin(self.links.rereader.blob(&self.blob, targets, progress)).await
    }

    pub fn sealed_blob(&self, table: &str, properties: &Properties) -> SealedBlob {
        let info = &self.blob.info;
        // An adopted blob has the table's own columns.
        let mapping = properties.mapping_of(table).filter(|_| !info.is_adopted).cloned();
        SealedBlob {
            id: info.id,
            database: self.destination.target.database.clone(),
            table: table.to_owned(),
            path: self.links.host.disk().path(&info.file_name()),
            extension: info.extension.clone(),
            format: info.format.clone(),
            rows: info.rows,
            crc: info.crc,
            raw_bytes: info.raw_bytes,
            opened_at: info.opened_at,
            created_at: info.created_at,
            flush_immediately: properties.flush_immediately.unwrap_or(info.flush_immediately),
            schema: Some(self.blob.schema.clone())
                .filter(|own| mapping.is_none() && *own != *whole_event::SCHEMA),
            mapping,
            upkeep: TableUpkeep::of(properties),
        }
    }

    pub async fn take_turn(&self) {
        if self.turn.borrow().is_none() {
            let turn = self.queue.order.turn(&self.destination, &self.blob.info, self.is_backlog).await;
            self.turn.replace(Some(turn));
        }
    }

    pub fn reach(&self, stage: &Stage) {
        self.set_awaited(stage.attempts().any(|sent| sent.ticket.level == ReportLevel::FailuresAndSuccesses));
    }

    fn set_awaited(&self, is_awaited: bool) {
        if self.is_awaited.replace(is_awaited) != is_awaited {
            self.links.backlog.change(&self.destination, |table| table.set_awaited(is_awaited));
        }
    }

    fn leave_the_line(&self) {
        self.turn.take();
        if self.is_unposted.take() {
            self.links.backlog.change(&self.destination, |table| table.remove_unposted(&self.blob.info));
        }
    }

    pub async fn finish(&self, outcome: Outcome) {
        let (links, table, info) = (&self.links, &self.destination, &self.blob.info);
        self.leave_the_line();
        if outcome == Outcome::Skipped {
            tracing::warn!("{table}: the cluster skipped {} rows for `ingest_if_not_exists`", info.rows);
        }
        let change = outcome.refusal(clock::now()).map_or(Change::Remove(info.id), |refusal| {
            let kind = if refusal.is_unconfirmed { "an unconfirmed" } else { "a" };
            tracing::error!(
                "{table}: a blob of {} rows is now {kind} dead letter: {}",
                info.rows,
                refusal.reason
            );
            Change::Refuse(info.id, refusal)
        });
        links.queue_writer.record(change).await;
        self.count(outcome);
        if table.table.is_some() {
            links.backlog.report_trouble(table, None);
        }
        self.set_awaited(false);
        links.backlog.change(table, |table| table.remove(info));
    }

    fn count(&self, outcome: Outcome) {
        let (table, info, now) = (&self.destination, &self.blob.info, clock::now());
        let totals = &mut *self.links.metrics.totals();
        match outcome {
            Outcome::Skipped => {
                totals.skipped_rows += info.rows;
                totals.table(table).skipped += info.rows;
            }
            Outcome::Refused { reason, .. } => {
                totals.refused_rows += info.rows;
                totals.table(table).refused += info.rows;
                totals.table(table).last_error = Some((now, format!("a blob was refused: {reason}")));
            }
            Outcome::Unconfirmed { reason } => {
                totals.unconfirmed_rows += info.rows;
                totals.table(table).without_verdict += info.rows;
                totals.table(table).last_error = Some((now, format!("a blob is unconfirmed: {reason}")));
            }
            _ if table.table.is_none() => totals.table(table).reread += info.rows,
            Outcome::Confirmed | Outcome::Unreported => {
                totals.table(table).last_delivery = Some(now);
                let tables = if outcome == Outcome::Confirmed {
                    totals.latencies.observe(table, now.duration_since(info.opened_at));
                    &mut totals.delivered
                } else {
                    &mut totals.unreported
                };
                let delivered = tables.entry(table.clone()).or_default();
                delivered.rows += info.rows;
                delivered.blobs += 1;
                delivered.bytes += info.bytes;
            }
        }
    }

    pub async fn refusal_if_gone(&self) -> Option<Outcome> {
        let (disk, name) = (self.links.host.disk(), self.blob.info.file_name());
        let reason = format!("the blob's file {} is gone", disk.path(&name).display());
        let opened = self.links.host.blocking(move || disk.open_to_read(&name)).await;
        let is_gone = opened.is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound);
        is_gone.then_some(Outcome::Refused { reason, partly_delivered: false })
    }

    pub async fn refusal_if_damaged(&self) -> Option<Outcome> {
        if self.is_checked.replace(true) {
            return None;
        }
        let (info, disk) = (self.blob.info.clone(), self.links.host.disk());
        let checked =
            self.links.host.blocking(move || info.is_intact(disk.open_to_read(&info.file_name())?)).await;
        let reason = "its file is damaged: the checksum is not the one that it was sealed with".to_owned();
        // A file that cannot be opened is the delivery's to report.
        matches!(checked, Ok(false)).then_some(Outcome::Refused { reason, partly_delivered: false })
    }

    pub fn report(&self, report: Report) {
        match report {
            Report::Trouble(trouble) => {
                *self
                    .links
                    .metrics
                    .totals()
                    .target(&self.destination)
                    .retries
                    .entry(trouble.cause)
                    .or_default() += 1;
                self.links.backlog.report_trouble(&self.destination, Some(trouble));
            }
            Report::Posted | Report::Waiting => {
                self.leave_the_line();
                self.links.backlog.report_trouble(&self.destination, None);
            }
            // The oldest blob speaks for its table, or a backlog would fill the log.
            Report::Overdue(waited) => {
                let table = &self.links.backlog.get().tables[&self.destination];
                if table.is_oldest(&self.blob.info) {
                    tracing::warn!(
                        "{}: the cluster has given no verdict for {}, and {} rows wait. It may have a backlog: \
                         see its ingestion metrics and `.show ingestion failures`",
                        self.destination,
                        HumanDuration(waited),
                        table.rows
                    );
                }
            }
            Report::PossibleDuplicate => {
                let (table, blob) = (&self.destination, self.blob.info.id);
                tracing::warn!(
                    "{table}: the cluster gave no verdict on blob {blob}, which may not have reached it; it is \
                     sent again and may repeat"
                );
                self.links.metrics.totals().possible_duplicates += 1;
            }
            Report::Fallback(fallback) => {
                let mut totals = self.links.metrics.totals();
                let blobs = totals.fallbacks.entry(fallback.reason()).or_default();
                *blobs += 1;
                if blobs.is_power_of_two() {
                    tracing::warn!(
                        "{}: a blob is queued instead, as {} ({blobs} so far)",
                        self.destination,
                        fallback.reason()
                    );
                }
            }
        }
    }

    pub async fn wait(&self, duration: Duration) {
        let hurried = async {
            let mut is_hurried = self.is_hurried.clone();
            if *is_hurried.borrow_and_update() {
                tokio::time::sleep(HURRIED_WAIT).await;
            } else {
                _ = is_hurried.changed().await;
            }
        };
        // When one blob of a table in trouble gets through, the others need not sit out their back-off.
        let is_troubled = || self.links.backlog.get().tables[&self.destination].trouble.is_some();
        let recovered = async {
            if !is_troubled() {
                std::future::pending::<()>().await;
            }
            while is_troubled() {
                self.links.backlog.changed().await;
            }
            tokio::time::sleep(HURRIED_WAIT).await;
        };
        _ = tokio::time::timeout(duration, async {
            tokio::select! { biased; () = hurried => {}, () = recovered => {} }
        })
        .await;
    }
}
