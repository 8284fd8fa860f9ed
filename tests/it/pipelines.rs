//! Pipelines and routes.

mod enriching;
mod paths;
mod random_edits;
mod scripts;

use serde_json::{Value, json};

use crate::harness::{Sandbox, numbers};

fn with_functions(functions: &str, input: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", input);
    sandbox.write("sites.csv", "ip,site,floor\n10.0.0.1,paris,3\n");
    sandbox.write("a.yml", format!("pipelines:\n- name: p\n  functions: [{functions}]\n"));
    sandbox
}

/// The events that come out, with `_raw` and `_time` only if they are named in `also`.
#[track_caller]
fn events(parser: &str, functions: &str, input: &str, also: &[&str]) -> Value {
    let args = ["preview", "in.log", "-c", "a.yml", "--pipeline", "p", "--parser", parser];
    let mut events = with_functions(functions, input).run(&args).exits(0).json_lines();
    for event in &mut events {
        event
            .as_object_mut()
            .unwrap()
            .retain(|name, _| !["_raw", "_time"].contains(&&name[..]) || also.contains(&&name[..]));
    }
    events.into()
}

#[test]
fn keep_beats_remove_which_beats_the_filter() {
    let line = "2019/06/24 05:10:55 PM Z a=000,b=001,c=002,g1=006,g2=007,g3=008";
    for (settings, expected) in [
        ("keep: [a, b], remove: [a], fields_filter: 'false'", json!({"a": "000", "b": "001"})),
        ("remove: ['!g2', 'g*', a]", json!({"b": "001", "c": "002", "g2": "007"})),
        ("fields_filter: \"name.startsWith('g') && value=='007'\"", json!({"g2": "007"})),
        ("fields_filter: 'index < 2', remove: [a]", json!({"b": "001"})),
        ("keep: [c], destination_field: found", json!({"found": {"c": "002"}})),
    ] {
        assert_eq!(
            events("none", &format!("{{parser: {{type: kv, {settings}}}}}"), line, &[]),
            json!([expected]),
            "{settings}"
        );
    }
}

#[test]
fn text_is_written_again_in_its_own_format() {
    let json_settings = "type: json, remove: [startTime, 'values.total.*Cxn'], fields_filter: \"!(name == 'level' && value == 'info')\"";
    for (settings, line, expected) in [
        ("type: csv, fields: [a, b, c], remove: [b]", "1,2,\"x,\"\"y\"", "1,,\"x,\"\"y\""),
        ("type: kv, remove: [one]", "one=1,two=\"value=2\",three=3", "two=\"value=2\" three=3"),
        (
            json_settings,
            r#"{"level":"info","startTime":1,"values":{"total":{"inCxn":2,"bytes":1.50}}}"#,
            r#"{"values":{"total":{"bytes":1.50}}}"#,
        ),
    ] {
        let function = format!("{{parser: {{mode: reserialize, {settings}}}}}");
        assert_eq!(events("none", &function, line, &["_raw"]), json!([{"_raw": expected}]));
    }
    let to_csv = "{parser: {mode: serialize, type: csv, fields: [b, gone, a], destination_field: line}}";
    assert_eq!(events("json", to_csv, r#"{"a":1,"b":"x y"}"#, &[])[0]["line"], "x y,,1");
}

#[test]
fn patterns_give_fields() {
    let grok = "{parser: {type: grok, pattern: '%{TIMESTAMP_ISO8601:event_time} %{LOGLEVEL:log_level} %{GREEDYDATA:log_message}'}}";
    let expected = json!([{"event_time": "2020-09-16T04:20:42.45+01:00", "log_level": "DEBUG", "log_message": "a sample"}]);
    assert_eq!(events("none", grok, "2020-09-16T04:20:42.45+01:00 DEBUG a sample", &[]), expected);

    let extract =
        r"{regex_extract: {source_field: m, regex: ['(?<id>\d+)', '(?<_NAME_0>\w+):(?<_VALUE_0>\w+)']}}";
    let expected = json!([{"m": "7\ta:b c:d", "id": 1, "a": "b", "c": "d"}]);
    assert_eq!(events("json", extract, r#"{"m":"7\ta:b c:d","id":1}"#, &[]), expected);
}

#[test]
fn each_function_does_its_job() {
    let escaped_json = r#"{"m":"{\"n\":9007199254740993,\"o\":{\"k\":true}}"}"#;
    for (functions, input, expected) in [
        (
            "{parser: {type: json, source_field: m}}, {eval: {add: {k: o.k}, remove: [m, o]}}",
            escaped_json,
            json!([{"n": 9007199254740993u64, "k": true}]),
        ),
        (
            "{eval: {add: {__t: 'a * 2', b: '__t + 1', a: undefined}}}",
            r#"{"a":2,"__own":1}"#,
            json!([{"__own": 1, "b": 5}]),
        ),
        (
            "{eval: {add: {x: '1'}}, filter: a == 1, final: true}, {drop: {}, filter: a < 3}",
            "{\"a\":1}{\"a\":2}{\"a\":3}",
            json!([{"a": 1, "x": 1}, {"a": 3}]),
        ),
        (
            "{eval: {add: {t: 'start ?? _time', ts: '1700000002', u: _time, __k: \"{a: {n: 1}}[k]\", n: __k.n}}}",
            r#"{"ts":1700000001.5,"k":"a"}"#,
            json!([{"ts": 1700000002, "k": "a", "t": 1700000001.5, "u": 1700000002, "n": 1}]),
        ),
        ("{rename: {a: b}}", r#"{"a":1,"b":2}"#, json!([{"b": 1}])),
        (
            "{numerify: {fields: ['!id', '*']}}",
            r#"{"id":"007","a":"-007","b":"0.50","c":"1x","d":"1e"}"#,
            json!([{"id": "007", "a": -7, "b": 0.5, "c": "1x", "d": "1e"}]),
        ),
        (
            "{lookup: {file: sites.csv, field: src, column: ip, add: [site]}}",
            r#"{"src":"10.0.0.1"}{"src":"x"}"#,
            json!([{"src": "10.0.0.1", "site": "paris"}, {"src": "x"}]),
        ),
        (
            "{sampling: {rate: 2}}",
            "{\"a\":1}{\"a\":2}{\"a\":3}",
            json!([{"a": 1, "sampled": 2}, {"a": 3, "sampled": 2}]),
        ),
        (
            "{unroll: {field: r}}, {drop: {}, filter: n == 2}",
            r#"{"h":1,"r":[{"n":1},{"n":2},"x"]}"#,
            json!([{"h": 1, "n": 1}, {"h": 1, "r": "x"}]),
        ),
    ] {
        assert_eq!(events("json", functions, input, &[]), expected, "{functions}");
    }
}

#[test]
fn a_time_is_found_in_text() {
    for (settings, line) in [
        ("{}", "job done at 2024-05-01T10:00:00Z"),
        ("{regex: 'at (.*)', format: '%d.%m.%Y %H:%M %z'}", "at 01.05.2024 12:00 +0200"),
    ] {
        assert_eq!(
            events("none", &format!("{{timestamp: {settings}}}"), line, &["_time"]),
            json!([{"_time": 1714557600}])
        );
    }
}

#[test]
fn a_masked_secret_reaches_no_column_and_no_dead_letter() {
    let mask = r#"{mask: {rules: [{regex: '\d{12}(\d{4})', replace: "'*' + g1"}]}}"#;
    let sandbox = with_functions(
        mask,
        r#"{"n":"x","card":4111111111111111,"o":{"c":"a 4111111111112222 b 4111111111113333"}}"#,
    );
    let schema = "n:long,card:string,o:dynamic,_raw:string,cribl_pipe:string";
    let run = sandbox
        .run(&["run", "in.log", "-c", "a.yml", "--pipeline", "p", "--out", "out", "--schema", schema])
        .exits(3);
    let row = &sandbox.rows("events")[0];
    assert_eq!(
        (&row["card"], &row["o"], &row["cribl_pipe"]),
        (&json!("*1111"), &json!(r#"{"c":"a *2222 b *3333"}"#), &json!("p"))
    );
    assert!(!format!("{row}{:?}{run:?}", sandbox.dead_letters()).contains("41111"));
}

#[test]
fn a_record_past_a_limit_is_masked_in_its_dead_letter() {
    let mask = r#"{mask: {rules: [{regex: '\d{12}(\d{4})', replace: "'*' + g1"}]}}"#;
    let record = |rest: String| format!("{{\"card\":4111111111111111,\"rest\":{rest}}}\n");
    let (deep, long) = ("[".repeat(200) + &"]".repeat(200), format!("\"{}\"", "x".repeat(17 << 20)));
    let sandbox = with_functions(mask, &[deep, "1".into(), long].map(record).concat());
    sandbox.run(&["run", "in.log", "-c", "a.yml", "--pipeline", "p", "--out", "out"]).exits(3);
    let letters = sandbox.dead_letters();
    let starts: Vec<_> = letters.iter().map(|letter| &letter["record"].as_str().unwrap()[..22]).collect();
    assert_eq!(starts, [r#"{"card":*1111,"rest":["#, r#"{"card":*1111,"rest":""#]);
}

#[test]
fn a_rule_that_matches_only_the_record_reaches_the_fields_cut_from_it() {
    for (regex, replace, line, expected) in [
        (
            r"password=\S+",
            "password=***",
            "a=hunter2x password=hunter2 b=1",
            json!({"a": "hunter2x", "password": "***", "b": "1"}),
        ),
        (r"pin=\d\d", "gone", "a=1 pin=1234", json!({"a": "1", "pin": "gone34"})),
        (r"\x22k\x22:\d+", "gone", r#"{"k":12,"n":12}"#, json!({"k": "gone", "n": 12})),
        (r"\x22k\x22:\S+\x22,", "gone", r#"{"k":"a\\b","n":"c\td"}"#, json!({"k": "gone", "n": "c\td"})),
        (r"\d{4}", "00000", r#"{"k":"1234\t","n":"a 1234"}"#, json!({"k": "00000\t", "n": "a 00000"})),
    ] {
        for fields in ["", ", fields: [_raw]"] {
            let mask =
                format!("{{mask: {{rules: [{{regex: '{regex}', replace: \"'{replace}'\"}}]{fields}}}}}");
            let parser = if line.starts_with('{') { "json" } else { "kv" };
            assert_eq!(events(parser, &mask, line, &[]), json!([expected]), "{mask}");
        }
    }
}

#[test]
fn routes_choose_targets_and_tables_and_each_gets_its_own_copy() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.json",
        "{\"n\":1,\"level\":\"audit\"}\n{\"n\":2,\"status\":500}\n{\"n\":3,\"status\":200}\n",
    );
    sandbox.write(
        "a.yml",
        "pipelines:
- {name: tens, functions: [{eval: {add: {n: n * 10}}}]}
- {name: split, functions: [{eval: {add: {SystemS3: \"status >= 500 ? 'errors' : undefined\"}}}]}
routes:
- {filter: n == 3, targets: [b], table: copies, pipelines: [tens], final: false}
- {filter: \"level == 'audit'\", targets: [a], table: audit}
- {targets: [a, b]}
targets:
- {name: a, pipelines: [split], properties: {out: out, table: a, tables: [{table: errors}]}}
- {name: b, pipelines: [tens], properties: {out: out, table: b}}
",
    );
    sandbox.run(&["run", "in.json", "-c", "a.yml"]).exits(0);
    let found = ["audit", "errors", "a", "b", "copies"].map(|table| numbers(&sandbox.rows(table)));
    assert_eq!(found, [vec![1], vec![2], vec![3], vec![20, 30], vec![300]]);
}

#[test]
fn a_run_whose_events_are_all_dropped_sends_nothing() {
    let sandbox = with_functions("{drop: {}}", "{\"n\":1}\n");
    sandbox
        .run(&["run", "in.log", "-c", "a.yml", "--pipeline", "p", "--out", "out"])
        .exits(0)
        .says("dropped by a pipeline");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_wrong_function_is_refused_with_its_place() {
    for (functions, message) in [
        ("{evall: {}}", "line 3: `evall` is not supported here"),
        ("{eval: {ad: {}}}", "the nearest known key is `add`"),
        ("{drop: {}}, {eval: {add: {x: 'a = 1'}}}", "pipeline `p`, function 2: `x`"),
        ("{parser: {type: grok, pattern: '%{NOPE:x}'}}", "no grok pattern `NOPE`"),
        ("{parser: {type: cef, mode: reserialize}}", "use `mode: extract`"),
        ("{lookup: {file: sites.csv, field: ip, add: [room]}}", "has no column `room`"),
    ] {
        with_functions(functions, "").run(&["preview", "in.log", "-c", "a.yml"]).exits(2).says(message);
    }
}

#[test]
fn an_added_field_does_not_take_the_place_of_an_unparsed_record() {
    for reader in [
        "{regex_extract: {regex: 'took (?<n>\\d+)'}}",
        "{eval: {add: {n: \"_raw.match(/took (\\\\d+)/)[1]\"}}}",
    ] {
        let functions = format!("{{eval: {{add: {{site: \"'paris'\"}}}}}}, {reader}");
        let sandbox = with_functions(&functions, "it took 7\nno figure here\n{\"cut\n");
        let target = ["--out", "out", "--schema", "n:long,site:string"];
        sandbox.run(&[&["run", "in.log", "-c", "a.yml", "--pipeline", "p"], &target[..]].concat()).exits(3);
        assert_eq!(sandbox.rows("events"), [json!({"n": 7, "site": "paris"})]);
        let letters = sandbox.dead_letters();
        assert_eq!(
            letters.iter().map(|letter| &letter["record"]).collect::<Vec<_>>(),
            ["no figure here", "{\"cut"]
        );
    }
}
