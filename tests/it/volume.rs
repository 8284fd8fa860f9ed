//! `suppress`, `dynamic_sampling` and `aggregate`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually, post, try_post, untimed};

/// A multiple of a minute.
const START: u64 = 1_767_225_600;
const FLOWS: &str =
    "aggregate: {window: 10s, group_by: [src], values: {flows: 'count()', bytes: 'sum(bytes)'}}";

fn with_functions(functions: &[&str]) -> Sandbox {
    let (sandbox, functions) = (Sandbox::new(), functions.join("}, {"));
    sandbox.write("c.yml", format!("pipelines: [{{name: p, functions: [{{{functions}}}]}}]"));
    sandbox
}

const RUN: [&str; 7] = ["run", "-c", "c.yml", "--pipeline", "p", "--out", "out"];

fn rows_of(functions: &[&str], input: &str, flags: &[&str]) -> Vec<Value> {
    let sandbox = with_functions(functions);
    sandbox.write("in.log", input);
    sandbox.run(&[&RUN[..], &["in.log"], flags].concat()).exits(0);
    sandbox.rows("events")
}

fn flow(second: u64, src: impl std::fmt::Display, bytes: u64) -> String {
    format!("{{\"_time\":{},\"src\":\"{src}\",\"bytes\":{bytes}}}\n", START + second)
}

fn totals(rows: &[Value]) -> BTreeMap<String, (u64, u64)> {
    let mut totals = BTreeMap::<_, (u64, u64)>::new();
    for row in rows {
        let total = totals.entry(row["src"].as_str().unwrap().to_owned()).or_default();
        *total = (total.0 + row["flows"].as_u64().unwrap(), total.1 + row["bytes"].as_u64().unwrap());
    }
    totals
}

#[test]
fn each_group_and_window_gives_one_row_at_the_windows_start() {
    let input = [flow(1, "a", 5), flow(2, "b", 1), flow(9, "a", 7), flow(10, "a", 2)].concat();
    let sandbox = with_functions(&[FLOWS, "eval: {add: {mean: bytes / flows}}"]);
    sandbox.write("in.log", input);
    sandbox.run(&[&RUN[..], &["in.log"]].concat()).exits(0).says("Read 4 records").says("`aggregate` (4)");
    let row = |time, src, flows, bytes| json!({"Timestamp": time, "src": src, "flows": flows, "bytes": bytes, "mean": bytes / flows});
    let (first, second) = (START * 1_000_000, (START + 10) * 1_000_000);
    assert_eq!(
        sandbox.rows("events"),
        [row(first, "a", 2, 12), row(first, "b", 1, 1), row(second, "a", 1, 2)]
    );

    let shown = sandbox.run(&["preview", "-c", "c.yml", "--pipeline", "p", "in.log"]).exits(0).json_lines();
    let shown: Vec<_> =
        shown.iter().map(|row| (row["_time"].as_u64().unwrap() - START, row["bytes"].as_u64())).collect();
    assert_eq!(shown, [(0, Some(12)), (0, Some(1)), (10, Some(2))]);
}

#[test]
fn every_statistic_passes_over_values_that_it_cannot_use() {
    let values = "n: 'count()', some: 'count(v)', big: 'count().where(v > 2)', sum: 'sum(v)', avg: 'avg(v)', min: 'min(v)', \
                  max: 'max(v)', first: 'first(u)', last: 'last(u)', early: 'earliest(u)', late: 'latest(u)', \
                  users: 'distinct_count(u)', all: 'values(u)', exact: 'sum(id)', none: 'max(nothing)', \
                  each: 'list(u)'";
    let events = [(5, "v=4 u=x id=9007199254740993"), (1, "v=- u=007 id=2"), (9, "v=1 u=y"), (6, "u=x k=1")];
    let input = events.map(|(second, pairs)| format!("time={} {pairs}\n", START + second)).concat();
    let function = format!("aggregate: {{window: 1m, values: {{{values}}}}}");
    let sandbox = with_functions(&[&function]);
    sandbox.write("in.log", input);
    let row = &sandbox.run(&["preview", "-c", "c.yml", "--pipeline", "p", "in.log"]).exits(0).json_lines()[0];
    let expected = json!({
        "n": 4, "some": 3, "big": 1, "sum": 5, "avg": 2.5, "min": 1, "max": 4, "first": "x", "last": "x", "early": "007",
        "late": "y", "users": 3, "all": ["x", "007", "y"], "exact": 9_007_199_254_740_995_u64, "none": null,
        "each": ["x", "007", "y", "x"],
    });
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(row[name], *value, "{name}");
    }
}

#[test]
fn a_windows_row_that_is_replayed_goes_on_after_its_aggregate() {
    let sandbox = Sandbox::new();
    let configure = |last: &str| {
        let functions = "{eval: {add: {n: 'n * 8'}}}, {aggregate: {window: 1m, values: {n: 'sum(n)'}}}";
        let source = "{name: s, type: file, pipelines: [p], properties: {paths: [in.log]}}";
        sandbox.write(
            "c.yml",
            format!("sources: [{source}]\npipelines: [{{name: p, functions: [{functions}, {last}]}}]"),
        );
    };
    sandbox.write("in.log", format!("time={START} n=1\ntime={START} n=2\n"));
    configure("{code: {script: 'throw 1'}}");
    sandbox.run(&["run", "-c", "c.yml", "--out", "out"]).exits(3);
    configure("{eval: {}}");
    sandbox.run(&["queue", "replay", "-c", "c.yml", "--out", "out"]).exits(0);
    assert_eq!(untimed(sandbox.rows("events")), [json!({"n": 24})]);
}

#[test]
fn a_name_with_thousands_of_dots_makes_a_group() {
    let function = "aggregate: {window: 1m, values: {n: 'count()'}, group_by: ['a*'], keep_nesting: true}";
    let input = json!({"a.".repeat(20_000): 1}).to_string();
    assert_eq!(rows_of(&[function], &input, &["--schema", "n:long"]), [json!({"n": 1})]);
}

#[test]
fn groups_go_by_paths_and_patterns() {
    let input = r#"{"time":1767225600,"u":{"a1":1,"a2":"x","b":1}}
{"time":1767225601,"u":{"b":2,"a2":"x","a1":1}}"#;
    let function = |rest| format!("aggregate: {{window: 1m, values: {{n: 'count()'}}, {rest}}}");
    let rows = rows_of(&[&function("group_by: [u.a1, missing]")], input, &[]);
    assert_eq!(untimed(rows), [json!({"u_a1": 1, "n": 2})]);
    let rows = rows_of(
        &[&function("group_by: ['u.a*'], keep_nesting: true")],
        input,
        &["--schema", "UA1:long,UA2:string,n:long"],
    );
    assert_eq!(rows, [json!({"UA1": 1, "UA2": "x", "n": 2})]);
}

#[test]
fn one_aggregate_feeds_another_and_a_broken_record_stays_a_dead_letter() {
    let minutes = "aggregate: {window: 1m, values: {sources: 'dc(src)', flows: 'sum(flows)'}}";
    let sandbox = with_functions(&[FLOWS, minutes]);
    sandbox.write(
        "in.log",
        [flow(1, "a", 5), "{\"src\":\n".into(), flow(11, "b", 1), flow(21, "a", 7)].concat(),
    );
    sandbox.run(&[&RUN[..], &["in.log", "--schema", "sources:long,flows:long"]].concat()).exits(3);
    assert_eq!(sandbox.rows("events"), [json!({"sources": 2, "flows": 3})]);
    assert_eq!(sandbox.dead_letters().len(), 1);
}

#[test]
fn rows_go_to_the_table_that_the_route_or_the_sender_chose() {
    let sandbox = Sandbox::new();
    let routes =
        "routes: [{filter: bytes > 5, table: large, final: false}, {filter: bytes > 5, table: other}]";
    let target = "targets: [{name: t, pipelines: [p], properties: {out: out, table: events, tables: [{name: asked}]}}]";
    sandbox.write("c.yml", format!("pipelines: [{{name: p, functions: [{{{FLOWS}}}]}}]\n{routes}\n{target}"));
    let (running, address) = sandbox.collector(&["run", "-c", "c.yml"]);
    assert_eq!(
        post(&address, "/", &[], [flow(0, "a", 6), flow(0, "a", 1), flow(0, "a", 7)].concat()).status,
        200
    );
    assert_eq!(post(&address, "/ingest/asked", &[], flow(0, "a", 2)).status, 200);
    running.signal("TERM").exits(0);
    let sums = ["large", "other", "events", "asked"].map(|table| totals(&sandbox.rows(table))["a"]);
    assert_eq!(sums, [(2, 13), (2, 13), (1, 1), (1, 2)]);
}

#[test]
fn a_window_closes_on_a_later_event_or_on_silence_and_a_late_event_makes_a_further_row() {
    let sandbox = with_functions(&[&FLOWS.replace("10s", "1s")]);
    let (running, address) = sandbox.collector(&[&RUN[..], &["--max-open-time", "10ms"]].concat());
    for (body, rows) in
        [([flow(0, "a", 1), flow(0, "a", 2), flow(5, "a", 4)].concat(), 2), (flow(0, "a", 8), 3)]
    {
        assert_eq!(post(&address, "/", &[], body).status, 200);
        eventually("the windows have closed", || sandbox.rows("events").len() == rows);
    }
    running.signal("TERM").exits(0);
    assert_eq!(Vec::from_iter(sandbox.rows("events").iter().map(|row| row["bytes"].clone())), [3, 4, 8]);
}

#[test]
fn sums_that_outlive_their_function_are_sent_at_once() {
    let sandbox = with_functions(&[&FLOWS.replace("10s", "1h")]);
    let (running, address) = sandbox.collector(&RUN);
    assert_eq!(post(&address, "/", &[], flow(0, "a", 1) + &flow(1, "a", 2)).status, 200);
    running.signal("KILL");
    sandbox.write("c.yml", "queue: {path: elsewhere}");
    sandbox.run(&["run", "-c", "c.yml", "--out", "out"]).says("still holds rows");
    let (_running, _) = sandbox.collector(&["run", "--out", "out", "--max-open-time", "10ms"]);
    eventually("the row is there", || !sandbox.rows("events").is_empty());
    assert_eq!(totals(&sandbox.rows("events"))["a"], (2, 3));
}

#[test]
fn sums_of_version_1_are_delivered() {
    let sandbox = Sandbox::with_data_folder("sums-1");
    sandbox.run(&["run", "--out", "out"]).exits(0);
    let expected = json!({"src": "a", "n": 400, "sum": 79_800, "avg": 199.5, "last": 399, "kinds": 2});
    assert_eq!(untimed(sandbox.rows("events")), [expected]);
}

/// Each request has a group of its own too, so one that got no answer can be seen to count whole or not at all.
#[test]
fn every_acknowledged_event_is_counted_once_through_kills() {
    let sandbox = with_functions(&[FLOWS]);
    let config = std::fs::read_to_string(sandbox.path("c.yml")).unwrap();
    sandbox.write("c.yml", config + "\nqueue: {segment_size: 64KB}");
    let kills = std::env::var("KILLS").map_or(8, |kills| kills.parse().unwrap());
    let (mut random, mut answered) = (fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..kills {
        let (running, address) = sandbox.collector(&RUN);
        let first = answered.len() as u64;
        let sender = std::thread::spawn(move || {
            let is_taken = |request: &u64| {
                let flows = (0..200).map(|n| flow(request / 4 - n % 2 * (request / 4).min(15), n % 100, 3));
                let body: String =
                    flows.chain([flow(request / 4, format!("request {request}"), 1)]).collect();
                try_post(&address, "/", &[], body.as_bytes()).is_ok_and(|reply| reply.status == 200)
            };
            (first..).take_while(is_taken).count()
        });
        std::thread::sleep(Duration::from_millis(random.u64(..400)));
        running.signal("KILL");
        answered.extend(std::iter::repeat_n(true, sender.join().unwrap()).chain([false]));
    }
    sandbox.run(&RUN[..]).exits(0);

    let mut totals = totals(&sandbox.rows("events"));
    let mut taken = 0;
    for (request, is_answered) in answered.iter().enumerate() {
        let total = totals.remove(&format!("request {request}"));
        assert!(total == Some((1, 1)) || total.is_none() && !is_answered, "request {request}: {total:?}");
        taken += u64::from(total.is_some());
    }
    assert!(taken > 0);
    assert_eq!(totals, (0..100).map(|src| (src.to_string(), (2 * taken, 6 * taken))).collect());
}

#[test]
fn too_many_groups_close_early_with_a_note_and_exact_sums() {
    let sandbox = with_functions(&[FLOWS]);
    sandbox.write("in.log", String::from_iter((0..60_000).map(|n| flow(0, n % 30_000, n))));
    sandbox.run(&[&RUN[..], &["in.log", "--memory", "8MB"]].concat()).exits(0).says("closed early");
    let expected = (0..30_000).map(|src| (src.to_string(), (2, 2 * src + 30_000)));
    assert!(totals(&sandbox.rows("events")) == expected.collect());
}

#[test]
fn wrong_settings_are_named() {
    let mask = "mask: {rules: [{regex: a, replace: \"'b'\"}]}";
    for (functions, message) in [
        (&[FLOWS, mask][..], "put the mask first"),
        (&["aggregate: {window: 1s, values: {a: 'median(x)'}}"], "`median(x)` is not a statistic"),
        (&["aggregate: {window: 1s, values: {a: 'sum()'}}"], "needs a field or an expression"),
        (&["aggregate: {window: 0, values: {a: 'count()'}}"], "`window` must be at least"),
        (&["suppress: {key: a, period: 0}"], "`period` must be longer"),
    ] {
        let sandbox = with_functions(functions);
        sandbox.write("in.log", "");
        sandbox.run(&[&RUN[..], &["in.log"]].concat()).exits(2).says(message);
    }
}

#[test]
fn suppress_lets_the_first_of_a_period_by_and_tells_the_next_how_many_it_held_back() {
    let sandbox = with_functions(&["suppress: {key: src, allow: 2, period: 2s}"]);
    let (running, address) =
        sandbox.collector(&[&RUN[..], &["--schema", "bytes:long,suppressCount:long"]].concat());
    let repeats: String = (1..=5).map(|n| flow(n * 100, "a", n)).collect();
    assert_eq!(post(&address, "/", &[], repeats + &flow(0, "b", 6) + "{\"bytes\":7}").status, 200);
    std::thread::sleep(Duration::from_millis(2100));
    assert_eq!(post(&address, "/", &[], flow(0, "a", 8) + &flow(0, "a", 9)).status, 200);
    running.signal("TERM").exits(0);
    let rows = sandbox.rows("events");
    let rows: Vec<_> =
        rows.iter().map(|row| (row["bytes"].as_u64().unwrap(), row["suppressCount"].as_u64())).collect();
    assert_eq!(rows, [(1, None), (2, None), (6, None), (7, None), (8, Some(3)), (9, None)]);
}

#[test]
fn suppress_can_mark_repeats_by_their_own_time_and_says_when_it_forgets() {
    let input = [flow(0, "a", 0), flow(5, "a", 0), flow(31, "a", 0)].concat();
    let function = "suppress: {key: src, drop: false, by_event_time: true}";
    let rows = rows_of(&[function], &input, &["--schema", "suppress:long,suppressCount:long"]);
    let rows: Vec<_> =
        rows.iter().map(|row| (row["suppress"].as_u64().unwrap(), row["suppressCount"].as_u64())).collect();
    assert_eq!(rows, [(0, None), (1, Some(1)), (0, Some(1))]);

    let sandbox = with_functions(&["suppress: {key: src, period: 1h}"]);
    sandbox
        .write("in.log", String::from_iter((0..20_000).map(|n| flow(0, if n % 2 == 0 { n } else { 1 }, 0))));
    sandbox.run(&[&RUN[..], &["in.log", "--memory", "8MB"]].concat()).exits(0).says("forgot keys");
    assert_eq!(sandbox.rows("events").len(), 10_001);
}

#[test]
fn dynamic_sampling_thins_a_key_by_its_last_period() {
    let burst = |second, src, events| flow(second, src, 0).repeat(events);
    let input =
        [burst(0, "a", 100), burst(0, "b", 3), burst(30, "a", 100), burst(30, "b", 3), burst(200, "a", 2)];
    let rows = rows_of(&["dynamic_sampling: {key: src, mode: sqrt}"], &input.concat(), &[]);
    let runs = rows.chunk_by(|a, b| a == b).map(|run| json!([run[0]["src"], run[0]["sampled"], run.len()]));
    assert_eq!(
        Value::from_iter(runs),
        json!([["a", 1, 100], ["b", 1, 3], ["a", 10, 10], ["b", 1, 3], ["a", 1, 2]])
    );
}
