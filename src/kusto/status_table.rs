//! The status table, where each attempt has a row of its own.
//!
//! The cluster lists a new table each day, but writes a verdict to the one that the message names. So a row is
//! only ever sought in its own table, for as long as a signature opens that.

use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::http::Request;
use super::message::service_time_now;
use super::result::malformed;
use super::storage::{Operation, error_code, successful};
use super::storage_url::StorageUrl;
use super::{Blob, Client, Error, Ingestion, Status, Ticket};

const TABLE_API_VERSION: &str = "2019-02-02";

const INSERT: Operation = Operation { action: "adding a status row to", is_repeatable: true };
const READ: Operation = Operation { action: "reading a status row of", is_repeatable: true };

impl Client {
    pub(super) async fn insert_status_row(
        &self,
        ingestion: &Ingestion<'_>,
        blob: &Blob,
    ) -> Result<Ticket, Error> {
        let insert = |table: StorageUrl, _| async move {
            let (key, level) = (Uuid::new_v4(), ingestion.properties.report_level);
            let entity = json!({
                "PartitionKey": ingestion.id,
                "RowKey": key,
                "Status": "Pending",
                "IngestionSourceId": ingestion.id,
                "IngestionSourcePath": blob.address(),
                "Database": ingestion.database,
                "Table": ingestion.table,
                "UpdatedOn": service_time_now(),
            });
            let request = table_request(Method::POST, table.signed("", ""))
                .header("content-type", "application/json")
                .header("prefer", "return-no-content")
                .body(entity.to_string());
            self.send_to_storage(request).await?;
            Ok(Ticket { key, partition: Some(ingestion.id), level, table: Some(table) })
        };
        self.with_storage(INSERT, |resources| &resources.status_tables, insert).await
    }

    pub(super) async fn read_status_row(&self, table: &StorageUrl, ticket: &Ticket) -> Result<Status, Error> {
        let table = &if self.is_embedded { table.moved_to(self.endpoint().engine()) } else { table.clone() };
        let resources = self.current_resources().await?;
        if !resources.listed_table(table).is_empty() {
            let read = |table, _| self.get_row(table, ticket);
            return self.with_storage(READ, |resources| resources.listed_table(table), read).await;
        }
        let table = resources.renewed_table(table);
        if !table.is_signed_at(Timestamp::now()) {
            return Ok(Status::Expired);
        }
        match self.get_row(table.clone(), ticket).await {
            // The cluster has deleted the table.
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(Status::Expired),
            read => read.map_err(|error| error.during(format_args!("{} {table}", READ.action))),
        }
    }

    /// A missing row is a status, and a missing table an error.
    async fn get_row(&self, table: StorageUrl, ticket: &Ticket) -> Result<Status, Error> {
        let keys = format!("(PartitionKey='{}',RowKey='{}')", ticket.partition_key(), ticket.key);
        let reply = self.http.send(table_request(Method::GET, table.signed(&keys, ""))).await?;
        if reply.status == StatusCode::NOT_FOUND && error_code(&reply).as_deref() != Some("TableNotFound") {
            return Ok(Status::Missing);
        }
        let row: Value = serde_json::from_str(&successful(reply)?.body).map_err(malformed)?;
        Ok(Status::of_row(&row))
    }
}

fn table_request(method: Method, url: Url) -> Request {
    Request::new(method, url)
        .header("accept", "application/json;odata=nometadata")
        .header("x-ms-version", TABLE_API_VERSION)
        .header("dataserviceversion", "3.0")
}
