use simd_json::prelude::*;

use super::*;
use crate::event::{Kind, Slot};
use crate::flow::{Nesting, WrapperKeys};
use crate::limits;

fn every_key() -> WrapperKeys {
    WrapperKeys::chosen_by(|_| true)
}

/// Each record's text, with `!` before a bad one.
fn records(text: &str, nesting: Nesting) -> Vec<String> {
    let (mut scanner, mut fields) = (Scanner::default(), Vec::new());
    let mut records = Records::new(text.as_bytes(), 0, nesting, every_key());
    std::iter::from_fn(|| records.read(&mut scanner, &mut fields))
        .map(|record| format!("{}{}", if record.malformed.is_some() { "!" } else { "" }, &text[record.span]))
        .collect()
}

const LAYOUTS: &[(&str, &[&str])] = &[
    ("{\"a\":1}\r\n\r\n{\"a\":2}", &["{\"a\":1}", "{\"a\":2}"]),
    ("{\"a\":1}{\"a\":2} {}\n", &["{\"a\":1}", "{\"a\":2}", "{}"]),
    ("[{\"a\":1}, 5,null,{\"a\":[{}]}]\n[]\n", &["{\"a\":1}", "!5", "!null", "{\"a\":[{}]}"]),
    (
        "[\n  {\n    \"a\": 1\n  },\n  {\n    \"a\": 2\n  }\n]\n",
        &["{\n    \"a\": 1\n  }", "{\n    \"a\": 2\n  }"],
    ),
    ("[{\"a\":NaN},{\"a\":\"}\"}]", &["!{\"a\":NaN}", "{\"a\":\"}\"}"]),
    (
        "{\"a\":\n{\"b\":1}\n{\"c\":\"x\n{\"d\":[1,\n{}\n",
        &["!{\"a\":", "{\"b\":1}", "!{\"c\":\"x", "!{\"d\":[1,", "{}"],
    ),
    ("{\n \"a\": x,\n \"b\": [\n  {}\n ]\n}\n{}\n", &["!{\n \"a\": x,\n \"b\": [\n  {}\n ]\n}", "{}"]),
    ("{\n \"a\": 1,\n{\n \"a\": 2\n}\n", &["!{\n \"a\": 1,", "{\n \"a\": 2\n}"]),
    ("{\"a\":1,\n {\"a\":2}\n\0\0{\"a\":3}\n", &["!{\"a\":1,", "{\"a\":2}", "{\"a\":3}"]),
    ("[null,{\"a\":1},{\"a\":NaN}]\n", &["!null", "{\"a\":1}", "!{\"a\":NaN}"]),
    ("{\"a\":1},\n{\"a\":2}\n{\"a\":3}\n,{\"a\":4}\n", &["{\"a\":1}", "{\"a\":2}", "{\"a\":3}", "{\"a\":4}"]),
    ("[warn] full\n[12] up\n{} tail\n{\"a\":1}\n", &["![warn] full", "![12] up", "!{} tail", "{\"a\":1}"]),
];

#[test]
fn a_bad_record_costs_only_itself_in_every_layout() {
    for (text, expected) in LAYOUTS {
        assert_eq!(records(text, Nesting::default()), *expected, "in {text:?}");
    }
}

#[test]
fn a_cut_after_any_prefix_changes_no_record() {
    for (text, expected) in LAYOUTS {
        for prefix in 0..text.len() {
            let boundary = last_boundary(&text.as_bytes()[..prefix], Nesting::default(), every_key(), false);
            let mut found = records(&text[..boundary.at], Nesting::default());
            found.extend(records(&text[boundary.at..], boundary.nesting));
            assert_eq!(found, *expected, "{text:?} read up to {prefix}");
        }
    }
}

const WRAPPERS: &[(&str, &[&str])] = &[
    (
        r#"{"Records":[{"a":1},{"a":[{}]}]}{"records":[]} {"records":[{}]}"#,
        &[r#"{"a":1}"#, r#"{"a":[{}]}"#, "{}"],
    ),
    (
        "{\r\n\t\"records\": \r\n\t[\r\n{}\r\n,\r\n{ },\n{}\n]\n}\ntext\n}\n",
        &["{}", "{ }", "{}", "!text", "!}"],
    ),
    (r#"[{"records":[{},{ }]},{"a":1},{"Records":[{}]},5]"#, &["{}", "{ }", r#"{"a":1}"#, "{}", "!5"]),
    (r#"{"Records":[{"a":NaN},{"Records":[{}]}]}"#, &[r#"!{"a":NaN}"#, r#"{"Records":[{}]}"#]),
    (
        "{\"Records\":[{},{\"a\n{\"Records\":[{ }\n{\"records\":[{}]\ntext\n",
        &["{}", "!{\"a", "{ }", "{}", "!text"],
    ),
    (
        r#"{"Records":[{"a":NaN},7,{}],"n":[1],"m":2}{ }"#,
        &[r#"!{"a":NaN}"#, "!7", "{}", r#"!"n":[1],"m":2}"#, "{ }"],
    ),
];

#[test]
fn a_wrapper_gives_the_same_records_wherever_it_is_cut() {
    for ((text, expected), is_paused) in WRAPPERS.iter().flat_map(|case| [(case, false), (case, true)]) {
        for prefix in 0..=text.len() {
            let boundary =
                last_boundary(&text.as_bytes()[..prefix], Nesting::default(), every_key(), is_paused);
            // A framer does not cut a paused wrapper before its first record.
            if !boundary.nesting.in_wrapper
                || boundary.at < prefix
                || !text[..prefix].trim_end().ends_with('[')
            {
                let mut found = records(&text[..boundary.at], Nesting::default());
                found.extend(records(&text[boundary.at..], boundary.nesting));
                assert_eq!(found, *expected, "{text:?} read up to {prefix}, paused: {is_paused}");
            }
        }
    }
}

#[test]
fn an_object_with_anything_else_in_it_is_no_wrapper_wherever_it_is_cut() {
    for text in [
        r#"{"records":[{"a":1}],"more":[{"b":2}]}"#,
        r#"{"id":1,"records":[{"a":1}]}"#,
        r#"{"records":[{"a":1},2]}"#,
        r#"{"records":{"a":1}}"#,
        r#"{"RECORDS":[{"a":1}]}"#,
        r#"{"records ":[{"a":1}]}"#,
    ] {
        assert_eq!(records(text, Nesting::default()), [text]);
        for prefix in 0..text.len() {
            assert_eq!(
                last_boundary(&text.as_bytes()[..prefix], Nesting::default(), every_key(), false).at,
                0
            );
        }
    }
}

#[test]
fn a_finished_line_needs_nothing_after_it() {
    assert_eq!(last_boundary(b"{\"a\":1}\n{\"a\":2}\n", Nesting::default(), every_key(), false).at, 16);
}

#[test]
fn nesting_is_limited_to_the_stated_depth() {
    let nested = |depth: usize| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let read = |text: String| Scanner::default().read_object(text.as_bytes(), 0, Slot::ROOT, &mut Vec::new());
    assert!(read(nested(limits::NESTING_DEPTH)).is_ok());
    assert_eq!(read(nested(limits::NESTING_DEPTH + 1)).unwrap_err().problem, Problem::TooDeep);
}

#[test]
fn half_a_surrogate_pair_is_replaced_at_any_depth() {
    let source = br#"{"a":"x\ud800\ud83d\ude00","b":["\udc00"]}"#;
    let (mut scanner, mut fields) = (Scanner::default(), Vec::new());
    scanner.read_object(source, 0, Slot::ROOT, &mut fields).unwrap();
    let text = scanner.text(source);
    assert_eq!(text.bytes(fields[0].value), "x\u{fffd}😀".as_bytes());
    let mut nested = Vec::new();
    text.write_json(fields[1].value, &mut nested);
    assert_eq!(nested, br#"["\ufffd"]"#);
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> String {
    const PIECES: [&str; 12] = [
        "a",
        "é",
        " ",
        "\\n",
        "\\\\",
        "\\\"",
        "\\/",
        "\\u00e9",
        "\\t",
        "}",
        "plain text that runs on and on",
        ",",
    ];
    const WORDS: [&str; 9] =
        ["true", "false", "null", "0", "-7", "1.50", "2e-3", "1234567890123456789", "[ ]"];
    match random.usize(..if depth < 3 { 6 } else { 4 }) {
        0 | 1 => WORDS[random.usize(..WORDS.len())].to_owned(),
        2 | 3 => {
            let pieces: String =
                (0..random.usize(..30)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
            format!("\"{pieces}\"")
        }
        4 => format!("[{},\n{}]", random_value(random, depth + 1), random_value(random, depth + 1)),
        _ => random_object(random, depth + 1),
    }
}

fn random_object(random: &mut fastrand::Rng, depth: usize) -> String {
    let mut names = ["a", "ab", "a\\u0062c", "", "a name that is longer than any prediction"];
    if random.usize(..4) == 0 {
        random.shuffle(&mut names);
    }
    let gap = ["", " "][random.usize(..2)];
    let members: Vec<String> = names[..random.usize(..=names.len())]
        .iter()
        .map(|name| format!("\"{name}\":{gap}{}", random_value(random, depth)))
        .collect();
    format!("{{{}}}", members.join(&format!(",{gap}")))
}

#[test]
fn the_scanner_agrees_with_simd_json_on_generated_and_damaged_objects() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut scanner, mut fields) = (Scanner::default(), Vec::new());
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..8000 {
        let mut source = random_object(&mut random, 0).into_bytes();
        let damaged = random.usize(1..source.len());
        if random.bool() && source[damaged].is_ascii() {
            source[damaged] = *random.choice(b"\"\\{}[],:0-. x\t").unwrap();
        }
        let shown = String::from_utf8(source.clone()).unwrap();
        let expected = simd_json::to_owned_value(&mut source.clone());
        // The fast paths need text ahead of them, and the slow ones are used where there is none.
        source.resize(source.len() + random.usize(..400), b' ');
        scanner.start_text();
        fields.clear();
        if scanner.read_object(&source, 0, Slot::ROOT, &mut fields) != Ok(source.trim_ascii_end().len()) {
            assert!(expected.is_err(), "refused {shown}");
            refused += 1;
            continue;
        }
        let expected = expected.unwrap_or_else(|error| panic!("accepted {shown}: {error}"));
        let text = scanner.text(&source);
        let mut found = simd_json::OwnedValue::object();
        for field in &fields {
            let value = match field.value.kind {
                Kind::Text | Kind::Decoded => std::str::from_utf8(text.bytes(field.value)).unwrap().into(),
                _ => simd_json::to_owned_value(&mut text.bytes(field.value).to_vec()).unwrap(),
            };
            found.insert(scanner.names().name(field.slot).to_owned(), value).unwrap();
        }
        assert_eq!(found, expected, "in {shown}");
        accepted += 1;
    }
    assert!(accepted > 4000 && refused > 1000, "{accepted} accepted, {refused} refused");
}
