//! The part of a blob's trip that one carrier makes. A blob in trouble changes to the carrier that a reload brings,
//! which may have the credentials that it lacks.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, watch};

use super::route::Carrier;
use super::trip::Trip;
use crate::delivery::{Hooks, Outcome, Report, Stage};
use crate::queue::Change;

pub struct Leg<'a> {
    trip: &'a Trip,
    carrier: Rc<Carrier>,
    stage: RefCell<Stage>,
    has_just_failed: Cell<bool>,
    /// No request is under way, so the delivery can be dropped without leaving the blob in doubt.
    is_backing_off: watch::Sender<bool>,
}

impl Leg<'_> {
    /// Ends with a verdict, or with the stage from which the next carrier is to go on.
    pub async fn travel(trip: &Trip, table: &str, stage: Stage) -> Result<Outcome, Stage> {
        let mut carriers = trip.route.carrier.subscribe();
        let leg = Leg {
            trip,
            carrier: carriers.borrow_and_update().clone(),
            stage: RefCell::new(stage.clone()),
            has_just_failed: Cell::new(false),
            is_backing_off: watch::Sender::new(false),
        };
        let parcel = trip.parcel(table, &leg.carrier.properties);
        let relieved = async {
            _ = carriers.changed().await;
            _ = leg.is_backing_off.subscribe().wait_for(|is_backing_off| *is_backing_off).await;
        };
        tokio::select! {
            biased;
            () = relieved => Err(leg.stage.take()),
            outcome = leg.carrier.courier.deliver(&parcel, stage, &leg) => Ok(outcome),
        }
    }
}

impl Hooks for Leg<'_> {
    type Slot = Option<OwnedSemaphorePermit>;

    async fn slot(&self) -> Self::Slot {
        // A blob that the cluster sent back goes to the end of its line.
        self.trip.take_turn().await;
        self.carrier.slots.clone().acquire_owned().await.ok()
    }

    async fn refusal_if_damaged(&self) -> Option<Outcome> {
        self.trip.refusal_if_damaged().await
    }

    async fn record(&self, stage: Stage) {
        let stored = serde_json::to_value(&stage).expect("plain data");
        self.trip.shared.record(Change::Stage(self.trip.blob.info.id, stored)).await;
        self.trip.reach(&stage);
        self.stage.replace(stage);
    }

    fn report(&self, report: Report) {
        self.has_just_failed.update(|has_failed| has_failed || matches!(report, Report::Trouble(_)));
        self.trip.report(report);
    }

    async fn wait(&self, duration: Duration) {
        self.is_backing_off.send_replace(self.has_just_failed.take());
        self.trip.wait(duration).await;
        self.is_backing_off.send_replace(false);
    }
}
