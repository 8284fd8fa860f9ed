//! Uploaded blobs and files that are still being written.
//!
//! Other processes work here too, and a client may post a blob that it uploaded before a restart. So nothing
//! is cleared at start: entries go once they have lain untouched for [`limits::LOCAL_BLOB_LIFETIME`].

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use uuid::Uuid;

use crate::queue::if_present;
use crate::{files, limits};

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// Beside a blob's blocks: the list that was last committed.
const COMMITTED_LIST: &str = "committed";

#[derive(Debug, thiserror::Error)]
pub enum BlockError {
    #[error("all block ids of a blob must have the same length")]
    UnequalIds,
    #[error("the list names a block that was not uploaded")]
    UnknownBlock,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A file with a name of its own, which is deleted unless it is moved somewhere.
pub struct StagedFile {
    path: PathBuf,
}

impl StagedFile {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn sync(&self) -> io::Result<()> {
        files::private().open(&self.path)?.sync_data()
    }

    /// Durably renames a synced file to `path`.
    pub(super) fn publish(self, path: &Path) -> io::Result<()> {
        fs::rename(&self.path, path)?;
        files::sync_parent(path)
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        // It has been moved, or else the sweep gets it.
        let _ = fs::remove_file(&self.path);
    }
}

pub struct Staging {
    folder: PathBuf,
    last_sweep: Mutex<Option<Instant>>,
}

impl Staging {
    pub(super) fn open(folder: PathBuf) -> io::Result<Self> {
        files::create_private_folder(&folder)?;
        Ok(Self { folder, last_sweep: Mutex::new(None) })
    }

    pub fn create(&self) -> io::Result<(StagedFile, File)> {
        self.sweep_if_due()?;
        let staged = self.new_name();
        let file = files::private().create_new(true).open(&staged.path)?;
        Ok((staged, file))
    }

    pub fn has_blob(&self, name: &str) -> io::Result<bool> {
        self.blob_path(name).try_exists()
    }

    pub fn put_blob(&self, name: &str, content: StagedFile) -> io::Result<()> {
        fs::rename(&content.path, self.blob_path(name))
    }

    pub fn put_block(&self, name: &str, id: &[u8], content: StagedFile) -> Result<(), BlockError> {
        let (folder, id) = (self.blocks_path(name), hex(id));
        files::create_private_folder(&folder)?;
        let mut others = fs::read_dir(&folder)?.flatten().map(|entry| entry.file_name());
        if others.find(|other| other != COMMITTED_LIST).is_some_and(|other| other.len() != id.len()) {
            return Err(BlockError::UnequalIds);
        }
        Ok(fs::rename(&content.path, folder.join(id))?)
    }

    /// Joins blocks into the blob. Repeating the last list succeeds, as a client's retry expects.
    pub fn commit_blocks(&self, name: &str, ids: &[Vec<u8>]) -> Result<(), BlockError> {
        let folder = self.blocks_path(name);
        let ids: Vec<String> = ids.iter().map(|id| hex(id)).collect();
        let list = ids.join(",");
        if !ids.iter().all(|id| folder.join(id).is_file()) {
            let last_list = if_present(fs::read_to_string(folder.join(COMMITTED_LIST)))?;
            let is_repeat = last_list == Some(list) && self.has_blob(name)?;
            return if is_repeat { Ok(()) } else { Err(BlockError::UnknownBlock) };
        }

        let (joined, mut file) = self.create()?;
        for id in &ids {
            io::copy(&mut File::open(folder.join(id))?, &mut file)?;
        }
        self.put_blob(name, joined)?;
        if_present(fs::remove_dir_all(&folder))?;
        files::create_private_folder(&folder)?;
        let mut committed = files::private().create(true).open(folder.join(COMMITTED_LIST))?;
        Ok(io::Write::write_all(&mut committed, list.as_bytes())?)
    }

    /// The blob as it is now, under a name that no later upload can replace.
    pub fn snapshot_blob(&self, name: &str) -> io::Result<Option<StagedFile>> {
        let (blob, snapshot) = (self.blob_path(name), self.new_name());
        // Some file systems have no hard links.
        let made =
            fs::hard_link(&blob, &snapshot.path).or_else(|_| fs::copy(&blob, &snapshot.path).map(drop));
        Ok(if_present(made)?.map(|()| snapshot))
    }

    pub fn delete_blob(&self, name: &str) -> io::Result<()> {
        if_present(fs::remove_dir_all(self.blocks_path(name)))?;
        if_present(fs::remove_file(self.blob_path(name))).map(drop)
    }

    fn new_name(&self) -> StagedFile {
        StagedFile { path: self.folder.join(format!("{}.tmp", Uuid::new_v4())) }
    }

    /// The name is the client's text, so it is hashed to keep it out of the path.
    fn blob_path(&self, name: &str) -> PathBuf {
        self.folder.join(hex(digest(&SHA256, name.as_bytes()).as_ref())).with_extension("blob")
    }

    fn blocks_path(&self, name: &str) -> PathBuf {
        self.blob_path(name).with_extension("blocks")
    }

    fn sweep_if_due(&self) -> io::Result<()> {
        let mut last_sweep = self.last_sweep.lock().unwrap_or_else(PoisonError::into_inner);
        if last_sweep.is_some_and(|time| time.elapsed() < SWEEP_INTERVAL) {
            return Ok(());
        }
        *last_sweep = Some(Instant::now());
        for entry in fs::read_dir(&self.folder)? {
            // Another process may move or sweep an entry at any moment.
            if_present(remove_if_expired(&entry?.path()))?;
        }
        Ok(())
    }
}

fn remove_if_expired(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    if metadata.modified()?.elapsed().unwrap_or_default() < limits::LOCAL_BLOB_LIFETIME {
        return Ok(());
    }
    if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_sweep_takes_old_files_and_spares_those_in_use_elsewhere() {
        let folder = tempfile::TempDir::new().unwrap();
        let staging = Staging::open(folder.path().into()).unwrap();
        let ((in_use, _), (old, old_file)) = (staging.create().unwrap(), staging.create().unwrap());
        old_file.set_modified(SystemTime::now() - limits::LOCAL_BLOB_LIFETIME).unwrap();

        Staging::open(folder.path().into()).unwrap().create().unwrap();
        assert_eq!((in_use.path().exists(), old.path().exists()), (true, false));
    }
}
