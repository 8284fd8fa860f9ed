//! Bounds how many blobs are ingested at once, and knows whose status is about to change.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::limits;

pub struct Admission {
    turns: Arc<Semaphore>,
    /// Each lives as long as its [`Turn`], or the wait for one.
    status_rows: Mutex<Vec<Weak<str>>>,
}

pub struct Turn {
    _permit: OwnedSemaphorePermit,
    _status_row: Option<Arc<str>>,
}

impl Admission {
    pub fn new() -> Self {
        Self { turns: Arc::new(Semaphore::new(limits::LOCAL_INGESTIONS)), status_rows: Mutex::default() }
    }

    pub async fn enter(&self, status_row: Option<&str>) -> Turn {
        let status_row: Option<Arc<str>> = status_row.map(Arc::from);
        self.live_rows().extend(status_row.as_ref().map(Arc::downgrade));
        let permit = self.turns.clone().acquire_owned().await.expect("the semaphore is never closed");
        Turn { _permit: permit, _status_row: status_row }
    }

    pub fn is_ingesting(&self, status_row: &str) -> bool {
        self.live_rows().iter().filter_map(Weak::upgrade).any(|row| *row == *status_row)
    }

    fn live_rows(&self) -> MutexGuard<'_, Vec<Weak<str>>> {
        let mut rows = self.status_rows.lock().unwrap_or_else(PoisonError::into_inner);
        rows.retain(|row| row.strong_count() > 0);
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_row_is_busy_only_during_its_turn() {
        let admission = Admission::new();
        let turn = admission.enter(Some("a")).await;
        assert_eq!((admission.is_ingesting("a"), admission.is_ingesting("b")), (true, false));
        drop(turn);
        assert!(!admission.is_ingesting("a"));
    }
}
