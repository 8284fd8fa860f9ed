//! `start_from: end`, which skips what files hold when a source first runs with their path for a target.
//!
//! That first run is noted among the positions. At any later start a file with no position is new, and is read whole.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use glob::Pattern;

use super::followed_file::FollowedFile;
use super::text::{Text, or_dry};
use crate::config::{FileSource, FileStart};
use crate::flow::{Bookmark, FileKey, FileRange, Origin, Progress, SourceRules};
use crate::path_text;
use crate::plan::Plan;
use crate::source::decode::unless_marked;
use crate::source::expiry::Known;
use crate::source::resume::key_for;
use crate::source::{Framer, globs};

#[derive(Default)]
pub struct FirstStart {
    /// For each target of the plan, the source's paths with which it has run before. `None` if it skips nothing.
    earlier_paths: Vec<Option<Vec<Pattern>>>,
    /// To be stored once the ends are.
    pub notes: Vec<FileRange>,
}

impl FirstStart {
    pub fn of(source: &FileSource, plan: &Plan, known: &Known) -> Self {
        let mut first_start = Self::default();
        for target in plan.targets.iter().filter(|_| source.start_from == FileStart::End) {
            let (mut earlier, mut has_new) = (Vec::new(), false);
            for path in globs::anchored(&source.paths) {
                match key_for(target, &format!("{}{}", FileKey::STARTED, path.as_str())) {
                    Some(key) if known.contains_key(&key) => earlier.push(path),
                    key => {
                        let note = |key| FileRange { file: Arc::new(key), progress: Progress::default() };
                        first_start.notes.extend(key.map(note));
                        has_new = true;
                    }
                }
            }
            first_start.earlier_paths.push((has_new && !source.from_start).then_some(earlier));
        }
        first_start
    }

    /// Which targets skip a file, given which of them have a position in it.
    pub fn skippers(&self, path: &Path, has_position: impl Iterator<Item = bool>) -> Vec<bool> {
        let is_new = |earlier: &Vec<Pattern>| {
            !std::path::absolute(path).is_ok_and(|path| globs::names(earlier, &path))
        };
        self.earlier_paths
            .iter()
            .zip(has_position)
            .map(|(earlier, has)| !has && earlier.as_ref().is_some_and(is_new))
            .collect()
    }

    /// How much each target is to skip of a file, given which of them have a position in it, and the bookmark there.
    pub fn skipped(
        &self,
        path: &Path,
        rules: &Arc<SourceRules>,
        has_position: impl Iterator<Item = bool>,
    ) -> Option<(Vec<u64>, Bookmark)> {
        let skips = self.skippers(path, has_position);
        // A file that cannot be read is reported when its turn comes.
        let end = skips.contains(&true).then(|| end_of(path, rules))?.ok()?;
        Some((skips.iter().map(|skips| if *skips { end.offset } else { 0 }).collect(), end))
    }

    /// Returns whether its position has moved.
    pub(super) fn skip(&self, followed: &mut FollowedFile, rules: &Arc<SourceRules>) -> bool {
        let targets = &mut followed.position.targets;
        let skipped = followed
            .path
            .as_ref()
            .and_then(|path| self.skipped(path, rules, targets.iter().map(|(_, taken)| *taken > 0)));
        let Some((skipped, end)) = skipped else { return false };
        targets.iter_mut().zip(skipped).for_each(|((_, taken), skipped)| *taken = skipped.max(*taken));
        if targets.iter().all(|(_, taken)| *taken >= end.offset) {
            followed.bookmark = end;
        }
        true
    }
}

/// The file is read through, since its start may hold a header, and its last record may be half written.
fn end_of(path: &Path, rules: &Arc<SourceRules>) -> io::Result<Bookmark> {
    let file = File::open(path)?;
    let (text, edges) = Text::at(&file, 0)?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let (origin, start) = (Arc::new(Origin::of_file(path_text::show(path))), Bookmark::default());
    let mut framer = Framer::new(text, rules.clone(), origin, usize::MAX)
        .resuming(&start, edges)
        .decoding(unless_marked(&file, rules.encoding)?);
    let mut end = start;
    while or_dry(framer.next_piece())?.or_else(|| framer.piece_after_silence(false)).is_some() {
        end = framer.bookmark();
    }
    Ok(end)
}
