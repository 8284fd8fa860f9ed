//! Each event's own time, from logs as devices and applications write them.

mod columns;
mod headers;

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::harness::{Finished, Sandbox};

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/times/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The file's age gives the year to the times that have none.
fn write_dated(sandbox: &Sandbox, name: &str, text: &str, modified: &str) {
    sandbox.write(name, text);
    let file = File::options().write(true).open(sandbox.path(name)).unwrap();
    let seconds = modified.parse::<jiff::Timestamp>().unwrap().as_second();
    file.set_modified(UNIX_EPOCH + Duration::from_secs(seconds as u64)).unwrap();
}

fn with_input(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    write_dated(&sandbox, "in.log", text, "2027-01-04T12:00:00Z");
    sandbox
}

#[track_caller]
fn preview(text: &str, flags: &[&str]) -> Finished {
    with_input(text).run(&[&["preview", "in.log", "--rows"], flags].concat()).exits(0)
}

fn rows(preview: &Finished) -> Vec<Value> {
    preview.json_lines().into_iter().map(|mut line| line["row"].take()).collect()
}

/// Each row's time, to the second.
fn column(rows: &[Value], name: &str) -> Vec<String> {
    rows.iter().map(|row| row[name].as_str().map_or("null", |time| &time[..19]).to_owned()).collect()
}

const OWN_TIME: [&str; 2] = ["--schema", "_time:datetime,_raw:string"];
const NO_TIME: &str = "given the time of their arrival";

/// Fails if any event has no time of its own.
#[track_caller]
fn times(text: &str, flags: &[&str]) -> Vec<String> {
    let shown = preview(text, &[&OWN_TIME, flags].concat());
    assert!(!shown.stderr.contains(NO_TIME), "{}{}", shown.stdout, shown.stderr);
    column(&rows(&shown), "_time")
}

fn on_the_14th(clocks: &str) -> Vec<String> {
    clocks.split(' ').map(|clock| format!("2026-12-14T{clock}")).collect()
}

#[test]
fn a_time_with_a_zone_beats_one_without_and_the_events_own_beats_a_relays() {
    let expected = on_the_14th("08:30:02 08:30:03 08:30:04 08:30:05 08:30:07 10:10:00 10:10:06");
    assert_eq!(times(&fixture("zone-in-the-record.log"), &[]), expected);
    assert_eq!(times(&fixture("relayed-fortigate.log"), &[]), ["2027-01-04T11:00:04"]);
    let lines = "<13>1 2026-12-14T09:00:09Z relay a - - - {\"time\":\"2026-12-14T09:00:01Z\"}
<13>1 2026-12-14T09:00:02Z relay a - - - {\"time\":\"2026-12-14 10:00:02\"}
<13>Dec 14 09:00:09 relay a: time=\"2026-12-14 09:00:03\" a=1
<13>Dec 14 10:00:09 relay a: 2026-12-14T09:00:04Z started
<13>Dec 14 09:00:05 relay a: {\"created_at\":\"2020-01-01T00:00:00Z\"}
{\"time\":\"2026-12-14 04:00:06\",\"timezone\":\"America/New_York\"}
CEF:0|v|p|1|2|n|3|rt=Dec 14 2026 10:00:07 dtz=Europe/Paris";
    assert_eq!(
        times(lines, &[]),
        on_the_14th("09:00:01 09:00:02 09:00:03 09:00:04 09:00:05 09:00:06 09:00:07")
    );
}

#[test]
fn a_number_is_a_time_only_where_that_is_plausible() {
    let expected = on_the_14th("10:43:29 10:15:00 10:00:00 10:00:00 10:00:00");
    assert_eq!(times(&fixture("number-taken-for-epoch.log"), &[]), expected);
    assert_eq!(times("{\"time\":\"1985-03-01T10:00:00Z\"}", &[]), ["1985-03-01T10:00:00"]);
    preview("{\"time\":500000000}\n{\"time\":9000000000}", &OWN_TIME).says("arrival (2)");

    let shown = preview("{\"at\":0,\"n\":1}\n{\"at\":46082.4,\"n\":2}", &["--schema", "at:datetime,n:long"]);
    assert_eq!(column(&rows(&shown), "at"), ["1970-01-01T00:00:00", "null"]);
    shown.says("`46082.4` does not fit at:datetime");
}

#[test]
fn windows_firewall_says_that_its_times_are_local() {
    let (log, zone) = (fixture("pfirewall-local-time.log"), ["--timezone", "Europe/Berlin"]);
    assert_eq!(times(&log, &zone), on_the_14th("10:50:00"));
    assert_eq!(times(&log.replace("Local", "UTC"), &zone), on_the_14th("11:50:00"));
}

#[test]
fn the_usual_names_and_spellings_are_read() {
    let clocks = "09:35:00 21:35:01 09:35:02 09:35:03 10:43:20 10:43:21 10:43:22 10:43:23 10:43:24 10:43:25 \
        10:43:26 11:00:00 11:00:00";
    assert_eq!(times(&fixture("times-not-found.json"), &[]), on_the_14th(clocks));
    assert_eq!(times(&fixture("journald.json"), &[]), ["2026-12-30T10:00:00", "2026-12-30T10:00:01"]);
    let lines = ["Mon Aug  1 03:34:23 2022", "1 Mar 2026", "14.12.2026"]
        .map(|time| json!({"time": time}).to_string());
    assert_eq!(
        times(&lines.join("\n"), &[]),
        ["2022-08-01T03:34:23", "2026-03-01T00:00:00", "2026-12-14T00:00:00"]
    );
    let others = r#"{"id":{"time":"2026-12-14T09:00:01Z"}}
{"last_login_time":"2020-01-01T00:00:00Z","response_time":12,"detection_timestamp":1797238802000}
{"time":"/Date(1797238803000+0100)/"}
id=fw time=2026-12-14 10:00:04 tz=+0100 a=1"#;
    assert_eq!(times(others, &[]), on_the_14th("09:00:01 09:00:02 09:00:03 09:00:04"));
    assert_eq!(times("Date,Time,n\n14/12/2026,9:00:01 PM,1\n", &[]), on_the_14th("21:00:01"));
}

#[test]
fn a_time_is_found_in_less_usual_places() {
    let lines = r#"<13>Dec 14 12:00:00 relay <13>1 2026-12-14T10:00:01+01:00 h app - - - up
{"t":{"$date":{"$numberLong":"1797238802000"}}}
{"time":"2026-12-14 10:00:03 +0100 CET m=+0.001"}
{"time":"2026年12月14日 09:00:04"}
{"time":"2026-12-14 11:00:05","utc_offset":"+02:00"}
{"time":"2026-12-14T09:07:00Z","operationName":"Publish","properties":{"Timestamp":"2026-12-14T09:00:06Z"}}
{"time":"2026-12-14T09:00:07Z","operationName":"Read","properties":{"Timestamp":"2020-01-01T00:00:00Z"}}
{"event":{"file":{"time":"2020-01-01T00:00:00Z"},"mail_event":{"time":"2026-12-14T09:00:08Z"}}}
pc7,Scan done,Event time: 2026-12-14 09:00:09,Group: all
81 node-2 disk full 1797238810 -1 no room
@400000006b1fb02500000000 up"#;
    let clocks = Vec::from_iter((1..=11).map(|second| format!("09:00:{second:02}")));
    assert_eq!(times(lines, &[]), on_the_14th(&clocks.join(" ")));
    let others =
        "Order 1234567890 2 failed\n404 for order 1234567890 again\npc7,Expiry time: 2026-12-14 09:00:09";
    preview(others, &OWN_TIME).says("arrival (3)");
}

#[test]
fn a_time_format_holds_until_another_is_named() {
    let lines = "#Fields: date time a\n#Time Format: Local\n2026-12-14 10:00:01 x\n#Fields: date time b\n\
        2026-12-14 10:00:02 x\n#Time Format: UTC\n#Fields: date time c\n2026-12-14 09:00:03 x\n";
    assert_eq!(times(lines, &["--timezone", "Europe/Berlin"]), on_the_14th("09:00:01 09:00:02 09:00:03"));
}

#[test]
fn the_order_of_day_and_month_is_never_guessed() {
    for line in
        ["{\"time\":\"01/03/2026 10:00:00\"}", "01/03/2026 10:00:00 up", "date=01.03.2026 time=10:00:00"]
    {
        preview(line, &OWN_TIME).says(NO_TIME).says("set `date_order`");
        assert_eq!(times(line, &["--date-order", "dmy"]), ["2026-03-01T10:00:00"]);
        assert_eq!(times(line, &["--date-order", "mdy"]), ["2026-01-03T10:00:00"]);
    }
    assert_eq!(times("17/06/09 20:10:40 INFO up", &["--date-order", "ymd"]), ["2017-06-09T20:10:40"]);
    let azure = "{\"time\":\"01/03/2026 10:00:00\",\"operationName\":\"x\"}";
    assert_eq!(times(azure, &[]), ["2026-01-03T10:00:00"]);

    let (table, schema) = ("due,n\n01/03/2026,1\n", ["--schema", "due:datetime,n:long"]);
    preview(table, &schema).says("does not fit due:datetime, since it could be day-first or month-first");
    let shown = preview(table, &[&schema[..], &["--date-order", "dmy"]].concat());
    assert_eq!(column(&rows(&shown), "due"), ["2026-03-01T00:00:00"]);
}

#[test]
fn leef_gives_the_format_of_its_time() {
    assert_eq!(
        times(&fixture("leef-devTimeFormat.log"), &[]),
        ["2026-12-14T09:10:01", "2026-12-11T09:10:05"]
    );
    let line = "LEEF:1.0|v|p|1|2|devTime=02/01/2026 9:10:05 PM CET\tdevTimeFormat=dd/MM/yyyy hh:mm:ss a z";
    assert_eq!(times(line, &[]), ["2026-01-02T20:10:05"]);
}

#[test]
fn the_repeated_hour_is_the_first_in_an_old_file_and_the_nearer_in_live_input() {
    let (log, zone) = (fixture("dst-repeated-hour.log"), ["--timezone", "Europe/Paris"]);
    assert_eq!(times(&log, &zone), ["2026-10-25T00:59:58", "2026-10-25T00:00:01"]);
    let sandbox = Sandbox::new();
    let mut running = sandbox.start(&[&["preview", "--rows"], &zone[..], &OWN_TIME].concat());
    running.feed(log);
    assert_eq!(column(&rows(&running.finish()), "_time"), ["2026-10-25T01:59:58", "2026-10-25T01:00:01"]);
}

#[test]
fn a_line_of_text_starts_with_its_time() {
    let lines = "[Mon Dec 14 10:00:01.5 2026] [error] [client 192.0.2.1] denied
INFO  [main] 2026-12-14 10:00:02,123 Daemon.java:1 - up
I1214 10:00:03.000001       1 main.go:7] up
1:M 14 Dec 2026 10:00:04.123 * Ready
Dec 14, 2026 10:00:05 AM org.example.App start
12-14 10:00:06.811  1702  2395 D Window: up
1797242407.123    180 192.0.2.1 TCP_MISS/200
2026/12/14 10:00:08 [error] 7#7: refused
26/12/14 10:00:09 INFO executor.Executor: up
\x1b[2m2026-12-14T10:00:10Z\x1b[0m \x1b[32m INFO\x1b[0m up
MainThread::INFO::2026-12-14 10:00:11,101::vds::up
caddy  | {\"level\":\"info\",\"ts\":1797242412.5}
[pid: 8|app: 0] 127.0.0.1 () {38 vars in 696 bytes} [Mon Dec 14 10:00:13 2026] GET /";
    let expected = on_the_14th(
        "10:00:01 10:00:02 10:00:03 10:00:04 10:00:05 10:00:06 10:00:07 10:00:08 10:00:09 10:00:10 10:00:11 10:00:12 10:00:13",
    );
    assert_eq!(times(lines, &[]), expected);
    preview("token expires at [2030-01-01 00:00:00]\nExpiry date: 2030-01-01 00:00:00\n10.1.12 10 ok\nMay be 10:00:00", &OWN_TIME)
        .says("arrival (4)");
}

#[test]
fn the_path_or_else_the_files_age_gives_the_year() {
    let sandbox = Sandbox::new();
    write_dated(
        &sandbox,
        "logs/a.log",
        "Dec 31 23:59:59 h a: one\nJan  1 00:00:01 h a: two\n",
        "2022-01-01T01:00:00Z",
    );
    write_dated(&sandbox, "logs/b.log", "Dec 31 23:59:59 h a: three\n", "2019-12-31T23:59:59Z");
    let run = ["run", "--schema", "_time:datetime,timestamp:datetime,message:string"];
    sandbox.run(&[&run[..], &["logs"]].concat()).exits(0);
    sandbox.write("old/2024/03/01/c.log", "Feb 29 23:59:59 h a: four\nMar  1 10:00:00 h a: five\n");
    sandbox.run(&[&run[..], &["old", "--creation-time-pattern", "'old/'yyyy/MM/dd'/'"]].concat()).exits(0);
    let mut stored = sandbox.query("events");
    stored.sort_by_key(|row| row["_time"].to_string());
    let expected = [
        "2019-12-31T23:59:59",
        "2021-12-31T23:59:59",
        "2022-01-01T00:00:01",
        "2024-02-29T23:59:59",
        "2024-03-01T10:00:00",
    ];
    assert_eq!(column(&stored, "_time"), expected);
    assert_eq!(column(&stored, "timestamp"), expected);
}

#[track_caller]
fn through(functions: &str, text: &str, flags: &[&str]) -> Vec<Value> {
    let sandbox = with_input(text);
    sandbox.write("c.yml", format!("pipelines: [{{name: p, functions: [{functions}]}}]"));
    rows(
        &sandbox
            .run(&[&["preview", "in.log", "--rows", "-c", "c.yml", "--pipeline", "p"], flags].concat())
            .exits(0),
    )
}

#[test]
fn the_timestamp_function_supplies_a_year_and_reads_past_its_format() {
    for (settings, line, expected) in [
        (
            "source_field: timestamp, format: '%b %e %H:%M:%S', timezone: America/New_York",
            "Dec  4 10:00:00 h a: m",
            "2026-12-04T15:00:00",
        ),
        (
            "source_field: timestamp, timezone: America/New_York",
            "Dec  4 10:00:00 h a: m",
            "2026-12-04T15:00:00",
        ),
        (
            "source_field: at, format: '%m/%d/%Y %H:%M:%S'",
            "{\"at\":\"12/04/2026 9:35:01 PM\"}",
            "2026-12-04T21:35:01",
        ),
        (
            "source_field: at, format: '%d/%m/%Y %H:%M %Z'",
            "{\"at\":\"04/12/2026 09:35 CET\"}",
            "2026-12-04T08:35:00",
        ),
        ("", "the backup ended on 4 Dec 2026 10:00:00 CET, at last", "2026-12-04T09:00:00"),
    ] {
        let rows = through(&format!("{{timestamp: {{{settings}}}}}"), line, &OWN_TIME);
        assert_eq!(column(&rows, "_time"), [expected], "{settings}");
    }
}

#[test]
fn a_number_in_a_line_and_a_time_that_was_never_set_are_not_the_events_time() {
    for line in [
        "<13>2026-12-14T10:00:00 mx1 app: 1555123456 queued for delivery",
        "2026-12-14 10:00:00 -10 points for kim",
        r#"{"timestamp":"2026-12-14 10:00:00","date":"0001-01-01T00:00:00Z"}"#,
        r#"{"time":"1970-01-01T00:00:00Z","ts":1797242400}"#,
    ] {
        assert_eq!(times(line, &[]), on_the_14th("10:00:00"), "{line}");
    }
    assert_eq!(times(r#"{"time":"1970-01-01T00:00:00Z","n":1}"#, &[]), ["1970-01-01T00:00:00"]);
    assert_eq!(rows(&preview("<13>Dec 14 10:00:00 2048 sshd[1]: x", &[]))[0]["host"], "2048");
}
