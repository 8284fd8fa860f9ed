//! A cluster that is late, loses messages and replies, and turns blobs down long after it has queued them.

use std::collections::BTreeMap;
use std::time::Duration;

use adxflow::config::ReportLevel;
use adxflow::delivery::{Event, Trouble, TroubleKind};
use adxflow::kusto::{Failure, FailureCause, Status, StreamCause, StreamFailure, Ticket};
use adxflow::queue::BlobId;
use jiff::Timestamp;
use uuid::Uuid;

use super::dice::Dice;
use super::model::Blob;

pub const RESEND_AFTER: Duration = Duration::from_secs(60);
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(150);

pub struct Cluster {
    dice: Dice,
    /// Messages ask that a blob be kept out if its table has its tag.
    pub uses_tags: bool,
    reports_to_queues: bool,
    tickets: u128,
    /// By ticket, with the time at which the signature expires.
    uploads: BTreeMap<Uuid, (Blob, Timestamp)>,
    /// Tickets, with the time at which each gets its turn.
    messages: Vec<(Uuid, Timestamp)>,
    verdicts: BTreeMap<Uuid, Status>,
    /// What the data of each blob is going to meet, on every attempt alike.
    flaws: BTreeMap<BlobId, Option<FailureCause>>,
    pub stored: Vec<Blob>,
}

impl Cluster {
    pub fn new(dice: Dice) -> Self {
        let (uses_tags, reports_to_queues) = (dice.one_in(4), dice.one_in(3));
        let (uploads, messages, verdicts, flaws, stored) = Default::default();
        Self { dice, uses_tags, reports_to_queues, tickets: 0, uploads, messages, verdicts, flaws, stored }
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
        self.uploads.insert(key, (blob, now + SIGNATURE_LIFETIME));
        let table = (!self.reports_to_queues).then(|| "status".to_owned());
        Event::Prepared(Ticket { key, level: ReportLevel::FailuresAndSuccesses, table })
    }

    pub fn post(&mut self, ticket: &Ticket, now: Timestamp) -> Event {
        if !self.dice.strikes(10, "message lost") {
            let delay = if self.dice.strikes(4, "slow ingestion") { 4 * RESEND_AFTER.as_secs() } else { 5 };
            let delay = Duration::from_secs(self.dice.below(delay as usize) as u64);
            self.messages.push((ticket.key, now + delay));
        }
        if self.dice.strikes(5, "reply lost") { Event::InDoubt(self.trouble()) } else { Event::Posted }
    }

    pub fn poll(&self, ticket: &Ticket, now: Timestamp) -> Event {
        let silence =
            if self.reports_to_queues { Status::Unreported { as_of: Some(now) } } else { Status::Pending };
        Event::Polled(self.verdicts.get(&ticket.key).cloned().unwrap_or(silence))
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
        if self.dice.strikes(8, "request lost") {
            return Event::Streamed(cut_off);
        }
        let answer = self.store(blob).or_else(|cause| failure(StreamCause::Other(cause), false));
        Event::Streamed(if self.dice.strikes(6, "reply lost") { cut_off } else { answer })
    }

    pub fn is_idle(&self) -> bool {
        self.messages.is_empty()
    }

    /// Gives a verdict on each message whose turn has come.
    pub fn ingest(&mut self, now: Timestamp) {
        let due: Vec<_> = self.messages.extract_if(.., |(_, due)| *due <= now).collect();
        for (key, time) in due {
            let (blob, expiry) = self.uploads[&key].clone();
            let failed = |cause| Status::Failed(Failure { cause, reason: String::new() });
            let is_tagged = self.uses_tags && self.stored.iter().any(|stored| stored.info.id == blob.info.id);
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
        let flaw = *self.flaws.entry(blob.info.id).or_insert_with(|| {
            let is_bad = self.dice.strikes(10, "bad data").then_some(Rejected);
            is_bad.or_else(|| self.dice.strikes(16, "update policy failed").then_some(PartlyStored))
        });
        self.stored.extend((flaw != Some(Rejected)).then_some(blob));
        flaw.map_or(Ok(()), Err)
    }
}
