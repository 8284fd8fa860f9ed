//! Lets a source ask for a fresh look at the clusters' tables, since one may have been made a moment ago.

use std::sync::Arc;

use tokio::sync::Notify;

#[derive(Clone, Default)]
pub struct Refresh {
    asked: Arc<Notify>,
    answered: Arc<Notify>,
}

impl Refresh {
    /// Returns once a cluster has answered, and the plan has what it said.
    pub async fn ask(&self) {
        let answered = self.answered.notified();
        self.asked.notify_waiters();
        answered.await;
    }

    /// Ready once someone has asked since this call.
    pub fn asked(&self) -> impl Future<Output = ()> {
        self.asked.notified()
    }

    pub fn answer(&self) {
        self.answered.notify_waiters();
    }
}
