//! Tables with a column whose name or type adxflow cannot use.

use serde_json::{Value, json};

use super::{fail_readings, with_input};
use crate::faults::{Call, Fault, FaultyCluster};

const EVENT: &str = r#"{"a":1,"___id":"x","novel":2,"b":3}"#;

/// Its `T` shows as `a:long,___id:string,novel:vector,b:long`, which the embedded cluster could not create.
fn odd_cluster() -> FaultyCluster {
    let cluster = FaultyCluster::with_table("a:long,odd:string,novel:guid,b:long");
    let disguise = |body: String| body.replace(r#"\"odd\""#, r#"\"___id\""#).replace("guid", "vector");
    cluster.inject(move |request| {
        let text = String::from_utf8_lossy(&request.body);
        let is_reading = text.contains("schema as json") || text.contains("ingestion mappings");
        is_reading.then(|| Fault::Rewrite(Box::new(disguise)))
    });
    cluster
}

fn row() -> Value {
    json!({"a": 1, "odd": "", "novel": null, "b": 3})
}

#[test]
fn the_other_columns_are_filled_in_every_format() {
    let cluster = odd_cluster();
    let settings: [&[&str]; 6] = [
        &["format=parquet"],
        &["format=avro"],
        &["format=json"],
        &["format=csv"],
        &["schema=b:long,a:long"],
        &["format=csv", "schema=a:long,adxflow.unfilled-2:string,adxflow.unfilled-3:string,b:long"],
    ];
    for settings in settings {
        cluster.load(&with_input(EVENT), settings).exits(0);
    }
    assert_eq!(cluster.sandbox.query("T"), vec![row(); settings.len()]);
    cluster.load(&with_input(EVENT), &["schema=a:long,novel:long"]).exits(1).says("cannot fill");
    cluster.load(&with_input(EVENT), &["format=csv", "schema=a:long,b:long"]).exits(1).says("by position");
}

#[test]
fn no_field_fills_a_placeholder_and_no_command_names_one() {
    let cluster = odd_cluster();
    let event = r#"{"a":1,"novel":2,"b":3,"adxflow.unfilled-2":"x","new":4}"#;
    cluster.load(&with_input(event), &["add_columns=true", "format=csv"]).exits(0);
    let mut expected = row();
    expected["new"] = 4.into();
    expected["AdditionalFields"] = json!({"novel": 2, "adxflow.unfilled-2": "x"});
    assert_eq!(cluster.sandbox.query("T"), [expected]);
}

#[test]
fn the_places_are_remembered_for_a_start_with_no_answer() {
    let (cluster, sandbox) = (odd_cluster(), with_input(EVENT));
    cluster.load(&sandbox, &["format=csv"]).exits(0);
    cluster.heal();
    fail_readings(&cluster, 503, json!({}));
    sandbox.write("in.json", r#"{"b":3,"a":1}"#);
    cluster.load(&sandbox, &["format=csv", "validate_tables=false"]).exits(0);
    assert_eq!(cluster.sandbox.query("T"), [row(), row()]);
}

#[test]
fn check_notes_them_and_offers_a_mapping_without_them() {
    let cluster = odd_cluster();
    let target =
        ["check", "--endpoint", &cluster.url, "--database", "logs", "--table", "T", "--format", "csv"];
    let args = [&target[..], &["--set=targets.0.properties.mapping=m"]].concat();
    let failed = cluster.sandbox.run(&args).exits(1).says("note  table T: column 2").says("column 3");
    cluster.sandbox.query(failed.stdout.split_once("to fix it, run: ").unwrap().1.trim());
    cluster.sandbox.run(&args).exits(0).says("it fills 2 columns");
    cluster.load(&with_input(EVENT), &["mapping=m"]).exits(0);
    assert_eq!((cluster.sandbox.query("T"), cluster.requests(Call::Post).len()), (vec![row()], 1));
}

#[test]
fn a_mapping_may_name_them() {
    let cluster = odd_cluster();
    for (kind, source, places) in [
        ("csv", "Ordinal", ["0", "1", "2", "3"]),
        ("parquet", "Field", ["a", "id", "none", "b"]),
        ("json", "Path", ["$.a", "$.___id", "$.none", "$.b"]),
    ] {
        let entries = ["a", "odd", "novel", "b"].into_iter().zip(places);
        let mapping =
            Value::from_iter(entries.map(|(column, place)| json!({"Column": column, source: place})));
        cluster.sandbox.query(&format!(".create table T ingestion {kind} mapping '{kind}' '{mapping}'"));
        cluster.load(&with_input(EVENT), &[&format!("mapping={kind}")]).exits(0);
    }
    assert_eq!(
        cluster.sandbox.query("T"),
        [row(), row(), json!({"a": 1, "odd": "x", "novel": null, "b": 3})]
    );
}
