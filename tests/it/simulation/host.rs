//! The machine under one process. Its work takes a random while, and it can die at any of it.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use adxflow::engine::{Host, Work, WorkerJob};
use adxflow::flow::Buffers;
use adxflow::queue::Disk;
use adxflow::rows::Worker;
use async_trait::async_trait;
use tokio::sync::Notify;

use super::dice::Dice;
use super::disk::FakeDisk;

pub struct FakeHost {
    dice: Dice,
    disk: FakeDisk,
    worker: RefCell<Worker>,
    died: Notify,
}

impl FakeHost {
    pub fn new(dice: Dice, disk: FakeDisk) -> Self {
        Self { dice, disk, worker: RefCell::default(), died: Notify::new() }
    }

    /// The delays decide the order in which the actors get on.
    pub async fn take_a_while(&self) {
        let most = if self.dice.one_in(8) { 1500 } else { 30 };
        tokio::time::sleep(Duration::from_millis(self.dice.below(most) as u64)).await;
        if self.dice.strikes(80, "crash") {
            self.died.notify_one();
            std::future::pending::<()>().await;
        }
    }

    pub async fn death(&self) {
        self.died.notified().await;
    }
}

#[async_trait(?Send)]
impl Host for FakeHost {
    fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(self.disk.clone())
    }

    fn buffers(&self) -> Buffers {
        Buffers::default()
    }

    async fn run_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.take_a_while().await;
        job();
        self.take_a_while().await;
    }

    async fn run_on_worker(&self, _: Work, job: WorkerJob) {
        self.take_a_while().await;
        job(&mut self.worker.borrow_mut());
    }

    fn stop_for(&self, error: io::Error) {
        self.dice.trace(format_args!("the disk fails: {error}"));
        self.died.notify_one();
    }
}
