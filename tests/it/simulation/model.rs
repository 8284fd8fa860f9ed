//! The promise: an acknowledged event ends in its table or in a dead letter, and more than once only if that was
//! reported. Once the config is mended and replayed, no record is a dead letter any more.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use adxflow::delivery::SealedBlob;
use adxflow::flow::{Chunk, Origin};
use adxflow::queue::{BlobId, Disk, Shelf, State};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::dice::Dice;

pub type EventId = usize;

pub const TABLES: [&str; 4] = ["a", "b", LATE_TABLE, MENDED_TABLE];
/// Its records wait until the cluster has it, and gives its columns.
pub const LATE_TABLE: &str = "c";
/// Its records are dead letters until the config gives it their column.
pub const MENDED_TABLE: &str = "d";

pub struct Model {
    dice: Dice,
    /// Each event's table and record.
    events: Vec<(&'static str, String)>,
    pub acknowledged: BTreeSet<EventId>,
}

/// A blob as its file has it.
#[derive(Clone)]
pub struct Blob {
    pub id: BlobId,
    table: String,
    events: Vec<EventId>,
}

impl Blob {
    pub fn read(disk: &dyn Disk, blob: &SealedBlob) -> Self {
        Self::of_file(disk, blob.path.to_str().unwrap(), blob.id, &blob.table, blob.crc)
    }

    fn of_file(disk: &dyn Disk, name: &str, id: BlobId, table: &str, crc: u32) -> Self {
        let file = disk.read(name).expect("a listed blob has its file");
        assert_eq!(crc32fast::hash(&file), crc, "blob {id} is damaged");
        let number = |row: Value| row["n"].as_u64().or(row["m"].as_u64()).unwrap() as usize;
        let rows = serde_json::Deserializer::from_slice(&file).into_iter();
        Self { id, table: table.to_owned(), events: rows.map(|row| number(row.unwrap())).collect() }
    }
}

impl Model {
    pub fn new(dice: Dice) -> Self {
        Self { dice, events: Vec::new(), acknowledged: BTreeSet::new() }
    }

    /// Most often all for one table.
    pub fn new_events(&mut self) -> Vec<EventId> {
        let (dice, first) = (&self.dice, self.events.len());
        let (usual, is_mixed) = (dice.below(3), dice.one_in(2));
        self.events.extend((first..first + 1 + dice.below(5)).map(|event| {
            match TABLES[if is_mixed { dice.below(TABLES.len()) } else { usual }] {
                MENDED_TABLE => (MENDED_TABLE, json!({"m": event}).to_string()),
                // A value that does not fit its column leaves a copy of the record.
                "a" if is_mixed => ("a", json!({"n": event, "v": "x"}).to_string()),
                table => (table, json!({"n": event}).to_string()),
            }
        }));
        (first..self.events.len()).collect()
    }

    pub fn chunk(&self, events: &[EventId]) -> Chunk {
        let mut parts = events.iter().map(|event| {
            let (table, record) = &self.events[*event];
            let origin = Origin { table: Some((*table).to_owned()), ..Origin::default() };
            Chunk::new(Arc::default(), Arc::new(origin), format!("{record}\n").into_bytes())
        });
        let mut chunk = parts.next().unwrap();
        parts.for_each(|part| chunk.append(part));
        chunk
    }

    /// Judges a queue that has been drained and replayed, and the blobs that the cluster has stored.
    pub fn check(&self, disk: &dyn Disk, cluster: &Cluster) {
        assert_eq!(Shelf::Undelivered.files(disk).unwrap(), [], "a letter is left");
        let mut blobs = cluster.stored.clone();
        for blob in State::read(disk).unwrap().blobs.into_values() {
            let (info, refusal) = (blob.info, blob.refusal.expect("the queue has drained"));
            let is_stored = cluster.stored.iter().any(|stored| stored.id == info.id);
            assert!(is_stored || !refusal.is_partly_delivered, "blob {} passes for delivered", info.id);
            // Such a blob is never replayed unasked, so it is no second copy.
            if !(is_stored && (refusal.is_partly_delivered || refusal.is_unconfirmed)) {
                let table = info.destination.table.as_deref().unwrap();
                blobs.push(Blob::of_file(disk, &info.file_name(), info.id, table, info.crc));
            }
        }
        // For each copy of an event, the blob that carried it.
        let mut copies = BTreeMap::<EventId, Vec<BlobId>>::new();
        for Blob { id, table, events } in &blobs {
            for event in events {
                assert_eq!(self.events[*event].0, table);
                copies.entry(*event).or_default().push(*id);
            }
        }
        for event in &self.acknowledged {
            assert!(copies.contains_key(event), "event {event} is lost: {:?}", self.events[*event]);
        }
        for (event, mut carriers) in copies.into_iter().filter(|(_, carriers)| carriers.len() > 1) {
            // A replay may give the rows of a reported blob to a later one.
            carriers.sort_unstable();
            let are_reported =
                carriers[..carriers.len() - 1].iter().all(|blob| cluster.reported.contains(blob));
            assert!(are_reported, "event {event} is repeated, by {carriers:?}");
            self.dice.mark("reported duplicate arrived");
        }
    }
}
