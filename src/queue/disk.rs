//! The few file operations that the queue needs, so that it can also run on a simulated disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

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

    /// Fails if the folder has been deleted or replaced. Otherwise it keeps enough space in reserve to seal
    /// `unsealed_bytes` and deliver the backlog.
    fn tend(&self, _unsealed_bytes: u64) -> io::Result<()> {
        Ok(())
    }

    /// Sets how long a write waits for space before it fails.
    fn wait_for_space(&self, _patience: Duration) {}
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

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
