//! A cluster that has backlogs, changes its status table, loses messages and replies, and turns blobs down long
//! after it has queued them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use adxflow::config::ReportLevel;
use adxflow::delivery::{Event, Trouble, TroubleKind};
use adxflow::kusto::{
    Error, ErrorKind, Failure, FailureCause, Status, StorageUrl, StreamCause, StreamFailure, Ticket,
};
use adxflow::plan::Catalog;
use adxflow::queue::BlobId;
use jiff::Timestamp;
use serde_json::json;
use uuid::Uuid;

use super::dice::Dice;
use super::model::{Blob, LATE_TABLE, TABLES};

pub const RESEND_AFTER: Duration = Duration::from_secs(3);
const BLOB_SIGNATURE_LIFETIME: Duration = Duration::from_secs(20);
/// A new status table is listed each day, with a signature for four.
const DAY_SECONDS: i64 = 10;
const TABLE_SIGNATURE_DAYS: i64 = 4;

pub struct Cluster {
    dice: Dice,
    /// Messages ask that a blob be kept out if its table has its tag.
    pub uses_tags: bool,
    reports_to_queues: bool,
    tickets: u128,
    /// By ticket, with the time at which the signature expires.
    uploads: BTreeMap<Uuid, (Blob, Timestamp)>,
    messages: Vec<Message>,
    verdicts: BTreeMap<Uuid, Status>,
    /// What the data of each blob is going to meet, on every attempt alike.
    flaws: BTreeMap<BlobId, Option<FailureCause>>,
    /// Blobs of which a post or a stream went unanswered, or whose answer a crash may have kept off the disk.
    pub doubted: BTreeSet<BlobId>,
    /// Blobs that were reported as possible duplicates.
    pub reported: BTreeSet<BlobId>,
    has_late_table: bool,
    pub stored: Vec<Blob>,
}

struct Message {
    ticket: Uuid,
    blob: BlobId,
    due: Timestamp,
}

fn status_table(now: Timestamp) -> StorageUrl {
    let day = now.as_second() / DAY_SECONDS;
    let expiry = Timestamp::from_second((day + TABLE_SIGNATURE_DAYS) * DAY_SECONDS).unwrap();
    StorageUrl::parse(&format!("https://storage.invalid/status{day}?se={expiry}&sig=a")).unwrap()
}

impl Cluster {
    pub fn new(dice: Dice) -> Self {
        let (uses_tags, reports_to_queues) = (dice.one_in(4), dice.one_in(3));
        let (uploads, messages, verdicts, flaws, doubted, reported, has_late_table, stored) =
            Default::default();
        Self {
            dice,
            uses_tags,
            reports_to_queues,
            tickets: 0,
            uploads,
            messages,
            verdicts,
            flaws,
            doubted,
            reported,
            has_late_table,
            stored,
        }
    }

    /// One table is made only after a while.
    pub fn tables(&mut self) -> Result<Catalog, Error> {
        if self.dice.strikes(3, "tables unknown") {
            return Err(Error::new(ErrorKind::Transient, "it is away"));
        }
        self.has_late_table = self.has_late_table || !self.dice.strikes(2, "table missing");
        let tables = TABLES.into_iter().filter(|table| *table != LATE_TABLE || self.has_late_table);
        Ok(tables.map(|table| (table.to_owned(), "n:long".parse().unwrap())).collect())
    }

    fn trouble(&self) -> Trouble {
        let kind = if self.dice.one_in(4) { TroubleKind::Held } else { TroubleKind::Transient };
        Trouble { kind, cause: "network", message: String::new(), retry_after: None }
    }

    /// A call that fails before it has any effect.
    pub fn refusal(&self) -> Option<Event> {
        self.dice.strikes(8, "call refused").then(|| Event::Failed(self.trouble()))
    }

    pub fn prepare(&mut self, blob: Blob, now: Timestamp) -> Event {
        self.tickets += 1;
        let key = Uuid::from_u128(self.tickets);
        self.uploads.insert(key, (blob, now + BLOB_SIGNATURE_LIFETIME));
        let table = (!self.reports_to_queues).then(|| status_table(now));
        Event::Prepared(Ticket { key, partition: None, level: ReportLevel::FailuresAndSuccesses, table })
    }

    pub fn post(&mut self, ticket: &Ticket, now: Timestamp) -> Event {
        let (blob, is_answered) = (self.uploads[&ticket.key].0.id, !self.dice.strikes(4, "reply lost"));
        // Only the end of its table's signature ends the wait for a message that is lost after its answer.
        let may_be_lost = !is_answered || ticket.table.is_some() && self.dice.one_in(16);
        if !(may_be_lost && self.dice.strikes(2, "message lost")) {
            let is_late = self.dice.strikes(4, "backlog");
            let delay = self.dice.below(if is_late { 10 * RESEND_AFTER.as_secs() as usize } else { 2 });
            let has_twin = self.messages.iter().any(|message| message.blob == blob);
            if self.dice.mark_if(has_twin && self.dice.one_in(2), "already in the batch") {
                self.verdicts.insert(ticket.key, Status::Duplicate);
            } else {
                let due = now + Duration::from_secs(delay as u64);
                self.messages.push(Message { ticket: ticket.key, blob, due });
            }
        }
        self.doubted.extend((!is_answered).then_some(blob));
        if is_answered { Event::Posted } else { Event::InDoubt(self.trouble()) }
    }

    /// A retired table opens only to the signature that the ticket has kept.
    pub fn read(&self, ticket: &Ticket, now: Timestamp) -> Status {
        let verdict = self.verdicts.get(&ticket.key).cloned();
        let Some(table) = &ticket.table else {
            return verdict.unwrap_or(Status::Unreported { as_of: Some(now) });
        };
        if table.address() != status_table(now).address() {
            if self.dice.mark_if(!table.is_signed_at(now), "status table expired") {
                return Status::Expired;
            }
            self.dice.mark_if(verdict == Some(Status::Succeeded), "success in a retired table");
        }
        verdict.unwrap_or(Status::Pending)
    }

    /// A status message is deleted, and a row is not.
    pub fn close(&mut self, ticket: &Ticket) {
        if self.reports_to_queues {
            self.verdicts.remove(&ticket.key);
        }
    }

    pub fn stream(&mut self, blob: Blob) -> Event {
        let failure = |cause, is_in_doubt| {
            Err(StreamFailure { cause, reason: String::new(), status: None, retry_after: None, is_in_doubt })
        };
        let cut_off = failure(StreamCause::Other(FailureCause::Transient), true);
        if self.dice.strikes(4, "throttled") {
            return Event::Streamed(failure(StreamCause::Throttled, false));
        }
        let id = blob.id;
        if !self.dice.strikes(8, "request lost") {
            let answer = self.store(blob).or_else(|cause| failure(StreamCause::Other(cause), false));
            if !self.dice.strikes(6, "reply lost") {
                return Event::Streamed(answer);
            }
        }
        self.doubted.insert(id);
        Event::Streamed(cut_off)
    }

    pub fn is_idle(&self) -> bool {
        self.messages.is_empty()
    }

    /// Gives a verdict on each message whose turn has come.
    pub fn ingest(&mut self, now: Timestamp) {
        let due: Vec<_> = self.messages.extract_if(.., |message| message.due <= now).collect();
        for Message { ticket: key, due: time, .. } in due {
            let (blob, expiry) = self.uploads[&key].clone();
            let failed = |cause| Status::Failed(Failure { cause, reason: String::new() });
            let is_tagged = self.uses_tags && self.stored.iter().any(|stored| stored.id == blob.id);
            let verdict = if self.dice.mark_if(expiry < time, "signature expired") {
                failed(FailureCause::StaleResources)
            } else if self.dice.mark_if(is_tagged, "tag kept a copy out") {
                Status::TagExists
            } else {
                self.store(blob).map_or_else(failed, |()| Status::Succeeded)
            };
            self.dice.mark_if(verdict == failed(FailureCause::Rejected), "late rejection");
            self.verdicts.insert(key, verdict);
        }
    }

    fn store(&mut self, blob: Blob) -> Result<(), FailureCause> {
        use FailureCause::{AccessDenied, MissingTable, PartlyStored, Rejected, Target, Transient};
        if self.dice.strikes(6, "ingestion failed") {
            return Err([Transient, MissingTable, AccessDenied, Target][self.dice.below(4)]);
        }
        if self.dice.strikes(8, "transactional policy failed") {
            let failure_status = if self.dice.one_in(2) { "Transient" } else { "Permanent" };
            let row =
                json!({"Status": "Failed", "ErrorCode": "UpdatePolicy_X", "FailureStatus": failure_status});
            let Status::Failed(failure) = Status::of_row(&row) else { panic!("{row} is a failure") };
            return Err(failure.cause);
        }
        let flaw = *self.flaws.entry(blob.id).or_insert_with(|| {
            let is_bad = self.dice.strikes(10, "bad data").then_some(Rejected);
            is_bad.or_else(|| self.dice.strikes(16, "partly stored").then_some(PartlyStored))
        });
        self.stored.extend((flaw != Some(Rejected)).then_some(blob));
        flaw.map_or(Ok(()), Err)
    }
}
