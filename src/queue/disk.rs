//! The few file operations that the queue needs, so that it can also run on a simulated disk.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::files::create_private_folder;

pub trait DiskFile: Write + Send {
    fn sync(&mut self) -> io::Result<()>;
}

/// Names are relative to the data folder, with `/` between their parts.
pub trait Disk: Send + Sync {
    /// Writes from the start of the file, over whatever it holds. A missing file is made.
    fn overwrite(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    fn append(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    fn read(&self, name: &str) -> io::Result<Vec<u8>>;
    /// For a blob, which may be too large to read whole.
    fn open_to_read(&self, name: &str) -> io::Result<File>;
    /// Where a target finds the file.
    fn path(&self, name: &str) -> PathBuf;
    /// The names and sizes of a folder's files, in order.
    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// A file that is already gone is no error.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes a folder's new and changed names durable.
    fn sync_folder(&self, folder: &str) -> io::Result<()>;
    fn free_bytes(&self) -> io::Result<u64>;
}

pub(super) const DAMAGED: &str = "damaged";

/// Keeps bytes that cannot be read where a person can look at them. Failing to is no reason not to start.
pub(super) fn set_aside(disk: &dyn Disk, name: &str, offset: usize, bytes: &[u8]) {
    let kept = format!("{DAMAGED}/{}@{offset}-{:08x}", name.replace('/', "-"), crc32fast::hash(bytes));
    let fate = match write_through(disk, &kept, bytes) {
        Ok(()) => format!("copied to {kept}"),
        Err(error) => format!("could not be kept: {error}"),
    };
    tracing::error!("{name} is damaged: {} bytes at offset {offset} were skipped and {fate}", bytes.len());
}

/// Writes the start of a file, and makes it and its name durable.
///
/// A start does this with the very bytes that it has read, before it builds on them. A crash may have left them in
/// the page cache alone, and after a failed fsync Linux takes such pages for clean: another fsync would skip them.
pub(super) fn write_through(disk: &dyn Disk, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut file = disk.overwrite(name)?;
    file.write_all(bytes)?;
    file.sync()?;
    disk.sync_folder(folder_of(name))
}

/// Gives a file new contents in one step, and returns it open for appending.
pub(super) fn replace(disk: &dyn Disk, name: &str, bytes: &[u8]) -> io::Result<Box<dyn DiskFile>> {
    let next = format!("{name}.next");
    disk.remove(&next)?;
    let mut file = disk.append(&next)?;
    file.write_all(bytes)?;
    file.sync()?;
    disk.rename(&next, name)?;
    disk.sync_folder(folder_of(name))?;
    Ok(file)
}

fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// A real data folder.
pub struct Folder {
    root: PathBuf,
    locks: Vec<File>,
}

impl Folder {
    /// Takes the folder for this process alone, making it if need be.
    pub(super) fn lock(root: &Path) -> anyhow::Result<Self> {
        let describe = || format!("cannot use the data folder {}", root.display());
        let mut folder = Self::to_read(root);
        let is_new = !root.join("lock").exists();
        create_private_folder(root).with_context(describe)?;
        let lock = folder.open("lock", OpenOptions::new().write(true)).with_context(describe)?;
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
        Self { root: root.to_owned(), locks: Vec::new() }
    }

    fn open(&self, name: &str, options: &mut OpenOptions) -> io::Result<File> {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
        self.in_its_folder(name, |path| options.create(true).open(path))
    }

    /// Folders are made when they get their first file.
    fn in_its_folder<T>(&self, name: &str, mut make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<T> {
        let path = self.path(name);
        let made = match (make(&path), name.rsplit_once('/')) {
            (Err(error), Some((folder, _))) if error.kind() == io::ErrorKind::NotFound => {
                create_private_folder(&self.path(folder))
                    .and_then(|()| self.sync_folder(""))
                    .and_then(|()| make(&path))
            }
            (made, _) => made,
        };
        self.named(name, made)
    }

    fn named<T>(&self, name: &str, result: io::Result<T>) -> io::Result<T> {
        result
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.path(name).display())))
    }
}

impl DiskFile for File {
    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}

impl Disk for Folder {
    fn overwrite(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(self.open(name, OpenOptions::new().write(true))?))
    }

    fn append(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(self.open(name, OpenOptions::new().append(true))?))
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
        fs4::available_space(&self.root)
    }
}

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
