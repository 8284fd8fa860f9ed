//! The one way to reach an actor. An actix mailbox does not bound memory, so data pays for its bytes first.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use actix::{Message, Recipient};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// Semaphores count in `u32`, so permits stand for this many bytes.
const UNIT_BYTES: usize = 1024;

/// The bytes that one stage may hold.
#[derive(Clone)]
pub struct Budget {
    semaphore: Arc<Semaphore>,
    units: usize,
    waits: Arc<Mutex<Waits>>,
}

#[derive(Default)]
struct Waits {
    senders: usize,
    /// Since when there has been a sender waiting.
    since: Option<Instant>,
    before: Duration,
}

/// Counts a sender as waiting until it gets its permit or gives up.
pub struct Wait<'a>(&'a Budget);

impl<'a> Wait<'a> {
    fn begin(budget: &'a Budget) -> Self {
        let mut waits = budget.waits();
        waits.senders += 1;
        waits.since.get_or_insert_with(Instant::now);
        Self(budget)
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let mut waits = self.0.waits();
        waits.senders -= 1;
        if waits.senders == 0 {
            let waited = waits.since.take().map(|since| since.elapsed());
            waits.before += waited.unwrap_or_default();
        }
    }
}

/// How full a stage is, and has been.
#[derive(Clone, Copy)]
pub struct Load {
    pub bytes: u64,
    pub limit: u64,
    /// The time for which at least one sender has waited.
    pub blocked: Duration,
}

/// A share of a budget, given back on drop.
#[derive(Default)]
pub struct Permit(Option<OwnedSemaphorePermit>);

impl Budget {
    pub fn new(bytes: usize) -> Self {
        let units = (bytes / UNIT_BYTES).clamp(1, u32::MAX as usize);
        Self { semaphore: Arc::new(Semaphore::new(units)), units, waits: Arc::default() }
    }

    fn waits(&self) -> MutexGuard<'_, Waits> {
        self.waits.lock().expect("a panic ends the process")
    }

    pub fn load(&self) -> Load {
        let waits = self.waits();
        Load {
            bytes: ((self.units - self.semaphore.available_permits()) * UNIT_BYTES) as u64,
            limit: self.bytes() as u64,
            blocked: waits.before + waits.since.map(|since| since.elapsed()).unwrap_or_default(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.units * UNIT_BYTES
    }

    /// Waits its turn. More than the whole budget takes the whole budget.
    pub async fn take(&self, bytes: usize) -> Permit {
        let mut permit = Permit::default();
        self.grow(&mut permit, bytes).await;
        permit
    }

    pub fn try_take(&self, bytes: usize) -> Option<Permit> {
        let units = u32::try_from(bytes.div_ceil(UNIT_BYTES)).ok()?;
        self.semaphore.clone().try_acquire_many_owned(units).ok().map(|permit| Permit(Some(permit)))
    }

    /// For a budget that has one permit, whose holder keeps the line: makes it cover just `bytes`.
    pub fn resize(&self, permit: &mut Permit, bytes: usize) {
        *permit = Permit::default();
        *permit = self.try_take(bytes.min(self.bytes())).unwrap_or_default();
    }

    /// For such a holder, while it keeps a sender waiting.
    pub fn wait(&self) -> Wait<'_> {
        Wait::begin(self)
    }

    /// Raises a permit of this budget to cover `bytes` in all.
    pub async fn grow(&self, permit: &mut Permit, bytes: usize) {
        let held = permit.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let missing = bytes.div_ceil(UNIT_BYTES).clamp(1, self.units).saturating_sub(held);
        if missing == 0 {
            return;
        }
        let _wait = (self.semaphore.available_permits() < missing).then(|| Wait::begin(self));
        let more = self.semaphore.clone().acquire_many_owned(missing as u32).await.expect("never closed");
        match &mut permit.0 {
            Some(held) => held.merge(more),
            None => permit.0 = Some(more),
        }
    }
}

/// A message with the permit that it paid for. The receiver keeps the permit for as long as it keeps the data.
pub struct Post<M> {
    pub message: M,
    pub permit: Permit,
}

impl<M> Message for Post<M> {
    type Result = ();
}

pub struct Mailbox<M: Send> {
    recipient: Recipient<Post<M>>,
    budget: Budget,
}

impl<M: Send> Clone for Mailbox<M> {
    fn clone(&self) -> Self {
        Self { recipient: self.recipient.clone(), budget: self.budget.clone() }
    }
}

impl<M: Send> Mailbox<M> {
    pub fn new(recipient: Recipient<Post<M>>, budget: Budget) -> Self {
        Self { recipient, budget }
    }

    /// Sends data, once the stage has room for it.
    pub async fn send(&self, message: M, bytes: usize) {
        self.send_with(message, self.room(bytes).await);
    }

    pub fn budget(&self) -> Budget {
        self.budget.clone()
    }

    pub async fn room(&self, bytes: usize) -> Permit {
        self.budget.take(bytes).await
    }

    /// Sends a completion or a control message. These never wait, so that no two stages can wait on each other.
    pub fn notify(&self, message: M) {
        self.send_with(message, Permit::default());
    }

    /// Sends a control message at once, and returns its answer.
    pub fn ask<T, F: FnOnce(oneshot::Sender<T>) -> M>(
        &self,
        message: F,
    ) -> impl Future<Output = T> + use<M, T, F> {
        let (sender, answer) = oneshot::channel();
        self.notify(message(sender));
        async {
            match answer.await {
                Ok(answer) => answer,
                // Actors stop only as the process ends.
                Err(_) => std::future::pending().await,
            }
        }
    }

    #[expect(clippy::disallowed_methods, reason = "the permit is the bound that `do_send` lacks")]
    pub fn send_with(&self, message: M, permit: Permit) {
        self.recipient.do_send(Post { message, permit });
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn an_oversized_message_waits_for_the_whole_budget() {
        let budget = Budget::new(10 * UNIT_BYTES);
        let small = budget.take(1).now_or_never().unwrap();
        assert!(budget.take(usize::MAX).now_or_never().is_none());
        drop(small);
        let whole = budget.take(usize::MAX).now_or_never();
        assert!(whole.is_some() && budget.take(1).now_or_never().is_none());
    }

    #[test]
    fn blocked_time_runs_only_while_a_sender_waits() {
        let (budget, pause) = (Budget::new(UNIT_BYTES), Duration::from_millis(5));
        let _all = budget.take(1).now_or_never().unwrap();
        assert_eq!((budget.load().bytes, budget.load().blocked), (1024, Duration::ZERO));
        let mut sender = Box::pin(budget.take(1));
        assert!((&mut sender).now_or_never().is_none());
        std::thread::sleep(pause);
        assert!(budget.load().blocked >= pause);
        drop(sender);
        let blocked = budget.load().blocked;
        std::thread::sleep(pause);
        assert_eq!(budget.load().blocked, blocked);
    }
}
