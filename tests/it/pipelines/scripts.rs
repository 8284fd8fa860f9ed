//! What runs on QuickJS and on PCRE2, and what becomes of an event when that fails.

use serde_json::{Value, json};

use super::{events, with_functions};
use crate::harness::{Finished, Sandbox, numbers};

const SOURCE: &str = "\nsources: [{name: s, type: file, pipelines: [p], properties: {paths: [in.log]}}]";

fn run(sandbox: &Sandbox) -> Finished {
    sandbox.write("a.yml", std::fs::read_to_string(sandbox.path("a.yml")).unwrap() + SOURCE);
    sandbox.run(&["run", "-c", "a.yml", "--out", "out"])
}

fn eval(expression: &str, input: &str) -> Value {
    let function = json!({"eval": {"add": {"x": expression}}});
    events("json", &function.to_string(), input, &[])[0]["x"].take()
}

#[test]
fn any_expression_of_javascript_gives_its_value() {
    let input =
        r#"{"tags":["b","a"],"n":2.5,"id":12345678901234567891,"o":{"k":1},"m":"id=42 id=7","Error":"E"}"#;
    for (expression, expected) in [
        ("tags.map((tag) => Error + tag)", json!(["Eb", "Ea"])),
        ("tags.map((tag) => tag.toUpperCase()).reverse()", json!(["A", "B"])),
        ("['Feb 1, 2024 10:00:00 UTC'].map(Date.parse)[0]", json!(1_706_781_600_000u64)),
        ("Date.parse('Feb 1, 2024 10:00:00 UTC')", json!(1_706_781_600_000u64)),
        ("new Date('02/01/2024 10:00:00 +0000').getTime()", json!(1_706_781_600_000u64)),
        ("Object.assign({}, o, {n})", json!({"k": 1, "n": 2.5})),
        ("[id].find((own) => own > 0)", json!(12345678901234567891u64)),
        ("String.fromCharCode(65) + n.toFixed(2)", json!("A2.50")),
        ("m.match(new RegExp(`${tags.length}`)).index", json!(4)),
        ("C.Misc.zip(tags, [1, 2])", json!({"b": 1, "a": 2})),
        ("tags.map((tag) => C.Mask.md5(tag, 4))", json!(["92eb", "0cc1"])),
        ("['10.0.0.1'].map((ip) => C.Lookup('sites.csv').match(ip, 'site'))", json!(["paris"])),
        (r"m.match(/(?<=id=)\d+/g)", json!(["42", "7"])),
        (r"'aab'.replace(/(\w)\1/, '<$1>')", json!("<a>b")),
        (
            "[typeof require, typeof process, typeof std, typeof os, typeof fetch].map(String)",
            json!(["undefined"; 5].to_vec()),
        ),
    ] {
        assert_eq!(eval(expression, input), expected, "{expression}");
    }
}

#[test]
fn code_changes_the_event_and_leaves_the_rest_as_written() {
    let script =
        "__e.total = __e.items.reduce((sum, item) => sum + item.n, 0); delete __e.gone; __e.o.more = 1";
    let input = r#"{"items":[{"n":1},{"n":2}],"gone":1,"o":{"id":12345678901234567891},"price":1.50}"#;
    let sandbox = with_functions(&json!({"code": {"script": script}}).to_string(), input);
    let shown = sandbox.run(&["preview", "in.log", "-c", "a.yml", "--pipeline", "p"]).exits(0).stdout;
    let fields =
        r#""items":[{"n":1},{"n":2}],"o":{"id":12345678901234567891,"more":1},"price":1.50,"total":3"#;
    assert!(shown.contains(fields), "{shown}");
}

#[test]
fn an_event_whose_code_fails_waits_for_a_mended_script() {
    for (failing, reason) in [
        ("throw new Error(__e.pin)", "Error"),
        ("__e.missing.name", "TypeError"),
        ("for (;;) {}", "a script took more than 500 ms"),
        ("try { for (;;) {} } catch {}", "a script took more than 500 ms"),
        (
            "const all = []; for (;;) all.push('x'.repeat(1e7) + all.length + 'y'.repeat(1e7))",
            "a script took more than",
        ),
        ("(function again() { again() })()", "stack"),
        ("__e.self = __e", "RangeError"),
    ] {
        let code =
            |script: &str| json!({"code": {"script": format!("{script}; delete __e.pin")}}).to_string();
        let input = "{\"n\":0,\"pin\":\"a\"}\n{\"n\":1,\"pin\":\"s3cr3t\"}\n{\"n\":2,\"pin\":\"b\"}\n";
        let sandbox = with_functions(&code(&format!("if (__e.n == 1) {{ {failing} }}")), input);
        let finished = run(&sandbox).exits(3);
        assert!(!format!("{finished:?}").contains("s3cr3t"), "{finished:?}");
        assert_eq!(numbers(&sandbox.rows("events")), [0, 2], "{failing}");
        let letters = sandbox.dead_letters();
        assert!(letters.len() == 1 && letters[0]["reason"].as_str().unwrap().contains(reason), "{letters:?}");

        sandbox.write("a.yml", format!("pipelines: [{{name: p, functions: [{}]}}]{SOURCE}", code("")));
        sandbox.run(&["queue", "replay", "-c", "a.yml", "--out", "out"]).exits(0);
        let rows = sandbox.rows("events");
        assert_eq!((numbers(&rows), rows[2].get("pin")), (vec![0, 2, 1], None));
    }
}

#[test]
fn a_mask_that_fails_lets_no_secret_out() {
    let endless = "a".repeat(60);
    for function in [
        json!({"mask": {"rules": [{"regex": "s3cr3t", "replace": "[g0].map((own) => own.no.thing)"}]}}),
        json!({"mask": {"rules": [{"regex": "s3cr3t", "replace": "'X'"}]}, "filter": "n == 1 && tags.some((tag) => tag)"}),
        json!({"mask": {"rules": [{"regex": "s3cr3t", "replace": "'X'"}]}, "filter": "m && n.startsWith('1')"}),
        json!({"mask": {"rules": [{"regex": "s3cr3t", "replace": "'X'"}]}, "filter": "JSON.parse(m).is_secret"}),
        json!({"mask": {"rules": [{"regex": "s3cr3t", "replace": "'X'"}]}, "filter": "m && decodeURIComponent(m + '%zz')"}),
        json!({"mask": {"rules": [{"regex": r"(?=a)(a|aa)+\1(?<!a)|s3cr3t", "replace": "'X'"}]}}),
    ] {
        let input = format!("{{\"n\":0}}\n{{\"n\":1,\"m\":\"{endless} s3cr3t\"}}\n");
        let sandbox = with_functions(&function.to_string(), &input);
        let finished = run(&sandbox).exits(3);
        let (rows, letters) = (sandbox.rows("events"), sandbox.dead_letters());
        assert_eq!((numbers(&rows), letters.len()), (vec![0], 1), "{function}");
        assert!(!format!("{finished:?} {rows:?} {letters:?}").contains("s3cr3t"), "{function} {letters:?}");
    }
}

#[test]
fn another_expression_that_fails_is_undefined_and_counted() {
    let sandbox =
        with_functions("{eval: {add: {x: 'tags.map((tag) => tag)'}}}", "{\"n\":0}\n{\"n\":1,\"tags\":[1]}\n");
    run(&sandbox).exits(0).says("expressions or patterns failed").says("pipeline `p`, function 1");
    let rows = sandbox.rows("events");
    assert_eq!([&rows[0]["x"], &rows[1]["x"]], [&Value::Null, &json!("[1]")]);
}

#[test]
fn a_mask_looks_around_its_match() {
    let mask = json!({"mask": {"rules": [{"regex": r"(?<=pin=)\d+(?!\d*x)", "replace": "'X'"}]}});
    let event = events("json", &mask.to_string(), r#"{"m":"é pin=12 pin=34x 56"}"#, &["_raw"]);
    assert_eq!(event, json!([{"m": "é pin=X pin=34x 56", "_raw": r#"{"m":"é pin=X pin=34x 56"}"#}]));
}

#[test]
fn check_names_the_slow_expressions_and_a_mistake_is_found_at_once() {
    let check = |functions| with_functions(functions, "").run(&["check", "-c", "a.yml", "--out", "out"]);
    let checked =
        check("{drop: {}, filter: 'n > 1'}, {drop: {}, filter: 'tags.some((tag) => tag)'}").exits(0);
    assert!(!checked.says("QuickJS").says("function 2").stdout.contains("function 1"));
    check("{code: {script: 'let a = 1;\n\n  a +* 2'}}").exits(2).says("SyntaxError");
    check("{drop: {}, filter: 'tags.some((tag) => C.Text.nothing(tag))'}")
        .exits(2)
        .says("no function `C.Text.nothing`");
}
