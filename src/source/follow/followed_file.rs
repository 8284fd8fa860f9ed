//! One followed text, through whatever files hold it as it is renamed, copied and compressed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::listing::{Found, folder_id, id_of, stamp_of};
use crate::flow::{Bookmark, Checkpoint, FileId, FileKey, FileStamp, FullTables};
use crate::plan::Plan;
use crate::source::resume::key_for;

pub struct FollowedFile {
    pub first_path: PathBuf,
    pub real_path: PathBuf,
    pub id: FileId,
    pub folder_id: Option<FileId>,
    /// `None` if it has no name that is known.
    pub path: Option<PathBuf>,
    /// Lets the end of a file be read after it has been deleted or moved away.
    pub handle: Option<File>,
    pub stamp: FileStamp,
    pub changed: Instant,
    /// Its time of modification when it last held the text. A copy of that text is no older.
    pub written: Timestamp,
    /// The next record that a target needs.
    pub bookmark: Bookmark,
    pub position: Position,
    pub unread: Unread,
    pub loss: Option<Loss>,
    /// Set once it has been lost for too long for a rotation to be under way.
    pub gone_since: Option<Timestamp>,
    pub has_failed: bool,
    /// What plain runs have sent of its file has been looked up.
    pub has_skipped_sent: bool,
    /// Its next piece has rows for one of these, so it is left alone until they are others.
    pub waits_for: Option<FullTables>,
}

/// What the targets have of one text.
pub struct Position {
    /// For each target of the plan: its key unless it keeps no position, and how much it has.
    pub targets: Vec<(Option<Arc<FileKey>>, u64)>,
    /// Those of targets that have left the config.
    pub other_keys: Vec<Arc<FileKey>>,
    pub generation: u64,
    /// The furthest that a target had got at the start.
    pub ahead: Option<Bookmark>,
    /// As [`crate::flow::Progress::checkpoints`], until that piece is sent.
    pub checkpoints: BTreeMap<u64, Checkpoint>,
    /// Since the start.
    pub has_moved: bool,
}

impl Position {
    pub fn new(plan: &Plan, name: &str) -> Self {
        let targets = plan.targets.iter().map(|target| (key_for(target, name).map(Arc::new), 0)).collect();
        Self {
            targets,
            other_keys: Vec::new(),
            generation: 0,
            ahead: None,
            checkpoints: BTreeMap::new(),
            has_moved: false,
        }
    }

    /// The next offset at which one more target needs the text.
    pub fn next_change(&self, offset: u64) -> u64 {
        self.targets.iter().map(|(_, taken)| *taken).filter(|taken| *taken > offset).min().unwrap_or(u64::MAX)
    }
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
    /// A container's line that lacks its last part will not get it.
    Stale,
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
    /// Its folder is missing or another, so the file and its rotations may come back under new ids.
    pub is_out_of_sight: bool,
}

impl FollowedFile {
    pub fn new(first_path: PathBuf, real_path: PathBuf, id: FileId, position: Position) -> Self {
        Self {
            first_path,
            real_path,
            id,
            folder_id: None,
            path: None,
            handle: None,
            stamp: FileStamp::default(),
            changed: Instant::now(),
            written: Timestamp::MIN,
            bookmark: Bookmark::default(),
            position,
            unread: Unread::Unknown,
            loss: None,
            gone_since: None,
            has_failed: false,
            has_skipped_sent: false,
            waits_for: None,
        }
    }

    pub fn folder(&self) -> &Path {
        self.real_path.parent().unwrap_or(&self.real_path)
    }

    /// Whether it has not been rotated or deleted.
    pub fn is_in_place(&self) -> bool {
        self.path.as_ref() == Some(&self.first_path)
    }

    /// Whether it is a container's log, or has not been looked at yet.
    pub fn may_be_wrapped(&self) -> bool {
        let is_unseen = self.bookmark.offset == 0 && self.unread == Unread::Unknown;
        self.loss.is_none() && !self.has_failed && (self.bookmark.outline.runtime.is_some() || is_unseen)
    }

    pub fn look_for_folder(&mut self) {
        let is_same =
            folder_id(self.folder()).zip(self.folder_id).is_some_and(|(now, was)| now.is_like(&was));
        self.loss.iter_mut().for_each(|loss| loss.is_out_of_sight = !is_same);
    }

    /// The bookmark of the target that has most.
    pub fn furthest(&self) -> &Bookmark {
        self.position
            .ahead
            .as_ref()
            .filter(|ahead| ahead.offset > self.bookmark.offset)
            .unwrap_or(&self.bookmark)
    }

    /// Goes on in this file.
    pub fn settle_in(&mut self, file: &Found) {
        if self.path.as_ref() != Some(&file.path) {
            self.path = Some(file.path.clone());
        }
        (self.id, self.loss, self.gone_since) = (file.id, None, None);
        self.note(file.stamp);
    }

    pub fn note(&mut self, stamp: FileStamp) {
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
        (self.path, self.handle, self.has_skipped_sent) = (None, None, false);
        self.loss = Some(Loss {
            since: Instant::now(),
            is_truncation,
            is_searched_for: false,
            is_out_of_sight: false,
        });
    }

    /// `None` if it is not at its path any more.
    pub fn open(&self) -> io::Result<Option<File>> {
        match (&self.handle, &self.path) {
            (Some(handle), _) => handle.try_clone().map(Some),
            (None, Some(path)) => open(path, self.id),
            (None, None) => Ok(None),
        }
    }
}

/// `None` if the path leads to another file by now, or to none.
pub fn open(path: &Path, id: FileId) -> io::Result<Option<File>> {
    // Opening a pipe would wait for its writer.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Ok(None);
    }
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
        Ok(file) => Ok((id_of(&file.metadata()?) == id).then_some(file)),
    }
}
