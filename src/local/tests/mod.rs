//! The cluster as a client sees it, over HTTP.

mod avro;
mod commands;
mod mappings;
mod parquet;
mod storage;
mod streaming;
mod tags;
mod text;

use std::io::Write;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::write::GzEncoder;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tempfile::TempDir;
use uuid::Uuid;

use super::Cluster;

const SUCCEEDED: &str = "Succeeded";

struct Harness {
    cluster: Cluster,
    http: Client,
}

/// Runs `test` against a new cluster that has the table `T` with `columns`.
fn with_table(columns: &str, test: impl AsyncFnOnce(Harness, &Path)) {
    let folder = TempDir::new().unwrap();
    actix_web::rt::System::new().block_on(async {
        let local = Harness::start(folder.path());
        local.rows(&format!(".create table T ({columns})")).await;
        test(local, folder.path()).await;
    });
}

impl Harness {
    fn start(folder: &Path) -> Self {
        let cluster = Cluster::start(folder, "127.0.0.1:0".parse().unwrap()).unwrap();
        Self { cluster, http: Client::builder().no_proxy().tls_certs_only([]).build().unwrap() }
    }

    fn execute(&self, text: &str) -> RequestBuilder {
        self.http
            .post(format!("{}/v1/rest/query", self.cluster.url()))
            .json(&json!({"db": "Db", "csl": text}))
    }

    async fn rows(&self, text: &str) -> Value {
        let reply: Value = self.execute(text).send().await.unwrap().json().await.unwrap();
        assert!(reply.get("error").is_none(), "{reply}");
        reply["Tables"][0]["Rows"].clone()
    }

    /// The signed URL of `path`, which starts with a resource's name.
    async fn url(&self, path: &str) -> String {
        let name = path.split(['/', '(', '?']).next().unwrap();
        let resources = self.rows(".get ingestion resources").await;
        let roots = resources.as_array().unwrap().iter().map(|row| row[1].as_str().unwrap());
        let grant = roots.filter_map(|root| root.split_once(&format!("/{name}?"))).next().unwrap().1;
        format!("{}/{path}{}{grant}", self.cluster.url(), if path.contains('?') { '&' } else { '?' })
    }

    async fn storage(&self, method: Method, path: &str, body: impl Into<Vec<u8>>) -> Response {
        let request = self.http.request(method, self.url(path).await).body(body.into());
        request
            .header("x-ms-blob-type", "BlockBlob")
            .header("accept", "application/json")
            .send()
            .await
            .unwrap()
    }

    /// Posts a message for a blob and returns its status row's key. `changes` replace the message's own fields.
    async fn post(&self, blob: &str, properties: Value, changes: Value) -> Uuid {
        let id = Uuid::new_v4();
        let row = json!({"PartitionKey": id, "RowKey": id, "Status": "Pending"});
        assert_eq!(self.storage(Method::POST, "status", row.to_string()).await.status(), 201);
        let mut message = json!({
            "Id": id,
            "BlobPath": self.url(&format!("blobs/{blob}")).await,
            "DatabaseName": "db",
            "TableName": "T",
            "ReportLevel": 2,
            "ReportMethod": 1,
            "IngestionStatusInTable":
                {"TableConnectionString": self.url("status").await, "PartitionKey": id, "RowKey": id},
            "AdditionalProperties": properties,
        });
        message["AdditionalProperties"]["authorizationContext"] =
            self.rows(".get kusto identity token").await[0][0].take();
        message.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        assert_eq!(self.enqueue(&STANDARD.encode(message.to_string())).await.status(), 201);
        id
    }

    async fn enqueue(&self, text: &str) -> Response {
        let body = format!("<QueueMessage><MessageText>{text}</MessageText></QueueMessage>");
        self.storage(Method::POST, "ingest/messages", body).await
    }

    /// The error code, or else the status.
    async fn verdict(&self, id: Uuid) -> String {
        let reply =
            self.storage(Method::GET, &format!("status(PartitionKey='{id}',RowKey='{id}')"), "").await;
        let row: Value = reply.json().await.unwrap();
        row.get("ErrorCode").unwrap_or(&row["Status"]).as_str().unwrap().to_owned()
    }

    async fn upload(&self, blob: &str, data: impl Into<Vec<u8>>) {
        assert_eq!(self.storage(Method::PUT, &format!("blobs/{blob}"), data).await.status(), 201);
    }

    async fn ingest_with(&self, blob: &str, data: impl Into<Vec<u8>>, properties: Value) -> String {
        self.upload(blob, data).await;
        self.verdict(self.post(blob, properties, json!({})).await).await
    }

    /// The format follows the name.
    async fn ingest(&self, blob: &str, data: impl Into<Vec<u8>>) -> String {
        self.ingest_with(blob, data, json!({})).await
    }
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

fn table_files(folder: &Path) -> Vec<PathBuf> {
    glob::glob(folder.join("db/T/*.parquet").to_str().unwrap()).unwrap().flatten().collect()
}
