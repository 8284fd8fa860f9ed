//! What the reports on a blob's attempts mean, and how long they are waited for.
//!
//! A cluster that is short of capacity holds a blob for days, and sending it again would only store it twice. So
//! silence is a reason to resend only while no post of the blob is known to have arrived.

use std::time::Duration;

use jiff::Timestamp;

use super::{Rules, State};
use crate::config::ReportLevel;
use crate::delivery::{Action, Outcome, Report, Stage, Step, Trouble};
use crate::kusto::{Failure, FailureCause, Status};
use crate::limits;

/// Three times the service's default batching. A shorter `resend_after` says that verdicts come sooner.
const OVERDUE_AFTER: Duration = Duration::from_secs(15 * 60);
/// A backlog can hold thousands of blobs, so each is polled this seldom once it has waited for an hour.
pub(super) const SLOWEST_POLL: Duration = Duration::from_secs(60);

impl Rules<'_> {
    pub(super) fn watch(&mut self, is_troubled: bool) -> Step {
        let level = self.latest().ticket.level;
        match level {
            ReportLevel::None if self.is_queued => Action::Finish(Outcome::Unreported).into(),
            ReportLevel::None => {
                self.attempts.pop();
                self.resend_in_doubt()
            }
            _ => self.poll(is_troubled),
        }
    }

    /// A report that cannot be read may be of a success, so this is never a reason to resend.
    pub(super) fn after_failed_poll(&mut self, trouble: Trouble, now: Timestamp) -> Step {
        self.prepared = None;
        if self.waited(now) >= limits::SERVICE_BACKLOG_TIME {
            return unconfirmed(format!("its status cannot be read after 7 days: {}", trouble.message));
        }
        let step = self.poll(true);
        self.after_trouble(trouble, step)
    }

    pub(super) fn after_poll(&mut self, statuses: Vec<Status>, was_troubled: bool, now: Timestamp) -> Step {
        // A status message is deleted once it has been read, so what it said must be stored.
        let has_messages = self.attempts.iter().any(|attempt| attempt.ticket.table.is_none());
        self.polled_at = Some(now);
        let step = match (statuses.iter().find_map(|status| self.stored(status)), self.prepared.take()) {
            (Some(outcome), _) => Action::Finish(outcome).into(),
            (None, Some(ticket)) => self.post(ticket, now),
            (None, None) => self.after_nothing_stored(statuses, was_troubled, now),
        };
        match step.action.clone() {
            Action::Finish(outcome) if has_messages && outcome != Outcome::Unreported => {
                step.recording(Stage::Settled(outcome))
            }
            _ => step,
        }
    }

    /// The outcome, if the report says that the table has all of the blob or some of it.
    fn stored(&self, status: &Status) -> Option<Outcome> {
        let ingestion = &self.settings.ingestion;
        match status {
            Status::TagExists | Status::Skipped(_) if !ingestion.ingest_if_not_exists.is_empty() => {
                Some(Outcome::Skipped)
            }
            Status::Succeeded | Status::TagExists => Some(Outcome::Confirmed),
            // No blob is empty, so only its tag can have kept it out.
            Status::Skipped(_) if ingestion.exactly_once => Some(Outcome::Confirmed),
            Status::Failed(Failure { cause: FailureCause::PartlyStored, reason }) => {
                Some(Outcome::Refused { reason: reason.clone(), partly_delivered: true })
            }
            _ => None,
        }
    }

    fn after_nothing_stored(
        &mut self,
        mut statuses: Vec<Status>,
        was_troubled: bool,
        now: Timestamp,
    ) -> Step {
        let before = self.stage();
        self.is_queued |= statuses.contains(&Status::Duplicate);
        // The service uses another attempt's copy, so that attempt's report is the one that counts.
        let is_duplicate = |status: &Status| *status == Status::Duplicate;
        let latest = statuses.iter().rposition(|status| !is_duplicate(status)).unwrap_or(statuses.len() - 1);
        self.attempts.truncate(latest + 1);
        self.latest().is_presumed |= latest > 0 && latest + 1 < statuses.len();
        // The copy that the service had may be the one that has failed, so no post is known to have arrived.
        if self.latest().is_presumed && statuses[..latest].iter().any(|own| matches!(own, Status::Failed(_)))
        {
            (self.is_queued, self.latest().is_presumed) = (false, false);
        }
        let status = statuses.swap_remove(latest);
        let mut is_open = statuses[..latest].iter().map(|status| {
            matches!(status, Status::Pending | Status::Missing | Status::Expired | Status::Unreported { .. })
        });
        self.attempts.retain(|_| is_open.next().unwrap_or(true));

        let failure = match status {
            Status::Failed(failure) => failure,
            Status::Skipped(reason) => Failure { cause: FailureCause::Rejected, reason },
            Status::Expired => {
                return unconfirmed("its status table was retired, and can no longer be read".into());
            }
            silence => {
                let as_of = if let Status::Unreported { as_of } = silence { as_of } else { Some(now) };
                let changed = Some(self.stage()).filter(|stage| *stage != before);
                let step = self.without_verdict(as_of, was_troubled, now);
                return Step { record: step.record.or(changed), ..step };
            }
        };
        self.attempts.pop();
        self.after_failure(failure)
    }

    /// `as_of` is when there was last known to be none.
    fn without_verdict(&mut self, as_of: Option<Timestamp>, was_troubled: bool, now: Timestamp) -> Step {
        // A clock that was set back must not stretch the wait by as much.
        self.latest().at = self.latest().at.min(now);
        let is_silence_usual = self.latest().ticket.level == ReportLevel::FailuresOnly;
        let patience = match (is_silence_usual, self.is_queued) {
            (true, _) => self.settings.failure_wait,
            (false, true) => limits::SERVICE_BACKLOG_TIME,
            (false, false) => self.settings.resend_after,
        };
        if as_of.is_some_and(|as_of| as_of >= self.latest().at && self.waited(as_of) >= patience) {
            return match (is_silence_usual, self.is_queued) {
                (_, false) => self.resend_in_doubt(),
                (true, true) => Action::Finish(Outcome::Unreported).into(),
                (false, true) => unconfirmed("the cluster gave no verdict in 7 days".into()),
            };
        }
        let waited = self.waited(now);
        let left = patience.checked_sub(waited).filter(|left| !left.is_zero()).unwrap_or(Duration::MAX);
        let wait = self.backoff.after_poll().max(SLOWEST_POLL.min(waited / 60)).min(left);
        let overdue = if is_silence_usual { None } else { self.overdue(waited) };
        Step {
            wait,
            ..self.poll(false).reporting(was_troubled.then_some(Report::Waiting)).reporting(overdue)
        }
    }

    fn overdue(&mut self, waited: Duration) -> Option<Report> {
        let first = self.settings.resend_after.clamp(Duration::from_secs(1), OVERDUE_AFTER);
        (waited >= first.max(2 * self.overdue)).then(|| {
            self.overdue = waited;
            Report::Overdue(waited)
        })
    }

    fn waited(&mut self, until: Timestamp) -> Duration {
        until.duration_since(self.latest().at).try_into().unwrap_or_default()
    }

    /// The attempts in doubt stay open, since their messages may only be late.
    fn resend_in_doubt(&mut self) -> Step {
        let report = if self.settings.ingestion.exactly_once { None } else { self.possible_duplicate() };
        self.send_again().reporting(report)
    }

    pub(super) fn poll(&mut self, is_troubled: bool) -> Step {
        self.state = State::Polling { is_troubled };
        Action::Poll(self.attempts.iter().map(|attempt| attempt.ticket.clone()).collect()).into()
    }
}

pub(super) fn unconfirmed(reason: String) -> Step {
    Action::Finish(Outcome::Unconfirmed { reason }).into()
}
