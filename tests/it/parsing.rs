//! Text formats on their way to a table, and `preview`.

use serde_json::{Value, json};

use crate::faults::{Call, Fault, FaultyCluster};
use crate::harness::{Sandbox, numbers, post, untimed};

const ACCESS: &str = "10.0.0.1 - - [10/Oct/2020:13:55:36 -0700] \"GET / HTTP/1.0\" 200 - \"-\" \"curl\"\n";

fn with_input(text: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", text);
    sandbox
}

fn previewed_rows(sandbox: &Sandbox, more: &[&str]) -> Vec<Value> {
    let lines = sandbox.run(&[&["preview", "in.log", "--rows"], more].concat()).exits(0).json_lines();
    lines.into_iter().map(|line| line["row"].clone()).collect()
}

#[test]
fn preview_shows_each_event_and_stores_nothing() {
    let sandbox = with_input(
        "{\"ts\":1700000001.5,\n \"o\":{\n}}\ntime=1700000002 a=007\nplain\n{\"isParsed\":1,\"_time\":3}\n{\"cut\":",
    );
    let printed = sandbox.run(&["preview", "in.log"]).exits(0).says("in.log, line 7: JSON is cut off");
    let events = printed.json_lines();
    let pairs = json!({"time": "1700000002", "a": "007", "datatype": "kv", "isParsed": true, "_time": 1700000002, "_raw": "time=1700000002 a=007"});
    assert_eq!(
        (&events[0]["_time"], &events[0]["o"], &events[1]),
        (&json!(1700000001.5), &json!({}), &pairs)
    );
    assert_eq!((&events[2]["datatype"], &events[3]["isParsed"]), (&json!("Uncategorized"), &json!(1)));
    assert!(!sandbox.path("adxflow-data").exists());
    let named = sandbox.run(&["preview", "in.log", "--parser", "none"]).exits(0).json_lines();
    assert!(named.len() == 7 && named.iter().all(|event| event.as_object().unwrap().len() == 2));
}

#[test]
fn preview_types_rows_says_why_a_cell_is_null_and_calls_no_cluster() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long"), with_input(ACCESS));
    let schema = "TimeGenerated:datetime,status:int,bytes:long,request:long,datatype:string,isParsed:bool";
    let args = ["preview", "in.log", "--rows", "--endpoint", &cluster.url, "--database", "d", "--table", "T"];
    let printed = sandbox.run(&[&args[..], &["--schema", schema]].concat()).exits(0);
    let printed = printed.says("line 1: `GET / HTTP/1.0` does not fit request:long").says("`useragent` (1)");
    let row = json!({"TimeGenerated": "2020-10-10T20:55:36.0000000Z", "status": 200, "bytes": null,
        "request": null, "datatype": "clf", "isParsed": true});
    assert_eq!(printed.json_lines(), [json!({"table": "T", "row": row})]);
    assert_eq!(sandbox.run(&args).exits(0).json_lines()[0]["row"]["status"], 200);
    assert!(cluster.requests(Call::Command).is_empty());
}

#[test]
fn text_is_inferred_as_a_number_or_a_time_only_where_that_loses_nothing() {
    let schemas = [
        (
            "n,zip,r,version,big\n1,01234,0.5,1.10,1e3\n-20,2,3,2,4\n",
            "Timestamp:datetime, n:long, zip:string, r:real, version:string, big:string",
        ),
        (
            "<13>Mar  1 10:00:00 7 app: hi\n",
            "pri:long, facility:long, severity:long, timestamp:datetime, host:string, appname:string, message:string",
        ),
        ("a=1 b=\"2\"\nplain\n", "Timestamp:datetime, a:long, b:string, Message:string"),
    ];
    for (text, columns) in schemas {
        let printed =
            with_input(text).run(&["schema", "in.log"]).exits(0).stdout.replace(['[', ']', '\''], "");
        assert!(printed.contains(&format!("({columns})")), "{printed}");
    }
}

#[test]
fn a_leading_zero_is_not_lost_to_a_column_that_was_inferred_earlier() {
    let sandbox = with_input("zip,n\n12345,0\n");
    sandbox.write("later.log", "zip,n\n01234,1\n");
    for file in ["in.log", "later.log"] {
        sandbox.run(&["run", file, "--out", "out"]).exits(0);
    }
    assert_eq!(
        untimed(sandbox.rows("events"))[1],
        json!({"zip": null, "n": 1, "AdditionalFields": r#"{"zip":"01234"}"#})
    );
}

#[test]
fn an_inferred_table_takes_plain_text_and_not_broken_json() {
    let sandbox = with_input("plain text\n{\"n\":\n");
    sandbox.run(&["run", "in.log", "--out", "out"]).exits(3).says("line 2: JSON is cut off");
    assert_eq!(untimed(sandbox.rows("events")), [json!({"Message": "plain text"})]);
}

#[test]
fn a_table_of_plain_text_keeps_a_line_whose_fields_it_has_no_columns_for() {
    let rows = previewed_rows(&with_input(ACCESS), &["--schema", "Message:string"]);
    assert_eq!(rows, [json!({"Message": ACCESS.trim_end()})]);
    // What `auto` says about a line is no reason for a row.
    assert!(previewed_rows(&with_input(ACCESS), &["--schema", "datatype:string"]).is_empty());
}

#[test]
fn a_syslog_time_converts_in_the_sources_zone() {
    let sandbox = with_input("Jan 15 10:00:00 h app: hi\n");
    let args = ["--schema", "timestamp:datetime,_time:datetime,message:string", "--timezone", "Asia/Tokyo"];
    let row = &previewed_rows(&sandbox, &args)[0];
    assert!(row["timestamp"].as_str().unwrap().ends_with("-01-15T01:00:00.0000000Z"), "{row}");
    assert_eq!(row["timestamp"], row["_time"]);
}

#[test]
fn utf16_with_a_title_and_semicolons_gives_the_clean_rows() {
    let text = "\u{feff}Export\r\n\r\nn;name\r\n1;é\r\n;\r\n2;b\r\n";
    let sandbox = with_input(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.run(&["run", "in.log", "--out", "out"]).exits(0).says("taken for titles");
    assert_eq!(untimed(sandbox.rows("events")), [json!({"n": 1, "name": "é"}), json!({"n": 2, "name": "b"})]);
}

#[test]
fn every_chunk_and_a_resumed_file_know_the_header() {
    let rows = |numbers: std::ops::Range<u64>| -> String {
        numbers.map(|n| format!("\"{}\n,\",{n}\n", "x".repeat(300))).collect()
    };
    let sandbox = with_input(format!("text,n\n{}", rows(0..4000)));
    sandbox.run(&["run", "in.log", "--out", "out"]).exits(0);
    sandbox.write("in.log", format!("text,n\n{}ragged\n", rows(0..4002)));
    sandbox.run(&["run", "in.log", "--out", "out"]).exits(3).says("line 8006: the row has 1 of the 2 values");
    assert_eq!(numbers(&sandbox.rows("events")), (0..4002).collect::<Vec<_>>());
}

#[test]
fn each_request_has_its_own_header() {
    let sandbox = Sandbox::new();
    let (running, address) = sandbox.collector(&["run", "--out", "out", "--parser", "csv"]);
    assert_eq!(post(&address, "/", &[], "n,a\n0,x\n").body, r#"{"accepted":1,"rejected":0}"#);
    assert_eq!(post(&address, "/", &[], "a;n\nx;1\n\"y;2\n").body, r#"{"accepted":1,"rejected":1}"#);
    running.signal("TERM").exits(0);
    assert_eq!(numbers(&sandbox.rows("events")), [0, 1]);
}

#[test]
fn replayed_letters_keep_their_header_and_parser() {
    let inputs = [
        ("auto", "a;n\nx;0\ny;1\n"),
        ("auto", "#Fields: a n\nx 0\n#Fields: n a\n1 y\n"),
        ("kv", "n=0\nn=1\n"),
    ];
    for (parser, text) in inputs {
        let sandbox = with_input(text);
        sandbox
            .run(&["run", "in.log", "--out", "out", "--parser", parser, "--schema", "other:long"])
            .exits(3);
        sandbox.run(&["queue", "replay", "--out", "out", "--schema", "n:long"]).exits(0);
        assert_eq!(numbers(&sandbox.rows("events")), [0, 1], "from {text:?}");
    }
}

#[test]
fn pending_events_keep_their_header() {
    let cluster = FaultyCluster::with_table("n:long, text:string");
    let sandbox = with_input("text;n\n\"a\nb\";0\nc;1\n");
    cluster.fail(Call::Command, usize::MAX, || Fault::status(503));
    sandbox.run(&cluster.run_args(&["in.log", "--max-wait", "0"])).exits(1);
    std::fs::remove_file(sandbox.path("in.log")).unwrap();
    cluster.heal();
    sandbox.run(&cluster.run_args(&[])).exits(0);
    assert_eq!(cluster.numbers(), [0, 1]);
}

#[test]
fn a_source_names_a_parser_of_the_config_or_of_the_library() {
    let sandbox = with_input("1|-|x\n");
    let config = "parsers:\n  bars: {type: delimited, delimiter: '|', fields: [n, gone, s]}\n\
        sources:\n  - {name: f, type: file, parser: bars, properties: {paths: [in.log]}}\n";
    sandbox.write("c.yml", config);
    let printed = sandbox.run(&["preview", "-c", "c.yml", "--rows"]).exits(0);
    assert_eq!(untimed(vec![printed.json_lines()[0]["row"].take()]), [json!({"n": 1, "s": "x"})]);
    sandbox.run(&["schema", "in.log", "-c", "c.yml", "--parser", "bars"]).exits(0).says("long");

    sandbox.write("in.log", "2 012 eni-1 a b 1 2 6 1 9 1600000000 1600000060 ACCEPT OK\n");
    let events = sandbox.run(&["preview", "in.log", "--parser", "aws_vpc_flow"]).exits(0).json_lines();
    assert_eq!((&events[0]["account_id"], &events[0]["_time"]), (&json!("012"), &json!(1_600_000_000)));
}

#[test]
fn a_wrong_parser_is_refused_with_the_fix() {
    let sandbox = with_input("");
    sandbox.run(&["run", "in.log", "--parser", "cvs"]).exits(2).says("no parser `cvs`").says("aws_alb");
    let settings = [
        ("p={type: kv, fields: [a]}", "`fields` is only for csv"),
        ("p={type: csv, delimiter: ab}", "one ASCII character"),
        ("p={type: csv, delimiter: '\"'}", "neither `quote` nor `escape`"),
        ("p={type: csv, fields: [a, a]}", "`a` is listed twice"),
        ("p={type: csv, fields: [a], time_field: b}", "one of `fields`"),
        ("csv={type: csv}", "name of a type"),
    ];
    for (setting, fix) in settings {
        sandbox.run(&["preview", "in.log", "--set", &format!("parsers.{setting}")]).exits(2).says(fix);
    }
}
