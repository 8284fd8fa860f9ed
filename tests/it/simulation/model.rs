//! The promise: an acknowledged event ends in its table or the dead letters, and more than once only if that was
//! reported.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use adxflow::flow::{Destination, Letters, TargetId};
use adxflow::queue::{BlobId, BlobInfo, DeadLetters, Disk, Frame, Shelf, State};
use adxflow::table::{Rows, Schema};
use arrow_array::{ArrayRef, Int64Array};

use super::dice::Dice;

pub type EventId = usize;

const TABLES: [&str; 3] = ["a", "b", "c"];

/// Where the parser would send an event.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Home {
    Table(&'static str),
    Shelf(Shelf),
}

pub struct Model {
    dice: Dice,
    schema: Arc<Schema>,
    homes: Vec<Home>,
    pub acknowledged: BTreeSet<EventId>,
    pub reported: BTreeSet<BlobId>,
}

/// A blob as its file has it.
#[derive(Clone)]
pub struct Blob {
    pub info: Arc<BlobInfo>,
    events: Vec<EventId>,
}

impl Blob {
    pub fn read(disk: &dyn Disk, info: &Arc<BlobInfo>) -> Self {
        let file = disk.read(&info.file_name()).expect("a listed blob has its file");
        assert!(info.is_intact(&file[..]).unwrap(), "blob {} is damaged", info.id);
        let events = parse(&file);
        assert_eq!(events.len() as u64, info.rows);
        Self { info: info.clone(), events }
    }
}

/// Blobs and letters both hold one number a line.
fn parse(text: &[u8]) -> Vec<EventId> {
    str::from_utf8(text).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

impl Model {
    pub fn new(dice: Dice) -> Self {
        let (homes, acknowledged, reported) = Default::default();
        Self { dice, schema: Arc::new("n:long".parse().unwrap()), homes, acknowledged, reported }
    }

    /// New events, most often all for one table.
    pub fn chunk(&mut self) -> Vec<EventId> {
        let (dice, first) = (&self.dice, self.homes.len());
        let (usual, is_mixed) = (dice.below(TABLES.len()), dice.one_in(2));
        self.homes.extend((0..1 + dice.below(5)).map(|_| {
            match if is_mixed { dice.below(6) } else { usual } {
                3 | 4 => Home::Shelf(Shelf::Undelivered),
                5 => Home::Shelf(Shelf::Copies),
                table => Home::Table(TABLES[table]),
            }
        }));
        (first..self.homes.len()).collect()
    }

    /// What the parser would make of a chunk.
    pub fn frame(&self, chunk: &[EventId]) -> Frame {
        let events = |home| chunk.iter().copied().filter(move |event| self.homes[*event] == home);
        let mut frame = Frame::default();
        for table in TABLES.into_iter().filter(|table| events(Home::Table(table)).next().is_some()) {
            let target = TargetId { name: "t".into(), endpoint: "e".into(), database: "d".into() };
            let column: ArrayRef =
                Arc::new(Int64Array::from_iter_values(events(Home::Table(table)).map(|event| event as i64)));
            frame.batches.push((
                Arc::new(Destination { target: Arc::new(target), table: Some(table.into()) }),
                Rows::new(self.schema.clone(), column.len(), [Some(column)]),
            ));
        }
        [frame.notes.letters, frame.notes.copies] = [Shelf::Undelivered, Shelf::Copies].map(|shelf| {
            let lines: Vec<_> = events(Home::Shelf(shelf)).map(|event| format!("{event}\n")).collect();
            Letters { count: lines.len() as u64, compressed: lines.concat().into_bytes() }
        });
        frame
    }

    /// Judges a drained queue, and the blobs that the cluster has stored.
    pub fn check(&self, disk: &dyn Disk, stored: &[Blob]) {
        let mut blobs = stored.to_vec();
        for blob in State::read(disk).unwrap().blobs.into_values() {
            let refusal = blob.refusal.expect("the queue has drained");
            let is_stored = stored.iter().any(|stored| stored.info.id == blob.info.id);
            assert!(is_stored || !refusal.is_partly_delivered, "blob {} passes for delivered", blob.info.id);
            // Such a blob is never replayed unasked, so it is no second copy.
            let is_in_table = is_stored && (refusal.is_partly_delivered || refusal.is_unconfirmed);
            blobs.extend((!is_in_table).then(|| Blob::read(disk, &blob.info)));
        }
        // For each copy of an event, the blob that carried it.
        let mut copies = BTreeMap::<EventId, Vec<Option<BlobId>>>::new();
        for Blob { info, events } in &blobs {
            for event in events {
                let table = info.destination.table.as_deref();
                assert!(matches!(self.homes[*event], Home::Table(home) if table == Some(home)));
                copies.entry(*event).or_default().push(Some(info.id));
            }
        }
        for shelf in [Shelf::Undelivered, Shelf::Copies] {
            let files = shelf.files(disk).unwrap();
            let letters = files.iter().flat_map(|(name, _)| DeadLetters::read(disk, name).unwrap());
            for event in letters.flat_map(|(_, letters)| parse(&letters.compressed)) {
                assert_eq!(self.homes[event], Home::Shelf(shelf));
                copies.entry(event).or_default().push(None);
            }
        }

        for event in &self.acknowledged {
            let home = self.homes[*event];
            let may_make_way = home == Home::Shelf(Shelf::Copies);
            assert!(copies.contains_key(event) || may_make_way, "event {event} for {home:?} is lost");
        }
        for (event, carriers) in copies.iter().filter(|(_, carriers)| carriers.len() > 1) {
            let is_one_blob = carriers.iter().all(|carrier| *carrier == carriers[0]);
            let is_reported = carriers[0].is_some_and(|blob| self.reported.contains(&blob));
            assert!(is_one_blob && is_reported, "event {event} is repeated, by {carriers:?}");
            self.dice.mark("reported duplicate arrived");
        }
    }
}
