//! The threads that parse and encode. Encoding goes first, since it frees memory and parsing fills it.
//!
//! A job cannot be interrupted. While slow records hold every worker, a spare one does the other sources' work.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, never, select_biased, tick};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::host::{Work, WorkerJob};
use crate::flow::Buffers;
use crate::limits;
use crate::rows::Worker;

/// A chunk usually takes some milliseconds.
const SLOW: Duration = Duration::from_millis(500);
const MOST_SPARES: usize = 8;

struct Job {
    run: WorkerJob,
    done: oneshot::Sender<()>,
    place: OwnedSemaphorePermit,
}

pub struct WorkerPool {
    /// By [`Work`]. There is a permit for each place in a channel, so that sending never blocks the arbiter.
    queues: [(Sender<Job>, Arc<Semaphore>); 3],
    threads: Arc<Threads>,
}

struct Threads {
    /// By [`Work`].
    jobs: [Receiver<Job>; 3],
    /// The regular ones, and then a place for each spare.
    states: Mutex<Vec<State>>,
    regular: usize,
    buffers: Buffers,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Absent,
    /// Or encoding, which may rightly take long.
    Free,
    ParsingSince(Instant),
}

impl State {
    fn has_parsed_for(self, time: Duration) -> bool {
        matches!(self, Self::ParsingSince(start) if start.elapsed() >= time)
    }

    fn is_available(self) -> bool {
        self != Self::Absent && !self.has_parsed_for(SLOW)
    }
}

impl WorkerPool {
    pub fn start(regular: usize, buffers: Buffers) -> io::Result<Self> {
        let places = limits::CHUNKS_PER_THREAD * regular;
        let channels = [(); 3].map(|()| bounded(places));
        let (jobs, states) =
            (channels.each_ref().map(|own| own.1.clone()), vec![State::Absent; regular + MOST_SPARES]);
        let threads = Arc::new(Threads { jobs, states: Mutex::new(states), regular, buffers });
        (0..regular).try_for_each(|index| threads.spawn(index))?;
        actix::spawn(add_spares(Arc::downgrade(&threads)));
        Ok(Self { queues: channels.map(|(jobs, _)| (jobs, Arc::new(Semaphore::new(places)))), threads })
    }

    pub async fn run(&self, work: Work, run: WorkerJob) {
        let ((jobs, places), (done, finished)) = (&self.queues[work as usize], oneshot::channel());
        let place = places.clone().acquire_owned().await.expect("never closed");
        assert!(jobs.try_send(Job { run, done, place }).is_ok(), "a place was held");
        finished.await.expect("a panic ends the process");
    }

    pub fn is_stuck(&self) -> bool {
        self.threads.states().iter().any(|state| state.has_parsed_for(limits::STUCK_AFTER))
    }
}

async fn add_spares(threads: Weak<Threads>) {
    while let Some(threads) = threads.upgrade() {
        let has_work =
            [Work::Encode, Work::Parse].iter().any(|work| !threads.jobs[*work as usize].is_empty());
        let states = threads.states().clone();
        if has_work
            && !states.iter().any(|state| state.is_available())
            && let Some(index) = states.iter().position(|state| *state == State::Absent)
            && let Err(error) = threads.spawn(index)
        {
            threads.states()[index] = State::Absent;
            tracing::warn!("cannot start a spare worker: {error}");
        }
        drop(threads);
        tokio::time::sleep(SLOW / 2).await;
    }
}

impl Threads {
    fn states(&self) -> MutexGuard<'_, Vec<State>> {
        self.states.lock().expect("a panic ends the process")
    }

    fn spawn(self: &Arc<Self>, index: usize) -> io::Result<()> {
        self.states()[index] = State::Free;
        let threads = self.clone();
        std::thread::Builder::new()
            .name(format!("worker-{index}"))
            .spawn(move || threads.work(index))
            .map(drop)
    }

    fn work(&self, index: usize) {
        let (mut worker, mut was_busy, is_spare) = (Worker::default(), false, index >= self.regular);
        let ([encode, parse, ahead], tidying) = (&self.jobs, tick(limits::FREE_MEMORY_LIFETIME));
        let ahead = if is_spare { &never() } else { ahead };
        while !(is_spare && self.retires(index)) {
            let (job, is_parsing) = select_biased! {
                recv(encode) -> job => (job, false),
                recv(parse) -> job => (job, true),
                recv(ahead) -> job => (job, true),
                recv(tidying) -> _ => {
                    if !std::mem::take(&mut was_busy) {
                        // With its plan go the lookup tables that a reload has replaced.
                        worker = Worker::default();
                        self.buffers.free_all();
                    }
                    mimalloc::collect(true);
                    continue;
                }
            };
            let Ok(Job { run, done, place }) = job else { return };
            drop(place);
            if is_parsing {
                self.states()[index] = State::ParsingSince(Instant::now());
            }
            run(&mut worker);
            self.states()[index] = State::Free;
            _ = done.send(());
            was_busy = true;
        }
    }

    /// A spare goes once another worker is available.
    fn retires(&self, index: usize) -> bool {
        let mut states = self.states();
        let has_relief = states.iter().filter(|state| state.is_available()).count() > 1;
        if has_relief {
            states[index] = State::Absent;
        }
        has_relief
    }
}
