//! What has gone wrong in this thread's scripts and backtracking patterns, and how long they have taken for the event
//! in hand. They run deep inside functions that cannot fail, so whoever cares asks here afterwards.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use crate::limits;

thread_local! {
    static CAUSES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static SPENT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// `cause` may reach a log, so it quotes nothing of an event.
pub fn note(cause: String) {
    CAUSES.with_borrow_mut(|causes| causes.push(cause));
}

/// For a compiled function, where JavaScript would throw.
#[cold]
pub(super) fn fail<T>(cause: &str) -> Option<T> {
    note(cause.into());
    None
}

/// Grows with each failure.
#[inline]
pub fn count() -> usize {
    CAUSES.with_borrow(Vec::len)
}

/// Takes out the failures after the first `count`.
pub fn take_since(count: usize) -> Vec<String> {
    CAUSES.with_borrow_mut(|causes| causes.drain(count.min(causes.len())..).collect())
}

/// Also returns the cause of the first failure in `work`. Nobody else hears of those.
#[inline]
pub fn watch<T>(work: impl FnOnce() -> T) -> (T, Option<String>) {
    let (before, result) = (count(), work());
    (result, (count() > before).then(|| take_since(before).swap_remove(0)))
}

#[inline]
pub fn start_event() {
    SPENT.set(Duration::ZERO);
}

/// Returns whether the event still has time. No one charge uses it up, since the machine may have stood still.
pub(super) fn charge(time: Duration) -> bool {
    SPENT.set(SPENT.get() + time.min(limits::SCRIPT_TIME / 2));
    SPENT.get() < limits::SCRIPT_TIME
}
