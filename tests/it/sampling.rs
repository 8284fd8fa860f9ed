//! `sampling` is exact, which shows that a function runs once on an event and that its state follows the chunks.

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually, numbered, numbers, post};

fn sample(name: &str, rate: u64) -> Value {
    json!({"name": name, "functions": [{"sampling": {"rate": rate}}]})
}

#[test]
fn the_same_events_are_kept_whatever_the_workers_and_the_widenings() {
    const EVENTS: u64 = 60_000;
    let line = |n: u64| format!("{{\"n\":{n},\"new{}\":\"some text to fill several chunks\"}}\n", n / 5000);
    let functions = json!([
        {"filter": "n % 2 == 0", "sampling": {"rate": 7}},
        {"sampling": {"rate": 3}, "final": true},
        {"drop": {}},
    ]);
    let config = json!({"pipelines": [{"name": "p", "functions": functions}]});
    let expected = Vec::from_iter((0..EVENTS).filter(|n| n % 2 == 1 || n % 14 == 0).step_by(3));
    for threads in ["1", "4"] {
        let sandbox = Sandbox::new();
        sandbox.write("c.yml", config.to_string());
        sandbox.write("in.json", String::from_iter((0..EVENTS).map(line)));
        let args = ["run", "-c", "c.yml", "--pipeline", "p", "in.json", "--out", "out", "--threads", threads];
        sandbox.run(&args).exits(0).says("Read 60,000 records");
        let rows = sandbox.rows("events");
        assert!(
            numbers(&rows) == expected,
            "{} rows for {} on {threads} threads",
            rows.len(),
            expected.len()
        );
        assert!(rows.iter().all(|row| row["sampled"] == 3));
        assert!(rows[rows.len() - 1]["new11"].is_string());
    }
}

#[test]
fn each_route_and_target_counts_for_itself() {
    let sandbox = Sandbox::new();
    let target = |name: &str, pipelines: Value| json!({"name": name, "pipelines": pipelines, "properties": {"out": "out", "database": name, "table": name}});
    let config = json!({
        "pipelines": [sample("half", 2)],
        "routes": [{"pipelines": ["half"], "targets": ["a"], "final": false}, {"pipelines": ["half"], "targets": ["b", "c"]}],
        "targets": [target("a", json!([])), target("b", json!(["half"])), target("c", json!(["half", "half"]))],
    });
    sandbox.write("c.yml", config.to_string());
    sandbox.write("in.json", numbered(0..10));
    sandbox.run(&["run", "-c", "c.yml", "in.json"]).exits(0);
    let kept = ["a", "b", "c"].map(|table| numbers(&sandbox.rows(table)));
    assert_eq!(kept, [&[0, 2, 4, 6, 8][..], &[0, 4, 8], &[0, 8]]);
}

fn collector_config(pipelines: Value, properties: Value) -> String {
    let source =
        json!({"name": "web", "type": "http", "pipelines": ["p"], "properties": {"listen": "127.0.0.1:0"}});
    json!({"sources": [source], "pipelines": pipelines, "targets": [{"name": "a", "properties": properties}]})
        .to_string()
}

#[test]
fn the_count_outlasts_new_plans() {
    let sandbox = Sandbox::new();
    sandbox.write("c.yml", collector_config(json!([sample("p", 1000)]), json!({"endpoint": "local"})));
    let running = sandbox.start(&["run", "-c", "c.yml"]);
    let address = running.address();
    for first in [0, 700, 1400] {
        // A table that has appeared since the last look makes the plan a new one.
        sandbox.query(&format!(".create table new{first} (n:long)"));
        eventually("the tables are read again", || {
            post(&address, &format!("/ingest/new{first}"), &[], "").status == 200
        });
        assert_eq!(post(&address, "/ingest/typo", &[], numbered(0..1)).status, 404);
        assert_eq!(post(&address, "/", &[], numbered(first..first + 700)).status, 200);
    }
    running.signal("TERM").exits(0);
    assert_eq!(numbers(&sandbox.query("events")), [0, 1000, 2000]);
}

#[cfg(unix)]
#[test]
fn the_count_outlasts_a_reload_unless_that_changes_the_function() {
    let sandbox = Sandbox::new();
    let config =
        |pipelines: Value| sandbox.write("c.yml", collector_config(pipelines, json!({"out": "out"})));
    config(json!([sample("p", 10)]));
    let watched = crate::admin::Watched::start(&sandbox, &["-c", "c.yml"]);
    let address = watched.running.address();
    assert_eq!(post(&address, "/", &[], numbered(0..5)).status, 200);
    let moved =
        json!({"name": "p", "functions": [{"eval": {"add": {"x": "1"}}}, {"sampling": {"rate": 10}}]});
    for (reloads, pipelines, events) in
        [(1, json!([sample("q", 2), moved]), 5..15), (2, json!([sample("p", 4)]), 15..20)]
    {
        config(pipelines);
        watched.running.notify("HUP");
        watched.wait_for("reloads_total", "", reloads);
        assert_eq!(post(&address, "/", &[], numbered(events)).status, 200);
    }
    watched.running.signal("TERM").exits(0);
    assert_eq!(numbers(&sandbox.rows("events")), [0, 10, 15, 19]);
}

#[test]
fn a_request_that_is_looked_into_or_refused_is_not_counted_for_that() {
    let sandbox = Sandbox::new();
    // A file where its folder should be holds the table until someone moves it.
    sandbox.write("out/stuck", "");
    let properties = json!({"out": "out", "max_open_time": 0, "tables": [{"table": "stuck"}]});
    let pipeline =
        json!({"name": "p", "functions": [{"filter": "!text || n > 99", "sampling": {"rate": 3}}]});
    sandbox.write("c.yml", collector_config(json!([pipeline]), properties));
    let running = sandbox.start(&["run", "-c", "c.yml", "--queue-size", "2MB"]);
    let (address, mut random) = (running.address(), fastrand::Rng::with_seed(1));
    let mut bulky = |n: u64| {
        let text: String = std::iter::repeat_with(|| random.alphanumeric()).take(100_000).collect();
        post(&address, "/ingest/stuck", &[], json!({"n": n, "text": text}).to_string()).status
    };
    eventually("the table has filled its share", || bulky(0) == 503);
    for n in 0..7 {
        assert_eq!(post(&address, "/", &[], json!({"n": n}).to_string()).status, 200);
        assert_eq!(bulky(100), 503);
    }
    eventually("the rows are out", || numbers(&sandbox.rows("events")) == [0, 3, 6]);
}
