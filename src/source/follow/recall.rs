//! What earlier runs have followed, for a follower to go on with and for a plain run to skip.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::followed_file::{FollowedFile, Position, Unread};
use super::listing::{Found, folder_id};
use super::rotation::{Relatives, Verdict};
use super::text::Text;
use crate::flow::{FileId, FileKey, Mark, Progress, least_checkpoint};
use crate::path_text;
use crate::plan::Plan;
use crate::source::expiry::Known;

/// The texts that were first found at a path that is `in_scope`, newest first.
pub fn recall(known: &Known, plan: &Plan, in_scope: impl Fn(&Path) -> bool) -> Vec<FollowedFile> {
    let mut texts: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (key, progress) in known {
        if let Some(mark) =
            progress.mark.as_deref().filter(|mark| in_scope(&path_text::restore(&mark.first_path)))
        {
            texts.entry(&key.path).or_default().push((key, progress, mark));
        }
    }
    texts
        .into_iter()
        .rev()
        .filter_map(|(name, marks)| recall_one(Position::new(plan, name), &marks))
        .collect()
}

fn recall_one(mut position: Position, marks: &[(&Arc<FileKey>, &Progress, &Mark)]) -> Option<FollowedFile> {
    let (_, latest, mark) = marks.iter().max_by_key(|(_, progress, _)| progress.generation)?;
    let mut own = Vec::new();
    for (key, taken) in &mut position.targets {
        let found = marks.iter().find(|(known, ..)| Some(*known) == key.as_ref());
        *taken = found.map_or(0, |(.., mark)| mark.bookmark.offset);
        own.push(found);
    }
    let is_own = |key: &Arc<FileKey>| position.targets.iter().any(|(own, _)| own.as_ref() == Some(key));
    position.other_keys = marks.iter().map(|(key, ..)| Arc::clone(key)).filter(|key| !is_own(key)).collect();
    let bookmarks = || own.iter().map(|found| found.map(|(.., mark)| &mark.bookmark));
    position.ahead = bookmarks().flatten().max_by_key(|bookmark| bookmark.offset).cloned();
    position.generation = latest.generation;
    for start in own.iter().flatten().flat_map(|(_, progress, _)| progress.checkpoints.keys()) {
        let needy =
            own.iter().zip(&position.targets).filter(|(_, (key, taken))| key.is_some() && taken <= start);
        let least =
            least_checkpoint(needy.map(|(found, _)| found.and_then(|own| own.1.checkpoints.get(start))));
        position.checkpoints.extend(least.map(|least| (*start, least)));
    }

    let [first_path, real_path] = [&mark.first_path, &mark.real_path].map(|path| path_text::restore(path));
    let present = Found::at(real_path.clone()).map(|file| file.id).filter(|id| id.is_like(&mark.id));
    let mut followed = FollowedFile::new(first_path, real_path, present.unwrap_or(mark.id), position);
    followed.folder_id = mark.folder_id.or_else(|| folder_id(followed.folder()));
    let least = bookmarks().min_by_key(|bookmark| bookmark.map(|bookmark| bookmark.offset));
    (followed.bookmark, followed.stamp) = (least.flatten().cloned().unwrap_or_default(), latest.stamp);
    followed.written = latest.stamp.modified;
    // This spares a complete archive from being inflated at every start.
    if own.iter().all(|found| found.is_some_and(|(_, progress, _)| progress.end.is_some())) {
        followed.unread = Unread::Nothing;
    }
    if latest.gone_since.is_some() {
        followed.lose(false);
        followed.gone_since = latest.gone_since;
    }
    Some(followed)
}

/// Tells a plain run how much of a file was sent while it was followed, by the follower's own rules for rotations.
pub struct Handover {
    /// Those whose file is where it was first found.
    in_place: HashMap<FileId, FollowedFile>,
    moved: Vec<FollowedFile>,
    relatives: Relatives,
}

impl Handover {
    pub fn new(known: &Known, plan: &Plan) -> Self {
        let (mut in_place, mut moved) = (HashMap::new(), Vec::new());
        for mut followed in recall(known, plan, |_| true) {
            let holds = |found: Found| {
                let is_after = |file: File| matches!(Text::after(&file, followed.furthest()), Ok(Some(_)));
                found.id == followed.id
                    && (found.stamp == followed.stamp || File::open(found.path).is_ok_and(is_after))
            };
            if followed.loss.is_none() && Found::at(followed.real_path.clone()).is_some_and(holds) {
                in_place.entry(followed.id).or_insert(followed);
                continue;
            }
            followed.lose(false);
            followed.look_for_folder();
            moved.push(followed);
        }
        Self { in_place, relatives: Relatives::of(&moved), moved }
    }

    /// For each target of the plan. Empty if the file's text was never followed.
    pub fn taken(&self, path: &Path) -> Vec<u64> {
        let followed = Found::at(path.to_owned()).and_then(|found| {
            self.in_place.get(&found.id).or_else(|| match self.relatives.judge(&found, &self.moved) {
                Ok(Verdict::Continues(index)) => Some(&self.moved[index]),
                _ => None,
            })
        });
        followed.iter().flat_map(|followed| &followed.position.targets).map(|(_, taken)| *taken).collect()
    }
}
