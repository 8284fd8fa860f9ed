//! What stateful functions remember from one chunk to the next. It belongs to no worker and no plan: each chunk gets
//! it from the chunk before and hands it to the one after. So changes take effect in chunk order, while the workers
//! wait for each other only at those functions.

use std::collections::HashMap;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};

/// The memory of one function.
#[derive(Default)]
pub struct State {
    /// How many have come its way.
    pub events: u64,
}

/// Names a function in one place of the config. It stays the same for as long as a reload leaves that alone.
pub type StateKey = Arc<str>;

/// Where the latest chunk will leave each function's state.
#[derive(Default)]
pub struct States(HashMap<StateKey, Receiver<State>>);

impl States {
    /// The next place in line at each of these functions.
    pub(super) fn turn<'a>(&mut self, functions: impl Iterator<Item = &'a StateKey>) -> Turn {
        let line_up = |key: &StateKey| {
            let (to_next, from_this) = bounded(1);
            (key.clone(), Handover { from_earlier: self.0.insert(key.clone(), from_this), to_next })
        };
        Turn { handovers: functions.map(line_up).collect(), decisions: HashMap::new() }
    }

    pub(super) fn retain(&mut self, is_in_use: impl Fn(&StateKey) -> bool) {
        self.0.retain(|key, _| is_in_use(key));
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
    decisions: HashMap<StateKey, Vec<(u32, bool)>>,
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

    /// Leaves the `events` that the function `keeps`. They are in order, and `start` gives that of an event's record.
    pub(super) fn sift<T>(
        &mut self,
        function: &StateKey,
        events: &mut Vec<T>,
        start: impl Fn(&T) -> u32,
        mut keeps: impl FnMut(&T, &mut State) -> bool,
    ) {
        let decisions = self.decisions.entry(function.clone()).or_default();
        let first = events.first().map_or(0, &start);
        decisions.drain(..decisions.partition_point(|(own, _)| *own < first));
        let known =
            events.iter().zip(&*decisions).take_while(|(event, (own, _))| start(event) == *own).count();
        if known < events.len() {
            decisions.truncate(known);
        }
        if let Some((_, handover)) = self.handovers.extract_if(.., |(key, _)| key == function).next() {
            handover.with_state(|state| {
                decisions.extend(events[known..].iter().map(|event| (start(event), keeps(event, state))));
            });
        }
        let mut decisions = decisions.iter();
        events.retain(|_| decisions.next().is_none_or(|(_, is_kept)| *is_kept));
    }
}
