//! When a blob is sent, sent again, confirmed or given up: an event and the time in, a step out.

mod streaming;
#[cfg(test)]
mod tests;
mod verdicts;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::backoff::Backoff;
use super::{
    Action, Attempt, Attempts, Event, Outcome, Report, SealedBlob, Settings, Stage, Step, Streaming,
    TableUpkeep, Trouble,
};
use crate::kusto::{Error, ErrorKind, Failure, FailureCause, Role, Ticket};
use crate::limits;

/// A poll that is older than this says too little for a blob to be posted again.
const FRESH_POLL: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug)]
pub struct Rules<'a> {
    blob: &'a SealedBlob,
    settings: &'a Settings,
    /// Set for as long as the blob is to be streamed.
    streaming: Option<&'a Streaming>,
    state: State,
    /// Those that have no verdict yet, oldest first.
    attempts: Vec<Attempt>,
    /// The service surely has the message of one of them.
    is_queued: bool,
    /// They are all from before this start.
    is_resumed: bool,
    polled_at: Option<Timestamp>,
    /// To be posted, unless the poll in hand finds an earlier attempt stored.
    prepared: Option<Ticket>,
    /// The wait that was last reported as overdue.
    overdue: Duration,
    backoff: Backoff,
    times_throttled: u32,
    /// A blob is counted as a possible duplicate only once.
    may_repeat: bool,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Checking,
    Streaming,
    Preparing,
    Posting,
    Polling { is_troubled: bool },
}

impl<'a> Rules<'a> {
    /// Takes up a delivery at the stage last recorded.
    pub fn start(blob: &'a SealedBlob, stage: Stage, settings: &'a Settings) -> (Self, Step) {
        let mut rules = Self {
            blob,
            settings,
            streaming: settings.streaming.as_ref().filter(|_| blob.can_be_streamed()),
            state: State::Preparing,
            attempts: stage.attempts().cloned().collect(),
            is_queued: matches!(stage, Stage::Queued(_)),
            is_resumed: stage.attempts().next().is_some(),
            polled_at: None,
            prepared: None,
            overdue: Duration::ZERO,
            backoff: Backoff::new(blob.id),
            times_throttled: 0,
            may_repeat: false,
        };
        let step = match stage {
            Stage::Sealed => rules.send(),
            Stage::Streaming => rules.after_cut_off_stream(),
            Stage::Posting(_) | Stage::Queued(_) => rules.watch(false),
            Stage::Settled(outcome) => Action::Finish(outcome).into(),
        };
        (rules, step)
    }

    /// Panics on an event that cannot come of the last action.
    pub fn advance(&mut self, event: Event, now: Timestamp) -> Step {
        match (self.state, event) {
            (State::Checking, Event::Checked { table_throttled_at }) => self.stream(table_throttled_at, now),
            (State::Streaming, Event::Streamed(Ok(()))) => Action::Finish(Outcome::Confirmed).into(),
            (State::Streaming, Event::Streamed(Err(failure))) => self.after_stream_failure(failure),

            (State::Preparing, Event::Prepared(ticket)) => {
                // An outage can keep an upload waiting for hours, in which an earlier attempt may have been stored.
                let is_fresh = self.polled_at.is_some_and(|at| now.duration_since(at) < FRESH_POLL);
                if self.attempts.is_empty() || is_fresh {
                    return self.post(ticket, now);
                }
                self.prepared = Some(ticket);
                self.poll(false)
            }
            (State::Checking | State::Preparing, Event::Failed(trouble)) => {
                let step = self.send();
                self.after_trouble(trouble, step)
            }

            (State::Posting, Event::Posted) => {
                (self.latest().at, self.is_queued) = (now, true);
                self.watch(false).recording(self.stage()).reporting(Report::Posted)
            }
            (State::Posting, Event::Failed(trouble)) => {
                self.attempts.pop();
                let step = self.send_again();
                self.after_trouble(trouble, step)
            }
            (State::Posting, Event::InDoubt(trouble)) => {
                self.latest().at = now;
                match self.watch(true) {
                    step @ Step { action: Action::Poll(_), .. } => step.reporting(Report::Trouble(trouble)),
                    step => self.after_trouble(trouble, step),
                }
            }

            (State::Polling { .. }, Event::Failed(trouble)) => self.after_failed_poll(trouble, now),
            (State::Polling { is_troubled }, Event::Polled(statuses)) => {
                self.after_poll(statuses, is_troubled, now)
            }

            (state, event) => unreachable!("{event:?} while {state:?}"),
        }
    }

    fn post(&mut self, ticket: Ticket, now: Timestamp) -> Step {
        (self.state, self.is_resumed, self.overdue) = (State::Posting, false, Duration::ZERO);
        self.backoff.restart_polls();
        self.attempts.push(Attempt { ticket: ticket.clone(), at: now, is_presumed: false });
        self.attempts.drain(..self.attempts.len().saturating_sub(limits::WATCHED_ATTEMPTS));
        Step::from(Action::Post(ticket)).recording(self.stage())
    }

    fn latest(&mut self) -> &mut Attempt {
        self.attempts.last_mut().expect("a blob that is posted or polled has an attempt")
    }

    fn stage(&self) -> Stage {
        let Some((latest, earlier)) = self.attempts.split_last() else { return Stage::Sealed };
        let attempts = Attempts { latest: latest.clone(), earlier: earlier.to_vec() };
        if self.is_queued { Stage::Queued(attempts) } else { Stage::Posting(attempts) }
    }

    fn after_failure(&mut self, Failure { cause, reason }: Failure) -> Step {
        let SealedBlob { database, table, schema, upkeep, .. } = self.blob;
        let (error, was_resumed) = (|kind| Error::new(kind, &reason), std::mem::take(&mut self.is_resumed));
        let error = match cause {
            FailureCause::Rejected | FailureCause::PartlyStored => {
                let partly_delivered = cause == FailureCause::PartlyStored;
                return Action::Finish(Outcome::Refused { reason, partly_delivered }).into();
            }
            FailureCause::Transient | FailureCause::StaleResources => error(ErrorKind::Transient),
            // Someone may have put it right since.
            _ if was_resumed => error(ErrorKind::Transient),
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
        self.after_trouble(Trouble { cause: Trouble::INGESTION_FAILED, ..error.into() }, step)
    }

    /// A blob with open attempts stays queued, since the stage of a stream has no place for them.
    fn send(&mut self) -> Step {
        let action;
        (self.state, action) = match self.streaming {
            Some(_) if self.attempts.is_empty() => (State::Checking, Action::Check),
            _ => (State::Preparing, Action::Prepare),
        };
        action.into()
    }

    /// Recorded, so that a restart does not wait for a verdict that will not come.
    fn send_again(&mut self) -> Step {
        self.is_queued = false;
        self.send().recording(self.stage())
    }

    fn possible_duplicate(&mut self) -> Option<Report> {
        (!std::mem::replace(&mut self.may_repeat, true)).then_some(Report::PossibleDuplicate)
    }

    fn after_trouble(&mut self, trouble: Trouble, step: Step) -> Step {
        Step { wait: self.backoff.after_trouble(&trouble), ..step.reporting(Report::Trouble(trouble)) }
    }
}
