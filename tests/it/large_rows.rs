//! Rows that are far larger than their text.

use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value, json};

use crate::admin::Watched;
use crate::harness::{Running, Sandbox, eventually, free_address, gzip, numbers, post};

const SMALL: [&str; 6] = ["--out", "out", "--memory", "32MB", "--threads", "1"];
const UNROLL: &str = "pipelines: [{name: p, functions: [{unroll: {field: items}}]}]";

/// A debug build takes much memory for itself, so only its growth is held to `--memory` and a margin.
#[track_caller]
fn stays_small(running: &Running, work: impl FnOnce()) {
    let before = running.peak_memory();
    work();
    assert!(running.peak_memory() - before < 110_000_000, "{before} and then {}", running.peak_memory());
}

/// Each row takes 20 KB, since the overflow column repeats the long name.
fn long_name(rows: std::ops::Range<u64>) -> String {
    format!("#Fields: n {}\n", "h".repeat(20_000)) + &rows.map(|n| format!("{n} 2\n")).collect::<String>()
}

/// The values of one column, without the memory that all of them would take.
fn column(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let mut values = Vec::new();
    for path in sandbox.files("out/events") {
        let file = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
        let root = file.metadata().file_metadata().schema();
        let fields = root.get_fields().iter().filter(|field| field.name() == name).cloned().collect();
        let only = parquet::schema::types::Type::group_type_builder(root.name()).with_fields(fields).build();
        for row in file.get_row_iter(Some(only.unwrap())).unwrap() {
            values.push(serde_json::from_str(&row.unwrap().into_columns()[0].1.to_string()).unwrap());
        }
    }
    values
}

#[test]
fn a_long_name_that_every_row_repeats_takes_no_more_memory_than_is_set() {
    let sandbox = Sandbox::new();
    let (running, address) = sandbox.collector(&[&["run"], &SMALL[..]].concat());
    stays_small(&running, || {
        let reply = post(&address, "/", &["Content-Encoding: gzip"], gzip(long_name(0..8000)));
        assert_eq!((reply.status, &reply.body[..]), (200, r#"{"accepted":8000,"rejected":0}"#));
    });
    running.signal("TERM").exits(0);
    assert!(column(&sandbox, "n").into_iter().eq((0..8000).map(Value::from)));
}

#[test]
fn sparse_rows_and_a_last_one_that_fills_every_column_take_no_more_memory_than_is_set() {
    let sandbox = Sandbox::new();
    sandbox.write("schema", (0..1000).map(|column| format!("c{column}:long")).collect::<Vec<_>>().join(","));
    let (running, address) = sandbox.collector(&[&["run", "--schema", "schema"], &SMALL[..]].concat());
    let sparse: String = (0..20_000).map(|n| format!("{{\"c{}\":{n}}}\n", n % 1000)).collect();
    let full: serde_json::Map<_, _> = (0..1000).map(|column| (format!("c{column}"), json!(-1))).collect();
    stays_small(&running, || {
        assert_eq!(post(&address, "/", &[], sparse).status, 200);
        assert_eq!(
            post(&address, "/", &[], "{\"c0\":0}\n".repeat(30_000) + &json!(full).to_string()).status,
            200
        );
    });
    running.signal("TERM").exits(0);
    let expected = (0..50_000).map(|n| json!((n < 20_000 && n % 1000 == 7).then_some(n))).chain([json!(-1)]);
    assert!(column(&sandbox, "c7").into_iter().eq(expected));
}

#[test]
fn a_record_whose_rows_pass_the_limit_is_a_dead_letter_that_more_memory_rescues() {
    let sandbox = Sandbox::new();
    let record =
        |n: u64, pad: usize, items: usize| json!({"n": n, "pad": "p".repeat(pad), "items": vec![1; items]});
    let lines = [
        record(0, 1, 2),
        record(1, 500_000, 5000),
        record(2, 100_000, 120),
        record(3, 100_000, 250),
        record(4, 1, 1),
    ];
    let source = "sources: [{name: s, type: file, pipelines: [p], properties: {paths: [in.log]}}]";
    sandbox.write("c.yml", format!("{UNROLL}\n{source}"));
    sandbox.write("in.log", lines.map(|line| format!("{line}\n")).concat());
    let run = ["run", "-c", "c.yml", "--schema", "n:long,pad:string,items:long"];
    sandbox.run(&[&run[..], &SMALL].concat()).says("line 2: the record's rows would take more than 16 MB");
    let rows = sandbox.rows("events");
    assert_eq!(numbers(&rows), [&[0, 0][..], &[2; 120], &[4]].concat());
    assert!(rows[2..122].iter().all(|row| row["pad"].as_str().unwrap().len() == 100_000));
    let letters = sandbox.dead_letters();
    let records: Vec<Value> =
        letters.iter().map(|own| own["record"].as_str().unwrap().parse().unwrap()).collect();
    assert!(records == [record(1, 500_000, 5000), record(3, 100_000, 250)]);

    sandbox.run(&[
        "queue",
        "replay",
        "-c",
        "c.yml",
        "--out",
        "out",
        "--schema",
        "n:long,pad:string,items:long",
    ]);
    assert_eq!((column(&sandbox, "n").len(), sandbox.dead_letters().len()), (123 + 250, 1));
}

#[test]
fn such_a_record_does_not_wait_for_a_schema_to_fail_at_every_start() {
    let sandbox = Sandbox::new();
    sandbox.write("c.yml", UNROLL);
    let endpoint = format!("http://{}", free_address());
    let target = ["--endpoint", &endpoint, "--database", "logs", "--table", "t", "--grace-period", "0"];
    let (running, address) =
        sandbox.collector(&[&["run", "-c", "c.yml", "--pipeline", "p"], &target[..]].concat());
    let reply =
        post(&address, "/", &[], json!({"pad": "p".repeat(100_000), "items": vec![1; 5000]}).to_string());
    assert_eq!(reply.body, r#"{"accepted":0,"rejected":1}"#);
    running.signal("TERM").exits(0);
}

#[test]
fn sampling_counts_each_event_once_although_its_slice_is_made_again() {
    let sandbox = Sandbox::new();
    sandbox.write("c.yml", "pipelines: [{name: p, functions: [{sampling: {rate: 7}}]}]");
    sandbox.write("in.log", long_name(0..14_000));
    sandbox.run(&[&["run", "-c", "c.yml", "--pipeline", "p", "in.log"], &SMALL[..]].concat()).exits(0);
    assert!(column(&sandbox, "n").into_iter().eq((0..14_000).step_by(7).map(Value::from)));
}

#[test]
fn a_kill_between_two_slices_of_a_file_repeats_no_row() {
    for follows in [true, false] {
        let sandbox = Sandbox::new();
        // A second header takes over in the first slice, and must still count after the kill.
        sandbox.write(
            "in.log",
            "#Fields: x y\n".to_owned() + &long_name(0..3000).replace("\n2000 ", "\n2000 HANG"),
        );
        let input: &[&str] = if follows { &["--follow", "in.log"] } else { &["in.log"] };
        let args =
            [&["--listen", "127.0.0.1:0", "--schema", "n:long,AdditionalFields:dynamic"], input, &SMALL]
                .concat();
        let first = Watched::start_with(&sandbox, &args, &[("ADXFLOW_HANG_AT", "parse:HANG")]);
        let queued = |run: &Watched| run.scrape().sum("rows_queued_total", "");
        eventually("some slices are made", || queued(&first) > 1700.0);
        // Its answer comes after the fsync of those slices.
        assert_eq!(post(&first.running.address(), "/", &[], "{\"n\":-1}").status, 200);
        first.running.signal("KILL");

        let second = Watched::start(&sandbox, &args);
        eventually("the rest is read", || queued(&second) >= 1000.0);
        second.running.signal("TERM").exits(0);
        let found = column(&sandbox, "n").into_iter().filter(|n| *n != -1);
        assert!(found.eq((0..3000).map(Value::from)), "follows: {follows}");
    }
}
