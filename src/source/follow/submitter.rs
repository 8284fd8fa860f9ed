//! Hands a follower's pieces to the engine, each with the position that it moves its file to.
//!
//! Pieces go through the journal, since a followed file may be gone before its rows are sealed. So they become
//! durable in order, and a position is one place in the text.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::followed_file::{FollowedFile, Position, Unread};
use super::listing::{Found, Scope};
use crate::flow::{Ack, Bookmark, Chunk, FileKey, FileRange, Mark, Progress, SourceRules};
use crate::plan::Plan;
use crate::source::resume::{Resume, key_for};
use crate::source::{Intake, Piece};

pub type Known = HashMap<Arc<FileKey>, Progress>;

pub struct Submitter {
    pub intake: Intake,
    pub rules: Arc<SourceRules>,
    pub plan: Arc<Plan>,
    pub stop: CancellationToken,
    pub runtime: Handle,
}

impl Submitter {
    /// Waits for room. Returns `false` if told to stop.
    pub fn may_read(&self) -> bool {
        !self.stop.is_cancelled()
            && self.runtime.block_on(self.stop.run_until_cancelled(self.intake.gate.opened())).is_some()
    }

    fn position(&self, name: &str) -> Position {
        let targets =
            self.plan.targets.iter().map(|target| (key_for(target, name).map(Arc::new), 0)).collect();
        Position { targets, other_keys: Vec::new(), generation: 0, ahead: None, has_moved: false }
    }

    pub fn start_following(&self, file: &Found) -> FollowedFile {
        let real_path = file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
        let position = self.position(&format!("follow:{}", uuid::Uuid::now_v7()));
        let mut followed = FollowedFile::new(file.path.clone(), real_path, file.id, position);
        followed.settle_in(file);
        followed
    }

    /// Skips what a run that did not follow the file has sent of it.
    pub fn skip_sent(&self, followed: &mut FollowedFile, known: &Known) {
        let path: &Path = &followed.real_path;
        if let Ok(resume) =
            File::open(path).and_then(|file| Resume::new(path, &file, &self.plan, known, false))
        {
            followed
                .position
                .targets
                .iter_mut()
                .zip(resume.prefixes())
                .for_each(|((_, taken), sent)| *taken = sent);
        }
    }

    /// The texts that earlier runs have followed in this scope, newest first.
    pub fn recall(&self, known: &Known, scope: &Scope) -> Vec<FollowedFile> {
        let mut texts: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (key, progress) in known {
            if let Some(mark) = progress.mark.as_deref().filter(|mark| scope.covers(mark.first_path.as_ref()))
            {
                texts.entry(&key.path).or_default().push((key, progress, mark));
            }
        }
        texts.into_iter().rev().filter_map(|(name, marks)| self.recall_one(name, &marks)).collect()
    }

    fn recall_one(&self, name: &str, marks: &[(&Arc<FileKey>, &Progress, &Mark)]) -> Option<FollowedFile> {
        let (_, latest, mark) = marks.iter().max_by_key(|(_, progress, _)| progress.generation)?;
        let mut position = self.position(name);
        let mut own = Vec::new();
        for (key, taken) in &mut position.targets {
            let found = marks.iter().find(|(known, ..)| Some(*known) == key.as_ref());
            *taken = found.map_or(0, |(.., mark)| mark.bookmark.offset);
            own.push(found);
        }
        let is_own = |key: &Arc<FileKey>| position.targets.iter().any(|(own, _)| own.as_ref() == Some(key));
        position.other_keys =
            marks.iter().map(|(key, ..)| Arc::clone(key)).filter(|key| !is_own(key)).collect();
        let bookmarks = || own.iter().map(|found| found.map(|(.., mark)| &mark.bookmark));
        position.ahead = bookmarks().flatten().max_by_key(|bookmark| bookmark.offset).cloned();
        position.generation = latest.generation;

        // A device may get another number when the machine starts.
        let present = Found::at(PathBuf::from(&mark.real_path)).map(|file| file.id);
        let id = present.filter(|id| (id.inode, id.born) == (mark.id.inode, mark.id.born)).unwrap_or(mark.id);
        let mut followed =
            FollowedFile::new(PathBuf::from(&mark.first_path), PathBuf::from(&mark.real_path), id, position);
        let least = bookmarks().min_by_key(|bookmark| bookmark.map(|bookmark| bookmark.offset));
        (followed.bookmark, followed.stamp) = (least.flatten().cloned().unwrap_or_default(), latest.stamp);
        // This spares a complete archive from being inflated at every start.
        if own.iter().all(|found| found.is_some_and(|(_, progress, _)| progress.end.is_some())) {
            followed.unread = Unread::Nothing;
        }
        Some(followed)
    }

    /// The followed file's bookmark is at the end of the piece.
    pub fn send(&self, followed: &mut FollowedFile, Piece { mut chunk, stretch, is_last, .. }: Piece) {
        let targets = &followed.position.targets;
        let mut needy = (0..targets.len()).filter(|index| targets[*index].1 <= stretch.start).peekable();
        match needy.peek() {
            Some(_) => chunk.parts[0].targets = needy.collect(),
            None => chunk = self.empty_chunk(),
        }
        followed.position.has_moved = true;
        self.runtime.block_on(self.stop.run_until_cancelled(self.intake.room_in_tables(&mut chunk)));
        self.submit(chunk, marks(followed, is_last));
    }

    /// Stores which file holds each text, so that it is found again even if nothing has been read of it.
    pub fn record<'a>(&self, followed_files: impl Iterator<Item = &'a mut FollowedFile>) {
        self.submit(self.empty_chunk(), followed_files.flat_map(|followed| marks(followed, false)).collect());
    }

    /// Goes on from the end of a copy that is shorter than what has been sent.
    pub fn step_back(&self, followed: &mut FollowedFile, bookmark: Bookmark) {
        followed.position.targets.iter_mut().for_each(|(_, taken)| *taken = bookmark.offset.min(*taken));
        (followed.bookmark, followed.position.ahead) = (bookmark, None);
    }

    pub fn forget(&self, followed_files: impl Iterator<Item = FollowedFile>) {
        let keys = followed_files.flat_map(|FollowedFile { position, .. }| {
            position.targets.into_iter().filter_map(|(key, _)| key).chain(position.other_keys)
        });
        let gone = |file| FileRange {
            file,
            progress: Progress { generation: Progress::GONE, ..Progress::default() },
        };
        self.submit(self.empty_chunk(), keys.map(gone).collect());
    }

    fn empty_chunk(&self) -> Chunk {
        Chunk::new(self.rules.clone(), Arc::default(), Vec::new())
    }

    fn submit(&self, chunk: Chunk, ranges: Vec<FileRange>) {
        if !chunk.text.is_empty() || !ranges.is_empty() {
            // An acknowledgement is what keeps a chunk from skipping the journal.
            self.runtime.block_on(self.intake.submit(chunk, Some(Ack::new().0), ranges));
        }
    }
}

/// Moves each target that is not ahead of the followed file's bookmark up to it.
fn marks(followed: &mut FollowedFile, is_at_the_end: bool) -> Vec<FileRange> {
    let offset = followed.bookmark.offset;
    let mark = Mark {
        first_path: followed.first_path.to_string_lossy().into_owned(),
        real_path: followed.real_path.to_string_lossy().into_owned(),
        id: followed.id,
        bookmark: followed.bookmark.clone(),
    };
    followed.position.generation += 1;
    let progress = Progress {
        generation: followed.position.generation,
        stamp: followed.stamp,
        end: is_at_the_end.then_some(offset),
        mark: Some(Arc::new(mark)),
        ..Progress::default()
    };
    let mut ranges = Vec::new();
    for (key, taken) in followed.position.targets.iter_mut().filter(|(_, taken)| *taken <= offset) {
        *taken = offset;
        ranges.extend(key.clone().map(|file| FileRange { file, progress: progress.clone() }));
    }
    ranges
}
