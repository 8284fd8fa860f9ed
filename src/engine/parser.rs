//! The parser: has chunks processed on the pool, side by side, and passes the results on in the order they came.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use tokio::sync::oneshot;

use super::host::{Host, Work};
use super::messages::ToJournal;
use super::planner::Planner;
use super::sizes::Sizes;
use crate::flow::{Ack, Budget, Chunk, FileRange, Input, Lane, Mailbox, Permit, Post, SourceRules, Tally};
use crate::limits;
use crate::metrics::{Metrics, Notice, QUEUE_SOURCE, Totals};
use crate::pipeline::States;
use crate::plan::Plan;
use crate::queue::{Frame, Notes};
use crate::rows::{Output, Unplaced, Worker};

/// Below this, much of what a chunk costs is the cost of having a frame at all.
const TINY_BYTES: usize = 64 << 10;
/// A batch costs about as much as twenty rows, so a job grows by a chunk for each this many tables that it feeds.
const TABLES_PER_CHUNK: usize = 8;
const MAX_JOB_BYTES: usize = 16 * limits::CHUNK_BYTES;

pub struct Links {
    pub host: Rc<dyn Host>,
    pub planner: Rc<Planner>,
    pub metrics: Metrics,
    pub journal: Mailbox<ToJournal>,
}

pub struct Parser {
    links: Rc<Links>,
    threads: usize,
    waiting: VecDeque<Job>,
    running: usize,
    /// Jobs of tiny requests that have started and are not on disk yet.
    unsynced: usize,
    /// Up to this size, waiting chunks are joined.
    job_bytes: usize,
    long_jobs: Budget,
    states: States,
    /// Closes once a worker has the latest job that meets a stateful function.
    last_stateful_start: Option<oneshot::Receiver<()>>,
    lane: Lane,
}

/// One chunk, or several small ones that were waiting together.
struct Job {
    chunk: Chunk,
    info: JobInfo,
}

impl Job {
    fn is_tiny_request(&self) -> bool {
        self.chunk.text.len() < TINY_BYTES && !self.info.acks.is_empty()
    }
}

/// What goes with a chunk but is no concern of the worker.
struct JobInfo {
    rules: Arc<SourceRules>,
    bytes: u64,
    created_at: Option<jiff::Timestamp>,
    /// Each with the parts that it covers.
    acks: Vec<(Ack, std::ops::Range<usize>)>,
    ranges: Vec<FileRange>,
    permits: Vec<Permit>,
}

struct Attempt {
    plan: Arc<Plan>,
    /// Events that need more columns come with their chunk, to be placed again.
    result: Result<Output, (Unplaced, Chunk)>,
}

impl Actor for Parser {
    type Context = Context<Self>;
}

impl Handler<Post<Input>> for Parser {
    type Result = ();

    fn handle(&mut self, Post { message, permit }: Post<Input>, context: &mut Context<Self>) {
        match message {
            Input::Chunk { chunk, ranges, .. } if self.links.planner.disowns(&chunk, &ranges) => {}
            Input::Chunk { chunk, ack, ranges } => {
                self.links.metrics.totals().input_bytes += chunk.text.len() as u64;
                self.enqueue(chunk, ack, ranges, permit);
                self.dispatch(context);
            }
            Input::Flush(done) => {
                while let Some(job) = self.waiting.pop_front() {
                    self.start(job, context);
                }
                let journal = self.links.journal.clone();
                self.lane.push(async move { journal.notify(ToJournal::Flush(done)) });
            }
        }
    }
}

impl Parser {
    pub fn new(links: Links, sizes: Sizes) -> Self {
        let long_jobs = Budget::new(sizes.long_jobs);
        Self {
            links: Rc::new(links),
            threads: sizes.threads,
            waiting: VecDeque::new(),
            running: 0,
            unsynced: 0,
            job_bytes: limits::CHUNK_BYTES,
            long_jobs,
            states: States::default(),
            last_stateful_start: None,
            lane: Lane::start(),
        }
    }

    fn enqueue(&mut self, chunk: Chunk, ack: Option<Ack>, ranges: Vec<FileRange>, permit: Permit) {
        let has_room = |job: &&mut Job| {
            job.info.ranges.is_empty() == ranges.is_empty()
                && is_stored(&job.info.ranges) == is_stored(&ranges)
                && job.info.created_at == chunk.created_at()
                && job.chunk.text.len() + chunk.text.len() <= self.job_bytes
        };
        // The mailbox holds too few chunks for a long job, so it gets its permit back.
        let is_long = self.job_bytes > limits::CHUNK_BYTES;
        let permit =
            is_long.then(|| self.long_jobs.try_take(chunk.text.capacity())).flatten().unwrap_or(permit);
        let (parts, bytes) = (chunk.parts.len(), chunk.text.len() as u64);
        let job = match self
            .waiting
            .iter_mut()
            .rev()
            .find(|job| Arc::ptr_eq(&job.chunk.rules, &chunk.rules))
            .filter(has_room)
        {
            Some(job) => {
                job.chunk.append(chunk);
                job
            }
            None => {
                let info = JobInfo {
                    rules: chunk.rules.clone(),
                    bytes: 0,
                    created_at: chunk.created_at(),
                    acks: Vec::new(),
                    ranges: Vec::new(),
                    permits: Vec::new(),
                };
                self.waiting.push_back_mut(Job { chunk, info })
            }
        };
        let end = job.chunk.parts.len();
        job.info.acks.extend(ack.map(|ack| (ack, end - parts..end)));
        job.info.bytes += bytes;
        job.info.ranges.extend(ranges);
        job.info.permits.push(permit);
    }

    fn fit_jobs_to(&mut self, tables: usize) {
        let most = (self.long_jobs.bytes() / (self.threads + 1)).clamp(limits::CHUNK_BYTES, MAX_JOB_BYTES);
        self.job_bytes = ((tables / TABLES_PER_CHUNK).max(1) * limits::CHUNK_BYTES).min(most);
    }

    /// A small chunk waits while the workers are busy, to be joined by others. Tiny requests also wait while those
    /// before them are synced, unless that would hold up another job: they would wait for that fsync anyway.
    fn dispatch(&mut self, context: &mut Context<Self>) {
        let (threads, large) = (self.threads, self.job_bytes - limits::CHUNK_BYTES / 2);
        let is_large = |job: &Job| job.chunk.text.len() > large;
        loop {
            let may_linger = self.unsynced > 0 && self.waiting.len() == 1;
            let is_due = |job: &mut Job| {
                is_large(job) || self.running < threads && !(may_linger && job.is_tiny_request())
            };
            let Some(mut job) = self.waiting.pop_front_if(is_due) else { return };
            if job.is_tiny_request() {
                self.watch_sync(&mut job, context);
            }
            self.start(job, context);
        }
    }

    fn watch_sync(&mut self, job: &mut Job, context: &mut Context<Self>) {
        let (ack, synced) = Ack::new();
        job.info.acks.push((ack, 0..0));
        self.unsynced += 1;
        context.spawn(synced.into_actor(self).map(|_, parser, context| {
            parser.unsynced -= 1;
            parser.dispatch(context);
        }));
    }

    /// The chunk has been accepted, so this is where it gets its turn at the stateful functions.
    fn process(&mut self, chunk: Chunk) -> impl Future<Output = Attempt> + use<> {
        let (links, plan) = (self.links.clone(), self.links.planner.plan());
        let turn = plan.program.take_turn(&mut self.states, &chunk.rules);
        let (started, start) = (!turn.is_empty()).then(oneshot::channel::<()>).unzip();
        let earlier_start = start.and_then(|start| self.last_stateful_start.replace(start));
        async move {
            // A worker may wait for an earlier turn, so that one must have a worker first.
            if let Some(earlier_start) = earlier_start {
                _ = earlier_start.await;
            }
            let work = move |worker: &mut Worker, plan: &Arc<Plan>, chunk: &mut Chunk| {
                drop(started);
                worker.process(plan, chunk, turn)
            };
            attempt(&links, plan, chunk, work).await
        }
    }

    fn start(&mut self, Job { chunk, info }: Job, context: &mut Context<Self>) {
        let (finished, first_attempt) = oneshot::channel();
        self.running += 1;
        context.spawn(self.process(chunk).into_actor(self).map(|attempt, parser, context| {
            parser.running -= 1;
            if let Ok(output) = &attempt.result {
                parser.fit_jobs_to(output.batches.len());
            }
            parser.dispatch(context);
            drop(finished.send(attempt));
        }));
        let links = self.links.clone();
        self.lane.push(async move {
            if let Ok(attempt) = first_attempt.await {
                let output = settle(&links, attempt).await;
                forward(&links, output, info).await;
            }
        });
    }
}

/// Whether the records have been counted once already, on their way into the queue.
fn is_stored(ranges: &[FileRange]) -> bool {
    ranges.first().is_some_and(|range| range.file.is_stored())
}

async fn attempt(
    links: &Links,
    plan: Arc<Plan>,
    mut chunk: Chunk,
    work: impl FnOnce(&mut Worker, &Arc<Plan>, &mut Chunk) -> Result<Output, Unplaced> + Send + 'static,
) -> Attempt {
    let buffers = links.host.buffers();
    let job = move |worker: &mut Worker| {
        let result = match work(worker, &plan, &mut chunk) {
            Ok(output) => {
                buffers.give_back(chunk.text);
                Ok(output)
            }
            Err(unplaced) => Err((unplaced, chunk)),
        };
        Attempt { plan, result }
    };
    links.host.on_worker(Work::Parse, job).await
}

/// Widens tables in the order of the chunks, so that the same input always gives the same columns.
async fn settle(links: &Links, mut latest: Attempt) -> Output {
    loop {
        let (unplaced, chunk) = match latest.result {
            Ok(output) => return output,
            Err(unfinished) => unfinished,
        };
        let plan = links.planner.widen(&latest.plan, &unplaced.widenings).await;
        let work = |worker: &mut Worker, plan: &Arc<Plan>, chunk: &mut Chunk| {
            worker.place_again(plan, chunk, unplaced)
        };
        latest = attempt(links, plan, chunk, work).await;
    }
}

async fn forward(links: &Links, mut output: Output, info: JobInfo) {
    {
        let mut totals = links.metrics.totals();
        report(&mut totals, &output);
        count(&mut totals, &mut output, &info);
    }
    let with_tally = |(mut ack, parts): (Ack, std::ops::Range<usize>)| {
        output.tallies[parts].iter().for_each(|tally| ack.tally += *tally);
        ack
    };
    let acks = info.acks.into_iter().map(with_tally).collect();
    let notes = Notes { letters: output.letters, copies: output.copies, ranges: info.ranges };
    let frame = Frame { number: 0, created_at: info.created_at, batches: output.batches, notes };
    let bytes = frame.memory_bytes();
    links.journal.send(ToJournal::Append(frame, acks), bytes).await;
}

/// Logs the first problem of a run, and the first invalid rows.
fn report(totals: &mut Totals, output: &Output) {
    if let Some(problem) =
        output.first_problem.as_ref().filter(|_| totals.dead_letters + totals.dead_copies == 0)
    {
        tracing::warn!("{problem} (`adxflow queue dead` lists this and any later ones)");
    }
    for (checksum, line) in &output.invalid_rows {
        if totals.logged_rows.len() < limits::LOGGED_INVALID_ROWS && totals.logged_rows.insert(*checksum) {
            tracing::warn!("invalid row at {line}");
        }
    }
}

fn count(totals: &mut Totals, output: &mut Output, info: &JobInfo) {
    let mut tally = Tally::default();
    output.tallies.iter().for_each(|part| tally += *part);
    let filtered = output.notices.iter().find(|(notice, _)| *notice == Notice::Filtered);
    let filtered = filtered.map_or(0, |(_, events)| *events);
    let source = totals.source(if is_stored(&info.ranges) { QUEUE_SOURCE } else { &info.rules.name });
    source.bytes += info.bytes;
    source.parsed += tally.accepted - filtered;
    source.filtered += filtered;
    source.dead_lettered += tally.rejected;
    for (destination, rows) in &output.batches {
        let table = totals.table(destination);
        table.queued += rows.len() as u64;
        table.unsealed += rows.len() as u64;
    }
    totals.records += tally.accepted + tally.rejected;
    totals.dead_letters += output.letters.count;
    totals.dead_copies += output.copies.count;
    let new = totals.note(std::mem::take(&mut output.notices));
    for alike in new.chunk_by(Notice::is_like) {
        tracing::warn!("{}", Notice::describe(alike.iter().map(|notice| (notice, None))));
    }
}
