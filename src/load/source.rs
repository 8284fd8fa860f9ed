//! Where files come from: a local file or folder, or a container.

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use walkdir::{DirEntry, WalkDir};
use wildmatch::WildMatch;

use super::job::Listed;
use super::{Job, file};
use crate::kusto::{Container, ErrorKind, Location, Object, Reader};
use crate::path_text;

/// What the user has named.
#[derive(Clone)]
pub enum Origin {
    /// `own_folders` are those that adxflow writes itself.
    Local {
        path: PathBuf,
        own_folders: Vec<PathBuf>,
    },
    Remote {
        location: Box<Location>,
        prefix: String,
        reader: Option<Reader>,
    },
}

pub struct Source {
    pub(super) place: Place,
    /// Set if the source names one file.
    only: Option<Listed>,
    /// The same however the place was spelled, and with no secret.
    pub identity: String,
}

pub(super) enum Place {
    Folder { root: PathBuf, own_folders: Vec<PathBuf> },
    Container { container: Box<Container>, prefix: String },
}

impl Source {
    pub async fn open(origin: Origin) -> Result<Self> {
        match origin {
            Origin::Local { path, own_folders } => {
                Self::local(&path, own_folders).with_context(|| format!("cannot read {}", path.display()))
            }
            Origin::Remote { location, prefix, reader } => Self::remote(*location, &prefix, reader).await,
        }
    }

    fn local(path: &Path, own_folders: Vec<PathBuf>) -> Result<Self> {
        let (mut root, metadata, mut only) = (std::path::absolute(path)?, path.metadata()?, None);
        if !metadata.is_dir() {
            ensure!(metadata.is_file(), "it is neither a file nor a folder");
            only = Some(file::listed(Path::new(root.file_name().unwrap_or_default()), &metadata)?);
            root.pop();
        }
        let identity = path_text::store(root.canonicalize()?);
        Ok(Self { place: Place::Folder { root, own_folders }, only, identity })
    }

    async fn remote(location: Location, prefix: &str, reader: Option<Reader>) -> Result<Self> {
        check_expiry(&location, Duration::ZERO)?;
        let container = Box::new(Container::open(location, reader).await?);
        let path = container.location.path.as_str();
        let only = if prefix.is_empty() { named_exactly(&container, path).await? } else { None };
        let prefix = match path.trim_end_matches('/') {
            "" => prefix.to_owned(),
            folder => format!("{folder}/{prefix}"),
        };
        let identity = container.location.address.replacen(".dfs.", ".blob.", 1);
        Ok(Self { place: Place::Container { container, prefix }, only, identity })
    }

    /// Which of the source's files a load with this pattern takes.
    pub fn selection(&self, pattern: &str) -> String {
        match (&self.only, &self.place) {
            (Some(file), _) => file.name.clone(),
            (None, Place::Folder { .. }) => pattern.to_owned(),
            (None, Place::Container { prefix, .. }) => format!("{prefix}\n{pattern}"),
        }
    }

    /// Fails if the source's SAS will not last for `needed`.
    pub fn check_expiry(&self, needed: Duration) -> Result<()> {
        match &self.place {
            Place::Container { container, .. } => check_expiry(&container.location, needed),
            Place::Folder { .. } => Ok(()),
        }
    }

    /// The whole path or URL, with no credentials.
    pub fn path_of(&self, file: &Listed) -> String {
        match &self.place {
            Place::Folder { root, .. } => path_text::show(file.path_in(root)),
            Place::Container { container, .. } => format!("{}/{}", container.location.address, file.name),
        }
    }

    pub fn name_of(&self, job: &Job) -> String {
        let path = self.path_of(&job.file);
        match &job.piece {
            Some(piece) => format!("{path} (bytes {} to {})", piece.range.start, piece.range.end),
            None => path,
        }
    }

    /// For text from the cluster, which may quote the URL that it was given.
    pub(super) fn without_key(&self, text: &str) -> String {
        match &self.place {
            Place::Container { container, .. } => container.location.without_key(text),
            Place::Folder { .. } => text.to_owned(),
        }
    }

    /// The files that `pattern` takes, in order of name. It must match all of a local file's own name, and only the
    /// end of a blob's.
    pub(super) fn list<'a>(
        &'a self,
        pattern: &str,
        left_out: &'a Cell<u64>,
    ) -> LocalBoxStream<'a, Result<Listed>> {
        let is_local = matches!(self.place, Place::Folder { .. });
        let pattern = WildMatch::new(&format!("{}{pattern}", if is_local { "" } else { "*" }));
        let takes = move |name: &str| {
            let is_taken = pattern.matches(name);
            left_out.update(|count| count + u64::from(!is_taken));
            is_taken
        };
        match (&self.only, &self.place) {
            (Some(file), _) => stream::iter([Ok(file.clone())]).boxed_local(),
            (None, Place::Folder { root, own_folders }) => {
                stream::iter(walk(root, own_folders, takes)).boxed_local()
            }
            (None, Place::Container { container, prefix }) => blobs(container, prefix)
                .try_filter(move |file| std::future::ready(takes(&file.name)))
                .boxed_local(),
        }
    }
}

fn check_expiry(location: &Location, needed: Duration) -> Result<()> {
    let (Some(expiry), now, address) = (location.expiry(), Timestamp::now(), &location.address) else {
        return Ok(());
    };
    ensure!(expiry > now, "the SAS of {address} expired at {expiry}: make a new one");
    ensure!(
        expiry.duration_since(now).unsigned_abs() > needed,
        "the SAS of {address} expires at {expiry}, before the time that -ingestTimeout gives the service to read a \
         blob is up: make one that lasts longer"
    );
    Ok(())
}

fn walk(
    root: &Path,
    own_folders: &[PathBuf],
    takes: impl Fn(&str) -> bool,
) -> impl Iterator<Item = Result<Listed>> {
    let own_folders: Vec<PathBuf> =
        own_folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    let is_own = move |entry: &DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && entry.path().canonicalize().is_ok_and(|path| own_folders.contains(&path))
    };
    let entries = WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(move |entry| !is_own(entry));
    let listed = move |entry: walkdir::Result<DirEntry>| match entry {
        Ok(entry) if entry.file_type().is_file() && takes(&entry.file_name().to_string_lossy()) => {
            Ok(Some(file::listed(entry.path().strip_prefix(root)?, &entry.metadata()?)?))
        }
        Ok(_) => Ok(None),
        Err(error) if error.loop_ancestor().is_some() => Ok(None),
        // A link that leads nowhere matters only if it would have been taken.
        Err(error)
            if error.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
                && error
                    .path()
                    .and_then(Path::file_name)
                    .is_some_and(|name| !takes(&name.to_string_lossy())) =>
        {
            Ok(None)
        }
        Err(error) => Err(anyhow::anyhow!("cannot list {}: {error}", root.display())),
    };
    entries.map(listed).filter_map(Result::transpose)
}

fn blobs<'a>(container: &'a Container, prefix: &'a str) -> impl stream::Stream<Item = Result<Listed>> {
    let pages = stream::try_unfold(Some(None), move |next: Option<Option<String>>| async move {
        let Some(token) = next else { return anyhow::Ok(None) };
        // `object_store` leaves out an Azure blob whose whole name is the prefix.
        let is_missed = token.is_none() && !container.location.is_s3();
        let first = if is_missed { named_exactly(container, prefix).await? } else { None };
        let (objects, token) = container.list(prefix, token).await?;
        let page = first.into_iter().chain(objects.into_iter().map(Listed::from)).map(Ok);
        Ok(Some((stream::iter(page), token.map(Some))))
    });
    pages.try_flatten()
}

async fn named_exactly(container: &Container, name: &str) -> Result<Option<Listed>> {
    if name.is_empty() || name.ends_with('/') {
        return Ok(None);
    }
    match container.describe(name).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        // An empty one marks a folder.
        found => Ok(Some(Listed::from(found?)).filter(|file| file.bytes > 0)),
    }
}

impl From<Object> for Listed {
    fn from(Object { name, bytes, version, .. }: Object) -> Self {
        Self { name, bytes, version }
    }
}
