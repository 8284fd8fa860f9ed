//! The journal: frames in numbered segments, each kept until all that it holds is sealed elsewhere.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::disk::{if_present, set_aside, write_through};
use super::position::JournalPosition;
use super::records::Framing;
use super::sums::Sums;
use super::{Disk, DiskFile, Frame, Notes, State};
use crate::flow::Destination;
use crate::limits;
use crate::panics::contain;

pub(super) const FOLDER: &str = "journal";
const VERSION: u32 = 1;
/// Frames are gathered into writes of about this size.
const WRITE_BYTES: usize = 256 << 10;

/// A reason to keep a segment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pin {
    Rows(Arc<Destination>),
    Notes,
    /// Those of `aggregate`, until a later checkpoint is noted.
    Sums,
}

struct Segment {
    name: String,
    bytes: u64,
    /// How far each has to be released before the segment can go.
    pins: HashMap<Pin, JournalPosition>,
}

impl Segment {
    fn pin(&mut self, frame: &Frame, has_sums: bool) {
        let position = |rows| JournalPosition { frame: frame.number, rows };
        let rows = frame
            .batches
            .iter()
            .map(|(destination, rows)| (Pin::Rows(destination.clone()), position(rows.len())));
        self.pins.extend(rows.chain((!frame.notes.is_empty()).then(|| (Pin::Notes, position(0)))));
        self.pins.extend(has_sums.then(|| (Pin::Sums, position(0))));
    }
}

struct Active {
    number: u64,
    framing: Framing,
    file: Box<dyn DiskFile>,
    written: u64,
    is_synced: bool,
}

pub struct Journal {
    disk: Arc<dyn Disk>,
    pub segment_bytes: u64,
    pub is_compressed: bool,
    pub sums: Sums,
    segments: BTreeMap<u64, Segment>,
    /// Segments from before this start that have not been replayed.
    unread: VecDeque<(u64, u64)>,
    /// The first of those while it is being replayed, and where its frames are.
    replaying: Option<(Vec<u8>, VecDeque<Range<usize>>)>,
    /// Finished segments. Writing over one is several times cheaper than growing a new file.
    spares: Vec<Segment>,
    active: Option<Active>,
    next_segment: u64,
    next_frame: u64,
    buffer: Vec<u8>,
    /// The next frame is likely to need as much of the buffer.
    last_frame_bytes: usize,
}

impl Journal {
    /// `last_frame` is the highest number that the manifest or the dead letters know.
    pub fn open(disk: Arc<dyn Disk>, segment_bytes: u64, last_frame: u64) -> io::Result<Self> {
        let (mut segments, mut unread) = (BTreeMap::new(), VecDeque::new());
        for (name, bytes) in disk.list(FOLDER)? {
            if let Some((number, salt)) = parse_name(&name) {
                segments.insert(number, Segment { name, bytes, pins: HashMap::new() });
                unread.push_back((number, salt));
            }
        }
        let next_segment = segments.last_key_value().map_or(1, |(number, _)| number + 1);
        let (spares, buffer) = (Vec::new(), Vec::new());
        Ok(Self {
            disk,
            segment_bytes,
            is_compressed: false,
            sums: Sums::default(),
            segments,
            unread,
            replaying: None,
            spares,
            active: None,
            next_segment,
            next_frame: last_frame + 1,
            buffer,
            last_frame_bytes: 0,
        })
    }

    /// The next few old frames, less what `state` has taken over whole, or `None` after the last. All must be
    /// replayed before anything is appended.
    pub fn replay(&mut self, state: &State) -> io::Result<Option<Vec<Frame>>> {
        let Some(&(number, salt)) = self.unread.front() else { return Ok(None) };
        let segment = self.segments.get_mut(&number).expect("unread segments are kept");
        if self.replaying.is_none() {
            let file = self.disk.read(&segment.name)?;
            let contents = framing(salt).read(&segment.name, &file)?;
            contents.set_damage_aside(&*self.disk, &segment.name, &file);
            // The others were synced before the next was started.
            if let Some(last) = contents.payloads.last().filter(|_| self.unread.len() == 1) {
                write_through(&*self.disk, &segment.name, &file[..last.end])?;
            }
            self.replaying = Some((file, contents.payloads.into()));
        }
        let ((file, payloads), mut frames, mut bytes) =
            (self.replaying.as_mut().expect("just read"), Vec::new(), 0);
        // A compressed frame may be thousands of times as large in memory.
        while let Some(payload) = payloads.pop_front_if(|_| bytes < limits::SLICE_BYTES) {
            let Some(mut frame) = decode(&file[payload.clone()]) else {
                set_aside(&*self.disk, &segment.name, payload.start, &file[payload]);
                continue;
            };
            self.next_frame = self.next_frame.max(frame.number + 1);
            drop_sealed(&mut frame, state);
            self.sums.replay(&frame)?;
            let has_sums = self.sums.count(&mut frame, payload.len());
            segment.pin(&frame, has_sums);
            if !frame.batches.is_empty() || !frame.notes.is_empty() {
                bytes += frame.memory_bytes();
                frames.push(frame);
            }
        }
        if payloads.is_empty() {
            (self.replaying, _) = (None, self.unread.pop_front());
            self.recycle();
        }
        Ok(Some(frames))
    }

    /// The rows that wait in the journal for each destination, read without changing anything.
    pub fn unsealed_rows(disk: &dyn Disk, state: &State) -> io::Result<BTreeMap<Arc<Destination>, u64>> {
        let mut counts = BTreeMap::new();
        each_frame(disk, |frame| {
            for (destination, rows) in frame.batches {
                let unsealed = rows.len() - state.sealed_rows(&destination, frame.number, rows.len());
                *counts.entry(destination).or_default() += unsealed as u64;
            }
            Ok(())
        })?;
        counts.retain(|_, rows| *rows > 0);
        Ok(counts)
    }

    /// Whether it has sums of `aggregate` that are no rows yet. Likewise.
    pub fn has_sums(disk: &dyn Disk, state: &State) -> io::Result<bool> {
        let mut sums = Sums::default();
        each_frame(disk, |frame| if frame.number < state.sums_from { Ok(()) } else { sums.replay(&frame) })?;
        Ok(!sums.windows.is_empty())
    }

    /// Numbers the frame and writes it. It is durable only after [`Journal::sync`].
    pub fn append(&mut self, frame: &mut Frame) -> io::Result<()> {
        debug_assert!(self.unread.is_empty());
        // Changing segments within a commit costs it another fsync, so one may run over.
        let limit = |active: &Active| self.segment_bytes * if active.is_synced { 1 } else { 2 };
        if self.active.as_ref().is_none_or(|active| active.written >= limit(active)) {
            self.sync()?;
            self.start_segment()?;
        }
        let active = self.active.as_mut().expect("just started");
        frame.number = self.next_frame;
        self.next_frame += 1;
        self.sums.take_in(frame, self.segment_bytes)?;
        let before = self.buffer.len();
        active.framing.write(&mut self.buffer, |out| frame.encode(self.is_compressed, out))?;
        self.last_frame_bytes = self.buffer.len() - before;
        active.written += self.last_frame_bytes as u64;
        active.is_synced = false;
        let segment = self.segments.get_mut(&active.number).expect("the active segment is kept");
        segment.bytes = segment.bytes.max(active.written);
        let has_sums = self.sums.count(frame, self.last_frame_bytes);
        segment.pin(frame, has_sums);
        if self.buffer.len() >= WRITE_BYTES {
            active.file.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        let Some(active) = self.active.as_mut().filter(|active| !active.is_synced) else { return Ok(()) };
        active.file.write_all(&self.buffer)?;
        self.buffer.clear();
        self.buffer.shrink_to(4 * WRITE_BYTES.max(self.last_frame_bytes));
        active.file.sync()?;
        active.is_synced = true;
        Ok(())
    }

    fn start_segment(&mut self) -> io::Result<()> {
        self.active = None;
        self.recycle();
        // Unpredictable, so that no event's text can pass for a frame of the file's next life.
        let (number, salt) = (self.next_segment, crate::clock::salt());
        self.next_segment += 1;
        let (name, mut bytes) = (format!("{FOLDER}/{number:012}-{salt:016x}.log"), 0);
        if let Some(spare) = self.spares.pop() {
            self.disk.rename(&spare.name, &name)?;
            bytes = spare.bytes;
        }
        let file = self.disk.overwrite(&name)?;
        self.disk.sync_folder(FOLDER)?;
        framing(salt).write_heading(&mut self.buffer)?;
        self.segments.insert(number, Segment { name, bytes, pins: HashMap::new() });
        self.active = Some(Active {
            number,
            framing: framing(salt),
            file,
            written: self.buffer.len() as u64,
            is_synced: false,
        });
        Ok(())
    }

    /// The manifest now holds everything of `pin` up to `position`.
    pub fn release(&mut self, pin: &Pin, position: JournalPosition) {
        for segment in self.segments.values_mut() {
            if segment.pins.get(pin).is_some_and(|needed| *needed <= position) {
                segment.pins.remove(pin);
            }
        }
        self.recycle();
    }

    fn recycle(&mut self) {
        let active = self.active.as_ref().map(|active| active.number);
        let first_kept = self.unread.front().map(|(number, _)| *number).or(active).unwrap_or(u64::MAX);
        let finished = self.segments.extract_if(..first_kept, |_, segment| segment.pins.is_empty());
        self.spares.extend(finished.map(|(_, segment)| segment));
    }

    /// The active segment counts only once it is full.
    pub fn can_be_trimmed(&self) -> bool {
        let is_finished =
            |own: &Active| own.written >= self.segment_bytes && self.segments[&own.number].pins.is_empty();
        !self.spares.is_empty() || self.active.as_ref().is_some_and(is_finished)
    }

    /// Gives back the space that nothing needs, when there is no sign that it will be used again soon. A file that
    /// will not go stays a spare.
    pub fn trim(&mut self) {
        self.buffer.shrink_to_fit();
        self.active.take_if(|active| active.is_synced && self.segments[&active.number].pins.is_empty());
        self.recycle();
        self.spares.retain(|spare| self.disk.remove(&spare.name).is_err());
    }

    /// Deletes every segment, whatever it holds.
    pub(super) fn delete(self) -> io::Result<()> {
        for segment in self.segments.values().chain(&self.spares) {
            self.disk.remove(&segment.name)?;
        }
        if_present(self.disk.sync_folder(FOLDER)).map(drop)
    }

    /// The size of the segments that are still needed.
    pub fn live_bytes(&self) -> u64 {
        self.segments.values().map(|segment| segment.bytes).sum()
    }

    pub fn spare_bytes(&self) -> u64 {
        self.spares.iter().map(|segment| segment.bytes).sum()
    }

    /// The oldest finished segment, and the destinations whose sealing would free it.
    pub fn oldest(&self) -> Option<(u64, Vec<Arc<Destination>>)> {
        let active = self.active.as_ref().map_or(u64::MAX, |active| active.number);
        let (number, segment) = self.segments.range(..active).next()?;
        let destinations = segment.pins.keys().filter_map(|pin| match pin {
            Pin::Rows(destination) => Some(destination.clone()),
            Pin::Notes | Pin::Sums => None,
        });
        Some((*number, destinations.collect()))
    }
}

fn each_frame(disk: &dyn Disk, mut take: impl FnMut(Frame) -> io::Result<()>) -> io::Result<()> {
    for name in BTreeSet::from_iter(disk.list(FOLDER)?.into_iter().map(|(name, _)| name)) {
        if let (Some((_, salt)), Some(file)) = (parse_name(&name), if_present(disk.read(&name))?) {
            let payloads = framing(salt).read(&name, &file)?.payloads;
            payloads.into_iter().filter_map(|payload| decode(&file[payload])).try_for_each(&mut take)?;
        }
    }
    Ok(())
}

/// A frame that cannot be decoded is damage, although its checksum is right.
fn decode(payload: &[u8]) -> Option<Frame> {
    contain(|| Frame::decode(payload)).ok()?.ok()
}

fn drop_sealed(frame: &mut Frame, state: &State) {
    frame
        .batches
        .retain(|(destination, rows)| state.sealed_rows(destination, frame.number, rows.len()) < rows.len());
    if frame.number < state.sums_from {
        frame.stored_sums = Vec::new();
    }
    if frame.number <= state.noted_frame {
        frame.notes = Notes::default();
    }
}

fn framing(salt: u64) -> Framing {
    Framing { kind: "journal", version: VERSION, salt }
}

fn parse_name(name: &str) -> Option<(u64, u64)> {
    let (number, salt) = name.rsplit_once('/')?.1.strip_suffix(".log")?.split_once('-')?;
    Some((number.parse().ok()?, u64::from_str_radix(salt, 16).ok()?))
}
