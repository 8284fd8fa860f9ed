//! From the files, folders and globs that a user names to a list of inputs.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::globs::{self, Selection};
use crate::config::{self, Config, FileSource, Source};
use crate::flow::Origin;
use crate::path_text;

#[derive(Clone, Debug, PartialEq)]
pub enum InputPath {
    Stdin,
    /// A pipe or a device, which can be read only once.
    Stream(PathBuf),
    File {
        path: PathBuf,
        bytes: u64,
    },
}

impl InputPath {
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Stdin => Box::new(widened(io::stdin())),
            Self::Stream(path) => Box::new(widened(File::open(path)?)),
            Self::File { path, .. } => Box::new(File::open(path)?),
        })
    }

    pub fn origin(&self) -> Origin {
        match self {
            Self::Stdin => Origin { name: self.to_string(), ..Origin::default() },
            Self::Stream(_) => Origin::of_file(self.to_string()),
            Self::File { path, .. } => {
                let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
                Origin::of_file(self.to_string()).modified_at(modified.and_then(|time| time.try_into().ok()))
            }
        }
    }

    /// Unknown for a stream.
    pub fn bytes(&self) -> Option<u64> {
        if let Self::File { bytes, .. } = self { Some(*bytes) } else { None }
    }
}

/// A pipe holds 64 KB unless it is asked for more, and each read wakes several threads.
#[cfg(target_os = "linux")]
fn widened<S: std::os::fd::AsFd>(stream: S) -> S {
    // It may be no pipe, or the user may have no room left for large ones.
    _ = rustix::pipe::fcntl_setpipe_size(&stream, 2 * crate::limits::CHUNK_BYTES);
    stream
}

#[cfg(not(target_os = "linux"))]
fn widened<S>(stream: S) -> S {
    stream
}

impl fmt::Display for InputPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("stdin"),
            Self::Stream(path) | Self::File { path, .. } => f.write_str(&path_text::show(path)),
        }
    }
}

/// The folders that adxflow writes itself.
#[derive(Clone)]
pub struct OwnFolders(Vec<PathBuf>);

impl OwnFolders {
    pub fn of(config: &Config) -> Self {
        let outs = config.targets.iter().filter_map(|target| target.properties.kind.folder());
        Self(outs.chain([config.data_dir.as_path(), config.queue_dir()]).map(Path::to_owned).collect())
    }

    pub(super) fn hold(&self, path: &Path) -> bool {
        let mut own = self.0.iter().filter_map(|folder| folder.canonicalize().ok());
        path.canonicalize().is_ok_and(|path| own.any(|own| path.starts_with(own)))
    }

    /// All under `root`, by name, but for hidden files and these folders.
    pub(super) fn walk_round(&self, root: PathBuf) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
        let is_left_out = |entry: &DirEntry| {
            globs::is_hidden(entry) || entry.file_type().is_dir() && self.hold(entry.path())
        };
        let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        entries.filter_entry(move |entry| entry.depth() == 0 || !is_left_out(entry))
    }
}

/// What a source that follows files leaves alone.
#[derive(Clone)]
pub struct OffLimits {
    pub(super) folders: OwnFolders,
    /// The files of the sources before it, since a file has one position.
    pub(super) earlier: Vec<Selection>,
    /// Those of every source that follows files, each of which drops its own old positions.
    pub(super) followed: Vec<Selection>,
}

impl OffLimits {
    pub fn of(config: &Config, source: &Source) -> Self {
        let earlier = config.sources.iter().take_while(|other| other.name != source.name);
        let selection = |source: &Source| source.kind.followed().map(Selection::of);
        let (earlier, followed) =
            (earlier.filter_map(selection).collect(), config.sources.iter().filter_map(selection).collect());
        Self { folders: OwnFolders::of(config), earlier, followed }
    }
}

/// In the order given and by name within a folder.
pub fn expand(source: &FileSource, own_folders: &OwnFolders) -> Result<Vec<InputPath>, config::Error> {
    let (mut inputs, selection) = (Vec::new(), Selection::of(source));
    for pattern in &source.paths {
        let path = path_text::restore(pattern);
        let shown = path_text::show(&path);
        let fail = |error: &dyn fmt::Display| config::Error::new(format!("cannot read {shown}: {error}"));
        let roots = match path.metadata() {
            _ if pattern == "-" => {
                inputs.push(InputPath::Stdin);
                continue;
            }
            Ok(metadata) if !metadata.is_file() && !metadata.is_dir() => {
                inputs.push(InputPath::Stream(path));
                continue;
            }
            Ok(_) => vec![path],
            Err(error) if !globs::is_glob(pattern) => return Err(fail(&error)),
            Err(_) => {
                let (glob, mut failure) = (glob::Pattern::new(pattern).map_err(|error| fail(&error))?, None);
                let mut roots = globs::find(&glob, |error| failure = Some(error));
                failure.map_or(Ok(()), |error| Err(fail(&error)))?;
                roots.retain(|root| !own_folders.hold(root));
                if roots.is_empty() {
                    return Err(fail(&"nothing matches it"));
                }
                roots
            }
        };
        for root in roots {
            for entry in own_folders.walk_round(root) {
                let entry = match entry {
                    Ok(entry) if selection.excludes(entry.path()) => continue,
                    Err(error) if error.path().is_some_and(|path| selection.excludes(path)) => continue,
                    Err(error) if globs::leads_nowhere(&error) => {
                        tracing::warn!(
                            "left out a link that leads nowhere, or a file that has gone: {error}"
                        );
                        continue;
                    }
                    entry => entry.map_err(|error| fail(&error))?,
                };
                let metadata = entry.metadata().map_err(|error| fail(&error))?;
                if metadata.is_file() {
                    inputs.push(InputPath::File { path: entry.into_path(), bytes: metadata.len() });
                }
            }
        }
    }
    Ok(inputs)
}
