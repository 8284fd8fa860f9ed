//! The state of the queue, and the manifest entries that add up to it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::incoming::PassedBlobs;
use super::{BlobId, BlobInfo, JournalPosition};
use crate::flow::{Destination, FileKey, FileRange, Progress};
use crate::table::{KnownSchema, Schema};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// Numbers a list of columns, which would otherwise be most of each blob's entry.
    Columns {
        number: usize,
        schema: Arc<Schema>,
    },
    Sealed {
        blob: Arc<BlobInfo>,
        columns: usize,
        position: Option<JournalPosition>,
        ranges: Vec<FileRange>,
    },
    /// How far a delivery has got, in the uploader's own terms.
    Stage {
        id: BlobId,
        stage: serde_json::Value,
    },
    /// With no refusal, the blob is to be sent afresh.
    Refused {
        id: BlobId,
        refusal: Option<Refusal>,
    },
    Removed {
        id: BlobId,
    },
    /// An adopted blob has left the queue, and is not to be taken in again.
    Passed {
        id: BlobId,
        time: jiff::Timestamp,
    },
    Position {
        destination: Arc<Destination>,
        position: JournalPosition,
    },
    /// The dead letters of every frame up to this one are stored.
    Noted {
        frame: u64,
        ranges: Vec<FileRange>,
    },
    /// This frame has a checkpoint of the sums of `aggregate`, so those in earlier frames are void.
    Checkpoint {
        frame: u64,
    },
    Schema {
        destination: Arc<Destination>,
        schema: KnownSchema,
    },
    Forgotten {
        file: FileKey,
    },
    /// What last kept a destination's blobs from going.
    Trouble {
        destination: Arc<Destination>,
        message: Option<String>,
    },
}

/// Why a blob is in the dead-letter store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub time: jiff::Timestamp,
    pub reason: String,
    /// Some of its rows are in the table, so sending it again would repeat them.
    pub is_partly_delivered: bool,
    /// The cluster gave no verdict, so sending it again might repeat its rows.
    #[serde(default)]
    pub is_unconfirmed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueuedBlob {
    pub info: Arc<BlobInfo>,
    pub schema: Arc<Schema>,
    pub stage: Option<serde_json::Value>,
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub blobs: BTreeMap<BlobId, QueuedBlob>,
    pub positions: BTreeMap<Arc<Destination>, JournalPosition>,
    pub noted_frame: u64,
    /// The first frame whose sums count.
    pub sums_from: u64,
    pub files: HashMap<Arc<FileKey>, Progress>,
    pub schemas: BTreeMap<Arc<Destination>, KnownSchema>,
    pub troubles: BTreeMap<Arc<Destination>, String>,
    pub(super) passed: PassedBlobs,
    columns: BTreeMap<usize, Arc<Schema>>,
}

impl State {
    /// How many of the `len` rows that a frame has for a destination are in sealed blobs.
    pub fn sealed_rows(&self, destination: &Destination, frame: u64, len: usize) -> usize {
        match self.positions.get(destination) {
            Some(position) if position.frame > frame => len,
            Some(position) if position.frame == frame => position.rows,
            _ => 0,
        }
    }

    pub(super) fn last_frame(&self) -> u64 {
        self.positions.values().map(|position| position.frame).fold(self.noted_frame, u64::max)
    }

    pub(super) fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Columns { number, schema } => drop(self.columns.insert(number, schema)),
            Entry::Sealed { blob, columns, position, ranges } => {
                self.positions.extend(position.map(|position| (blob.destination.clone(), position)));
                self.add_ranges(ranges);
                let schema = self.columns.get(&columns).cloned().unwrap_or_default();
                self.blobs.insert(blob.id, QueuedBlob { info: blob, schema, stage: None, refusal: None });
            }
            Entry::Stage { id, stage } => {
                _ = self.blobs.entry(id).and_modify(|blob| blob.stage = Some(stage));
            }
            Entry::Refused { id, refusal } => {
                _ = self.blobs.entry(id).and_modify(|blob| (blob.refusal, blob.stage) = (refusal, None));
            }
            Entry::Removed { id } => {
                if let Some(blob) = self.blobs.remove(&id) {
                    self.files.remove(&blob.info.as_input());
                }
            }
            Entry::Passed { id, time } => self.passed.add(id, time),
            Entry::Forgotten { file } => drop(self.files.remove(&file)),
            Entry::Position { destination, position } => drop(self.positions.insert(destination, position)),
            Entry::Noted { frame, ranges } => {
                self.noted_frame = self.noted_frame.max(frame);
                self.add_ranges(ranges);
            }
            Entry::Checkpoint { frame } => self.sums_from = frame,
            Entry::Schema { destination, schema } => drop(self.schemas.insert(destination, schema)),
            Entry::Trouble { destination, message: Some(message) } => {
                drop(self.troubles.insert(destination, message))
            }
            Entry::Trouble { destination, message: None } => drop(self.troubles.remove(&destination)),
        }
    }

    fn add_ranges(&mut self, ranges: Vec<FileRange>) {
        for range in ranges {
            match range.progress.generation {
                Progress::GONE => drop(self.files.remove(&range.file)),
                _ => self.files.entry(range.file).or_default().add(&range.progress),
            }
        }
    }

    /// The fewest entries that add up to this state.
    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        let columns = self
            .columns
            .iter()
            .map(|(number, schema)| Entry::Columns { number: *number, schema: schema.clone() });
        let blobs = self.blobs.iter().flat_map(|(&id, blob)| {
            let columns = self.columns_number(&blob.schema).unwrap_or(usize::MAX);
            let sealed =
                Entry::Sealed { blob: blob.info.clone(), columns, position: None, ranges: Vec::new() };
            let stage = blob.stage.clone().map(|stage| Entry::Stage { id, stage });
            [
                Some(sealed),
                stage,
                blob.refusal.clone().map(|refusal| Entry::Refused { id, refusal: Some(refusal) }),
            ]
        });
        let positions = (self.positions.clone().into_iter())
            .map(|(destination, position)| Entry::Position { destination, position });
        let schemas = self
            .schemas
            .clone()
            .into_iter()
            .map(|(destination, schema)| Entry::Schema { destination, schema });
        let troubles = (self.troubles.clone().into_iter())
            .map(|(destination, message)| Entry::Trouble { destination, message: Some(message) });
        let ranges =
            self.files.clone().into_iter().map(|(file, progress)| FileRange { file, progress }).collect();
        let noted = Entry::Noted { frame: self.noted_frame, ranges };
        let passed = self.passed.iter().map(|(id, time)| Entry::Passed { id, time });
        columns
            .chain(blobs.flatten())
            .chain(passed)
            .chain(positions)
            .chain(schemas)
            .chain(troubles)
            .chain([noted])
            .chain((self.sums_from > 0).then_some(Entry::Checkpoint { frame: self.sums_from }))
    }

    /// Lets go of what no later entry can need.
    pub(super) fn prune(&mut self) {
        self.columns.retain(|_, schema| self.blobs.values().any(|blob| Arc::ptr_eq(&blob.schema, schema)));
        self.passed.forget_old(jiff::Timestamp::now());
    }

    pub(super) fn unused_columns_number(&self) -> usize {
        self.columns.last_key_value().map_or(0, |(number, _)| number + 1)
    }

    pub(super) fn columns_number(&self, schema: &Arc<Schema>) -> Option<usize> {
        self.columns.iter().find(|(_, known)| *known == schema).map(|(number, _)| *number)
    }
}
