//! The real host: a data folder, blocking threads for it, and the workers that parse and encode. Encoding goes
//! first, since it frees memory and parsing fills it.

use std::io;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use crossbeam_channel::{Sender, bounded, select_biased, tick};
use tokio::sync::{Semaphore, oneshot};

use super::host::{Host, Work, WorkerJob, fatal};
use crate::config::Config;
use crate::flow::Buffers;
use crate::limits;
use crate::queue::{Disk, Folder};
use crate::rows::Worker;

const JOBS_PER_THREAD: usize = 4;

pub struct Machine {
    folder: Arc<Folder>,
    buffers: Buffers,
    parse: JobQueue,
    encode: JobQueue,
}

struct JobQueue {
    jobs: Sender<(WorkerJob, oneshot::Sender<()>)>,
    /// One for each place in the channel, so that sending never blocks the arbiter.
    places: Semaphore,
}

impl Machine {
    pub fn start(config: &Config, folder: Folder) -> io::Result<Rc<Self>> {
        let (threads, buffers) = (config.threads.get(), Buffers::default());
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
                    let Ok((job, done)) = job else { return };
                    job(&mut worker);
                    _ = done.send(());
                    was_busy = true;
                }
            })?;
        }
        Ok(Rc::new(Self { folder: Arc::new(folder), buffers, parse, encode }))
    }
}

#[async_trait(?Send)]
impl Host for Machine {
    fn disk(&self) -> Arc<dyn Disk> {
        self.folder.clone()
    }

    fn buffers(&self) -> Buffers {
        self.buffers.clone()
    }

    async fn run_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        _ = tokio::task::spawn_blocking(job).await;
    }

    async fn run_on_worker(&self, work: Work, job: WorkerJob) {
        let queue = match work {
            Work::Parse => &self.parse,
            Work::Encode => &self.encode,
        };
        let _place = queue.places.acquire().await.expect("never closed");
        let (done, finished) = oneshot::channel();
        assert!(queue.jobs.try_send((job, done)).is_ok(), "a place was held");
        finished.await.expect("a panic ends the process");
    }

    fn stop_for(&self, error: io::Error) {
        fatal(format_args!("the disk failed: {error}"))
    }
}
