//! `interval` and `cron`: a target that sends in runs, while its sealed blobs wait on disk in between.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::clock;
use crate::config::Schedule;
use crate::engine::messages::{ToRouter, Which};
use crate::engine::sealing::SealReason;
use crate::flow::{Mailbox, TargetId};

/// The wall clock is looked at this often, since it can be set.
const CLOCK_CHECK: Duration = Duration::from_secs(30);
const RUN_CHECK: Duration = Duration::from_millis(100);

/// Lets through the blobs that were opened before the latest run began.
#[derive(Default)]
pub struct Window {
    open_until: watch::Sender<Timestamp>,
    /// Blobs of the latest run that have not been posted.
    sending: Rc<Cell<usize>>,
    runs: RefCell<Option<(Schedule, JoinHandle<()>)>>,
}

/// Held by a blob of a run until it is posted.
pub struct Sending(Rc<Cell<usize>>);

impl Drop for Sending {
    fn drop(&mut self) {
        self.0.update(|blobs| blobs - 1);
    }
}

impl Window {
    /// With no schedule it is always open. One that it follows already keeps its rhythm.
    pub fn follow(
        self: &Rc<Self>,
        router: &Mailbox<ToRouter>,
        target: &Arc<TargetId>,
        schedule: Option<Schedule>,
    ) {
        let mut runs = self.runs.borrow_mut();
        if let Some((_, task)) = runs.take_if(|(present, _)| Some(&*present) != schedule.as_ref()) {
            task.abort();
        }
        match schedule {
            None => self.open_for_good(),
            Some(_) if runs.is_some() => {}
            Some(schedule) => {
                self.open_until.send_replace(Timestamp::MIN);
                let task = actix::spawn(self.clone().run(router.clone(), target.clone(), schedule.clone()));
                *runs = Some((schedule, task));
            }
        }
    }

    async fn run(self: Rc<Self>, router: Mailbox<ToRouter>, target: Arc<TargetId>, schedule: Schedule) {
        loop {
            if let Schedule::Cron(cron) = &schedule {
                let Ok(next) = cron.find_next_occurrence(&ZonedDateTime::now(), false) else { return };
                sleep_until(next.timestamp()).await;
            }
            self.open_until.send_modify(|until| *until = clock::now().max(*until));
            router.seal(Which::Target(target.clone()), SealReason::Schedule);
            if let Schedule::Interval(interval) = schedule {
                self.run_ended().await;
                tokio::time::sleep(interval).await;
            }
        }
    }

    pub fn is_scheduled(&self) -> bool {
        *self.open_until.borrow() < Timestamp::MAX
    }

    /// A collector that is stopping delivers what it can.
    pub fn open_for_good(&self) {
        self.open_until.send_replace(Timestamp::MAX);
    }

    pub async fn admit(&self, opened_at: Timestamp) -> Sending {
        _ = self.open_until.subscribe().wait_for(|until| opened_at <= *until).await;
        self.sending.update(|blobs| blobs + 1);
        Sending(self.sending.clone())
    }

    async fn run_ended(&self) {
        tokio::time::sleep(RUN_CHECK).await;
        while self.sending.get() > 0 {
            tokio::time::sleep(RUN_CHECK).await;
        }
    }
}

async fn sleep_until(time: Timestamp) {
    while let Ok(left) = Duration::try_from(time.duration_since(clock::now()))
        && !left.is_zero()
    {
        tokio::time::sleep(left.min(CLOCK_CHECK)).await;
    }
}
