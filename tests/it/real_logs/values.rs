//! Nothing that was written is changed or dropped by an inferred type, a repeated key, an escape or a header.

use serde_json::{Value, json};

use crate::harness::Sandbox;

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/logs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn printed(command: &str, text: &str, flags: &[&str]) -> crate::harness::Finished {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", text);
    sandbox.run(&[&[command, "in.log"], flags].concat()).exits(0)
}

fn events(text: &str, flags: &[&str]) -> Vec<Value> {
    printed("preview", text, flags).json_lines()
}

fn rows(text: &str, flags: &[&str]) -> Vec<Value> {
    events(text, &[&["--rows"], flags].concat()).iter().map(|line| line["row"].clone()).collect()
}

/// Each of `expected` gives some fields of one event or row. A null stands for one that is absent.
#[track_caller]
fn assert_have(found: &[Value], expected: Value) {
    assert_eq!(found.len(), expected.as_array().unwrap().len(), "{found:?}");
    for (found, expected) in found.iter().zip(expected.as_array().unwrap()) {
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(&found[name], value, "`{name}` of {found}");
        }
    }
}

#[track_caller]
fn assert_infers(text: &str, flags: &[&str], columns: &str) {
    let command = printed("schema", text, flags).stdout.replace(['[', ']', '\''], "");
    let found: Vec<&str> = command.split(['(', ')', ',', ' ']).collect();
    assert!(columns.split(' ').all(|column| found.contains(&column)), "{columns} in {command}");
}

/// The rows of a table that was inferred from the first text, and what the run of the second said.
fn drift(first: &str, second: &str) -> (Vec<Value>, String) {
    let sandbox = Sandbox::new();
    sandbox.write("1.log", first);
    sandbox.write("2.log", second);
    sandbox.run(&["run", "1.log", "--endpoint", "local"]).exits(0);
    let said = sandbox.run(&["run", "2.log", "--endpoint", "local"]).exits(0).stdout;
    (sandbox.query("events"), said)
}

#[test]
fn text_that_an_inferred_column_would_change_is_kept_and_reported() {
    let (rows, said) = drift(&sample("drift-day1.csv"), &sample("drift-day2.csv"));
    let kept = json!({"zip": "01067", "ver": "1.10", "phone": "+4930222", "commit": "1234e10", "ms": "12.5"});
    assert_have(
        &rows,
        json!([{"zip": 80331, "ver": 1.2}, {"zip": null, "ver": null, "AdditionalFields": kept}]),
    );
    assert!(said.contains("do not fit `commit` (1), `ms` (1), `phone` (1), `ver` (1), `zip` (1)"), "{said}");

    let (rows, _) = drift(&sample("drift-day1.json"), &sample("drift-day2.json"));
    let later = [json!({"order": "007", "ms": 12.5}), json!({"order": "1e3"})];
    assert_have(
        &rows,
        json!([{"order": 1001}, {"AdditionalFields": later[0]}, {"ms": 3, "AdditionalFields": later[1]}]),
    );
}

#[test]
fn an_inferred_column_takes_only_what_it_gives_back() {
    let first = r#"{"l":1,"r":0.5,"b":true,"d":12345678901234567890}"#;
    let fitting = [
        json!({"l": "-12", "r": "12", "b": "false", "d": "1.10"}),
        json!({"l": 3.0, "r": "-0.25"}),
        json!({"l": "1234567890123", "r": "1046.8333333333335"}),
    ];
    let changed = [
        json!({"l": "-007", "r": ".5", "b": "1", "d": "007"}),
        json!({"l": "3.0", "r": "00.5", "b": 0, "d": "1e3"}),
        json!({"l": " 4", "r": "NaN", "b": "TRUE", "d": "+5"}),
        json!({"l": "-0", "r": "0.12345678901234567891"}),
        json!({"l": "0123456789012", "r": "123456789.50"}),
    ];
    let second: String = fitting.iter().chain(&changed).map(|event| format!("{event}\n")).collect();
    let (rows, _) = drift(first, &second);
    let left: Vec<&Value> = rows[1..].iter().map(|row| &row["AdditionalFields"]).collect();
    assert_eq!(left, [&Value::Null; 3].into_iter().chain(&changed).collect::<Vec<_>>());
}

#[test]
fn every_value_of_a_repeated_key_is_kept() {
    let expected = json!([
        {"rcpt": "ann@example.org", "rcpt#2": "bob@example.org", "rcpt#3": "cy@example.org", "size": "912"},
        {"SRC": "198.51.100.7", "DST": "192.0.2.1", "PROTO": "ICMP", "SRC#2": "192.0.2.1", "LEN#3": "40"},
        {"_time": 1797242400.234, "serial": "881", "uid": "0", "op": "PAM:authentication", "acct": "kim", "res": "success"},
        {"_time": 1797242402.1, "serial": "883", "key": "(null)", "ARCH": "x86_64", "UID": "root"},
        {"dn": "CN=Kim,OU=Staff,DC=example,DC=org", "action": "bind", "DC": null},
    ]);
    assert_have(&events(&sample("repeated-keys.log"), &[]), expected);
    let lines = "CEF:0|v|p|1|2|n|3|a=1 a=2\nLEEF:1.0|v|p|1|2|a=1\ta=2\n";
    assert_have(&rows(lines, &[]), json!([{"a": 1, "a_2": 2}, {"a": 1, "a_2": 2}]));
    assert_have(&rows(r#"{"a":1,"a":2}"#, &[]), json!([{"a": 2, "AdditionalFields": {"a": 1}}]));
    let data = r#"<13>1 - h a - - [x a="1" b="2" a="3"][x c="4"]"#;
    assert_have(
        &rows(data, &[]),
        json!([{"structuredData": {"x": {"a": "1", "b": "2", "a#2": "3"}, "x#2": {"c": "4"}}}]),
    );
    let many: String = (1..=10).map(|n| format!("a={n} ")).collect();
    assert_have(&rows(&many, &[]), json!([{"a_8": 8, "AdditionalFields": {"a#9": "9", "a#10": "10"}}]));
}

#[test]
fn a_mask_or_a_removal_of_a_key_covers_its_repeats() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in.log", "to=ann pin=1 to=\"b\\\"ob\" pin=2\ntype=X msg=audit(1.5:2): msg='to=\"cy\" a=b'\n");
    let mask = json!({"mask": {"fields": ["to"], "rules": [{"regex": ".+", "replace": "'X'"}]}});
    let functions = json!([mask, {"eval": {"remove": ["pin"]}}]);
    sandbox.write("a.yml", json!({"pipelines": [{"name": "p", "functions": functions}]}).to_string());
    let events = sandbox.run(&["preview", "in.log", "-c", "a.yml", "--pipeline", "p"]).exits(0).json_lines();
    let first = json!({"to": "X", "to#2": "X", "pin#2": null, "_raw": "to=X pin=1 to=\"X\" pin=2"});
    assert_have(&events, json!([first, {"to": "X", "msg": "to=\"X\" a=b"}]));
}

#[test]
fn the_overflow_column_has_no_key_twice() {
    let lines = "{\"n\":\"x\",\"AdditionalFields\":{\"n\":1}}\n{\"n\":2,\"m\":1,\"m\":2}\n";
    let expected =
        json!([{"AdditionalFields": {"n": 1, "n#2": "x"}}, {"AdditionalFields": {"m": 1, "m#2": 2}}]);
    assert_have(&rows(lines, &["--schema", "n:long,AdditionalFields:dynamic"]), expected);
}

#[test]
fn a_cef_sender_that_does_not_escape_keeps_its_backslashes() {
    let lines = [
        r"msg=a\nb cs1=\\srv\share cs2=x\=y",
        r"msg=opened C:\new",
        r"msg=a\nb filePath=C:\\new suser=CORP\\nancy",
    ];
    let text =
        sample("cef-bare-backslash.log") + &lines.map(|line| format!("CEF:0|v|p|1|2|n|3|{line}\n")).concat();
    let expected = json!([
        {"filePath": r"C:\new\reports\readme.txt", "suser": r"CORP\nancy", "duser": r"CORP\robert"},
        {"msg": r"a\nb", "cs1": r"\\srv\share", "cs2": "x=y"},
        {"msg": r"opened C:\new"},
        {"msg": "a\nb", "filePath": r"C:\new", "suser": r"CORP\nancy"},
    ]);
    assert_have(&events(&text, &[]), expected);
}

#[test]
fn a_file_of_aws_is_read_by_its_own_header() {
    let usual = "2 123456789010 eni-1 10.0.0.1 10.0.0.2 20641 22 6 20 4249 1418530010 1418530070 ACCEPT OK\n";
    let flows = sample("vpc-custom-format.log") + "srcaddr start\n10.0.0.9 1797241320\n";
    for parser in ["aws_vpc_flow", "auto"] {
        let expected = json!([
            {"account_id": "012345678901", "vpc_id": "vpc-0a1", "bytes": "8400", "packets": "12", "_time": 1797241200},
            {"log_status": "NODATA", "_time": 1797241260},
            {"srcaddr": "10.0.0.9", "_time": 1797241320},
        ]);
        assert_have(&events(&flows, &["--parser", parser]), expected);
        assert_have(&events(usual, &["--parser", parser]), json!([{"dstport": "22", "_time": 1418530010}]));
        assert_infers(usual, &["--parser", parser], "account_id:string bytes:long");
    }
    let expected = json!([{"c_ip": "192.0.2.4", "sc_bytes": "912", "cs_method": "GET", "_time": 1797238800}]);
    assert_have(&events(&sample("cloudfront-own-fields.log"), &["--parser", "aws_cloudfront"]), expected);
}

#[test]
fn a_fields_directive_may_have_commas() {
    let text = sample("exchange-tracking.log");
    let names = text.lines().nth(4).unwrap().trim_start_matches("#Fields: ");
    for (text, parser) in
        [(&text, "auto"), (&text, "elff"), (&text, "csv"), (&format!("{names}\n{text}"), "auto")]
    {
        let expected = json!([
            {"message_subject": "Lunch on Friday", "total_bytes": 9120},
            {"message_subject": "Re: a, b", "sender_address": "kim@example.org"},
        ]);
        assert_have(&rows(text, &["--parser", parser]), expected);
    }
}

#[test]
fn forwarded_addresses_may_lead_an_access_log() {
    let rest = r#"- - [14/Dec/2026:10:10:02 +0100] "GET /a HTTP/1.1" 200 12"#;
    let fronts = ["a, b 10.0.0.1", "10.0.0.1 a, b", "10.0.0.1 (a, b)", "site:80 a, b"];
    let text = sample("forwarded-for.log") + &fronts.map(|front| format!("{front} {rest}\n")).concat();
    let both = json!({"clientip": "10.0.0.1", "forwarded_for": "a, b", "status": "200"});
    let expected = json!([
        {"datatype": "clf", "clientip": "198.51.100.7, 203.0.113.5, 10.0.0.1", "request": "GET /a HTTP/1.1"},
        {"clientip": "10.0.0.1", "forwarded_for": "198.51.100.7", "vhost": null},
        both, both, both,
        {"vhost": "site:80", "clientip": "a, b"},
    ]);
    assert_have(&events(&text, &[]), expected);
}

#[test]
fn a_header_may_lack_the_last_name_if_every_row_shows_that() {
    let expected = json!([
        {"Event ID": "7036", "Message": "The Print Spooler service entered the running state."},
        {"Task Category": "None", "Message": "The device has a bad block, again."},
    ]);
    assert_have(&events(&sample("event-viewer-export.csv"), &[]), expected);
    assert_have(
        &events("Ebene;ID\nFehler;7;kaputt\nInfo;8;gut\n", &[]),
        json!([{"field3": "kaputt"}, {"ID": "8"}]),
    );
    printed("preview", "id,name\n1,Lee, Kim\n2,Ann\n", &["--parser", "csv"])
        .says("line 2: the row has 3 values");
}

#[test]
fn known_formats_declare_their_types() {
    let alb = sample("alb-fixed-decimals.log");
    let columns = "target_processing_time:real response_processing_time:real target_status_code:long";
    for parser in ["aws_alb", "auto"] {
        assert_infers(alb.lines().nth(1).unwrap(), &["--parser", parser], columns);
        let expected = json!([{"response_processing_time": 0.0}, {"response_processing_time": -1.0}]);
        assert_have(&rows(&alb, &["--parser", parser]), expected);
    }
    assert_infers("#Fields: x-edge-location time-taken\nOSL50\t0.110\n", &[], "time_taken:real");
    let zeek = "#fields\tts\tuid\tduration\tbytes\tlocal\n#types\ttime\tstring\tinterval\tcount\tbool\n\
        1797241200.500000\t12\t0.250000\t-\tT\n";
    assert_infers(zeek, &[], "ts:datetime uid:string duration:real bytes:long local:bool");
    assert_have(
        &rows(zeek, &[]),
        json!([{"ts": "2026-12-14T09:40:00.5000000Z", "duration": 0.25, "local": true}]),
    );
}

#[test]
fn nginx_may_add_pairs_and_lists() {
    for parser in ["auto", "apache_combined"] {
        let expected = json!([
            {"useragent": "curl/8", "rt": 0.003, "uct": "0.001", "urt": "0.002, 0.004"},
            {"rt": 1.0, "urt": "-"},
        ]);
        assert_have(&rows(&sample("nginx-pairs.log"), &["--parser", parser]), expected);
        let expected = json!([
            {"field14": "10.1.0.5:8080", "field18": "abc123"},
            {"field14": "10.1.0.5:8080, 10.1.0.6:8080", "field17": "502, 200", "field18": "def456"},
        ]);
        assert_have(&events(&sample("ingress-nginx.log"), &["--parser", parser]), expected);
    }
}

#[test]
fn a_comma_is_a_decimal_point_between_semicolons() {
    let text = "price;list\n1,5;1,2\n-0,50;1,2,3\n3;4\n";
    let expected = json!([{"price": 1.5, "list": "1,2"}, {"price": -0.5, "list": "1,2,3"}, {"price": 3.0}]);
    assert_have(&rows(text, &[]), expected);
    let decimals = rows(text, &["--schema", "price:decimal,list:string"]);
    assert_have(&decimals, json!([{"price": "1.5"}, {"price": "-0.50"}, {"price": "3"}]));
    assert_infers("price,n\n\"1,5\",1\n", &[], "price:string");
}

#[test]
fn a_keys_repeats_are_renamed_with_it_and_so_masked() {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", "pw=one a=1 pw=two\n");
    let mask = json!({"mask": {"fields": ["secret"], "rules": [{"regex": ".+", "replace": "'X'"}]}});
    let functions = json!([{"rename": {"pw": "secret"}}, mask]);
    sandbox.write("a.yml", json!({"pipelines": [{"name": "p", "functions": functions}]}).to_string());
    let events = sandbox.run(&["preview", "in.log", "-c", "a.yml", "--pipeline", "p"]).exits(0).json_lines();
    assert_have(&events, json!([{"secret": "X", "secret#2": "X", "pw#2": null, "_raw": "pw=X a=1 pw=X"}]));
}
