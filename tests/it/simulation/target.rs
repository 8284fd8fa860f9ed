//! The simulated cluster as a target. The real driver and rules deliver to it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use adxflow::clock;
use adxflow::delivery::{
    self, Action, Event, Hooks, Outcome, Report, SealedBlob, Settings, Stage, Transport,
};
use adxflow::engine::Host;
use adxflow::kusto::{Client, Ticket};
use adxflow::plan::TargetPlan;
use adxflow::target::{Checklist, Discovery, Target};
use async_trait::async_trait;

use super::cluster::{Cluster, RESEND_AFTER};
use super::dice::Dice;
use super::host::FakeHost;
use super::model::Blob;

pub struct FakeTarget {
    pub dice: Dice,
    pub host: Rc<FakeHost>,
    pub cluster: Rc<RefCell<Cluster>>,
    pub settings: Settings,
}

#[async_trait(?Send)]
impl Target for FakeTarget {
    async fn learn_tables(&self, _: &TargetPlan) -> Discovery {
        self.host.take_a_while().await;
        self.cluster.borrow_mut().tables().into()
    }

    async fn deliver(&self, blob: &SealedBlob, stage: Stage, hooks: &dyn Hooks) -> Outcome {
        self.dice.mark_if(matches!(stage, Stage::Posting(_)), "restart while posting");
        self.dice.mark_if(stage.attempts().count() > 1, "restart with two attempts");
        self.dice.mark_if(stage == Stage::Streaming, "restart while streaming");
        self.dice.mark_if(matches!(stage, Stage::Settled(_)), "restart with a recorded verdict");
        if matches!(stage, Stage::Posting(_) | Stage::Streaming) {
            self.cluster.borrow_mut().doubted.insert(blob.id);
        }
        let calls = &mut Calls { target: self, blob };
        delivery::drive(blob, stage, &self.settings, calls, hooks).await.unwrap()
    }

    async fn check(&self, _: &TargetPlan, _: &mut Checklist) -> bool {
        unreachable!("a run checks nothing")
    }

    fn client(&self) -> Result<&Client, &'static str> {
        Err("it is simulated")
    }
}

struct Calls<'a> {
    target: &'a FakeTarget,
    blob: &'a SealedBlob,
}

impl Calls<'_> {
    fn answer(&self, action: &Action) -> Event {
        let (mut cluster, now) = (self.target.cluster.borrow_mut(), clock::now());
        cluster.ingest(now);
        if let Some(refusal) = cluster.refusal().filter(|_| *action != Action::Stream) {
            return refusal;
        }
        let read = || Blob::read(&*self.target.host.disk(), self.blob);
        match action {
            Action::Check => Event::Checked { table_throttled_at: None },
            Action::Stream => cluster.stream(read()),
            Action::Prepare => cluster.prepare(read(), now),
            Action::Post(ticket) => cluster.post(ticket, now),
            Action::Poll(tickets) => {
                Event::Polled(tickets.iter().map(|own| cluster.read(own, now)).collect())
            }
            Action::Finish(_) => unreachable!("it is no call"),
        }
    }
}

impl Transport for Calls<'_> {
    async fn call(&mut self, action: &Action) -> Option<Event> {
        // Polls are many, and would use up the crashes.
        if matches!(action, Action::Poll(_)) {
            tokio::time::sleep(Duration::from_millis(300)).await;
        } else {
            self.target.host.take_a_while().await;
        }
        let event = self.answer(action);
        self.target.dice.trace(format_args!("blob {}: {action:?} gives {event:?}", self.blob.id));
        Some(event)
    }

    async fn close(&mut self, ticket: &Ticket) {
        self.target.cluster.borrow_mut().close(ticket);
    }

    fn note(&mut self, report: &Report) {
        let (dice, id) = (&self.target.dice, self.blob.id);
        dice.mark_if(matches!(report, Report::Fallback(_)), "fallback");
        dice.mark_if(matches!(report, Report::Overdue(time) if *time > 4 * RESEND_AFTER), "long overdue");
        if dice.mark_if(*report == Report::PossibleDuplicate, "possible duplicate") {
            let cluster = &mut *self.target.cluster.borrow_mut();
            assert!(cluster.doubted.contains(&id), "blob {id} is resent with no post in doubt");
            cluster.reported.insert(id);
        }
    }
}
