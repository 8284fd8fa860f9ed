//! Works out which parts of a file each target still needs.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Piece, decode};
use crate::flow::{Checkpoint, Coverage, FileKey, FileRange, FileStamp, Progress, Stretch};
use crate::path_text;
use crate::plan::{Plan, TargetPlan};

/// One file's progress for each target of the plan. A target that sends nothing has none, and reads it all.
pub struct Resume(Vec<Option<FileRange>>);

impl Resume {
    /// Progress counts only while the file still holds the very text that was taken in.
    pub fn new(
        path: &Path,
        file: &File,
        plan: &Plan,
        known: &HashMap<Arc<FileKey>, Progress>,
        from_start: bool,
    ) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let stamp =
            FileStamp { bytes: metadata.len(), modified: last_change(&metadata).map_err(io::Error::other)? };
        let canonical = path.canonicalize()?;
        let mut targets = Vec::new();
        for target in &plan.targets {
            let Some(file) = key_for(target, &path_text::store(&canonical)).map(Arc::new) else {
                targets.push(None);
                continue;
            };
            let progress = match known.get(&file) {
                None => Progress { stamp, ..Progress::default() },
                Some(known) if !from_start && known.stamp == stamp => {
                    Progress { gone_since: None, ..known.clone() }
                }
                Some(known) if !from_start && still_holds(path, known)? => {
                    Progress { stamp, end: None, gone_since: None, ..known.clone() }
                }
                Some(known) => Progress { generation: known.generation + 1, stamp, ..Progress::default() },
            };
            targets.push(Some(FileRange { file, progress }));
        }
        Ok(Self(targets))
    }

    /// How much each target has of a file that has no position yet because 0.1.0 stored its name with U+FFFD for
    /// the bytes that are not UTF-8. Empty for any other file.
    pub fn sent_under_old_name(
        path: &Path,
        plan: &Plan,
        known: &HashMap<Arc<FileKey>, Progress>,
    ) -> Vec<u64> {
        let Some(path) = path.canonicalize().ok().filter(|path| path.to_str().is_none()) else {
            return Vec::new();
        };
        let name = path.to_string_lossy();
        let sent = |target| {
            let progress = known.get(&key_for(target, &name)?).filter(|_| !Path::new(&*name).exists())?;
            let (is_sent, end) = progress.at(0);
            (is_sent && still_holds(&path, progress).ok()?).then_some(end)
        };
        plan.targets.iter().map(|target| sent(target).unwrap_or(0)).collect()
    }

    pub fn is_complete(&self) -> bool {
        self.0.iter().all(|target| target.as_ref().is_some_and(|target| target.progress.is_complete()))
    }

    /// Counts as taken in the start of the text that each target has had from a follower. Returns what that changes,
    /// which is to be stored.
    pub fn take_over(&mut self, path: &Path, followed: Vec<u64>) -> io::Result<Vec<FileRange>> {
        let mut changed = Vec::new();
        for (target, taken) in self.0.iter_mut().zip(followed) {
            let Some(FileRange { file, progress }) = target else { continue };
            if taken == 0 || matches!(progress.at(0), (true, end) if end >= taken) {
                continue;
            }
            let joined = progress.stretches.extract_if(.., |stretch| stretch.start <= taken);
            let end = joined.map(|stretch| stretch.end).fold(taken, u64::max);
            let crc = checksum(&mut text_of(path)?, end)?.ok_or(io::ErrorKind::UnexpectedEof)?;
            progress.stretches.insert(0, Stretch { start: 0, end, crc });
            progress.generation += 1;
            changed.push(FileRange { file: file.clone(), progress: progress.clone() });
        }
        Ok(changed)
    }

    /// For each target.
    pub fn has_positions(&self) -> impl Iterator<Item = bool> {
        self.0
            .iter()
            .map(|target| target.as_ref().is_some_and(|target| !target.progress.stretches.is_empty()))
    }

    pub fn skips_anything(&self) -> bool {
        self.0.iter().flatten().any(|target| !target.progress.stretches.is_empty())
    }

    /// The next offset at which the set of targets that need the text changes.
    pub fn next_change(&self, offset: u64) -> u64 {
        self.0.iter().flatten().map(|target| target.progress.at(offset).1).min().unwrap_or(u64::MAX)
    }

    /// How much an earlier run took in of the piece that starts at `offset`.
    pub fn checkpoint(&self, offset: u64) -> Option<&Checkpoint> {
        self.0.iter().flatten().find_map(|target| target.progress.checkpoints.get(&offset))
    }

    /// Addresses the piece to the targets that need it, and returns what it will add to their progress. `None` if
    /// no target does.
    pub fn address(&self, piece: &mut Piece) -> Option<Coverage> {
        let needs = |target: &FileRange| !target.progress.at(piece.stretch.start).0;
        let mut needy =
            (0..self.0.len()).filter(|index| self.0[*index].as_ref().is_none_or(needs)).peekable();
        needy.peek()?;
        piece.chunk.parts[0].targets = needy.collect();
        let (stretch, end) = match piece.is_unfinished {
            true => (None, piece.is_last.then_some(piece.stretch.start)),
            false => (Some(piece.stretch), piece.is_last.then_some(piece.stretch.end)),
        };
        let needy = self.0.iter().flatten().filter(|target| needs(target));
        Some(Coverage::of_stretch(needy, piece.stretch.start, stretch, end))
    }
}

/// `None` for a target that sends nothing, and so keeps no position.
pub fn key_for(target: &TargetPlan, path: &str) -> Option<FileKey> {
    (!target.properties.is_dry()).then(|| FileKey {
        path: path.to_owned(),
        endpoint: target.id.endpoint.clone(),
        database: target.id.database.clone(),
        table: target.properties.catch_all().map(str::to_owned),
    })
}

/// A program can set a file's time of modification back, but not its time of change.
#[cfg(unix)]
pub fn last_change(metadata: &Metadata) -> anyhow::Result<Timestamp> {
    use std::os::unix::fs::MetadataExt;
    Ok(Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32)?)
}

#[cfg(not(unix))]
pub fn last_change(metadata: &Metadata) -> anyhow::Result<Timestamp> {
    Ok(metadata.modified()?.try_into()?)
}

pub fn still_holds(path: &Path, progress: &Progress) -> io::Result<bool> {
    let (mut text, mut offset) = (text_of(path)?, 0);
    for stretch in &progress.stretches {
        io::copy(&mut text.by_ref().take(stretch.start - offset), &mut io::sink())?;
        if checksum(&mut text, stretch.end - stretch.start)? != Some(stretch.crc) {
            return Ok(false);
        }
        offset = stretch.end;
    }
    Ok(true)
}

fn text_of(path: &Path) -> io::Result<impl BufRead> {
    Ok(BufReader::with_capacity(1 << 18, decode(File::open(path)?)?))
}

/// Of the next `len` bytes. `None` if there are not so many.
fn checksum(text: &mut impl BufRead, len: u64) -> io::Result<Option<u32>> {
    let (mut part, mut crc) = (text.take(len), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = part.fill_buf()? {
        crc.update(bytes);
        let len = bytes.len();
        part.consume(len);
    }
    Ok((part.limit() == 0).then(|| crc.finalize()))
}
