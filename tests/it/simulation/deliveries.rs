//! Carries out the delivery rules one step at a time, so that a crash can fall between any two.

use std::sync::Arc;

use adxflow::delivery::{Action, Event, Report, Rules, SealedBlob, Settings, Stage, Step};
use adxflow::kusto::Ticket;
use adxflow::queue::{BlobInfo, Change, QueuedBlob};
use jiff::Timestamp;

use super::cluster::RESEND_AFTER;
use super::model::Blob;
use super::world::World;

pub struct Delivery<'a> {
    info: Arc<BlobInfo>,
    rules: Rules<'a>,
    step: Step,
    resumes: Timestamp,
    /// Tickets that were read for the last time.
    closed: Vec<Ticket>,
    pub awaits_commit: bool,
    pub is_over: bool,
}

impl<'a> Delivery<'a> {
    pub fn start(
        world: &mut World,
        blob: &QueuedBlob,
        parcel: &'a SealedBlob,
        settings: &'a Settings,
    ) -> Self {
        let stage = Stage::of(blob);
        world.dice.mark_if(matches!(stage, Stage::Posting(_)), "restart while posting");
        world.dice.mark_if(stage.attempts().count() > 1, "restart with two attempts");
        if matches!(stage, Stage::Posting(_) | Stage::Streaming) {
            world.cluster.doubted.insert(blob.info.id);
        }
        world.dice.mark_if(stage == Stage::Streaming, "restart while streaming");
        world.dice.mark_if(matches!(stage, Stage::Settled(_)), "restart with a recorded verdict");
        let (rules, step) = Rules::start(parcel, stage, settings);
        let (info, resumes) = (blob.info.clone(), world.now);
        Self { info, rules, step, resumes, closed: Vec::new(), awaits_commit: false, is_over: false }
    }

    /// Returns what has to be committed before it goes on.
    pub fn advance(&mut self, world: &mut World) -> Option<Change> {
        if self.awaits_commit || world.now < self.resumes {
            return None;
        }
        let id = self.info.id;
        for report in self.step.reports.drain(..) {
            world.dice.mark_if(matches!(report, Report::Fallback(_)), "fallback");
            world
                .dice
                .mark_if(matches!(report, Report::Overdue(time) if time > 4 * RESEND_AFTER), "long overdue");
            if world.dice.mark_if(report == Report::PossibleDuplicate, "possible duplicate") {
                assert!(world.cluster.doubted.contains(&id), "blob {id} is resent with no post in doubt");
                world.model.reported.insert(id);
            }
        }
        if let Some(stage) = self.step.record.take() {
            self.awaits_commit = true;
            return Some(Change::Stage(id, serde_json::to_value(stage).unwrap()));
        }
        self.closed.drain(..).for_each(|ticket| world.cluster.close(&ticket));
        if !self.step.wait.is_zero() {
            self.resumes = world.now + std::mem::take(&mut self.step.wait);
            return None;
        }
        if let Action::Finish(outcome) = self.step.action.clone() {
            self.is_over = true;
            return Some(
                outcome.refusal(world.now).map_or(Change::Remove(id), |own| Change::Refuse(id, own)),
            );
        }
        let event = self.act(world);
        world.dice.trace(format_args!("blob {id}: {:?} gives {event:?}", self.step.action));
        let action = std::mem::replace(&mut self.step, self.rules.advance(event, world.now)).action;
        if let (Action::Poll(tickets), Some(stage)) = (action, &self.step.record) {
            self.closed = tickets.into_iter().filter(|ticket| !stage.awaits(ticket)).collect();
        }
        None
    }

    fn act(&self, World { cluster, disk, now, .. }: &mut World) -> Event {
        if let Some(refusal) = cluster.refusal().filter(|_| self.step.action != Action::Stream) {
            return refusal;
        }
        match &self.step.action {
            Action::Check => Event::Checked { table_throttled_at: None },
            Action::Stream => cluster.stream(Blob::read(disk, &self.info)),
            Action::Prepare => cluster.prepare(Blob::read(disk, &self.info), *now),
            Action::Post(ticket) => cluster.post(ticket, *now),
            Action::Poll(tickets) => {
                Event::Polled(tickets.iter().map(|own| cluster.read(own, *now)).collect())
            }
            Action::Finish(_) => unreachable!("it is no call"),
        }
    }
}
