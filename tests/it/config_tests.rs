//! `adxflow test` and `preview --source`.

use serde_json::json;

use crate::harness::{Finished, Sandbox};

const CONFIG: &str = "
sources:
  - {name: web, type: http, pipelines: [clean], properties: {listen: 8080, token: '${UNSET_TOKEN}'}}
  - {name: hosts, type: syslog, properties: {listen: 5514}}
  - {name: hec, type: splunk_hec, properties: {listen: 8088, auth: none}}
pipelines:
  - name: clean
    functions:
      - {drop: {}, filter: 'n == 0'}
      - {aggregate: {window: 1h, values: {total: sum(bytes)}}, filter: bytes}
routes: [{filter: 'n == 2', table: audit}]
targets: [{name: t, properties: {endpoint: 'https://cluster.invalid', database: logs, table: logs}}]
";

fn test(case: &str) -> Finished {
    let sandbox = Sandbox::new();
    sandbox.write("a.yml", format!("{CONFIG}tests:\n- {case}\n"));
    let finished = sandbox.run(&["test", "-c", "a.yml"]);
    assert!(!sandbox.path("adxflow-data").exists());
    finished
}

#[test]
fn a_test_passes_on_the_rows_that_it_names_in_any_order() {
    for case in [
        r#"{source: web, input: ['{"n":0}', '{"n":1,"a":"x"}', '{"n":2}'], rows: [{table: audit, row: {n: 2}}, {a: x}]}"#,
        r#"{source: web, input: ['{"ts":1772323200,"bytes":2}', '{"ts":1772323201,"bytes":3}'], rows: [{total: 5}]}"#,
        r#"{source: web, input: ['{"n":1}', '{"n":'], rows: [{n: 1, absent: null}], dead_letters: 1}"#,
        "{source: hosts, input: '<13>1 2026-03-01T00:00:00Z h app - - - hi', rows: [{host: h, timestamp: '2026-03-01T00:00:00Z'}]}",
        r#"{source: hec, input: '{"event":{"n":1},"host":"h"}', rows: [{n: 1, host: h}]}"#,
    ] {
        test(case).exits(0).says("1 test, 0 failed");
    }
}

#[test]
fn a_difference_is_named_and_exits_1() {
    for (rest, difference) in [
        ("rows: [{n: 2}]", "row 1: `n`: expected 2, got 1"),
        ("rows: [{n: '1'}]", "`n`: expected \"1\", got 1"),
        ("rows: [{table: audit, row: {n: 1}}]", "expected the table `audit`, got \"logs\""),
        ("rows: [{n: 1}, {n: 1}]", "row 2 is missing"),
        ("rows: []", "a row is not expected"),
        ("rows: [{n: 1}], dead_letters: 1", "expected 1 dead letter, got 0"),
    ] {
        test(&format!(r#"{{name: one, source: web, input: '{{"n":1}}', {rest}}}"#))
            .exits(1)
            .says("FAIL one")
            .says(difference);
    }
    test("{source: wob, input: a, rows: []}").exits(2).says("there is no source `wob`");
    test("{input: a, rows: []}").exits(2).says("give the test a `source`");
}

#[test]
fn preview_takes_a_file_as_a_listener_would() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yml", CONFIG.replace("${UNSET_TOKEN}", "token"));
    let preview = |source, input: &str| {
        sandbox.write("in.log", input);
        sandbox.run(&["preview", "-c", "a.yml", "--source", source, "in.log"])
    };
    let counted = preview("hosts", "22 <13>1 - - a - - - x\ny\n<13>1 - h a - - - z\n").exits(0).json_lines();
    let seen = Vec::from_iter(counted.iter().map(|event| json!([event["host"], event["message"]])));
    assert_eq!(seen, [json!(["127.0.0.1", "x\ny"]), json!(["h", "z"])]);
    let enveloped = preview("hec", r#"{"event":"a","index":"i"}{"event":"b"}"#).exits(0).json_lines();
    assert_eq!(json!([enveloped[0]["index"], enveloped[1]["_raw"]]), json!(["i", "b"]));
    assert_eq!(preview("web", "{\"n\":0}\n{\"n\":1}\n").exits(0).json_lines().len(), 1);
}
