//! `adxflow run` over files and standard input.

use serde_json::json;

use crate::harness::{Sandbox, eventually, gzip, numbered, numbers, read_parquet, untimed};

fn up_to(end: u64) -> Vec<u64> {
    (0..end).collect()
}

#[test]
fn every_layout_and_encoding_gives_the_same_rows() {
    let events: Vec<_> =
        (0..9000).map(|n| json!({"n": n, "text": "é \"}\n{".repeat(9), "nested": [{"a": n}]})).collect();
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    let utf16: Vec<u8> = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (first_half, second_half) = lines.as_bytes().split_at(lines.len() / 2);
    let mut expected = None;
    for (name, content) in [
        ("lines", lines.clone().into_bytes()),
        ("bom and crlf", format!("\u{feff}{}", lines.replace('\n', "\r\n\r\n")).into_bytes()),
        ("back to back", lines.replace('\n', "").into_bytes()),
        ("array", serde_json::to_vec(&events).unwrap()),
        ("pretty array", serde_json::to_vec_pretty(&events).unwrap()),
        ("pretty objects", events.iter().flat_map(|event| format!("{event:#}\n").into_bytes()).collect()),
        ("utf-16", utf16),
        ("gzip in two members", [gzip(first_half), gzip(second_half)].concat()),
        ("zstd", zstd::encode_all(lines.as_bytes(), 1).unwrap()),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in", content);
        sandbox
            .run(&["run", "in", "--out", "out", "--schema", "n:long,text:string"])
            .exits(0)
            .says("`nested` (9000)");
        let rows = sandbox.rows("events");
        assert_eq!((numbers(&rows), &rows[0]["text"]), (up_to(9000), &events[0]["text"]), "{name}");
        assert!(rows == *expected.get_or_insert_with(|| rows.clone()), "{name}");
    }
}

#[test]
fn folders_globs_and_standard_input_are_read_once_each() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/a.json", numbered(0..2));
    sandbox.write("logs/deep/b.json.gz", gzip(numbered(2..4)));
    sandbox.write("logs/.hidden", "not a log");
    sandbox.write("logs/empty", "");
    sandbox.write("more.log", numbered(4..6));
    let mut run = sandbox.start(&["run", "logs", "*.log", "logs/a.json", "-", "--out", "out"]);
    run.feed(gzip(numbered(6..8)));
    run.finish().exits(0).says("8 rows delivered");
    assert_eq!(numbers(&sandbox.rows("events")), up_to(8));
}

#[test]
fn bad_records_cost_only_themselves() {
    let sandbox = Sandbox::new();
    let deep = format!("{{\"n\":{}{}}}\n", "[".repeat(200), "]".repeat(200));
    let huge = format!("{{\"text\":\"{}\"}}\n", "x".repeat(17 << 20));
    let lines: [&[u8]; 9] = [
        b"{\"n\":0,\"text\":\"a\xffb\"}\n",
        b"{\"n\":NaN}\n",
        b"{\"n\":1,\"text\":\"\\ud800\"}\n",
        deep.as_bytes(),
        huge.as_bytes(),
        b"{\"n\":2,\"r\":1e999}\n",
        b"{\"n\":,}\n",
        b"{\"n\":3}\n",
        b"{\"n\":4,\"te",
    ];
    sandbox.write("in.json", lines.concat());
    let run = sandbox.run(&["run", "in.json", "--out", "out", "--schema", "n:long,text:string,r:real"]);
    run.exits(3).says("in.json, line 1: invalid UTF-8").says("5 records went to the dead-letter store");

    let rows = sandbox.rows("events");
    assert_eq!(
        (numbers(&rows), &rows[0]["text"], &rows[1]["text"]),
        (up_to(4), &json!("a\u{fffd}b"), &json!("\u{fffd}"))
    );
    let letters = sandbox.dead_letters();
    let expected = [
        (2, "NaN"),
        (4, "deeper than 128"),
        (5, "longer than 16 MB"),
        (7, "expected a JSON value"),
        (9, "cut off"),
        (1, "set `encoding`"),
        (6, "r:real"),
    ];
    assert_eq!(letters.len(), expected.len());
    for (letter, (line, reason)) in letters.iter().zip(expected) {
        assert_eq!(
            (&letter["origin"], &letter["line"], &letter["delivered"]),
            (&json!("in.json"), &json!(line), &json!(matches!(line, 1 | 6)))
        );
        assert!(letter["reason"].as_str().unwrap().contains(reason), "{letter}");
    }
    assert_eq!(letters[4]["record"], "{\"n\":4,\"te");
}

#[test]
fn an_oversized_element_costs_no_other_in_a_one_line_array() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", format!("[{{\"n\":0}},{{\"text\":\"{}\"}},{{\"n\":1}}]", "}".repeat(18 << 20)));
    sandbox.run(&["run", "in.json", "--out", "out"]).exits(3);
    assert_eq!((numbers(&sandbox.rows("events")), sandbox.dead_letters().len()), (up_to(2), 1));
}

#[test]
fn a_cut_off_archive_gives_what_it_has_and_fails() {
    let sandbox = Sandbox::new();
    let archive = gzip(numbered(0..5000));
    sandbox.write("in.gz", &archive[..archive.len() / 2]);
    sandbox.run(&["run", "in.gz", "--out", "out"]).exits(1).says("cannot read in.gz to its end");
    let found = numbers(&sandbox.rows("events"));
    assert!(found.len() > 1000 && found == up_to(found.len() as u64));
}

#[test]
fn a_file_is_sent_again_only_where_it_is_new() {
    let sandbox = Sandbox::new();
    let run = |more: &[&str]| sandbox.run(&[&["run", "in.json", "--out", "out"], more].concat()).exits(0);
    sandbox.write("in.json", numbered(0..20_000));
    run(&[]);
    run(&[]).says("--from-start");
    sandbox.write("in.json", numbered(0..20_010));
    run(&[]).says("10 rows delivered");
    assert_eq!(numbers(&sandbox.rows("events")), up_to(20_010));

    sandbox.write("in.json", numbered(0..20_010).replace("number 19000", "NUMBER 19000"));
    run(&[]).says("20,010 rows delivered");
    run(&["--from-start"]).says("20,010 rows delivered");
    run(&["--table", "other"]).says("logs.other: 20,010 rows");
}

#[test]
fn a_record_that_was_half_written_is_read_again_once_it_is_whole() {
    let (sandbox, whole) = (Sandbox::new(), numbered(0..5000));
    for (name, content, first_exit) in
        [("in.json", whole.clone().into_bytes(), 3), ("in.gz", gzip(&whole), 1)]
    {
        let run = || sandbox.run(&["run", name, "--out", "out", "--table", name, "--schema", "n:long"]);
        sandbox.write(name, &content[..content.len() / 2 + 3]);
        run().exits(first_exit);
        sandbox.write(name, &content);
        run().exits(0);
        assert_eq!(numbers(&sandbox.rows(name)), up_to(5000), "{name}");
    }
}

#[test]
fn limits_that_are_set_cut_blobs_exactly() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", numbered(0..25_000));
    sandbox
        .run(&["run", "in.json", "--out", "out", "--batch-size", "10000", "--row-group-size", "100KB"])
        .exits(0);
    let sizes: Vec<usize> = sandbox.files("out").iter().map(|path| read_parquet(path).len()).collect();
    assert_eq!((sizes, numbers(&sandbox.rows("events"))), (vec![10_000, 10_000, 5000], up_to(25_000)));
}

#[test]
fn an_inferred_table_widens_and_keeps_its_types_across_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", "{\"n\":1}");
    sandbox.write("b.json", "{\"n\":\"two\",\"id.x\":true}");
    sandbox.run(&["run", "a.json"]).exits(0);
    sandbox.run(&["run", "b.json"]).exits(0);
    let expected = [
        json!({"n": 1, "id_x": null, "AdditionalFields": null}),
        json!({"n": null, "id_x": true, "AdditionalFields": {"n": "two"}}),
    ];
    assert_eq!(untimed(sandbox.query("events | take 5")), expected);
}

#[test]
fn every_type_reaches_a_table_whose_schema_is_read_from_the_cluster() {
    let sandbox = Sandbox::new();
    sandbox.query(
        ".create table T (b:bool, i:int, l:long, r:real, m:decimal, s:string, t:datetime, g:guid, d:dynamic)",
    );
    let event = r#"{"b":"TRUE","i":-7,"l":9007199254740993,"r":1046.8333333333335,"m":12345678901234567890.1234567890,
        "s":"a\"b","t":"01/May/2024:03:00:00 -0700","g":"{54849625-5478-4994-A5BA-3E3B0328C30D}","d":{"t":["a","b,\"c"]}}"#;
    sandbox.write("in.json", event);
    sandbox.run(&["run", "in.json", "--table", "T"]).exits(0).says("query \"T | take 10\"");
    let expected = json!({
        "b": true, "i": -7, "l": 9007199254740993u64, "r": 1046.8333333333335, "m": "12345678901234567890.1234567890",
        "s": "a\"b", "t": "2024-05-01T10:00:00.0000000Z", "g": "54849625-5478-4994-a5ba-3e3b0328c30d", "d": {"t": ["a", "b,\"c"]},
    });
    // As text, since serde_json reads this real back as its neighbour.
    let printed = sandbox.run(&["query", "T | take 1", "--output", "json"]).exits(0).stdout;
    assert_eq!(printed, format!("{expected}\n"));
}

#[test]
fn a_killed_run_goes_on_without_loss_or_repeat() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", numbered(0..150_000));
    for extra in [["--batch-size", "7001"], ["--max-open-time", "50ms"]] {
        let out = &extra[0][2..];
        let args =
            [&["run", "in.json", "--out", "out", "--table", out, "--threads", "2"], &extra[..]].concat();
        let run = sandbox.start(&args);
        eventually("a blob is out", || !sandbox.files(&format!("out/{out}")).is_empty());
        run.signal("KILL");
        sandbox.run(&args).exits(0);
        let mut found = numbers(&sandbox.rows(out));
        found.sort_unstable();
        assert!(found == up_to(150_000), "{} rows with {extra:?}", found.len());
    }
}

#[test]
fn each_target_gets_every_event() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", numbered(0..3));
    let target = |table: &str| format!("- {{name: {table}, properties: {{out: out, table: {table}}}}}\n");
    sandbox.write("one.yml", format!("targets:\n{}", target("a")));
    sandbox.write("two.yml", format!("targets:\n{}{}", target("a"), target("b")));
    sandbox.run(&["run", "in.json", "-c", "one.yml"]).exits(0);
    sandbox.write("in.json", numbered(0..5));
    sandbox.run(&["run", "in.json", "-c", "two.yml"]).exits(0);
    assert_eq!([numbers(&sandbox.rows("a")), numbers(&sandbox.rows("b"))], [up_to(5), up_to(5)]);
}
