//! The functions that add, reshape and convert fields.

use serde_json::{Value, json};

use super::{events, with_functions};
use crate::harness::{Sandbox, eventually, post};

/// The field `found` of each event.
#[track_caller]
fn found(file: (&str, &[u8]), function: &str, keys: &[&str]) -> Value {
    let sandbox = with_functions(
        function,
        &String::from_iter(keys.iter().map(|key| format!("{}\n", json!({"key": key})))),
    );
    sandbox.write(file.0, file.1);
    let shown = sandbox.run(&["preview", "in.log", "-c", "a.yml", "--pipeline", "p"]).exits(0);
    shown.json_lines().into_iter().map(|mut event| event["found"].take()).collect()
}

#[test]
fn a_lookup_by_range_takes_the_longest_prefix() {
    let file = (
        "nets.csv",
        &b"key,found\n10.0.0.0/8,wide\n10.1.0.0/16,narrow\n10.1.2.3,host\nno address,odd\n2001:db8::/32,six\n"[..],
    );
    let keys = ["10.9.9.9", "10.1.9.9", "10.1.2.3", "2001:db8::1", "11.0.0.1", "no address"];
    let lookup = |more: &str| {
        found(file, &format!("{{lookup: {{file: nets.csv, field: key, match: cidr, {more}}}}}"), &keys)
    };
    assert_eq!(lookup(""), json!(["wide", "narrow", "host", "six", null, null]));
    assert_eq!(
        lookup("pick: first, defaults: {found: none}"),
        json!(["wide", "wide", "wide", "six", "none", "none"])
    );
    assert_eq!(lookup("pick: all")[1], json!(["wide", "narrow"]));
    let expression = "{eval: {add: {found: \"C.LookupCIDR('nets.csv').match(key, 'found')\"}}}";
    assert_eq!(found(file, expression, &keys), lookup(""));
}

#[test]
fn a_lookup_by_pattern_takes_the_first_row_and_a_short_row_lacks_its_cells() {
    let file = ("kinds.csv", &b"key,found\n^web(?!-test),site\n^db\n\\d$,numbered\n"[..]);
    let lookup = "{lookup: {file: kinds.csv, field: key, match: regex, ignore_case: true}}";
    assert_eq!(
        found(file, lookup, &["WEB1", "web-test2", "db3", "mail"]),
        json!(["site", "numbered", null, null])
    );
}

#[test]
fn a_lookup_file_is_read_again_when_it_changes() {
    let sandbox = with_functions("{lookup: {file: sites.csv, field: ip, add: [site]}}", "");
    let (running, address) = sandbox.collector(&["run", "-c", "a.yml", "--pipeline", "p", "--out", "out"]);
    let send = || assert_eq!(post(&address, "/", &[], r#"{"ip":"10.0.0.1"}"#).status, 200);
    send();
    // An edit to the config waits for SIGHUP.
    sandbox.write("a.yml", "pipelines: [{name: p, functions: [{drop: {}}]}]");
    sandbox.write("sites.csv", "address,site\n10.0.0.1,broken\n");
    eventually("the file is refused", || running.output().contains("no column `ip`"));
    send();
    sandbox.write("sites.csv", "ip,site\n10.0.0.1,oslo\n");
    eventually("it has reloaded", || running.output().contains("was reloaded"));
    send();
    running.signal("TERM").exits(0);
    assert_eq!(
        Vec::from_iter(sandbox.rows("events").iter().map(|row| &row["site"])),
        ["paris", "paris", "oslo"]
    );
}

const NODES: u8 = 1;
const EPOCH: u8 = 99;

/// In MaxMind's format, for short texts and lists.
fn mmdb_value(value: &Value) -> Vec<u8> {
    match value {
        Value::String(text) => [&[0x40 | text.len() as u8], text.as_bytes()].concat(),
        Value::Number(number) if number.is_f64() => {
            [&[0x68][..], &number.as_f64().unwrap().to_be_bytes()].concat()
        }
        // The metadata's numbers each have a width of their own.
        Value::Number(number) => match number.as_u64().unwrap() as u8 {
            NODES => vec![0xc1, NODES],
            EPOCH => vec![1, 2, EPOCH],
            other => vec![0xa1, other],
        },
        Value::Array(items) => {
            [items.len() as u8, 4].into_iter().chain(items.iter().flat_map(mmdb_value)).collect()
        }
        Value::Object(members) => {
            let pairs =
                members.iter().flat_map(|(name, own)| [mmdb_value(&json!(name)), mmdb_value(own)].concat());
            [0xe0 | members.len() as u8].into_iter().chain(pairs).collect()
        }
        _ => unreachable!("{value}"),
    }
}

#[test]
fn geoip_adds_the_record_of_an_address() {
    let record = json!({"city": {"names": {"en": "Oslo"}}, "location": {"latitude": 59.9}});
    let metadata = json!({
        "node_count": NODES, "record_size": 24, "ip_version": 4, "database_type": "Test", "languages": ["en"],
        "binary_format_major_version": 2, "binary_format_minor_version": 0, "build_epoch": EPOCH, "description": {},
    });
    // One node: the lower half of all addresses has the record, and the upper has none.
    let tree = [0, 0, 17, 0, 0, 1];
    let database =
        [&tree[..], &[0; 16], &mmdb_value(&record), b"\xab\xcd\xefMaxMind.com", &mmdb_value(&metadata)]
            .concat();
    let (geoip, keys) = (
        "{geoip: {file: city.mmdb, field: key, result: found}}",
        ["10.0.0.1", "::ffff:10.0.0.1", "200.0.0.1", "x"],
    );
    assert_eq!(found(("city.mmdb", &database), geoip, &keys), json!([record, record, null, null]));

    let sandbox = with_functions(geoip, "{}");
    sandbox.write("city.mmdb", "no database");
    sandbox
        .run(&["preview", "in.log", "-c", "a.yml"])
        .exits(2)
        .says("cannot read the MaxMind database city.mmdb");
}

#[test]
fn fields_are_reshaped_and_converted() {
    let nested = r#"{"user":{"name":"a","roles":["x",{"y":1}],"none":{}},"o":{"k":1}}"#;
    for (functions, input, expected) in [
        (
            "{flatten: {fields: [user]}}",
            nested,
            json!([{"o": {"k": 1}, "user_name": "a", "user_roles_0": "x", "user_roles_1_y": 1, "user_none": {}}]),
        ),
        (
            "{flatten: {delimiter: '-', depth: 2, prefix: p.}}",
            nested,
            json!([{"p.user-name": "a", "p.user-roles": ["x", {"y": 1}], "p.user-none": {}, "p.o-k": 1}]),
        ),
        (
            "{rename_all: {name: name.toLowerCase()}}",
            r#"{"A":1,"b":{"C":2}}"#,
            json!([{"a": 1, "b": {"C": 2}}]),
        ),
        (
            "{rename_all: {name: 'value > 1 ? `big_${name}` : undefined', inside: [b]}}",
            r#"{"a":5,"b":{"c":2,"d":1}}"#,
            json!([{"a": 5, "b": {"big_c": 2, "d": 1}}]),
        ),
        (
            r"{regex_extract: {source_field: m, regex: '/(?<id>\d+)/g', collect: true, max_matches: 2}}",
            r#"{"m":"1 2 3","id":0}"#,
            json!([{"m": "1 2 3", "id": [0, "1", "2"]}]),
        ),
        (
            r"{regex_extract: {source_field: m, regex: '(?<_NAME_0>\w+):(?<_VALUE_0>\w+)', name: '`x_${name}`'}}",
            r#"{"m":"a:b c:d"}"#,
            json!([{"m": "a:b c:d", "x_a": "b", "x_c": "d"}]),
        ),
        (
            "{numerify: {depth: 1, loose: true, round: nearest, digits: 1, fields_filter: \"name != 'zip'\"}}",
            r#"{"a":"0x1f","zip":"007","o":{"b":"1.26","p":{"c":"1"}},"e":""}"#,
            json!([{"a": 31, "zip": "007", "o": {"b": 1.3, "p": {"c": "1"}}, "e": ""}]),
        ),
        (
            "{timestamp: {source_field: m, destination_field: t, offset: 21, timezone: UTC, value: 'time.getTime()'}}, {eval: {remove: [m]}}",
            r#"{"m":"2020-01-01 00:00:00, 2026-03-01 00:00:01"}"#,
            json!([{"t": 1_772_323_201_000u64}]),
        ),
        (
            "{unroll: {items: \"m.split(',')\", destination_field: part}}",
            r#"{"m":"a,b"}"#,
            json!([{"m": "a,b", "part": "a"}, {"m": "a,b", "part": "b"}]),
        ),
        ("{clone: {copies: [{copy: 'n + 1'}]}}", r#"{"n":1}"#, json!([{"n": 1}, {"n": 1, "copy": 2}])),
    ] {
        assert_eq!(events("json", functions, input, &[]), expected, "{functions}");
    }
}

#[test]
fn a_chained_pipeline_ends_only_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", "{\"n\":0}\n{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n");
    let add = |letter| format!("eval: {{add: {{seen: \"(seen ?? '') + '{letter}'\"}}}}");
    let config = format!(
        "pipelines:
- {{name: p, functions: [{{chain: {{pipeline: q}}, filter: 'n == 3', final: true}}, {{chain: {{pipeline: q}}, filter: n > 0}}, {{{}}}]}}
- {{name: q, functions: [{{{}, filter: n == 1, final: true}}, {{{}}}]}}",
        add('p'), add('a'), add('b'),
    );
    sandbox.write("a.yml", &config);
    let preview = || sandbox.run(&["preview", "in.log", "-c", "a.yml", "--pipeline", "p"]);
    assert_eq!(
        Vec::from_iter(preview().exits(0).json_lines().iter().map(|event| &event["seen"])),
        ["p", "ap", "bp", "b"]
    );
    sandbox.write("a.yml", config.replace("pipeline: q", "pipeline: p"));
    preview().exits(2).says("the chain leads back to `p`");
}
