//! The parser: has chunks processed on the pool, side by side, and passes each source's results on in the order they
//! came. A source whose records are slow holds up only itself.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use futures_util::future::join_all;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::host::Work;
use super::job::{Jobs, Links, Submission};
use super::messages::ToJournal;
use super::sizes::Sizes;
use crate::flow::{Ack, Budget, Chunk, Coverage, Input, Lane, Permit, Post};
use crate::limits;
use crate::rows::Slicer;

/// Below this, much of what a chunk costs is the cost of having a frame at all.
const TINY_BYTES: usize = 64 << 10;
/// A batch costs about as much as twenty rows, so a job grows by a chunk for each this many tables that it feeds.
const TABLES_PER_CHUNK: usize = 8;
const MAX_JOB_BYTES: usize = 16 * limits::CHUNK_BYTES;

pub struct Parser {
    jobs: Rc<Jobs>,
    threads: usize,
    /// Each job that has started may hold a slice's rows until its turn at the journal.
    most_in_hand: usize,
    long_jobs: Budget,
    sources: BTreeMap<Rc<str>, SourceJobs>,
    abandoned: CancellationToken,
}

struct SourceJobs {
    waiting: VecDeque<Job>,
    /// Those whose first slice is not made yet, and those whose last has not reached the journal.
    running: usize,
    in_hand: usize,
    /// Jobs of tiny requests that have started and are not on disk yet.
    unsynced: usize,
    /// Up to this size, waiting chunks are joined.
    job_bytes: usize,
    lane: Lane,
}

/// One chunk, or several small ones that were waiting together.
struct Job {
    chunk: Chunk,
    submissions: Vec<Submission>,
}

impl Job {
    fn is_tiny_request(&self) -> bool {
        self.chunk.text.len() < TINY_BYTES && self.submissions.iter().any(|own| own.ack.is_some())
    }

    fn can_join(&self, chunk: &Chunk, submission: &Submission, job_bytes: usize) -> bool {
        let kind = |own: &Submission| (own.coverage.ranges.is_empty(), own.is_stored());
        kind(&self.submissions[0]) == kind(submission)
            && Arc::ptr_eq(&self.chunk.rules, &chunk.rules)
            && submission.coverage.checkpoint.is_none()
            && self.chunk.created_at() == chunk.created_at()
            && self.chunk.text.len() + chunk.text.len() <= job_bytes
    }
}

impl Actor for Parser {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let abandoned = self.abandoned.clone().cancelled_owned();
        context.spawn(abandoned.into_actor(self).map(|(), parser, context| parser.dispatch(context)));
    }
}

impl Handler<Post<Input>> for Parser {
    type Result = ();

    fn handle(&mut self, Post { message, permit }: Post<Input>, context: &mut Context<Self>) {
        match message {
            Input::Chunk { chunk, coverage, .. }
                if self.jobs.links.planner.disowns(&chunk, &coverage.ranges) => {}
            Input::Chunk { chunk, ack, coverage } => {
                if chunk.rules.closed_rows.is_none() {
                    self.jobs.links.metrics.totals().input_bytes += chunk.text.len() as u64;
                }
                self.enqueue(chunk, ack, coverage, permit);
                self.dispatch(context);
            }
            Input::Flush(done) => self.flush(done, context),
        }
    }
}

impl Parser {
    /// Once `abandoned`, it drops all that has not reached the journal.
    pub fn new(links: Links, sizes: Sizes, abandoned: CancellationToken) -> Self {
        Self {
            jobs: Jobs::new(links),
            threads: sizes.threads,
            most_in_hand: (sizes.parsers / limits::CHUNK_BYTES).max(sizes.threads + 1),
            long_jobs: Budget::new(sizes.long_jobs),
            sources: BTreeMap::new(),
            abandoned,
        }
    }

    fn enqueue(&mut self, chunk: Chunk, ack: Option<Ack>, coverage: Coverage, permit: Permit) {
        // A source's jobs may be waiting for the rows of its `aggregate`, so those have a lane of their own.
        let lane = if chunk.rules.closed_rows.is_some() { "(closed windows)" } else { &chunk.rules.name };
        let source = self.sources.entry(lane.into()).or_insert_with(|| SourceJobs {
            waiting: VecDeque::new(),
            running: 0,
            in_hand: 0,
            unsynced: 0,
            job_bytes: limits::CHUNK_BYTES,
            lane: Lane::start(),
        });
        // The mailbox holds too few chunks for a long job, so it gets its permit back.
        let is_long = source.job_bytes > limits::CHUNK_BYTES;
        let _permit =
            is_long.then(|| self.long_jobs.try_take(chunk.text.capacity())).flatten().unwrap_or(permit);
        let (parts, bytes) = (0..chunk.parts.len(), chunk.text.len() as u64);
        let submission = Submission { parts, bytes, ack, coverage, _permit };
        match source.waiting.back_mut().filter(|job| job.can_join(&chunk, &submission, source.job_bytes)) {
            Some(job) => {
                let start = job.chunk.parts.len();
                job.chunk.append(chunk);
                job.submissions.push(Submission { parts: start..job.chunk.parts.len(), ..submission });
            }
            None => source.waiting.push_back(Job { chunk, submissions: vec![submission] }),
        }
    }

    fn flush(&mut self, done: oneshot::Sender<()>, context: &mut Context<Self>) {
        let mut lanes = Vec::new();
        for name in Vec::from_iter(self.sources.keys().cloned()) {
            while let Some(job) = self.source(&name).waiting.pop_front() {
                self.start(name.clone(), job, context);
            }
            let (reached, lane) = oneshot::channel::<()>();
            self.source(&name).lane.push(async move { drop(reached) });
            lanes.push(lane);
        }
        let journal = self.jobs.links.journal.clone();
        actix::spawn(async move {
            join_all(lanes).await;
            journal.notify(ToJournal::Flush(done));
        });
    }

    fn source(&mut self, name: &str) -> &mut SourceJobs {
        self.sources.get_mut(name).expect("a source stays once it has had a chunk")
    }

    fn dispatch(&mut self, context: &mut Context<Self>) {
        if self.abandoned.is_cancelled() {
            // Behind a stuck worker they would keep their permits, and their sources could never end.
            let dropped: usize =
                self.sources.values_mut().map(|source| source.waiting.drain(..).count()).sum();
            self.jobs.links.metrics.totals().abandoned_chunks += dropped as u64;
        }
        while let Some((name, job)) = self.next_due() {
            self.start(name, job, context);
        }
    }

    /// A small chunk waits while the workers are busy, to be joined by others. Tiny requests also wait while those
    /// before them are synced, unless that would hold up another job: they would wait for that fsync anyway.
    fn next_due(&mut self) -> Option<(Rc<str>, Job)> {
        let has_room = self.sources.values().map(|source| source.in_hand).sum::<usize>() < self.most_in_hand;
        let mut sources = self.sources.iter_mut().filter(|(_, source)| has_room || source.in_hand == 0);
        sources.find_map(|(name, source)| {
            let may_linger = source.unsynced > 0 && source.waiting.len() == 1;
            let is_due = |job: &mut Job| {
                job.chunk.text.len() > source.job_bytes - limits::CHUNK_BYTES / 2
                    || source.running < self.threads && !(may_linger && job.is_tiny_request())
            };
            source.waiting.pop_front_if(is_due).map(|job| (name.clone(), job))
        })
    }

    /// Has `update` change the source's counts once `event` has happened.
    fn after<T: 'static>(
        &self,
        event: impl Future<Output = T> + 'static,
        name: &Rc<str>,
        context: &mut Context<Self>,
        update: impl FnOnce(&mut SourceJobs, T) + 'static,
    ) {
        let name = name.clone();
        context.spawn(event.into_actor(self).map(move |outcome, parser, context| {
            update(parser.source(&name), outcome);
            parser.dispatch(context);
        }));
    }

    fn start(&mut self, name: Rc<str>, mut job: Job, context: &mut Context<Self>) {
        if job.is_tiny_request() {
            let ((ack, synced), (coverage, _permit)) = (Ack::new(), Default::default());
            job.submissions.push(Submission { parts: 0..0, bytes: 0, ack: Some(ack), coverage, _permit });
            self.source(&name).unsynced += 1;
            self.after(synced, &name, context, |source, _| source.unsynced -= 1);
        }
        let Job { chunk, mut submissions } = job;
        let work = if self.source(&name).running < self.threads { Work::Parse } else { Work::ParseAhead };
        let slicer = Slicer::after(submissions[0].coverage.checkpoint.take());
        let (made, first_attempt) = oneshot::channel();
        let most = (self.long_jobs.bytes() / (self.threads + 1)).clamp(limits::CHUNK_BYTES, MAX_JOB_BYTES);
        self.after(self.jobs.process(work, chunk, slicer), &name, context, move |source, attempt| {
            source.running -= 1;
            if let Some(tables) = attempt.tables() {
                source.job_bytes = ((tables / TABLES_PER_CHUNK).max(1) * limits::CHUNK_BYTES).min(most);
            }
            drop(made.send(attempt));
        });
        let (in_hand, handed_on) = oneshot::channel::<()>();
        self.after(handed_on, &name, context, |source, _| source.in_hand -= 1);
        let (jobs, abandoned) = (self.jobs.clone(), self.abandoned.clone());
        let source = self.source(&name);
        (source.running, source.in_hand) = (source.running + 1, source.in_hand + 1);
        source.lane.push(async move {
            let finish = async {
                if let Ok(attempt) = first_attempt.await {
                    jobs.finish(attempt, submissions).await;
                }
            };
            if abandoned.run_until_cancelled(finish).await.is_none() {
                jobs.links.metrics.totals().abandoned_chunks += 1;
            }
            drop(in_hand);
        });
    }
}
