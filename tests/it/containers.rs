//! The logs of container runtimes and of journald, and the choice of files.

use std::fs::{self, OpenOptions};
use std::io::Write;

use serde_json::{Value, json};

use crate::following::{RAW, await_lines, lines};
use crate::harness::{Sandbox, eventually};

const POD: &str = "pods/shop_web-7d9f_0a1b/nginx";
const TIME: &str = "2026-12-14T09:20:00.000001Z";
const MICROS: i64 = 1_797_240_000_000_001;

/// Writes a part of a line, which is its last if it ends with a line break.
type Runtime = fn(&str, &str) -> String;
const RUNTIMES: [Runtime; 2] = [cri, docker];

fn cri(stream: &str, text: &str) -> String {
    match text.strip_suffix('\n') {
        Some(line) => format!("{TIME} {stream} F {line}\n"),
        None => format!("{TIME} {stream} P {text}\n"),
    }
}

fn docker(stream: &str, text: &str) -> String {
    format!("{}\n", json!({"log": text, "stream": stream, "time": TIME}))
}

fn append(sandbox: &Sandbox, name: &str, text: &str) {
    fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    let mut file = OpenOptions::new().create(true).append(true).open(sandbox.path(name)).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

fn texts(lines: &[&str]) -> Vec<String> {
    lines.iter().map(|line| line.to_string()).collect()
}

fn columns(rows: Vec<Value>, names: &[&str]) -> Value {
    rows.iter().map(|row| Value::from_iter(names.iter().map(|name| row[name].clone()))).collect()
}

#[test]
fn the_apps_line_is_parsed_with_the_runtimes_time_and_stream_and_its_pod() {
    let names = ["n", "log", "stream", "_time", "namespace", "pod", "container"];
    let schema =
        "n:long,log:string,stream:string,_time:datetime,namespace:string,pod:string,container:string";
    let paths = [format!("{POD}/0.log"), "containers/web-7d9f_shop_nginx-0a1b.log".into()];
    for (entry, path) in RUNTIMES.into_iter().zip(paths) {
        let sandbox = Sandbox::new();
        let parts = [
            ("stdout", "{\"n\":1,\"te"),
            ("stderr", "n=2 "),
            ("stdout", "xt\":\"\\\"\"}\n"),
            ("stderr", "x=y\n"),
            ("stdout", "\n"),
            ("stdout", "  plain text\n"),
            ("stdout", "never ended"),
        ];
        sandbox.write(&path, parts.map(|(stream, text)| entry(stream, text)).concat());
        for _ in 0..2 {
            sandbox.run(&["run", &path, "--out", "out", "--schema", schema]).exits(0);
        }
        let row =
            |n: Value, log: &str, stream: &str| json!([n, log, stream, MICROS, "shop", "web-7d9f", "nginx"]);
        let expected = [
            row(json!(1), r#"{"n":1,"text":"\""}"#, "stdout"),
            row(json!(2), "n=2 x=y", "stderr"),
            row(json!(null), "  plain text", "stdout"),
            row(json!(null), "never ended", "stdout"),
        ];
        assert_eq!(columns(sandbox.rows("events"), &names), json!(expected));
    }
}

#[test]
fn dockers_format_is_found_only_in_files_and_by_its_own_keys() {
    let sandbox = Sandbox::new();
    let entry =
        json!({"log": "{\"n\":1}\n", "stream": "stdout", "attrs": {"app": "web"}, "time": TIME}).to_string();
    let preview = |text: &str, args: &[&str]| {
        sandbox.write("in.log", text);
        let mut running = sandbox.start(&[&["preview"], args].concat());
        if args.contains(&"-") {
            running.feed(text);
        }
        columns(running.finish().exits(0).json_lines(), &["n", "attrs"])
    };
    let (unwrapped, as_it_is) = (json!([[1, {"app": "web"}]]), json!([[null, {"app": "web"}]]));
    assert_eq!(preview(&entry, &["in.log"]), unwrapped);
    assert_eq!(preview(&entry, &["-", "--parser", "docker"]), unwrapped);
    assert_eq!(preview(&entry, &["-"]), as_it_is);
    assert_eq!(preview(&entry, &["in.log", "--parser", "json"]), as_it_is);
    assert_eq!(preview(&entry.replace(r#""stream""#, r#""host":"a","stream""#), &["in.log"]), as_it_is);
    let after_junk = format!("the end of a line\n{}", cri("stdout", "{\"n\":1}\n"));
    assert_eq!(preview(&after_junk, &["in.log", "--parser", "cri"]), json!([[null, null], [1, null]]));
    sandbox.write("c.yml", "sources: [{name: s, type: tcp, parser: cri, properties: {listen: 0}}]");
    sandbox.run(&["run", "-c", "c.yml"]).exits(2).says("are for `file`");
}

#[test]
fn lines_are_joined_across_chunks_and_only_within_the_limits() {
    for entry in RUNTIMES {
        let (sandbox, mut text, mut expected) = (Sandbox::new(), String::new(), Vec::new());
        for n in 0..300 {
            // A part that ends as a whole line of Docker's does.
            let part = format!("{}\\n", "x".repeat(900 + n));
            for end in ["", "", &format!(" {n}\n")] {
                text.extend(
                    ["stdout", "stderr"].map(|stream| entry(stream, &format!("{stream}{part}{end}"))),
                );
            }
            expected.extend(
                ["stdout", "stderr"].map(|stream| format!("{} {n}", format!("{stream}{part}").repeat(3))),
            );
        }
        text += &(entry("stdout", "long ago") + &entry("stdout", "now\n").replace(":00.", ":16."));
        expected.extend(texts(&["long ago", "now"]));
        sandbox.write("in.log", text);
        sandbox.run(&[&["run", "in.log"], &RAW[..]].concat()).exits(0);
        await_lines(&sandbox, &expected);
    }
    let sandbox = Sandbox::new();
    sandbox.write("in.log", cri("stdout", &"x".repeat(1 << 16)).repeat(300));
    let events = sandbox.run(&["preview", "in.log"]).exits(0).json_lines();
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| event["_raw"].as_str().unwrap().len() >> 16)),
        [127, 127, 46]
    );
}

#[test]
fn a_split_line_is_joined_across_restarts_and_rotations() {
    for (entry, is_stopped) in [(cri as Runtime, false), (cri, true), (docker, true)] {
        let (sandbox, live) = (Sandbox::new(), format!("{POD}/0.log"));
        let follow = || sandbox.start(&[&["run", "--follow", "pods/*/*/*.log"], &RAW[..]].concat());
        let say = |parts: &[(&str, &str)]| {
            append(
                &sandbox,
                &live,
                &String::from_iter(parts.iter().map(|(stream, text)| entry(stream, text))),
            );
        };
        say(&[("stdout", "one\n"), ("stdout", "t"), ("stderr", "three\n")]);
        let running = follow();
        await_lines(&sandbox, &texts(&["one"]));
        running.signal("TERM").exits(0);
        say(&[("stdout", "wo\n"), ("stdout", "f"), ("stderr", "fi")]);
        let mut running = Some(follow());
        await_lines(&sandbox, &texts(&["one", "two", "three"]));
        running.take_if(|_| is_stopped);
        fs::rename(sandbox.path(&live), sandbox.path(&format!("{live}.20261214-092000"))).unwrap();
        say(&[
            ("stdout", "ou"),
            ("stderr", "ve\n"),
            ("stdout", "r\n"),
            ("stdout", "six\n"),
            ("stdout", "se"),
        ]);
        let running = running.unwrap_or_else(follow);
        let mut expected = texts(&["one", "two", "three", "four", "five", "six"]);
        await_lines(&sandbox, &expected);
        running.signal("KILL");
        say(&[("stdout", "ven\n")]);
        expected.push("seven".into());
        let running = follow();
        await_lines(&sandbox, &expected);
        running.signal("TERM").exits(0);
        await_lines(&sandbox, &expected);
    }
}

#[test]
fn a_kill_between_two_slices_of_a_piece_that_spans_a_rotation_repeats_nothing() {
    for entry in RUNTIMES {
        let (sandbox, live) = (Sandbox::new(), format!("{POD}/0.log"));
        let args = [&["run", "--follow", "pods/*/*/*.log"], &RAW[..]].concat();
        append(&sandbox, &live, &(entry("stdout", "first\n") + &entry("stdout", "sp")));
        let running = sandbox
            .start_with(&args, &[("ADXFLOW_PANIC_AT", "parse:n10."), ("ADXFLOW_HANG_AT", "parse:n90.")]);
        await_lines(&sandbox, &texts(&["first"]));
        let mut expected = Vec::from_iter((0..100).map(|n| format!("n{n}.")));
        let rest = String::from_iter(expected.iter().map(|line| entry("stderr", &format!("{line}\n"))));
        sandbox.write("next", entry("stdout", "lit\n") + &rest);
        fs::rename(sandbox.path(&live), sandbox.path(&format!("{live}.20261214-092000"))).unwrap();
        fs::rename(sandbox.path("next"), sandbox.path(&live)).unwrap();
        // The panic makes the piece go in slices, and the last of them never ends.
        eventually("some slices are made", || lines(&sandbox).len() > 20);
        running.signal("KILL");
        expected.splice(10..=10, texts(&["first", "split"]));
        let running = sandbox.start(&args);
        await_lines(&sandbox, &expected);
        running.signal("TERM").exits(0);
        await_lines(&sandbox, &expected);
    }
}

#[test]
fn a_line_that_never_ends_is_sent_after_a_silence() {
    let (followed, piped) = (Sandbox::new(), Sandbox::new());
    let text = cri("stdout", "a prompt: ") + &cri("stderr", "behind it\n");
    followed.write("a.log", &text);
    let _follower = followed.start(&[&["run", "--follow", "a.log"], &RAW[..]].concat());
    let mut reader = piped.start(&[&["run", "-"], &RAW[..]].concat());
    reader.feed(text);
    for sandbox in [&followed, &piped] {
        await_lines(sandbox, &texts(&["a prompt: ", "behind it"]));
    }
}

#[test]
fn multiline_joins_the_apps_lines_by_stream() {
    for entry in RUNTIMES {
        let sandbox = Sandbox::new();
        let parts = [
            ("stderr", "Exception\n"),
            ("stdout", "request\n"),
            ("stderr", "\tat a"),
            ("stderr", ".B\n"),
            ("stderr", "\n"),
            ("stderr", "\tat c.D\n"),
            ("stderr", "\n"),
            ("stderr", "next\n"),
        ];
        sandbox.write("in.log", parts.map(|(stream, text)| entry(stream, text)).concat());
        sandbox.run(&[&["run", "in.log", "--multiline", r"^\S"], &RAW[..]].concat()).exits(0);
        await_lines(&sandbox, &texts(&["Exception\n\tat a.B\n\n\tat c.D", "request", "next"]));
    }
}

#[test]
fn a_mask_sees_the_joined_line_and_its_dead_letter_replays() {
    for entry in RUNTIMES {
        let sandbox = Sandbox::new();
        let parts = ["{\"n\":1,\"key\":\"sec", "ret-1\"}\n", "a broken \"sec", "ret-2\n"];
        sandbox.write(&format!("{POD}/0.log"), parts.map(|text| entry("stderr", text)).concat());
        let configure = |columns: &str| {
            let config = json!({
                "sources": [{"name": "s", "type": "file", "pipelines": ["p"], "properties": {"paths": ["pods"]}}],
                "pipelines": [{"name": "p", "functions": [{"mask": {"rules": [{"regex": r"secret-\d", "replace": "'X'"}]}}]}],
                "targets": [{"name": "t", "properties": {"out": "out", "schema": columns}}],
            });
            sandbox.write("c.yml", config.to_string());
        };
        configure("other:long");
        sandbox.run(&["run", "-c", "c.yml"]).exits(3);
        assert_eq!(
            columns(sandbox.dead_letters(), &["record"]),
            json!([[r#"{"n":1,"key":"X"}"#], ["a broken \"X"]])
        );
        configure("key:string,_raw:string,stream:string,pod:string,_time:datetime");
        sandbox.run(&["queue", "replay", "-c", "c.yml"]).exits(0);
        let expected = json!([
            ["X", r#"{"n":1,"key":"X"}"#, "stderr", "web-7d9f", MICROS],
            [null, "a broken \"X", "stderr", "web-7d9f", MICROS],
        ]);
        assert_eq!(columns(sandbox.rows("events"), &["key", "_raw", "stream", "pod", "_time"]), expected);
    }
}

#[test]
fn journalds_arrays_of_bytes_become_text() {
    let sandbox = Sandbox::new();
    let entries = [
        json!({"MESSAGE": "{\"A\":[1,2]}", "__REALTIME_TIMESTAMP": "1797240000000001", "TAG": ["a", "b"]}),
        json!({"MESSAGE": b"\x1b[31m\"h\xc3\xa9\"\n", "__REALTIME_TIMESTAMP": "1797240000000002", "TAG": [1]}),
        json!({"MESSAGE": [104, 105]}),
    ];
    sandbox.write("in.json", entries.map(|entry| format!("{entry}\n")).concat());
    let events = sandbox.run(&["preview", "in.json"]).exits(0).json_lines();
    let expected = json!([["{\"A\":[1,2]}", ["a", "b"]], ["\x1b[31m\"hé\"\n", "\x01"], [[104, 105], null]]);
    assert_eq!(events[1]["_time"], 1_797_240_000.000_002);
    assert_eq!(columns(events, &["MESSAGE", "TAG"]), expected);
}

/// Runs until `expected` has come.
fn collect(sandbox: &Sandbox, mut properties: Value, follow: bool, expected: &[&str]) {
    properties["follow"] = follow.into();
    let source = json!({"name": "s", "type": "file", "properties": properties});
    sandbox.write("c.yml", json!({"sources": [source]}).to_string());
    let running = sandbox.start(&[&["run", "-c", "c.yml"], &RAW[..]].concat());
    if follow {
        let folder = adxflow::queue::Folder::to_read(&sandbox.path("adxflow-data"));
        eventually("it has started", || {
            adxflow::queue::State::read(&folder).is_ok_and(|state| !state.files.is_empty())
        });
        eventually("the lines have come", || lines(sandbox).len() >= expected.len());
        running.signal("TERM").exits(0);
    } else {
        running.finish().exits(0);
    }
    await_lines(sandbox, &texts(expected));
}

#[test]
fn excluded_files_are_left_out() {
    for follow in [false, true] {
        let sandbox = Sandbox::new();
        for name in ["a.log", "a.tmp", "old/b.log", "x/system_1/c.log", "x/d.log"] {
            sandbox.write(&format!("logs/{name}"), format!("{name}\n"));
        }
        let properties = json!({"paths": ["logs"], "exclude": ["*.tmp", "logs/old", "**/system_*/**"]});
        collect(&sandbox, properties, follow, &["a.log", "x/d.log"]);
    }
}

#[test]
fn start_from_end_skips_only_what_was_there_at_the_first_start() {
    for follow in [false, true] {
        let (sandbox, properties) = (Sandbox::new(), json!({"paths": ["logs"], "start_from": "end"}));
        append(&sandbox, "logs/a.log", &(cri("stdout", "old\n") + &cri("stdout", "half ")));
        append(&sandbox, "logs/b.log", "old\nolder\n");
        collect(&sandbox, properties.clone(), follow, if follow { &[] } else { &["half "] });
        append(&sandbox, "logs/a.log", &cri("stdout", "written\n"));
        append(&sandbox, "logs/b.log", "added\n");
        append(&sandbox, "logs/c.log", "made while it was stopped\n");
        // A plain run sends what there is of a line, and reads it again once it is whole.
        let halves: &[&str] = if follow { &["half written"] } else { &["half ", "half written"] };
        collect(&sandbox, properties, follow, &[halves, &["added", "made while it was stopped"]].concat());
    }
}

#[test]
fn start_from_end_skips_nothing_under_an_old_path_when_another_is_added() {
    for follow in [false, true] {
        let sandbox = Sandbox::new();
        append(&sandbox, "a/1.log", "old\n");
        collect(&sandbox, json!({"paths": ["a/*.log"], "start_from": "end"}), follow, &[]);
        append(&sandbox, "a/2.log", "made while it was stopped\n");
        append(&sandbox, "b/1.log", "old\n");
        let properties = json!({"paths": ["a/*.log", "b/*.log"], "start_from": "end"});
        collect(&sandbox, properties, follow, &["made while it was stopped"]);
    }
}

#[test]
fn an_export_with_dockers_keys_keeps_its_records_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", docker("stdout", "one") + &docker("stdout", "two"));
    let events = sandbox.run(&["preview", "in.json"]).exits(0).json_lines();
    assert_eq!(columns(events, &["log"]), json!([["one"], ["two"]]));
}

#[test]
fn journalds_bytes_are_found_below_a_note_and_among_a_fields_values() {
    let (sandbox, entry) =
        (Sandbox::new(), json!({"MESSAGE": ["[1]", [104, 105]], "__REALTIME_TIMESTAMP": "1"}));
    sandbox.write("in.json", format!("\n{entry}\n"));
    assert_eq!(
        sandbox.run(&["preview", "in.json"]).exits(0).json_lines()[0]["MESSAGE"],
        json!(["[1]", "hi"])
    );
}
