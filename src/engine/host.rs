//! What the actors need from the machine: its disk, and somewhere to do slow work. The simulation has its own.

use std::io;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::oneshot;

use crate::flow::Buffers;
use crate::queue::Disk;
use crate::rows::Worker;

pub type WorkerJob = Box<dyn FnOnce(&mut Worker) + Send>;

#[derive(Clone, Copy)]
pub enum Work {
    Encode,
    Parse,
    /// Its source has a job for every worker already.
    ParseAhead,
}

#[async_trait(?Send)]
pub trait Host {
    fn disk(&self) -> Arc<dyn Disk>;

    /// The chunks' buffers, which it may free while there is no work.
    fn buffers(&self) -> Buffers;

    /// Returns once the job has run.
    async fn run_blocking(&self, job: Box<dyn FnOnce() + Send>);

    /// Likewise.
    async fn run_on_worker(&self, work: Work, job: WorkerJob);

    /// Whether a chunk has been with one worker for far longer than any should.
    fn is_stuck(&self) -> bool {
        false
    }

    /// Ends the process. After a failed write or fsync nothing in memory can be trusted to match the disk.
    fn stop_for(&self, error: io::Error);
}

impl dyn Host {
    pub(super) async fn blocking<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, result) = oneshot::channel();
        self.run_blocking(Box::new(move || drop(sender.send(job())))).await;
        received(result).await
    }

    pub(super) async fn on_worker<T: Send + 'static>(
        &self,
        work: Work,
        job: impl FnOnce(&mut Worker) -> T + Send + 'static,
    ) -> T {
        let (sender, result) = oneshot::channel();
        self.run_on_worker(work, Box::new(move |worker| drop(sender.send(job(worker))))).await;
        received(result).await
    }

    /// For disk work whose failure ends the process.
    pub(super) async fn on_disk<T: Send + 'static>(
        self: Rc<Self>,
        job: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> T {
        match self.blocking(job).await {
            Ok(result) => result,
            Err(error) => {
                self.stop_for(error);
                std::future::pending().await
            }
        }
    }
}

async fn received<T>(result: oneshot::Receiver<T>) -> T {
    match result.await {
        Ok(result) => result,
        // The runtime is shutting down.
        Err(_) => std::future::pending().await,
    }
}

/// Ends the process. The next start recovers every acknowledged event.
pub(super) fn fatal(error: impl std::fmt::Display) -> ! {
    tracing::error!("stopping, with everything acknowledged still in the queue: {error}");
    std::process::exit(1)
}
