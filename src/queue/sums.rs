//! Keeps the windows of `aggregate` in step with the journal's frames. Every update since the last checkpoint is needed
//! after a crash, so a checkpoint is written from time to time to let old segments go.

use std::io;

use super::frame::Frame;
use crate::aggregate::Windows;

/// At least so many times a checkpoint's size is written between two.
const CHECKPOINT_SPACING: u64 = 4;

pub struct Sums {
    pub windows: Windows,
    /// The most memory for the open ones.
    pub most_bytes: usize,
    /// How many have closed early, for whoever reports them.
    pub closed_early: u64,
    /// How much of the journal the updates since the last checkpoint keep. Absent if there are none.
    kept_bytes: Option<u64>,
}

impl Default for Sums {
    fn default() -> Self {
        Self { windows: Windows::default(), most_bytes: usize::MAX, closed_early: 0, kept_bytes: None }
    }
}

impl Sums {
    /// Applies a new frame's update, and gives the frame what is to be stored of it.
    pub(super) fn take_in(&mut self, frame: &mut Frame, segment_bytes: u64) -> io::Result<()> {
        let mut update = std::mem::take(&mut frame.sums);
        if update.is_empty() && self.kept_bytes.is_none() {
            return Ok(());
        }
        self.closed_early += self.windows.take_in(&mut update, self.most_bytes);
        let size = (self.windows.open_bytes() + self.windows.closed_bytes()) as u64;
        let is_due = self.kept_bytes > Some(segment_bytes.max(CHECKPOINT_SPACING * size));
        frame.notes.is_checkpoint = is_due || self.windows.is_empty();
        if frame.notes.is_checkpoint {
            frame.stored_sums = self.windows.checkpoint()?;
        } else if !update.is_empty() {
            frame.stored_sums = update.encode()?;
        }
        Ok(())
    }

    pub(super) fn replay(&mut self, frame: &Frame) -> io::Result<()> {
        if frame.stored_sums.is_empty() { Ok(()) } else { self.windows.replay(&frame.stored_sums) }
    }

    /// Counts a frame that is `len` bytes long in the journal. Returns whether it must be kept for its sums.
    pub(super) fn count(&mut self, frame: &mut Frame, len: usize) -> bool {
        let stored = std::mem::take(&mut frame.stored_sums);
        if Windows::is_checkpoint(&stored) {
            self.kept_bytes = None;
        }
        // A checkpoint of nothing is kept as a note is, until the manifest has it.
        let has_sums = !stored.is_empty() && !self.windows.is_empty();
        if has_sums || self.kept_bytes.is_some() {
            *self.kept_bytes.get_or_insert(0) += len as u64;
        }
        has_sums
    }
}
