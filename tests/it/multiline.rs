//! Records of several lines, from each kind of source.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use crate::following::{RAW, await_lines, lines};
use crate::harness::{Sandbox, eventually, post};

const START: [&str; 2] = ["--multiline", r"^\d+ "];

fn trace(n: usize) -> String {
    format!("{n} ERROR failed\njava.io.IOException: no\n\tat a.B.c(B.java:{n})")
}

fn traces(numbers: std::ops::Range<usize>) -> (Vec<String>, String) {
    let events: Vec<_> = numbers.map(trace).collect();
    let text = events.join("\n") + "\n";
    (events, text)
}

#[test]
fn a_file_of_several_chunks_gives_each_event_once_as_it_grows() {
    let (sandbox, (events, text)) = (Sandbox::new(), traces(0..20_000));
    let run = || sandbox.run(&[&["run", "in.log"], &RAW[..], &START].concat()).exits(0);
    sandbox.write("in.log", traces(0..12_000).1);
    run();
    sandbox.write("in.log", text);
    run();
    assert!(lines(&sandbox) == events);
}

#[test]
fn preview_shows_whole_events_of_a_source_that_follows() {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", "<13>May  1 00:00:00 h a: one\n two\n{\"n\":\n1}\n");
    let source = json!({"name": "s", "type": "file", "multiline": {"start": "^[<{]"},
        "properties": {"paths": ["in.log"], "follow": true}});
    sandbox.write("c.yaml", json!({"sources": [source]}).to_string());
    let events = sandbox.run(&["preview", "-c", "c.yaml"]).exits(0).json_lines();
    assert_eq!((events.len(), &events[0]["message"], &events[1]["n"]), (2, &json!("one\n two"), &json!(1)));
}

#[test]
fn silence_ends_the_last_event_of_each_live_stream() {
    let (sandbox, (events, _)) = (Sandbox::new(), traces(0..8));
    let sources = json!([
        {"name": "pipe", "type": "stdin"},
        {"name": "files", "type": "file", "properties": {"paths": ["in.log"], "follow": true}},
        {"name": "lines", "type": "tcp", "properties": {"listen": "127.0.0.1:0"}},
    ]);
    sandbox.write("c.yaml", json!({"sources": sources}).to_string());
    sandbox.write("in.log", traces(0..2).1);
    let (mut running, address) = sandbox.collector(&[&["run", "-c", "c.yaml"], &RAW[..], &START].concat());
    running.feed(traces(2..4).1);
    assert_eq!(post(&address, "/", &[], traces(4..6).1).body, r#"{"accepted":2,"rejected":0}"#);
    let output = running.output();
    let tcp = output.split_once("tcp://").unwrap().1.split([' ', '\n', ',']).next().unwrap();
    let mut sender = TcpStream::connect(tcp).unwrap();
    sender.write_all(traces(6..8).1.as_bytes()).unwrap();
    await_lines(&sandbox, &events);
}

#[test]
fn a_dead_letter_is_replayed_whole_after_its_source_has_gone() {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", traces(0..2).1);
    sandbox.run(&[&["run", "in.log", "--out", "out", "--schema", "n:long"], &START[..]].concat()).exits(3);
    sandbox.run(&[&["queue", "replay"], &RAW[..4]].concat()).exits(0);
    assert_eq!(lines(&sandbox), traces(0..2).0);
}

#[test]
fn a_setting_that_cannot_work_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", "a\n");
    let preview = |more: &[&str]| sandbox.run(&[&["preview", "in.log"], more].concat()).exits(2);
    preview(&["--multiline", "(a"]).says("`multiline.start`");
    preview(&["--multiline", "^a", "--parser", "csv"]).says("remove `multiline`");
    sandbox.write(
        "c.yaml",
        "sources: [{name: s, type: syslog, multiline: {start: a}, properties: {listen: 0}}]",
    );
    sandbox.run(&["run", "-c", "c.yaml"]).exits(2).says("`multiline` is for");
}

#[test]
fn a_stop_keeps_the_half_record_that_standard_input_has_given() {
    let sandbox = Sandbox::new();
    let mut running =
        sandbox.start(&["run", "-", "--out", "out", "--schema", "n:long", "--max-open-time", "50ms"]);
    running.feed("{\"n\":1}\n{\"n\":");
    eventually("the whole record is delivered", || !sandbox.files("out").is_empty());
    running.signal("TERM");
    assert_eq!(sandbox.dead_letters()[0]["record"], "{\"n\":");
}
