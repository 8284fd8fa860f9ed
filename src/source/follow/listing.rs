//! Finds the files that a source's patterns name at this moment.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::config::FileSource;
use crate::flow::{FileId, FileStamp};
use crate::source::globs::{self, Selection};
use crate::source::paths::{OffLimits, OwnFolders};

pub struct Found {
    pub path: PathBuf,
    pub id: FileId,
    pub stamp: FileStamp,
}

impl Found {
    /// `None` for anything but a plain file.
    fn new(path: PathBuf, metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Self { path, id: id_of(metadata), stamp: stamp_of(metadata) })
    }

    pub fn at(path: PathBuf) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Self::new(path, &metadata)
    }
}

pub fn id_of(metadata: &Metadata) -> FileId {
    #[cfg(unix)]
    let (device, inode) = {
        use std::os::unix::fs::MetadataExt;
        (metadata.dev(), metadata.ino())
    };
    #[cfg(not(unix))]
    let (device, inode) = (0, 0);
    FileId { device, inode, born: time(metadata.created()) }
}

pub fn folder_id(folder: &Path) -> Option<FileId> {
    folder.metadata().ok().as_ref().map(id_of)
}

/// A rename leaves it as it is.
pub fn stamp_of(metadata: &Metadata) -> FileStamp {
    FileStamp { bytes: metadata.len(), modified: time(metadata.modified()).unwrap_or_default() }
}

fn time(time: io::Result<std::time::SystemTime>) -> Option<Timestamp> {
    time.ok()?.try_into().ok()
}

pub fn files_in(folder: &Path) -> Vec<Found> {
    folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| Found::at(entry.path())).collect()
}

/// The files that are a source's to follow.
pub struct Scope {
    own: Selection,
    others: Vec<Selection>,
    own_folders: OwnFolders,
    /// Whether the last listing met an error, so that one that lasts is logged once.
    has_failed: bool,
}

impl Scope {
    pub fn new(source: &FileSource, off_limits: &OffLimits) -> Self {
        let (others, own_folders) = (off_limits.earlier.clone(), off_limits.folders.clone());
        Self { own: Selection::of(source), others, own_folders, has_failed: false }
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.own.covers(path) && !self.is_anothers(path)
    }

    fn is_anothers(&self, path: &Path) -> bool {
        self.others.iter().any(|other| other.covers(path))
    }

    /// Each file once, whatever links lead to it.
    pub fn list(&mut self) -> Vec<Found> {
        let (mut files, mut failure) = (Vec::new(), None);
        let mut last_folder: Option<(PathBuf, bool)> = None;
        let mut find = |pattern| globs::find(pattern, |error| failure = Some(error));
        for root in Vec::from_iter(self.own.paths.iter().flat_map(&mut find)) {
            let folder = root.parent().unwrap_or(&root);
            last_folder.take_if(|(last, _)| last != folder);
            let (_, is_own) =
                last_folder.get_or_insert_with(|| (folder.into(), self.own_folders.hold(folder)));
            match root.metadata() {
                _ if *is_own => {}
                Ok(metadata) if !metadata.is_dir() => files.extend(Found::new(root, &metadata)),
                Ok(_) if !self.own_folders.hold(&root) => {
                    for entry in self.own_folders.walk_round(root) {
                        match entry {
                            Ok(entry) => files.extend(Found::at(entry.into_path())),
                            Err(error) if globs::leads_nowhere(&error) => {}
                            Err(error) => failure = Some(error.to_string()),
                        }
                    }
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    failure = Some(format!("{}: {error}", root.display()))
                }
                _ => {}
            }
        }
        if !std::mem::replace(&mut self.has_failed, failure.is_some())
            && let Some(failure) = failure
        {
            tracing::error!("cannot look for files to follow, and will keep trying: {failure}");
        }
        let mut seen = HashSet::new();
        files.retain(|file| {
            !self.own.excludes(&file.path) && !self.is_anothers(&file.path) && seen.insert(file.id)
        });
        files
    }
}
