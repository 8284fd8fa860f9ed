//! The row group that a batcher is gathering.
//!
//! A busy table's batches are encoded into it as they come, a slice at a time. They are then still in the cache, and
//! their memory serves the next ones. Slices go one after another, so it takes more row groups to use more workers.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use super::host::{Host, Work, fatal};
use super::salvage::{self, Encoded};
use crate::encode::{Draft, Settings};
use crate::flow::Permit;
use crate::queue::NewBlob;
use crate::table::{Rows, Schema};

const SLICE_BYTES: usize = 1_200_000;
/// Unless a size is set, a row group goes on from the first of these to the second for as long as that is cheap, as its
/// dictionaries then serve more rows.
const USUAL_BYTES: usize = 8_000_000;
const LONGEST_BYTES: usize = 32_000_000;
const CHEAP_ENCODED_BYTES: usize = 2_000_000;
const CHEAP_WAITING_SLICES: usize = 3;

pub struct Encoders {
    pub host: Rc<dyn Host>,
    /// A place for each row group that is encoded as it fills.
    pub drafts: Arc<Semaphore>,
}

#[derive(Default)]
pub struct RowGroup {
    /// Those that are in no slice yet, and their size.
    batches: Vec<Rows>,
    loose_bytes: usize,
    raw_bytes: usize,
    /// What its batches had when they came. That is its share of the budget until it is closed.
    pub memory_bytes: usize,
    pub permits: Vec<Permit>,
    drafting: Option<Drafting>,
}

struct Drafting {
    /// The permits bound it.
    slices: UnboundedSender<Slice>,
    /// Ready once the slices have ended.
    drafter: JoinHandle<Drafter>,
    progress: Arc<Progress>,
}

struct Slice {
    schema: Arc<Schema>,
    batches: Vec<Rows>,
}

struct Drafter {
    draft: Draft,
    slices: UnboundedReceiver<Slice>,
    /// From the first slice that the draft could not take on.
    left_over: Vec<Rows>,
    progress: Arc<Progress>,
    _place: OwnedSemaphorePermit,
}

#[derive(Default)]
struct Progress {
    waiting_slices: AtomicUsize,
    encoded_bytes: AtomicUsize,
}

impl RowGroup {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.drafting.is_none()
    }

    pub fn add(&mut self, rows: Rows, raw_bytes: usize) {
        self.batches.push(rows);
        self.loose_bytes += raw_bytes;
        self.raw_bytes += raw_bytes;
    }

    pub fn is_full(&self, size: Option<usize>) -> bool {
        let is_cheap = self.drafting.as_ref().is_some_and(|Drafting { progress, .. }| {
            progress.waiting_slices.load(Relaxed) <= CHEAP_WAITING_SLICES
                && progress.encoded_bytes.load(Relaxed) <= CHEAP_ENCODED_BYTES
        });
        self.raw_bytes >= size.unwrap_or(if is_cheap { LONGEST_BYTES } else { USUAL_BYTES })
    }

    /// Has the batches encoded if they make a slice.
    pub fn encode_slice(&mut self, encoders: &Encoders, schema: &Arc<Schema>, settings: &Settings) {
        if self.loose_bytes < SLICE_BYTES {
            return;
        }
        self.drafting = self.drafting.take().or_else(|| Drafting::start(encoders, settings));
        if let Some(Drafting { slices, progress, .. }) = &self.drafting {
            progress.waiting_slices.fetch_add(1, Relaxed);
            _ = slices.send(Slice { schema: schema.clone(), batches: std::mem::take(&mut self.batches) });
            self.loose_bytes = 0;
        }
    }

    /// Starts to encode the rest. The permits come back with the blocks.
    pub fn close(self, host: Rc<dyn Host>, file: Arc<NewBlob>) -> JoinHandle<(Encoded, Vec<Permit>)> {
        let Self { batches, permits, drafting, .. } = self;
        let drafter = drafting.map(|drafting| drafting.drafter);
        actix::spawn(async move {
            let drafter = match drafter {
                Some(drafter) => Some(drafter.await.expect("a panic ends the process")),
                None => None,
            };
            let encode = move |_: &mut _| match drafter {
                Some(Drafter { draft, mut left_over, .. }) => {
                    left_over.extend(batches);
                    salvage::encode(&file, Some(draft), left_over)
                }
                None => salvage::encode(&file, None, batches),
            };
            (host.on_worker(Work::Encode, encode).await.unwrap_or_else(|error| fatal(error)), permits)
        })
    }
}

impl Drafting {
    /// A draft takes memory of its own, so only a few tables get one at a time.
    fn start(encoders: &Encoders, settings: &Settings) -> Option<Self> {
        let (draft, place) = (settings.draft()?, encoders.drafts.clone().try_acquire_owned().ok()?);
        let (host, (slices, received), progress) =
            (encoders.host.clone(), unbounded_channel(), Arc::<Progress>::default());
        let mut drafter = Drafter {
            draft,
            slices: received,
            left_over: Vec::new(),
            progress: progress.clone(),
            _place: place,
        };
        let drafter = actix::spawn(async move {
            while let Some(first) = drafter.slices.recv().await {
                drafter = host.on_worker(Work::Encode, move |_| drafter.add_waiting(first)).await;
            }
            drafter
        });
        Some(Self { slices, drafter, progress })
    }
}

impl Drafter {
    /// It keeps its worker while there are more, since a parse job would take that for a while.
    fn add_waiting(mut self, first: Slice) -> Self {
        let mut next = Some(first);
        while let Some(Slice { schema, batches }) = next {
            if !self.draft.try_add(&schema, &batches).unwrap_or_else(|error| fatal(error)) {
                self.left_over.extend(batches);
            }
            self.progress.waiting_slices.fetch_sub(1, Relaxed);
            self.progress.encoded_bytes.store(self.draft.encoded_bytes(), Relaxed);
            next = self.slices.try_recv().ok();
        }
        self
    }
}
