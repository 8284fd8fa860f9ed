//! Records that meet a bug, or take for ever. Debug builds let a test plant both.

use std::io::Write;

use serde_json::{Value, json};

use crate::admin::Watched;
use crate::harness::{Sandbox, eventually, free_address, noise, numbers, post};

fn line(n: u64, is_poison: bool) -> String {
    json!({"n": n, "kind": if is_poison { "POISON" } else { "fine" }, "text": noise(n, 200), "ok": true})
        .to_string()
}

fn letter_numbers(sandbox: &Sandbox) -> Vec<u64> {
    let record = |letter: &Value| letter["record"].as_str().unwrap().parse().unwrap();
    numbers(&sandbox.dead_letters().iter().map(record).collect::<Vec<Value>>())
}

#[test]
fn a_panic_at_any_stage_costs_only_its_records_and_a_replay_delivers_them() {
    // Enough for a row group to be encoded as it fills.
    let (all, poison) = (0..16_000, [0, 9000, 9001, 15_999]);
    for (stage, poison) in
        [("parse", &poison[..]), ("transform", &poison), ("convert", &poison), ("encode", &poison[1..])]
    {
        let sandbox = Sandbox::new();
        sandbox.write("c.yml", "pipelines: [{name: p, functions: [{eval: {add: {one: '1'}}}]}]");
        sandbox.write("in.log", all.clone().map(|n| line(n, poison.contains(&n)) + "\n").collect::<String>());
        let run = ["run", "-c", "c.yml", "--pipeline", "p", "in.log", "--out", "out"];
        let finished = sandbox.start_with(&run, &[("ADXFLOW_PANIC_AT", &format!("{stage}:POISON"))]).finish();
        let finished = finished.says("adxflow met a bug of its own at src/").says("now a dead letter");
        assert!(!finished.stderr.contains("POISON"), "{}", finished.stderr);
        let rows = sandbox.rows("events");
        assert!(numbers(&rows).into_iter().eq(all.clone().filter(|n| !poison.contains(n))), "{stage}");
        assert!(
            rows.iter()
                .all(|row| row["kind"] == "fine" && row["text"] == noise(row["n"].as_u64().unwrap(), 200))
        );
        assert_eq!(letter_numbers(&sandbox), poison, "{stage}");

        sandbox.run(&["queue", "replay", "--out", "out"]).exits(0);
        sandbox.run(&run).exits(0);
        assert_eq!((sandbox.rows("events").len(), sandbox.dead_letters().len()), (16_000, 0), "{stage}");
    }
}

#[test]
fn a_request_hears_of_its_poison_and_the_metrics_count_it() {
    let sandbox = Sandbox::new();
    let args = ["--listen", "127.0.0.1:0", "--out", "out"];
    let watched = Watched::start_with(&sandbox, &args, &[("ADXFLOW_PANIC_AT", "parse:POISON")]);
    let array = format!("[{},{},{}]", line(0, false), line(1, true), line(2, false));
    assert_eq!(post(&watched.running.address(), "/", &[], array).body, r#"{"accepted":2,"rejected":1}"#);
    assert_eq!(watched.scrape().sum("panics_total", ""), 1.0);
    watched.running.signal("TERM").exits(0);
    assert_eq!((numbers(&sandbox.rows("events")), letter_numbers(&sandbox)), (vec![0, 2], vec![1]));
}

#[test]
fn the_letter_of_a_poison_record_is_masked_or_has_no_text() {
    for (stage, record) in [("transform", json!(r#"{"a":"POISON","b":"X"}"#)), ("parse", Value::Null)] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "c.yml",
            r#"pipelines: [{name: p, functions: [{mask: {rules: [{regex: hunter2, replace: "'X'"}]}}]}]"#,
        );
        sandbox.write("in.log", r#"{"a":"POISON","b":"hunter2"}"#);
        let run = ["run", "-c", "c.yml", "--pipeline", "p", "in.log", "--out", "out"];
        sandbox.start_with(&run, &[("ADXFLOW_PANIC_AT", &format!("{stage}:POISON"))]).finish();
        assert_eq!(sandbox.dead_letters()[0]["record"], record);
    }
}

#[test]
fn journalled_rows_that_cannot_be_encoded_fail_no_start() {
    let sandbox = Sandbox::new();
    let (running, address) = sandbox.collector(&["run", "--out", "out"]);
    assert_eq!(post(&address, "/", &[], line(0, true)).status, 200);
    running.signal("KILL");
    for _ in 0..2 {
        sandbox.start_with(&["run", "--out", "out"], &[("ADXFLOW_PANIC_AT", "encode:POISON")]).finish();
        assert_eq!(letter_numbers(&sandbox), [0]);
        assert!(sandbox.files("adxflow-data/journal").is_empty());
    }
}

#[test]
fn a_record_that_never_ends_holds_up_only_its_source_fails_the_health_probe_and_yields_to_a_stop() {
    let sandbox = Sandbox::new();
    let (slow, other) = (free_address(), free_address());
    let source = |name, address| format!("{{name: {name}, type: http, properties: {{listen: '{address}'}}}}");
    sandbox.write("c.yml", format!("sources: [{}, {}]", source("slow", &slow), source("other", &other)));
    let args = ["-c", "c.yml", "--out", "out", "--threads", "1"];
    let watched = Watched::start_with(&sandbox, &args, &[("ADXFLOW_HANG_AT", "parse:POISON")]);
    std::thread::scope(|scope| {
        // More than the parser's mailbox holds.
        let body = line(0, true) + "\n" + &(line(1, false) + "\n").repeat(12_000);
        let stuck = scope.spawn(|| crate::harness::try_post(&slow, "/", &[], &Vec::from(body)));
        eventually("the worker is stuck", || watched.get("/healthz", &[]).status == 503);
        assert_eq!(watched.status()["verdict"]["headline"], "A worker is stuck");
        assert_eq!(post(&other, "/", &[], line(2, false)).status, 200);
        watched.running.signal("TERM").says("went unacknowledged");
        assert!(!stuck.join().unwrap().is_ok_and(|reply| reply.status == 200));
    });
    assert_eq!(numbers(&sandbox.rows("events")), [2]);
}

#[test]
fn chunks_that_wait_behind_a_stuck_worker_do_not_hold_up_a_stop() {
    let (sandbox, address) = (Sandbox::new(), free_address());
    sandbox.write("c.yml", format!("sources: [{{name: s, type: tcp, properties: {{listen: '{address}'}}}}]"));
    let args = ["-c", "c.yml", "--listen", "0", "--out", "out", "--threads", "1"];
    let watched = Watched::start_with(&sandbox, &args, &[("ADXFLOW_HANG_AT", "parse:POISON")]);
    let mut sender = std::net::TcpStream::connect(address).unwrap();
    writeln!(sender, "{}", line(0, true)).unwrap();
    eventually("the worker is stuck", || watched.get("/healthz", &[]).status == 503);
    sender.set_write_timeout(Some(std::time::Duration::from_secs(1))).unwrap();
    let lines = (line(1, false) + "\n").repeat(100);
    while sender.write_all(lines.as_bytes()).is_ok() {}
    watched.running.signal("TERM").says("went unacknowledged");
}
