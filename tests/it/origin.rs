//! `__source`, `__sender` and `__path`. The tests of Kafka have `__kafka`.

use serde_json::{Value, json};

use crate::harness::{Sandbox, post, untimed};

fn config(source: Value, functions: Value, table: Value) -> String {
    let mut config = json!({
        "sources": [source],
        "pipelines": [{"name": "p", "functions": functions}],
        "targets": [{"name": "a", "properties": table}],
    });
    config["sources"][0]["pipelines"] = json!(["p"]);
    config["targets"][0]["properties"]["out"] = json!("out");
    config.to_string()
}

fn web() -> Value {
    json!({"name": "web", "type": "http", "properties": {"listen": "127.0.0.1:0"}})
}

#[test]
fn functions_routes_and_columns_read_the_origin_and_nothing_else_sends_it() {
    let sandbox = Sandbox::new();
    let config = "sources: [{name: files, type: file, pipelines: [p], properties: {paths: [logs]}}]
pipelines:
  - name: p
    functions:
      - regex_extract: {source_field: __path, regex: '(?<app>\\w+)\\.log'}
      - eval: {add: {by: \"`${__source}/${__sender ?? 'nobody'}`\"}}
      - parser: {mode: serialize, type: kv, destination_field: all}
      - eval: {keep: [all, n]}
routes: [{filter: \"__path.endsWith('b.log')\", table: second}]
targets: [{name: a, properties: {out: out, schema: 'all:string,File:string,AdditionalFields:dynamic', columns: {File: __path}}}]";
    sandbox.write("c.yml", config);
    sandbox.write("logs/a.log", r#"{"n":1}"#);
    sandbox.write("logs/b.log", r#"{"n":2}"#);
    sandbox.run(&["run", "-c", "c.yml"]).exits(0);
    let first =
        json!({"all": "n=1 app=a by=files/nobody", "File": "logs/a.log", "AdditionalFields": r#"{"n":1}"#});
    assert_eq!(sandbox.rows("events"), [first]);
    assert_eq!(untimed(sandbox.rows("second")), [json!({"n": 2, "all": "n=2 app=b by=files/nobody"})]);
}

#[test]
fn a_sender_cannot_claim_another_address_and_a_syslog_line_without_a_host_gets_its_own() {
    let sandbox = Sandbox::new();
    let table = json!({"schema": "host:string,seen:string,Peer:string,message:string", "columns": {"Peer": "__sender"}});
    sandbox.write("c.yml", config(web(), json!([{"eval": {"add": {"seen": "__sender"}}}]), table));
    let running = sandbox.start(&["run", "-c", "c.yml"]);
    let lines = "{\"__sender\":\"10.0.0.1\"}\n<13>no header\n<13>1 2026-03-01T10:00:00Z - app - - - nil\n\
        <13>a=1 b=2\n<13>Mar  1 10:00:00 db app: named\n";
    assert_eq!(post(&running.address(), "/", &[], lines).status, 200);
    running.signal("TERM").exits(0);
    let (rows, own) = (sandbox.rows("events"), "127.0.0.1");
    assert_eq!(
        json!(Vec::from_iter(rows.iter().map(|row| &row["host"]))),
        json!([null, own, own, own, "db"])
    );
    assert!(rows.iter().all(|row| row["seen"] == own && row["Peer"] == own), "{rows:?}");
}

#[test]
fn a_dead_letter_keeps_its_origin_for_a_replay() {
    let sandbox = Sandbox::new();
    sandbox.write("c.yml", config(web(), json!([]), json!({"schema": "seen:string"})));
    let running = sandbox.start(&["run", "-c", "c.yml"]);
    assert_eq!(post(&running.address(), "/", &[], r#"{"n":1}"#).status, 200);
    running.signal("TERM").exits(0);
    assert_eq!(sandbox.dead_letters()[0]["sender"], "127.0.0.1");

    let functions = json!([{"eval": {"add": {"seen": "__source + ' ' + __sender"}}}]);
    sandbox.write("c.yml", config(web(), functions, json!({"schema": "seen:string"})));
    sandbox.run(&["queue", "replay", "-c", "c.yml"]).exits(0);
    assert_eq!(sandbox.rows("events"), [json!({"seen": "web 127.0.0.1"})]);
}
