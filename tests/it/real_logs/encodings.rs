//! Text that is not UTF-8, with the `encoding` setting and without.

use std::io::{Read, Write};
use std::net::{Shutdown, UdpSocket};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::following::{RAW, await_lines, lines};
use crate::harness::{Sandbox, gzip, post};
use crate::listeners::{connect, listen_with};

const CSV: &[u8] = include_bytes!("../../fixtures/logs/windows-1252.csv");
const UTF16: &[u8] = include_bytes!("../../fixtures/logs/utf16-no-bom.log");
const LOGIN: &str = "2026-12-14 10:25:01.45 Logon       Login failed for user 'jürgen'. [CLIENT: 192.0.2.4]";

fn encoded(text: &str, label: &str) -> Vec<u8> {
    match label {
        "utf-16le" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "utf-16be" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(text).0.into_owned(),
    }
}

fn run(sandbox: &Sandbox, flags: &[&str]) -> crate::harness::Finished {
    sandbox.run(&[&["run", "in.log", "--out", "out"], flags].concat())
}

fn column(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.rows("events").iter().map(|row| row[name].clone()).collect()
}

fn kept_bytes(sandbox: &Sandbox) -> Vec<Option<Vec<u8>>> {
    let bytes = |letter: &Value| Some(BASE64_STANDARD.decode(letter["bytes"].as_str()?).unwrap());
    sandbox.dead_letters().iter().map(bytes).collect()
}

#[test]
fn a_file_or_a_pipe_is_read_in_its_encoding_unless_it_has_a_mark() {
    let cases = [
        (CSV.to_vec(), "windows-1252", "user", json!(["Jürgen", "Jörgen"])),
        (gzip(CSV), "Latin1", "note", json!(["5 €", "ok"])),
        // The second bytes of these are a bar and a backslash.
        (encoded("名|n\nポ表|1\n", "sjis"), "shift_jis", "名", json!(["ポ表"])),
        (encoded(r#"[{"a":"表"},{"a":"ソ"}]"#, "sjis"), "shift_jis", "a", json!(["表", "ソ"])),
        (encoded("{\"a\":\"上😀\"}\r\n", "utf-16be"), "utf-16be", "a", json!(["上😀"])),
        ("\u{feff}{\"a\":\"é\"}".into(), "windows-1251", "a", json!(["é"])),
        (gzip(encoded("\u{feff}{\"a\":\"é\"}", "utf-16be")), "utf-16le", "a", json!(["é"])),
    ];
    for (bytes, label, name, expected) in cases {
        let (file, pipe) = (Sandbox::new(), Sandbox::new());
        file.write("in.log", &bytes);
        run(&file, &["--encoding", label]).exits(0);
        let mut running = pipe.start(&["run", "-", "--out", "out", "--encoding", label]);
        running.feed(&bytes);
        running.finish().exits(0);
        let events = file.run(&["preview", "in.log", "--encoding", label]).exits(0).json_lines();
        let previewed = events.iter().map(|event| event[name].clone()).collect();
        assert_eq!([column(&file, name), column(&pipe, name), previewed], [(); 3].map(|()| expected.clone()));
    }
    run(&Sandbox::new(), &["--encoding", "ansi"]).exits(2).says("`ansi` names no encoding");
}

#[test]
fn a_long_file_is_followed_and_resumed_in_its_encoding() {
    for label in ["shift_jis", "utf-16le", "utf-16be"] {
        let sandbox = Sandbox::new();
        let written = Vec::from_iter((0..30_000).map(|n| format!("{n} 上の表をソートしました")));
        let bytes = encoded(&(written.join("\n") + "\n"), label);
        let size = |count: usize| encoded(&(written[..count].join("\n") + "\n"), label).len();
        let args = [&["run", "in.log", "--parser", "none", "--encoding", label], &RAW[..]].concat();
        sandbox.write("in.log", &bytes[..size(100)]);
        sandbox.run(&args).exits(0);
        let mut file = std::fs::File::options().append(true).open(sandbox.path("in.log")).unwrap();
        // It stops inside a character.
        file.write_all(&bytes[size(100)..size(29_000) - encoded("\n", label).len() - 1]).unwrap();
        let running = sandbox.start(&[&args[..], &["--follow"]].concat());
        await_lines(&sandbox, &written[..28_999]);
        file.write_all(&bytes[file.metadata().unwrap().len() as usize..]).unwrap();
        await_lines(&sandbox, &written);
        running.signal("TERM").exits(0);
        sandbox.run(&args).exits(0);
        assert_eq!(lines(&sandbox).len(), written.len(), "{label}");
    }
}

#[test]
fn a_followed_file_keeps_its_position_when_it_is_given_an_encoding() {
    for label in ["windows-1252", "utf-16le"] {
        let (sandbox, args) = (Sandbox::new(), [&["run", "--follow", "in.log"], &RAW[..]].concat());
        let bytes = encoded("Jürgen\nJörgen\n", label);
        sandbox.write("in.log", &bytes[..bytes.len() / 2]);
        let running = sandbox.start(&args);
        await_lines(&sandbox, &["J\u{fffd}rgen".into()]);
        running.signal("TERM");
        let mut file = std::fs::File::options().append(true).open(sandbox.path("in.log")).unwrap();
        file.write_all(&bytes[bytes.len() / 2..]).unwrap();
        let _running = sandbox.start(&[&args[..], &["--encoding", label]].concat());
        await_lines(&sandbox, &["J\u{fffd}rgen".into(), "Jörgen".into()]);
    }
}

#[test]
fn a_requests_charset_beats_the_sources_encoding() {
    let kinds = [
        ("http", "/", r#"{"a":"Жук"}"#),
        ("splunk_hec", "/services/collector", r#"{"event":{"a":"Жук"}}"#),
        ("splunk_hec", "/services/collector/raw", r#"{"a":"Жук"}"#),
        ("elasticsearch", "/_bulk", "{\"index\":{}}\n{\"a\":\"Жук\"}\n"),
    ];
    for (kind, path, body) in kinds {
        let sandbox = Sandbox::new();
        let (running, address) =
            listen_with(&sandbox, kind, "", &["run", "--out", "out", "--encoding", "koi8-r"]);
        for (parameter, label) in [
            ("", "koi8-r"),
            (";charset=UTF-8", "utf-8"),
            ("; Charset=\"cp1251\"", "cp1251"),
            (";charset=x", "koi8-r"),
        ] {
            let header = format!("Content-Type: application/json{parameter}");
            assert_eq!(post(&address, path, &[&header], encoded(body, label)).status, 200);
        }
        running.signal("TERM").exits(0);
        assert_eq!(column(&sandbox, "a"), json!(vec!["Жук"; 4]), "{path}");
    }
}

#[test]
fn connections_and_datagrams_are_decoded() {
    let cases = [
        (
            "syslog",
            "latin1",
            b"6 <13>\xe4\n<13>\xf6\n<13>1 - - - - - - \xef\xbb\xbf\xc3\xbc\n".to_vec(),
            "äöü",
        ),
        ("tcp", "gbk", encoded("一\n二\n三", "gbk"), "一二三"),
        ("tcp", "utf-16le", encoded("上\n中\n下\n", "utf-16le"), "上中下"),
    ];
    for (kind, label, bytes, endings) in cases {
        let sandbox = Sandbox::new();
        let (running, address) =
            listen_with(&sandbox, kind, "", &[&["run", "--encoding", label], &RAW[..]].concat());
        let mut stream = connect(&address);
        stream.write_all(&bytes).unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        _ = stream.read(&mut [0]);
        let mut expected = endings.to_owned();
        if kind == "syslog" {
            UdpSocket::bind("127.0.0.1:0").unwrap().send_to(b"<13>\xdf", &address).unwrap();
            expected.push('ß');
        }
        running.signal("TERM").exits(0);
        assert_eq!(String::from_iter(lines(&sandbox).iter().flat_map(|line| line.chars().last())), expected);
    }
}

#[test]
fn with_no_encoding_the_repaired_row_is_delivered_once_and_its_bytes_are_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", CSV);
    run(&sandbox, &[]).exits(3).says("set `encoding`");
    let records =
        CSV.split(|byte| *byte == b'\n').skip(1).take(2).map(|line| Some(line.trim_ascii().to_vec()));
    assert_eq!(kept_bytes(&sandbox), Vec::from_iter(records));
    sandbox.run(&["queue", "replay", "--out", "out"]).exits(0);
    assert_eq!(column(&sandbox, "user"), json!(vec!["J\u{fffd}rgen"; 2]));

    let sandbox = Sandbox::new();
    sandbox.write("in.log", UTF16);
    run(&sandbox, &[]).exits(3).says("set `encoding` (--encoding) to utf-16le");
    assert_eq!(column(&sandbox, "Message")[1], LOGIN.replace('ü', "\u{fffd}"));
    assert_eq!(kept_bytes(&sandbox)[1], Some(encoded(LOGIN, "utf-16le")));
    let events = sandbox.run(&["preview", "in.log", "--encoding", "utf-16le"]).exits(0).json_lines();
    assert_eq!((&events[1]["_raw"], &events[1]["_time"]), (&json!(LOGIN), &json!(1797243901.45)));
}

#[test]
fn a_header_in_utf16_with_no_mark_still_names_its_columns() {
    for label in ["utf-16le", "utf-16be"] {
        let sandbox = Sandbox::new();
        sandbox.write("in.log", encoded("n,user\r\n1,Ann\r\n2,Kim\r\n", label));
        run(&sandbox, &[]).exits(3);
        assert_eq!(column(&sandbox, "user"), json!(["Ann", "Kim"]));
    }
}

#[test]
fn an_event_in_an_envelope_keeps_its_bytes() {
    let sandbox = Sandbox::new();
    let (running, address) = listen_with(&sandbox, "splunk_hec", "", &["run", "--out", "out"]);
    let body = b"{\"host\":\"h\xe9\",\"event\":{\"a\":\"\xe4\"}}{\"event\":{\"a\":\"ok\"}}";
    assert_eq!(post(&address, "/services/collector", &[], body).status, 200);
    running.signal("TERM");
    assert_eq!(column(&sandbox, "a"), json!(["\u{fffd}", "ok"]));
    assert_eq!(kept_bytes(&sandbox), [Some(b"{\"a\":\"\xe4\"}".to_vec())]);
}

#[test]
fn masks_hold_for_the_bytes_that_are_kept() {
    let rules = json!([{"regex": r"\d{16}", "replace": "'X'"}, {"regex": "пароль \\S+", "replace": "'X'"}]);
    let config = json!({"pipelines": [{"name": "p", "functions": [{"mask": {"rules": rules}}]}]});
    let cases = [
        ("Jürgen paid 4111111111111111 in Köln\n", "latin1", Some("Jürgen paid X in Köln")),
        ("Jürgen paid 4111111111111111 in Köln\n", "utf-16le", None),
        ("пароль тайна\n", "cp1251", None),
    ];
    for (text, label, kept) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("in.log", encoded(text, label));
        sandbox.write("a.yml", config.to_string());
        run(&sandbox, &["-c", "a.yml", "--pipeline", "p"]).exits(3);
        assert!(!column(&sandbox, "Message").to_string().contains('4'));
        assert_eq!(kept_bytes(&sandbox), [kept.map(|kept| encoded(kept, label))], "{label}");
    }
}

#[test]
fn a_record_that_became_no_row_is_decoded_when_it_is_replayed() {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", b"{\"a\":\"\xe4\"}\n");
    let config = |encoding: &str, schema: &str| {
        let source =
            json!({"name": "s", "type": "file", "encoding": encoding, "properties": {"paths": ["in.log"]}});
        let target = json!({"name": "t", "properties": {"out": "out", "schema": schema}});
        sandbox.write("a.yml", json!({"sources": [source], "targets": [target]}).to_string());
    };
    config("utf-8", "b:string");
    sandbox.run(&["run", "-c", "a.yml"]).exits(3);
    config("windows-1252", "b:string,a:string");
    sandbox.run(&["queue", "replay", "-c", "a.yml"]).exits(0);
    assert_eq!(column(&sandbox, "a"), json!(["ä"]));
}
