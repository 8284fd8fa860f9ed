//! Reads a followed file from its bookmark on. How long the file has been silent says whether its last record is whole.

use std::fs::File;
use std::io::{self, Seek};
use std::sync::Arc;
use std::time::Duration;

use super::followed_file::{FollowedFile, Silence, Unread};
use super::listing::stamp_of;
use super::submitter::Submitter;
use super::text::Text;
use crate::flow::Origin;
use crate::source::Framer;
use crate::source::decode::{require_text, unless_marked};
use crate::source::transcoder::is_utf16;
use crate::{limits, path_text};

/// How long a writer may go on with a file that has been rotated or deleted.
pub const SETTLE_TIME: Duration = Duration::from_secs(5);

impl FollowedFile {
    fn silence(&self, submitter: &Submitter) -> Silence {
        let timeout = submitter.rules.joining.as_ref().map_or(limits::OBJECT_WAIT, |joining| joining.timeout);
        let is_wrapped = self.bookmark.outline.runtime.is_some();
        match self.changed.elapsed() {
            silence if silence >= self.settle_time() && !self.is_in_place() => Silence::Final,
            silence if silence >= timeout.max(limits::SPLIT_LINE_WAIT) && is_wrapped => Silence::Stale,
            silence if silence >= timeout => Silence::Long,
            _ => Silence::Brief,
        }
    }

    /// How long it is read after it has been rotated or deleted.
    pub fn settle_time(&self) -> Duration {
        if self.bookmark.outline.runtime.is_some() { limits::SPLIT_LINE_WAIT } else { SETTLE_TIME }
    }

    pub fn is_due(&self, submitter: &Submitter) -> bool {
        match self.unread {
            _ if self.loss.is_some() => false,
            _ if let Some(full) = &self.waits_for => *full != submitter.intake.gate.full_tables(),
            Unread::Unknown => true,
            Unread::Rest(left_after) => left_after != self.silence(submitter),
            Unread::Nothing => false,
        }
    }

    /// Sends the next piece, and returns whether there may be more at once.
    pub fn send_piece(&mut self, submitter: &Submitter, may_stay_open: bool) -> bool {
        let read =
            self.handle.take().map_or_else(|| self.open(), |handle| Ok(Some(handle))).and_then(|file| {
                let Some(file) = file else { return Ok(false) };
                let has_more = self.read(&file, submitter)?;
                self.handle = (may_stay_open && self.loss.is_none()).then_some(file);
                Ok(has_more)
            });
        let has_failed_before = std::mem::replace(&mut self.has_failed, read.is_err());
        read.unwrap_or_else(|error| {
            if !has_failed_before {
                tracing::error!("cannot read {}, and will keep trying: {error}", self.name());
            }
            // Damage stays until the file changes, and the system's refusal may not.
            self.unread = if error.raw_os_error().is_some() { Unread::Unknown } else { Unread::Nothing };
            false
        })
    }

    pub fn name(&self) -> String {
        path_text::show(self.path.as_ref().unwrap_or(&self.first_path))
    }

    /// The text is checked before each piece, since the file can be cut back at any time.
    fn read(&mut self, file: &File, submitter: &Submitter) -> io::Result<bool> {
        self.waits_for = None;
        self.note(stamp_of(&file.metadata()?));
        // The rest of a container's log is left once, in case it goes on in the next file.
        let is_left = self.unread == Unread::Unknown && self.may_be_wrapped();
        let silence = if is_left { Silence::Brief } else { self.silence(submitter) };
        if self.bookmark.offset == 0 || !self.has_skipped_sent {
            { file }.rewind()?;
            require_text(file)?;
        }
        let encoding = unless_marked(file, submitter.rules.encoding)?;
        // In UTF-16 a NUL may be half of the first character.
        if self.bookmark.offset == 0 && !encoding.is_some_and(is_utf16) {
            self.bookmark = Text::start(file)?;
        }
        let ahead = self.position.ahead.as_ref().filter(|ahead| ahead.offset > self.bookmark.offset);
        let holds_all =
            ahead.map_or(Ok(true), |ahead| Text::after(file, ahead).map(|text| text.is_some()))?;
        let Some((text, edges)) = Text::after(file, &self.bookmark)?.filter(|_| holds_all) else {
            tracing::debug!("{} has been cut back or rewritten", self.name());
            self.lose(self.position.has_moved);
            return Ok(false);
        };
        (self.written, self.bookmark.utf16_units) = (self.stamp.modified, edges.utf16_units);
        if !std::mem::replace(&mut self.has_skipped_sent, true) {
            submitter.skip_sent(self);
        }
        let (is_plain, is_compressed) = (text.is_plain, text.is_compressed);
        let expected =
            if is_plain { self.stamp.bytes.saturating_sub(self.bookmark.offset) } else { u64::MAX };
        let origin = Arc::new(Origin::of_file(self.name()).modified_at(Some(self.stamp.modified)));
        let mut framer =
            Framer::new(text, submitter.rules.clone(), origin, expected.try_into().unwrap_or(usize::MAX))
                .reusing(submitter.intake.buffers.clone())
                .resuming(&self.bookmark, edges)
                .decoding(encoding)
                .final_if(silence == Silence::Final);
        loop {
            let (checkpoint, stop) =
                (self.position.checkpoints.get(&framer.offset()), self.position.next_change(framer.offset()));
            let piece = match framer.next_piece_between(checkpoint, stop) {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Ok(piece) => piece,
                // It is in the middle of a record that is too long to keep.
                Err(_) if framer.offset() != self.bookmark.offset => {
                    self.unread = Unread::Rest(silence);
                    return Ok(false);
                }
                Err(_) if silence != Silence::Brief => framer.piece_after_silence(silence != Silence::Long),
                Err(_) => None,
            };
            let Some(mut piece) = piece else {
                self.bookmark.outline.runtime = framer.bookmark().outline.runtime;
                self.unread = if framer.has_rest() { Unread::Rest(silence) } else { Unread::Nothing };
                return Ok(false);
            };
            let full = submitter.intake.gate.full_tables();
            if submitter.intake.table_pressure(&mut piece.chunk).is_some() {
                (self.waits_for, self.unread) = (Some(full), Unread::Unknown);
                return Ok(false);
            }
            submitter.send(self, piece, framer.bookmark(), None);
            // A compressed file would have to be decoded from its start again.
            if !is_compressed || !submitter.may_read() {
                self.unread = Unread::Unknown;
                return Ok(true);
            }
        }
    }
}
