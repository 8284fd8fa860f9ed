//! How much of a file has been taken in.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Mark};

/// A file, as read for one endpoint, database and table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileKey {
    pub path: String,
    pub endpoint: String,
    pub database: String,
    pub table: Option<String>,
}

impl FileKey {
    /// Starts the path of a key that only notes that a source has run.
    pub const STARTED: &str = "started:";

    /// For data of the queue's own that is read again.
    pub fn stored(path: String) -> Self {
        Self { path, endpoint: String::new(), database: String::new(), table: None }
    }

    /// Parts the path of an archive from what names a member in it. No path holds it.
    pub const MEMBER_MARK: char = '\0';

    /// The path of the file on disk.
    pub fn file_path(&self) -> &str {
        self.path.split(Self::MEMBER_MARK).next().unwrap_or_default()
    }

    pub fn is_stored(&self) -> bool {
        self.endpoint.is_empty()
    }
}

/// Changes whenever the file does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    pub bytes: u64,
    pub modified: jiff::Timestamp,
}

/// Whole records, by their offsets in the decompressed text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub start: u64,
    pub end: u64,
    /// Tells a file that has grown from one that has been rewritten.
    pub crc: u32,
}

impl Stretch {
    /// Grows to cover `next` if that follows directly.
    pub fn join(&mut self, next: &Stretch) -> bool {
        if self.end != next.start {
            return false;
        }
        let hasher = |stretch: &Stretch| {
            crc32fast::Hasher::new_with_initial_len(stretch.crc, stretch.end - stretch.start)
        };
        let mut joined = hasher(self);
        joined.combine(&hasher(next));
        (self.end, self.crc) = (next.end, joined.finalize());
        true
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Rises when the file is sent again from its start, which voids what was recorded before.
    pub generation: u64,
    pub stamp: FileStamp,
    /// In order, and none touching the next.
    pub stretches: Vec<Stretch>,
    /// The length of the text, once the end of the file as stamped has been taken in.
    pub end: Option<u64>,
    /// A followed file has this in place of stretches, and a new generation for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mark: Option<Arc<Mark>>,
    /// When its file was first missed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gone_since: Option<jiff::Timestamp>,
    /// Chunks that are taken in only in part, by the offset at which they start.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checkpoints: BTreeMap<u64, Checkpoint>,
}

impl Progress {
    /// The generation of a file that has gone, which takes it out of the manifest.
    pub const GONE: u64 = u64::MAX;

    /// Adding the same progress twice changes nothing.
    pub fn add(&mut self, other: &Progress) {
        if other.generation != self.generation {
            if other.generation > self.generation {
                self.clone_from(other);
            }
            return;
        }
        if other.stamp != self.stamp {
            (self.stamp, self.end) = (other.stamp, None);
        }
        (self.end, self.gone_since) = (other.end.or(self.end), other.gone_since);
        for new in &other.stretches {
            let index = self.stretches.partition_point(|known| known.end <= new.start);
            let is_known = self.stretches.get(index).is_some_and(|known| known.start < new.end);
            if !is_known && new.start < new.end {
                self.stretches.insert(index, *new);
            }
        }
        self.stretches.dedup_by(|next, previous| previous.join(next));
        let mut checkpoints = std::mem::take(&mut self.checkpoints);
        checkpoints.extend(other.checkpoints.clone());
        checkpoints.retain(|start, _| !self.at(*start).0);
        self.checkpoints = checkpoints;
    }

    pub fn is_complete(&self) -> bool {
        match self.stretches[..] {
            [] => self.end == Some(0),
            [only] => only.start == 0 && self.end == Some(only.end),
            _ => false,
        }
    }

    /// Whether the text at `offset` has been taken in, and up to where that holds.
    pub fn at(&self, offset: u64) -> (bool, u64) {
        match self.stretches.iter().find(|stretch| stretch.end > offset) {
            Some(stretch) if stretch.start <= offset => (true, stretch.end),
            Some(stretch) => (false, stretch.start),
            None => (false, u64::MAX),
        }
    }
}

/// Progress that counts once the data it stands for is on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileRange {
    pub file: Arc<FileKey>,
    pub progress: Progress,
}

/// What a chunk covers of a file that can be read again.
#[derive(Default)]
pub struct Coverage {
    /// One for each target.
    pub ranges: Vec<FileRange>,
    /// The same as they stand before the chunk, which starts at the offset `start`.
    pub before: Vec<FileRange>,
    pub start: u64,
    /// How much of the chunk an earlier run has taken in.
    pub checkpoint: Option<Checkpoint>,
}

impl From<Vec<FileRange>> for Coverage {
    fn from(ranges: Vec<FileRange>) -> Self {
        Self { ranges, ..Self::default() }
    }
}

impl Coverage {
    /// For a chunk that adds `stretch` to each of these, and that is the last if there is an `end`.
    pub fn of_stretch<'a>(
        known: impl Iterator<Item = &'a FileRange> + Clone,
        start: u64,
        stretch: Option<Stretch>,
        end: Option<u64>,
    ) -> Self {
        let ranges = |stretch: Option<Stretch>, end| {
            let range = |FileRange { file, progress }: &FileRange| {
                let (generation, stamp, stretches) =
                    (progress.generation, progress.stamp, Vec::from_iter(stretch));
                let progress = Progress { generation, stamp, stretches, end, ..Progress::default() };
                FileRange { file: file.clone(), progress }
            };
            known.clone().map(range).collect()
        };
        let checkpoint = least_checkpoint(known.clone().map(|known| known.progress.checkpoints.get(&start)));
        Self { ranges: ranges(stretch, end), before: ranges(None, None), start, checkpoint }
    }

    /// What stands for the chunk's records up to `checkpoint`.
    pub fn up_to(&self, checkpoint: &Checkpoint) -> Vec<FileRange> {
        let mut ranges = self.before.clone();
        for range in &mut ranges {
            range.progress.checkpoints.insert(self.start, checkpoint.clone());
        }
        ranges
    }
}

/// A chunk goes to all its targets together, so it starts where the one that has least of it needs it to.
pub fn least_checkpoint<'a>(of_targets: impl Iterator<Item = Option<&'a Checkpoint>>) -> Option<Checkpoint> {
    of_targets.min_by_key(|checkpoint| checkpoint.map(Checkpoint::order)).flatten().cloned()
}

impl FileRange {
    /// Files are read one at a time, so a range can only continue the last one.
    pub fn add_to(self, ranges: &mut Vec<FileRange>) {
        match ranges.last_mut() {
            Some(last) if last.file == self.file => last.progress.add(&self.progress),
            _ => ranges.push(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &[u8] = b"one two three";

    fn piece(start: usize, end: usize) -> Progress {
        let stretch =
            Stretch { start: start as u64, end: end as u64, crc: crc32fast::hash(&TEXT[start..end]) };
        let end = (end == TEXT.len()).then_some(end as u64);
        Progress { stretches: vec![stretch], end, ..Progress::default() }
    }

    #[test]
    fn pieces_in_any_order_add_up_to_the_whole() {
        let mut progress = piece(8, 13);
        progress.add(&piece(0, 4));
        assert_eq!([0, 4, 9].map(|offset| progress.at(offset)), [(true, 4), (false, 8), (true, 13)]);
        assert!(!progress.is_complete());
        progress.add(&piece(4, 8));
        progress.add(&piece(4, 8));
        assert_eq!(progress, piece(0, 13));
        assert!(progress.is_complete());
    }

    #[test]
    fn a_new_generation_voids_the_old() {
        let mut progress = piece(0, 13);
        progress.add(&Progress { generation: 1, ..piece(0, 4) });
        progress.add(&piece(4, 13));
        assert_eq!(progress.at(4), (false, u64::MAX));
    }
}
