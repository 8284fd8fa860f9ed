//! Each format and codec on its way to a table, and the configs that would lose values.

use std::fs::{self, File};
use std::io::Read;

use serde_json::json;

use crate::faults::{Call, FaultyCluster};
use crate::harness::{Sandbox, numbered};

fn with_config(properties: &str, input: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "c.yml",
        format!("targets:\n  - name: t\n    properties: {{endpoint: local, {properties}}}\n"),
    );
    sandbox.write("in", input);
    sandbox
}

const RUN: [&str; 4] = ["run", "in", "-c", "c.yml"];

/// The extension of the table's only blob in `out`.
fn extension(sandbox: &Sandbox, table: &str) -> String {
    let [file] = &sandbox.files(&format!("out/{table}"))[..] else { panic!("{table} has not one blob") };
    file.file_name().unwrap().to_str().unwrap().split_once('.').unwrap().1.to_owned()
}

#[test]
fn values_that_other_shippers_damage_arrive_exact_in_every_format() {
    let schema = "t:datetime,a:real,b:real,l:long,list:dynamic,o:dynamic,s:string";
    let values = r#""a":1845541179.654398,"b":1046.8333333333335,"l":9007199254740993,"list":["a","b,\"c"],"o":{"k":null},"s":"x,\"y\"\n""#;
    for (format, compression) in [
        ("parquet", "lz4"),
        ("parquet", "zstd, parquet: {writer: arrow}"),
        ("avro", "zstd"),
        ("avro", "snappy"),
        ("avro", "deflate"),
        ("json", "gzip"),
        ("multijson", "gzip"),
        ("csv", "none"),
    ] {
        let properties = format!("schema: '{schema}', format: {format}, compression: {compression}");
        let sandbox = with_config(&properties, &format!(r#"{{"t":"2024-05-01T10:00:00.123456Z",{values}}}"#));
        sandbox.run(&RUN).exits(0);
        let row = sandbox.run(&["query", "events | take 9", "--output", "json"]).exits(0).stdout;
        assert_eq!(row, format!("{{\"t\":\"2024-05-01T10:00:00.1234560Z\",{values}}}\n"), "{properties}");
    }
}

#[test]
fn a_table_inherits_only_what_suits_it() {
    let tables = "[{table: plain, schema: 'n:long'}, {table: spans, schema: 'n:long,p:timespan'},
        {name: old, type: avro, schema: 'n:long'}, {table: bare, format: csv, compression: none, schema: 'n:long'}]";
    let expected = [("plain", "parquet"), ("spans", "json.gz"), ("old", "avro"), ("bare", "csv")];
    let input = expected.map(|(table, _)| json!({"SystemS3": table, "n": 1}).to_string()).join("\n");
    let properties = format!("out: out, compression: brotli, compression_level: 11, tables: {tables}");
    let sandbox = with_config(&properties, &input);
    sandbox.run(&RUN).exits(0);
    assert_eq!(
        expected.map(|(table, _)| extension(&sandbox, table)),
        expected.map(|(_, extension)| extension)
    );
}

#[test]
fn a_config_that_would_lose_values_or_do_nothing_is_refused() {
    for (properties, message) in [
        ("type: parquet, schema: 'p:timespan'", "cannot read the timespan column `p` from Parquet"),
        ("format: avro, schema: 'a.b:long'", "Avro cannot name the column `a.b`"),
        ("format: raw, schema: 'n:long,_raw:string'", "must be `_raw:string`"),
        ("format: json, compression: zstd", "json has no `compression: zstd`: use one of gzip, none"),
        ("tables: [{table: a, format: avro, compression: brotli}]", "table `a`: the format avro has no"),
        ("compression: snappy, compression_level: 3", "has no levels"),
        ("format: csv, compression_level: 10", "from 1 to 9"),
        ("format: csv, parquet: {statistics: true}", "no table goes as Parquet"),
        ("format: json, timestamp_unit: nanos", "text keeps every digit"),
        ("timestamp_unit: nanos, parquet: {version: 2.4}", "needs Parquet `version: 2.6`"),
        ("parquet: {version: 1.0, data_page_version: V2}", "no V2 data pages"),
        ("parquet: {automatic_schema: false}", "table `events`: give it a `schema`"),
    ] {
        with_config(properties, "").run(&RUN).exits(2).says(message);
    }
}

#[test]
fn parquet_is_never_sent_to_a_table_that_turns_out_to_have_a_timespan() {
    let sandbox = with_config("format: parquet", r#"{"SystemS3":"spans","p":"00:00:01"}"#);
    sandbox.query(".create table spans (p:timespan)");
    let named = [&RUN[..], &["--table", "spans"]].concat();
    sandbox.run(&named).exits(1).says("table `spans`: the service cannot read the timespan column `p`");
    sandbox.run(&RUN).exits(0).says("goes as JSON");
    assert_eq!(sandbox.query("spans | take 9"), [json!({"p": "00:00:01"})]);
}

#[test]
fn csv_waits_for_a_table_whose_columns_are_in_its_order() {
    let sandbox = with_config("format: csv, schema: 'a:long,b:long'", r#"{"a":1,"b":2}"#);
    sandbox.query(".create table events (b:long, a:long)");
    sandbox.run(&RUN).exits(1).says("a would fill column b");
    assert_eq!(sandbox.query("events | count"), [json!({"Count": 0})]);
}

#[test]
fn raw_keeps_an_event_with_a_line_break_in_one_row_and_says_so() {
    let sandbox = with_config("format: raw", "{\"a\":1}\n{\"b\":\r\n2}\n");
    sandbox.run(&RUN).exits(3).says("line breaks became spaces");
    assert_eq!(
        sandbox.query("events | take 9"),
        [json!({"_raw": "{\"a\":1}"}), json!({"_raw": "{\"b\":  2}"})]
    );
    assert_eq!(sandbox.dead_letters()[0]["record"], "{\"b\":\r\n2}");
}

#[test]
fn a_time_that_nanoseconds_cannot_reach_is_null_and_reported() {
    for format in ["parquet", "avro"] {
        let properties = format!("format: {format}, timestamp_unit: nanos, schema: 'n:long,t:datetime'");
        let sandbox = with_config(&properties, r#"{"n":1,"t":"9999-01-01T00:00:00Z"}"#);
        sandbox.run(&RUN).exits(3).says("from 1677 to 2262");
        assert_eq!(sandbox.query("events | take 9"), [json!({"n": 1, "t": null})]);
    }
}

#[test]
fn max_size_limits_the_text_that_is_sent() {
    let sandbox = with_config(
        "out: out, format: multijson, max_size: 10000, schema: 'n:long,text:string'",
        &numbered(0..1000),
    );
    sandbox.run(&RUN).exits(0);
    let inflated_size =
        |path| flate2::read::GzDecoder::new(File::open(path).unwrap()).read_to_end(&mut Vec::new()).unwrap();
    let sizes: Vec<usize> = sandbox.files("out").into_iter().map(inflated_size).collect();
    assert_eq!(sizes.len(), 4);
    assert!(sizes[..3].iter().all(|size| (9950..=10_000).contains(size)), "{sizes:?}");
}

#[test]
fn csv_rows_keep_one_width_when_an_inferred_table_widens() {
    let sandbox = with_config("out: out, format: csv, compression: none", &numbered(0..20_000));
    sandbox.write("later", r#"{"n":0,"more":true}"#);
    sandbox.run(&[&RUN[..], &["later"]].concat()).exits(0);
    let files: Vec<String> =
        sandbox.files("out").iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    assert!(files.concat().ends_with("0,,true\n"));
    let rows = |text: &String| {
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        reader.records().map(Result::unwrap).count()
    };
    assert_eq!(files.iter().map(rows).sum::<usize>(), 20_001);
}

#[test]
fn twenty_distinct_invalid_rows_are_logged() {
    let input: String = (0..100).map(|n| format!("{{\"n\":\"bad {}\"}}\n", n / 3)).collect();
    let sandbox = with_config("schema: 'n:long', parquet: {log_invalid_rows: true}", &input);
    let log = sandbox.run(&RUN).exits(3).says("in, line 58: `bad 19` does not fit n:long").stderr;
    assert_eq!(log.matches("invalid row at").count(), 20);
}

#[test]
fn avro_goes_to_the_reader_and_in_the_codec_that_the_service_has_always_documented() {
    let cluster = FaultyCluster::with_table("n:long,text:string");
    let load = |settings: &[&str]| {
        let sandbox = Sandbox::new();
        sandbox.write("in.json", numbered(0..1));
        cluster.load(&sandbox, &[&["format=avro"], settings].concat()).exits(0);
    };
    for (settings, codec) in [(&[][..], "snappy"), (&["compression_level=9"], "zstandard")] {
        load(settings);
        let blob = cluster.requests(Call::Upload).pop().unwrap();
        assert!(String::from_utf8_lossy(&blob.body).contains(codec), "{settings:?}");
        let message = cluster.requests(Call::Post).pop().unwrap().message();
        assert_eq!(message["AdditionalProperties"]["format"], "apacheavro");
    }
    load(&["mode=streaming"]);
    assert!(cluster.requests(Call::Stream)[0].target.ends_with("streamFormat=avro"));
    assert_eq!(cluster.numbers(), [0, 0, 0]);
}
