//! The time of day, ids that sort by it, and salts. A simulation can tie all three to its own clock, on its own thread.

use std::cell::Cell;

use jiff::Timestamp;
use tokio::time::Instant;
use uuid::Uuid;

#[derive(Clone, Copy)]
struct Simulated {
    start: (Timestamp, Instant),
    ids: u64,
}

thread_local! {
    static SIMULATED: Cell<Option<Simulated>> = const { Cell::new(None) };
}

pub fn now() -> Timestamp {
    SIMULATED.get().map_or_else(Timestamp::now, |Simulated { start: (time, at), .. }| time + at.elapsed())
}

pub fn new_id() -> Uuid {
    let Some(clock) = SIMULATED.get() else { return Uuid::now_v7() };
    SIMULATED.set(Some(Simulated { ids: clock.ids + 1, ..clock }));
    Uuid::from_u64_pair(now().as_millisecond().unsigned_abs(), clock.ids)
}

/// A number that no input can foresee, and that differs each time.
pub fn salt() -> u64 {
    let (high, low) = SIMULATED.get().map_or_else(Uuid::new_v4, |_| new_id()).as_u64_pair();
    high.rotate_left(32) ^ low
}

/// From now on this thread's time is `start` plus what passes on its runtime's clock, which a test can pause.
pub fn simulate(start: Timestamp) {
    SIMULATED.set(Some(Simulated { start: (start, Instant::now()), ids: 0 }));
}
