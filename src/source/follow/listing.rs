//! Finds the files that a source's patterns name at this moment.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf, absolute};

use glob::Pattern;
use jiff::Timestamp;

use crate::flow::{FileId, FileStamp};
use crate::source::paths::{GLOB_OPTIONS, OffLimits, OwnFolders};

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
    patterns: Vec<Pattern>,
    others: Vec<Pattern>,
    own_folders: OwnFolders,
    /// Whether the last listing met an error, so that one that lasts is logged once.
    has_failed: bool,
}

impl Scope {
    pub fn new(patterns: &[String], off_limits: OffLimits) -> anyhow::Result<Self> {
        let (patterns, others) = (anchored(patterns)?, anchored(&off_limits.patterns)?);
        Ok(Self { patterns, others, own_folders: off_limits.folders, has_failed: false })
    }

    pub fn covers(&self, path: &Path) -> bool {
        any_names(&self.patterns, path) && !any_names(&self.others, path)
    }

    /// Each file once, whatever links lead to it.
    pub fn list(&mut self) -> Vec<Found> {
        let (mut files, mut failure) = (Vec::new(), None);
        let mut last_folder: Option<(PathBuf, bool)> = None;
        let matches =
            |pattern: &Pattern| glob::glob_with(pattern.as_str(), GLOB_OPTIONS).into_iter().flatten();
        for root in self.patterns.iter().flat_map(matches) {
            let Ok(root) = root.map_err(|error| failure = Some(error.to_string())) else { continue };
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
                            Err(error) if error.io_error().is_some_and(has_gone) => {}
                            Err(error) => failure = Some(error.to_string()),
                        }
                    }
                }
                Err(error) if !has_gone(&error) => failure = Some(format!("{}: {error}", root.display())),
                _ => {}
            }
        }
        if !std::mem::replace(&mut self.has_failed, failure.is_some())
            && let Some(failure) = failure
        {
            tracing::error!("cannot look for files to follow, and will keep trying: {failure}");
        }
        let mut seen = HashSet::new();
        files.retain(|file| !any_names(&self.others, &file.path) && seen.insert(file.id));
        files
    }
}

fn has_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

/// Whether a pattern names the path, or a folder above it.
fn any_names(patterns: &[Pattern], path: &Path) -> bool {
    patterns.iter().any(|pattern| path.ancestors().any(|path| pattern.matches_path_with(path, GLOB_OPTIONS)))
}

/// From the root, so that a position holds from any working folder. What exists as it is written is no glob.
fn anchored(patterns: &[String]) -> anyhow::Result<Vec<Pattern>> {
    let here = Pattern::escape(&absolute(".")?.to_string_lossy());
    let anchor = |written: &String| {
        let pattern = if Path::new(written).exists() { Pattern::escape(written) } else { written.clone() };
        let path: PathBuf = Path::new(&here).join(pattern).components().collect();
        Ok(Pattern::new(&path.to_string_lossy())?)
    };
    patterns.iter().map(anchor).collect()
}
