//! The formats whose names come from a header.

use super::*;

/// Also checks that no way of splitting the text between reads changes it.
fn check(written: &str, text: &str, expected: Json) {
    let parser = parser(written);
    for step in 1..=text.len() {
        let seen = see(&mut Reader::default(), &chunks(&parser, text.as_bytes(), step), ARRIVAL);
        assert_eq!(all_fields(seen), expected, "{text:?} by {written}, {step} bytes at a time");
    }
}

#[test]
fn quoted_line_breaks_survive_every_cut_and_a_ragged_row_is_rejected_alone() {
    let text = "x,y,z\r\n1,\"a\n\"\"b\"\",c\",2\r\n3,4\r\n5,6,7,8\r\n9,,,\r\n";
    let expected = json!([
        {"x": "1", "y": "a\n\"b\",c", "z": "2"},
        "the row has 2 of the 3 values that the header names",
        "the row has 4 values, and the header names only 3",
        {"x": "9", "y": "", "z": ""},
    ]);
    check("csv", text, expected);
}

#[test]
fn an_unclosed_quote_costs_only_its_own_line() {
    let unclosed = "a quote is not closed";
    let (second, third) = (json!({"a": "2", "b": "y"}), json!({"a": "3", "b": "z"}));
    check("csv", "a,b\n1,\"x\n2,y\n3,z", json!([unclosed, second, third]));
    check("csv", "a,b\n1,\"x\n2,y\n3,\"z\"\n", json!([unclosed, second, third]));
    // These two quotes pair up, but into a row that is too long.
    check("csv", "a,b\n1,\"x\n2,y\n5\",z\n", json!([unclosed, second, {"a": "5\"", "b": "z"}]));
    check("tsv", "a\tb\n\"Top\" secret\t5\"\n", json!([{"a": "\"Top\" secret", "b": "5\""}]));
}

#[test]
fn values_of_any_length_split_as_the_csv_crate_wrote_them() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut value = || -> String {
        let pieces: &[&str] =
            if random.usize(..8) == 0 { &["a", ",", "\"", "\n", "é"] } else { &["a", " "] };
        (0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())]).collect()
    };
    let written: Vec<[String; 5]> =
        (0..500).map(|n| [n.to_string(), value(), value(), value(), value()]).collect();
    let mut writer = csv::Writer::from_writer(b"n,a,b,c,d\n".to_vec());
    written.iter().for_each(|row| writer.write_record(row).unwrap());
    let expected = written.iter().map(|[n, a, b, c, d]| json!({"n": n, "a": a, "b": b, "c": c, "d": d}));
    let chunks = chunks(&parser("csv"), &writer.into_inner().unwrap(), 1000);
    assert_eq!(all_fields(see(&mut Reader::default(), &chunks, ARRIVAL)), expected.collect::<Json>());
}

#[test]
fn a_spreadsheets_habits_give_the_clean_rows() {
    let clean = json!([{"id": "1", "name": "a"}, {"id": "2", "name": "b"}]);
    let texts = [
        "id,name\n1,a\n2,b",
        "id,name\r1,a\r2,b\r",
        "id;name\r\n1;a\r\n2;b\r\n",
        "id\tname\n1\ta\n2\tb\n",
        "\"id\",\"name\"\n\"1\",\"a\"\n\"2\",\"b\"\n",
        "\n\nid,name\n\n1,a\n,\n  \n2,b\n",
        "Staff list\n\nid,name\n1,a\n2,b\n",
        "Staff list,\n,\nid,name\n1,a\n2,b\n",
        "id,name\n1,a\nid,name\n2,b\n",
        "id,name,\n1,a\n2,b\n",
        "id,name\n1,a,\n2,b,\n",
        "id,name,\n1,a,\n2,b,\n",
        "id, name\n1, a\n2, \"b\"\n",
    ];
    for text in texts {
        assert_eq!([rows("csv", text), rows("auto", text)], [clean.clone(), clean.clone()], "in {text:?}");
    }
    assert_eq!(rows("auto", "a;b\n1,5;2,5\n"), json!([{"a": "1,5", "b": "2,5"}]));
}

#[test]
fn every_value_gets_a_name_of_its_own() {
    check("csv", ",a, a\n1,2,3\n", json!([{"field1": "1", "a": "2", "a_2": "3"}]));
    check("csv", "1;x\n2;y\n", json!([{"field1": "1", "field2": "x"}, {"field1": "2", "field2": "y"}]));
    check("type: csv, header: true", "1,x\n2,y\n", json!([{"1": "2", "x": "y"}]));
    check("type: csv, header: false", "a,b\n", json!([{"field1": "a", "field2": "b"}]));
    check("type: csv, header: true, fields: [a, b]", "x,y\n1,2\n", json!([{"a": "1", "b": "2"}]));
    let listed = json!([{"a": "1", "b": "2"}, {"a": "1", "b": "2", "c": "3", "field4": "4"}]);
    check("type: csv, fields: [a, b, c]", "a,b,c\n1,2\n1,2,3,4\n", listed);
}

#[test]
fn delimited_values_have_an_escape_and_a_null() {
    let text = concat!("a,b,c\n", r#"x\,y,-,"q\"C:\d""#);
    check("delimited", text, json!([{"a": "x,y", "c": "q\"C:\\d"}]));
    let own =
        "type: delimited, fields: [a, b, c], delimiter: ' ', quote: \"'\", escape: none, null_value: nil";
    check(own, r"'x y' nil -\", json!([{"a": "x y", "c": r"-\"}]));
}

#[test]
fn listed_fields_may_stand_behind_a_syslog_header() {
    let fields = one("type: csv, fields: [n, host]", "<14>Sep 16 10:00:02 fw 1,\"a,b\"").fields;
    assert_eq!([&fields["n"], &fields["host"], &fields["syslogHost"]], ["1", "a,b", "fw"]);
}

#[test]
fn a_fields_directive_holds_until_the_next() {
    let text = "#Version: 1.0\n#Fields: a b\n1 \"x \"\"y\"\"\"\n#Date: 2020\n#Fields: b c(d) a\n1 2\t-\t3\n1 2 3 4\n";
    let expected = json!([
        {"a": "1", "b": "x \"y\""},
        {"b": "1 2", "c(d)": "-", "a": "3"},
        "the row has 4 values, and the header names only 3",
    ]);
    check("elff", text, expected.clone());
    check("auto", text, expected);
}

#[test]
fn auto_takes_no_text_for_a_table() {
    let texts = [
        "hello, world\ngoodbye, moon\n",
        "Starting\nfoo,bar\nbaz,qux\n",
        "INFO,started\nINFO,stopped\n",
        "2026-03-01 10:00:00,123 up\n2026-03-01 10:00:01,456 down\n",
        "a,b\n",
        "Error\n\tat a.b(C.java:1)\n\tat d.e(F.java:2)\n",
    ];
    for text in texts {
        assert_eq!(rows("auto", text), json!(vec![json!({}); text.lines().count()]), "in {text:?}");
    }
}

#[test]
fn the_quick_way_to_split_a_row_agrees_with_the_thorough_one() {
    const PIECES: [&str; 12] = [
        ",",
        ",",
        "a",
        "plain words",
        ",\"b, c\",",
        ",\"d \"\"e\"\"\",",
        ",\"\",",
        ",\"\"\"\",",
        "12345678901234567890",
        "\"",
        "\\",
        "\r\n",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..6000 {
        let dialect = delimited::Dialect::new(&parser(["csv", "delimited"][round % 2]), None);
        let kinds = if round % 4 < 2 { 9 } else { PIECES.len() };
        let text: String = (0..random.usize(..40)).map(|_| PIECES[random.usize(..kinds)]).collect();
        let [quick, thorough] = [delimited::Dialect::split, delimited::Dialect::split_any].map(|split| {
            let (mut scratch, mut fields) = Default::default();
            let row = split(&dialect, text.as_bytes(), 0, &mut scratch, &mut fields);
            let value =
                |field: &Field| (field.value.kind, scratch.text(text.as_bytes()).bytes(field.value).to_vec());
            (row.end, row.is_unclosed, row.is_settled, fields.iter().map(value).collect::<Vec<_>>())
        });
        assert_eq!(quick, thorough, "{text:?}");
    }
}
