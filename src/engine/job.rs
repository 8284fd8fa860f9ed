//! One job of the parser: a chunk, or several that were waiting together, on its way through the workers to the journal.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{Mutex, oneshot, watch};

use super::counting::count;
use super::host::{Host, Work};
use super::messages::ToJournal;
use super::planner::Planner;
use crate::flow::{Ack, Chunk, Coverage, Mailbox, Permit};
use crate::metrics::{Metrics, QUEUE_SOURCE};
use crate::pipeline::States;
use crate::plan::Plan;
use crate::queue::{Frame, Notes};
use crate::rows::{Output, Setback, Slicer, Worker};

/// Rows that are this many times as large as their text are mostly nulls or repeats.
const REPETITIVE_GROWTH: usize = 16;

pub struct Links {
    pub host: Rc<dyn Host>,
    pub planner: Rc<Planner>,
    pub metrics: Metrics,
    pub journal: Mailbox<ToJournal>,
    /// Whether the closed windows of `aggregate` take too much memory.
    pub is_crowded: watch::Receiver<bool>,
}

/// A chunk as its source handed it in.
pub struct Submission {
    /// Its own among the job's.
    pub parts: Range<usize>,
    pub bytes: u64,
    pub ack: Option<Ack>,
    pub coverage: Coverage,
    pub _permit: Permit,
}

impl Submission {
    /// Whether the records have been counted once already, on their way into the queue.
    pub fn is_stored(&self) -> bool {
        self.coverage.ranges.first().is_some_and(|range| range.file.is_stored())
    }
}

/// A chunk that is with the workers, and what the last one made of it.
pub struct Attempt {
    plan: Arc<Plan>,
    chunk: Chunk,
    slicer: Slicer,
    result: Result<Output, Setback>,
}

impl Attempt {
    /// How many tables it has rows for, if that is known.
    pub fn tables(&self) -> Option<usize> {
        self.result.as_ref().ok().map(|output| output.batches.len())
    }
}

/// What all jobs share.
pub struct Jobs {
    pub links: Links,
    states: RefCell<States>,
    /// Closes once a worker has the latest slice that meets a stateful function.
    last_stateful_start: RefCell<Option<oneshot::Receiver<()>>>,
    /// Records whose rows are larger than a slice take turns.
    large_record: Mutex<()>,
}

impl Jobs {
    pub fn new(links: Links) -> Rc<Self> {
        let (states, last_stateful_start, large_record) = Default::default();
        Rc::new(Self { links, states, last_stateful_start, large_record })
    }

    /// Starts on the next slice. The chunk has been accepted, so this is where it gets its turn at the stateful functions.
    pub fn process(
        self: &Rc<Self>,
        work: Work,
        mut chunk: Chunk,
        mut slicer: Slicer,
    ) -> impl Future<Output = Attempt> + use<> {
        let (host, plan) = (self.links.host.clone(), self.links.planner.plan());
        slicer.turn.renew(plan.program.take_turn(&mut self.states.borrow_mut(), &chunk.rules));
        let (started, start) = (!slicer.turn.is_empty()).then(oneshot::channel::<()>).unzip();
        let earlier_start = start.and_then(|start| self.last_stateful_start.replace(Some(start)));
        async move {
            // A worker may wait for an earlier turn, so that one must have a worker first.
            if let Some(earlier_start) = earlier_start {
                _ = earlier_start.await;
            }
            let buffers = host.buffers();
            let job = move |worker: &mut Worker| {
                drop(started);
                let result = worker.process(&plan, &mut chunk, &mut slicer);
                if slicer.next_slice().is_none() {
                    buffers.give_back(std::mem::take(&mut chunk.text));
                }
                Attempt { plan, chunk, slicer, result }
            };
            host.on_worker(work, job).await
        }
    }

    /// Hands each of the job's slices to the journal before it makes the next. A source's jobs come here in order, so
    /// the same input always widens a table by the same columns.
    pub async fn finish(self: &Rc<Self>, mut attempt: Attempt, mut submissions: Vec<Submission>) {
        if attempt.chunk.rules.closed_rows.is_none() && *self.links.is_crowded.borrow() {
            _ = self.links.is_crowded.clone().wait_for(|is_crowded| !is_crowded).await;
        }
        let (mut large_record, mut sliced_bytes) = (None, None);
        loop {
            let Attempt { plan, mut chunk, mut slicer, result } = attempt;
            attempt = match result {
                Err(Setback::Unplaced(unplaced)) => {
                    let plan = self.links.planner.widen(&plan, &unplaced.widenings).await;
                    let job = move |worker: &mut Worker| {
                        let result = worker.place_again(&plan, &mut chunk, &mut slicer, unplaced);
                        Attempt { plan, chunk, slicer, result }
                    };
                    self.links.host.on_worker(Work::Parse, job).await
                }
                Err(Setback::Large) => {
                    if large_record.is_none() {
                        large_record = Some(self.large_record.lock().await);
                    }
                    self.process(Work::Parse, chunk, slicer).await
                }
                Ok(output) => {
                    self.forward(output, &chunk, &slicer, &mut submissions, &mut sliced_bytes).await;
                    large_record = None;
                    if slicer.next_slice().is_none() {
                        return;
                    }
                    self.process(Work::Parse, chunk, slicer).await
                }
            };
        }
    }

    /// The frame acknowledges the submissions that the slice has finished, and says how far it has come in the next.
    /// `sliced_bytes` is how much of the text any earlier slices cover.
    async fn forward(
        &self,
        mut output: Output,
        chunk: &Chunk,
        slicer: &Slicer,
        submissions: &mut Vec<Submission>,
        sliced_bytes: &mut Option<usize>,
    ) {
        for Submission { parts, ack, .. } in submissions.iter_mut() {
            let tallies = &output.tallies[parts.clone()];
            ack.iter_mut().for_each(|ack| tallies.iter().for_each(|tally| ack.tally += *tally));
        }
        let source =
            if submissions.iter().any(Submission::is_stored) { QUEUE_SOURCE } else { &chunk.rules.name };
        let source = Some(source).filter(|_| chunk.rules.closed_rows.is_none());
        let next = slicer.next_slice();
        let is_finished = |own: &mut Submission| next.is_none_or(|next| own.parts.end <= next.part);
        let mut finished: Vec<_> = submissions.extract_if(.., is_finished).collect();
        count(
            &mut self.links.metrics.totals(),
            &mut output,
            source,
            finished.iter().map(|own| own.bytes).sum(),
        );

        let mut acks: Vec<_> = finished.iter_mut().filter_map(|own| own.ack.take()).collect();
        let mut ranges: Vec<_> = finished.iter_mut().flat_map(|own| own.coverage.ranges.drain(..)).collect();
        if let Some((next, begun)) = next.zip(submissions.first())
            && (next.part, next.offset) > (begun.parts.start, 0)
            && let Some(checkpoint) = chunk.checkpoint(begun.parts.start, next)
        {
            ranges.extend(begun.coverage.up_to(&checkpoint));
        }
        let notes = Notes { letters: output.letters, copies: output.copies, ranges, is_checkpoint: false };
        let mut frame = Frame {
            created_at: chunk.created_at(),
            batches: output.batches,
            notes,
            sums: output.sums,
            ..Frame::default()
        };
        let bytes = frame.memory_bytes();
        if next.is_some() || sliced_bytes.is_some() {
            // A checkpoint speaks for all slices before it, and an acknowledgement keeps each from skipping the journal.
            acks.push(Ack::new().0);
            let end = next
                .map_or(chunk.start_of(chunk.parts.len()), |next| chunk.start_of(next.part) + next.offset);
            let text_bytes = end - sliced_bytes.replace(end).unwrap_or(0);
            frame.is_repetitive = bytes > REPETITIVE_GROWTH * text_bytes;
        }
        self.links.journal.send(ToJournal::Append(Box::new(frame), acks), bytes).await;
    }
}
