//! Carries out the delivery rules, for the collector, the loader and the simulation alike.
//!
//! A delivery may be dropped at any point and taken up again from the stage last recorded.

use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::OwnedSemaphorePermit;

use super::backoff::Backoff;
use super::{Action, Event, Outcome, Report, Rules, SealedBlob, Settings, Stage, Trouble};
use crate::clock;
use crate::kusto::Ticket;

/// What a delivery needs from the owner of its blob.
#[async_trait(?Send)]
pub trait Hooks {
    /// Waits for the right to send. It is held while uploading, posting and streaming, never while polling or waiting.
    async fn slot(&self) -> Option<OwnedSemaphorePermit> {
        None
    }

    /// No retry brings back a file that is gone, and a cluster could read a damaged one as other values.
    async fn refusal_if_unreadable(&self) -> Option<Outcome> {
        None
    }

    /// Returns once the stage is durable.
    async fn record(&self, stage: Stage);

    fn report(&self, report: Report);

    /// Sleeps, and may wake early. No rule depends on the whole time having passed.
    async fn wait(&self, duration: Duration);
}

/// The calls to the service.
pub trait Transport {
    /// `None` leaves the delivery unfinished, at the stage last recorded.
    fn call(&mut self, action: &Action) -> impl Future<Output = Option<Event>>;

    /// What the ticket's report said is durable now.
    fn close(&mut self, _: &Ticket) -> impl Future<Output = ()> {
        async {}
    }

    fn note(&mut self, _: &Report) {}
}

/// Keeps trying until there is a verdict, or until the transport leaves off.
pub async fn drive(
    blob: &SealedBlob,
    stage: Stage,
    settings: &Settings,
    transport: &mut impl Transport,
    hooks: &dyn Hooks,
) -> Option<Outcome> {
    let (mut rules, mut step) = Rules::start(blob, stage, settings);
    let (mut slot, mut polled) = (None, Vec::<Ticket>::new());
    loop {
        if !matches!(step.action, Action::Post(_) | Action::Stream) {
            drop(slot.take());
        }
        for report in step.reports {
            transport.note(&report);
            hooks.report(report);
        }
        if let Some(stage) = step.record {
            polled.retain(|ticket| !stage.awaits(ticket));
            hooks.record(stage).await;
            for ticket in polled.drain(..) {
                transport.close(&ticket).await;
            }
        }
        if !step.wait.is_zero() {
            hooks.wait(step.wait).await;
        }
        match &step.action {
            Action::Finish(outcome) => return Some(outcome.clone()),
            Action::Check | Action::Prepare => {
                slot = hooks.slot().await;
                if let Some(refusal) = hooks.refusal_if_unreadable().await {
                    return Some(refusal);
                }
            }
            Action::Poll(tickets) => polled.clone_from(tickets),
            Action::Post(_) | Action::Stream => {}
        }
        let event = transport.call(&step.action).await?;
        step = rules.advance(event, clock::now());
    }
}

/// For a target whose answer is the verdict and that takes a repeat for what it is, so that no stage needs recording.
pub async fn send_until_answered(
    blob: &SealedBlob,
    hooks: &dyn Hooks,
    mut send: impl AsyncFnMut() -> Result<Outcome, Trouble>,
) -> Outcome {
    let mut backoff = Backoff::new(blob.id);
    loop {
        let slot = hooks.slot().await;
        let trouble = match send().await {
            Ok(outcome) => return outcome,
            Err(trouble) => trouble,
        };
        drop(slot);
        if let Some(refusal) = hooks.refusal_if_unreadable().await {
            return refusal;
        }
        let wait = backoff.after_trouble(&trouble);
        hooks.report(Report::Trouble(trouble));
        hooks.wait(wait).await;
    }
}
