//! Blobs, the manifest and dead letters, changed together and in the order that survives a crash.

use std::collections::btree_map::Entry as MapEntry;
use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;

use super::blob::{self, BlobFile};
use super::disk::DAMAGED;
use super::manifest::Manifest;
use super::state::Entry;
use super::{
    ArrivedBlob, BlobId, BlobInfo, DeadLetters, Disk, JournalPosition, NewBlob, Notes, Pin, QueuedBlob,
    Refusal, Seal, Shelf, State,
};
use crate::encode::Block;
use crate::flow::{Destination, FileKey, Letters, Scope, TargetId};
use crate::table::{KnownSchema, Schema};

/// Frames are numbered from 1.
const NO_FRAME: u64 = 0;

pub enum Change {
    Append(Arc<NewBlob>, Block),
    /// Rows of the blob that could not be encoded.
    Omit(BlobId, Letters),
    Seal(Arc<NewBlob>, Seal),
    /// Does nothing if a blob with its id is in the queue, or has lately left it.
    Adopt(ArrivedBlob),
    Note {
        frame: u64,
        notes: Notes,
    },
    Stage(BlobId, serde_json::Value),
    /// The blob stays, as a dead letter.
    Refuse(BlobId, Refusal),
    /// Takes a refused blob back into the queue.
    Revive(BlobId),
    Remove(BlobId),
    /// A file of letters that has been read again, and the key under which it was.
    RemoveLetters(String, FileKey),
    Schema(Arc<Destination>, KnownSchema),
    Trouble(Arc<Destination>, Option<String>),
}

/// What has become durable.
#[derive(Default)]
pub struct Committed {
    pub sealed: Vec<QueuedBlob>,
    /// What the journal need no longer keep.
    pub released: Vec<(Pin, JournalPosition)>,
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// Open blobs, and sealed ones until their verdict.
    pub blob_bytes: BTreeMap<Arc<TargetId>, u64>,
    /// Undelivered letters by their owner, and refused blobs by their table.
    pub dead_bytes: BTreeMap<Scope, u64>,
    pub evicted_copies: u64,
}

impl Usage {
    fn count(&mut self, QueuedBlob { info, refusal, .. }: &QueuedBlob, is_added: bool) {
        let total = match refusal {
            Some(_) => self.dead_bytes.entry(Scope::Table(info.destination.clone())).or_default(),
            None => self.blob_bytes.entry(info.destination.target.clone()).or_default(),
        };
        *total = if is_added { *total + info.bytes } else { *total - info.bytes };
        self.dead_bytes.retain(|_, bytes| *bytes > 0);
    }
}

pub struct Store {
    disk: Arc<dyn Disk>,
    manifest: Manifest,
    letters: DeadLetters,
    copies: DeadLetters,
    open: BTreeMap<BlobId, BlobFile>,
    uncommitted: Committed,
    /// Files to delete once the manifest no longer lists them.
    garbage: Vec<String>,
    /// Of the sealed blobs alone.
    sealed: Usage,
    /// For each open blob, the rows that could not be encoded.
    omitted: BTreeMap<BlobId, u64>,
}

impl Store {
    pub fn open(disk: Arc<dyn Disk>, dead_letter_bytes: u64) -> io::Result<Self> {
        let manifest = Manifest::open(disk.clone(), |state, removed, is_suspect| {
            sweep(&*disk, state, removed, is_suspect)
        })?;
        let shelf = |shelf, limit| DeadLetters::open(disk.clone(), shelf, limit, manifest.state.noted_frame);
        let mut sealed = Usage::default();
        manifest.state.blobs.values().for_each(|blob| sealed.count(blob, true));
        Ok(Self {
            letters: shelf(Shelf::Undelivered, dead_letter_bytes)?,
            copies: shelf(Shelf::Copies, dead_letter_bytes / 4)?,
            sealed,
            omitted: BTreeMap::new(),
            disk,
            manifest,
            open: BTreeMap::new(),
            uncommitted: Committed::default(),
            garbage: Vec::new(),
        })
    }

    /// Sets the least growth at which the manifest is rewritten.
    pub fn compact_after(&mut self, bytes: usize) {
        self.manifest.compaction_bytes = bytes;
    }

    pub fn state(&self) -> &State {
        &self.manifest.state
    }

    /// The highest frame number that anything here refers to.
    pub fn last_frame(&self) -> u64 {
        self.state().last_frame().max(self.letters.last_unnoted()).max(self.copies.last_unnoted())
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage { evicted_copies: self.copies.evicted, ..self.sealed.clone() };
        for file in self.open.values() {
            *usage.blob_bytes.entry(file.target.clone()).or_default() += file.bytes;
        }
        for (owner, bytes) in self.letters.bytes_by_owner() {
            *usage.dead_bytes.entry(owner.clone()).or_default() += bytes;
        }
        usage
    }

    /// Nothing counts until [`Store::commit`].
    pub fn apply(&mut self, change: Change) -> io::Result<()> {
        match change {
            Change::Append(blob, block) => match self.open.entry(blob.id) {
                MapEntry::Occupied(file) => file.into_mut().append(block),
                MapEntry::Vacant(place) => place.insert(BlobFile::create(&*self.disk, &blob)?).append(block),
            },
            Change::Omit(id, letters) => {
                *self.omitted.entry(id).or_default() += letters.count;
                self.letters.add(NO_FRAME, &letters)
            }
            Change::Seal(blob, seal) => self.seal(&blob, seal),
            Change::Adopt(blob) => self.adopt(blob),
            Change::Note { frame, notes } => {
                self.letters.add(frame, &notes.letters)?;
                self.copies.add(frame, &notes.copies)?;
                self.uncommitted.released.push((Pin::Notes, JournalPosition { frame, rows: 0 }));
                if notes.is_checkpoint {
                    self.uncommitted
                        .released
                        .push((Pin::Sums, JournalPosition { frame: frame - 1, rows: 0 }));
                    self.manifest.add(Entry::Checkpoint { frame })?;
                }
                self.manifest.add(Entry::Noted { frame, ranges: notes.ranges })
            }
            Change::Stage(id, stage) => self.manifest.add(Entry::Stage { id, stage }),
            Change::Refuse(id, refusal) => self.move_blob(id, Entry::Refused { id, refusal: Some(refusal) }),
            Change::Revive(id) => self.move_blob(id, Entry::Refused { id, refusal: None }),
            Change::RemoveLetters(name, file) => {
                self.letters.remove(&name)?;
                self.manifest.add(Entry::Forgotten { file })
            }
            Change::Remove(id) => {
                let info = self.manifest.state.blobs.get(&id).map(|blob| blob.info.clone());
                self.garbage.extend(info.as_ref().map(|info| info.file_name()));
                if info.is_some_and(|info| info.is_adopted) {
                    self.manifest.add(Entry::Passed { id, time: jiff::Timestamp::now() })?;
                }
                self.move_blob(id, Entry::Removed { id })
            }
            Change::Schema(destination, schema) => self.manifest.add(Entry::Schema { destination, schema }),
            Change::Trouble(destination, message) => {
                self.manifest.add(Entry::Trouble { destination, message })
            }
        }
    }

    /// Adds an entry that changes which total the blob's size is in.
    fn move_blob(&mut self, id: BlobId, entry: Entry) -> io::Result<()> {
        self.manifest.state.blobs.get(&id).into_iter().for_each(|blob| self.sealed.count(blob, false));
        self.manifest.add(entry)?;
        self.manifest.state.blobs.get(&id).into_iter().for_each(|blob| self.sealed.count(blob, true));
        Ok(())
    }

    fn seal(&mut self, blob: &NewBlob, mut seal: Seal) -> io::Result<()> {
        seal.rows -= self.omitted.remove(&blob.id).unwrap_or(0);
        if let Some(file) = self.open.remove(&blob.id) {
            return self.list(Arc::new(file.finish(&*self.disk, blob, &seal)?), blob.encoder.schema(), seal);
        }
        // All its rows are dead letters, which leaves only their places to be noted.
        if let Some(position) = seal.position {
            self.uncommitted.released.push((Pin::Rows(blob.destination.clone()), position));
            self.manifest.add(Entry::Position { destination: blob.destination.clone(), position })?;
        }
        self.manifest.add(Entry::Noted { frame: NO_FRAME, ranges: seal.ranges })
    }

    fn adopt(&mut self, ArrivedBlob { partial, info, schema }: ArrivedBlob) -> io::Result<()> {
        if self.state().blobs.contains_key(&info.id) || self.state().passed.contains(info.id) {
            return Ok(());
        }
        self.disk.rename(&partial.name, &info.file_name())?;
        self.list(info, &schema, Seal::default())
    }

    /// Puts a synced file in the queue.
    fn list(&mut self, info: Arc<BlobInfo>, schema: &Arc<Schema>, seal: Seal) -> io::Result<()> {
        let (id, destination) = (info.id, info.destination.clone());
        let columns = self.manifest.number_columns(schema)?;
        self.move_blob(
            id,
            Entry::Sealed { blob: info, columns, position: seal.position, ranges: seal.ranges },
        )?;
        self.uncommitted.sealed.push(self.manifest.state.blobs[&id].clone());
        self.uncommitted.released.extend(seal.position.map(|position| (Pin::Rows(destination), position)));
        Ok(())
    }

    /// The manifest goes last, so that it never speaks of anything that is not on disk.
    pub fn commit(&mut self) -> io::Result<Committed> {
        if !self.uncommitted.sealed.is_empty() {
            self.disk.sync_folder(blob::FOLDER)?;
        }
        self.letters.sync()?;
        self.copies.sync()?;
        self.manifest.sync()?;
        // A file that will not go is tried again with the next commit. Its blob is never sent again.
        self.garbage.retain(|name| self.disk.remove(name).is_err());
        Ok(std::mem::take(&mut self.uncommitted))
    }
}

/// Clears away the blobs that the manifest does not list. A whole one that it knows nothing of is kept, since a
/// manifest that was cut between two records shows no damage.
fn sweep(disk: &dyn Disk, state: &State, removed: &HashSet<String>, is_suspect: bool) -> io::Result<()> {
    let listed: HashSet<String> = state.blobs.values().map(|blob| blob.info.file_name()).collect();
    for (name, _) in disk.list(blob::FOLDER)?.into_iter().filter(|(name, _)| !listed.contains(name)) {
        if is_suspect || !(name.ends_with(blob::PARTIAL) || removed.contains(&name)) {
            let kept = name.replacen(blob::FOLDER, DAMAGED, 1);
            if is_suspect {
                tracing::error!("the manifest is damaged and does not list {name}: it was moved to {kept}");
            } else {
                tracing::warn!(
                    "the manifest does not list {name}: it was moved to {kept}. A crash can leave such a spare copy, \
                     but if the manifest was cut or replaced, its rows may not have been sent"
                );
            }
            disk.rename(&name, &kept)?;
            disk.sync_folder(DAMAGED)?;
        } else if let Err(error) = disk.remove(&name) {
            tracing::warn!("cannot delete a blob that is no longer needed: {error}");
        }
    }
    Ok(())
}
