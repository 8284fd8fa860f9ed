//! Packs, sources, and the functions whose effect in Cribl differs from that of their namesakes here.

use serde_json::{Value, json};

use super::{cribl, events, fields, import, preview};
use crate::harness::{Sandbox, gzip};

fn pack_files() -> [(&'static str, String); 7] {
    let functions = json!([
        {"id": "serde", "conf": {"type": "kvp"}},
        {"id": "numerify", "conf": {"format": "none", "digits": ".nan"}},
        {"id": "eval", "conf": {"add": [
            {"name": "site", "value": "C.Lookup('sites.csv').match(ip, 'site')"},
            {"name": "big", "value": "n > C.vars.limit"},
            {"name": "twice", "value": "C.vars.double(n)"}]}},
    ]);
    let vars = json!({
        "limit": {"type": "number", "value": "5"},
        "double": {"type": "expression", "value": "x * 2", "args": [{"name": "x", "type": "number"}]},
    });
    let routes = json!({"routes": [
        {"name": "noise", "filter": "_raw.includes('noise')", "pipeline": "devnull"},
        {"name": "pairs", "filter": "_raw.includes('=')", "pipeline": "pairs"},
        {"name": "rest", "filter": "true", "pipeline": "main"},
    ]});
    [
        ("package.json", json!({"name": "scrub"}).to_string()),
        (
            "default/pipelines/pairs/conf.yml",
            json!({"functions": functions}).to_string().replace("\".nan\"", ".nan"),
        ),
        ("default/pipelines/route.yml", routes.to_string()),
        ("default/route.yml", "routes: []".into()),
        ("default/vars.yml", vars.to_string()),
        ("data/lookups/sites.csv", "ip,site\n10.0.0.1,oslo\n".into()),
        ("data/samples/one.json", json!([{"_raw": "ip=10.0.0.1 n=7", "_time": 1_772_323_200}]).to_string()),
    ]
}

#[track_caller]
fn assert_runs_the_pack(sandbox: &Sandbox) {
    let shown =
        preview(sandbox, &["--parser", "none"], "ip=10.0.0.1 n=7\nnoise\nplain\n").exits(0).json_lines();
    let expected = [
        json!({"ip": "10.0.0.1", "n": 7, "site": "oslo", "big": true, "twice": 14}),
        json!({"cribl": "yes"}),
    ];
    assert_eq!(Vec::from_iter(shown.into_iter().map(fields)), expected);
}

#[test]
fn a_pack_imports_from_a_folder_or_a_file_with_tests_of_its_samples() {
    let (sandbox, mut archive) = (Sandbox::new(), tar::Builder::new(Vec::new()));
    pack_files().iter().for_each(|(name, text)| sandbox.write(&format!("pack/{name}"), text));
    archive.append_dir_all(".", sandbox.path("pack")).unwrap();
    sandbox.write("scrub.crbl", gzip(archive.into_inner().unwrap()));
    for path in ["pack", "scrub.crbl"] {
        let config = sandbox.run(&["import", "cribl", path, "--tests"]).exits(0).stdout;
        sandbox.write("a.yml", &config);
        assert_runs_the_pack(&sandbox);
        sandbox.run(&["test", "-c", "a.yml"]).exits(0).says("1 test, 0 failed");
        sandbox.write("a.yml", config.replace("x * 2", "x * 3"));
        sandbox.run(&["test", "-c", "a.yml"]).exits(1).says("`twice`: expected 14, got 21");
    }
    sandbox.write("lookups/scrub/sites.csv", "ip,site\n");
    sandbox.run(&["import", "cribl", "scrub.crbl"]).exits(2).says("differs from the pack's file");
}

#[test]
fn a_route_of_a_worker_group_runs_a_pack() {
    let sandbox = cribl(json!([{"name": "all", "pipeline": "pack:scrub"}]), json!([]));
    pack_files().iter().for_each(|(name, text)| sandbox.write(&format!("cribl/default/scrub/{name}"), text));
    import(&sandbox).exits(0);
    assert_runs_the_pack(&sandbox);
}

#[test]
fn each_clone_of_a_route_gets_its_fields() {
    let clones = json!([{"copy": "one"}, {"copy": "two"}]);
    let sandbox =
        cribl(json!([{"name": "r", "final": false, "clones": clones, "output": "audit"}]), json!([]));
    import(&sandbox).exits(0);
    let rows = preview(&sandbox, &["--source", "stdin", "--rows"], "a\n").exits(0).json_lines();
    let mut seen = Vec::from_iter(rows.iter().map(|own| format!("{} {}", own["table"], own["row"]["copy"])));
    seen.sort();
    assert_eq!(seen, [r#""Audit" "one""#, r#""Audit" "two""#, r#""Main" null"#]);
}

#[test]
fn sources_keep_their_ports_breakers_and_fields() {
    let sandbox = cribl(json!([{"filter": "__inputId == 'tcp:app'", "output": "audit"}]), json!([]));
    let inputs = json!({"inputs": {
        "app": {"type": "tcp", "port": 10060, "breakerRulesets": ["dated"], "metadata": [{"name": "team", "value": "'ops'"}]},
        "logs": {"type": "syslog", "udpPort": 9514, "tcpPort": 9514},
        "odd": {"type": "tcp", "port": "many"},
        "s3": {"type": "s3"},
        "off": {"type": "tcp", "port": 1, "disabled": true},
    }});
    let breakers =
        json!({"dated": {"rules": [{"type": "regex", "eventBreakerRegex": r"/[\n\r]+(?=\d{4}-)/"}]}});
    sandbox.write("cribl/local/cribl/inputs.yml", inputs.to_string());
    sandbox.write("cribl/local/cribl/breakers.yml", breakers.to_string());
    let imported = import(&sandbox)
        .exits(0)
        .says("0.0.0.0:9514")
        .says("source `odd`: not imported")
        .says("its type is `s3`");
    assert!(!imported.stdout.contains("name: 'off'"));

    let rows =
        preview(&sandbox, &["--source", "app", "--rows"], "2026-03-01 00:00:00 a\nb\n").exits(0).json_lines();
    let seen = Vec::from_iter(
        rows.iter().map(|own| json!([own["table"], own["row"]["team"], own["row"]["Message"]])),
    );
    assert_eq!(seen, [json!(["Audit", "ops", "2026-03-01 00:00:00 a\nb"])]);
}

#[test]
fn functions_have_cribls_effect() {
    let function = |id: &str, conf: Value| json!({"id": id, "conf": conf});
    let mask = |regex: &str, replace: &str| {
        function("mask", json!({"rules": [{"matchRegex": regex, "replaceExpr": replace}]}))
    };
    let json = || function("serde", json!({"type": "json"}));
    let header = json!({
        "existingOrNew": "new", "ruleType": "header", "headerLineRegex": "/^#/", "fieldsLineRegex": "/^#(.*)/",
        "delimiterRegex": "/,/", "nullFieldVal": "-", "cleanFields": true,
    });
    let lines = function("eval", json!({"add": [{"name": "_raw", "value": r"_raw.replaceAll(';', '\n')"}]}));
    for (functions, input, expected) in [
        (
            json!([function("regex_extract", json!({"regex": r"/(?<n>\d)/g"}))]),
            "1 2",
            json!([{"_raw": "1 2", "n": ["1", "2"]}]),
        ),
        (
            json!([function("regex_extract", json!({"regex": r"/(?<_NAME_0>[\w ]+):(?<_VALUE_0>\w+)/"}))]),
            "Account Name:bob",
            json!([{"_raw": "Account Name:bob", "AccountName": "bob"}]),
        ),
        (json!([mask(r"/\d/", "'X'")]), "1 2", json!([{"_raw": "X 2"}])),
        (json!([mask(r"/\d/g", "g0 == 1 ? undefined : 'X'")]), "1 2", json!([{"_raw": "1 X"}])),
        (
            json!([json(), mask("/b+/", "event.a")]),
            r#"{"a":"c","b":1}"#,
            json!([{"_raw": r#"{"a":"c","c":1}"#, "a": "c", "b": 1}]),
        ),
        (
            json!([
                json(),
                function("rename", json!({"renameExpr": "name.toLowerCase()", "baseFields": ["o"]}))
            ]),
            r#"{"A":1,"o":{"B":2}}"#,
            json!([{"_raw": r#"{"A":1,"o":{"B":2}}"#, "A": 1, "o": {"b": 2}}]),
        ),
        (
            json!([function("eval", json!({"add": [{"value": "Object.assign(__e, JSON.parse(_raw))"}]}))]),
            r#"{"a":1}"#,
            json!([{"_raw": r#"{"a":1}"#, "a": 1}]),
        ),
        (
            json!([function(
                "eval",
                json!({"add": [{"name": "__x", "value": "1"}, {"name": "_raw", "value": "Object.keys(JSON.parse(__e.asJSON())).sort().join()"}]})
            )]),
            "a",
            json!([{"_raw": "_raw,_time"}]),
        ),
        (
            json!([function(
                "eval",
                json!({"add": [{"name": "p", "value": "_raw.split('/')"}, {"name": "a", "value": "p.pop()"}, {"name": "b", "value": "p.pop()"}]})
            )]),
            "x/y/z",
            json!([{"_raw": "x/y/z", "p": ["x"], "a": "z", "b": "y"}]),
        ),
        (
            json!([function("serde", json!({"type": "csv", "fields": ["a", "b"]}))]),
            "a,b",
            json!([{"_raw": "a,b", "a": "a", "b": "b"}]),
        ),
        (
            json!([function("sampling", json!({"rules": [{"filter": "false", "rate": 5}]}))]),
            "a",
            json!([{"_raw": "a", "sampled": 1}]),
        ),
        (
            json!([function("json_unroll", json!({"path": "all"}))]),
            r#"{"k":0,"all":[{"n":1},{"n":2}]}"#,
            json!([{"_raw": r#"{"k":0,"n":1}"#}, {"_raw": r#"{"k":0,"n":2}"#}]),
        ),
        (
            json!([lines, function("event_breaker", header)]),
            "#a b,c;1,-;2,3",
            json!([{"_raw": "1,-", "a_b": "1"}, {"_raw": "2,3", "a_b": "2", "c": "3"}]),
        ),
    ] {
        let mut shown = events(functions.clone(), input);
        shown.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("_time"));
        assert_eq!(Value::from(shown), expected, "{functions}");
    }
}

#[test]
fn aggregations_keep_their_names_and_windows() {
    let conf = json!({"timeWindow": "10s", "groupbys": ["a"], "aggregations": ["sum(n).where(n > 1).as(total)", "count()", "list(a)", "list(a, 1).as(one)"]});
    let functions = json!([{"id": "serde", "conf": {"type": "kvp"}}, {"id": "auto_timestamp", "conf": {"srcField": "t"}}, {"id": "aggregation", "conf": conf}]);
    let input = "t=2026-03-01T00:00:01Z a=x n=1\nt=2026-03-01T00:00:02Z a=x n=2\n";
    let expected = json!({"a": "x", "starttime": 1_772_323_200, "endtime": 1_772_323_210, "total": 2, "count": 2, "a_list": ["x", "x"], "one": ["x"]});
    assert_eq!(Vec::from_iter(events(functions, input).into_iter().map(fields)), [expected]);
}

#[test]
fn a_test_of_a_sample_keeps_no_value_of_a_variable() {
    let sandbox = Sandbox::new();
    pack_files().iter().for_each(|(name, text)| sandbox.write(&format!("pack/{name}"), text));
    let eval = json!({"id": "eval", "conf": {"add": [{"name": "key", "value": "'k:' + C.env.API_KEY"}]}});
    sandbox.write("pack/default/pipelines/pairs/conf.yml", json!({"functions": [eval]}).to_string());
    let imported = sandbox
        .start_with(&["import", "cribl", "pack", "--tests"], &[("API_KEY", "s3cr3t")])
        .finish()
        .exits(0);
    assert!(imported.stdout.contains("rows:") && !imported.stdout.contains("s3cr3t"), "{}", imported.stdout);
}
