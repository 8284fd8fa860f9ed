//! What stateful functions remember from one chunk to the next. It belongs to no worker and no plan: each chunk gets
//! it from the chunk before and hands it to the one after. So changes take effect in chunk order, while the workers
//! wait for each other only at those functions.

use std::collections::HashMap;

use crossbeam_channel::{Receiver, Sender, bounded};

use crate::aggregate::{Update, Windows};
use crate::flow::Fingerprint;

/// The memory of one function.
#[derive(Default)]
pub struct State {
    /// How many have come its way.
    pub events: u64,
    /// The keys that it has met lately, and those from before the first map was last full.
    counters: [foldhash::HashMap<[u64; 2], Counter>; 2],
    /// How many keys it has forgotten that still counted, since a turn last asked.
    evicted: u64,
}

/// What a function tells one event from another by.
#[derive(Clone, Copy, Default)]
pub struct Key {
    /// A hash of its text, long enough that no two share one.
    pub hash: [u64; 2],
    /// In ticks.
    pub time: i64,
}

/// One key's present period.
#[derive(Clone, Copy)]
pub struct Counter {
    pub end: i64,
    pub events: u64,
    /// How many are let through, or one in how many.
    pub allowance: u64,
}

/// What is to be said in an event that is kept.
#[derive(Clone, Copy, Default)]
pub struct Decision {
    /// The rate, or the number of repeats. Nothing is said of 0.
    pub count: u64,
    pub is_repeat: bool,
}

impl State {
    /// The key's counter, or else `new`. It remembers at least `most_keys`, and at most twice as many.
    pub fn counter(&mut self, key: Key, new: Counter, most_keys: usize) -> &mut Counter {
        let [recent, older] = &mut self.counters;
        if recent.len() >= most_keys && !recent.contains_key(&key.hash) {
            let own = older.remove(&key.hash);
            self.evicted += older.values().filter(|counter| counter.end > key.time).count() as u64;
            older.clear();
            std::mem::swap(recent, older);
            recent.extend(own.map(|own| (key.hash, own)));
        }
        recent.entry(key.hash).or_insert_with(|| older.remove(&key.hash).unwrap_or(new))
    }
}

/// Names a function in one place of the config. It stays the same for as long as a reload leaves that alone.
pub type StateKey = Fingerprint;

#[derive(Default)]
pub struct States {
    /// Where the latest chunk will leave each function's state.
    latest: HashMap<StateKey, Receiver<State>>,
    /// Those of `aggregate`, in a run with no journal to keep them.
    pub(super) windows: Windows,
}

impl States {
    /// The next place in line at each of these functions.
    pub(super) fn turn<'a>(&mut self, functions: impl Iterator<Item = &'a StateKey>) -> Turn {
        let line_up = |key: &StateKey| {
            let (to_next, from_this) = bounded(1);
            (*key, Handover { from_earlier: self.latest.insert(*key, from_this), to_next })
        };
        Turn { handovers: functions.map(line_up).collect(), ..Turn::default() }
    }

    pub(super) fn retain(&mut self, is_in_use: impl Fn(&StateKey) -> bool) {
        self.latest.retain(|key, _| is_in_use(key));
    }

    pub fn add_sums(&mut self, update: &mut Update) {
        self.windows.take_in(update, usize::MAX);
    }
}

/// One chunk's right to change the states. The default has no such right, and the functions then let every event by.
///
/// A turn waits for the turns before it, so they must have been started first.
#[derive(Default)]
pub struct Turn {
    handovers: Vec<(StateKey, Handover)>,
    /// What each function has decided about the chunk's events, with the start of their records. A slice that fails
    /// is made again, and the state must not meet its events twice.
    decisions: HashMap<StateKey, Vec<(u32, Option<Decision>)>>,
    evicted: u64,
}

struct Handover {
    from_earlier: Option<Receiver<State>>,
    to_next: Sender<State>,
}

impl Handover {
    /// Lends the state once the earlier chunks are done with it.
    fn with_state(self, work: impl FnOnce(&mut State)) {
        // An earlier turn is dropped unused only when the process is ending.
        let mut state = self.from_earlier.and_then(|earlier| earlier.recv().ok()).unwrap_or_default();
        work(&mut state);
        // Nobody waits for the state of a function that has left the config.
        _ = self.to_next.send(state);
    }
}

impl Turn {
    /// Whether the chunk meets no state, and so depends on no other.
    pub fn is_empty(&self) -> bool {
        self.handovers.is_empty()
    }

    /// Each slice of a chunk has a place in line of its own, so that no worker waits for one that has not started.
    pub fn renew(&mut self, next: Turn) {
        self.handovers = next.handovers;
    }

    /// Passes on the states that the slice has had no use for.
    pub fn end(&mut self) {
        self.handovers.drain(..).for_each(|(_, handover)| handover.with_state(|_| {}));
    }

    /// How many keys that still counted have been forgotten in this turn, if any.
    pub fn take_evicted(&mut self) -> Option<u64> {
        Some(std::mem::take(&mut self.evicted)).filter(|keys| *keys > 0)
    }

    /// The `events` that the function keeps. They are in order, and `start` gives that of an event's record.
    pub(super) fn sift<T>(
        &mut self,
        function: &StateKey,
        events: Vec<T>,
        start: impl Fn(&T) -> u32,
        mut decide: impl FnMut(&T, &mut State) -> Option<Decision>,
    ) -> Vec<(T, Decision)> {
        let decisions = self.decisions.entry(*function).or_default();
        let first = events.first().map_or(0, &start);
        decisions.drain(..decisions.partition_point(|(own, _)| *own < first));
        let known =
            events.iter().zip(&*decisions).take_while(|(event, (own, _))| start(event) == *own).count();
        if known < events.len() {
            decisions.truncate(known);
        }
        if let Some((_, handover)) = self.handovers.extract_if(.., |(key, _)| key == function).next() {
            handover.with_state(|state| {
                decisions.extend(events[known..].iter().map(|event| (start(event), decide(event, state))));
                self.evicted += std::mem::take(&mut state.evicted);
            });
        }
        let decisions = decisions.iter().map(|(_, decision)| *decision);
        let decisions = decisions.chain(std::iter::repeat(Some(Decision::default())));
        events.into_iter().zip(decisions).filter_map(|(event, decision)| Some((event, decision?))).collect()
    }
}
