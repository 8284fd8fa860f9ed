//! A folder on this machine, in which blobs become `<table>/<blob id>.<extension>`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::{Checklist, Discovery, Target};
use crate::delivery::{self, Hooks, Outcome, SealedBlob, Stage, Trouble, TroubleKind};
use crate::files;
use crate::kusto::Client;
use crate::plan::{Catalog, TargetPlan};

pub struct FolderTarget(pub PathBuf);

#[async_trait(?Send)]
impl Target for FolderTarget {
    async fn learn_tables(&self, _: &TargetPlan) -> Discovery {
        Ok(Catalog::new()).into()
    }

    async fn deliver(&self, blob: &SealedBlob, _: Stage, hooks: &dyn Hooks) -> Outcome {
        let folder = self.0.join(&blob.table);
        let send = async || {
            let (source, into, name) = (blob.path.clone(), folder.clone(), blob.file_name());
            let placed = tokio::task::spawn_blocking(move || place(&source, &into, &name)).await;
            placed.map_err(io::Error::from).flatten().map(|()| Outcome::Confirmed).map_err(|error| {
                let message = format!("cannot write to {}: {error}", folder.display());
                Trouble { kind: TroubleKind::Held, cause: "folder", message, retry_after: None }
            })
        };
        delivery::send_until_answered(blob, hooks, send).await
    }

    async fn check(&self, _: &TargetPlan, checklist: &mut Checklist) -> bool {
        let written = checklist.require("folder", try_writing(&self.0));
        written.inspect(|()| checklist.pass("folder", "it can be written")).is_some()
    }

    fn client(&self) -> Result<&Client, &'static str> {
        Err("a folder has no tables")
    }
}

/// In the folder, or in the one where it would be made.
fn try_writing(folder: &Path) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
    let file = tempfile::tempfile_in(nearest);
    file.map(drop)
        .with_context(|| format!("set `out` to a folder that can be written, unlike {}", nearest.display()))
}

/// Puts a synced `source` at `folder/name` durably, whole or not at all. Doing it again changes nothing.
fn place(source: &Path, folder: &Path, name: &str) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    files::create_durably(&folder, fs::create_dir_all)?;
    let destination = folder.join(name);
    // A link fails across file systems, and on those that have none.
    if !destination.try_exists()? && fs::hard_link(source, &destination).is_err() {
        copy_whole(source, &folder, name)?;
    }
    files::sync_parent(&destination)
}

fn copy_whole(source: &Path, folder: &Path, name: &str) -> io::Result<()> {
    let partial = folder.join(format!(".{name}.partial"));
    let copied = fs::copy(source, &partial)
        // Windows syncs only a file that is open for writing.
        .and_then(|_| File::options().write(true).open(&partial)?.sync_all())
        .and_then(|()| fs::rename(&partial, folder.join(name)));
    if copied.is_err() {
        // The first error is the one to report, and the next try overwrites what is left.
        fs::remove_file(&partial).ok();
    }
    copied
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_in(folder: &Path) -> Vec<String> {
        let entries = fs::read_dir(folder).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    #[test]
    fn placing_twice_leaves_one_file_even_once_the_source_is_gone() {
        let root = tempfile::tempdir().unwrap();
        let (source, folder) = (root.path().join("blob"), root.path().join("out/events"));
        fs::write(&source, "rows").unwrap();
        place(&source, &folder, "1.parquet").unwrap();
        fs::remove_file(&source).unwrap();
        place(&source, &folder, "1.parquet").unwrap();
        assert_eq!(names_in(&folder), ["1.parquet"]);
        assert_eq!(fs::read(folder.join("1.parquet")).unwrap(), b"rows");
    }

    #[test]
    fn a_copy_replaces_what_a_crash_left() {
        let (queue, out) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(queue.path().join("blob"), "rows").unwrap();
        fs::write(out.path().join(".1.parquet.partial"), "something longer").unwrap();
        copy_whole(&queue.path().join("blob"), out.path(), "1.parquet").unwrap();
        assert_eq!(names_in(out.path()), ["1.parquet"]);
        assert_eq!(fs::read(out.path().join("1.parquet")).unwrap(), b"rows");
    }
}
