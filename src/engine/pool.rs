//! The threads that parse and encode. Encoding goes first, since it frees memory and parsing fills it.

use crossbeam_channel::{Sender, bounded, select_biased, tick};
use tokio::sync::{Semaphore, oneshot};

use crate::flow::Buffers;
use crate::limits;
use crate::rows::Worker;

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

const JOBS_PER_THREAD: usize = 4;

pub struct Pool {
    pub parse: JobQueue,
    pub encode: JobQueue,
}

pub struct JobQueue {
    jobs: Sender<Job>,
    /// One for each place in the channel, so that sending never blocks the arbiter.
    places: Semaphore,
}

impl Pool {
    pub fn start(threads: usize, buffers: &Buffers) -> std::io::Result<Self> {
        let queue = || {
            let (jobs, receiver) = bounded(JOBS_PER_THREAD * threads);
            (JobQueue { jobs, places: Semaphore::new(JOBS_PER_THREAD * threads) }, receiver)
        };
        let ((parse, parse_jobs), (encode, encode_jobs)) = (queue(), queue());
        for index in 0..threads {
            let (parse_jobs, encode_jobs, buffers) =
                (parse_jobs.clone(), encode_jobs.clone(), buffers.clone());
            std::thread::Builder::new().name(format!("worker-{index}")).spawn(move || {
                let (mut worker, mut was_busy) = (Worker::default(), false);
                let tidying = tick(limits::FREE_MEMORY_LIFETIME);
                loop {
                    let job = select_biased! {
                        recv(encode_jobs) -> job => job,
                        recv(parse_jobs) -> job => job,
                        recv(tidying) -> _ => {
                            if !std::mem::take(&mut was_busy) {
                                worker.free_builders();
                                buffers.free_all();
                            }
                            mimalloc::collect(true);
                            continue;
                        }
                    };
                    let Ok(job) = job else { return };
                    job(&mut worker);
                    was_busy = true;
                }
            })?;
        }
        Ok(Self { parse, encode })
    }
}

impl JobQueue {
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&mut Worker) -> T + Send + 'static) -> T {
        let _place = self.places.acquire().await.expect("never closed");
        let (sender, result) = oneshot::channel();
        let job: Job = Box::new(move |worker| drop(sender.send(work(worker))));
        assert!(self.jobs.try_send(job).is_ok(), "a place was held");
        result.await.expect("a panic ends the process")
    }
}
