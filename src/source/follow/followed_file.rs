//! One followed text, through whatever files hold it as it is renamed, copied and compressed.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::SETTLE_TIME;
use super::listing::{Found, id_of, stamp_of};
use super::submitter::{Position, Submitter};
use super::text::Text;
use crate::flow::{Bookmark, FileId, FileStamp, Origin};
use crate::source::Framer;

/// The silence after which a JSON object needs no line ending.
const OBJECT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct FollowedFile {
    pub first_path: PathBuf,
    pub real_path: PathBuf,
    pub id: FileId,
    /// `None` if it has no name that is known.
    pub path: Option<PathBuf>,
    /// Lets the end of a file be read after it has been deleted or moved away.
    pub handle: Option<File>,
    pub stamp: FileStamp,
    pub changed: Instant,
    /// The next record that a target needs.
    pub bookmark: Bookmark,
    pub position: Position,
    pub unread: Unread,
    pub loss: Option<Loss>,
    has_failed: bool,
}

/// What there is to read of the file as it was last stamped.
#[derive(Clone, Copy, PartialEq)]
pub enum Unread {
    Unknown,
    /// The start of a record, which was left after this much silence.
    Rest(Silence),
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Silence {
    Brief,
    /// A record that lacks only the sight of the next is whole.
    Long,
    /// The file has been rotated or deleted, and its writer has moved on.
    Final,
}

/// No file is known to hold the text any more.
#[derive(Clone, Copy)]
pub struct Loss {
    pub since: Instant,
    /// The file was seen to be cut back, so a copy may lack its last lines.
    pub is_truncation: bool,
    pub is_searched_for: bool,
}

impl FollowedFile {
    pub fn new(first_path: PathBuf, real_path: PathBuf, id: FileId, position: Position) -> Self {
        Self {
            first_path,
            real_path,
            id,
            path: None,
            handle: None,
            stamp: FileStamp::default(),
            changed: Instant::now(),
            bookmark: Bookmark::default(),
            position,
            unread: Unread::Unknown,
            loss: None,
            has_failed: false,
        }
    }

    pub fn folder(&self) -> &Path {
        self.real_path.parent().unwrap_or(&self.real_path)
    }

    /// Goes on in this file.
    pub fn settle_in(&mut self, file: &Found) {
        if self.path.as_ref() != Some(&file.path) {
            self.path = Some(file.path.clone());
        }
        (self.id, self.loss) = (file.id, None);
        self.note(file.stamp);
    }

    fn note(&mut self, stamp: FileStamp) {
        if std::mem::replace(&mut self.stamp, stamp) != stamp {
            (self.changed, self.unread) = (Instant::now(), Unread::Unknown);
        }
    }

    /// Returns `false` if its file is no longer where it was.
    pub fn look_again(&mut self) -> bool {
        let named = self.path.as_ref().and_then(|path| path.metadata().ok());
        let named = named.filter(|metadata| id_of(metadata) == self.id);
        let is_in_place = named.is_some() || self.path.is_none();
        if let Some(metadata) = named.or_else(|| self.handle.as_ref()?.metadata().ok()) {
            self.note(stamp_of(&metadata));
        }
        is_in_place
    }

    pub fn lose(&mut self, is_truncation: bool) {
        (self.path, self.handle) = (None, None);
        self.loss = Some(Loss { since: Instant::now(), is_truncation, is_searched_for: false });
    }

    /// `None` if it is not at its path any more.
    pub fn open(&self) -> io::Result<Option<File>> {
        match (&self.handle, &self.path) {
            (Some(handle), _) => handle.try_clone().map(Some),
            (None, Some(path)) => open(path, self.id),
            (None, None) => Ok(None),
        }
    }

    fn silence(&self, submitter: &Submitter) -> Silence {
        let timeout = submitter.rules.joining.as_ref().map_or(OBJECT_TIMEOUT, |joining| joining.timeout);
        match self.changed.elapsed() {
            silence if silence >= SETTLE_TIME && self.path.as_ref() != Some(&self.first_path) => {
                Silence::Final
            }
            silence if silence >= timeout => Silence::Long,
            _ => Silence::Brief,
        }
    }

    pub fn is_due(&self, submitter: &Submitter) -> bool {
        match self.unread {
            _ if self.loss.is_some() => false,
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

    fn name(&self) -> String {
        self.path.as_ref().unwrap_or(&self.first_path).display().to_string()
    }

    /// The text is checked before each piece, since the file can be cut back at any time.
    fn read(&mut self, file: &File, submitter: &Submitter) -> io::Result<bool> {
        self.note(stamp_of(&file.metadata()?));
        let silence = self.silence(submitter);
        if self.bookmark.offset == 0 {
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
        let is_plain = text.is_plain;
        let expected =
            if is_plain { self.stamp.bytes.saturating_sub(self.bookmark.offset) } else { u64::MAX };
        let origin = Arc::new(Origin { name: self.name(), ..Origin::default() });
        let mut framer =
            Framer::new(text, submitter.rules.clone(), origin, expected.try_into().unwrap_or(usize::MAX))
                .reusing(submitter.intake.buffers.clone())
                .resuming(&self.bookmark, edges)
                .final_if(silence == Silence::Final);
        loop {
            let piece = match framer.next_piece_before(self.position.next_change(framer.offset())) {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Ok(piece) => piece,
                // It is in the middle of a record that is too long to keep.
                Err(_) if framer.offset() != self.bookmark.offset => {
                    self.unread = Unread::Rest(silence);
                    return Ok(false);
                }
                Err(_) if silence == Silence::Long => framer.piece_after_silence(),
                Err(_) => None,
            };
            let Some(piece) = piece else {
                self.unread = if framer.has_rest() { Unread::Rest(silence) } else { Unread::Nothing };
                return Ok(false);
            };
            self.bookmark = framer.bookmark();
            submitter.send(self, piece);
            // Any other file would have to be decoded from its start again.
            if is_plain || !submitter.may_read() {
                self.unread = Unread::Unknown;
                return Ok(true);
            }
        }
    }
}

/// `None` if the path leads to another file by now, or to none.
pub fn open(path: &Path, id: FileId) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
        Ok(file) => Ok((id_of(&file.metadata()?) == id).then_some(file)),
    }
}
