//! How events find their table and columns: the library, growth, mappings, system fields and several targets.

mod odd;

use serde_json::{Value, json};

use crate::faults::{Call, Fault, FaultyCluster, Request};
use crate::harness::{Sandbox, eventually, numbered, numbers, post};

fn property(setting: &str) -> String {
    format!("--set=targets.0.properties.{setting}")
}

fn with_input(input: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", input);
    sandbox
}

fn fail_readings(cluster: &FaultyCluster, status: u16, body: Value) {
    let is_a_reading = |request: &Request| {
        request.call == Call::Command && request.body.windows(5).any(|word| word == b".show")
    };
    cluster.inject(move |request| is_a_reading(request).then(|| Fault::json(status, body.clone())));
}

/// A cluster whose `T` takes data from a role that may read nothing.
fn for_an_ingestor(columns: &str) -> FaultyCluster {
    let cluster = FaultyCluster::with_table(columns);
    let denial = json!({"error": {"code": "Forbidden", "@message": "Principal 'aadapp=1;2' may not"}});
    fail_readings(&cluster, 403, denial);
    cluster
}

#[test]
fn a_near_miss_of_a_name_fills_its_column_in_every_format() {
    for format in ["parquet", "avro", "json", "csv"] {
        let sandbox = with_input(r#"{"A":"a","B":"b","TraceId":"t"}"#);
        sandbox.query(".create table T (TraceID:string,B:string,A:string)");
        sandbox.run(&["run", "in.json", "--table", "T", "--format", format]).exits(0);
        assert_eq!(sandbox.query("T"), [json!({"TraceID": "t", "B": "b", "A": "a"})]);
    }
}

#[test]
fn an_event_names_a_discovered_table_or_falls_to_the_catch_all() {
    let events =
        r#"{"SystemS3":"A","n":0} {"SystemS3":"B","n":1} {"n":2} {"SystemS3":"no such]table","n":3}"#;
    let sandbox = with_input(events);
    sandbox.query(".create table A (n:long)");
    // Parquet cannot fill this one, which must cost nobody anything.
    sandbox.query(".create table B (n:long,took:timespan)");
    sandbox.run(&["run", "in.json", "--format", "parquet"]).exits(0).says("`no such]table` (1)");
    let found = ["A", "B", "events"].map(|table| numbers(&sandbox.query(table)));
    assert_eq!(found, [vec![0], vec![1], vec![2, 3]]);
}

#[test]
fn events_of_a_thousand_minutes_make_one_blob() {
    let event = |n: u64| format!("{{\"ts\":{},\"n\":{n}}}\n", 1_700_000_000 + n % 1000 * 60);
    let sandbox = with_input((0..10_000).map(event).collect::<String>());
    sandbox.run(&["run", "in.json", "--out", "out", "--schema", "TimeGenerated:datetime,n:long"]).exits(0);
    assert_eq!((sandbox.files("out").len(), sandbox.rows("events").len()), (1, 10_000));
}

#[test]
fn two_databases_that_share_a_data_folder_get_their_own_rows_after_a_crash() {
    let sandbox = Sandbox::new();
    let target = |name: &str| {
        let tables = format!("tables: [{{table: {name}}}], max_open_time: 1h");
        format!(
            "- {{name: {name}, properties: {{endpoint: local, database: {name}, table: Rest, {tables}}}}}\n"
        )
    };
    sandbox.write("c.yml", format!("targets:\n{}{}", target("A"), target("B")));
    let running = sandbox.start(&["run", "-c", "c.yml", "--listen", "127.0.0.1:0"]);
    for (n, path) in [(0, "/ingest/A"), (1, "/ingest/B")] {
        assert_eq!(post(&running.address(), path, &[], numbered(n..n + 1)).status, 200);
    }
    sandbox.run(&["run", "--out", "out"]).exits(1).says("another adxflow");
    running.signal("KILL");
    // Places in the config are not what names a destination.
    sandbox.write("c.yml", format!("targets:\n{}{}", target("B"), target("A")));
    sandbox.run(&["run", "-c", "c.yml"]).exits(0);
    for (database, table, n) in [("A", "A", 0), ("A", "Rest", 1), ("B", "Rest", 0), ("B", "B", 1)] {
        let rows = sandbox.run(&["query", table, "--database", database, "--output", "json"]).exits(0);
        assert_eq!(numbers(&rows.json_lines()), [n]);
    }
}

#[test]
fn a_target_that_is_down_delays_no_other() {
    let (down, up) = (FaultyCluster::with_table("n:long"), FaultyCluster::with_table("n:long"));
    down.fail(Call::Upload, usize::MAX, || Fault::Silence);
    let sandbox = Sandbox::new();
    let target = |name: &str, url: &str| {
        let rest = "database: logs, table: T, batch_size: 1, max_open_time: 10ms, uploads: 1, timeout: 1h";
        format!("- {{name: {name}, properties: {{endpoint: '{url}', {rest}}}}}\n")
    };
    sandbox.write("c.yml", format!("targets:\n{}{}", target("down", &down.url), target("up", &up.url)));
    let running = sandbox.start(&["run", "-c", "c.yml", "--listen", "127.0.0.1:0"]);
    assert_eq!(post(&running.address(), "/", &[], numbered(0..5)).status, 200);
    eventually("the healthy target has every row", || up.numbers() == [0, 1, 2, 3, 4]);
    assert_eq!((down.requests(Call::Upload).len(), down.numbers().len()), (1, 0));
}

#[test]
fn a_string_past_the_service_limit_is_reported_and_kept_whole() {
    let text = "x".repeat((1 << 20) + 1);
    for schema in ["n:long,text:string", "none"] {
        let sandbox = with_input(json!({"n": 1, "text": text}).to_string());
        sandbox.query(".create table T (n:long,text:string)");
        sandbox.run(&["run", "in.json", "--table", "T", "--schema", schema]).exits(3).says("1 MB limit");
        let letter = &sandbox.dead_letters()[0];
        assert_eq!((&letter["delivered"], &letter["column"]), (&json!(true), &json!("text")));
        assert!(letter["record"].as_str().unwrap().contains(&text));
        assert_eq!(numbers(&sandbox.query("T")), [1]);
    }
}

#[test]
fn a_schema_is_found_by_name() {
    let sandbox = with_input(r#"{"process_id":"7","n":1}"#);
    let run = |table, schema| {
        sandbox.run(&["run", "in.json", "--set", "schemas.Mine=n:int", "--table", table, "--schema", schema])
    };
    run("A", "Syslog").exits(0);
    run("B", "Mine").exits(0);
    run("C", "Mien").exits(2).says("nearest name is `Mine`");
    let syslog = &sandbox.query("A")[0];
    assert_eq!((syslog.as_object().unwrap().len(), &syslog["ProcessID"]), (17, &json!(7)));
    assert_eq!(sandbox.query("B"), [json!({"n": 1})]);
}

#[test]
fn add_columns_widens_a_table_and_keeps_its_loose_names() {
    for declared in [&[][..], &["--schema", "UserName:string"]] {
        let cluster = FaultyCluster::with_table("UserName:string,n:string");
        let sandbox = with_input(r#"{"user":{"name":"a","id":7},"n":1} {"UserName":"b","user_name":"c"}"#);
        sandbox
            .run(&cluster.run_args(&[&["in.json", &property("add_columns=true")], declared].concat()))
            .exits(0);
        let expected = [
            json!({"UserName": "a", "n": "1", "user_id": 7, "AdditionalFields": null}),
            json!({"UserName": "b", "n": "", "user_id": null, "AdditionalFields": {"user_name": "c"}}),
        ];
        assert_eq!(cluster.sandbox.query("T"), expected);
    }
}

#[test]
fn a_missing_table_stops_the_start_unless_tables_go_unchecked() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long"), with_input(numbered(0..1)));
    let other = property("tables=[{table: Absent, schema: 'n:long'}]");
    sandbox.run(&cluster.run_args(&["in.json", &other])).exits(1).says(".create-merge table ['Absent']");
    assert!(cluster.numbers().is_empty());
    sandbox.run(&cluster.run_args(&["in.json", &other, &property("validate_tables=false")])).exits(0);
    assert_eq!(cluster.numbers(), [0]);
}

#[test]
fn a_role_that_cannot_read_schemas_is_told_its_choices() {
    let cluster = for_an_ingestor("n:long,Text:string,o:dynamic");
    let sandbox = with_input("{\"n\":1,\"text\":\"a\",\n\"o\":{\"k\":[1,\n2]}}\nplain");
    let refused = sandbox.run(&cluster.run_args(&["in.json"])).exits(1);
    refused.says(".add database ['logs'] monitors ('aadapp=1;2')").says("`schema: none`");
    sandbox.run(&cluster.run_args(&["in.json", "--schema", "none", "--format", "csv"])).exits(2).says("JSON");
    sandbox.run(&cluster.run_args(&["in.json", "--schema", "none"])).exits(3);
    assert_eq!(cluster.sandbox.query("T"), [json!({"n": 1, "Text": "", "o": {"k": [1, 2]}})]);
    assert_eq!(sandbox.dead_letters()[0]["record"], "plain");
}

#[test]
fn a_json_mapping_gets_the_whole_event_and_what_it_reads_of_ours() {
    let event = r#"{"ts":1700000000.25,"k8s":{"pod.name":"p"},"extra":""}"#;
    let sandbox = with_input(format!("{event}\n{{\"ts\":1,\"k8s\":null,\"_raw\":\"own\"}}"));
    let mapping = property(
        "mapping=[{Column: At, Path: $._time, Transform: DateTimeFromUnixMilliseconds}, {Column: Raw, Path: $._raw},
            {Column: Pod, Path: \"$.k8s['pod.name']\"}, {Column: Via, Path: $.cribl_output},
            {Column: Rest, Path: $, Transform: DropMappedFields}]",
    );
    let schema = "At:datetime,Raw:string,Pod:string,Via:string,Rest:dynamic";
    sandbox.run(&["run", "in.json", "--schema", schema, &mapping]).exits(0);
    let rows = sandbox.query("events");
    let cells =
        |row: &Value, columns: &[&str]| Value::from_iter(columns.iter().map(|name| row[name].clone()));
    assert!(rows[0]["At"].as_str().unwrap().starts_with("2023-11-14T22:13:20.25"), "{}", rows[0]);
    assert_eq!(cells(&rows[0], &["Raw", "Pod", "Via"]), json!([event, "p", "default"]));
    assert_eq!((&rows[0]["Rest"]["extra"], &rows[1]["Raw"]), (&json!(""), &json!("own")));
}

#[test]
fn other_mappings_get_the_positions_or_fields_that_they_read() {
    let by_field = "[{Column: A, Field: src}, {Column: B, Field: b}]";
    for (mapping, format) in [
        (
            "[{Column: A, Ordinal: 2}, {Column: B, Ordinal: 0}]",
            &["--set=targets.0.properties.columns.A=src"][..],
        ),
        (by_field, &[]),
        (by_field, &["--format", "avro"]),
    ] {
        let sandbox = with_input(r#"{"b":"x","src":"7"}"#);
        sandbox.query(".create table events (A:long,B:string)");
        sandbox
            .run(&[&["run", "in.json", &property(&format!("mapping={mapping}"))], format].concat())
            .exits(0);
        assert_eq!(sandbox.query("events"), [json!({"A": 7, "B": "x"})]);
    }
    let nested = property("mapping=[{Column: A, Path: $.a.b}]");
    let refused =
        with_input("{}").run(&["run", "in.json", "--schema", "A:long", "--format", "parquet", &nested]);
    refused.exits(2).says("use a JSON mapping");
}

#[test]
fn a_missing_mapping_holds_its_table_alone_until_it_appears() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long"), Sandbox::new());
    cluster.sandbox.query(".create table U (n:long)");
    let mapped = property("tables=[{table: U, mapping: m}]");
    let running =
        sandbox.start(&cluster.run_args(&["--listen", "127.0.0.1:0", "--max-open-time", "10ms", &mapped]));
    assert_eq!(post(&running.address(), "/", &[], r#"{"SystemS3":"U","k":1} {"n":0}"#).status, 200);
    eventually("the other table has its row", || cluster.numbers() == [0]);
    assert!(running.output().contains("no mapping `m`"), "{}", running.output());
    cluster.sandbox.query(r#".create table U ingestion json mapping 'm' '[{"Column":"n","Path":"$.k"}]'"#);
    eventually("the pending event is a row", || numbers(&cluster.sandbox.query("U")) == [1]);
}

#[test]
fn a_stored_mapping_is_remembered_for_a_start_with_no_answer() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long,text:string"), with_input(numbered(0..1)));
    let mapping = r#"[{"Column":"n","Ordinal":"1"},{"Column":"text","Ordinal":"0"}]"#;
    cluster.sandbox.query(&format!(".create table T ingestion csv mapping 'm' '{mapping}'"));
    let stored = property("mapping=m");
    sandbox.run(&cluster.run_args(&["in.json", &stored])).exits(0);
    fail_readings(&cluster, 503, json!({}));
    sandbox.write("more.json", numbered(1..2));
    sandbox.run(&cluster.run_args(&["more.json", &stored])).exits(0);
    assert_eq!(cluster.numbers(), [0, 1]);
}

#[test]
fn a_mapping_that_cannot_be_read_takes_only_json() {
    let (cluster, sandbox) = (for_an_ingestor("n:long,raw:string"), with_input(r#"{"k":1}"#));
    let mapping = r#"[{"Column":"n","Path":"$.k"},{"Column":"raw","Path":"$._raw"}]"#;
    cluster.sandbox.query(&format!(".create table T ingestion json mapping 'm' '{mapping}'"));
    let stored = property("mapping=m");
    sandbox.run(&cluster.run_args(&["in.json", &stored, "--format", "csv"])).exits(1).says("monitors");
    sandbox.run(&cluster.run_args(&["in.json", &stored])).exits(0);
    assert_eq!(cluster.sandbox.query("T"), [json!({"n": 1, "raw": r#"{"k":1}"#})]);
}

#[test]
fn system_fields_fill_their_columns_or_are_added_on_request() {
    let sandbox = with_input(r#"{"n":1} {"n":2,"cribl_input":"own","cribl_route":"own"} {}"#);
    let schema = "n:long,cribl_input:string,AdditionalFields:dynamic";
    let run = |table, more: &[&str]| {
        sandbox.run(&[&["run", "in.json", "--table", table, "--schema", schema], more].concat())
    };
    run("Unset", &[]).exits(3);
    assert_eq!(sandbox.query("Unset")[0], json!({"n": 1, "cribl_input": "INPUT", "AdditionalFields": null}));
    run("Set", &[&property("system_fields=['cribl_*put', cribl_route]")]).exits(3);
    let row = |n, input, route| json!({"n": n, "cribl_input": input, "AdditionalFields": {"cribl_route": route, "cribl_output": "default"}});
    assert_eq!(sandbox.query("Set"), [row(1, "INPUT", "default"), row(2, "own", "own")]);
    run("Wrong", &[&property("system_fields=cribl_pip")]).exits(2).says("matches none of cribl_pipe");
}

#[test]
fn a_target_is_on_only_in_its_environment() {
    let sandbox = with_input(numbered(0..1));
    let targets = "- {name: a, environment: test, tags: [x, y], properties: {out: out, table: Test}}
- {name: b, environment: live, properties: {out: out, table: '${ONLY_SET_THERE}'}}";
    sandbox.write("c.yml", format!("environment: live\ntargets:\n{targets}"));
    sandbox.run(&["run", "in.json", "-c", "c.yml", "--environment", "other"]).exits(2).says("`environment`");
    sandbox
        .start_with(&["run", "in.json", "-c", "c.yml"], &[("ADXFLOW_ENVIRONMENT", "test")])
        .finish()
        .exits(0);
    assert_eq!((sandbox.files("out").len(), sandbox.rows("Test").len()), (1, 1));
}

#[test]
fn dont_send_logs_touches_neither_the_cluster_nor_the_queue() {
    let cluster = FaultyCluster::with_table("n:long");
    let sandbox = with_input(numbered(0..2) + "{not JSON}\n");
    sandbox.write("earlier.json", numbered(2..3));
    cluster.fail(Call::Upload, usize::MAX, || Fault::status(503));
    sandbox.run(&cluster.run_args(&["earlier.json", "--max-wait", "0"])).exits(1);
    cluster.heal();

    let calls = || [Call::Command, Call::Resources, Call::Upload].map(|call| cluster.requests(call).len());
    let before = calls();
    let dry =
        sandbox.run(&cluster.run_args(&["in.json", "earlier.json", &property("debug.dont_send_logs=true")]));
    dry.exits(0).says("Read 4 records").says("`logs.T` (3)").says("dead letters").says("not stored (1)");
    assert_eq!((calls(), sandbox.dead_letters().len()), (before, 0));
    sandbox.run(&cluster.run_args(&["in.json"])).exits(3);
    assert_eq!(cluster.numbers(), [0, 1, 2]);
}

#[test]
fn a_refused_change_of_table_names_the_roles_that_suffice() {
    let cluster = FaultyCluster::with_table("n:long");
    let denial = json!({"error": {"code": "Forbidden", "@message": "Principal 'aadapp=1;2' may not"}});
    let is_a_change = |request: &Request| String::from_utf8_lossy(&request.body).contains(".create-merge");
    cluster.inject(move |request| is_a_change(request).then(|| Fault::json(403, denial.clone())));
    let refusal = |settings: &[&str]| {
        let finished = cluster.load(&with_input(numbered(0..1)), settings);
        finished.exits(1).says(".add database ['logs'] users ('aadapp=1;2')")
    };
    refusal(&["add_columns=true"]).says(".add table ['T'] admins ('aadapp=1;2')");
    cluster.sandbox.query(".drop table T");
    assert!(!refusal(&["create_tables=true"]).stderr.contains("admins"));
}

#[test]
fn a_stored_csv_mapping_is_read_as_the_service_prints_it() {
    let cluster = FaultyCluster::with_table("At:datetime,Since:datetime,Site:string");
    let mapping = r#"[{"Column":"At","Ordinal":1,"Transform":"DateTimeFromUnixMilliseconds"},
        {"Column":"Since","Ordinal":0,"Transform":"DateTimeFromUnixSeconds"},{"Column":"Site","ConstValue":"west"}]"#;
    cluster.sandbox.query(&format!(".create table T ingestion csv mapping 'm' ```{mapping}```"));
    let fill_out = |body: String| {
        assert!(body.contains(r#"\"west\""#));
        body.replace(r#"\"west\""#, r#"\"west\",\"Ordinal\":0,\"CsvDataType\":\"string\""#)
    };
    cluster.inject(move |request| {
        let is_listing = String::from_utf8_lossy(&request.body).contains("ingestion mappings");
        is_listing.then(|| Fault::Rewrite(Box::new(fill_out)))
    });
    cluster.load(&with_input(r#"{"at":1700000000250,"since":1600000000.5}"#), &["mapping=m"]).exits(0);
    let row = json!({"At": "2023-11-14T22:13:20.2500000Z", "Since": "2020-09-13T12:26:40.5000000Z", "Site": "west"});
    assert_eq!(cluster.sandbox.query("T"), [row]);
}
