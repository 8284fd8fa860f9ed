//! A load that is run again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use serde_json::json;

use super::{Loader, report};
use crate::gateway::{Request, reply};
use crate::harness::{eventually, without_status_tables};

fn is_status_read(request: &Request) -> bool {
    request.method == "GET" && request.target.starts_with("/status")
}

#[test]
fn only_new_changed_and_failed_files_go_again() {
    let loader = Loader::with_files(3);
    loader.sandbox.write("in/bad.csv", "7,\"open\n");
    loader.load(&[]).exits(1);
    loader.sandbox.write("in/bad.csv", "7,closed\n");
    loader.sandbox.write("in/0.csv", "10,longer\n");
    let absolute = format!("-source:{}", loader.sandbox.path("in/../in").display());
    loader
        .load(&[&absolute])
        .exits(0)
        .says("Loaded 2 files")
        .says("2 files skipped: loaded by an earlier run");
    loader.load(&["-source:in/1.csv"]).exits(0).says("1 file skipped");
    assert_eq!(loader.numbers(), [0, 1, 2, 7, 10]);
}

#[test]
fn a_new_embedded_cluster_has_a_new_record() {
    let loader = Loader::with_files(1);
    loader.load(&[]).exits(0);
    std::fs::remove_dir_all(loader.sandbox.path("adxflow-data")).unwrap();
    loader.sandbox.query(".create table T (n:long, text:string)");
    loader.load(&[]).exits(0).says("Loaded 1 file,");
}

#[test]
fn after_not_waiting_a_later_run_resends_just_what_failed() {
    let loader = Loader::with_files(2);
    loader.load(&["-table:Late", "-dontWait:true"]).exits(0).says("Queued 2 files");
    loader.sandbox.query(".create table Late (n:long, text:string)");
    loader.load(&["-table:Late", "-ingestTimeout:0"]).exits(0).says("Queued 2 files");
    loader.load(&["-table:Late"]).exits(0).says("2 files skipped");
    assert_eq!(loader.sandbox.query("Late").len(), 2);
}

#[test]
fn what_is_in_flight_times_out_as_unconfirmed_and_is_not_sent_again() {
    let (loader, is_slow) = (Loader::with_files(2), Arc::new(AtomicBool::new(true)));
    let hides = is_slow.clone();
    let front = loader.front(move |request, _| {
        (is_status_read(request) && hides.load(Ordering::Relaxed))
            .then(|| reply(200, json!({"Status": "Pending"})))
    });
    let waiting = loader.start(&front.url, &["-v"], &[]);
    eventually("both are sent", || waiting.output().matches(": sent").count() == 2);
    loader.load_into(&front.url, &[]).exits(1).says("another load of these files");
    loader.sandbox.write("other/9.csv", "9,x\n");
    loader.load_into(&front.url, &["-source:other", "-dontWait"]).exits(0);
    waiting.signal("KILL");

    loader.load_into(&front.url, &["-dontWait"]).exits(0).says("2 files skipped: in flight");
    loader.load_into(&front.url, &["-ingestTimeout:1s"]).exits(1).says("2 files unconfirmed").says("1.csv");
    is_slow.store(false, Ordering::Relaxed);
    loader.load_into(&front.url, &[]).exits(0).says("2 files skipped: loaded");
    assert_eq!(loader.numbers(), [0, 1, 9]);
    for file in loader.sandbox.files("state") {
        assert!(!without_status_tables(&std::fs::read_to_string(file).unwrap()).contains("sig="));
    }
}

#[test]
fn an_interrupted_load_goes_on_where_it_stopped_even_one_that_resends_all() {
    let loader = Loader::with_files(20);
    let front = loader.front(|_, _| None);
    loader.load_into(&front.url, &[]).exits(0);
    let slow = loader.start(&front.url, &["--resend-all", "-rateCount:2"], &[]);
    eventually("one is sent again", || front.messages().len() > 20);
    slow.signal("INT").exits(1).says("not sent; run again");
    loader.load_into(&front.url, &[]).exits(0);
    assert_eq!(loader.numbers(), (0..40).map(|n| n / 2).collect::<Vec<_>>());
}

#[test]
fn a_lost_reply_is_no_reason_to_resend_but_a_lost_message_is() {
    let (loader, posts) = (Loader::with_files(3), AtomicU32::new(0));
    let front = loader.front(move |request, cluster| {
        match request.target.starts_with("/ingest/").then(|| posts.fetch_add(1, Ordering::Relaxed))? {
            0 => Some(Vec::new()),
            1 => Some(request.relay(cluster)[..0].to_vec()),
            2 => Some(reply(503, "")),
            _ => None,
        }
    });
    let report = report(&loader.load_into(&front.url, &["--output:json"]).exits(0));
    assert_eq!([&report["succeeded"], &report["possible_duplicates"]], [3, 1]);
    assert_eq!(loader.numbers(), [0, 1, 2]);
}

#[test]
fn a_passing_failure_is_tried_three_times_and_a_partial_one_never_again() {
    let loader = Loader::with_files(1);
    for (row, posts) in [
        (json!({"Status": "Failed", "ErrorCode": "Timeout", "FailureStatus": "Transient"}), 6),
        (json!({"Status": "PartiallySucceeded"}), 1),
    ] {
        let front = loader.front(move |request, _| is_status_read(request).then(|| reply(200, &row)));
        for _ in 0..2 {
            loader.load_into(&front.url, &[]).exits(1).says("1 file failed");
        }
        assert_eq!(front.messages().len(), posts);
    }
}

#[test]
fn resending_for_want_of_a_verdict_does_not_put_off_the_timeout_for_ever() {
    let loader = Loader::with_files(1);
    let front = loader.front(|request, _| request.target.starts_with("/ingest/").then(Vec::new));
    let finished = loader.load_into(&front.url, &["--resend-after=10ms", "-ingestTimeout:3s"]);
    finished.exits(1).says("1 file unconfirmed").says("may repeat");
    assert_eq!(front.messages().len(), 3);
}

#[test]
fn a_file_whose_line_in_the_record_is_damaged_is_unconfirmed() {
    for damage in [r#""mark":"lost""#, r#""mark"!"#] {
        let loader = Loader::with_files(1);
        loader.load(&[]).exits(0);
        let record =
            loader.sandbox.files("state").into_iter().find(|path| path.extension().unwrap() == "jsonl");
        let text = std::fs::read_to_string(record.as_ref().unwrap()).unwrap();
        std::fs::write(record.unwrap(), text.replace(r#""mark":"#, &format!(r#"{damage},"was":"#))).unwrap();
        loader.sandbox.write("in/1.csv", "1,row\n");
        loader.load(&[]).exits(1).says("1 file unconfirmed").says("is damaged");
        assert_eq!(loader.numbers(), [0, 1]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_are_loaded_once_each() {
    use std::os::unix::ffi::OsStrExt;
    let loader = Loader::with_files(1);
    for (n, name) in [(1, b"caf\xe8.csv"), (2, b"caf\xe9.csv")] {
        let path = loader.sandbox.path("in").join(std::ffi::OsStr::from_bytes(name));
        std::fs::write(&path, format!("{n},row\n")).unwrap();
        std::fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    std::os::unix::fs::symlink(".", loader.sandbox.path("in/loop")).unwrap();
    loader.load(&[]).exits(0).says("Loaded 3 files");
    loader.load(&[]).exits(0).says("3 files skipped");
    assert_eq!(loader.numbers(), [0, 1, 2]);
}
