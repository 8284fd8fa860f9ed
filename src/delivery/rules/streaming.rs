//! When a blob is streamed, streamed again, or queued instead.

use std::time::Duration;

use jiff::Timestamp;

use super::verdicts::unconfirmed;
use super::{Rules, State};
use crate::delivery::{Action, Fallback, Report, Stage, Step, Streaming, Trouble, TroubleKind};
use crate::kusto::{Failure, FailureCause, StreamCause, StreamFailure};
use crate::limits;

pub(super) const THROTTLED_RETRIES: u32 = 3;
/// How long a table's other blobs are queued at once, after one has given up on streaming.
pub(super) const THROTTLE_REST: Duration = Duration::from_secs(10);

impl<'a> Rules<'a> {
    pub(super) fn stream(&mut self, table_throttled_at: Option<Timestamp>, now: Timestamp) -> Step {
        let age = |since: Timestamp| Duration::try_from(now.duration_since(since)).ok();
        let fallback = self.stream_settings().fallback_age.and_then(|fallback_age| {
            if self.blob.raw_bytes > limits::SERVICE_STREAM_BYTES {
                Some(Fallback::TooLarge)
            } else if table_throttled_at.and_then(age).is_some_and(|age| age < THROTTLE_REST) {
                Some(Fallback::TableThrottled)
            } else {
                age(self.blob.opened_at).filter(|age| *age >= fallback_age).map(|_| Fallback::Backlog)
            }
        });
        if let Some(fallback) = fallback {
            return self.fall_back(fallback);
        }
        // Not even tried, since a request is held in memory and a blob from queued mode may be of any size.
        if self.blob.raw_bytes > limits::SERVICE_STREAM_BYTES {
            let reason = "the blob is too large to stream, and `fallback_to_queued` is false".to_owned();
            return self.after_failure(Failure { cause: FailureCause::Rejected, reason });
        }
        self.state = State::Streaming;
        Step::from(Action::Stream).recording(Stage::Streaming)
    }

    pub(super) fn after_stream_failure(&mut self, failure: StreamFailure) -> Step {
        let Streaming { retry, fallback_age } = self.stream_settings();
        let is_listed = failure.status.is_some_and(|status| retry.status_codes.contains(&status));
        self.times_throttled += u32::from(failure.cause == StreamCause::Throttled);
        let fallback = match failure.cause {
            StreamCause::Throttled if self.times_throttled > THROTTLED_RETRIES => Some(Fallback::Throttled),
            _ if is_listed => None,
            StreamCause::TooLarge => Some(Fallback::TooLarge),
            StreamCause::UpdatePolicy => Some(Fallback::UpdatePolicy),
            _ => None,
        };
        if let Some(fallback) = fallback.filter(|_| fallback_age.is_some()) {
            return self.fall_back(fallback).recording(Stage::Sealed);
        }
        let cause = match failure.cause {
            _ if is_listed => FailureCause::Transient,
            StreamCause::Throttled => FailureCause::Transient,
            StreamCause::TooLarge => FailureCause::Rejected,
            StreamCause::UpdatePolicy => FailureCause::Target,
            StreamCause::Other(cause) => cause,
        };
        let StreamFailure { reason, retry_after, is_in_doubt, .. } = failure;
        if cause != FailureCause::Transient {
            return self.after_failure(Failure { cause, reason });
        }
        if is_in_doubt && !retry.timeouts && !is_listed {
            return give_up_in_doubt(&reason);
        }
        let repeat = if is_in_doubt { self.possible_duplicate() } else { None };
        let trouble =
            Trouble { kind: TroubleKind::Transient, cause: "stream_failed", message: reason, retry_after };
        let step = self.send_again().reporting(repeat).reporting(Report::Trouble(trouble));
        Step { wait: self.backoff.after_stream(retry, retry_after), ..step }
    }

    /// The process ended during the request.
    pub(super) fn after_cut_off_stream(&mut self) -> Step {
        if self.streaming.is_some_and(|streaming| !streaming.retry.timeouts) {
            return give_up_in_doubt("adxflow stopped during the request");
        }
        self.send_again().reporting(self.possible_duplicate())
    }

    fn fall_back(&mut self, fallback: Fallback) -> Step {
        self.streaming = None;
        self.send().reporting(Report::Fallback(fallback))
    }

    fn stream_settings(&self) -> &'a Streaming {
        self.streaming.expect("only a blob that is to be streamed is checked or streamed")
    }
}

fn give_up_in_doubt(cause: &str) -> Step {
    unconfirmed(format!("{cause}; the rows may be stored, and `retry.timeouts` is false"))
}
