//! Events that wait for their table's schema, and the raw records that the first release queued in their place.

use std::fs;

use serde_json::{Value, json};

use crate::faults::{Call, Fault, FaultyCluster};
use crate::harness::{Sandbox, eventually, numbers, post, read_parquet};

const MASK: &str = r#"{mask: {rules: [{regex: 'secret\d+', replace: "'X'"}]}}"#;

fn away(cluster: &FaultyCluster) {
    cluster.fail(Call::Command, usize::MAX, || Fault::status(503));
}

fn target(cluster: &FaultyCluster, more: &str) -> String {
    format!(
        "targets: [{{name: a, properties: {{endpoint: '{}', database: logs, table: T, {more}}}}}]",
        cluster.url
    )
}

#[test]
fn a_pending_event_is_masked_on_disk_and_needs_no_pipeline_to_be_delivered() {
    let (cluster, sandbox) = (FaultyCluster::with_table("m:string,_raw:string"), Sandbox::new());
    sandbox
        .write("c.yml", format!("pipelines: [{{name: p, functions: [{MASK}]}}]\n{}", target(&cluster, "")));
    sandbox.write("in.json", r#"{"m":"secret1"}"#);
    away(&cluster);
    sandbox.run(&["run", "-c", "c.yml", "--pipeline", "p", "in.json", "--max-wait", "0"]).exits(1);
    let stored = json!(read_parquet(&sandbox.files("adxflow-data/blobs")[0])).to_string();
    assert!(stored.contains("adxflow.pending-2") && !stored.contains("secret1"), "{stored}");
    for path in sandbox.files("adxflow-data") {
        assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("secret1"), "{path:?}");
    }

    cluster.heal();
    sandbox.run(&cluster.run_args(&[])).exits(0);
    assert_eq!(cluster.sandbox.query("T"), [json!({"m": "X", "_raw": r#"{"m":"X"}"#})]);
}

#[test]
fn a_broken_record_that_a_mask_cannot_be_applied_to_does_not_wait_on_disk() {
    let (cluster, sandbox) = (FaultyCluster::with_table("pin:string"), Sandbox::new());
    let mask = r#"{filter: kind, mask: {fields: [pin], rules: [{regex: '.+', replace: "'X'"}]}}"#;
    sandbox
        .write("c.yml", format!("pipelines: [{{name: p, functions: [{mask}]}}]\n{}", target(&cluster, "")));
    sandbox.write("in.json", "{\"kind\":1,\"pin\":\"secret1\",\"x\":oops}\n");
    away(&cluster);
    sandbox.run(&["run", "-c", "c.yml", "--pipeline", "p", "--parser", "json", "in.json", "--max-wait", "0"]);
    assert_eq!(Vec::from_iter(sandbox.dead_letters().iter().map(|letter| &letter["record"])), [&Value::Null]);
    sandbox.run(&["queue", "status"]).says("Nothing is queued");
}

#[test]
fn the_pending_events_of_a_target_that_has_moved_reach_no_other_target() {
    let (cluster, sandbox) = (FaultyCluster::with_table("m:string"), Sandbox::new());
    let configure = |first: Value| {
        let other =
            json!({"name": "b", "pipelines": ["p"], "properties": {"endpoint": "local", "table": "B"}});
        let targets = json!([{"name": "a", "properties": first}, other]);
        sandbox.write("c.yml", format!("pipelines: [{{name: p, functions: [{MASK}]}}]\ntargets: {targets}"));
    };
    configure(json!({"endpoint": cluster.url, "database": "logs", "table": "T"}));
    sandbox.write("in.json", r#"{"m":"secret1"}"#);
    away(&cluster);
    sandbox.run(&["run", "-c", "c.yml", "in.json", "--max-wait", "0"]).exits(1);
    configure(json!({"endpoint": "local", "table": "T"}));
    sandbox.run(&["queue", "replay", "-c", "c.yml"]).exits(0);
    let texts = |table| Vec::from_iter(sandbox.query(table).iter().map(|row| row["m"].clone()));
    assert_eq!([texts("T"), texts("B")], [["secret1"], ["X"]]);
}

#[test]
fn with_a_pipeline_a_missing_table_holds_up_no_other() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long"), Sandbox::new());
    let config = "sources: [{name: s, type: http, pipelines: [p], properties: {listen: '127.0.0.1:0'}}]\n\
        pipelines: [{name: p, functions: [{eval: {add: {n: n + 10}}}]}]\n\
        routes: [{filter: n > 11, table: U}]\n";
    cluster.sandbox.query(".create table U (n:long)");
    sandbox.write("c.yml", config.to_owned() + &target(&cluster, "max_open_time: 50ms"));
    let running = sandbox.start(&["run", "-c", "c.yml"]);
    let address = running.address();
    cluster.sandbox.query(".drop table U");
    eventually("the collector misses the table", || {
        post(&address, "/ingest/typo", &[], "{}");
        running.output().contains("has no table U")
    });
    assert_eq!(post(&address, "/", &[], r#"{"n":0} {"n":2} {"n":1}"#).status, 200);
    eventually("the other table has its rows", || cluster.numbers() == [10, 11]);

    cluster.sandbox.query(".create table U (n:long)");
    eventually("the pending event is a row", || numbers(&cluster.sandbox.query("U")) == [12]);
    assert_eq!(cluster.numbers(), [10, 11]);
}

#[test]
fn pending_events_give_the_rows_and_letters_that_they_would_have_given_at_once() {
    let columns = "TimeGenerated:datetime,when:datetime,n:long,UserName:string,pairs:dynamic,_raw:string,\
        cribl_pipe:string,datatype:string,Source:string,Path:string,AdditionalFields:dynamic";
    let input = r#"{"time":"2026-03-01 10:00:00","when":"2026-03-01 11:00:00","n":"-","user":{"name":"é\n","x":["\ud800",1.50]}}
        time="2026-03-01 10:00:01" n=007 kv="a=1 b=-"
        {"time":1772359202,"n":1,"n":2,"items":[{"n":3},"secret1"],"gone":true}
        <13>1 2026-03-01T10:00:03Z host app - - [id k="secret2"] said"#;
    let config = format!(
        "sources: [{{name: s, type: file, timezone: Asia/Tokyo, pipelines: [p], properties: {{paths: [in.log]}}}}]\n\
        pipelines: [{{name: p, functions: [{MASK}, {{unroll: {{field: items}}}}, \
        {{parser: {{type: kv, source_field: kv, destination_field: pairs}}}}, \
        {{filter: gone, eval: {{remove: [_raw]}}}}, {{filter: user, eval: {{add: {{user.id: '7'}}}}}}]}}]\n"
    );
    let deliver = |waits: bool| {
        let (cluster, sandbox) = (FaultyCluster::with_table(columns), Sandbox::new());
        let target = target(&cluster, "columns: {Source: __source, Path: __path}");
        sandbox.write("in.log", input);
        sandbox.write("c.yml", config.clone() + &target);
        if waits {
            away(&cluster);
            sandbox
                .run(&["run", "-c", "c.yml", "--max-wait", "0"])
                .exits(1)
                .says("(waiting for a schema): 5 rows");
            sandbox.write("c.yml", target);
            cluster.heal();
        }
        sandbox.run(&["run", "-c", "c.yml"]).exits(0);
        cluster.sandbox.query("T")
    };
    let (at_once, later) = (deliver(false), deliver(true));
    assert_eq!(later, at_once);
    let first = ["UserName", "Source", "Path", "cribl_pipe"].map(|column| &later[0][column]);
    assert_eq!((later.len(), json!(first)), (5, json!(["é\n", "s", "in.log", "p"])));
    assert!(later[0]["when"].as_str().unwrap().starts_with("2026-03-01T02:00:00"), "{}", later[0]);
}

#[test]
fn a_pending_event_keeps_its_table_and_only_a_replay_gives_it_another() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long"), Sandbox::new());
    cluster.sandbox.query(".create table U (n:long)");
    away(&cluster);
    for (n, table) in [(1, "U"), (2, "typo")] {
        sandbox.write("in.json", json!({"n": n}).to_string());
        let place = ["--endpoint", &cluster.url, "--database", "logs", "--table", table];
        sandbox.run(&[&["run", "in.json", "--max-wait", "0"], &place[..]].concat()).exits(1);
    }
    cluster.heal();
    sandbox.run(&cluster.run_args(&[])).exits(3).says("waited for the table `typo`");
    assert_eq!((numbers(&cluster.sandbox.query("U")), cluster.numbers()), (vec![1], vec![]));
    sandbox.run(&[&["queue", "replay"], &cluster.run_args(&[])[1..]].concat()).exits(0);
    assert_eq!(cluster.numbers(), [2]);
}

/// Each folder has two raw records for the table `events`, of which the first has `m` = `secret1 token1`. They came
/// from the source `web`, or from standard input named by flags.
fn deliver_raw(fixture: &str, config: Option<&str>) -> Value {
    let sandbox = Sandbox::with_data_folder(fixture);
    sandbox.write("c.yml", config.unwrap_or_default());
    sandbox.run(if config.is_some() { &["run", "-c", "c.yml"] } else { &["run"] }).exits(0);
    let rows = sandbox.query("events");
    assert_eq!(numbers(&rows), [1, 2]);
    rows[0]["m"].clone()
}

#[test]
fn raw_records_go_through_their_source_or_else_through_every_mask_once() {
    let pipelines = format!(
        r#"pipelines: [{{name: p, functions: [{MASK}]}},
            {{name: q, functions: [{{mask: {{rules: [{{regex: 'token\d', replace: "g0 + '!'"}}]}}}}]}}]"#
    );
    let with = |more: &str| format!("{pipelines}\n{more}");
    let source = with("sources: [{name: web, type: stdin, pipelines: [p]}]");
    assert_eq!(deliver_raw("raw-1-configured", Some(&source)), "X token1");
    for config in [
        with(""),
        with("targets: [{name: a, pipelines: [q], properties: {endpoint: local}}]"),
        with("routes: [{filter: n > 5, pipelines: [p, q]}]"),
    ] {
        assert_eq!(deliver_raw("raw-1-configured", Some(&config)), "X token1!", "{config}");
    }
    assert_eq!(deliver_raw("raw-1-flags", Some(&with(""))), "X token1!");
}

#[test]
fn with_no_config_raw_records_of_flags_are_delivered_and_those_of_a_configured_source_wait() {
    assert_eq!(deliver_raw("raw-1-flags", None), "secret1 token1");

    let sandbox = Sandbox::with_data_folder("raw-1-configured");
    for command in [&["run"][..], &["queue", "replay"]] {
        sandbox.run(command).exits(1).says("2 rows still queued").says("source `web`").says("--config");
        assert_eq!(sandbox.query("events"), [Value::Null; 0]);
    }
    sandbox.write("c.yml", format!("pipelines: [{{name: p, functions: [{MASK}]}}]"));
    sandbox.run(&["run", "-c", "c.yml"]).exits(0);
    assert_eq!(sandbox.query("events")[0]["m"], "X token1");
}
