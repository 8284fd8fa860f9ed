//! What the ledger holds: status rows, the messages of the status queues, and failures.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::access::Resource;
use super::store::{Entries, Ledger};

pub const FAILURE_PREFIX: &str = "failure/";
pub const STREAM_FAILURE_PREFIX: &str = "stream-failure/";

/// The ledger's key for a row of a status table, which starts with the table's generation.
pub fn row_key(table: &str, partition: &str, row: &str) -> String {
    format!("row{}/{}", table.trim_start_matches(Resource::StatusTable.name()), json!([partition, row]))
}

#[derive(Serialize, Deserialize)]
pub struct QueueMessage {
    /// Ids sort by age.
    pub id: Uuid,
    pub text: String,
    pub inserted: SystemTime,
    pub visible_from: SystemTime,
    pub receipt: Uuid,
    pub times_received: u32,
}

impl QueueMessage {
    pub fn new(text: String) -> Self {
        let now = SystemTime::now();
        Self {
            id: Uuid::now_v7(),
            text,
            inserted: now,
            visible_from: now,
            receipt: Uuid::new_v4(),
            times_received: 0,
        }
    }
}

/// One of the two status queues.
#[derive(Clone, Copy)]
pub struct StatusQueue(pub Resource);

impl StatusQueue {
    pub fn entry(self, message: &QueueMessage) -> (String, Value) {
        (self.key(message.id), json!(message))
    }

    /// The oldest visible messages.
    pub fn peek(self, ledger: &Ledger, count: usize) -> Result<Vec<QueueMessage>> {
        let now = SystemTime::now();
        ledger
            .scan(&self.key(""))
            .map(|value| Ok(serde_json::from_value::<QueueMessage>(value?)?))
            .filter(|message| !message.as_ref().is_ok_and(|message| message.visible_from > now))
            .take(count)
            .collect()
    }

    /// As [`Self::peek`], but hides the messages for a while and gives each a new receipt.
    pub fn receive(self, ledger: &mut Ledger, count: usize, hide_for: Duration) -> Result<Vec<QueueMessage>> {
        let mut messages = self.peek(ledger, count)?;
        for message in &mut messages {
            message.visible_from = SystemTime::now() + hide_for;
            message.receipt = Uuid::new_v4();
            message.times_received += 1;
            ledger.put_unsynced(Entries::from([self.entry(message)]))?;
        }
        Ok(messages)
    }

    /// Whether there was such a message, with `receipt` as its newest receipt.
    pub fn delete(self, ledger: &mut Ledger, id: &str, receipt: &str) -> Result<bool> {
        let is_held = ledger.get(&self.key(id))?.is_some_and(|message| message["receipt"] == receipt);
        if is_held {
            ledger.put_unsynced(Entries::from([(self.key(id), Value::Null)]))?;
        }
        Ok(is_held)
    }

    fn key(self, id: impl std::fmt::Display) -> String {
        format!("queue/{}/{id}", self.0.name())
    }
}
