//! `adxflow check`.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use crate::faults::{Call, Fault, FaultyCluster, Request};
use crate::harness::{Finished, Running, Sandbox, eventually};

fn check(cluster: &FaultyCluster, settings: &str, flags: &[&str]) -> Finished {
    start_check(cluster, settings, flags).finish()
}

fn start_check(cluster: &FaultyCluster, settings: &str, flags: &[&str]) -> Running {
    let target =
        format!("{{name: adx, properties: {{endpoint: '{}', database: logs, {settings}}}}}", cluster.url);
    cluster.sandbox.write("check.yml", format!("max_wait: 1\ntargets: [{target}]"));
    cluster.sandbox.start(&[&["check", "-c", "check.yml"], flags].concat())
}

/// Refuses the commands that hold `words`, as the service does a principal with no role.
fn deny(cluster: &FaultyCluster, words: &'static str) {
    let denial =
        json!({"error": {"code": "Forbidden", "@message": "Principal 'aadapp=1;2' is not authorized"}});
    cluster.inject(move |request| says(request, words).then(|| Fault::json(403, denial.clone())));
}

fn says(request: &Request, words: &str) -> bool {
    String::from_utf8_lossy(&request.body).contains(words)
}

/// Runs every command that a check printed as a fix.
fn apply_fixes(cluster: &FaultyCluster, check: &Finished) {
    for (_, command) in check.stdout.lines().filter_map(|line| line.split_once("to fix it, run: ")) {
        cluster.sandbox.query(command);
    }
}

fn table_count(sandbox: &Sandbox) -> usize {
    sandbox.query(".show tables").len()
}

#[test]
fn offline_reads_the_config_and_touches_nothing() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long"), Sandbox::new());
    sandbox.run(&["check", "--offline"]).exits(0).says("ok    config: 0 sources, 1 target");
    sandbox.run(&["check", "--offline", "--endpoint", &cluster.url, "--database", "logs"]).exits(0);
    for (flags, fix) in [
        (&["--schema", "n:number"][..], "use bool, int"),
        (&["--listen", "0.0.0.0:0"], "--listen-token"),
        (&["--endpoint", "https://example.invalid", "--database", "d"], "trusted_hosts"),
        (&["adxflow.yml"], "-c FILE"),
        (&["--roundtrip"], "cannot be used with"),
    ] {
        sandbox.run(&[&["check", "--offline"], flags].concat()).exits(2).says(fix);
    }
    assert!(!sandbox.path("adxflow-data").exists());
    assert!(cluster.requests(Call::Command).is_empty() && cluster.requests(Call::Resources).is_empty());
}

#[test]
fn every_target_is_walked_even_after_one_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    let targets = "targets=[{name: a, properties: {out: file/out}}, {name: b, properties: {out: new/out}}, \
                   {name: c, properties: {endpoint: local}}]";
    let finished = sandbox.run(&["check", "--set", targets]).exits(1);
    let steps: Vec<_> = finished.stdout.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect();
    let last = ["target c", "ok    token", "ok    resources", "ok    tables", "ok    table events"];
    assert_eq!(
        steps,
        [&["ok    config", "target a", "FAIL  folder", "target b", "ok    folder"][..], &last].concat()
    );
    assert!(!sandbox.path("new").exists());
}

#[test]
fn a_missing_role_prints_its_grant() {
    let cluster = FaultyCluster::with_table("n:long");
    deny(&cluster, "schema as json");
    check(&cluster, "table: T", &[]).exits(1).says(".add database ['logs'] monitors ('aadapp=1;2')");
    check(&cluster, "table: T, schema: 'n:long'", &[]).exits(0).says("note  tables: not checked");
    deny(&cluster, ".create-merge");
    let refused =
        check(&cluster, "table: T, schema: 'n:long'", &["--roundtrip"]).exits(1).says("['logs'] users");
    assert!(!refused.stdout.contains("clean-up") && !refused.stdout.contains("admins"));
    deny(&cluster, ".get ingestion resources");
    check(&cluster, "table: T", &[]).exits(1).says(".add database ['logs'] ingestors ('aadapp=1;2')");
}

#[test]
fn the_fixes_for_missing_tables_and_columns_work() {
    let cluster = FaultyCluster::with_table("n:long");
    let tables =
        "table: T, schema: 'n:long,more:real', tables: [{table: Declared, schema: 'a:int'}, {table: Bare}]";
    check(&cluster, &format!("{tables}, create_tables: true"), &[]).exits(0).says("a run will create it");
    let failed = check(&cluster, tables, &[]).exits(1).says("has no column more").says("has no table Bare");
    apply_fixes(&cluster, &failed);
    check(&cluster, tables, &[]).exits(0).says("ok    table T: it has 2 columns");

    let retyped = "table: T, schema: 'n:string', create_tables: true";
    check(&cluster, retyped, &[]).exits(1).says("is long but the data has string");
    check(&cluster, "table: T, columns: {absent: a.b}", &[]).exits(1).says("FAIL  columns").says("absent");
}

#[test]
fn a_mapping_must_exist_for_the_format_and_fit_the_table() {
    let cluster = FaultyCluster::with_table("n:long, ['a b']:string");
    for format in ["json", "csv"] {
        let settings = format!("table: T, format: {format}, mapping: m");
        apply_fixes(
            &cluster,
            &check(&cluster, &settings, &[]).exits(1).says(&format!("no {format} mapping")),
        );
        check(&cluster, &settings, &[]).exits(0).says("ok    mapping of T: it fills 2 columns");
    }
    let stray = "table: T, format: json, mapping: [{Column: other, Path: $.a}]";
    check(&cluster, stray, &[]).exits(1).says("`other`");
}

#[test]
fn a_roundtrip_brings_every_type_back_in_every_format() {
    let sandbox = Sandbox::new();
    for (format, finding) in [
        ("parquet", "as parquet: 10 of 11 values"),
        ("avro", "as avro: 11 of 12 values"),
        ("json", "as json: 11 of 12 values"),
        ("multijson", "as multijson: 11 of 12 values"),
        ("csv", "as csv: 11 of 12 values"),
        ("raw", "as raw: 1 of 1 value"),
    ] {
        sandbox.run(&["check", "--roundtrip", "--format", format]).exits(0).says(finding);
    }
    let nanos = ["check", "--roundtrip", "--set", "targets.0.properties.timestamp_unit=nanos"];
    sandbox
        .run(&nanos)
        .exits(0)
        .says("the embedded cluster keeps microseconds")
        .says("as json: 1 of 1 value");
    assert_eq!(table_count(&sandbox), 0);
}

#[test]
fn streaming_needs_a_policy_and_its_roundtrip_is_streamed() {
    let cluster = FaultyCluster::with_table("n:long");
    let settings = "table: T, mode: streaming, fallback_to_queued: false";
    cluster.sandbox.query(".alter table T policy streamingingestion disable");
    apply_fixes(&cluster, &check(&cluster, settings, &[]).exits(1).says("FAIL  streaming to T"));
    check(&cluster, settings, &["--roundtrip"]).exits(0).says("as json: 11 of 12 values");
    assert_eq!((cluster.requests(Call::Stream).len(), cluster.requests(Call::Resources).len()), (2, 0));
}

#[test]
fn a_roundtrip_names_the_value_that_changed() {
    let cluster = FaultyCluster::with_table("n:long");
    let round = |body: String| body.replace("9007199254740993", "9007199254740992");
    cluster.inject(move |request| says(request, "| take").then(|| Fault::Rewrite(Box::new(round))));
    check(&cluster, "format: json, report_level: none", &["--roundtrip"])
        .exits(1)
        .says("FAIL  roundtrip as json: long went as 9007199254740993 and came back as 9007199254740992");
    assert_eq!(cluster.requests(Call::Post)[0].message()["FlushImmediately"], true);
    assert_eq!(table_count(&cluster.sandbox), 1);
}

#[test]
fn the_scratch_table_goes_after_a_failure_or_a_signal_or_else_is_named() {
    let cluster = FaultyCluster::with_table("n:long");
    cluster.fail(Call::Upload, usize::MAX, || Fault::status(503));
    check(&cluster, "", &["--roundtrip"]).exits(1).says("FAIL  roundtrip: uploading to");
    assert_eq!(table_count(&cluster.sandbox), 1);

    let uploads = cluster.requests(Call::Upload).len();
    let waiting = start_check(&cluster, "", &["--roundtrip", "--max-wait", "60"]);
    eventually("it is sending", || cluster.requests(Call::Upload).len() > uploads);
    waiting.signal("INT").exits(1).says("interrupted");
    assert_eq!(table_count(&cluster.sandbox), 1);

    cluster.heal();
    deny(&cluster, ".drop table");
    apply_fixes(&cluster, &check(&cluster, "", &["--roundtrip"]).exits(1).says("FAIL  clean-up"));
    assert_eq!(table_count(&cluster.sandbox), 1);
}

#[test]
fn the_engine_is_asked_whether_the_principal_of_the_token_may_ingest() {
    let [tenant, app, user] = [1, 2, 3].map(uuid::Uuid::from_u128);
    let cluster = FaultyCluster::with_table("n:long");
    for (claims, principal) in [
        (json!({"tid": tenant, "appid": app, "oid": user}), format!("aadapp={app};{tenant}")),
        (json!({"tid": tenant, "azp": app, "oid": user, "scp": "all"}), format!("aaduser={user};{tenant}")),
    ] {
        let settings =
            format!("table: T, token: 'e30.{}.c2ln'", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
        let question = format!("(principal='{principal}', accesstype='ingest', database='logs', table='T')");
        let mut answers = [true, false].into_iter();
        cluster.inject(move |request| {
            let is_allowed = says(request, &question).then(|| answers.next())??;
            let columns = ["a", "b", "c", "d"].map(|name| json!({"ColumnName": name}));
            Some(Fault::json(
                200,
                json!({"Tables": [{"Columns": columns, "Rows": [["", "", "", is_allowed]]}]}),
            ))
        });
        check(&cluster, &settings, &[]).exits(0).says("ok    role for T");
        check(&cluster, &settings, &[]).exits(1).says(&format!("['logs'] ingestors ('{principal}')"));
        deny(&cluster, ".show principal access");
        check(&cluster, &settings, &[]).exits(0).says("note  role for T: not checked");
        cluster.heal();
    }
}

#[test]
fn what_becomes_of_extreme_json_is_a_note() {
    let cluster = FaultyCluster::with_table("n:long");
    let settings = "mode: streaming, compression: none";
    check(&cluster, settings, &["--roundtrip"]).exits(0).says("ok    roundtrip of extremes: 2 of 2 values");
    let round = |body: String| body.replace("1e999", "2e999");
    cluster.inject(move |request| says(request, "| take").then(|| Fault::Rewrite(Box::new(round))));
    check(&cluster, settings, &["--roundtrip"])
        .exits(0)
        .says("note  roundtrip of extremes: huge_number went as [1e999] and came back as [2e999]");
    let refusal = json!({"error": {"code": "BadRequest_InvalidBlob", "@permanent": true}});
    cluster.inject(move |request| says(request, "1e999").then(|| Fault::json(400, refusal.clone())));
    check(&cluster, settings, &["--roundtrip"])
        .exits(0)
        .says("note  roundtrip of extremes: the cluster refuses")
        .says("as json: 11 of 12 values");
    assert_eq!(table_count(&cluster.sandbox), 1);
}
