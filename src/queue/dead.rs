//! The dead-letter store: numbered log files whose records are a frame number, a count and compressed letters.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::sync::Arc;

use super::disk::{if_present, replace, write_through};
use super::records::{Contents, Framing};
use super::{Disk, DiskFile};
use crate::flow::{Letters, Scope};

const FOLDER: &str = "dead";
const FRAMING: Framing = Framing { kind: "dead letters", version: 1, salt: 0 };
const MAX_FILE_BYTES: u64 = 8 << 20;
/// A record's header, frame number and count.
const RECORD_OVERHEAD: u64 = 28;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shelf {
    /// Records that became no row. They stay until someone deals with them.
    Undelivered,
    /// Copies of records whose row lacks a value. The oldest make way.
    Copies,
}

impl Shelf {
    fn prefix(self) -> &'static str {
        match self {
            Shelf::Undelivered => "dead/letters-",
            Shelf::Copies => "dead/copies-",
        }
    }

    /// The names and sizes of its files, oldest first.
    pub fn files(self, disk: &dyn Disk) -> io::Result<Vec<(String, u64)>> {
        let mut files = disk.list(FOLDER)?;
        files.retain(|(name, _)| self.number(name).is_some());
        Ok(files)
    }

    fn number(self, name: &str) -> Option<u64> {
        name.strip_prefix(self.prefix())?.strip_suffix(".log")?.parse().ok()
    }
}

pub struct DeadLetters {
    disk: Arc<dyn Disk>,
    shelf: Shelf,
    limit: u64,
    files: VecDeque<(String, u64)>,
    /// The last of `files`, once this run has started one, and whether all of it is synced.
    open: Option<(Box<dyn DiskFile>, bool)>,
    /// Frames whose letters an earlier run stored, but did not get to note in the manifest. There may be gaps, since
    /// a power loss can keep a later write and drop an earlier one.
    unnoted: BTreeSet<u64>,
    /// By file, the bytes of each owner's undelivered letters.
    owners: BTreeMap<String, BTreeMap<Scope, u64>>,
    /// Copies that have made way.
    pub(super) evicted: u64,
}

impl DeadLetters {
    /// Mends any damaged file. `noted_frame` is the manifest's.
    pub(super) fn open(disk: Arc<dyn Disk>, shelf: Shelf, limit: u64, noted_frame: u64) -> io::Result<Self> {
        let (mut files, mut unnoted) = (shelf.files(&*disk)?, BTreeSet::new());
        let (count, mut owners) = (files.len(), BTreeMap::<String, BTreeMap<Scope, u64>>::new());
        for (index, (name, bytes)) in files.iter_mut().enumerate() {
            let file = disk.read(name)?;
            let contents = FRAMING.read(name, &file)?;
            let frames = records(&contents, &file).map(|(frame, ..)| frame);
            unnoted.extend(frames.filter(|frame| *frame > noted_frame));
            for (.., compressed) in records(&contents, &file).filter(|_| shelf == Shelf::Undelivered) {
                charge(owners.entry(name.clone()).or_default(), compressed);
            }
            if !contents.damage.is_empty() {
                *bytes = mend(&*disk, name, &contents, &file)?;
            } else if index + 1 == count {
                // The others were synced before the next was started.
                write_through(&*disk, name, &file)?;
            }
        }
        Ok(Self { disk, shelf, limit, files: files.into(), open: None, unnoted, owners, evicted: 0 })
    }

    pub(super) fn last_unnoted(&self) -> u64 {
        self.unnoted.last().copied().unwrap_or(0)
    }

    /// The letters in one of a shelf's files, with the frames that they came in.
    pub fn read(disk: &dyn Disk, name: &str) -> io::Result<Vec<(u64, Letters)>> {
        let file = if_present(disk.read(name))?.unwrap_or_default();
        let contents = FRAMING.read(name, &file)?;
        for range in &contents.damage {
            tracing::error!(
                "{name} is damaged: {} bytes at offset {} were skipped",
                range.len(),
                range.start
            );
        }
        let letters = records(&contents, &file)
            .map(|(frame, count, compressed)| (frame, Letters { count, compressed: compressed.to_vec() }));
        Ok(letters.collect())
    }

    /// Letters of a frame that is being replayed are stored only if they were not before.
    pub(super) fn add(&mut self, frame: u64, letters: &Letters) -> io::Result<()> {
        if letters.count == 0 || self.unnoted.contains(&frame) {
            return Ok(());
        }
        let mut record = Vec::new();
        let is_full = |(_, bytes): &(String, u64)| *bytes >= MAX_FILE_BYTES.min(self.limit / 4);
        if self.open.is_none() || self.files.back().is_some_and(is_full) {
            self.start_file()?;
            FRAMING.write_heading(&mut record)?;
        }
        write_record(frame, letters.count, &letters.compressed, &mut record)?;
        let ((file, is_synced), (name, bytes)) =
            self.open.as_mut().zip(self.files.back_mut()).expect("just started");
        file.write_all(&record)?;
        *is_synced = false;
        *bytes += record.len() as u64;
        if self.shelf == Shelf::Undelivered {
            charge(self.owners.entry(name.clone()).or_default(), &letters.compressed);
        }
        Ok(())
    }

    fn start_file(&mut self) -> io::Result<()> {
        self.sync()?;
        let number = self.files.back().and_then(|(name, _)| self.shelf.number(name)).unwrap_or(0) + 1;
        let name = format!("{}{number:08}.log", self.shelf.prefix());
        self.open = Some((self.disk.append(&name)?, true));
        self.files.push_back((name, 0));
        self.disk.sync_folder(FOLDER)
    }

    pub(super) fn sync(&mut self) -> io::Result<()> {
        if let Some((file, is_synced @ false)) = &mut self.open {
            file.sync()?;
            *is_synced = true;
        }
        while self.shelf == Shelf::Copies && self.files.len() > 1 && self.bytes() > self.limit {
            let (name, _) = &self.files[0];
            let count: u64 = Self::read(&*self.disk, name)?.iter().map(|(_, letters)| letters.count).sum();
            // A file that will not go is tried again with the next commit.
            if self.disk.remove(name).is_err() {
                break;
            }
            self.evicted += count;
            self.files.pop_front();
        }
        Ok(())
    }

    /// The file must be from before this run.
    pub(super) fn remove(&mut self, name: &str) -> io::Result<()> {
        self.files.retain(|(known, _)| known != name);
        self.owners.remove(name);
        self.disk.remove(name)?;
        self.disk.sync_folder(FOLDER)
    }

    /// An owner may come more than once.
    pub(super) fn bytes_by_owner(&self) -> impl Iterator<Item = (&Scope, &u64)> {
        self.owners.values().flatten()
    }

    fn bytes(&self) -> u64 {
        self.files.iter().map(|(_, bytes)| bytes).sum()
    }
}

fn charge(owners: &mut BTreeMap<Scope, u64>, compressed: &[u8]) {
    *owners.entry(Letters::owner(compressed)).or_default() += compressed.len() as u64 + RECORD_OVERHEAD;
}

fn write_record(frame: u64, count: u64, compressed: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    FRAMING.write(out, |out| {
        out.extend([frame.to_le_bytes(), count.to_le_bytes()].as_flattened());
        io::Write::write_all(out, compressed)
    })
}

/// The frame number, count and compressed letters of each.
fn records<'a>(contents: &'a Contents, file: &'a [u8]) -> impl Iterator<Item = (u64, u64, &'a [u8])> {
    contents.payloads.iter().filter_map(|payload| {
        let (frame, rest) = file[payload.clone()].split_first_chunk()?;
        let (count, compressed) = rest.split_first_chunk()?;
        Some((u64::from_le_bytes(*frame), u64::from_le_bytes(*count), compressed))
    })
}

/// Leaves only the intact records, so that the damage is reported once. Returns the new size.
fn mend(disk: &dyn Disk, name: &str, contents: &Contents, file: &[u8]) -> io::Result<u64> {
    contents.set_damage_aside(disk, name, file);
    let mut intact = Vec::new();
    FRAMING.write_heading(&mut intact)?;
    for (frame, count, compressed) in records(contents, file) {
        write_record(frame, count, compressed, &mut intact)?;
    }
    replace(disk, name, &intact).map(|_| intact.len() as u64)
}
