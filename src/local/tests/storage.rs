use super::*;

fn error_code(reply: &Response) -> (u16, &str) {
    (reply.status().as_u16(), reply.headers()["x-ms-error-code"].to_str().unwrap())
}

async fn put_block(local: &Harness, id: &str, data: &str) -> Response {
    local.storage(Method::PUT, &format!("blobs/a/b.csv?comp=block&blockid={id}"), data).await
}

async fn put_list(local: &Harness, ids: &[&str]) -> Response {
    let ids: String = ids.iter().map(|id| format!("\n  <Latest>{id}</Latest>")).collect();
    local
        .storage(
            Method::PUT,
            "blobs/a/b.csv?comp=blocklist",
            format!("<?xml version='1.0'?>\n<BlockList>{ids}\n</BlockList>"),
        )
        .await
}

#[test]
fn the_list_fixes_the_order_of_blocks_and_may_be_repeated() {
    with_table("a:long", async |local, _| {
        assert_eq!(put_block(&local, "MDAx", "2\n").await.status(), 201);
        assert_eq!(put_block(&local, "MDAw", "1\n").await.status(), 201);
        assert_eq!(error_code(&put_block(&local, "MDAwMDAy", "3\n").await), (400, "InvalidBlobOrBlock"));
        assert_eq!(error_code(&put_list(&local, &["MDAw", "MDAy"]).await), (400, "InvalidBlockList"));
        for _ in 0..2 {
            assert_eq!(put_list(&local, &["MDAw", "MDAx"]).await.status(), 201);
        }

        assert_eq!(local.verdict(local.post("a/b.csv", json!({}), json!({})).await).await, SUCCEEDED);
        assert_eq!(local.rows("T").await, json!([[1], [2]]));
    });
}

#[test]
fn storage_calls_are_refused_as_azure_would() {
    with_table("a:long", async |local, _| {
        local.upload("x", "1").await;
        let url = local.url("blobs/x").await;
        let put = |url: &str| local.http.put(url).header("x-ms-blob-type", "BlockBlob").body("1");
        for (request, expected) in [
            (put(&url.replace("sig=", "sig=A")), (403, "AuthenticationFailed")),
            (put(&url).header("if-none-match", "*"), (409, "BlobAlreadyExists")),
            (put(&url).header("content-md5", "AAAA"), (400, "UnsupportedHeader")),
            (local.http.put(&url).body("1"), (400, "MissingRequiredHeader")),
            (local.http.post(local.url("status").await).body("{}"), (415, "AtomFormatNotSupported")),
        ] {
            assert_eq!(error_code(&request.send().await.unwrap()), expected);
        }
        assert_eq!(error_code(&local.enqueue(&"A".repeat(65_537)).await), (413, "RequestBodyTooLarge"));

        let row = r#"{"PartitionKey":"it's","RowKey":"r"}"#;
        let path = "status(PartitionKey=%27it%27%27s%27,RowKey=%27r%27)";
        assert_eq!(error_code(&local.storage(Method::GET, path, "").await), (404, "ResourceNotFound"));
        local.storage(Method::POST, "status", row).await;
        assert_eq!(local.storage(Method::GET, path, "").await.text().await.unwrap(), row);
        assert_eq!(
            error_code(&local.storage(Method::POST, "status", row).await),
            (409, "EntityAlreadyExists")
        );
    });
}

#[test]
fn a_faulty_message_is_accepted_and_then_fails() {
    with_table("a:long", async |local, _| {
        local.upload("x.csv", "1").await;
        let unsigned = format!("{}/blobs/x.csv", local.cluster.url());
        for (properties, changes, code) in [
            (json!({}), json!({"TableName": "t"}), "BadRequest_TableNotExist"),
            (json!({}), json!({"TableName": "../T"}), "BadRequest_InvalidOrEmptyTableName"),
            (json!({}), json!({"DatabaseName": ""}), "BadRequest_EmptyDatabaseName"),
            (json!({}), json!({"AdditionalProperties": {}}), "BadRequest_InvalidKustoIdentityToken"),
            (json!({}), json!({"BlobPath": unsigned}), "Download_Forbidden"),
            (json!({}), json!({"BlobPath": "x.csv"}), "BadRequest_InvalidBlobUri"),
            (json!({}), json!({"BlobPath": local.url("blobs/y.csv").await}), "Download_SourceNotFound"),
            (json!({}), json!({"RawDataSize": 7u64 << 30}), "BadRequest_FileTooLarge"),
            (json!({"format": "orc"}), json!({}), "BadRequest_FormatNotSupported"),
            (json!({"validationPolicy": "{}"}), json!({}), "BadRequest_MalformedIngestionProperty"),
        ] {
            assert_eq!(local.verdict(local.post("x.csv", properties, changes).await).await, code);
        }
        assert_eq!(local.rows("T | count").await, json!([[0]]));
    });
}

#[test]
fn a_blob_is_deleted_on_success_unless_it_is_retained() {
    with_table("a:long", async |local, _| {
        local.upload("x.csv", "1").await;
        for (changes, verdict) in [
            (json!({"retainBlobOnSuccess": "true", "ReportLevel": "FailuresAndSuccesses"}), SUCCEEDED),
            (json!({"ReportLevel": 0}), "Pending"),
            (json!({}), "Download_SourceNotFound"),
        ] {
            assert_eq!(local.verdict(local.post("x.csv", json!({"tags": ""}), changes).await).await, verdict);
        }
        assert_eq!(local.rows("T | count").await, json!([[2]]));
    });
}

#[test]
fn a_received_status_message_is_hidden_and_needs_its_receipt() {
    with_table("a:long", async |local, _| {
        local.post("missing.csv", json!({}), json!({"ReportMethod": 0})).await;
        let receive =
            async || local.storage(Method::GET, "failures/messages", "").await.text().await.unwrap();
        let received = receive().await;
        let field =
            |name: &str| received.split(&format!("<{name}>")).nth(1).unwrap().split('<').next().unwrap();
        assert!(!receive().await.contains("MessageId"));

        for (receipt, status) in [("wrong", 404), (field("PopReceipt"), 204), (field("PopReceipt"), 404)] {
            let path = format!("failures/messages/{}?popreceipt={receipt}", field("MessageId"));
            assert_eq!(local.storage(Method::DELETE, &path, "").await.status(), status);
        }
    });
}
