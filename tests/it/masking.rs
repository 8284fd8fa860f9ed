//! The `mask` function: what it changes, what it leaves, and that no copy of a secret is kept.

mod fingerprints;
mod leaks;
mod records;

use serde_json::{Value, json};

use crate::harness::Sandbox;

const CARD: &str = "4111111111111111";

pub fn mask(regex: &str, replacement: &str) -> Value {
    json!({"mask": {"rules": [{"regex": regex, "replace": json!(replacement).to_string()}]}})
}

pub fn with(mut function: Value, key: &str, value: Value) -> Value {
    function["mask"][key] = value;
    function
}

fn sandbox(functions: &[Value], input: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", input);
    sandbox.write("a.yml", json!({"pipelines": [{"name": "p", "functions": functions}]}).to_string());
    sandbox
}

/// The fields of the last event, and its `_raw`.
#[track_caller]
fn masked(parser: &str, functions: &[Value], input: &str) -> (Value, String) {
    let args = ["preview", "in.log", "-c", "a.yml", "--pipeline", "p", "--parser", parser];
    let mut event = sandbox(functions, input).run(&args).exits(0).json_lines().pop().unwrap();
    let raw = event["_raw"].as_str().unwrap_or_default().to_owned();
    event
        .as_object_mut()
        .unwrap()
        .retain(|name, _| !["_raw", "_time", "datatype", "isParsed"].contains(&&name[..]));
    (event, raw)
}

/// `_raw` becomes the last line of `expected`, and the fields are those that `expected` itself gives.
#[track_caller]
pub fn assert_masks(parser: &str, function: &Value, input: &str, expected: &str) {
    let found = masked(parser, std::slice::from_ref(function), input);
    assert_eq!(found, masked(parser, &[], expected), "{function} on {input}");
}

pub fn letters(functions: &[Value], input: &str, more: &[&str]) -> (Sandbox, Vec<Value>) {
    let sandbox = sandbox(functions, input);
    sandbox
        .run(&[&["run", "in.log", "-c", "a.yml", "--pipeline", "p", "--out", "out"], more].concat())
        .exits(3);
    let letters = sandbox.dead_letters();
    (sandbox, letters)
}

#[test]
fn a_match_stays_in_its_own_value_in_json_csv_and_xml() {
    for (parser, line) in [
        ("auto", r#"{"msg":"login password=@","user":"bob","status":200,"path":"/a"}"#),
        ("none", r#"{"msg":"login password=@","user":"bob"}"#),
        ("auto", r#"<14>Jan  4 12:00:00 h app: {"msg":"password=@","user":"bob"}"#),
        ("syslog", r#"<14>Jan  4 12:00:00 h app: {"msg":"password=@","user":"bob"}"#),
        ("auto", r#"{"log":"{\"msg\":\"password=@\",\"user\":\"bob\"}","n":1}"#),
        ("csv", "msg,user,status\npassword=@,bob,200"),
        ("none", r#"<e a="password=@"><msg>password=@</msg><user>bob</user></e>"#),
    ] {
        let rule = mask(r"password=\S+", "password=XXX");
        assert_masks(parser, &rule, &line.replace('@', "hunter2"), &line.replace('@', "XXX"));
    }
    assert_masks(
        "json",
        &mask("BEGIN.*END", "X"),
        r#"{"a":"BEGIN","b":"END"}"#,
        r#"{"a":"BEGIN","b":"END"}"#,
    );
}

#[test]
fn a_rule_sees_values_as_decoded_at_any_depth() {
    for (regex, value, expected) in [
        (r"\b\d{16}\b", r#""card:\n4111111111111111""#, r#""card:\nX""#),
        (r"[?&]token=\w+", r#""\/x?a=1\u0026token=S3CRET""#, r#""\/x?a=1X""#),
        (r#"token="[^"]*""#, r#""token=\"S3CRET\"""#, r#""X""#),
        (r"^\d{3}-\d\d-\d{4}$", r#""123-45-6789""#, r#""X""#),
        (r"\d{16}", CARD, r#""X""#),
        (r"\d{4}", r#""\u0026 \ud83d\ude00 1234""#, r#""\u0026 \ud83d\ude00 X""#),
        (r"\d{4}", r#""\ud800 1234""#, r#""\ud800 X""#),
    ] {
        let record = |value| format!(r#"{{"top":{value},"u":{{"list":[{{"x":{value}}}],"name":"bob"}}}}"#);
        assert_masks("json", &mask(regex, "X"), &record(value), &record(expected));
    }
}

#[test]
fn a_rule_that_spans_a_name_sees_the_pair_as_json_spells_it() {
    for (regex, replacement, line, expected) in [
        (r#""pw":"[^"]*""#, r#""pw":"X""#, r#"{"p\u0077" : "a\"b","n":1}"#, r#"{"p\u0077" : "X","n":1}"#),
        (r#""pw":"[^"]*""#, "", r#"{"o":{"pw":"a"},"n":1}"#, r#"{"o":{"pw":""},"n":1}"#),
        (
            r#""pw":\S+"#,
            r#""pw":"X""#,
            r#"{"pw":"a","o":{"pw":7},"n":1}"#,
            r#"{"pw":"X","o":{"pw":"X"},"n":1}"#,
        ),
        ("pw.*", "pw", r#"{"pw":"a b","n":1}"#, r#"{"pw":"","n":1}"#),
        (r#""pin":\d+"#, r#""pin":"X""#, r#"{"pin":12,"n":12}"#, r#"{"pin":"X","n":12}"#),
        (r#""keys":\[[^\]]*\]"#, "X", r#"{"keys":["a","b"],"n":1}"#, r#"{"keys":["X","X"],"n":1}"#),
    ] {
        assert_masks("json", &mask(regex, replacement), line, expected);
    }
}

#[test]
fn a_rule_that_is_written_for_the_records_own_text_still_masks() {
    let rule =
        |regex: &str, replace: &str| json!({"mask": {"rules": [{"regex": regex, "replace": replace}]}});
    for (parser, function, line, secret) in [
        ("json", mask(r#"pw=\\"\w+"#, "pw=\\\"X"), r#"{"m":"pw=\"@\""}"#, "abc"),
        ("json", mask("BEGIN.*END", "X"), r#"{"key":"a @ b"}"#, r"BEGIN\nabc\nEND"),
        ("json", rule(r#"("key":"pw","value":")[^"]*"#, "g1 + 'X'"), r#"{"key":"pw","value":"@"}"#, "abc"),
        ("syslog", mask("Z", "X"), r#"<14>1 - h a - - [i k="a@"] m"#, "Z"),
        ("csv", rule("^([^,]*,)[^,]*", "g1 + 'X'"), "a,b,c\n1,@,3", "abc"),
        ("none", rule(r#"(Name="pw">)[^<]*"#, "g1 + 'X'"), r#"<d Name="pw">@</d>"#, "abc"),
        ("none", mask("<pw>.*</pw>", "X"), "<e><pw>@</pw><u>bob</u></e>", "abc"),
    ] {
        let function = with(function, "fields", json!(["_raw"]));
        assert_masks(parser, &function, &line.replace('@', secret), &line.replace('@', "X"));
    }
}

#[test]
fn in_loose_text_a_rule_also_sees_the_whole_line() {
    let line = "user=bob auth=Bearer S3CRET card=4111 1111 1111 1111 n=1";
    let rules = [mask(r"Bearer \w+", "B"), mask(r"\d{4}( \d{4}){3}", "CARD")];
    let (fields, raw) = masked("kv", &rules, line);
    assert_eq!(fields, json!({"user": "bob", "auth": "B", "card": "CARD", "n": "1"}));
    assert_eq!(raw, "user=bob auth=B card=CARD n=1");
    let (fields, raw) = masked("kv", &[mask("a=1.*c=3", "gone")], "a=1 b=2 c=3 d=4");
    assert_eq!((fields, &raw[..]), (json!({"a": "gone", "b": "gone", "c": "gone", "d": "4"}), "gone d=4"));
}

#[test]
fn a_replacement_is_escaped_as_its_place_requires() {
    for (parser, line, expected) in [
        ("json", r#"{"a":"\u00e9 S3CRET"}"#, r#"{"a":"\u00e9 <\"=,\\>"}"#),
        ("csv", "a,b,c\nS3CRET,\"x S3CRET\",z", "a,b,c\n\"<\"\"=,\\>\",\"x <\"\"=,\\>\",z"),
        ("kv", r#"a="S3CRET" b=1"#, r#"a="<\"=,\\>" b=1"#),
        ("cef", "CEF:0|V|P|1|1|n|1|a=S3CRET b=1", r#"CEF:0|V|P|1|1|n|1|a=<"\=,\\> b=1"#),
        ("none", "<a>&#83;3CRET</a>", r"<a>&lt;&quot;=,\&gt;</a>"),
        ("syslog", r#"<14>1 - h a - - [i k="S3CRET"] m"#, r#"<14>1 - h a - - [i k="<\"=,\\>"] m"#),
    ] {
        assert_masks(parser, &mask("S3CRET", r#"<"=,\>"#), line, expected);
    }
}

#[test]
fn fields_choose_values_by_name_or_path_in_raw_too() {
    for (parser, fields, line) in [
        ("auto", "ssn", r#"{"user":"bob","ssn":"@"}"#),
        ("json", "u.ssn", r#"{"u":{"ssn":"@","id":"1"},"ssn":"1"}"#),
        ("json", "u[1].ssn", r#"{"u":[{"ssn":"1"},{"ssn":"@"}]}"#),
        ("json", "u.ssn", r#"{"u":[{"ssn":"@"},{"id":"1","ssn":"@"}]}"#),
        ("kv", "ssn", "id=1 ssn=@"),
        ("csv", "ssn", "id,ssn\n1,@"),
        ("syslog", "structuredData.i.ssn", r#"<14>1 - h a - - [i id="1" ssn="@"] m"#),
    ] {
        let function = with(mask(".+", "XXX"), "fields", json!([fields]));
        assert_masks(parser, &function, &line.replace('@', "1"), &line.replace('@', "XXX"));
    }
}

#[test]
fn a_rule_that_knows_its_secret_finds_it_in_all_of_raw_whatever_fields_says() {
    let function = with(mask(r"\d{3}-\d\d", "X"), "fields", json!(["u.ssn"]));
    let (fields, raw) = masked("json", &[function], r#"{"u":{"ssn":"123-45","b":"123-46"},"c":"123-47"}"#);
    assert_eq!(fields, json!({"u": {"ssn": "X", "b": "123-46"}, "c": "123-47"}));
    assert_eq!(raw, r#"{"u":{"ssn":"X","b":"X"},"c":"X"}"#);
}

#[test]
fn raw_is_masked_whatever_earlier_functions_did_to_the_fields() {
    let only = |field: &str| with(mask(".+", "X"), "fields", json!([field]));
    let parse = |kind: &str| json!({"parser": {"type": kind, "source_field": "m"}});
    let row = json!({"parser": {"type": "csv", "fields": ["a", "b"]}});
    for (parser, functions, line, field, expected) in [
        ("json", [json!({"eval": {"remove": ["pw"]}}), only("pw")], r#"{"pw":"@","n":1}"#, "/n", json!(1)),
        ("json", [json!({"rename": {"a": "pw"}}), only("pw")], r#"{"a":"@","n":1}"#, "/pw", json!("X")),
        (
            "json",
            [json!({"rename": {"a": "u"}}), only("u.pw")],
            r#"{"a":{"pw":"@","n":1}}"#,
            "/u/pw",
            json!("X"),
        ),
        (
            "json",
            [json!({"eval": {"add": {"u.n": "1"}}}), only("u.pw")],
            r#"{"u":{"pw":"@"}}"#,
            "/u/pw",
            json!("X"),
        ),
        ("json", [parse("kv"), only("pw")], r#"{"m":"a=\"b\" pw=@"}"#, "/pw", json!("X")),
        ("json", [parse("kv"), mask(r"pw=\w+", "pw=X")], r#"{"m":"a=\"b\" pw=@"}"#, "/pw", json!("X")),
        ("json", [parse("json"), only("u.pw")], r#"{"m":"{\"u\":{\"pw\":\"@\"}}"}"#, "/u/pw", json!("X")),
        ("none", [row, mask(r"pw=\S+", "pw=X")], "pw=@,bob", "/b", json!("bob")),
        ("kv", [mask("b=1", "b=2"), mask(r"pw=\w+", "pw=X")], "b=3 pw=@", "/pw", json!("X")),
    ] {
        let (fields, raw) = masked(parser, &functions, &line.replace('@', "hunter2"));
        assert_eq!((fields.pointer(field), raw), (Some(&expected), line.replace('@', "X")), "{functions:?}");
    }
}

#[test]
fn fields_are_masked_after_raw_has_been_replaced() {
    let replace = json!({"eval": {"add": {"_raw": "'other'"}}});
    let (fields, _) = masked("kv", &[replace, mask(r"pw=\w+", "pw=X")], "a=1 pw=hunter2");
    assert_eq!(fields, json!({"a": "1", "pw": "X"}));
    let unroll = json!({"unroll": {"field": "x"}});
    let (fields, raw) = masked(
        "json",
        &[unroll, mask(r#""pw":"\w+""#, r#""pw":"X""#)],
        r#"{"pw":"a","x":[{"b":{"pw":"c"}}]}"#,
    );
    assert_eq!((fields, &raw[..]), (json!({"pw": "X", "b": {"pw": "X"}}), r#"{"b":{"pw":"X"}}"#));
}

#[test]
fn a_value_is_hashed_once_and_alike_in_its_field_and_in_raw() {
    let function =
        json!({"mask": {"rules": [{"regex": r"(user=)(\w+)", "replace": "g1 + C.Mask.md5(g2, 8)"}]}});
    for (parser, line) in
        [("kv", r#"user=@ m="\"a\" user=@""#), ("json", r#"{"a":"user=@\n","b":["user=@"]}"#)]
    {
        assert_masks(parser, &function, &line.replace('@', "abc"), &line.replace('@', "90015098"));
    }
}

#[test]
fn raw_false_and_removing_a_field_leave_raw_as_it_came() {
    let line = r#"{"user":"CORP.alice","n":1}"#;
    let function = with(with(mask(r"^.*\.", ""), "fields", json!(["user"])), "raw", json!(false));
    assert_eq!(masked("json", &[function], line), (json!({"user": "alice", "n": 1}), line.into()));
    assert_eq!(
        masked("json", &[json!({"eval": {"remove": ["user"]}})], line),
        (json!({"n": 1}), line.into())
    );
}

#[test]
fn masked_names_stay_apart() {
    let line =
        r#"{"4111111111111111":1,"CARD":2,"o":{"4111111111111112":3,"4111111111111113":4},"sha256":5}"#;
    let expected = r#"{"CARD_2":1,"CARD":2,"o":{"CARD":3,"CARD_2":4},"sha256":5}"#;
    assert_masks("json", &mask(r"\d{3,}", "CARD"), line, expected);
}

#[test]
fn a_record_with_very_many_matches_is_masked_whole() {
    let record = |value: &str| {
        let members: Vec<_> = (0..20_000).map(|n| format!(r#""k{n}":"pw=\"{value}\"""#)).collect();
        format!("{{{}}}", members.join(","))
    };
    assert_masks("json", &mask(r#"pw="\S+"#, "pw=\"X\""), &record("abc"), &record("X"));
}

#[test]
fn any_rule_on_damaged_records_keeps_every_event_and_leaves_json_valid() {
    const REGEXES: [&str; 12] = [
        ".+",
        r"\W",
        "",
        "$",
        r"\S{3}",
        r#"[a-z]"\W+."#,
        r"\\.",
        "é.*?,",
        "(?m)^.",
        r"t.{9}",
        r#""\w+":[^,]+"#,
        r"<\w.{7}",
    ];
    let (mut random, mut records) = (fastrand::Rng::with_seed(1), records::Records::new(1, false));
    let mut damaged = |id| {
        let mut line: Vec<char> = records.line(id).trim_end().chars().collect();
        for _ in 0..random.usize(..3) {
            let at = random.usize(1..line.len());
            line[at] = random.choice(['"', '\\', 'é', '<', '>', '&', ':', '=', ' ', ']', '}']).unwrap();
        }
        String::from_iter(line) + "\n"
    };
    let input = "{}\n".to_owned() + &(0..150).map(&mut damaged).collect::<String>();
    for regex in REGEXES {
        let replacement = ["", "é", "\"\\,<"][random.usize(..3)];
        let mut second = mask(REGEXES[random.usize(..REGEXES.len())], "😀");
        second["mask"]["fields"] = json!([random.choice(["a", "_raw", "o.*"])]);
        for parser in ["auto", "none", "syslog"] {
            let args = ["preview", "in.log", "-c", "a.yml", "--pipeline", "p", "--parser", parser];
            let events = |functions: &[Value]| sandbox(functions, &input).run(&args).json_lines();
            let (before, after) = (events(&[]), events(&[mask(regex, replacement), second.clone()]));
            assert!(before.len() > 100 && before.len() == after.len(), "{regex} and {second} with {parser}");
            let is_json = |event: &Value| event["_raw"].as_str().unwrap().parse::<Value>().is_ok();
            for (before, after) in before.iter().zip(&after) {
                assert!(!is_json(before) || is_json(after), "{regex} and {second} made {after} of {before}");
            }
        }
    }
}

#[test]
fn the_header_in_a_dead_letter_is_masked() {
    let input = "n,bob@example.com\n1,a\n2,b\n3,c,d\n";
    let (_, letters) = letters(&[mask(r"\w+@\w+\.com", "MAIL")], input, &["--parser", "csv"]);
    assert_eq!(letters[0]["header"]["names"], json!(["n", "MAIL"]));
}

#[test]
fn a_broken_record_meets_a_mask_whose_filter_it_cannot_pass() {
    let mut function = mask(r"\d{16}", "X");
    function["filter"] = json!("kind == 'payment'");
    let input = format!("{{\"n\":1}}\n{{\"kind\":\"payment\",\"card\":\"\\u0034{}\",}}\n", &CARD[1..]);
    let (_, letters) = letters(&[function], &input, &["--parser", "json"]);
    assert_eq!(letters[0]["record"], r#"{"kind":"payment","card":"X",}"#);
}

#[test]
fn a_record_that_cannot_be_masked_leaves_its_origin_and_reason_and_no_text() {
    let by_field = with(mask(".+", "X"), "fields", json!(["ssn"]));
    for (function, parser, bad, reason) in [
        (by_field, "json", "{'ssn':'123-45'}".to_owned(), "expected a field name"),
        (mask(r"^\d{3}-\d\d$", "X"), "json", r#"{"ssn" 123-45}"#.to_owned(), "expected `:`"),
        (
            mask("BEGIN.*END", "X"),
            "auto",
            format!("BEGIN 123-45 {} END", "x".repeat(17 << 20)),
            "longer than",
        ),
    ] {
        let (sandbox, letters) =
            letters(&[function], &format!("{{\"n\":1}}\n{bad}\n"), &["--parser", parser]);
        let [letter] = &letters[..] else { panic!("{letters:?}") };
        assert_eq!(
            (&letter["origin"], &letter["line"], letter.get("record")),
            (&json!("in.log"), &json!(2), None)
        );
        let said = letter["reason"].as_str().unwrap();
        assert!(said.contains(reason) && said.contains("a mask could not be applied"), "{said}");
        let replay = sandbox.run(&["queue", "replay", "-c", "a.yml", "--out", "out"]);
        assert!(matches!(replay.code, Some(0 | 3)), "{replay:?}");
        assert_eq!(sandbox.rows("events").len(), 1);
    }
}

#[test]
fn a_chosen_field_is_masked_in_the_text_that_it_was_cut_from() {
    let by_name = with(mask(".+", "XXX"), "fields", json!(["password"]));
    let (event, raw) =
        masked("auto", std::slice::from_ref(&by_name), "login failed user=bob password=hunter2\n");
    assert_eq!((&event["message"], &raw[..]), (&json!(raw), "login failed user=bob password=XXX"));

    let functions = [json!({"parser": {"type": "kv", "source_field": "msg"}}), by_name];
    let (event, _) = masked("json", &functions, "{\"msg\":\"user=bob password=hunter2\"}\n");
    assert_eq!((&event["msg"], &event["user"]), (&json!("user=bob password=XXX"), &json!("bob")));
}
