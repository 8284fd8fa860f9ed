//! What each actor can be sent, in the order in which data passes them. The parser takes [`crate::flow::Input`].

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::oneshot;

use super::sealing::SealReason;
use crate::flow::{Ack, Destination, FileKey, Mailbox, Progress, TargetId};
use crate::queue::{Batch, Change, Frame, JournalPosition, Pin, QueuedBlob, State};

pub enum ToJournal {
    Append(Box<Frame>, Vec<Ack>),
    Released(Vec<(Pin, JournalPosition)>),
    Flush(oneshot::Sender<()>),
    /// Answers once the rows of every window of `aggregate` have come in, with whether there were any.
    CloseWindows(oneshot::Sender<bool>),
    /// Deletes what is no longer needed.
    Trim(oneshot::Sender<()>),
}

pub enum ToRouter {
    Batches(Vec<Batch>),
    Seal(Which, SealReason),
    Flush(oneshot::Sender<()>),
}

pub enum Which {
    All,
    Target(Arc<TargetId>),
    Tables(Vec<Arc<Destination>>),
}

pub enum ToBatcher {
    Rows(Batch),
    /// Frees the memory of the gathered rows.
    Encode,
    Seal(SealReason, oneshot::Sender<()>),
}

pub enum ToQueueWriter {
    /// The acknowledgements wait for the change.
    Change(Change, Vec<Ack>),
    /// Answers once every change before it is durable.
    Sync(oneshot::Sender<()>),
    /// Likewise, and the uploader has every blob that they sealed.
    Flush(oneshot::Sender<()>),
    State(oneshot::Sender<State>),
}

pub enum ToUploader {
    /// The queue as an earlier run left it, and file positions once its journal has been replayed.
    Recovered {
        state: Arc<State>,
        files: Arc<HashMap<Arc<FileKey>, Progress>>,
    },
    Sealed(QueuedBlob),
    Flush(oneshot::Sender<()>),
    Hurry,
    /// A reload has published a plan with other targets.
    Retarget,
}

impl Mailbox<ToRouter> {
    pub fn seal(&self, which: Which, reason: SealReason) {
        self.notify(ToRouter::Seal(which, reason));
    }
}

impl Mailbox<ToQueueWriter> {
    /// Asks for a small change.
    pub fn change(&self, change: Change) {
        self.notify(ToQueueWriter::Change(change, Vec::new()));
    }

    /// Likewise, and returns once it is durable.
    pub async fn record(&self, change: Change) {
        self.change(change);
        self.ask(ToQueueWriter::Sync).await;
    }
}
