//! Hands a follower's pieces to the engine, each with the position that it moves its file to.
//!
//! Pieces go through the journal, since a followed file may be gone before its rows are sealed. So they become
//! durable in order, and a position is one place in the text.

use std::cell::RefCell;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::followed_file::{FollowedFile, Position};
use super::listing::Found;
use crate::flow::{Ack, Bookmark, Chunk, Coverage, FileRange, Mark, Progress, SourceRules};
use crate::path_text;
use crate::plan::Plan;
use crate::source::expiry::{self, Known};
use crate::source::resume::{key_for, still_holds};
use crate::source::{Intake, Piece};

pub struct Submitter {
    pub intake: Intake,
    pub rules: Arc<SourceRules>,
    pub plan: Arc<Plan>,
    pub stop: CancellationToken,
    pub runtime: Handle,
    pub sent_by_plain_runs: RefCell<Known>,
}

impl Submitter {
    /// Waits for room. Returns `false` if told to stop.
    pub fn may_read(&self) -> bool {
        !self.stop.is_cancelled()
            && self.runtime.block_on(self.stop.run_until_cancelled(self.intake.gate.opened())).is_some()
    }

    pub fn start_following(&self, file: &Found) -> FollowedFile {
        let real_path = file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
        let position = Position::new(&self.plan, &format!("follow:{}", uuid::Uuid::now_v7()));
        let mut followed = FollowedFile::new(file.path.clone(), real_path, file.id, position);
        followed.settle_in(file);
        followed
    }

    /// Skips what a plain run has sent of a file that holds the followed text, under its name now or its first.
    pub fn skip_sent(&self, followed: &mut FollowedFile) {
        let mut sent = self.sent_by_plain_runs.borrow_mut();
        let path = followed.path.as_ref().filter(|_| !sent.is_empty());
        let Some(path) = path.and_then(|path| path.canonicalize().ok()) else { return };
        for (target, (_, taken)) in self.plan.targets.iter().zip(&mut followed.position.targets) {
            for key in [&path, &followed.real_path]
                .map(|name| key_for(target, &path_text::store(name)))
                .iter()
                .flatten()
            {
                if let Some(progress) = sent.get(key)
                    && let (true, end) = progress.at(0)
                    && end > *taken
                    && still_holds(&path, progress).unwrap_or(false)
                {
                    *taken = end;
                    // A later file of this name may start alike.
                    sent.remove(key);
                }
            }
        }
    }

    /// Moves the followed file's bookmark to the `end` of the piece. If the piece runs on into the `next` file, that
    /// one's bookmark has been moved, and is stored with it.
    pub fn send(
        &self,
        followed: &mut FollowedFile,
        Piece { mut chunk, stretch, is_last, .. }: Piece,
        end: Bookmark,
        next: Option<&mut FollowedFile>,
    ) {
        let (checkpoint, before) =
            (followed.position.checkpoints.remove(&stretch.start), marks(followed, false));
        followed.bookmark = end;
        let targets = &followed.position.targets;
        let mut needy = (0..targets.len()).filter(|index| targets[*index].1 <= stretch.start).peekable();
        match needy.peek() {
            Some(_) => chunk.parts[0].targets = needy.collect(),
            None => chunk = self.empty_chunk(),
        }
        followed.position.has_moved = true;
        let mut ranges = marks(followed, is_last);
        // A checkpoint belongs to the file in which the piece starts, so the next one moves only with its last slice.
        ranges.extend(next.into_iter().flat_map(|next| marks(next, false)));
        self.submit(chunk, Coverage { ranges, before, start: stretch.start, checkpoint });
    }

    /// Stores which file holds each text, so that it is found again even if nothing has been read of it.
    pub fn record<'a>(&self, followed_files: impl Iterator<Item = &'a mut FollowedFile>) {
        self.store(followed_files.flat_map(|followed| marks(followed, false)).collect());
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
        self.store(keys.map(expiry::removal).collect());
    }

    pub fn store(&self, ranges: Vec<FileRange>) {
        self.submit(self.empty_chunk(), ranges.into());
    }

    fn empty_chunk(&self) -> Chunk {
        Chunk::new(self.rules.clone(), Arc::default(), Vec::new())
    }

    fn submit(&self, chunk: Chunk, coverage: Coverage) {
        if !chunk.text.is_empty() || !coverage.ranges.is_empty() {
            // An acknowledgement is what keeps a chunk from skipping the journal.
            self.runtime.block_on(self.intake.submit(chunk, Some(Ack::new().0), coverage));
        }
    }
}

/// Moves each target that is not ahead of the followed file's bookmark up to it.
fn marks(followed: &mut FollowedFile, is_at_the_end: bool) -> Vec<FileRange> {
    let offset = followed.bookmark.offset;
    let mark = Mark {
        first_path: path_text::store(&followed.first_path),
        real_path: path_text::store(&followed.real_path),
        id: followed.id,
        folder_id: followed.folder_id,
        bookmark: followed.bookmark.clone(),
    };
    followed.position.generation += 1;
    let progress = Progress {
        generation: followed.position.generation,
        stamp: followed.stamp,
        end: is_at_the_end.then_some(offset),
        mark: Some(Arc::new(mark)),
        gone_since: followed.gone_since,
        checkpoints: followed.position.checkpoints.clone(),
        ..Progress::default()
    };
    let mut ranges = Vec::new();
    for (key, taken) in followed.position.targets.iter_mut().filter(|(_, taken)| *taken <= offset) {
        *taken = offset;
        ranges.extend(key.clone().map(|file| FileRange { file, progress: progress.clone() }));
    }
    ranges
}
