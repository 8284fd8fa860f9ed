//! Follows files as they grow, appear and are rotated. One thread polls them, which works on every file system.

mod listing;
mod outlet;
mod rotation;
mod text;
mod trail;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use listing::{Found, Scope, files_in};
use outlet::{Known, Outlet};
use rotation::{Relatives, Verdict};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use trail::{Trail, Unread};

use super::open_files;
use super::service::{Setting, Stopped};
use crate::config::FileSource;
use crate::flow::FileId;
use crate::limits;

/// How often a file is looked at while it is open and active.
const POLL_TIME: Duration = Duration::from_millis(250);
/// How long after its last change that is.
const ACTIVE_TIME: Duration = Duration::from_secs(30);
/// A scan for new and reawakened files waits one more poll for each so many files, so its cost does not grow.
const FILES_PER_POLL: usize = 250;
/// The most pieces of one file that are read before the others have their turn.
const TURN_PIECES: usize = 16;
/// How long a writer may go on with a file that has been rotated or deleted.
const SETTLE_TIME: Duration = Duration::from_secs(5);
/// How long the position of a file that has gone is kept for a copy to turn up.
const LINGER_TIME: Duration = Duration::from_secs(15);

pub fn start(config: &FileSource, setting: Setting) -> anyhow::Result<Stopped> {
    let Setting { mut intake, rules, stop, off_limits, .. } = setting;
    let scope = Scope::new(&config.paths, off_limits)?;
    let (known, plan) = (std::mem::take(&mut intake.files), intake.plan.borrow().clone());
    let outlet = Outlet { intake, rules, plan, stop, runtime: Handle::current() };
    let (from_start, patterns) = (config.from_start, config.paths.join(", "));
    let (finished, stopped) = oneshot::channel::<()>();
    std::thread::Builder::new().name("follower".into()).spawn(move || {
        let mut follower = Follower { trails: outlet.recall(&known, &scope), scope, outlet };
        if from_start {
            follower.outlet.forget(follower.trails.drain(..));
        }
        follower.run((!from_start).then_some(known), &patterns);
        drop(finished);
    })?;
    Ok(stopped.map(drop).boxed_local())
}

struct Follower {
    scope: Scope,
    outlet: Outlet,
    trails: Vec<Trail>,
}

impl Follower {
    fn run(&mut self, mut known: Option<Arc<Known>>, patterns: &str) {
        let mut listed = Some(self.scope.list());
        let count = listed.as_ref().map_or(0, Vec::len);
        tracing::info!("following {patterns}: {count} {} so far", if count == 1 { "file" } else { "files" });
        let mut next_scan = Instant::now();
        loop {
            if let Some(listed) = &listed {
                self.locate(listed);
            }
            let Some(mut has_more) = self.read() else { return };
            if let Some(listed) = listed.take() {
                has_more |= self.welcome(listed, known.take().as_deref());
                self.tidy();
                next_scan = Instant::now() + POLL_TIME * (1 + self.trails.len() / FILES_PER_POLL) as u32;
            }
            if !has_more {
                let pause = async { tokio::time::timeout(POLL_TIME, self.outlet.stop.cancelled()).await };
                _ = self.outlet.runtime.block_on(pause);
            }
            if !self.poll() || Instant::now() >= next_scan {
                listed = Some(self.scope.list());
            }
        }
    }

    /// Looks at the active files. Returns `false` if one of them has been rotated.
    fn poll(&mut self) -> bool {
        let (now, mut are_in_place) = (Instant::now(), true);
        for trail in &mut self.trails {
            are_in_place &= match trail.loss {
                Some(loss) => loss.is_searched_for,
                None => trail.handle.is_none() || now - trail.changed >= ACTIVE_TIME || trail.look_again(),
            };
        }
        are_in_place
    }

    /// Finds each trail's file: in the listing, else where it was, else under another name in its folder.
    fn locate(&mut self, listed: &[Found]) {
        let listed: HashMap<FileId, &Found> = listed.iter().map(|file| (file.id, file)).collect();
        let mut folders: HashMap<PathBuf, HashMap<FileId, Found>> = HashMap::new();
        let mut claimed = HashSet::new();
        for trail in self.trails.iter_mut().filter(|trail| trail.loss.is_none()) {
            if !claimed.insert(trail.id) {
                trail.lose(false);
            } else if let Some(file) = listed.get(&trail.id) {
                trail.settle_in(file);
            } else if !trail.look_again() || trail.path.is_none() {
                let by_id =
                    |folder: &PathBuf| files_in(folder).into_iter().map(|file| (file.id, file)).collect();
                let siblings = folders.entry(trail.folder().to_owned()).or_insert_with_key(by_id);
                let is_certain =
                    trail.id.born.is_some() || trail.bookmark.offset > 0 || trail.handle.is_some();
                match siblings.get(&trail.id).filter(|_| is_certain) {
                    Some(file) => trail.settle_in(file),
                    None if trail.handle.is_none() => trail.lose(false),
                    None if trail.path.take().is_some() => trail.changed = Instant::now(),
                    None => {}
                }
            }
        }
    }

    /// Gives each file that has something a turn. Returns whether any has more, or `None` if told to stop.
    fn read(&mut self) -> Option<bool> {
        let most = open_files::limit().map_or(usize::MAX, |limit| limit / 8).min(limits::FOLLOWED_HANDLES);
        let mut open = self.trails.iter().filter(|trail| trail.handle.is_some()).count();
        let mut has_more = false;
        for trail in &mut self.trails {
            if open >= most
                && trail.path.is_some()
                && trail.handle.take_if(|_| trail.changed.elapsed() > SETTLE_TIME).is_some()
            {
                open -= 1;
            }
            let is_abandoned = trail.path.is_none() && trail.changed.elapsed() > SETTLE_TIME;
            if trail.is_due(&self.outlet) {
                open -= usize::from(trail.handle.is_some());
                has_more |= (0..TURN_PIECES)
                    .all(|_| self.outlet.may_read() && trail.send_piece(&self.outlet, open < most));
                open += usize::from(trail.handle.is_some());
            } else if is_abandoned && trail.loss.is_none() {
                trail.lose(false);
            }
        }
        (!self.outlet.stop.is_cancelled()).then_some(has_more)
    }

    /// Gives each file that has no trail a lost one or a new one. Returns whether there was any.
    fn welcome(&mut self, mut strangers: Vec<Found>, known: Option<&Known>) -> bool {
        let mut seen: HashSet<FileId> =
            self.trails.iter().filter(|trail| trail.loss.is_none()).map(|trail| trail.id).collect();
        strangers.retain(|file| seen.insert(file.id));
        let mut folders: HashSet<PathBuf> = HashSet::new();
        for trail in &mut self.trails {
            if trail.loss.as_mut().is_some_and(|loss| !std::mem::replace(&mut loss.is_searched_for, true)) {
                folders.insert(trail.folder().to_owned());
            }
        }
        if strangers.is_empty() && folders.is_empty() {
            return false;
        }
        let relatives = Relatives::of(&self.trails);
        let is_named_after_a_loss =
            |path: &Path| relatives.by_name(path).into_iter().any(|index| self.trails[index].loss.is_some());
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
            // If it cannot be read, its trail will say so.
            let index = match relatives.judge(&file, &self.trails).unwrap_or(Verdict::New) {
                Verdict::Continues(index) => index,
                Verdict::EndsEarly(index, bookmark) => {
                    self.outlet.step_back(&mut self.trails[index], bookmark);
                    index
                }
                Verdict::New if is_listed => {
                    new.push(self.outlet.new_trail(&file));
                    continue;
                }
                Verdict::New | Verdict::NotYet => continue,
            };
            self.trails[index].settle_in(&file);
            self.trails[index].unread = Unread::Unknown;
            moved.insert(index);
        }
        if let Some(known) = known.filter(|known| known.values().any(|progress| progress.mark.is_none())) {
            new.iter_mut().for_each(|trail| self.outlet.skip_sent(trail, known));
        }
        moved.extend(self.trails.len()..self.trails.len() + new.len());
        self.trails.extend(new.into_iter().rev());
        let trails = self.trails.iter_mut().enumerate();
        self.outlet.record(trails.filter(|(index, _)| moved.contains(index)).map(|(_, trail)| trail));
        !moved.is_empty()
    }

    /// Forgets the files that have gone, unless it is only their folder that cannot be read.
    fn tidy(&mut self) {
        let has_gone = |trail: &mut Trail| {
            trail.loss.is_some_and(|loss| loss.is_searched_for && loss.since.elapsed() > LINGER_TIME)
                && trail.real_path.try_exists().is_ok()
        };
        self.outlet.forget(self.trails.extract_if(.., has_gone));
    }
}
