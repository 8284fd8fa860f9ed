//! Functions at a path, and the columns that read from what they have edited.

use serde_json::{Value, json};

use super::events;
use crate::harness::Sandbox;

/// The rows of a table with these `properties`, without their null cells.
#[track_caller]
pub fn rows(functions: &str, properties: &str, input: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", input);
    let target = format!("targets: [{{name: a, properties: {{endpoint: local, table: T, {properties}}}}}]");
    sandbox.write("a.yml", format!("pipelines: [{{name: p, functions: [{functions}]}}]\n{target}\n"));
    let lines =
        sandbox.run(&["preview", "in.log", "-c", "a.yml", "--pipeline", "p", "--rows"]).exits(0).json_lines();
    let mut rows: Vec<_> = lines.into_iter().map(|mut line| line["row"].take()).collect();
    rows.iter_mut().for_each(|row| row.as_object_mut().unwrap().retain(|_, cell| !cell.is_null()));
    rows
}

#[test]
fn an_unrolled_record_fills_the_columns_that_read_inside_it() {
    let table =
        "schema: 'EventName:string,UserIdentityType:string,Arn:string', columns: {Arn: userIdentity.arn}";
    let arn = "arn:aws:iam::111122223333:user/alice";
    let records =
        json!({"Records": [{"eventName": "ConsoleLogin", "userIdentity": {"type": "IAMUser", "arn": arn}}]});
    let expected = [json!({"EventName": "ConsoleLogin", "UserIdentityType": "IAMUser", "Arn": arn})];
    assert_eq!(rows("{unroll: {field: Records}}", table, &records.to_string()), expected);

    let wrapped = json!({"message": records.to_string()}).to_string();
    let functions = "{parser: {type: json, source_field: message, destination_field: body}}, {unroll: {field: body.Records}}";
    assert_eq!(rows(functions, table, &wrapped), expected);
}

#[test]
fn an_edited_object_still_fills_its_columns() {
    let table = "schema: 'UserName:string,Who:string,AdditionalFields:dynamic', columns: {Who: user.name}";
    let login = r#"{"user":{"name":"bob","password":"hunter2"}}"#;
    let wrapped = json!({"message": login}).to_string();
    let extracted = "{parser: {type: json, source_field: message}}, {eval: {remove: [message]}}";
    for (functions, input, rest) in [
        ("{eval: {remove: [user.password]}}", login, None),
        (r#"{mask: {rules: [{regex: hunter2, replace: "'X'"}]}}"#, login, Some("X")),
        (extracted, &wrapped, Some("hunter2")),
        ("{eval: {add: {user: 'JSON.parse(message).user'}, remove: [message]}}", &wrapped, Some("hunter2")),
        ("{eval: {add: {user: '{name: n}'}, remove: [n]}}", r#"{"n":"bob"}"#, None),
        ("{eval: {remove: [u.id]}}, {rename: {u: user}}", r#"{"u":{"name":"bob","id":1}}"#, None),
    ] {
        let mut expected = json!({"UserName": "bob", "Who": "bob"});
        if let Some(password) = rest {
            expected["AdditionalFields"] = json!({"user": {"password": password}});
        }
        assert_eq!(rows(functions, table, input), [expected], "{functions}");
    }
}

#[test]
fn structured_data_fills_columns() {
    let table = "schema: 'K:string,StructuredDataIdN:long', columns: {K: structuredData.id.k}";
    let line = r#"<13>1 2026-03-02T08:00:00Z host app 1 - [id k="a\"b" n="7"] said"#;
    assert_eq!(rows("", table, line), [json!({"K": "a\"b", "StructuredDataIdN": 7})]);
}

#[test]
fn columns_reach_into_an_object_that_a_field_format_has_taken_from() {
    let table = "field_format: asim, schema: 'SrcIpAddr:string,Own:long', columns: {Own: source.own}";
    let input = r#"{"source":{"ip":"10.0.0.1","own":7}}"#;
    assert_eq!(rows("", table, input), [json!({"SrcIpAddr": "10.0.0.1", "Own": 7})]);
}

#[test]
fn every_function_takes_a_path() {
    let input = r#"{"o":{"t":"k=7","ip":"10.0.0.1","l":[{"n":"1"},{"n":"2"}]}}"#;
    let inner = |functions: &str, member: &str| events("json", functions, input, &[])[0]["o"][member].take();
    for (functions, member, expected) in [
        ("{eval: {add: {o.x: o.ip}}}", "x", json!("10.0.0.1")),
        ("{eval: {add: {'o.l[1].n': '5', o.l.0: undefined}}}", "l", json!([{"n": 5}])),
        ("{eval: {remove: ['o.l[*].n']}}", "l", json!([{}, {}])),
        ("{eval: {keep: [o.l.1]}}", "l", json!([{"n": "2"}])),
        ("{rename: {o.ip: o.address}}", "address", json!("10.0.0.1")),
        ("{numerify: {fields: [o.l.*.n]}}", "l", json!([{"n": 1}, {"n": 2}])),
        ("{numerify: {}}", "l", json!([{"n": "1"}, {"n": "2"}])),
        (r"{regex_extract: {source_field: o.t, regex: '=(?<o.k>\d)'}}", "k", json!("7")),
        ("{parser: {type: grok, source_field: o.t, pattern: '=%{INT:o.k}'}}", "k", json!("7")),
        ("{parser: {type: kv, source_field: o.t, destination_field: o.t}}", "t", json!({"k": "7"})),
        (
            "{parser: {mode: serialize, type: kv, fields: [o.ip], destination_field: o.t}}",
            "t",
            json!("o.ip=10.0.0.1"),
        ),
    ] {
        assert_eq!(inner(functions, member), expected, "{functions}");
    }
    assert_eq!(
        events("json", "{lookup: {file: sites.csv, field: o.ip, column: ip}}", input, &[])[0]["site"],
        "paris"
    );
    let dated = r#"{"o":{"at":"2024-05-01T10:00:00Z"}}"#;
    assert_eq!(
        events("json", "{timestamp: {source_field: o.at}}", dated, &["_time"])[0]["_time"],
        1714557600
    );
}

#[test]
fn a_name_with_a_dot_wins_and_only_an_object_takes_a_new_member() {
    for (input, expected) in [
        (r#"{"a.b":1,"a":{"b":2}}"#, json!({"a.b": 0, "a": {"b": 2}})),
        (r#"{"a":{"b":2,"b":3}}"#, json!({"a": {"b": 0}})),
        (r#"{"a":{}}"#, json!({"a": {"b": 0}})),
        (r#"{"a":[1]}"#, json!({"a": [1], "a.b": 0})),
        (r#"{"c":1}"#, json!({"c": 1, "a.b": 0})),
    ] {
        assert_eq!(events("json", "{eval: {add: {a.b: '0'}}}", input, &[]), json!([expected]), "{input}");
    }
}

#[test]
fn what_nothing_has_changed_keeps_its_text() {
    let input = r#"{"a":{"secret":1,"in":{ "n": 1.50, "s": "\u00e9\ud800" },"secret":2},"b":[1, 2]}"#;
    let row =
        &rows("{eval: {add: {a.secret: undefined}, remove: [b.x]}}", "schema: 'a:string,b:string'", input)[0];
    assert_eq!(*row, json!({"a": r#"{"in":{ "n": 1.50, "s": "\u00e9\ufffd" }}"#, "b": "[1, 2]"}));
}

#[test]
fn a_wildcard_reaches_many_names_under_a_deep_and_long_path() {
    let record = |secret: &str| {
        let members: String = (0..5000).map(|number| format!(r#""k{number}":1,"#)).collect();
        let parents = format!(r#"{{"{}":"#, "p".repeat(2000)).repeat(120);
        format!(r#"{{"a":{parents}{{{members}{secret}"last":1}}{}}}"#, "}".repeat(120))
    };
    let found = rows("{eval: {remove: ['*.secret']}}", "schema: 'a:string'", &record(r#""secret":1,"#));
    assert!(format!(r#"{{"a":{}}}"#, found[0]["a"].as_str().unwrap()) == record(""));
}

#[test]
fn an_edit_does_not_reach_a_copy() {
    let functions =
        "{eval: {add: {a.n: '1', b: a, b.n: '2'}}}, {unroll: {field: l}}, {eval: {add: {a.n: a.n + l}}}";
    assert_eq!(
        events("json", functions, r#"{"a":{},"l":[10,20]}"#, &[]),
        json!([{"a": {"n": 11}, "b": {"n": 2}, "l": 10}, {"a": {"n": 21}, "b": {"n": 2}, "l": 20}])
    );
}
