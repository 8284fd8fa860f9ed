//! The status table, where each attempt has a row of its own.

use std::slice;

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::http::Request;
use super::message::service_time_now;
use super::result::malformed;
use super::storage::{Operation, StorageUrl, error_code, successful};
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
            let key = Uuid::new_v4();
            let entity = json!({
                "PartitionKey": key,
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
            Ok(Ticket {
                key,
                level: ingestion.properties.report_level,
                table: Some(table.address().to_owned()),
            })
        };
        self.with_storage(INSERT, |resources| &resources.status_tables, insert).await
    }

    pub(super) async fn read_status_row(&self, table: &str, key: Uuid) -> Result<Status, Error> {
        let keys = &format!("(PartitionKey='{key}',RowKey='{key}')");
        let read = |table: StorageUrl, _| async move {
            let reply = self.http.send(table_request(Method::GET, table.signed(keys, ""))).await?;
            // A table that the cluster has retired is an error instead, which has the resources renewed.
            if reply.status == StatusCode::NOT_FOUND && error_code(&reply).as_deref() != Some("TableNotFound")
            {
                return Ok(Status::Missing);
            }
            let entity: Value = serde_json::from_str(&successful(reply)?.body).map_err(malformed)?;
            Ok(Status::from_report(entity["Status"].as_str().unwrap_or_default(), &entity))
        };
        self.with_storage(READ, |resources| slice::from_ref(resources.status_table(table)), read).await
    }
}

fn table_request(method: Method, url: Url) -> Request {
    Request::new(method, url)
        .header("accept", "application/json;odata=nometadata")
        .header("x-ms-version", TABLE_API_VERSION)
        .header("dataserviceversion", "3.0")
}
