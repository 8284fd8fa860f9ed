//! Parquet as input. The fixtures were written by pyarrow and DuckDB.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use parquet::arrow::ArrowWriter;
use serde_json::json;

use super::{RUN, fixture, with_input};
use crate::harness::Sandbox;
use crate::ingest::damaged::damaged_copies;

pub fn numbered(numbers: Range<u64>) -> Vec<u8> {
    let texts = StringArray::from_iter_values(numbers.clone().map(|n| format!("event number {n}")));
    let columns: [(_, ArrayRef); 2] =
        [("n", Arc::new(UInt64Array::from_iter_values(numbers))), ("text", Arc::new(texts))];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// The source's parser is for text, and must not matter.
fn records(name: &str) -> Vec<String> {
    let sandbox = with_input(fixture(name));
    sandbox.run(&[&RUN[..], &["--schema", "_raw:string", "--parser", "csv"]].concat()).exits(0);
    crate::following::lines(&sandbox)
}

#[test]
fn every_type_keeps_its_value() {
    let full = concat!(
        r#"{"ns":"2026-03-01T10:00:00.123456789Z","local":"2026-03-01T10:00:00.5","#,
        r#""last":"9999-12-31T23:59:59.999999Z","day":"2026-03-01T00:00:00Z","clock":"01:02:03.000000001","#,
        r#""price":-0.05,"wide":"12345678901234567890.123456789","u64":18446744073709551615,"#,
        r#""i64":-9223372036854775808,"f32":0.1,"bytes":"base64:/wAB","id":"00000000-0000-0000-0000-000000000001","#,
        r#""json":{"a": 1},"map":{"1":"a"},"nested":[{"at":"1970-01-01T00:00:00Z","tags":["x",null]}],"#,
        r#""text":"007\n\"é\""}"#
    );
    let sparse = concat!(
        r#"{"ns":null,"local":null,"last":4611686018427387904,"day":null,"clock":null,"price":null,"wide":null,"#,
        r#""u64":null,"i64":9007199254740993,"f32":"NaN","bytes":"plain","id":null,"json":"{oops","map":{},"#,
        r#""nested":null,"text":""}"#
    );
    assert_eq!(records("types.parquet"), [full, sparse]);
    let times = ["0001-01-01T00:00:00Z", "2026-03-01T10:00:00.000001Z", "9999-12-31T23:59:59Z"];
    assert_eq!(records("int96.parquet"), times.map(|time| json!({"at": time}).to_string()));
    assert_eq!(records("interval.parquet"), [r#"{"span":{"months":14,"days":3,"milliseconds":4000}}"#]);
}

#[test]
fn inferred_columns_hold_the_values() {
    let sandbox = with_input(fixture("types.parquet"));
    sandbox.run(&[&RUN[..], &["--timezone", "Europe/Paris"]].concat()).exits(0);
    let rows = sandbox.rows("events");
    for (column, value) in [
        ("ns", json!(1_772_359_200_123_456_u64)),
        ("local", json!(1_772_355_600_500_000_u64)),
        ("wide", json!("12345678901234567890.123456789")),
        ("u64", json!("18446744073709551615")),
        ("i64", json!(i64::MIN)),
        ("price", json!(-0.05)),
    ] {
        assert_eq!(rows[0][column], value, "{column}");
    }
}

#[test]
fn damage_fails_only_its_file() {
    let (sandbox, whole) = (Sandbox::new(), fixture("types.parquet"));
    let count = std::env::var("DAMAGED_COPIES").map_or(300, |count| count.parse().unwrap());
    for (n, copy) in damaged_copies(&whole, count).enumerate() {
        sandbox.write(&format!("in/{n}"), copy);
    }
    sandbox.write("in/last", numbered(7..8));
    let run = sandbox.run(&[&RUN[..], &["--schema", "_raw:string"]].concat()).exits(1).says("is damaged");
    assert!(!run.stderr.contains("panicked") && !run.stderr.contains("a bug"), "{}", run.stderr);
    assert!(crate::following::lines(&sandbox).iter().any(|line| line.contains("event number 7")));
}
