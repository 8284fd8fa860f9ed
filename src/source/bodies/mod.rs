//! The memory for requests that are being read, which all sources share. They never hold more than the budget and
//! one request.

mod ledger;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::ledger::{Ledger, Ticket};
use crate::flow::{Budget, Permit, Pressure};
use crate::limits;

pub struct Bodies {
    /// Follows the ledger, for the metrics.
    budget: Budget,
    ledger: Mutex<(Ledger, Permit)>,
    is_wanted: watch::Sender<bool>,
    next_number: AtomicU64,
}

impl Bodies {
    pub fn new(budget: Budget) -> Arc<Self> {
        let ledger = Mutex::new((Ledger::new(budget.bytes()), Permit::default()));
        Arc::new(Self { budget, ledger, is_wanted: watch::Sender::new(false), next_number: 0.into() })
    }

    fn update<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        let (ledger, permit) = &mut *self.ledger.lock().expect("a panic ends the process");
        let result = change(ledger);
        self.budget.resize(permit, ledger.held());
        let is_wanted = ledger.is_wanted();
        self.is_wanted.send_if_modified(|was| std::mem::replace(was, is_wanted) != is_wanted);
        result
    }

    fn number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }
}

/// One source's line for that memory.
pub struct Line {
    bodies: Arc<Bodies>,
    source: u64,
    stop: CancellationToken,
}

impl Line {
    /// No request waits past `stop`.
    pub fn new(bodies: &Arc<Bodies>, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self { bodies: bodies.clone(), source: bodies.number(), stop })
    }

    pub fn budget_bytes(&self) -> usize {
        self.bodies.budget.bytes()
    }

    /// Returns when the requests that hold memory have let go of it. The others wait until [`Line::resume`].
    pub async fn pause(&self) {
        _ = self.bodies.update(|ledger| ledger.pause(self.source)).await;
    }

    pub fn resume(&self) {
        self.bodies.update(|ledger| ledger.resume(self.source));
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.bodies.update(|ledger| ledger.forget(self.source));
    }
}

/// What one request holds, given back on drop. After a refusal it must be dropped.
pub struct Account {
    line: Arc<Line>,
    ticket: Ticket,
    held: usize,
    /// Set while the request is on a thread that may block.
    pub runtime: Option<Handle>,
}

impl Account {
    pub fn new(line: &Arc<Line>) -> Self {
        let ticket = Ticket { source: line.source, request: line.bodies.number() };
        Self { line: line.clone(), ticket, held: 0, runtime: None }
    }

    pub fn held(&self) -> usize {
        self.held
    }

    /// Waits in line until it holds at least `bytes` in all.
    pub async fn cover(&mut self, bytes: usize) -> Result<(), Pressure> {
        if bytes <= self.held {
            return Ok(());
        }
        let Line { bodies, stop, .. } = &*self.line;
        let mut answer = bodies.update(|ledger| ledger.ask(self.ticket, bytes - self.held));
        if answer.try_recv().is_err() {
            let _wait = bodies.budget.wait();
            tokio::select! {
                biased;
                _ = answer => {}
                () = stop.cancelled() => return Err(Pressure::Busy),
                () = async { sleep(limits::LINE_WAIT).await } => return Err(Pressure::Busy),
            }
        }
        self.held = bytes;
        Ok(())
    }

    /// The same for code that is not async. Without a `runtime` it gets only what it can have at once.
    pub fn cover_now(&mut self, bytes: usize) -> Result<(), Pressure> {
        match self.runtime.clone() {
            Some(runtime) => runtime.block_on(self.cover(bytes)),
            None => self.cover(bytes).now_or_never().unwrap_or(Err(Pressure::Busy)),
        }
    }

    /// Gives back all but `bytes`. It still counts as a holder.
    pub fn shrink(&mut self, bytes: usize) {
        if bytes < self.held {
            self.held = bytes;
            self.line.bodies.update(|ledger| ledger.shrink(self.ticket, bytes));
        }
    }

    pub fn release(&mut self) {
        self.held = 0;
        self.line.bodies.update(|ledger| ledger.release(self.ticket));
    }

    /// Returns when something waits for memory to be given back.
    pub async fn wanted(&self) {
        _ = self.line.bodies.is_wanted.subscribe().wait_for(|is_wanted| *is_wanted).await;
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.release();
    }
}
