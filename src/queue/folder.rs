//! The data folder on a real disk.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};

use super::disk::{Disk, DiskFile, if_present};
use super::reserve::{Claim, Reserve};
use crate::files::create_private_folder;

const LOCK: &str = "lock";

/// Nothing that is written from here on would be found by the next start.
#[derive(Debug, thiserror::Error)]
#[error("{} has been deleted or replaced, and the events that were queued in it with it", .0.display())]
pub struct FolderGone(PathBuf);

pub struct Folder {
    root: PathBuf,
    /// Its own comes first.
    locks: Vec<File>,
    reserve: Arc<Reserve>,
}

impl Folder {
    /// Takes the folder for this process alone, making it if need be.
    pub(super) fn lock(root: &Path) -> anyhow::Result<Self> {
        let describe = || format!("cannot use the data folder {}", root.display());
        let mut folder = Self::to_read(root);
        let is_new = !root.join(LOCK).exists();
        create_private_folder(root).with_context(describe)?;
        let lock = folder.open(LOCK, OpenOptions::new().write(true)).with_context(describe)?;
        match lock.try_lock() {
            Ok(()) => folder.locks.push(lock),
            Err(TryLockError::WouldBlock) => {
                bail!("{}: another adxflow is using it; stop that one, or set --data-dir", describe())
            }
            Err(TryLockError::Error(error)) => return Err(error).with_context(describe),
        }
        if is_new {
            folder.sync_folder("..").with_context(describe)?;
        }
        Ok(folder)
    }

    /// Also keeps another folder's lock.
    pub(super) fn along_with(mut self, other: Self) -> Self {
        self.locks.extend(other.locks);
        self
    }

    /// For looking, which is safe beside a running collector.
    pub fn to_read(root: &Path) -> Self {
        Self { root: root.to_owned(), locks: Vec::new(), reserve: Arc::new(Reserve::new(root)) }
    }

    fn open(&self, name: &str, options: &mut OpenOptions) -> io::Result<File> {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
        self.in_its_folder(name, |path| options.create(true).open(path))
    }

    /// Folders are made when they get their first file.
    fn in_its_folder<T>(&self, name: &str, mut make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<T> {
        self.check_in_place()?;
        let path = self.path(name);
        let made =
            self.reserve.with_space(Claim::of(name), 0, || match (make(&path), name.rsplit_once('/')) {
                (Err(error), Some((folder, _))) if error.kind() == io::ErrorKind::NotFound => {
                    create_private_folder(&self.path(folder))
                        .and_then(|()| self.sync_folder(""))
                        .and_then(|()| make(&path))
                }
                (made, _) => made,
            });
        self.named(name, made)
    }

    fn open_to_write(&self, name: &str, options: &mut OpenOptions) -> io::Result<Box<dyn DiskFile>> {
        let (file, reserve) = (self.open(name, options)?, self.reserve.clone());
        Ok(Box::new(QueueFile { file, path: self.path(name), claim: Claim::of(name), reserve }))
    }

    /// The lock file stands for the folder, since it is made with it and never replaced.
    fn check_in_place(&self) -> io::Result<()> {
        let Some(lock) = self.locks.first() else { return Ok(()) };
        match if_present(self.path(LOCK).metadata())? {
            Some(named) if identity(&named) == identity(&lock.metadata()?) => Ok(()),
            _ => Err(io::Error::other(FolderGone(self.root.clone()))),
        }
    }

    fn named<T>(&self, name: &str, result: io::Result<T>) -> io::Result<T> {
        result
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.path(name).display())))
    }
}

/// The device and inode, and whether the file still has a name. Windows lets no open file be deleted or replaced.
fn identity(_file: &fs::Metadata) -> (u64, u64, bool) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        (_file.dev(), _file.ino(), _file.nlink() > 0)
    }
    #[cfg(not(unix))]
    (0, 0, true)
}

struct QueueFile {
    file: File,
    /// As it was opened.
    path: PathBuf,
    claim: Claim,
    reserve: Arc<Reserve>,
}

impl Write for QueueFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.reserve.with_space(self.claim, bytes.len() as u64, || self.file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl DiskFile for QueueFile {
    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()?;
        let (.., is_named) = identity(&self.file.metadata()?);
        if is_named { Ok(()) } else { Err(io::Error::other(FolderGone(self.path.clone()))) }
    }
}

impl Disk for Folder {
    fn overwrite(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.open_to_write(name, OpenOptions::new().write(true))
    }

    fn append(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.open_to_write(name, OpenOptions::new().append(true))
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        self.named(name, fs::read(self.path(name)))
    }

    fn open_to_read(&self, name: &str) -> io::Result<File> {
        self.named(name, File::open(self.path(name)))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        let Some(entries) = self.named(folder, if_present(fs::read_dir(self.path(folder))))? else {
            return Ok(Vec::new());
        };
        let mut files = Vec::new();
        for entry in entries {
            let entry = entry?;
            if let Some(metadata) = if_present(entry.metadata())?.filter(|metadata| metadata.is_file()) {
                files.push((format!("{folder}/{}", entry.file_name().display()), metadata.len()));
            }
        }
        files.sort();
        Ok(files)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.in_its_folder(to, |path| fs::rename(self.path(from), path))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.named(name, if_present(fs::remove_file(self.path(name))).map(drop))
    }

    fn sync_folder(&self, folder: &str) -> io::Result<()> {
        // Windows cannot open a folder, and journals its names itself.
        if cfg!(windows) {
            return Ok(());
        }
        self.named(folder, File::open(self.path(folder)).and_then(|folder| folder.sync_all()))
    }

    fn free_bytes(&self) -> io::Result<u64> {
        self.reserve.free_bytes()
    }

    fn tend(&self, unsealed_bytes: u64) -> io::Result<()> {
        self.check_in_place()?;
        // A start may write the manifest anew.
        let manifest_bytes = self.path(super::manifest::NAME).metadata().map_or(0, |file| file.len());
        self.reserve.keep(unsealed_bytes, manifest_bytes);
        Ok(())
    }

    fn wait_for_space(&self, patience: Duration) {
        self.reserve.set_patience(patience);
    }
}
