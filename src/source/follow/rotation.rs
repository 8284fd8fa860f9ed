//! Tells a new file from a copy of one that is followed, or was.
//!
//! Neither an inode nor a checksum is proof alone. A file takes over from a lost one only if it holds the same text,
//! and where that text is short, only if it is also named as a rotation would be.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::followed_file::{FollowedFile, open};
use super::listing::Found;
use super::text::Text;
use crate::flow::Bookmark;
use crate::limits::EDGE_BYTES;
use crate::path_text;
use crate::source::resume::last_change;

/// How long after its last write a copy waits for its original to be cut back or deleted.
const COPY_WAIT: Duration = Duration::from_secs(10);
/// A compressor gives its output the original's time, in whole seconds.
const TIME_SLACK: SignedDuration = SignedDuration::from_secs(2);

pub enum Verdict {
    New,
    /// It may be a rotation that is under way.
    NotYet,
    /// It takes over from the followed file at this index.
    Continues(usize),
    /// Likewise, but it ends at this bookmark: it was made before the last lines were written and read.
    EndsEarly(usize, Bookmark),
}

/// Finds the few followed files that a file could belong to.
#[derive(Default)]
pub struct Relatives {
    by_stem: HashMap<String, Vec<usize>>,
    /// Lost ones, by the checksum of their start.
    by_head: HashMap<u32, Vec<usize>>,
    /// Those whose file is not where it was, however long ago it went.
    by_path: HashMap<PathBuf, Vec<usize>>,
    by_birth: HashMap<(u64, Timestamp), Vec<usize>>,
}

impl Relatives {
    pub fn of(followed_files: &[FollowedFile]) -> Self {
        let mut relatives = Self::default();
        for (index, followed) in followed_files.iter().enumerate() {
            if followed.path.is_none() {
                relatives.by_path.entry(followed.real_path.clone()).or_default().push(index);
            }
            if let Some(born) = followed.id.born.filter(|_| followed.loss.is_some()) {
                relatives.by_birth.entry((followed.id.inode, born)).or_default().push(index);
            }
            // No rotation takes this long.
            if followed.gone_since.is_some() && !followed.loss.is_some_and(|loss| loss.is_out_of_sight) {
                continue;
            }
            relatives.by_stem.entry(stem(&followed.real_path)).or_default().push(index);
            if followed.loss.is_some() && is_proof(followed.furthest()) {
                relatives.by_head.entry(followed.furthest().edges[0]).or_default().push(index);
            }
        }
        relatives
    }

    /// Those whose name this one's starts with, as `app.log.2.gz` and `app-2030.log` do with `app.log`.
    pub fn by_name(&self, path: &Path) -> Vec<usize> {
        let name = path_text::store(path.file_name().unwrap_or_default());
        let ends = name.match_indices(|c: char| !c.is_alphanumeric()).map(|(end, _)| end).chain([name.len()]);
        ends.filter_map(|end| self.by_stem.get(&name[..end])).flatten().copied().collect()
    }

    pub fn judge(&self, found: &Found, followed_files: &[FollowedFile]) -> io::Result<Verdict> {
        let mut by_name = self.by_name(&found.path);
        if by_name.is_empty() && self.by_head.is_empty() && self.by_path.is_empty() {
            return Ok(Verdict::New);
        }
        let Some(file) = open(&found.path, found.id)? else { return Ok(Verdict::NotYet) };
        let real_path = found.path.canonicalize()?;
        by_name.retain(|index| {
            followed_files[*index].id == found.id || may_be_rotation(&real_path, &followed_files[*index])
        });
        let mut same = self.by_path.get(&real_path).cloned().unwrap_or_default();
        same.retain(|index| has_come_back(found, &followed_files[*index]));
        same.extend(
            found.id.born.and_then(|born| self.by_birth.get(&(found.id.inode, born))).into_iter().flatten(),
        );
        for original in
            same.iter().map(|index| &followed_files[*index]).filter(|followed| followed.loss.is_none())
        {
            if original.furthest().offset > 0 && Text::after(&file, original.furthest())?.is_some() {
                return Ok(Verdict::NotYet);
            }
        }
        let (head, is_compressed) = Text::head(&file)?;
        let is_fresh = is_fresh(&file)?;
        for original in
            by_name.iter().map(|index| &followed_files[*index]).filter(|followed| followed.loss.is_none())
        {
            if (is_fresh || original.path.is_none()) && may_be_copy(&file, &head, is_compressed, original)? {
                return Ok(Verdict::NotYet);
            }
        }

        let by_head = self.by_head.get(&crc32fast::hash(&head)).map_or(&[][..], Vec::as_slice);

        same.sort_unstable();
        by_name.sort_unstable();
        let is_recent = |index: &&usize| {
            let written = followed_files[**index].written;
            written > Timestamp::now() || written.duration_since(found.stamp.modified) <= TIME_SLACK
        };
        let mut lost: Vec<usize> =
            by_head.iter().chain(by_name.iter().filter(is_recent)).chain(&same).copied().collect();
        lost.retain(|index| {
            followed_files[*index].loss.is_some() && followed_files[*index].furthest().offset > 0
        });
        lost.sort_by_cached_key(|index| {
            let is_related = [&same, &by_name].map(|related| related.binary_search(index).is_ok());
            (Reverse((followed_files[*index].furthest().offset, is_related)), *index)
        });
        lost.dedup();
        for index in &lost {
            if Text::after(&file, followed_files[*index].furthest())?.is_some() {
                return Ok(Verdict::Continues(*index));
            }
        }
        for index in lost.into_iter().filter(|index| by_head.contains(index) && by_name.contains(index)) {
            let followed = &followed_files[index];
            if followed.loss.is_some_and(|loss| loss.is_truncation)
                && followed.id != found.id
                && let Some((offset, edges)) = Text::end_before(&file, followed.bookmark.offset)?
            {
                let bookmark = Bookmark {
                    offset,
                    edges: edges.checksums(),
                    utf16_units: edges.utf16_units,
                    ..followed.bookmark.clone()
                };
                return Ok(Verdict::EndsEarly(index, bookmark));
            }
        }

        Ok(Verdict::New)
    }
}

/// Whether a file at the path of a lost one, which holds its text, is that file again and not a new one that starts alike.
fn has_come_back(found: &Found, followed: &FollowedFile) -> bool {
    is_proof(followed.furthest())
        || found.stamp == followed.stamp
        || found.id.is_like(&followed.id) && found.id.device != followed.id.device
        || followed.loss.is_some_and(|loss| loss.is_out_of_sight)
}

/// Whether so much text is behind the bookmark that another file will not have the same by chance.
fn is_proof(bookmark: &Bookmark) -> bool {
    bookmark.offset >= EDGE_BYTES as u64
}

/// `app` for `app.log` and `app.log.1`.
fn stem(path: &Path) -> String {
    let is_numbered =
        path.extension().is_some_and(|number| number.as_encoded_bytes().iter().all(u8::is_ascii_digit));
    let name = if is_numbered { path.with_extension("") } else { path.to_owned() };
    path_text::store(name.file_stem().unwrap_or_default())
}

/// A rotation stays in its folder, and its name grows or is numbered on.
fn may_be_rotation(path: &Path, followed: &FollowedFile) -> bool {
    path.parent() == Some(followed.folder())
        && path != followed.real_path
        && path.as_os_str().len() >= followed.real_path.as_os_str().len()
}

fn is_fresh(file: &File) -> io::Result<bool> {
    let changed = last_change(&file.metadata()?).map_err(io::Error::other)?;
    Ok(Timestamp::now().duration_since(changed).unsigned_abs() < COPY_WAIT)
}

/// Whether all of the file so far is the start of the original.
fn may_be_copy(file: &File, head: &[u8], is_compressed: bool, original: &FollowedFile) -> io::Result<bool> {
    let Some(source) = original.open()? else { return Ok(true) };
    let len = if is_compressed {
        head.len() as u64
    } else {
        Text::end_before(file, u64::MAX)?.map_or(0, |end| end.0)
    };
    let edges = |file| Text::at(file, len).map(|text| text.map(|(_, edges)| edges.checksums()));
    let is_same = edges(file)? == edges(&source)?;
    // It may have been cut back this very moment.
    Ok(is_same || Text::after(&source, &original.bookmark)?.is_none())
}
