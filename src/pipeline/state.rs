//! What stateful functions remember from one chunk to the next. It belongs to no worker and no plan: each chunk gets
//! it from the chunk before and hands it to the one after. So changes take effect in chunk order, while the workers
//! wait for each other only at those functions.

use std::collections::{HashMap, VecDeque};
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
            Handover { from_earlier: self.0.insert(key.clone(), from_this), to_next }
        };
        Turn(functions.map(line_up).collect())
    }

    pub(super) fn retain(&mut self, is_in_use: impl Fn(&StateKey) -> bool) {
        self.0.retain(|key, _| is_in_use(key));
    }
}

/// One chunk's right to change the states. The default has no such right, and the functions then let every event by.
///
/// A turn waits for the turns before it, so they must have been started first.
#[derive(Default)]
pub struct Turn(VecDeque<Handover>);

struct Handover {
    from_earlier: Option<Receiver<State>>,
    to_next: Sender<State>,
}

impl Turn {
    /// Whether the chunk meets no state, and so depends on no other.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lends the state of the next function, once the earlier chunks are done with it.
    pub(super) fn with_next_state(&mut self, work: impl FnOnce(&mut State)) {
        let Some(Handover { from_earlier, to_next }) = self.0.pop_front() else { return };
        // An earlier turn is dropped unused only when the process is ending.
        let mut state = from_earlier.and_then(|earlier| earlier.recv().ok()).unwrap_or_default();
        work(&mut state);
        // Nobody waits for the state of a function that has left the config.
        _ = to_next.send(state);
    }
}
