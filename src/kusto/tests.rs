//! The client against a misbehaving cluster.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::net::TcpSocket;
use uuid::Uuid;

use super::blob::BLOCK_BYTES;
use super::fake::{Answer, Call, Fake, SECRET};
use super::http::{Http, Request};
use super::*;
use crate::table::mapping::{MappingKind, StoredMapping};

static PROPERTIES: LazyLock<IngestionProperties> = LazyLock::new(IngestionProperties::default);
static INGESTION: LazyLock<Ingestion> = LazyLock::new(|| Ingestion {
    id: Uuid::from_u128(7),
    database: "logs",
    table: "web events",
    format: "parquet",
    raw_bytes: 1000,
    created_at: None,
    flush_immediately: true,
    mapping: None,
    properties: &PROPERTIES,
});

async fn upload(client: &Client, content: &str) -> Result<Blob, Error> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    client.upload(file.path(), "a b/é.parquet", 1).await
}

async fn ingest(client: &Client) -> Result<Ticket, Error> {
    let blob = upload(client, "rows").await?;
    let row = client.open_ticket(&INGESTION, &blob).await?;
    client.post_ingestion(&INGESTION, &blob, &row).await.map(|()| row)
}

fn account_of(request: &fake::Request) -> &str {
    request.target.split('/').nth(1).unwrap()
}

#[test]
fn an_untrusted_host_gets_no_client() {
    let settings = ClientSettings::new(Endpoint::parse("https://cluster.invalid").unwrap());
    assert!(Client::new(settings).unwrap_err().to_string().contains("not a known Kusto host"));
}

#[tokio::test]
async fn commands_and_queries_go_to_their_endpoints_unsigned_on_loopback() {
    let fake = Fake::start().await;
    let client = fake.client();
    client.execute("logs", "// which?\n  .show tables").await.unwrap();
    client.execute("logs", "events | count").await.unwrap();

    assert_eq!(fake.calls(), [Call::Execute; 2]);
    let [command, query] = &fake.requests(Call::Execute)[..] else { unreachable!() };
    assert_eq!([&command.target, &query.target], ["/v1/rest/mgmt", "/v1/rest/query"]);
    assert_eq!(query.json(), json!({"db": "logs", "csl": "events | count"}));
    assert!(!command.headers.contains_key("authorization"));
    assert_ne!(command.headers["x-ms-client-request-id"], query.headers["x-ms-client-request-id"]);
}

#[tokio::test]
async fn stored_mappings_are_read_by_column_name() {
    let fake = Fake::start().await;
    let rows = json!([["Json", "m", "[]"], ["Novel", "n", "[]"]]);
    fake.script(Call::Execute, [Answer::table(&["Kind", "Name", "Mapping"], rows)]);
    let kind = MappingKind::Json;
    let expected = StoredMapping { name: "m".into(), kind, text: "[]".into() };
    assert_eq!(fake.client().table_mappings("logs", "T").await.unwrap(), [expected]);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (fake, elsewhere) = (Fake::start().await, Fake::start().await);
    fake.script(Call::Execute, [Answer::Redirect(elsewhere.url.clone())]);
    let error = fake.client().execute("logs", ".show tables").await.unwrap_err();
    assert_eq!((error.kind(), elsewhere.calls()), (ErrorKind::Permanent, vec![]));
}

#[tokio::test]
async fn the_message_ties_blob_row_and_identity_together() {
    let fake = Fake::start().await;
    let client = fake.client_with(Credentials::Token("bearer\n".into()));
    let row = ingest(&client).await.unwrap();
    assert_eq!(client.read_status(&row).await.unwrap(), Status::Succeeded);

    let [put, insert, post, read] =
        [Call::Upload, Call::InsertRow, Call::Post, Call::ReadRow].map(|call| fake.requests(call).remove(0));
    assert!(put.target.ends_with("/blobs/a_b__.parquet?sv=1&sig=s3cret1"), "{}", put.target);
    assert_eq!((put.body.as_str(), put.headers["x-ms-blob-type"].as_str()), ("rows", "BlockBlob"));
    assert_eq!((&insert.json()["RowKey"], &insert.json()["Status"]), (&json!(row.key), &json!("Pending")));
    let keys = format!("(PartitionKey='{}',RowKey='{}')", INGESTION.id, row.key);
    assert!(read.target.starts_with(&format!("/one/status{keys}?")));

    let message = post.queue_message();
    let table = format!("{}?sv=1&sig=s3cret1", row.table.as_ref().unwrap());
    for (field, expected) in [
        ("Id", json!(INGESTION.id)),
        ("BlobPath", json!(format!("{}{}", fake.url, put.target))),
        ("RawDataSize", json!(1000)),
        ("ReportLevel", json!(2)),
        ("ReportMethod", json!(1)),
        ("AdditionalProperties", json!({"authorizationContext": "s3cret1", "format": "parquet"})),
        (
            "IngestionStatusInTable",
            json!({"TableConnectionString": table, "PartitionKey": INGESTION.id, "RowKey": row.key}),
        ),
    ] {
        assert_eq!(message[field], expected, "{field}");
    }
    assert_eq!(fake.requests(Call::Resources)[0].headers["authorization"], "Bearer bearer");
    assert!([put, insert, post, read].iter().all(|request| !request.headers.contains_key("authorization")));
}

#[tokio::test]
async fn an_expired_signature_is_renewed_in_the_whole_message() {
    let fake = Fake::start().await;
    fake.script(Call::Post, [Answer::status(403)]);
    ingest(&fake.client()).await.unwrap();

    assert_eq!(fake.requests(Call::Resources).len(), 2);
    let retry = &fake.requests(Call::Post)[1];
    assert!(retry.target.ends_with("sig=s3cret2"));
    assert!(!retry.queue_message().to_string().contains("s3cret1"));
}

#[tokio::test]
async fn a_silent_account_is_left_for_another() {
    let fake = Fake::start().await;
    fake.script(Call::Upload, [Answer::Silence]);
    let client = fake.impatient_client();
    for _ in 0..3 {
        upload(&client, "rows").await.unwrap();
    }
    let uploads = fake.requests(Call::Upload);
    assert_eq!(uploads.len(), 4);
    assert!(uploads[1..].iter().all(|later| account_of(later) != account_of(&uploads[0])));
}

#[tokio::test]
async fn a_transfer_that_keeps_moving_outlasts_the_timeout() {
    let fake = Fake::start().await;
    let pieces = futures_util::stream::iter(0..15).then(|_| async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok(Bytes::from_static(b"x"))
    });
    let request = Request::new(reqwest::Method::PUT, fake.url.parse().unwrap()).stream(15, pieces);
    assert_eq!(
        Http::new(Duration::from_secs(1), Default::default()).send(request).await.unwrap().status,
        201
    );
}

#[tokio::test]
async fn a_large_file_goes_in_blocks_and_a_broken_one_is_sent_again_alone() {
    let fake = Fake::start().await;
    fake.script(Call::Upload, [Answer::Usual, Answer::HangUp]);
    let first_block = "x".repeat(BLOCK_BYTES as usize);
    upload(&fake.client(), &format!("{first_block}tail")).await.unwrap();

    let [first, _broken, second, list] = &fake.requests(Call::Upload)[..] else { panic!("not four uploads") };
    assert!(first.target.contains("?comp=block&blockid=MDAwMDAw&sv=") && first.body == first_block);
    assert!(second.target.contains("?comp=block&blockid=MDAwMDAx&sv=") && second.body == "tail");
    assert!(list.body.ends_with("<BlockList><Latest>MDAwMDAw</Latest><Latest>MDAwMDAx</Latest></BlockList>"));
}

#[tokio::test]
async fn parallel_parts_do_not_wait_for_each_other() {
    let (fake, file) = (Fake::start().await, NamedTempFile::new().unwrap());
    file.as_file().set_len(BLOCK_BYTES + 1).unwrap();
    fake.script(Call::Upload, [Answer::Silence, Answer::Silence]);
    let both_sent = async {
        while fake.requests(Call::Upload).len() < 2 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let client = fake.client();
    tokio::select! {
        outcome = client.upload(file.path(), "a.csv", 2) => panic!("{outcome:?}"),
        () = both_sent => assert_ne!(fake.requests(Call::Upload)[0].body.len(), fake.requests(Call::Upload)[1].body.len()),
    }
}

#[tokio::test]
async fn streaming_failures_are_sorted_by_what_cures_them() {
    use FailureCause::{AccessDenied, MissingTable, PartlyStored, Rejected, Target, Transient};
    use StreamCause::{Other, Throttled, TooLarge, UpdatePolicy};
    let error =
        |status, code, text| Answer::Reply(status, json!({"error": {"code": code, "@message": text}}));
    let (fake, file) = (Fake::start().await, NamedTempFile::new().unwrap());
    for (answer, cause, is_in_doubt) in [
        (Answer::status(429), Throttled, false),
        (Answer::status(413), TooLarge, false),
        (error(400, "BadRequest_UpdatePolicyIncompatible", ""), UpdatePolicy, false),
        (error(400, "BadRequest_StreamingIngestionPolicyNotEnabled", ""), Other(Target), false),
        (error(400, "BadRequest_EntityNotFound", "'T' of kind 'Table'"), Other(MissingTable), false),
        (error(400, "BadRequest_EntityNotFound", "'m' of kind 'MappingPersistent'"), Other(Target), false),
        (error(400, "BadRequest", "Mapping reference 'm' could not be found"), Other(Target), false),
        (error(400, "Stream_WrongNumberOfFields", ""), Other(Rejected), false),
        (Answer::denial(), Other(AccessDenied), false),
        (Answer::status(407), Other(Target), false),
        (Answer::status(503), Other(Transient), false),
        (Answer::status(520), Other(Transient), true),
        (Answer::status(200), Other(Transient), true),
        (Answer::HangUp, Other(Transient), true),
        (Answer::table(&["UpdatePolicyFailureReason"], json!([["why"]])), Other(PartlyStored), false),
    ] {
        fake.script(Call::Stream, [answer]);
        let failure = fake.client().stream(&INGESTION, file.path(), false).await.unwrap_err();
        assert_eq!((failure.cause, failure.is_in_doubt), (cause, is_in_doubt), "{failure:?}");
    }
    assert_eq!(
        fake.requests(Call::Stream)[0].target,
        "/v1/rest/ingest/logs/web%20events?streamFormat=parquet"
    );
}

#[tokio::test]
async fn a_post_moves_to_another_queue_only_if_it_surely_failed() {
    for (answer, is_in_doubt) in [
        (Answer::status(503), false),
        (Answer::status(429), false),
        (Answer::status(500), true),
        (Answer::HangUp, true),
        (Answer::Silence, true),
    ] {
        let fake = Fake::start().await;
        fake.script(Call::Post, [answer]);
        let outcome = ingest(&fake.impatient_client()).await;
        assert_eq!(outcome.err().map(|error| error.is_in_doubt()), is_in_doubt.then_some(true));
        assert_eq!(fake.requests(Call::Post).len(), if is_in_doubt { 1 } else { 2 });
    }
}

#[tokio::test]
async fn a_refused_connection_leaves_no_doubt_and_names_the_account() {
    // Bound but not listening, so that the port stays ours.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let storage = format!("http://{}", closed.local_addr().unwrap());
    let fake = Fake::start().await;
    fake.script(Call::Resources, [Fake::resources(&storage, SECRET)]);

    let error = upload(&fake.client(), "rows").await.unwrap_err();
    assert_eq!((error.kind(), error.is_in_doubt()), (ErrorKind::Transient, false));
    let text = format!("{error} {error:?}");
    assert!(text.starts_with(&format!("uploading to {storage}/")) && text.contains("request id"), "{text}");
    assert!(!text.contains(SECRET), "{text}");
}

#[tokio::test]
async fn a_row_is_sought_only_in_its_own_table_and_while_that_opens() {
    let (fake, retired) = (Fake::start().await, Fake::start().await);
    let not_found = |code| Answer::Reply(404, json!({"odata.error": {"code": code}}));
    retired.script(Call::ReadRow, [not_found("ResourceNotFound"), not_found("TableNotFound")]);
    let account = retired.client().endpoint().engine().clone();
    for (sas, expected) in [
        ("se=2999-01-01&sig=a", Status::Missing),
        ("se=2999-01-01&sig=a", Status::Expired),
        ("se=2999-01-01T00%3A00%3A00Z&sig=a", Status::Succeeded),
        ("se=2020-01-01T00%3A00%3A00Z&sig=a", Status::Expired),
        ("", Status::Expired),
    ] {
        let table = StorageUrl::parse(&format!("{account}status?{sas}"));
        let ticket = Ticket { table, key: Uuid::nil(), partition: None, level: Default::default() };
        assert_eq!(fake.client().read_status(&ticket).await.unwrap(), expected, "{sas}");
    }
    assert_eq!([&fake, &retired].map(|server| server.requests(Call::ReadRow).len()), [0, 3]);
}

#[tokio::test]
async fn secrets_that_a_server_repeats_reach_no_error_or_debug_text() {
    let fake = Fake::start().await;
    let client = fake.client_with(Credentials::Token(SECRET.into()));
    let blob = upload(&client, "rows").await.unwrap();
    let row = client.open_ticket(&INGESTION, &blob).await.unwrap();

    let quote = format!("cannot read https://a.invalid/b?sv=1&sig={SECRET}");
    fake.script(Call::Execute, [Answer::Reply(400, json!({"error": {"@message": format!("bad {SECRET}")}}))]);
    fake.script(Call::ReadRow, [Answer::Reply(200, json!({"Status": "Failed", "Details": quote}))]);
    fake.script(Call::Post, [Answer::Reply(403, json!(quote)), Answer::HangUp]);
    let command = client.execute("logs", ".show tables").await.unwrap_err();
    let status = client.read_status(&row).await.unwrap();
    let post = client.post_ingestion(&INGESTION, &blob, &row).await.unwrap_err();

    let text = format!("{client:?} {blob:?} {row:?} {command:?} {status:?} {post:?}");
    assert!(text.contains("bad ***") && !text.contains("sig=") && !text.contains(SECRET), "{text}");
}
