//! What the uploader and each of its uploads can reach.

use std::rc::Rc;

use crate::engine::backlog_tracker::BacklogTracker;
use crate::engine::host::Host;
use crate::engine::messages::{ToQueueWriter, ToRouter};
use crate::engine::planner::Planner;
use crate::engine::reread::Rereader;
use crate::flow::Mailbox;
use crate::metrics::Metrics;

pub struct Links {
    pub host: Rc<dyn Host>,
    pub planner: Rc<Planner>,
    pub backlog: Rc<BacklogTracker>,
    pub rereader: Rc<Rereader>,
    pub metrics: Metrics,
    /// Seals the open blobs when a scheduled run begins.
    pub router: Mailbox<ToRouter>,
    pub queue_writer: Mailbox<ToQueueWriter>,
}
