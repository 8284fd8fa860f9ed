//! Works out which parts of a file each target still needs.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use indicatif::ProgressBar;
use jiff::Timestamp;

use super::expiry::Known;
use super::{Piece, archive, decode};
use crate::flow::{Checkpoint, Coverage, FileKey, FileRange, FileStamp, Progress, Stretch};
use crate::path_text;
use crate::plan::{Plan, TargetPlan};

const READ_BYTES: usize = 256 << 10;

/// One file's progress for each target of the plan. A target that sends nothing has none, and reads it all.
pub struct Resume(Vec<Option<FileRange>>);

/// Finds the positions of a file's texts.
pub struct Positions<'a> {
    path: &'a Path,
    /// As its keys have it.
    name: String,
    stamp: FileStamp,
    plan: &'a Plan,
    known: &'a Known,
    from_start: bool,
    /// Whether each member of an archive that has changed still holds what was taken in. One pass finds out for all.
    members_holding: OnceCell<HashMap<&'a FileKey, bool>>,
}

impl<'a> Positions<'a> {
    pub fn new(
        path: &'a Path,
        file: &File,
        plan: &'a Plan,
        known: &'a Known,
        from_start: bool,
    ) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let stamp =
            FileStamp { bytes: metadata.len(), modified: last_change(&metadata).map_err(io::Error::other)? };
        let name = path_text::store(path.canonicalize()?);
        Ok(Self { path, name, stamp, plan, known, from_start, members_holding: OnceCell::new() })
    }

    /// For each target of the plan.
    fn keys(&self, member: &str) -> impl Iterator<Item = Option<FileKey>> {
        let path = format!("{}{member}", self.name);
        self.plan.targets.iter().map(move |target| key_for(target, &path))
    }

    /// Progress counts only while the file still holds the very text that was taken in. `member` is an archive's key
    /// for one, or empty for the file itself.
    pub fn resume(&self, member: &str) -> io::Result<Resume> {
        let (stamp, from_start) = (self.stamp, self.from_start);
        let range = |file: FileKey| {
            let holds = |known| {
                if member.is_empty() { still_holds(self.path, known) } else { self.member_holds(&file) }
            };
            let progress = match self.known.get(&file) {
                None => Progress { stamp, ..Progress::default() },
                Some(known) if !from_start && known.stamp == stamp => {
                    Progress { gone_since: None, ..known.clone() }
                }
                Some(known) if !from_start && holds(known)? => {
                    Progress { stamp, end: None, gone_since: None, ..known.clone() }
                }
                Some(known) => Progress { generation: known.generation + 1, stamp, ..Progress::default() },
            };
            Ok(FileRange { file: Arc::new(file), progress })
        };
        self.keys(member).map(|key| key.map(range).transpose()).collect::<io::Result<_>>().map(Resume)
    }

    fn member_holds(&self, key: &FileKey) -> io::Result<bool> {
        let holding = self.members_holding.get_or_init(|| {
            let mut holding = HashMap::new();
            let Ok(file) = File::open(self.path) else { return holding };
            archive::each_text(&file, &ProgressBar::hidden(), &mut |member, text| {
                let known = self.keys(&member.key).flatten().filter_map(|key| self.known.get_key_value(&key));
                let (keys, sent): (Vec<_>, Vec<_>) = known.map(|(key, progress)| (&**key, progress)).unzip();
                if let Ok(verdicts) = text.and_then(|text| which_hold(text, &sent)) {
                    holding.extend(keys.into_iter().zip(verdicts));
                }
                ControlFlow::Continue(())
            });
            holding
        });
        holding
            .get(key)
            .copied()
            .ok_or_else(|| io::Error::other("it is damaged in a part that was sent before"))
    }
}

impl Resume {
    /// An archive's own position has no text. It only says whether anything is left to send, which spares unpacking
    /// it. Sets that for the `chosen` targets, and returns what is to be stored.
    pub fn settle_archive(
        &mut self,
        chosen: impl IntoIterator<Item = bool>,
        is_done: bool,
    ) -> Vec<FileRange> {
        let targets = self
            .0
            .iter_mut()
            .zip(chosen)
            .filter_map(|(target, is_chosen)| target.as_mut().filter(|_| is_chosen));
        let settle = |target: &mut FileRange| {
            let Progress { generation, stamp, .. } = target.progress;
            target.progress = Progress {
                generation: generation + 1,
                stamp,
                end: is_done.then_some(0),
                ..Progress::default()
            };
            target.clone()
        };
        targets.map(settle).collect()
    }

    /// For a member. A target that is done with the `archive` needs none of it.
    pub fn within(mut self, archive: &Self) -> Self {
        for (own, whole) in self.0.iter_mut().flatten().zip(archive.0.iter().flatten()) {
            if whole.progress.is_complete() {
                let all = Stretch { start: 0, end: u64::MAX, crc: 0 };
                own.progress = Progress { stretches: vec![all], end: Some(all.end), ..Progress::default() };
            }
        }
        self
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
            let crc = checksum(&mut BufReader::with_capacity(READ_BYTES, text_of(path)?), end)?
                .ok_or(io::ErrorKind::UnexpectedEof)?;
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
    Ok(which_hold(text_of(path)?, &[progress])?[0])
}

/// Whether the text has the stretches of each of these.
fn which_hold(text: impl Read, sent: &[&Progress]) -> io::Result<Vec<bool>> {
    let stretches = sent.iter().flat_map(|progress| &progress.stretches);
    let edges = BTreeSet::from_iter(stretches.flat_map(|stretch| [stretch.start, stretch.end]));
    let (mut text, mut parts, mut start) = (BufReader::with_capacity(READ_BYTES, text), Vec::new(), 0);
    for end in edges {
        let Some(crc) = checksum(&mut text, end - start)? else { break };
        parts.push(Stretch { start, end, crc });
        start = end;
    }
    let holds = |wanted: &Stretch| {
        let mut found = Stretch { start: wanted.start, end: wanted.start, crc: 0 };
        parts.iter().filter(|part| part.end <= wanted.end).for_each(|part| _ = found.join(part));
        found == *wanted
    };
    Ok(sent.iter().map(|progress| progress.stretches.iter().all(holds)).collect())
}

fn text_of(path: &Path) -> io::Result<impl Read> {
    decode(File::open(path)?)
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
