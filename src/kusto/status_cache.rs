//! The reports that have been read from the status queues, which all deliveries share.

use std::collections::HashMap;
use std::time::Instant;

use jiff::Timestamp;
use tokio::sync::Mutex;
use uuid::Uuid;

use super::Status;
use super::storage_url::StorageUrl;

#[derive(Default)]
pub(super) struct Reports(pub Mutex<Board>);

#[derive(Default)]
pub(super) struct Board {
    /// By source id.
    pub reports: HashMap<Uuid, Report>,
    /// By address.
    pub queues: HashMap<String, Visits>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Visits {
    pub peeked_at: Option<Instant>,
    pub dug_at: Option<Instant>,
    /// When the last reading that reached the end began.
    pub read_through_at: Option<Timestamp>,
}

pub(super) struct Report {
    pub status: Status,
    pub queue: StorageUrl,
    pub message_id: String,
    /// Only a message that was received has one.
    pub receipt: Option<String>,
    pub seen_at: Instant,
}
