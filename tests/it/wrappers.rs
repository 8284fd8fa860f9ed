//! CloudTrail's `Records` and Azure's `records`, which give a row for each record.

use std::fs::OpenOptions;
use std::io::Write;
use std::ops::Range;

use serde_json::{Value, json};

use crate::faults::{Call, Fault, FaultyCluster};
use crate::following::{RAW, await_lines, rows_in};
use crate::harness::{Sandbox, eventually, gzip, numbers, post};
use crate::listeners::{connect, listen_with};

/// What goes before, between and after the records.
type Layout = [&'static str; 3];
const COMPACT: Layout = [r#"{"Records":["#, ",", "]}"];
const PRETTY: Layout = ["{\r\n\t\"records\": \r\n\t[\r\n\t\t", "\r\n\t\t,\r\n\t\t", "\r\n\t]\r\n}"];
const A_LINE_EACH: Layout = ["{\"records\": [\n", ",\n", "\n]}"];
const NUMBERS: [&str; 4] = ["--out", "out", "--schema", "n:long"];

/// About 1 KB each.
fn records(numbers: Range<u64>) -> Vec<String> {
    numbers.map(|n| format!(r#"{{"n":{n},"list":[{{"a":"]}}"}}],"pad":"{}"}}"#, "x".repeat(960))).collect()
}

fn wrapper([start, comma, end]: Layout, numbers: Range<u64>) -> String {
    format!("{start}{}{end}\n", records(numbers).join(comma))
}

#[track_caller]
fn assert_has(sandbox: &Sandbox, count: u64) {
    let mut found = numbers(&sandbox.rows("events"));
    found.sort_unstable();
    assert!(found.iter().copied().eq(0..count), "{} rows of {count}", found.len());
}

fn append(sandbox: &Sandbox, text: &str) {
    let mut file = OpenOptions::new().create(true).append(true).open(sandbox.path("in.json")).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

fn previewed(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let events = sandbox.run(&[&["preview", "in.json"], args].concat()).exits(0).json_lines();
    events.iter().map(|event| event["_raw"].clone()).collect()
}

#[test]
fn cloudtrails_records_are_rows_with_their_own_times() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", include_str!("../fixtures/logs/cloudtrail.json"));
    sandbox.run(&["run", "in.json", "--out", "out"]).exits(0);
    let rows = sandbox.rows("events");
    let found = Value::from_iter(rows.iter().map(|row| json!([row["eventName"], row["eventTime"]])));
    assert_eq!(
        found,
        json!([["ListBuckets", 1_797_240_600_000_000_i64], ["GetUser", 1_797_240_605_000_000_i64]])
    );
    assert_eq!(rows[0].get("Records"), None);
}

#[test]
fn wrappers_of_any_size_and_layout_are_unrolled_from_files_and_pipes() {
    for (layout, longest) in [(COMPACT, 26_000), (PRETTY, 3000), (A_LINE_EACH, 3000)] {
        let ends = [0, 2, 2, 700, 2300, 2300 + longest, 2303 + longest];
        let text = String::from_iter(ends.windows(2).map(|ends| wrapper(layout, ends[0]..ends[1])));
        for input in ["in.json", "in.json.gz", "-"] {
            let sandbox = Sandbox::new();
            match input {
                "in.json" => sandbox.write(input, &text),
                "in.json.gz" => sandbox.write(input, gzip(&text)),
                _ => {}
            }
            let mut running = sandbox.start(&[&["run", input], &NUMBERS[..]].concat());
            if input == "-" {
                running.feed(&text);
            }
            running.finish().exits(0);
            assert_has(&sandbox, ends[6]);
        }
    }
}

#[test]
fn listeners_unroll_wrappers() {
    let text = [
        wrapper(PRETTY, 0..2),
        wrapper(COMPACT, 2..4),
        wrapper(COMPACT, 4..3000),
        wrapper(PRETTY, 3000..6000),
    ];
    for kind in ["http", "splunk_hec", "tcp"] {
        let sandbox = Sandbox::new();
        let schema = ["run", "--out", "out", "--schema", "n:long,host:string", "--max-open-time", "50ms"];
        let (running, address) = listen_with(&sandbox, kind, "", &schema);
        match kind {
            "http" => assert_eq!(post(&address, "/", &[], text.concat()).status, 200),
            "tcp" => connect(&address).write_all(text.concat().as_bytes()).unwrap(),
            _ => {
                let events = text.iter().map(|event| format!(r#"{{"host":"h","event":{event}}}"#));
                assert_eq!(post(&address, "/services/collector", &[], String::from_iter(events)).status, 200);
            }
        }
        eventually("all have come", || rows_in(&sandbox, "out").len() >= 6000);
        running.signal("TERM").exits(0);
        assert_has(&sandbox, 6000);
        assert!(kind != "splunk_hec" || sandbox.rows("events").iter().all(|row| row["host"] == "h"));
    }
}

#[test]
fn an_object_with_another_key_or_other_elements_stays_whole() {
    let sandbox = Sandbox::new();
    let lines = [
        wrapper([COMPACT[0], ",", r#"],"next":"x"}"#], 0..700),
        json!({"id": 1, "records": [{"n": 1}]}).to_string(),
        json!({"records": [{"n": 1}, 2]}).to_string(),
        json!({"Records": {"n": 1}}).to_string(),
    ];
    sandbox.write("in.json", lines.join("\n"));
    assert!(previewed(&sandbox, &[]) == lines.map(|line| json!(line.trim_end())));
}

#[test]
fn keys_that_follow_a_streamed_array_are_an_event_that_masks_reach() {
    let mask = "{mask: {fields: [token], rules: [{regex: '.+', replace: \"'X'\"}]}}";
    let text = wrapper([PRETTY[0], PRETTY[1], "\n],\n\"token\":\"secret\",\"more\":[1]}"], 0..3000)
        + &wrapper(COMPACT, 3000..3001);
    let mut expected = records(0..3001);
    expected.push("{\n\"token\":\"X\",\"more\":[1]}".into());
    for is_tcp in [false, true] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "c.yml",
            format!("pipelines: [{{name: p, functions: [{mask}]}}]\nroutes: [{{pipelines: [p]}}]"),
        );
        let args = [&["run", "-c", "c.yml"], &RAW[..]].concat();
        let _listener = is_tcp.then(|| listen_with(&sandbox, "tcp", "", &args)).inspect(|(_, address)| {
            connect(address).write_all(text.as_bytes()).unwrap();
        });
        if !is_tcp {
            sandbox.write("in.json", &text);
            sandbox.run(&[&args[..], &["in.json"]].concat()).exits(0);
        }
        await_lines(&sandbox, &expected);
    }
}

#[test]
fn a_bad_record_costs_only_itself_and_is_masked() {
    let huge = format!(r#"{{"huge":"{}"}}"#, "y".repeat(17 << 20));
    let text = format!(
        "{{\"Records\":[{huge},{{\"n\":0}},\n{{\"pin\":\"secret1\",\"n\":NaN}},{huge},{{\"n\":1}}]}}\n"
    );
    let config = r#"{pipelines: [{name: p, functions: [{mask: {rules: [{regex: 'secret\d', replace: "'X'"}]}}]}], routes: [{pipelines: [p]}]}"#;
    for is_tcp in [false, true] {
        let sandbox = Sandbox::new();
        sandbox.write("c.yml", config);
        let args = [&["run", "-c", "c.yml", "--max-open-time", "50ms"], &NUMBERS[..]].concat();
        if is_tcp {
            let (running, address) = listen_with(&sandbox, "tcp", "", &args);
            connect(&address).write_all(text.as_bytes()).unwrap();
            eventually("both have come", || rows_in(&sandbox, "out").len() == 2);
            running.signal("TERM");
        } else {
            sandbox.write("in.json", &text);
            sandbox.run(&[&args[..], &["in.json"]].concat()).exits(3);
        }
        assert_has(&sandbox, 2);
        let letters = sandbox.dead_letters();
        assert_eq!(letters.len(), 3, "over TCP: {is_tcp}");
        assert_eq!(letters[1]["record"], r#"{"pin":"X","n":NaN}"#);
    }
}

#[test]
fn a_position_resumes_inside_a_wrapper() {
    for ([start, comma, end], follows) in
        [(COMPACT, true), (A_LINE_EACH, true), (PRETTY, false), (COMPACT, false)]
    {
        let sandbox = Sandbox::new();
        let input: &[&str] = if follows { &["run", "--follow", "in.json"] } else { &["run", "in.json"] };
        let collect = |count, signal| {
            let running = sandbox.start(&[input, &RAW[..]].concat());
            await_lines(&sandbox, &records(0..count));
            if follows {
                running.signal(signal)
            } else {
                running.finish().exits(0)
            };
            await_lines(&sandbox, &records(0..count));
        };
        append(&sandbox, &(start.to_owned() + &records(0..3).join(comma)));
        collect(3, "TERM");
        append(&sandbox, &(comma.to_owned() + &records(3..2000).join(comma) + comma));
        collect(2000, "KILL");
        append(
            &sandbox,
            &format!("{}{end}\n{}", records(2000..2002).join(comma), wrapper(COMPACT, 2002..2004)),
        );
        collect(2004, "TERM");
    }
}

#[test]
fn a_silent_pipe_does_not_hold_a_wrappers_records_back() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.start(&[&["run", "-"], &RAW[..]].concat());
    running.feed(COMPACT[0].to_owned() + &records(0..2).join(","));
    await_lines(&sandbox, &records(0..2));
    running.feed(format!(",{}]}}", records(2..3)[0]));
    running.finish().exits(0);
    await_lines(&sandbox, &records(0..3));
}

#[test]
fn a_config_that_names_the_key_gets_the_wrapper_whole_unless_it_only_unrolls() {
    let sandbox = Sandbox::new();
    let (record, whole) = (r#"{"n":1}"#, r#"{"Records":[{"n":1}]}"#);
    sandbox.write("in.json", whole);
    let functions = |functions: &str| format!("pipelines: [{{name: p, functions: [{functions}]}}]\n");
    for (config, unrolls, expected) in [
        (functions("{unroll: {field: Records}}"), None, record),
        (functions("{filter: records, drop: {}}"), None, record),
        (functions(""), Some(false), whole),
        (functions("{filter: '!Records', drop: {}}"), None, whole),
        (functions("{eval: {remove: ['Records.*.pin']}}"), None, whole),
        (functions("{mask: {fields: ['Records[0].pin'], rules: [{regex: x, replace: g0}]}}"), None, whole),
        (
            functions("")
                + "targets: [{name: t, properties: {out: o, schema: 'N:long', columns: {N: 'Records[0].n'}}}]\n",
            None,
            whole,
        ),
        (functions("{eval: {add: {count: Records}}}"), Some(true), record),
    ] {
        let source = json!({"name": "s", "type": "file", "pipelines": ["p"], "unroll_records": unrolls, "properties": {"paths": ["in.json"]}});
        sandbox.write("c.yml", format!("{config}sources: [{source}]"));
        let events = sandbox.run(&["preview", "-c", "c.yml"]).exits(0).json_lines();
        assert_eq!(Vec::from_iter(events.iter().map(|event| &event["_raw"])), [expected], "{config}");
    }
}

#[test]
fn a_table_that_was_made_for_whole_wrappers_goes_on_filling() {
    let (cluster, sandbox) = (FaultyCluster::with_table("Records:dynamic"), Sandbox::new());
    sandbox.write("c.yml", "pipelines: [{name: p, functions: [{eval: {remove: [pin]}}]}]");
    let args =
        |more: &[&'static str]| cluster.run_args(&[&["-c", "c.yml", "--pipeline", "p"], more].concat());
    sandbox.write("a.json", r#"{"Records":[{"n":1,"pin":7},{"n":2,"user":{"name":"kim"}}]}"#);
    sandbox.write("b.json", r#"{"Records":[{"n":3}]}"#);
    // The first waits for the table's schema.
    cluster.fail(Call::Command, usize::MAX, || Fault::status(503));
    sandbox.run(&args(&["a.json", "--max-wait", "0"])).exits(1);
    cluster.heal();
    sandbox.run(&args(&["b.json"])).exits(0);
    let mut rows = cluster.sandbox.query("T");
    rows.sort_by_key(|row| row["Records"][0]["n"].as_u64());
    let expected = [json!({"n": 1}), json!({"n": 2, "user": {"name": "kim"}}), json!({"n": 3})];
    assert_eq!(rows, expected.map(|record| json!({"Records": [record]})));
}
