//! `adxflow import cribl`.

mod packs;

use serde_json::{Value, json};

use crate::harness::{Finished, Sandbox};

const SECRET: &str = "hunter2-hunter2";
const VARIABLES: [(&str, &str); 3] =
    [("ADX_MAIN_CLIENT_SECRET", "x"), ("ADX_AUDIT_CLIENT_SECRET", "x"), ("TZ", "EST5")];

/// JSON is YAML too.
fn cribl(routes: Value, functions: Value) -> Sandbox {
    let adx = |table: &str| {
        json!({
            "type": "azure_data_explorer", "clusterUrl": "http://127.0.0.1:1", "database": "logs", "table": table,
            "tenantId": "t", "clientId": "c", "oauthType": "clientSecret", "clientSecret": SECRET, "compress": "gzip",
            "reportLevel": "doNotReport", "maxFileSizeMB": 64, "pqMaxSize": "5GB", "systemFields": [],
            "extentTags": [{"prefix": "dropBy", "value": "old"}], "ingestIfNotExists": [{"value": "${HOME}"}],
        })
    };
    let outputs = json!({"outputs": {
        "main": adx("Main"), "audit": adx("Audit"), "splunk": {"type": "splunk_hec", "token": SECRET},
        "default": {"type": "default", "defaultId": "main"},
    }});
    let sandbox = Sandbox::new();
    sandbox.write("cribl/local/cribl/outputs.yml", outputs.to_string());
    sandbox.write("cribl/local/cribl/pipelines/route.yml", json!({"routes": routes}).to_string());
    sandbox.write("cribl/local/cribl/pipelines/p/conf.yml", json!({"functions": functions}).to_string());
    sandbox.write("cribl/data/lookups/sites.csv", "ip,site\n10.0.0.1,paris\n");
    sandbox
}

fn with_functions(functions: Value) -> Sandbox {
    cribl(
        json!([{"name": "all", "filter": "true", "pipeline": "p", "output": "default", "final": true}]),
        functions,
    )
}

fn import(sandbox: &Sandbox) -> Finished {
    let imported = sandbox.run(&["import", "cribl", "cribl"]);
    assert!(!format!("{imported:?}").contains(SECRET));
    sandbox.write("a.yml", &imported.stdout);
    imported
}

fn preview(sandbox: &Sandbox, flags: &[&str], input: &str) -> Finished {
    sandbox.write("in.log", input);
    sandbox.start_with(&[&["preview", "-c", "a.yml", "in.log"], flags].concat(), &VARIABLES).finish()
}

#[track_caller]
fn events(functions: Value, input: &str) -> Vec<Value> {
    let sandbox = with_functions(functions);
    import(&sandbox).exits(0);
    preview(&sandbox, &["--parser", "none"], input).exits(0).json_lines()
}

fn fields(mut event: Value) -> Value {
    event.as_object_mut().unwrap().retain(|name, _| !["_raw", "_time"].contains(&&name[..]));
    event
}

#[test]
fn outputs_become_targets_and_what_is_left_is_listed() {
    let imported = import(&with_functions(json!([])))
        .exits(0)
        .says("client_secret: '${ADX_MAIN_CLIENT_SECRET}'")
        .says("max_size: '64MB'")
        .says("extent_tags: ['drop-by:old']")
        .says("outputs.yml: output `main`: confirmation is on")
        .says("output `main`: `pqMaxSize` cannot be carried over")
        .says("output `main`: `ingest_if_not_exists` is left out")
        .says("output `splunk`: not imported");
    assert!(!imported.stdout.contains("report_level") && !imported.stdout.contains("HOME"));
}

#[test]
fn routes_send_each_event_where_cribl_did() {
    let routes = json!([
        {"name": "off", "filter": "true", "output": "devnull", "disabled": true},
        {"name": "copy", "filter": "n == 1", "pipeline": "passthru", "output": "audit", "final": false, "clones": [{}]},
        {"name": "noise", "filter": "n == 2", "output": "devnull", "disabled": null},
        {"name": "other", "filter": "n == 3", "output": "splunk"},
    ]);
    let sandbox = cribl(routes, json!([]));
    import(&sandbox).exits(1).says("route `other` DROPS its events").says("route `off` is disabled");
    let rows =
        preview(&sandbox, &["--rows"], "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n{\"n\":4}\n").exits(0).json_lines();
    let mut sent: Vec<_> = rows.iter().map(|row| format!("{} {}", row["table"], row["row"]["n"])).collect();
    sent.sort();
    assert_eq!(sent, ["\"Audit\" 1", "\"Main\" 1", "\"Main\" 4"]);
}

#[test]
fn a_parsers_keep_is_exclusive_only_when_alone() {
    for (mut conf, expected) in [
        (json!({"keep": ["a"]}), json!({"a": "1"})),
        (json!({"keep": ["g1"], "remove": ["g*"]}), json!({"a": "1", "g1": "2"})),
        (json!({"keep": ["g*"], "fieldFilterExpr": "value == 0"}), json!({"g1": "2", "g2": "3"})),
        (json!({"keep": ["!g2", "g*"], "remove": ["g*"]}), json!({"a": "1", "g1": "2"})),
    ] {
        (conf["type"], conf["mode"]) = (json!("kvp"), json!("extract"));
        let event =
            events(json!([{"id": "serde", "filter": "true", "conf": conf}]), "a=1 g1=2 g2=3").remove(0);
        assert_eq!(fields(event), expected, "{conf}");
    }
}

#[test]
fn functions_keep_their_effect_and_text_stays_text() {
    let odd = "a: 'b' #c\n- ${HOME} \"\\ \u{2028}";
    let functions = json!([
        {"id": "comment", "conf": {"comment": "first\n- drop: {}"}},
        {"id": "drop", "filter": "_raw.includes('debug')", "conf": {}, "description": odd},
        {"id": "drop", "disabled": true},
        {"id": "mask", "conf": {"rules": [{"matchRegex": "/(pin=)\\d+/g", "replaceExpr": "`${g1}X`"}]}},
        {"id": "serde", "conf": {"type": "kvp", "mode": "extract", "srcField": "_raw", "cleanFields": false}},
        {"id": "regex_extract", "conf": {"regex": "/^(?<day>[\\d-]+)/", "source": "_raw", "iterations": 100}},
        {"id": "auto_timestamp", "conf": {"srcField": "_raw", "dstField": "_time"}},
        {"id": "numerify", "conf": {"ignoreFields": ["id"]}},
        {"id": "rename", "conf": {"rename": [{"currentName": "src", "newName": "ip"}]}},
        {"id": "lookup", "conf": {"file": "sites.csv", "inFields": [{"eventField": "ip"}],
            "outFields": [{"lookupField": "site", "eventField": "city"}]}},
        {"id": "sampling", "conf": {"rules": [{"filter": "n == 9", "rate": 5}]}},
        {"id": "eval", "filter": "n == 1", "final": true, "conf": {"keep": ["n"], "add": [
            {"name": "n", "value": "n + 1"}, {"name": "n", "value": "n * 10"},
            {"name": "null", "value": json!(odd).to_string()}]}},
        {"id": "drop"},
    ]);
    let mut events = events(functions, "debug n=1\n2026-03-01 00:00:00 n=1 id=007 pin=1234 src=10.0.0.1\n");
    assert_eq!(events.len(), 1);
    assert_eq!(events[0]["_time"].as_f64(), Some(1_772_341_200.0), "midnight, five hours behind UTC");
    assert_eq!(
        fields(events.remove(0)),
        json!({"n": 20, "id": "007", "pin": "X", "day": "2026-03-01", "ip": "10.0.0.1", "city": "paris",
            "sampled": 1, "null": odd})
    );
}

#[test]
fn a_mask_on_a_field_leaves_the_record_alone_as_in_cribl() {
    let functions = json!([
        {"id": "serde", "conf": {"type": "json"}},
        {"id": "mask", "conf": {"fields": ["user.name"], "rules": [{"matchRegex": "/^.*\\./g"}]}},
    ]);
    let line = r#"{"user":{"name":"CORP.alice"}}"#;
    let event = events(functions, line).remove(0);
    assert_eq!((&event["user"], &event["_raw"]), (&json!({"name": "alice"}), &json!(line)));
}

#[test]
fn a_wildcard_that_removes_the_record_in_cribl_removes_it_here() {
    let functions = json!([
        {"id": "serde", "conf": {"type": "csv", "fields": ["a", "b"]}},
        {"id": "serialize", "conf": {"type": "json", "fields": ["a"], "dstField": "text"}},
        {"id": "eval", "conf": {"keep": ["text"], "remove": ["*"]}},
    ]);
    let event = events(functions, "1,private").remove(0);
    assert!(!event.to_string().contains("private"), "{event}");
    assert_eq!(event["text"], r#"{"a":"1"}"#);
}

#[test]
fn a_config_with_a_gap_does_not_run() {
    for (function, reason) in [
        (
            json!({"id": "mask", "conf": {"rules": [{"matchRegex": "/(/"}]}}),
            "conf.yml: function 1 (`mask`) is NOT IMPORTED",
        ),
        (json!({"id": "drop", "filter": "C.Crypto.decrypt(a)"}), "function 1 (`drop`) is NOT IMPORTED"),
        (json!({"id": "redis", "conf": {"url": SECRET}}), "adxflow does not use Redis"),
        (json!({"id": "publish_metrics"}), "it is a metrics function"),
        (json!({"id": "tee"}), "no function with its effect"),
        (json!({"id": "rename", "conf": {"novel": 1}}), "`novel` cannot be carried over"),
        (json!({"id": "chain", "conf": {"processor": "absent"}}), "it chains `absent`"),
    ] {
        let sandbox = with_functions(json!([function]));
        import(&sandbox).exits(1).says(reason).says("name: 'p (incomplete)'");
        preview(&sandbox, &[], "pin=1").exits(2).says("there is no pipeline `p`");
        // No event passes through a pipeline that nothing names.
        import(&cribl(json!([]), json!([function]))).exits(0).says(reason);
    }
    for (route, missing) in [
        (json!({"name": "r", "filter": "tags.some(", "output": "devnull"}), "finish route r"),
        (json!({"name": "r", "pipeline": "pack:scrub"}), "pack:scrub"),
    ] {
        let sandbox = cribl(json!([route]), json!([]));
        import(&sandbox).exits(1).says(missing);
        preview(&sandbox, &[], "pin=1").exits(2).says(missing);
    }
    import(&cribl(json!([{"filter": "__inputId == 'http:in'"}]), json!([]))).exits(1).says("set __inputId");
}

#[test]
fn local_files_beat_the_defaults_and_wrong_input_is_named() {
    let sandbox = with_functions(json!([]));
    sandbox.write("cribl/default/cribl/pipelines/p/conf.yml", "functions:\n  - id: code\n");
    sandbox.write("cribl/default/scrub/pipelines/route.yml", "routes: []\n");
    import(&sandbox).exits(0).says("name: 'pack:scrub'");
    sandbox.run(&["import", "cribl", "cribl/local/cribl/pipelines/p/conf.yml"]).exits(0).says("- name: p\n");
    sandbox.run(&["import", "cribl", "cribl/data"]).exits(2).says("found no outputs.yml");
    sandbox.run(&["import", "cribl", "absent"]).exits(2).says("cannot read absent");
    sandbox.write("cribl/local/cribl/outputs.yml", format!("outputs:\n  a: {{clientSecret: {SECRET}\n"));
    import(&sandbox).exits(2).says("outputs.yml");
    sandbox.write("cribl/other/route.yml", "routes: []\n");
    import(&sandbox).exits(2).says("one worker group at a time");
}
