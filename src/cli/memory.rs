//! Keeps a long-running process close to the memory that it is using.

use std::time::Duration;

use actix::{System, SystemRunner};

use crate::limits;

/// Work goes round all of tokio's blocking threads, so with its usual ten seconds none would ever end, and each has a
/// heap of its own.
const SPARE_THREAD_LIFE: Duration = Duration::from_millis(200);

pub fn system() -> SystemRunner {
    System::with_tokio_rt(|| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime
            .enable_all()
            .thread_keep_alive(SPARE_THREAD_LIFE)
            .build()
            .expect("the system gives a process its poller")
    })
}

/// For a process that mostly waits. Huge pages spare a short run most of its page faults, but they double its memory.
pub fn keep_small() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::thread::disable_transparent_huge_pages(true) {
        tracing::debug!("huge pages stay on: {error}");
    }
    actix::spawn(async {
        loop {
            tokio::time::sleep(limits::FREE_MEMORY_LIFETIME).await;
            mimalloc::collect(true);
        }
    });
}
