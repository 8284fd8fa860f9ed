//! The column of an inferred table that holds each event's time, and the one that holds the text of a line.

use std::net::UdpSocket;

use serde_json::json;

use super::{column, fixture, on_the_14th, preview, rows, through, with_input};
use crate::harness::{Sandbox, numbered, post};
use crate::listeners::listen_with;

#[test]
fn a_table_with_no_datetime_field_gets_a_timestamp() {
    let others =
        ["date=2026-12-14 time=09:00:00 devname=fg".into(), "#fields\tts\tuid\n1797238800.5\tC1\n".into()];
    for log in ["no-time-column-cef.log", "no-time-column-iis.log"].map(fixture).into_iter().chain(others) {
        assert_eq!(column(&rows(&preview(&log, &[])), "Timestamp"), on_the_14th("09:00:00"), "{log}");
    }
}

#[test]
fn the_first_events_time_column_is_filled_by_every_row_also_after_a_restart() {
    let sandbox = with_input("{\"time\":\"2026-12-14T09:00:01Z\",\"n\":1}");
    sandbox.run(&["run", "in.log"]).exits(0);
    let later = "{\"@timestamp\":\"2026-12-14T09:00:02Z\",\"n\":2}\n{\"date\":1797238803,\"n\":3}
<13>1 2026-12-14T09:00:04Z h a - - - {\"n\":4}\n{\"time\":0.042,\"ts\":1797238805,\"n\":5}";
    sandbox.write("later.log", later);
    sandbox.run(&["run", "later.log"]).exits(0);
    let mut stored = sandbox.query("events");
    stored.sort_by_key(|row| row["n"].as_u64());
    assert_eq!(column(&stored, "time"), on_the_14th("09:00:01 09:00:02 09:00:03 09:00:04 09:00:05"));
    assert_eq!(stored[4]["AdditionalFields"], json!({"time": 0.042}));
    assert!(stored[0].get("Timestamp").is_none());
}

#[test]
fn later_chunks_add_no_second_time_column() {
    let sandbox = with_input(&format!("{{\"ts\":\"2026-12-14T09:00:00Z\"}}\n{}", numbered(0..40_000)));
    sandbox.run(&["run", "in.log", "--threads", "4"]).exits(0);
    let columns = sandbox.query("events | getschema");
    assert_eq!(Vec::from_iter(columns.iter().map(|column| &column["ColumnName"])), ["ts", "n", "text"]);
}

#[test]
fn a_time_that_a_pipeline_sets_fills_the_time_column() {
    let lines = "{\"ts\":\"2026-12-14T09:00:00Z\"}\n{\"ts\":\"2026-12-14T09:00:00Z\",\"late\":60}";
    let rows = through("{filter: late, eval: {add: {_time: '_time + late'}}}", lines, &[]);
    assert_eq!(column(&rows, "ts"), on_the_14th("09:00:00 09:01:00"));
    assert_eq!(rows[1]["AdditionalFields"], json!({"ts": "2026-12-14T09:00:00Z"}));
}

#[test]
fn a_pipeline_that_leaves_only_the_record_and_its_time_gives_both() {
    let line = "{\"time\":\"2026-12-14T09:00:00Z\",\"a\":1}";
    let rows = through("{eval: {keep: [_raw, _time], remove: ['*']}}", line, &[]);
    assert_eq!(rows, [json!({"Timestamp": "2026-12-14T09:00:00.0000000Z", "Message": line})]);
}

#[test]
fn a_date_with_slashes_is_inferred_only_if_the_year_comes_first() {
    for log in [
        "at,due,n\n2026/03/01 10:00:00,14/03/2026 10:00:00,1\n",
        r#"{"at":"2026/03/01 10:00:00","due":"14/03/2026"}"#,
    ] {
        with_input(log).run(&["schema", "in.log"]).exits(0).says("['at']:datetime, ['due']:string");
    }
}

#[test]
fn an_applications_log_gives_a_time_a_level_and_one_text_column() {
    for (name, times, levels) in [
        ("app-log-leading-time.log", "14T10:00:00 14T10:00:01 14T10:00:02", "ERROR INFO INFO"),
        (
            "java.log",
            "30T10:00:00 30T10:00:01 30T10:00:02 30T09:00:03 30T10:00:04 30T10:00:05 30T10:00:06",
            "INFO ERROR WARN INFO INFO ERROR WARN",
        ),
    ] {
        let log = fixture(name);
        let rows = rows(&preview(&log, &["--multiline", r"^\d{4}-"]));
        let texts = |name| Vec::from_iter(rows.iter().map(|row| row[name].as_str().unwrap()));
        assert_eq!(column(&rows, "Timestamp").join(" ").replace("2026-12-", ""), times);
        assert_eq!(texts("level").join(" "), levels);
        assert_eq!(texts("Message").join("\n"), log.trim_end());
        assert!(rows.iter().all(|row| row.as_object().unwrap().len() == 3), "{rows:?}");
    }
}

#[test]
fn pairs_in_prose_fill_columns_but_make_none() {
    let lines = ["done order=18 user=ann", "<a href=\"/x\" class=\"y\">", "plain"];
    let inferred =
        rows(&preview(&format!("{{\"order\":1}}\n{}\n{{\"message\":\"m\"}}", lines.join("\n")), &[]));
    let names: Vec<_> = inferred[0].as_object().unwrap().keys().map(String::as_str).collect();
    assert!(!["user", "href", "class"].iter().any(|name| names.contains(name)), "{names:?}");
    assert_eq!(Vec::from_iter(inferred[1..4].iter().map(|row| &row["Message"])), lines);
    assert_eq!(inferred[1]["order"], 18);

    let data = rows(&preview("2026-12-14T09:00:00+00:00 heroku[router]: at=info status=200", &[]));
    assert_eq!((&data[0]["status"], column(&data, "Timestamp")), (&json!(200), on_the_14th("09:00:00")));
}

#[test]
fn a_table_that_the_last_release_inferred_keeps_its_columns_and_gains_a_time() {
    let (sandbox, line) =
        (Sandbox::with_data_folder("inferred-1"), "2026-12-14 09:00:00 INFO done order=19 user=bo ms=5 n=1");
    sandbox.write("in.log", line);
    sandbox.run(&["run", "in.log"]).exits(0);
    let mut stored = sandbox.query("events");
    assert_eq!(column(&stored, "Timestamp"), on_the_14th("09:00:00"));
    stored[0].as_object_mut().unwrap().remove("Timestamp");
    assert_eq!(stored, [json!({"order": 19, "user": "bo", "ms": 5, "message": line, "level": "INFO"})]);
}

#[test]
fn a_field_still_fills_the_datetime_column_that_the_last_release_gave_it() {
    let sandbox = Sandbox::with_data_folder("inferred-1");
    sandbox.edit_manifest("message:string", "message:string,timestamp:datetime");
    let relayed = "<13>2026-12-14T09:00:09Z relay app: time=2026-12-14T09:00:02Z order=2";
    for (name, text) in [("1.log", "<13>2026-12-14T09:00:01Z h app: order=1 ms=1"), ("2.log", relayed)] {
        sandbox.write(name, text);
        sandbox.run(&["run", name]).exits(0);
    }
    let mut stored = sandbox.query("events");
    stored.sort_by_key(|row| row["order"].as_u64());
    assert_eq!(column(&stored, "timestamp"), on_the_14th("09:00:01 09:00:09"));
}

#[test]
fn an_event_has_its_time_in_one_column_by_whichever_protocol_it_comes() {
    let mut sent = [
        ("splunk_hec", "/services/collector", r#"{"time":1797238800.0,"event":{"log":"up"}}"#),
        (
            "elasticsearch",
            "/_bulk",
            "{\"create\":{}}\n{\"@timestamp\":\"2026-12-14T09:00:00.000Z\",\"log\":\"up\"}\n",
        ),
        ("http", "/", r#"[{"date":1797238800.0,"log":"up"}]"#),
        ("syslog", "", "<14>1 2026-12-14T09:00:00.000000Z h app - - - \u{feff}up"),
    ];
    // Each of them is the table's first in turn.
    for _ in 0..sent.len() {
        let sandbox = Sandbox::new();
        for (kind, path, body) in sent {
            let (running, address) = listen_with(&sandbox, kind, "", &["run", "--endpoint", "local"]);
            match path {
                "" => _ = UdpSocket::bind("127.0.0.1:0").unwrap().send_to(body.as_bytes(), address).unwrap(),
                path => assert_eq!(post(&address, path, &[], body).status, 200),
            }
            running.signal("TERM").exits(0);
        }
        let (stored, time) = (sandbox.query("events"), json!("2026-12-14T09:00:00.0000000Z"));
        let mut names = stored[0].as_object().unwrap().keys();
        assert_eq!(stored.len(), sent.len());
        assert!(names.any(|name| stored.iter().all(|row| row[name] == time)), "{stored:?}");
        sent.rotate_left(1);
    }
}

#[test]
fn a_repeated_pair_in_prose_makes_no_column() {
    let shown = preview(&format!("<p class=a id=1> <b class=c id=2> {}", "a=1 ".repeat(20_000)), &[]);
    assert_eq!(Vec::from_iter(rows(&shown)[0].as_object().unwrap().keys()), ["Timestamp", "Message"]);
}

#[test]
fn lines_that_the_last_release_took_for_text_still_fill_its_message_column() {
    let flow = "2 123456789012 eni-1 10.0.0.1 10.0.0.2 1 2 6 1 1 1797242400 1797242460 ACCEPT OK";
    let sandbox = Sandbox::with_data_folder("inferred-text-1");
    for (name, line) in [("a.log", flow), ("b.log", "<alert id='1'/>"), ("c.log", r#"{"id":2}"#)] {
        sandbox.write(name, line);
        sandbox.run(&["run", name]).exits(0);
    }
    let messages = sandbox.query("events").into_iter().map(|row| row["Message"].clone());
    assert_eq!(Vec::from_iter(messages), ["some words", flow, "<alert id='1'/>", ""]);
}
