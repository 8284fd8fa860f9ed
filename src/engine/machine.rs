//! The real host: a data folder, blocking threads for it, and the workers that parse and encode.

use std::io;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;

use super::host::{Host, Work, WorkerJob, fatal};
use super::worker_pool::WorkerPool;
use crate::config::Config;
use crate::flow::Buffers;
use crate::queue::{Disk, Folder, FolderGone};

pub struct Machine {
    folder: Arc<Folder>,
    buffers: Buffers,
    workers: WorkerPool,
}

impl Machine {
    pub fn start(config: &Config, folder: Folder) -> io::Result<Rc<Self>> {
        let buffers = Buffers::default();
        let workers = WorkerPool::start(config.threads.get(), buffers.clone())?;
        Ok(Rc::new(Self { folder: Arc::new(folder), buffers, workers }))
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
        self.workers.run(work, job).await;
    }

    fn is_stuck(&self) -> bool {
        self.workers.is_stuck()
    }

    fn stop_for(&self, error: io::Error) {
        if error.get_ref().is_some_and(|cause| cause.is::<FolderGone>()) {
            tracing::error!("stopping: {error}");
            std::process::exit(1);
        }
        fatal(format_args!("the disk failed: {error}"))
    }
}
