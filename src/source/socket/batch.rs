//! The chunk that a source's senders fill together.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::config::Backpressure;
use crate::flow::{Chunk, Origin, Part};
use crate::limits;
use crate::source::Intake;
use crate::source::endpoint::{Phase, Profile};
use crate::ticks::ticks_of;

/// A chunk with less room than this is full. No datagram is longer, so none makes its text grow.
const MIN_ROOM_BYTES: usize = 64 << 10;

pub struct Batch {
    pub chunk: Chunk,
    /// What every part starts from.
    blank: Part,
    intake: Intake,
    cut_off: CancellationToken,
    phase: watch::Receiver<Phase>,
}

impl Batch {
    pub fn new(profile: &Profile, cut_off: CancellationToken, phase: watch::Receiver<Phase>) -> Self {
        let text = Vec::with_capacity(limits::CHUNK_BYTES);
        let mut chunk = Chunk::new(profile.rules.clone(), Arc::default(), text);
        Self { blank: chunk.parts.remove(0), chunk, intake: profile.intake.clone(), cut_off, phase }
    }

    pub fn is_empty(&self) -> bool {
        self.chunk.text.is_empty()
    }

    /// In bytes, and none if it is full.
    pub fn room(&self) -> usize {
        let room = limits::CHUNK_BYTES.saturating_sub(self.chunk.text.len());
        if room < MIN_ROOM_BYTES || self.chunk.parts.len() >= limits::CHUNK_PARTS { 0 } else { room }
    }

    /// What is added from now on has this origin, and came now.
    pub fn start_part(&mut self, origin: &Arc<Origin>, first_line: u64) {
        self.drop_empty_part();
        let (end, origin, received) =
            (self.chunk.text.len(), origin.clone(), ticks_of(jiff::Timestamp::now()));
        self.chunk.parts.push(Part { end, origin, first_line, received, ..self.blank.clone() });
    }

    fn drop_empty_part(&mut self) {
        if let Some(last) = self.chunk.parts.len().checked_sub(1)
            && self.chunk.start_of(last) == self.chunk.text.len()
        {
            self.chunk.parts.pop();
        }
    }

    /// Fills the part that was just started, and returns it with its text.
    pub fn fill_part(&mut self, text: &[u8]) -> (&mut [u8], &mut Part) {
        let start = self.chunk.text.len();
        self.chunk.text.extend_from_slice(text);
        let part = self.chunk.parts.last_mut().expect("a part has been started");
        part.end = self.chunk.text.len();
        (&mut self.chunk.text[start..], part)
    }

    /// Gives the engine what there is. Unless `backpressure` is `drop`, this waits for room.
    pub async fn hand_on(&mut self) {
        if self.is_empty() {
            return;
        }
        let mut chunk = self.take();
        let (intake, gate) = (&self.intake, &self.intake.gate);
        if intake.backpressure == Backpressure::Drop {
            let table_pressure = intake.table_pressure(&mut chunk);
            _ = intake.offer(chunk, None, table_pressure).await;
            return;
        }
        let room = async {
            gate.opened().await;
            intake.room_in_tables(&mut chunk).await;
        };
        // Even a stop or a reload lets it in, since it has been read.
        tokio::select! {
            biased;
            () = room => {}
            () = self.cut_off.cancelled() => {}
            _ = self.phase.wait_for(|phase| *phase != Phase::Running) => {}
        }
        intake.submit(chunk, None, Vec::new()).await;
    }

    /// A large chunk takes the buffer with it, and a small one is copied out.
    fn take(&mut self) -> Chunk {
        self.drop_empty_part();
        let text = match 2 * self.chunk.text.len() >= limits::CHUNK_BYTES {
            true => std::mem::replace(&mut self.chunk.text, self.intake.buffers.take_empty()),
            false => self.chunk.text.clone(),
        };
        self.chunk.text.clear();
        Chunk {
            rules: self.chunk.rules.clone(),
            text,
            parts: std::mem::take(&mut self.chunk.parts),
            repairs: Vec::new(),
        }
    }
}
