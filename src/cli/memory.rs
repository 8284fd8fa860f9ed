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

/// Huge pages spare a busy run most of its page faults, but they double the memory of one that mostly waits. While
/// threads start they would only have the many small heaps zeroed, which are barely used.
pub struct SmallPages {
    were_huge: bool,
}

impl SmallPages {
    pub fn start() -> Self {
        Self { were_huge: set_huge_pages(false) }
    }

    pub fn end(self) {
        set_huge_pages(self.were_huge);
    }
}

/// Returns whether they were allowed before.
#[cfg(target_os = "linux")]
fn set_huge_pages(are_allowed: bool) -> bool {
    let were_allowed = rustix::thread::transparent_huge_pages_are_disabled().is_ok_and(|are_off| !are_off);
    if let Err(error) = rustix::thread::disable_transparent_huge_pages(!are_allowed) {
        tracing::debug!("huge pages stay as they are: {error}");
    }
    were_allowed
}

#[cfg(not(target_os = "linux"))]
fn set_huge_pages(_: bool) -> bool {
    false
}

/// For a process that mostly waits.
pub fn free_now_and_then() {
    actix::spawn(async {
        loop {
            tokio::time::sleep(limits::FREE_MEMORY_LIFETIME).await;
            mimalloc::collect(true);
        }
    });
}
