//! When a blob is sent, sent again, confirmed or given up: an event and the time in, a step out.

mod streaming;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;

use super::backoff::Backoff;
use super::{Action, Event, Outcome, Parcel, Report, Settings, Stage, Step, Streaming, TableUpkeep, Trouble};
use crate::config::ReportLevel;
use crate::kusto::{Error, ErrorKind, Failure, FailureCause, Role, Status, Ticket};

#[derive(Debug)]
pub struct Rules<'a> {
    parcel: &'a Parcel,
    settings: &'a Settings,
    /// Set for as long as the blob is to be streamed.
    streaming: Option<&'a Streaming>,
    state: State,
    backoff: Backoff,
    times_throttled: u32,
    /// A blob is counted as a possible duplicate only once.
    may_repeat: bool,
}

#[derive(Clone, Debug)]
enum State {
    Checking,
    Streaming,
    Preparing,
    Posting(Ticket),
    Polling(Watch),
}

/// A message that awaits its verdict.
#[derive(Clone, Debug)]
struct Watch {
    ticket: Ticket,
    since: Timestamp,
    is_surely_queued: bool,
    is_troubled: bool,
}

impl<'a> Rules<'a> {
    /// Takes up a delivery at the stage last recorded.
    pub fn start(parcel: &'a Parcel, stage: Stage, settings: &'a Settings) -> (Self, Step) {
        let mut rules = Self {
            parcel,
            settings,
            streaming: settings.streaming.as_ref().filter(|_| parcel.can_be_streamed()),
            state: State::Preparing,
            backoff: Backoff::new(parcel.id),
            times_throttled: 0,
            may_repeat: false,
        };
        let step = match stage {
            Stage::Sealed => rules.send(),
            Stage::Streaming => rules.after_cut_off_stream(),
            Stage::Posting { ticket, at } => rules.watch(ticket, at, false, false),
            Stage::Queued { ticket, at } => rules.watch(ticket, at, true, false),
            Stage::Settled(outcome) => Action::Finish(outcome).into(),
        };
        (rules, step)
    }

    /// Panics on an event that cannot come of the last action.
    pub fn advance(&mut self, event: Event, now: Timestamp) -> Step {
        match (self.state.clone(), event) {
            (State::Checking, Event::Checked { table_throttled_at }) => self.stream(table_throttled_at, now),
            (State::Streaming, Event::Streamed(Ok(()))) => Action::Finish(Outcome::Confirmed).into(),
            (State::Streaming, Event::Streamed(Err(failure))) => self.after_stream_failure(failure),

            (State::Preparing, Event::Prepared(ticket)) => {
                self.state = State::Posting(ticket.clone());
                self.backoff.restart_polls();
                Step::from(Action::Post(ticket.clone())).recording(Stage::Posting { ticket, at: now })
            }
            (State::Checking | State::Preparing, Event::Failed(trouble)) => {
                let step = self.send();
                self.after_trouble(trouble, step)
            }

            (State::Posting(ticket), Event::Posted) => {
                let stage = Stage::Queued { ticket: ticket.clone(), at: now };
                self.watch(ticket, now, true, false).recording(stage).reporting(Report::Posted)
            }
            (State::Posting(_), Event::Failed(trouble)) => {
                let step = self.send_again();
                self.after_trouble(trouble, step)
            }
            (State::Posting(ticket), Event::InDoubt(trouble)) => match self.watch(ticket, now, false, true) {
                step @ Step { action: Action::Poll(_), .. } => step.reporting(Report::Trouble(trouble)),
                step => self.after_trouble(trouble, step),
            },

            // A report that cannot be read may be of a success, so no time limit runs out here.
            (State::Polling(watch), Event::Failed(trouble)) => {
                let step = self.poll(Watch { is_troubled: true, ..watch });
                self.after_trouble(trouble, step)
            }
            (State::Polling(watch), Event::Polled(status)) => self.after_poll(watch, status, now),

            (state, event) => unreachable!("{event:?} while {state:?}"),
        }
    }

    fn watch(&mut self, ticket: Ticket, since: Timestamp, is_surely_queued: bool, is_troubled: bool) -> Step {
        let watch = Watch { ticket, since, is_surely_queued, is_troubled };
        if watch.ticket.level == ReportLevel::None { self.stop_watching(&watch) } else { self.poll(watch) }
    }

    fn after_poll(&mut self, watch: Watch, status: Status, now: Timestamp) -> Step {
        let is_in_queues = watch.ticket.table.is_none();
        let ingestion = &self.settings.ingestion;
        let has_own_condition = !ingestion.ingest_if_not_exists.is_empty();
        let step = match status {
            Status::Pending | Status::Missing => return self.without_verdict(watch, Some(now), now),
            Status::Unreported { as_of } => return self.without_verdict(watch, as_of, now),
            Status::TagExists | Status::Skipped(_) if has_own_condition => {
                Action::Finish(Outcome::Skipped).into()
            }
            Status::Succeeded | Status::TagExists => Action::Finish(Outcome::Confirmed).into(),
            // No blob is empty, so only its tag can have kept it out.
            Status::Skipped(_) if ingestion.exactly_once => Action::Finish(Outcome::Confirmed).into(),
            Status::Skipped(reason) => self.after_failure(Failure { cause: FailureCause::Rejected, reason }),
            Status::Failed(failure) => self.after_failure(failure),
        };
        match step.action.clone() {
            Action::Finish(outcome) if is_in_queues => step.recording(Stage::Settled(outcome)),
            _ => step,
        }
    }

    /// `as_of` is when there was last known to be none.
    fn without_verdict(&mut self, watch: Watch, as_of: Option<Timestamp>, now: Timestamp) -> Step {
        let is_silence_usual = watch.ticket.level == ReportLevel::FailuresOnly;
        let patience = if is_silence_usual { self.settings.failure_wait } else { self.settings.resend_after };
        // A clock that was set back must not stretch the wait by as much.
        let since = watch.since.min(now);
        let waited = |until: Timestamp| Duration::try_from(until.duration_since(since)).ok();
        if as_of.and_then(waited).is_some_and(|waited| waited >= patience) {
            return self.stop_watching(&watch);
        }
        let left = patience.saturating_sub(waited(now).unwrap_or_default());
        let wait = self.backoff.after_poll().min(if left.is_zero() { Duration::MAX } else { left });
        let report = watch.is_troubled.then_some(Report::Waiting);
        Step { wait, ..self.poll(Watch { since, is_troubled: false, ..watch }).reporting(report) }
    }

    /// No verdict is going to come.
    fn stop_watching(&mut self, watch: &Watch) -> Step {
        if watch.is_surely_queued && watch.ticket.level != ReportLevel::FailuresAndSuccesses {
            return Action::Finish(Outcome::Unconfirmed).into();
        }
        let report = if self.settings.ingestion.exactly_once { None } else { self.possible_duplicate() };
        self.send_again().reporting(report)
    }

    fn after_failure(&mut self, Failure { cause, reason }: Failure) -> Step {
        let Parcel { database, table, schema, upkeep, .. } = self.parcel;
        let error = |kind| Error::new(kind, &reason);
        let error = match cause {
            FailureCause::Rejected | FailureCause::PartlyStored => {
                let partly_delivered = cause == FailureCause::PartlyStored;
                return Action::Finish(Outcome::Refused { reason, partly_delivered }).into();
            }
            FailureCause::Transient | FailureCause::StaleResources => error(ErrorKind::Transient),
            FailureCause::MissingTable => match schema {
                // The next attempt creates it.
                Some(_) if *upkeep == TableUpkeep::Create => error(ErrorKind::Transient),
                Some(schema) => error(ErrorKind::NotFound).with_fix(schema.create_merge_command(table)),
                None => error(ErrorKind::NotFound),
            },
            FailureCause::AccessDenied => error(ErrorKind::AccessDenied).with_grant(Role::Ingestor, database),
            FailureCause::Target => error(ErrorKind::Permanent),
        };
        let step = self.send_again();
        self.after_trouble(Trouble { cause: "ingestion_failed", ..error.into() }, step)
    }

    fn poll(&mut self, watch: Watch) -> Step {
        let action = Action::Poll(watch.ticket.clone());
        self.state = State::Polling(watch);
        action.into()
    }

    fn send(&mut self) -> Step {
        let action;
        (self.state, action) = match self.streaming {
            Some(_) => (State::Checking, Action::Check),
            None => (State::Preparing, Action::Prepare),
        };
        action.into()
    }

    /// Recorded, so that a restart does not wait for a verdict that will not come.
    fn send_again(&mut self) -> Step {
        self.send().recording(Stage::Sealed)
    }

    fn possible_duplicate(&mut self) -> Option<Report> {
        (!std::mem::replace(&mut self.may_repeat, true)).then_some(Report::PossibleDuplicate)
    }

    fn after_trouble(&mut self, trouble: Trouble, step: Step) -> Step {
        Step { wait: self.backoff.after_trouble(&trouble), ..step.reporting(Report::Trouble(trouble)) }
    }
}
