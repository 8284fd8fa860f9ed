//! One process's life. It stands in for the engine's actors: each method is one turn of one of them, and the lists
//! are their mailboxes. An error is the end of the process.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use adxflow::config::{Compression, Format};
use adxflow::delivery::{SealedBlob, Settings};
use adxflow::encode::{self, Codec, Encoder};
use adxflow::engine::{Fill, Policy};
use adxflow::flow::{Destination, FileRange, Progress, Stretch};
use adxflow::queue::{
    Backing, Batch, BlobId, Change, Frame, Journal, JournalPosition, NewBlob, Pin, Seal, State, Store,
};
use adxflow::table::Rows;

use super::deliveries::Delivery;
use super::model::EventId;
use super::world::World;

// Tiny, so that every file comes to its end all the time.
const SEGMENT_BYTES: u64 = 1200;
const COMPACTION_BYTES: usize = 4000;
const DEAD_LETTER_BYTES: u64 = 600;

/// It may differ from one start to the next.
pub struct Setup {
    pub policy: Policy,
    pub settings: Settings,
    /// Serves for every blob, since the rules read no more than its format, size and age.
    pub parcel: SealedBlob,
}

struct OpenBlob {
    file: Arc<NewBlob>,
    fill: Fill,
    seal: Seal,
}

pub struct Collector<'a> {
    setup: &'a Setup,
    journal: Journal,
    store: Store,
    /// The chunks of the file that are still to be read.
    unread: VecDeque<usize>,
    /// Frames, with the events that a sender waits to hear of.
    parsed: Vec<(Frame, Vec<EventId>)>,
    batches: VecDeque<Batch>,
    open: BTreeMap<Arc<Destination>, OpenBlob>,
    changes: Vec<Change>,
    released: Vec<(Pin, JournalPosition)>,
    deliveries: Vec<Delivery<'a>>,
}

impl<'a> Collector<'a> {
    pub fn start(world: &mut World, setup: &'a Setup) -> io::Result<Self> {
        let disk = Arc::new(world.disk.clone());
        let mut store = Store::open(disk.clone(), DEAD_LETTER_BYTES)?;
        store.compact_after(COMPACTION_BYTES);
        let (journal, state) =
            (Journal::open(disk, SEGMENT_BYTES, store.last_frame())?, store.state().clone());
        let queued = state.blobs.values().filter(|blob| blob.refusal.is_none());
        let deliveries =
            queued.map(|blob| Delivery::start(world, blob, &setup.parcel, &setup.settings)).collect();
        let (unread, parsed, batches, open, changes, released) = Default::default();
        let mut this =
            Self { setup, journal, store, unread, parsed, batches, open, changes, released, deliveries };
        while let Some(frames) = this.journal.replay(&state)? {
            frames.into_iter().for_each(|frame| this.distribute(frame, Some(&state)));
            if world.dice.one_in(3) {
                this.batch(world);
                this.commit(world)?;
            }
        }
        let is_inside =
            |batch: &Batch| matches!(batch.backing, Backing::Journal(position) if position.rows > 0);
        world.dice.mark_if(this.batches.iter().any(is_inside), "replay from inside a frame");
        this.commit(world)?;

        let progress = this.store.state().files.get(&world.file_key).cloned().unwrap_or_default();
        this.unread = (0..world.file.len()).filter(|chunk| !progress.at(*chunk as u64).0).collect();
        world.dice.mark_if(progress.stretches.len() > 1, "file resumed in a gap");
        Ok(this)
    }

    pub fn take_request(&mut self, world: &mut World) {
        let chunk = world.model.chunk();
        self.parsed.push((world.model.frame(&chunk), chunk));
    }

    pub fn read_file(&mut self, world: &World) {
        let Some(chunk) = self.unread.pop_front() else { return };
        let mut frame = world.model.frame(&world.file[chunk]);
        let stretches = vec![Stretch { start: chunk as u64, end: chunk as u64 + 1, crc: 0 }];
        let progress = Progress { stretches, ..Progress::default() };
        frame.notes.ranges.push(FileRange { file: world.file_key.clone(), progress });
        self.parsed.push((frame, Vec::new()));
    }

    /// Acknowledges at the fsync, which is sooner than the engine does for a frame with letters.
    pub fn write_journal(&mut self, world: &mut World) -> io::Result<()> {
        self.released.drain(..).for_each(|(pin, position)| self.journal.release(&pin, position));
        let policy = self.setup.policy;
        let skips = |frame: &Frame| frame.rereadable_table().is_some() && !policy.splits_batches();
        let mut frames = std::mem::take(&mut self.parsed);
        for (frame, _) in frames.iter_mut().filter(|(frame, _)| !skips(frame)) {
            world.dice.mark_if(!frame.notes.ranges.is_empty(), "file chunk journaled");
            self.journal.append(frame)?;
        }
        if world.dice.one_in(6) {
            self.journal.trim();
        }
        self.journal.sync()?;
        for (frame, events) in frames {
            world.dice.trace(format_args!("frame {} acknowledges {events:?}", frame.number));
            world.model.acknowledged.extend(events);
            if world.dice.mark_if(skips(&frame), "shortcut") {
                self.batches.extend(frame.into_unjournaled());
            } else {
                self.distribute(frame, None);
            }
        }
        Ok(())
    }

    fn distribute(&mut self, frame: Frame, sealed: Option<&State>) {
        let (note, batches) = frame.into_journaled(sealed);
        self.changes.extend(note);
        self.batches.extend(batches);
    }

    /// Fills blobs, and seals those that are due.
    pub fn batch(&mut self, world: &mut World) {
        while let Some(Batch { destination, mut rows, mut backing, .. }) = self.batches.pop_front() {
            while !rows.is_empty() {
                let blob =
                    self.open.entry(destination.clone()).or_insert_with(|| open(world, &destination, &rows));
                let (room, _) = self.setup.policy.room(&blob.fill, rows.len(), |len| 8 * len);
                if room > 0 {
                    blob.seal.cover(room, &mut backing);
                    blob.fill.rows += room;
                    let block = blob.file.encoder.encode(&[rows.slice(0, room)]).unwrap();
                    self.changes.push(Change::Append(blob.file.clone(), block));
                }
                rows = rows.slice(room, rows.len() - room);
                if !rows.is_empty() {
                    self.seal(&destination);
                }
            }
        }
        let is_due = |blob: &OpenBlob| self.setup.policy.due(&blob.fill, None).0 <= world.instant();
        let due = self.open.iter().filter(|(_, blob)| is_due(blob)).map(|(table, _)| table.clone());
        Vec::from_iter(due).iter().for_each(|table| self.seal(table));
    }

    fn seal(&mut self, table: &Destination) {
        self.changes.extend(self.open.remove(table).map(|blob| Change::Seal(blob.file, blob.seal)));
    }

    pub fn commit(&mut self, world: &mut World) -> io::Result<()> {
        self.changes.drain(..).try_for_each(|change| self.store.apply(change))?;
        let committed = self.store.commit()?;
        world.dice.mark_if(self.store.usage().evicted_copies > 0, "copies evicted");
        self.released.extend(committed.released);
        self.deliveries.iter_mut().for_each(|delivery| delivery.awaits_commit = false);
        let Setup { parcel, settings, .. } = self.setup;
        self.deliveries
            .extend(committed.sealed.iter().map(|blob| Delivery::start(world, blob, parcel, settings)));
        Ok(())
    }

    pub fn deliver(&mut self, world: &mut World) {
        for delivery in &mut self.deliveries {
            for _ in 0..world.dice.below(4) {
                if !delivery.is_over {
                    self.changes.extend(delivery.advance(world));
                }
            }
        }
        self.deliveries.retain(|delivery| !delivery.is_over);
    }

    /// Call after a turn of every actor, ending with the journal's.
    pub fn is_drained(&mut self) -> bool {
        self.journal.trim();
        let is_journal_empty = self.journal.live_bytes() + self.journal.spare_bytes() == 0;
        let has_rows = !self.unread.is_empty() || !self.batches.is_empty() || !self.open.is_empty();
        is_journal_empty && !has_rows && self.changes.is_empty() && self.store.usage().blob_bytes == 0
    }
}

fn open(world: &mut World, destination: &Arc<Destination>, rows: &Rows) -> OpenBlob {
    let codec = Codec::new(Compression::None, None);
    let encoder =
        Encoder::new(rows.schema.clone(), encode::Settings { codec, ..encode::Settings::of(Format::Csv) });
    world.blobs += 1;
    let id = BlobId::from_u128(world.blobs);
    let file =
        NewBlob { id, destination: destination.clone(), encoder: encoder.unwrap(), opened_at: world.now };
    let fill = Fill { rows: 0, raw_bytes: 0, opened: world.instant(), touched: world.instant() };
    OpenBlob { file: Arc::new(file), fill, seal: Seal::default() }
}
