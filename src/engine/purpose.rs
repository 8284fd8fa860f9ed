//! What the engine is started for.

use crate::queue::Refusal;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Run until stopped, and keep to each target's schedule.
    Collect,
    /// Deliver some inputs and the queue, at once.
    Deliver,
    /// Likewise, and put blobs that were held or refused through the present config first.
    Replay(Risks),
}

/// The dead letters that a replay sends although their rows could repeat.
#[derive(Clone, Copy, PartialEq)]
pub struct Risks {
    pub unconfirmed: bool,
    pub partly_delivered: bool,
}

impl Risks {
    pub fn allow(self, refusal: &Refusal) -> bool {
        (self.unconfirmed || !refusal.is_unconfirmed)
            && (self.partly_delivered || !refusal.is_partly_delivered)
    }
}

impl Purpose {
    pub fn is_replay(self) -> bool {
        matches!(self, Self::Replay(_))
    }
}
