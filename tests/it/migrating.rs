//! Configs and tables as the users of VirtualMetric and Cribl have them, and the page that tells them how to move.

use adxflow::config::{Config, Override, Scope};
use serde_json::{Value, json};

use crate::harness::{Finished, Sandbox};

const SECRET: &str = "tenant_id: t, client_id: c, client_secret: s,";

/// Runs a VirtualMetric target on the embedded cluster, with an event for each table that `named` has.
fn run(sandbox: &Sandbox, properties: &str, named: &[&str]) -> Finished {
    let place = "endpoint: 'https://mine.westus.kusto.windows.net', database: logs";
    sandbox.write(
        "c.yml",
        format!("targets:\n- {{name: adx, type: azdx, properties: {{{place}, {properties}}}}}"),
    );
    let event = |name: &&str| json!({"SystemS3": name, "Message": name}).to_string();
    sandbox.write("in.json", named.iter().map(event).collect::<String>());
    sandbox.run(&["run", "in.json", "-c", "c.yml", "--endpoint", "local"])
}

fn messages(sandbox: &Sandbox, table: &str) -> Value {
    sandbox.query(table).iter().map(|row| row["Message"].clone()).collect()
}

#[test]
fn one_table_fills_with_a_secret_or_with_managed_identity() {
    for credentials in [SECRET, ""] {
        let sandbox = Sandbox::new();
        run(&sandbox, &format!("{credentials} table: hosts"), &["a"]).exits(0);
        assert_eq!(messages(&sandbox, "hosts"), json!(["a"]));
    }
}

#[test]
fn listed_tables_fill_in_their_own_formats_and_the_catch_all_takes_the_rest() {
    let columns = "schema: 'TimeGenerated:datetime,Code:int,Message:string'";
    let with_formats = format!(
        "format: parquet, compression: zstd, tables: [{{table: a, {columns}, format: parquet, compression: zstd}},
        {{table: b, {columns}, format: avro, compression: snappy}},
        {{table: c, {columns}, format: parquet, compression: brotli}}]"
    );
    let by_name = format!("tables: [{{name: a, {columns}}}, {{name: b, {columns}}}, {{name: c, {columns}}}]");
    for tables in [with_formats, by_name] {
        let sandbox = Sandbox::new();
        let catch_all = "table: rest, schema: 'Timestamp:datetime,Message:string'";
        run(&sandbox, &format!("{SECRET} {catch_all}, {tables}"), &["a", "b", "c", "d"]).exits(0);
        let found = ["a", "b", "c", "rest"].map(|table| messages(&sandbox, table));
        assert_eq!(json!(found), json!([["a"], ["b"], ["c"], ["d"]]));
    }
}

#[test]
fn a_target_with_no_table_delivers_to_those_of_the_cluster() {
    let sandbox = Sandbox::new();
    sandbox.query(".create table found (Message:string)");
    let tuning = "format: parquet, batch_size: 2, max_size: 500000000, timeout: 45, flush_immediately: false";
    run(&sandbox, &format!("{SECRET} {tuning}"), &["found"; 3]).exits(0).says("3 rows").says("2 blobs");
    assert_eq!(messages(&sandbox, "found"), json!(["found", "found", "found"]));
}

#[test]
fn a_debugging_target_logs_more_and_sends_nothing() {
    let sandbox = Sandbox::new();
    sandbox.query(".create table found (Message:string)");
    let debugging = format!("{SECRET} debug: {{status: true, dont_send_logs: true}}");
    run(&sandbox, &debugging, &["found"]).exits(0).says("Read 1 record");
    assert_eq!(messages(&sandbox, "found"), json!([]));
    run(&sandbox, "debug: {status: true}", &["found"]).exits(0).says("DEBUG");
}

#[test]
fn a_field_format_runs_and_an_unknown_pipeline_does_not() {
    let sandbox = Sandbox::new();
    run(&sandbox, &format!("{SECRET} field_format: asim"), &["a"]).exits(0).says("1 row");
    sandbox.run(&["check", "--offline", "-c", "c.yml"]).exits(0);
    sandbox.run(&["run", "--set", "targets.0.pipelines=[a]"]).exits(2).says("there is no pipeline `a`");
}

#[test]
fn the_usual_cribl_table_fills_in_both_modes_with_or_without_its_mapping() {
    // In another order than the table's, so that the rows show it to have been followed.
    let entry = |(ordinal, name): (u8, &str)| json!({"Name": name, "Ordinal": ordinal.to_string(), "ConstValue": null});
    let mapping = Value::from_iter([(2, "_raw"), (0, "_time"), (1, "cribl_pipe")].map(entry));
    let event = r#"{"time":1700000000.5,"text":"a,\"b\""}"#;
    for mode in ["queued", "streaming"] {
        for mapped in [&[][..], &["--set", "targets.0.properties.mapping=m"]] {
            let sandbox = Sandbox::new();
            sandbox.write("in.log", format!("{event}\nplain text\n"));
            sandbox.query(".create table T (_raw: string, _time: long, cribl_pipe: dynamic)");
            sandbox.query(&format!(".create table T ingestion csv mapping 'm' '{mapping}'"));
            let finished =
                sandbox.run(&[&["run", "in.log", "--table", "T", "--mode", mode], mapped].concat());
            assert!(!finished.exits(0).stdout.contains("queued ingestion"));
            let rows = sandbox.query("T");
            assert_eq!(rows[0], json!({"_raw": event, "_time": 1_700_000_000, "cribl_pipe": "passthru"}));
            assert_eq!((&rows[1]["_raw"], rows.len()), (&json!("plain text"), 2));
        }
    }
}

#[test]
fn every_key_on_the_migration_page_loads_where_the_page_puts_it() {
    let mut loaded = 0;
    for line in include_str!("../../docs/migrating.md").lines() {
        let ["", _, ours, note, ""] = line.split('|').collect::<Vec<_>>()[..] else { continue };
        let place = match note.trim().split('.').next() {
            Some("Top level") => "",
            Some("Target") => "targets.0.",
            _ => "targets.0.properties.",
        };
        let parse = |setting: &str| {
            let (key, value) = setting.split_once(": ").unwrap();
            let (name, key, value) = (setting.to_owned(), format!("{place}{key}"), value.to_owned());
            Override { name, scope: Scope::RootYaml, key, value }
        };
        let settings: Vec<_> = ours.split('`').skip(1).step_by(2).map(parse).collect();
        // A proxy's address is refused without its token.
        for together in settings.chunks(if ours.contains("function_app") { 2 } else { 1 }) {
            Config::load(None, together).unwrap();
        }
        loaded += settings.len();
    }
    assert!(loaded > 90, "only {loaded} keys were found");
}
