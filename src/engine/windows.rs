//! Closes the windows of `aggregate` that no event will, and sends the rows of closed ones through the parser. The
//! journal actor calls it whenever the windows are in its hands.

use std::sync::Arc;

use tokio::sync::{oneshot, watch};

use super::counting::note;
use crate::aggregate::Update;
use crate::flow::{Chunk, Coverage, Input, Mailbox};
use crate::metrics::{Metrics, Notice};
use crate::plan::Plan;
use crate::queue::Sums;

/// How many chunks of rows may be on their way to the journal.
const CHUNKS_IN_FLIGHT: usize = 4;

pub struct WindowKeeper {
    plan: watch::Receiver<Arc<Plan>>,
    parser: Mailbox<Input>,
    metrics: Metrics,
    /// Says when so many rows wait to be sent that new input must wait for them.
    is_crowded: watch::Sender<bool>,
    /// The batch and the end of each chunk that is on its way.
    in_flight: Vec<(u64, usize)>,
    /// They wait until no window is left, and learn whether any has ever given rows.
    finishing: Vec<oneshot::Sender<bool>>,
    has_sent: bool,
}

impl WindowKeeper {
    pub fn new(
        plan: watch::Receiver<Arc<Plan>>,
        parser: Mailbox<Input>,
        metrics: Metrics,
        is_crowded: watch::Sender<bool>,
    ) -> Self {
        Self {
            plan,
            parser,
            metrics,
            is_crowded,
            in_flight: Vec::new(),
            finishing: Vec::new(),
            has_sent: false,
        }
    }

    pub fn finish(&mut self, done: oneshot::Sender<bool>) {
        self.finishing.push(done);
    }

    /// Hears of each update on its way into the journal.
    pub fn see(&mut self, update: &Update) {
        self.in_flight.retain(|chunk| Some(*chunk) != update.sent);
    }

    /// How many more chunks may be issued.
    pub fn room(&self) -> usize {
        CHUNKS_IN_FLIGHT - self.in_flight.len()
    }

    /// They take no permit, since the input that holds the permits may be waiting for them.
    pub fn send(&mut self, chunks: Vec<Chunk>) {
        for chunk in chunks {
            self.has_sent = true;
            self.in_flight.extend(chunk.rules.closed_rows.as_ref().map(|own| (own.batch, own.rows.end)));
            self.parser.notify(Input::Chunk { chunk, ack: None, coverage: Coverage::default() });
        }
    }

    /// Reports on the windows, and returns the update that closes those that are due.
    pub fn tend(&mut self, sums: &mut Sums) -> Update {
        let Sums { windows, most_bytes, closed_early, .. } = sums;
        if *closed_early > 0 {
            note(&mut self.metrics.totals(), vec![(Notice::ClosedEarly, std::mem::take(closed_early))]);
        }
        let is_crowded = windows.closed_bytes() > *most_bytes / 2;
        self.is_crowded.send_if_modified(|was| std::mem::replace(was, is_crowded) != is_crowded);
        if windows.is_empty() {
            self.finishing.drain(..).for_each(|done| _ = done.send(self.has_sent));
            return Update::default();
        }
        self.plan.borrow().program.closing(windows, !self.finishing.is_empty())
    }
}
