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
use crate::flow::{Destination, FileKey};
use crate::table::{KnownSchema, Schema};

pub enum Change {
    Append(Arc<NewBlob>, Block),
    /// The blob must have had a block.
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

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Open blobs, and sealed ones until their verdict.
    pub blob_bytes: u64,
    /// Undelivered letters and refused blobs.
    pub dead_bytes: u64,
    pub evicted_copies: u64,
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
    queued_bytes: u64,
    refused_bytes: u64,
}

impl Store {
    pub fn open(disk: Arc<dyn Disk>, dead_letter_bytes: u64) -> io::Result<Self> {
        let manifest = Manifest::open(disk.clone(), |state, removed, is_suspect| {
            sweep(&*disk, state, removed, is_suspect)
        })?;
        let shelf = |shelf, limit| DeadLetters::open(disk.clone(), shelf, limit, manifest.state.noted_frame);
        let bytes = |is_refused: bool| {
            let blobs = manifest.state.blobs.values().filter(|blob| blob.refusal.is_some() == is_refused);
            blobs.map(|blob| blob.info.bytes).sum()
        };
        Ok(Self {
            letters: shelf(Shelf::Undelivered, dead_letter_bytes)?,
            copies: shelf(Shelf::Copies, dead_letter_bytes / 4)?,
            queued_bytes: bytes(false),
            refused_bytes: bytes(true),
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
        Usage {
            blob_bytes: self.queued_bytes + self.open.values().map(|file| file.bytes).sum::<u64>(),
            dead_bytes: self.refused_bytes + self.letters.bytes(),
            evicted_copies: self.copies.evicted,
        }
    }

    /// Nothing counts until [`Store::commit`].
    pub fn apply(&mut self, change: Change) -> io::Result<()> {
        match change {
            Change::Append(blob, block) => match self.open.entry(blob.id) {
                MapEntry::Occupied(file) => file.into_mut().append(block),
                MapEntry::Vacant(place) => place.insert(BlobFile::create(&*self.disk, &blob)?).append(block),
            },
            Change::Seal(blob, seal) => self.seal(&blob, seal),
            Change::Adopt(blob) => self.adopt(blob),
            Change::Note { frame, notes } => {
                self.letters.add(frame, &notes.letters)?;
                self.copies.add(frame, &notes.copies)?;
                self.uncommitted.released.push((Pin::Notes, JournalPosition { frame, rows: 0 }));
                self.manifest.add(Entry::Noted { frame, ranges: notes.ranges })
            }
            Change::Stage(id, stage) => self.manifest.add(Entry::Stage { id, stage }),
            Change::Refuse(id, refusal) => {
                let bytes = self.uncount(id);
                self.refused_bytes += bytes;
                self.manifest.add(Entry::Refused { id, refusal: Some(refusal) })
            }
            Change::Revive(id) => {
                let bytes = self.uncount(id);
                self.queued_bytes += bytes;
                self.manifest.add(Entry::Refused { id, refusal: None })
            }
            Change::RemoveLetters(name, file) => {
                self.letters.remove(&name)?;
                self.manifest.add(Entry::Forgotten { file })
            }
            Change::Remove(id) => {
                self.uncount(id);
                let info = self.manifest.state.blobs.get(&id).map(|blob| blob.info.clone());
                self.garbage.extend(info.as_ref().map(|info| info.file_name()));
                if info.is_some_and(|info| info.is_adopted) {
                    self.manifest.add(Entry::Passed { id, time: jiff::Timestamp::now() })?;
                }
                self.manifest.add(Entry::Removed { id })
            }
            Change::Schema(destination, schema) => self.manifest.add(Entry::Schema { destination, schema }),
            Change::Trouble(destination, message) => {
                self.manifest.add(Entry::Trouble { destination, message })
            }
        }
    }

    /// Takes a blob's size out of the total that it is in, and returns it.
    fn uncount(&mut self, id: BlobId) -> u64 {
        let Some(blob) = self.manifest.state.blobs.get(&id) else { return 0 };
        *if blob.refusal.is_some() { &mut self.refused_bytes } else { &mut self.queued_bytes } -=
            blob.info.bytes;
        blob.info.bytes
    }

    fn seal(&mut self, blob: &NewBlob, seal: Seal) -> io::Result<()> {
        let file = self.open.remove(&blob.id).expect("no blob is empty");
        self.list(Arc::new(file.finish(&*self.disk, blob, &seal)?), blob.encoder.schema(), seal)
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
        self.queued_bytes += info.bytes;
        let columns = self.manifest.number_columns(schema)?;
        self.manifest.add(Entry::Sealed {
            blob: info,
            columns,
            position: seal.position,
            ranges: seal.ranges,
        })?;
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
