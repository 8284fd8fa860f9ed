//! The order in which a target's blobs are sent.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::schedule::{Sending, Window};
use crate::config::Queue;
use crate::flow::Destination;
use crate::queue::BlobInfo;

pub struct UploadOrder {
    pub window: Rc<Window>,
    /// A table has only so many blobs in line for an upload slot, so the slots go round the tables in turn.
    places: Cell<usize>,
    is_strict: bool,
    rows_per_second: Option<f64>,
    lines: RefCell<HashMap<Arc<Destination>, TableLines>>,
    backlog_resumes: Cell<Instant>,
}

/// Each is first come, first served.
struct TableLines {
    main: Arc<Semaphore>,
    backlog: Arc<Semaphore>,
}

/// A blob's place at the head of its line, held until it is posted.
pub struct Turn {
    _place: Option<OwnedSemaphorePermit>,
    _run: Sending,
}

impl UploadOrder {
    pub fn new(queue: &Queue) -> Self {
        Self {
            window: Rc::default(),
            places: Cell::new(1),
            is_strict: queue.strict_ordering,
            rows_per_second: queue.drain_rate.map(|rate| rate.get() as f64),
            lines: RefCell::default(),
            backlog_resumes: Cell::new(Instant::now()),
        }
    }

    /// Blobs that are in line already stay in the lines that they joined.
    pub fn set_places(&self, places: usize) {
        if self.places.replace(places) != places {
            self.lines.take();
        }
    }

    /// `is_backlog` says that the blob was left by an outage or an earlier run.
    pub async fn turn(&self, destination: &Arc<Destination>, blob: &BlobInfo, is_backlog: bool) -> Turn {
        let run = self.window.admit(blob.opened_at).await;
        let gives_way = is_backlog && !self.is_strict;
        let line = {
            let mut lines = self.lines.borrow_mut();
            let lines = lines.entry(destination.clone()).or_insert_with(|| TableLines {
                main: Arc::new(Semaphore::new(self.places.get())),
                backlog: Arc::new(Semaphore::new(1)),
            });
            if gives_way { &lines.backlog } else { &lines.main }.clone()
        };
        let place = line.acquire_owned().await.ok();
        if let Some(rate) = self.rows_per_second.filter(|_| gives_way) {
            let start = self.backlog_resumes.get().max(Instant::now());
            self.backlog_resumes.set(start + Duration::from_secs_f64(blob.rows as f64 / rate));
            tokio::time::sleep_until(start).await;
        }
        Turn { _place: place, _run: run }
    }
}
