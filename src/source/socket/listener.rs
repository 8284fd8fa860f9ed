//! What all senders of one source share: its rules, and the chunk that they fill.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Mutex, Notify, Semaphore};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::batch::Batch;
use super::frames::{MAX_REST_BYTES, Wire};
use crate::limits;
use crate::source::endpoint::{Endpoint, Phase};

/// How long what has been read waits for more to join it.
const LINGER: Duration = Duration::from_millis(50);
/// After a stop, a socket is read until it has been silent for this long, but no longer than `DRAIN_TIME`.
pub(super) const QUIET_TIME: Duration = Duration::from_millis(100);
const DRAIN_TIME: Duration = Duration::from_secs(2);
/// The most that one turn reads.
pub(super) const READ_BYTES: usize = 128 << 10;
/// A read goes after `MAX_REST_BYTES`, so that the rest of the last can be put in front of it.
const BUFFER_BYTES: usize = MAX_REST_BYTES + READ_BYTES;

/// What a source's senders share.
pub(super) struct Listener {
    /// Its settings change only while the desk is locked.
    pub endpoint: Arc<Endpoint>,
    pub wire: Wire,
    /// The lock is fair, and is held while the engine has no room, which is what holds senders back.
    pub desk: Mutex<Desk>,
    pub has_input: Notify,
    pub long_frames: Semaphore,
    /// Follows the stop by `DRAIN_TIME`.
    pub cut_off: CancellationToken,
}

pub(super) struct Desk {
    pub buffer: Vec<u8>,
    pub batch: Batch,
}

impl Listener {
    pub(super) fn new(endpoint: Arc<Endpoint>, wire: Wire) -> Self {
        let cut_off = CancellationToken::new();
        let batch = Batch::new(&endpoint.profile(), cut_off.clone(), endpoint.phase.subscribe());
        Self {
            wire,
            desk: Mutex::new(Desk { buffer: vec![0; BUFFER_BYTES], batch }),
            has_input: Notify::new(),
            long_frames: Semaphore::new(limits::LONG_FRAMES),
            cut_off,
            endpoint,
        }
    }

    /// Returns when `reading` has, and the engine has all that was read.
    pub(super) async fn run(&self, reading: impl Future<Output = ()>) {
        let (stop, cut_off) = (self.endpoint.stop.clone(), self.cut_off.clone());
        actix::spawn(async move {
            stop.cancelled().await;
            sleep(DRAIN_TIME).await;
            cut_off.cancel();
        });
        let has_read_all = CancellationToken::new();
        let handing_on = async {
            let mut is_last = false;
            while !is_last {
                let lingering = self.has_input.notified().then(|()| sleep(LINGER));
                is_last = has_read_all.run_until_cancelled(lingering).await.is_none();
                self.desk.lock().await.batch.hand_on().await;
            }
        };
        tokio::select! {
            _ = async { tokio::join!(reading.map(|()| has_read_all.cancel()), handing_on) } => {}
            () = self.follow_reloads() => {}
        }
    }

    /// Holds the desk through each pause, so that nothing is cut until the new settings are in force. Never returns.
    async fn follow_reloads(&self) {
        let mut phases = self.endpoint.phase.subscribe();
        loop {
            _ = phases.wait_for(|phase| *phase == Phase::Pausing).await;
            let batch = &mut self.desk.lock().await.batch;
            batch.hand_on().await;
            self.endpoint.phase.send_if_modified(|phase| {
                let is_awaited = *phase == Phase::Pausing;
                if is_awaited {
                    *phase = Phase::Paused;
                }
                is_awaited
            });
            _ = phases.wait_for(|phase| *phase != Phase::Paused).await;
            *batch = Batch::new(&self.endpoint.profile(), self.cut_off.clone(), phases.clone());
        }
    }

    /// Ends a sender's turn.
    pub(super) async fn pass_on(&self, batch: &mut Batch) {
        if batch.room() == 0 {
            batch.hand_on().await;
        } else if !batch.is_empty() {
            self.has_input.notify_one();
        }
    }
}
