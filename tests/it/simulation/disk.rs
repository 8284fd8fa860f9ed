//! A disk that keeps only what POSIX promises.
//!
//! A power loss keeps any subset of the unsynced sectors and name changes. A failed fsync leaves its sectors readable
//! but never writes them, as Linux does.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use adxflow::queue::{Disk, DiskFile};

use super::dice::Dice;

/// Small, so that most records span several.
const SECTOR_BYTES: usize = 64;

/// What the first part of a new file's name shows to have happened.
const TELLING_NAMES: [(&str, &str); 4] = [
    ("manifest.log.next", "manifest rewritten"),
    ("damaged/journal", "torn journal set aside"),
    ("damaged/manifest", "torn manifest set aside"),
    ("damaged/dead", "torn letters set aside"),
];

#[derive(Clone)]
pub struct FakeDisk {
    dice: Dice,
    /// One call in this many meets each kind of fault.
    rarity: usize,
    volume: Arc<Mutex<Volume>>,
}

#[derive(Default)]
struct Volume {
    files: Vec<File>,
    names: Names,
    durable_names: Names,
    unsynced_names: Vec<Naming>,
    /// The process was killed in a call, so no later call of its has any effect.
    is_killed: bool,
    /// So many more writes find no room.
    full_for: usize,
}

#[derive(Default)]
struct File {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty_sectors: BTreeSet<usize>,
}

/// Indices into the volume's files.
type Names = BTreeMap<String, usize>;

/// A name is given to a file, which loses any other, or taken away.
struct Naming(String, Option<usize>);

impl Naming {
    fn apply(&self, names: &mut Names) {
        names.retain(|name, file| *name != self.0 && Some(*file) != self.1);
        names.extend(self.1.map(|file| (self.0.clone(), file)));
    }
}

impl Volume {
    fn name(&mut self, name: &str, file: Option<usize>) {
        let naming = Naming(name.to_owned(), file);
        naming.apply(&mut self.names);
        self.unsynced_names.push(naming);
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

impl File {
    fn write_back(&mut self, mut is_kept: impl FnMut() -> bool) {
        for sector in std::mem::take(&mut self.dirty_sectors).into_iter().filter(|_| is_kept()) {
            let bytes = sector * SECTOR_BYTES..self.cached.len().min((sector + 1) * SECTOR_BYTES);
            self.durable.resize(self.durable.len().max(bytes.end), 0);
            self.durable[bytes.clone()].copy_from_slice(&self.cached[bytes]);
        }
    }
}

fn is_in(name: &str, folder: &str) -> bool {
    name.rsplit_once('/').map_or("", |(folder, _)| folder) == folder
}

impl FakeDisk {
    pub fn new(dice: Dice) -> Self {
        Self { rarity: 60 << dice.below(4), dice, volume: Arc::default() }
    }

    /// Call once the old process's files are closed.
    pub fn start_process(&self) {
        self.volume.lock().unwrap().is_killed = false;
    }

    pub fn lose_power(&self) {
        self.dice.mark("power loss");
        let volume = &mut *self.volume.lock().unwrap();
        let odds = [1, 2, 8][self.dice.below(3)];
        let is_kept = |loss| !self.dice.mark_if(self.dice.one_in(odds), loss);
        for naming in volume.unsynced_names.drain(..).filter(|_| is_kept("unsynced name lost")) {
            naming.apply(&mut volume.durable_names);
        }
        volume.names.clone_from(&volume.durable_names);
        for file in &mut volume.files {
            file.write_back(|| is_kept("unsynced sector lost"));
            file.cached.clone_from(&file.durable);
        }
    }

    /// The process may be killed just before the call or just after it.
    fn call<T>(
        &self,
        verb: &str,
        name: &str,
        work: impl FnOnce(&mut Volume) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut volume = self.unless_killed()?;
        self.dice.trace(format_args!("  {verb} {name}"));
        let result = work(&mut volume);
        drop(volume);
        self.unless_killed().and(result)
    }

    fn unless_killed(&self) -> io::Result<MutexGuard<'_, Volume>> {
        let mut volume = self.volume.lock().unwrap();
        volume.is_killed = volume.is_killed || self.dice.strikes(2 * self.rarity, "killed");
        if volume.is_killed { Err(io::Error::other("killed")) } else { Ok(volume) }
    }

    fn open(&self, name: &str, offset: Option<usize>) -> io::Result<Box<dyn DiskFile>> {
        let file = self.call("open", name, |volume| {
            if volume.find(name).is_err() {
                // The first manifest is written the way that later ones are.
                for (start, what) in TELLING_NAMES.into_iter().filter(|_| volume.files.len() > 4) {
                    self.dice.mark_if(name.starts_with(start), what);
                }
                volume.files.push(File::default());
                volume.name(name, Some(volume.files.len() - 1));
            }
            volume.find(name)
        })?;
        Ok(Box::new(OpenFile { disk: self.clone(), name: name.to_owned(), file, offset }))
    }
}

impl Disk for FakeDisk {
    fn overwrite(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.open(name, Some(0))
    }

    fn append(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.open(name, None)
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let volume = self.volume.lock().unwrap();
        Ok(volume.files[volume.find(name)?].cached.clone())
    }

    fn open_to_read(&self, name: &str) -> io::Result<std::fs::File> {
        let (bytes, mut copy) = (self.read(name)?, tempfile::tempfile()?);
        copy.write_all(&bytes).and_then(|()| copy.rewind()).map(|()| copy)
    }

    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        let volume = self.volume.lock().unwrap();
        let names = volume.names.iter().filter(|(name, _)| is_in(name, folder));
        Ok(names.map(|(name, file)| (name.clone(), volume.files[*file].cached.len() as u64)).collect())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.dice.mark_if(is_in(to, "journal"), "segment reused");
        self.call("rename to", to, |volume| volume.find(from).map(|file| volume.name(to, Some(file))))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.call("remove", name, |volume| match volume.find(name) {
            Ok(_) if self.dice.strikes(8, "failed delete") => Err(io::ErrorKind::PermissionDenied.into()),
            Ok(_) => {
                volume.name(name, None);
                Ok(())
            }
            Err(_) => Ok(()),
        })
    }

    fn sync_folder(&self, folder: &str) -> io::Result<()> {
        self.call("sync folder", folder, |volume| {
            if self.dice.strikes(self.rarity, "failed fsync") {
                return Err(io::Error::other("the fsync failed"));
            }
            for naming in volume.unsynced_names.extract_if(.., |naming| is_in(&naming.0, folder)) {
                naming.apply(&mut volume.durable_names);
            }
            Ok(())
        })
    }

    fn free_bytes(&self) -> io::Result<u64> {
        Ok(if self.volume.lock().unwrap().full_for > 0 { 0 } else { u64::MAX })
    }
}

struct OpenFile {
    disk: FakeDisk,
    name: String,
    file: usize,
    /// `None` to append.
    offset: Option<usize>,
}

impl Write for OpenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let FakeDisk { dice, rarity, .. } = &self.disk;
        self.disk.call("write", &self.name, |volume| {
            if dice.strikes(*rarity, "disk full") {
                volume.full_for = 1 + dice.below(3);
            }
            volume.is_killed = dice.strikes(*rarity, "torn write");
            let file = &mut volume.files[self.file];
            let start = self.offset.unwrap_or(file.cached.len());
            let has_no_room = volume.full_for > 0 && start + bytes.len() > file.cached.len();
            let len = if has_no_room || volume.is_killed { dice.below(bytes.len() + 1) } else { bytes.len() };
            let end = start + len;
            file.cached.resize(file.cached.len().max(end), 0);
            file.cached[start..end].copy_from_slice(&bytes[..len]);
            file.dirty_sectors.extend(start / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES));
            self.offset = self.offset.and(Some(end));
            volume.full_for -= usize::from(has_no_room);
            if has_no_room { Err(io::ErrorKind::StorageFull.into()) } else { Ok(len) }
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl DiskFile for OpenFile {
    fn sync(&mut self) -> io::Result<()> {
        let FakeDisk { dice, rarity, .. } = &self.disk;
        self.disk.call("sync", &self.name, |volume| {
            let fails = dice.strikes(*rarity / 2, "failed fsync");
            volume.files[self.file].write_back(|| !fails || dice.one_in(2));
            if fails { Err(io::Error::other("the fsync failed")) } else { Ok(()) }
        })
    }
}
