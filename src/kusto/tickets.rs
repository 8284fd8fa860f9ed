//! Opens and reads tickets, in the status table or the status queues.

use futures_util::{StreamExt, TryStreamExt, stream};
use uuid::Uuid;

use super::status::{Status, Ticket};
use super::{Blob, Client, Error, Ingestion, IngestionProperties};
use crate::config::{ReportLevel, ReportMethod};

impl Client {
    /// Makes ready for a report under a new key, so that no earlier attempt's verdict can be taken for this one's.
    pub async fn open_ticket(&self, ingestion: &Ingestion<'_>, blob: &Blob) -> Result<Ticket, Error> {
        let IngestionProperties { report_level: level, report_method, .. } = *ingestion.properties;
        if level == ReportLevel::None || report_method == ReportMethod::Queue {
            return Ok(Ticket { key: Uuid::new_v4(), partition: None, level, table: None });
        }
        self.insert_status_row(ingestion, blob).await
    }

    /// One after the other, in their order.
    pub async fn read_statuses(&self, tickets: &[Ticket]) -> Result<Vec<Status>, Error> {
        stream::iter(tickets).then(|ticket| self.read_status(ticket)).try_collect().await
    }

    /// For a ticket whose level has reports.
    pub async fn read_status(&self, ticket: &Ticket) -> Result<Status, Error> {
        match &ticket.table {
            Some(table) => self.read_status_row(table, ticket).await,
            None => self.find_status_message(ticket).await,
        }
    }
}
