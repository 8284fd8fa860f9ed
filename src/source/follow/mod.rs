//! Follows files as they grow, appear and are rotated. One thread polls them, which works on every file system.

mod bridge;
mod first_start;
mod followed_file;
mod listing;
mod read;
mod recall;
mod rotation;
mod submitter;
mod text;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use first_start::FirstStart;
use followed_file::{FollowedFile, Unread};
use futures_util::FutureExt;
use jiff::Timestamp;
use listing::{Found, Scope, files_in, folder_id};
use read::SETTLE_TIME;
pub use recall::Handover;
use rotation::{Relatives, Verdict};
use submitter::Submitter;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::setting::{Setting, Stopped};
use super::{expiry, open_files};
use crate::config::FileSource;
use crate::flow::{FileId, FileKey, Progress};
use crate::limits;

/// How often a file is looked at while it is open and active.
const POLL_TIME: Duration = Duration::from_millis(250);
/// How long after its last change that is.
const ACTIVE_TIME: Duration = Duration::from_secs(30);
/// A scan for new and reawakened files waits one more poll for each so many files, so its cost does not grow.
const FILES_PER_POLL: usize = 250;
/// The most pieces of one file that are read before the others have their turn.
const TURN_PIECES: usize = 16;
/// How long a copy of a file that has gone may take to turn up.
const LINGER_TIME: Duration = Duration::from_secs(15);

pub fn start(config: &FileSource, setting: Setting) -> anyhow::Result<Stopped> {
    let Setting { mut intake, rules, stop, off_limits, .. } = setting;
    let scope = Scope::new(config, &off_limits);
    let (known, plan) = (std::mem::take(&mut intake.files), intake.plan.borrow().clone());
    let first_start = FirstStart::of(config, &plan, &known);
    let is_plain = |(key, progress): &(&Arc<FileKey>, &Progress)| {
        progress.mark.is_none() && !key.is_stored() && !config.from_start
    };
    let sent = known.iter().filter(is_plain).map(|(key, progress)| (key.clone(), progress.clone()));
    let sent_by_plain_runs = RefCell::new(sent.collect());
    let submitter = Submitter { intake, rules, plan, stop, runtime: Handle::current(), sent_by_plain_runs };
    let (from_start, patterns) = (config.from_start, config.paths.join(", "));
    let (finished, stopped) = oneshot::channel::<()>();
    std::thread::Builder::new().name("follower".into()).spawn(move || {
        submitter.store(expiry::sweep(&known, &off_limits));
        let followed_files = recall::recall(&known, &submitter.plan, |path| scope.covers(path));
        drop(known);
        let mut follower = Follower { followed_files, scope, submitter };
        if from_start {
            follower.submitter.forget(follower.followed_files.drain(..));
        }
        follower.run(first_start, &patterns);
        drop(finished);
    })?;
    Ok(stopped.map(drop).boxed_local())
}

struct Follower {
    scope: Scope,
    submitter: Submitter,
    followed_files: Vec<FollowedFile>,
}

impl Follower {
    fn run(&mut self, first_start: FirstStart, patterns: &str) {
        let mut listed = Some(self.scope.list());
        let count = listed.as_ref().map_or(0, Vec::len);
        tracing::info!("following {patterns}: {count} {} so far", if count == 1 { "file" } else { "files" });
        let (mut next_scan, mut first_start) = (Instant::now(), Some(first_start));
        loop {
            if let Some(listed) = &listed {
                self.locate(listed);
                first_start.iter().for_each(|first_start| self.skip_to_ends(first_start));
            }
            let Some(mut has_more) = self.read() else { return };
            if let Some(listed) = listed.take() {
                let polls = 1 + listed.len() / FILES_PER_POLL;
                has_more |= self.welcome(listed);
                if let Some(first_start) = first_start.take() {
                    self.skip_to_ends(&first_start);
                    self.submitter.store(first_start.notes);
                }
                self.tidy();
                next_scan = Instant::now() + POLL_TIME * polls as u32;
            }
            if !has_more {
                let pause = async { tokio::time::timeout(POLL_TIME, self.submitter.stop.cancelled()).await };
                _ = self.submitter.runtime.block_on(pause);
            }
            if !self.poll() || Instant::now() >= next_scan {
                listed = Some(self.scope.list());
            }
        }
    }

    fn skip_to_ends(&mut self, first_start: &FirstStart) {
        let rules = &self.submitter.rules;
        self.submitter.record(
            self.followed_files
                .iter_mut()
                .filter_map(|followed| first_start.skip(followed, rules).then_some(followed)),
        );
    }

    /// Looks at the active files. Returns `false` if one of them has been rotated.
    fn poll(&mut self) -> bool {
        let (now, mut are_in_place) = (Instant::now(), true);
        for followed in &mut self.followed_files {
            are_in_place &= match followed.loss {
                Some(loss) => loss.is_searched_for,
                None => {
                    followed.handle.is_none()
                        || now - followed.changed >= ACTIVE_TIME
                        || followed.look_again()
                }
            };
        }
        are_in_place
    }

    /// Finds each followed file's file: in the listing, else where it was, else under another name in its folder.
    fn locate(&mut self, listed: &[Found]) {
        let listed: HashMap<FileId, &Found> = listed.iter().map(|file| (file.id, file)).collect();
        let mut folders: HashMap<PathBuf, HashMap<FileId, Found>> = HashMap::new();
        let mut claimed = HashSet::new();
        for followed in self.followed_files.iter_mut().filter(|followed| followed.loss.is_none()) {
            if !claimed.insert(followed.id) {
                followed.lose(false);
            } else if let Some(file) = listed.get(&followed.id) {
                followed.settle_in(file);
            } else if !followed.look_again() || followed.path.is_none() {
                let by_id =
                    |folder: &PathBuf| files_in(folder).into_iter().map(|file| (file.id, file)).collect();
                let siblings = folders.entry(followed.folder().to_owned()).or_insert_with_key(by_id);
                let is_certain =
                    followed.id.born.is_some() || followed.bookmark.offset > 0 || followed.handle.is_some();
                match siblings.get(&followed.id).filter(|_| is_certain) {
                    Some(file) => followed.settle_in(file),
                    None if followed.handle.is_none() => followed.lose(false),
                    None if followed.path.take().is_some() => followed.changed = Instant::now(),
                    None => {}
                }
            }
        }
    }

    /// Gives each file that has something a turn. Returns whether any has more, or `None` if told to stop.
    fn read(&mut self) -> Option<bool> {
        let most = open_files::limit().map_or(usize::MAX, |limit| limit / 8).min(limits::FOLLOWED_HANDLES);
        let mut open = self.followed_files.iter().filter(|followed| followed.handle.is_some()).count();
        let (mut has_more, waiting) =
            (false, bridge::bridge_rotations(&mut self.followed_files, &self.submitter));
        for (_, followed) in
            self.followed_files.iter_mut().enumerate().filter(|(index, _)| !waiting.contains(index))
        {
            if open >= most
                && followed.path.is_some()
                && followed.handle.take_if(|_| followed.changed.elapsed() > SETTLE_TIME).is_some()
            {
                open -= 1;
            }
            let is_abandoned = followed.path.is_none() && followed.changed.elapsed() > followed.settle_time();
            if followed.is_due(&self.submitter) {
                open -= usize::from(followed.handle.is_some());
                has_more |= (0..TURN_PIECES)
                    .all(|_| self.submitter.may_read() && followed.send_piece(&self.submitter, open < most));
                open += usize::from(followed.handle.is_some());
            } else if is_abandoned && followed.loss.is_none() && followed.waits_for.is_none() {
                followed.lose(false);
            }
        }
        (!self.submitter.stop.is_cancelled()).then_some(has_more)
    }

    /// Gives each file that has no followed file a lost one or a new one. Returns whether there was any.
    fn welcome(&mut self, mut strangers: Vec<Found>) -> bool {
        let mut seen: HashSet<FileId> = self
            .followed_files
            .iter()
            .filter(|followed| followed.loss.is_none())
            .map(|followed| followed.id)
            .collect();
        strangers.retain(|file| seen.insert(file.id));
        let folders = self.folders_to_search(&strangers);
        if strangers.is_empty() && folders.is_empty() {
            return false;
        }
        let relatives = Relatives::of(&self.followed_files);
        let is_named_after_a_loss = |path: &Path| {
            relatives.by_name(path).into_iter().any(|index| self.followed_files[index].loss.is_some())
        };
        // A copy that the patterns do not name may hold the end of a lost file.
        let siblings = folders.iter().flat_map(|folder| files_in(folder));
        let siblings = siblings.filter(|file| is_named_after_a_loss(&file.path) && seen.insert(file.id));
        let mut candidates: Vec<_> = strangers
            .into_iter()
            .map(|file| (file, true))
            .chain(siblings.map(|file| (file, false)))
            .collect();
        candidates.sort_by_key(|(file, _)| Reverse(file.stamp.modified));

        let (mut moved, mut new) = (HashSet::new(), Vec::new());
        for (file, is_listed) in candidates {
            // If it cannot be read, its followed file will say so.
            let index = match relatives.judge(&file, &self.followed_files).unwrap_or(Verdict::New) {
                Verdict::Continues(index) => index,
                Verdict::EndsEarly(index, bookmark) => {
                    self.submitter.step_back(&mut self.followed_files[index], bookmark);
                    index
                }
                Verdict::New if is_listed => {
                    new.push(self.submitter.start_following(&file));
                    continue;
                }
                Verdict::New | Verdict::NotYet => continue,
            };
            self.followed_files[index].settle_in(&file);
            self.followed_files[index].unread = Unread::Unknown;
            moved.insert(index);
        }
        moved.extend(self.followed_files.len()..self.followed_files.len() + new.len());
        self.followed_files.extend(new.into_iter().rev());
        let followed_files = self.followed_files.iter_mut().enumerate();
        self.submitter.record(followed_files.filter(|(index, _)| moved.contains(index)).map(
            |(_, followed)| {
                followed.folder_id = folder_id(followed.folder());
                followed
            },
        ));
        !moved.is_empty()
    }

    /// The folders of files that have just been lost, and those that were out of sight and now show a file.
    fn folders_to_search(&mut self, strangers: &[Found]) -> HashSet<PathBuf> {
        let real_folder = |file: &Found| Some(file.path.canonicalize().ok()?.parent()?.to_owned());
        let in_sight: HashSet<PathBuf> = strangers.iter().filter_map(real_folder).collect();
        let mut folders = HashSet::new();
        for followed in &mut self.followed_files {
            let Some(loss) = &mut followed.loss else { continue };
            let (is_new, was_out_of_sight) =
                (!std::mem::replace(&mut loss.is_searched_for, true), loss.is_out_of_sight);
            let is_in_sight = !in_sight.is_empty() && in_sight.contains(followed.folder());
            if is_new || is_in_sight && !was_out_of_sight {
                followed.look_for_folder();
            }
            if is_new || is_in_sight && followed.loss.is_some_and(|loss| loss.is_out_of_sight) {
                folders.insert(followed.folder().to_owned());
            }
        }
        folders
    }

    /// Notes when lost files went, and forgets those that went long ago or of which nothing was read.
    fn tidy(&mut self) {
        let now = Timestamp::now();
        let has_just_gone = |followed: &&mut FollowedFile| {
            followed.gone_since.is_none()
                && followed
                    .loss
                    .is_some_and(|loss| loss.is_searched_for && loss.since.elapsed() > LINGER_TIME)
        };
        let mut gone = Vec::from_iter(self.followed_files.iter_mut().filter(has_just_gone));
        gone.iter_mut().for_each(|followed| followed.gone_since = Some(now));
        self.submitter.record(gone.into_iter());
        let cutoff =
            expiry::cutoff(self.followed_files.iter().filter_map(|followed| followed.gone_since), now);
        self.submitter.forget(self.followed_files.extract_if(.., |followed| {
            followed.gone_since.is_some_and(|time| time < cutoff || followed.furthest().offset == 0)
        }));
    }
}
