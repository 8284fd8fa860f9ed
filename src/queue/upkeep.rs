//! Work on a whole queue that no collector is using.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::disk::replace;
use super::{Change, Disk, Folder, Journal, Shelf, State, Store, if_present};
use crate::limits;

/// In the data folder, when the queue is elsewhere: where it was last.
const POINTER: &str = "queue-path";

/// Deletes every queued row, and the dead letters if asked. File positions stay.
pub fn clear(disk: Arc<dyn Disk>, with_dead_letters: bool) -> io::Result<()> {
    let mut store = Store::open(disk.clone(), u64::MAX)?;
    let mut journal = Journal::open(disk.clone(), limits::SEGMENT_BYTES, store.last_frame())?;
    while let Some(frames) = journal.replay(store.state())? {
        for frame in frames.into_iter().filter(|frame| !frame.notes.is_empty()) {
            store.apply(Change::Note { frame: frame.number, notes: frame.notes })?;
        }
    }
    let State { blobs, troubles, .. } = store.state().clone();
    let doomed = blobs.into_iter().filter(|(_, blob)| with_dead_letters || blob.refusal.is_none());
    let changes = doomed
        .map(|(id, _)| Change::Remove(id))
        .chain(troubles.into_keys().map(|table| Change::Trouble(table, None)));
    for change in changes {
        store.apply(change)?;
    }
    store.commit()?;
    journal.delete()?;
    if with_dead_letters {
        let files = [Shelf::Undelivered.files(&*disk)?, Shelf::Copies.files(&*disk)?];
        files.iter().flatten().try_for_each(|(name, _)| disk.remove(name))?;
    }
    Ok(())
}

/// Takes the queue's folder, and refuses a new `path` that would leave rows behind in the old one.
pub fn lock(data_dir: &Path, path: Option<&Path>) -> anyhow::Result<Folder> {
    let data = Folder::lock(data_dir)?;
    let pointer = if_present(data.read(POINTER))?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let previous = pointer
        .as_deref()
        .and_then(|text| text.strip_prefix("adxflow queue path 1\n"))
        .map_or(data_dir, Path::new);
    let current = path.unwrap_or(data_dir);
    let is_same =
        |a: &Path, b: &Path| a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b));
    if !is_same(previous, current) {
        let old = Folder::to_read(previous);
        let describe = || format!("cannot read the queue in {}", previous.display());
        let state = State::read(&old).with_context(describe)?;
        let has_blobs = state.blobs.values().any(|blob| blob.refusal.is_none());
        ensure!(
            !has_blobs
                && Journal::unsealed_rows(&old, &state).with_context(describe)?.is_empty()
                && !Journal::has_sums(&old, &state).with_context(describe)?,
            "the queue in {} still holds rows: deliver them with the old `queue.path`, or move its files to {}",
            previous.display(),
            current.display(),
        );
    }
    if is_same(current, data_dir) {
        data.remove(POINTER)?;
        return Ok(data);
    }
    let queue = Folder::lock(current)?;
    if !is_same(previous, current) {
        let text = format!("adxflow queue path 1\n{}", current.canonicalize()?.display());
        replace(&data, POINTER, text.as_bytes())?;
    }
    Ok(queue.along_with(data))
}
