//! How far a load is, for the person who watches and for its time limit.

use std::cell::Cell;
use std::time::Duration;

use indicatif::ProgressBar;
use tokio::time::Instant;

/// Thousands of files can meet the same trouble at once.
const WARNING_GAP: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: ProgressBar,
    files: Cell<u64>,
    sent: Cell<u64>,
    settled: Cell<u64>,
    moved_at: Cell<Instant>,
    warned_at: Cell<Option<Instant>>,
}

impl Progress {
    pub fn new(bar: ProgressBar) -> Self {
        let (files, sent, settled) = Default::default();
        Self { bar, files, sent, settled, moved_at: Cell::new(Instant::now()), warned_at: Cell::new(None) }
    }

    pub fn start(&self, files: u64, bytes: u64) {
        self.files.set(files);
        self.bar.reset();
        self.bar.set_length(bytes);
        self.moved();
    }

    pub fn read(&self, bytes: u64) {
        self.bar.inc(bytes);
        self.moved_at.set(Instant::now());
    }

    pub fn sent(&self) {
        self.sent.update(|files| files + 1);
        self.moved();
    }

    pub fn settled(&self) {
        self.settled.update(|files| files + 1);
        self.moved();
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }

    pub fn trouble(&self, name: &str, message: &str) {
        if self.warned_at.get().is_some_and(|at| at.elapsed() < WARNING_GAP) {
            return tracing::debug!("{name}: {message}; trying again");
        }
        self.warned_at.set(Some(Instant::now()));
        tracing::warn!("{name}: {message}; trying again");
    }

    /// Returns once nothing has moved for `patience`.
    pub async fn stalled(&self, patience: Duration) {
        while self.moved_at.get().elapsed() < patience {
            tokio::time::sleep_until(self.moved_at.get() + patience).await;
        }
    }

    fn moved(&self) {
        self.moved_at.set(Instant::now());
        let (files, settled) = (self.files.get(), self.settled.get());
        self.bar.set_message(format!(
            "{} of {files} files sent, {settled} done",
            self.sent.get().clamp(settled, files)
        ));
    }
}
