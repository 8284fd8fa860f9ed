//! The status queues, which every client of a cluster shares.
//!
//! A peek disturbs nobody but shows only a queue's first page. To see further, or to delete a message, messages must
//! be received, which hides them from their owners too. So that is done briefly and seldom, every report that is
//! seen is remembered for whichever blob asks, and only a ticket's own message is ever deleted.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::http::{Request, escaped};
use super::status_cache::{Board, Report};
use super::storage::{API_VERSION, Operation};
use super::storage_url::StorageUrl;
use super::{Client, Error, Status, Ticket};
use crate::config::ReportLevel;

const PAGE_MESSAGES: usize = 32;
const MOST_PAGES: usize = 300;
const PEEK_INTERVAL: Duration = Duration::from_millis(250);
const HIDE_TO_DIG: Duration = Duration::from_secs(5);
const HIDE_TO_DELETE: Duration = Duration::from_secs(1);
/// Leaves messages visible to their owners for most of the time.
const DIG_INTERVAL: Duration = Duration::from_secs(20);
/// A message that is still in its queue is seen again before then.
const REPORT_LIFE: Duration = Duration::from_secs(300);

const READ: Operation = Operation { action: "reading reports from", is_repeatable: true };

/// The queue service's answer to a peek or a receive.
#[derive(Deserialize)]
struct MessageList {
    #[serde(rename = "QueueMessage", default)]
    messages: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Message {
    message_id: Option<String>,
    pop_receipt: Option<String>,
    message_text: Option<String>,
}

impl Client {
    pub(super) async fn find_status_message(&self, ticket: &Ticket) -> Result<Status, Error> {
        let board = &mut *self.reports.0.lock().await;
        board.reports.retain(|_, report| report.seen_at.elapsed() < REPORT_LIFE);
        let resources = self.current_resources().await?;
        let lists = [&resources.failure_queues, &resources.success_queues];
        let lists = &lists[..if ticket.level == ReportLevel::FailuresOnly { 1 } else { 2 }];
        if lists.iter().any(|queues| queues.is_empty()) {
            return Err(Error::permanent("the cluster lists no status queues: set `report_method: table`"));
        }
        let mut as_of = Some(Timestamp::MAX);
        for queue in lists.iter().copied().flatten() {
            if !board.reports.contains_key(&ticket.key) {
                as_of = as_of.min(self.read_through(board, queue).await?);
            }
        }
        Ok(board
            .reports
            .get(&ticket.key)
            .map_or(Status::Unreported { as_of }, |report| report.status.clone()))
    }

    /// Deletes the ticket's status message, if it has one. To be called once its verdict is durable elsewhere.
    pub async fn close_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        if !ticket.is_in_queues() {
            return Ok(());
        }
        let board = &mut *self.reports.0.lock().await;
        if let Some(Report { queue, receipt: None, .. }) = board.reports.get(&ticket.key) {
            self.read_page(&queue.clone(), Some(HIDE_TO_DELETE), board).await?;
        }
        let Some(Report { queue, message_id, receipt: Some(receipt), .. }) =
            board.reports.remove(&ticket.key)
        else {
            return Ok(());
        };
        let (id, receipt) = (escaped(&message_id), escaped(&receipt));
        let url = queue.signed(&format!("/messages/{id}"), &format!("popreceipt={receipt}&"));
        let request = Request::new(Method::DELETE, url).header("x-ms-version", API_VERSION);
        let deleted = self.send_to_storage(request).await;
        deleted.map(drop).map_err(|error| error.during(format_args!("deleting a report from {queue}")))
    }

    /// Reads as much of the queue as is due, and returns when it was last read to its end.
    async fn read_through(&self, board: &mut Board, queue: &StorageUrl) -> Result<Option<Timestamp>, Error> {
        let mut visits = board.queues.get(queue.address()).copied().unwrap_or_default();
        let is_due = |last: Option<Instant>, interval| last.is_none_or(|last| last.elapsed() >= interval);
        if !is_due(visits.peeked_at, PEEK_INTERVAL) {
            return Ok(visits.read_through_at);
        }
        let began = Timestamp::now();
        // While what was dug is hidden, a short page is still the whole of what has not been seen.
        if self.read_page(queue, None, board).await? < PAGE_MESSAGES {
            visits.read_through_at = Some(began);
        } else if is_due(visits.dug_at, DIG_INTERVAL) {
            self.dig(queue, board).await?;
            (visits.dug_at, visits.read_through_at) = (Some(Instant::now()), Some(began));
        }
        visits.peeked_at = Some(Instant::now());
        board.queues.insert(queue.address().to_owned(), visits);
        Ok(visits.read_through_at)
    }

    async fn dig(&self, queue: &StorageUrl, board: &mut Board) -> Result<(), Error> {
        for _ in 0..MOST_PAGES {
            if self.read_page(queue, Some(HIDE_TO_DIG), board).await? < PAGE_MESSAGES {
                return Ok(());
            }
        }
        tracing::warn!("{queue} has more reports than can be searched: set `report_method: table`");
        Ok(())
    }

    /// Peeks, unless told how long to hide the messages. Returns how many there were.
    async fn read_page(
        &self,
        queue: &StorageUrl,
        hide_for: Option<Duration>,
        board: &mut Board,
    ) -> Result<usize, Error> {
        let manner = hide_for
            .map_or("peekonly=true".to_owned(), |time| format!("visibilitytimeout={}", time.as_secs()));
        let parameters = &format!("numofmessages={PAGE_MESSAGES}&{manner}&");
        let get = |queue: StorageUrl, _| async move {
            let request = Request::new(Method::GET, queue.signed("/messages", parameters));
            self.send_to_storage(request.header("x-ms-version", API_VERSION))
                .await
                .map(|reply| (queue, reply))
        };
        let (queue, reply) = self.with_storage(READ, |resources| resources.listed_queue(queue), get).await?;
        let MessageList { messages } = quick_xml::de::from_str(&reply.body)
            .map_err(|error| Error::transient(format!("{queue} gave no list of messages: {error}")))?;
        let count = messages.len();
        board.reports.extend(messages.into_iter().filter_map(|message| Report::parse(message, &queue)));
        Ok(count)
    }
}

impl Report {
    /// With its source id. Anyone may have written the message, so one that makes no sense is passed over.
    fn parse(message: Message, queue: &StorageUrl) -> Option<(Uuid, Self)> {
        let facts: Value =
            serde_json::from_slice(&BASE64_STANDARD.decode(message.message_text?).ok()?).ok()?;
        let report = Self {
            status: Status::of_message(&facts),
            queue: queue.clone(),
            message_id: message.message_id?,
            receipt: message.pop_receipt,
            seen_at: Instant::now(),
        };
        Some((facts["IngestionSourceId"].as_str()?.parse().ok()?, report))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_whatever_its_spacing_and_escapes() {
        let read = |xml| quick_xml::de::from_str::<MessageList>(xml).map(|list| list.messages);
        let xml = "\u{feff}<?xml version=\"1.0\"?>\n<QueueMessagesList>\n <QueueMessage>\n  <MessageId>1</MessageId>
            <DequeueCount>2</DequeueCount><PopReceipt>a&#43;b&amp;</PopReceipt><MessageText>&lt;x</MessageText>
            </QueueMessage>\n <QueueMessage><MessageText/></QueueMessage>\n</QueueMessagesList>";
        let messages = read(xml).unwrap();
        let receipts: Vec<_> = messages.iter().map(|message| message.pop_receipt.as_deref()).collect();
        assert_eq!(receipts, [Some("a+b&"), None]);
        assert!(read("<QueueMessagesList />").unwrap().is_empty());
        assert!(read(&xml[..xml.len() - 30]).is_err());
    }
}
