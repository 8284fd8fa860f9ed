//! `adxflow local` and `adxflow query`.

use std::cell::RefCell;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use adxflow::kusto::{Client, ClientSettings, Endpoint, Error, Ingestion, Status, Ticket};
use serde_json::json;

use crate::harness::{Running, Sandbox, numbered};

fn serve(sandbox: &Sandbox) -> (Running, String) {
    let local = sandbox.start(&["local", "--listen", "127.0.0.1:0"]);
    let url = format!("http://{}", local.address());
    (local, url)
}

#[test]
fn a_served_cluster_and_a_query_share_the_data_folder() {
    let sandbox = Sandbox::new();
    let (local, url) = serve(&sandbox);
    sandbox.query(".create table T (n:long)");
    sandbox.write("in.json", numbered(0..3));
    let target = ["--endpoint", &url, "--database", "LOGS", "--data-dir", "sender"];
    sandbox.run(&[&["run", "in.json", "--table", "T"], &target[..]].concat()).exits(0);

    assert_eq!(sandbox.query("T | count"), [json!({"Count": 3})]);
    assert_eq!(sandbox.run(&[&["query", "T | take 1"], &target[..]].concat()).exits(0).stdout, "n\n-\n0\n");
    assert_eq!(local.signal("TERM").exits(0).stdout, format!("{url}\n"));
}

#[test]
fn each_output_keeps_the_values() {
    let sandbox = Sandbox::new();
    let record = r#"{"ts":"2026-03-01T10:00:00.0000000Z","n":9007199254740993,"ok":true,"d":{"a":[1.10]},"s":"a,\u001b"}"#;
    sandbox.write("in.json", record);
    sandbox.run(&["run", "in.json"]).exits(0);
    let last_line = |output| {
        let printed = sandbox.run(&["query", "events", "--output", output]).exits(0).stdout;
        printed.lines().last().unwrap().to_owned()
    };

    assert_eq!(last_line("json"), record);
    assert_eq!(
        last_line("csv"),
        "2026-03-01T10:00:00.0000000Z,9007199254740993,true,\"{\"\"a\"\":[1.10]}\",\"a,\x1b\""
    );
    assert_eq!(
        last_line("table"),
        r#"2026-03-01T10:00:00.0000000Z  9007199254740993  true  {"a":[1.10]}  a,\u{1b}"#
    );
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", numbered(0..2000));
    sandbox.run(&["run", "in.json"]).exits(0);
    for output in ["table", "json", "csv"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let finished = Command::new(env!("CARGO_BIN_EXE_adxflow"))
            .args(["query", "events", "--output", output])
            .current_dir(sandbox.path(""))
            .env_clear()
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!((finished.status.code(), &finished.stderr[..]), (Some(0), &b""[..]), "{output}");
    }
}

#[test]
fn mistakes_name_their_fix() {
    let sandbox = Sandbox::new();
    sandbox.run(&["query", "events"]).exits(1).says("set --data-dir");
    assert!(!sandbox.path("adxflow-data").exists());
    sandbox.query(".create table T (n:long)");
    sandbox.run(&["query", "T | where n > 1"]).exits(1).says("not supported here");
    sandbox.run(&["query", "T", "--out", "blobs"]).exits(2).says("name an --endpoint");
    sandbox.run(&["local", "--listen", "0.0.0.0:0"]).exits(2).says("use 127.0.0.1:0");
}

#[test]
fn a_query_picks_one_of_several_targets() {
    let sandbox = Sandbox::new();
    let target = |name| json!({"name": name, "properties": {"endpoint": "local", "database": name}});
    sandbox.write("c.yaml", json!({"targets": [target("a"), target("b")]}).to_string());
    let create = ["query", ".create table T (n:long)", "-c", "c.yaml"];

    sandbox.run(&create).exits(2).says("set --target to one of: a, b");
    sandbox.run(&[&create[..], &["--target", "b"]].concat()).exits(0);
    assert!(sandbox.path("adxflow-data/local/b/T").is_dir());
}

/// Sends one-row blobs until the cluster is gone, noting each status row before its message is posted.
async fn send_for_ever(client: &Client, file: &Path, rows: &RefCell<Vec<Ticket>>) -> Result<(), Error> {
    loop {
        let id = uuid::Uuid::new_v4();
        let ingestion = Ingestion {
            id,
            database: "logs",
            table: "T",
            format: "csv",
            raw_bytes: 1,
            created_at: None,
            flush_immediately: true,
            mapping: None,
            properties: &Default::default(),
        };
        let blob = client.upload(file, &format!("{id}.csv"), 1).await?;
        let row = client.open_ticket(&ingestion, &blob).await?;
        rows.borrow_mut().push(row.clone());
        client.post_ingestion(&ingestion, &blob, &row).await?;
    }
}

#[tokio::test]
async fn rows_and_statuses_agree_after_every_kill() {
    let sandbox = Sandbox::new();
    sandbox.query(".create table T (n:long)");
    sandbox.write("row.csv", "1");
    let (file, rows) = (sandbox.path("row.csv"), RefCell::new(Vec::new()));
    // Each start has another port, as an embedded cluster's has.
    let connect = |url: &str| {
        let settings = ClientSettings::new(Endpoint::parse(url).unwrap());
        Client::new(ClientSettings { is_embedded: true, ..settings }).unwrap()
    };

    for _ in 0..10 {
        let (local, url) = serve(&sandbox);
        let client = connect(&url);
        let senders =
            futures_util::future::select_all((0..4).map(|_| Box::pin(send_for_ever(&client, &file, &rows))));
        let enough = rows.borrow().len() + 10;
        let wait = async {
            while rows.borrow().len() < enough {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::select! {
            (error, ..) = senders => panic!("{error:?}"),
            () = wait => drop(local),
        }
    }

    let (_local, url) = serve(&sandbox);
    let (client, mut succeeded) = (connect(&url), 0);
    for row in rows.take() {
        match client.read_status(&row).await.unwrap() {
            Status::Succeeded => succeeded += 1,
            status => assert_eq!(status, Status::Pending),
        }
    }
    assert!(succeeded >= 60, "only {succeeded} blobs were ingested");
    assert_eq!(sandbox.query("T | count"), [json!({"Count": succeeded})]);
}
