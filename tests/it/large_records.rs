//! One large record takes linear time. Each is sized so that quadratic work would outlast the harness's patience.

use serde_json::{Value, json};

use crate::harness::{Finished, Sandbox};

fn mask(regex: &str, replace: &str) -> Value {
    json!({"mask": {"rules": [{"regex": regex, "replace": replace}]}})
}

fn eval(expression: &str) -> Value {
    json!({"eval": {"add": {"out": expression}}})
}

fn run(functions: Value, input: impl ToString, schema: &str) -> (Sandbox, Finished) {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", input.to_string() + "\n");
    sandbox.write("a.yml", json!({"pipelines": [{"name": "p", "functions": functions}]}).to_string());
    let args = ["run", "in.log", "-c", "a.yml", "--pipeline", "p", "--out", "out", "--schema", schema];
    let finished = sandbox.run(&args);
    (sandbox, finished)
}

#[track_caller]
fn rows(functions: Value, input: impl ToString, schema: &str) -> Vec<Value> {
    let (sandbox, finished) = run(functions, input, schema);
    finished.exits(0);
    sandbox.rows("events")
}

/// `pattern` for each number, with that in place of `@`.
fn repeated(pattern: &str, count: usize) -> String {
    (0..count).map(|number| pattern.replace('@', &number.to_string())).collect()
}

#[test]
fn each_unrolled_item_is_masked() {
    let items: Vec<_> = (0..20_000).map(|a| json!({"a": a, "b": "secret1"})).collect();
    let functions = json!([{"unroll": {"field": "x"}}, mask(r"secret\d+", "'X'")]);
    let rows = rows(functions, json!({"x": items}), "a:long,b:string");
    assert!(rows.into_iter().eq((0..20_000).map(|a| json!({"a": a, "b": "X"}))));
}

#[test]
fn a_pair_beside_unrolled_items_is_masked_however_long_the_record() {
    for count in [3, 3000] {
        let record = format!("user=bob password=hunter2 items={}", repeated("i@/", count) + "last");
        let functions = json!([eval("items.split('/')"), {"eval": {"remove": ["items"]}}, {"unroll": {"field": "out"}},
                mask(r"password=\S+", "'password=X'")]);
        let rows = rows(functions, record, "user:string,password:string");
        assert_eq!(rows, vec![json!({"user": "bob", "password": "X"}); count + 1]);
    }
}

#[test]
fn a_pair_with_escapes_is_masked_when_raw_is_no_longer_its_record() {
    let rule = mask(r"password=\S+", "'password=X'");
    let replaced = json!([{"eval": {"add": {"_raw": "'none'"}, "keep": ["password"]}}, rule]);
    let unrolled =
        json!([{"eval": {"add": {"n": "[1]"}, "keep": ["password", "n"]}}, {"unroll": {"field": "n"}}, rule]);
    for start in [r#"a=1 password="hunter\"2" b="#, r"CEF:0|a|b|1|2|n|5|password=hunter\=2 b="] {
        for functions in [&replaced, &unrolled] {
            let rows = rows(functions.clone(), start.to_owned() + &"x".repeat(5000), "password:string");
            assert_eq!(rows, [json!({"password": "X"})], "{functions} on {start}");
        }
    }
}

#[test]
fn items_are_hashed_before_and_after_they_are_unrolled() {
    let record =
        format!(r#"{{"x":[{}{{"a":"","b":""}}]}}"#, repeated(r#"{"a":"user@","b":"host@"},"#, 20_000));
    let functions =
        json!([mask(r"user(\d+)", "'u' + g1"), {"unroll": {"field": "x"}}, mask(r"host(\d+)", "'h' + g1")]);
    let rows = rows(functions, record, "a:string,b:string");
    assert_eq!((rows.len(), &rows[19_999]), (20_001, &json!({"a": "u19999", "b": "h19999"})));
}

#[test]
fn many_fields_are_masked_with_one_of_them() {
    let record = format!(r#"{{"salt":"X",{}"last":"secret2"}}"#, repeated(r#""k@":"secret1","#, 100_000));
    let rows = rows(json!([mask(r"secret\d+", "salt")]), record, "k0:string,last:string");
    assert_eq!(rows, [json!({"k0": "X", "last": "X"})]);
}

#[test]
fn many_pairs_are_masked_beside_a_chosen_field() {
    let mut function = mask(r"secret\d+", "'X'");
    function["mask"]["fields"] = json!(["k1"]);
    let rows = rows(json!([function]), repeated("k@=secret1 ", 80_000), "k0:string,k1:string");
    assert_eq!(rows, [json!({"k0": "secret1", "k1": "X"})]);
}

#[test]
fn many_pairs_in_an_escaped_value_are_masked() {
    let record = json!({"m": r#"pw="abc" "#.repeat(20_000)});
    let rows = rows(json!([mask(r#"pw=\\"\w+"#, "'X'")]), record, "m:string");
    assert_eq!(rows, [json!({"m": r#"X" "#.repeat(20_000)})]);
}

#[test]
fn many_pairs_are_parsed_beside_many_fields() {
    let pairs = repeated("k@=1 _time=1 ", 60_000);
    let record = format!(r#"{{"wanted":"1",{}"m":"{pairs}k7=2"}}"#, repeated(r#""z@":1,"#, 60_000));
    let functions =
        json!([{"parser": {"type": "kv", "source_field": "m", "fields_filter": "value == wanted"}}]);
    assert_eq!(rows(functions, record, "k7:long,z9:long"), [json!({"k7": 1, "z9": 1})]);
}

#[test]
fn a_pattern_that_reads_on_after_each_match_finds_them_all() {
    let record = json!({"m": "1".repeat(100_000)});
    let masked = rows(json!([mask(r"\w+@\w+|\d", "'X'")]), &record, "m:string");
    assert_eq!(masked, [json!({"m": "X".repeat(100_000)})]);
    let replaced = rows(json!([eval(r"m.replace(/\w+@\w+|(\d\d)/g, '$1-')")]), &record, "out:string");
    assert_eq!(replaced, [json!({"out": "11-".repeat(50_000)})]);
}

#[test]
fn a_record_that_takes_a_mask_past_a_limit_is_a_dead_letter_with_no_secret() {
    for (regex, replace, text) in [
        // Too much new text, too much read for each match, and too much memory for one.
        (r"secret\d", "'x'.repeat(n)", "secret1 ".repeat(100)),
        (r"secret\d", "m.length > 0 ? 'X' : g0", "secret1 ".repeat(20_000)),
        (r"secret\d+", "g0.split('').length > 5 ? 'X' : g0", format!("secret{}", "1".repeat(1_100_000))),
    ] {
        for before in [json!({"eval": {}}), json!({"sampling": {"rate": 1}})] {
            let functions = json!([before, mask(regex, replace), {"drop": {}, "filter": "!n"}]);
            let usual = json!({"n": 1, "m": "ok"});
            let input = format!("{usual}\n{}\n{usual}", json!({"n": 200_000, "m": text}));
            let (sandbox, finished) = run(functions, input, "_raw:string,n:long");
            finished.exits(3);
            assert_eq!(
                sandbox.rows("events"),
                vec![json!({"_raw": usual.to_string(), "n": 1}); 2],
                "{replace}"
            );
            let letters = sandbox.dead_letters();
            assert_eq!((letters.len(), &letters[0]["line"]), (1, &json!(2)), "{replace}");
            assert!(!letters[0].to_string().contains("secret1"), "{replace}");
            assert!(
                letters[0]["reason"].as_str().unwrap().contains("`mask` passed its limit"),
                "{}",
                letters[0]
            );
        }
    }
}

#[test]
fn a_long_number_is_sought_in_a_long_array() {
    let record = format!(r#"{{"x":[{}1],"n":1.{}}}"#, "2,".repeat(100_000), "0".repeat(100_000));
    assert_eq!(rows(json!([eval("x.indexOf(n)")]), record, "out:long"), [json!({"out": 100_000})]);
}

#[test]
fn a_value_of_leef_may_hold_many_equals_signs() {
    let value = "a=".repeat(400_000);
    let rows = rows(json!([eval("v.length")]), format!("LEEF:1.0|a|b|1|2|x=1\tv={value}"), "out:long");
    assert_eq!(rows, [json!({"out": value.len()})]);
}
