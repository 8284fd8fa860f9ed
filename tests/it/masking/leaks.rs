//! Looks for secrets in all that a collector writes or shows.

use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};

use super::records::{CSV_HEADER, MARKS, Records, rules};
use crate::admin::Watched;
use crate::harness::{Sandbox, eventually, post, read_parquet};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const PLACES: [&str; 4] = ["data folder", "output", "log", "admin API"];

/// What came of some requests.
struct Outcome {
    /// By [`PLACES`].
    texts: [String; 4],
    /// Of a table that takes everything.
    rows: Vec<Value>,
    letters: Vec<Value>,
}

/// A file's bytes, and what is compressed in it.
fn contents(path: &Path) -> String {
    let mut bytes = std::fs::read(path).unwrap_or_default();
    if path.extension().is_some_and(|extension| extension == "parquet") {
        return json!(read_parquet(path)).to_string();
    }
    bytes.truncate(bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| (last + 16).min(bytes.len())));
    let mut inflated = Vec::new();
    for start in memchr::memmem::find_iter(&bytes, &ZSTD_MAGIC) {
        _ = zstd::Decoder::new(&bytes[start..]).unwrap().single_frame().read_to_end(&mut inflated);
    }

    String::from_utf8_lossy(&[bytes, inflated].concat()).into_owned()
}

/// The narrow table makes notices of names, and dead letters whose reasons quote values.
fn collect(functions: Value, bodies: &[String]) -> Outcome {
    let sandbox = Sandbox::new();
    let config = json!({
        "sources": [{"name": "in", "type": "http", "pipelines": ["p"], "properties": {"listen": "127.0.0.1:0"}}],
        "pipelines": [{"name": "p", "functions": functions}],
        "targets": [
            {"name": "all", "properties": {"out": "out", "table": "all", "schema": "id:long,_raw:string,AdditionalFields:dynamic"}},
            {"name": "narrow", "properties": {
                "out": "out/more", "table": "narrow", "schema": "id:long,a:long,n:long",
                "parquet": {"log_invalid_rows": true},
            }},
        ],
    });
    sandbox.write("a.yml", config.to_string());
    let watched = Watched::start(&sandbox, &["-c", "a.yml"]);
    let mut shown = String::new();
    for body in bodies {
        shown += &post(&watched.running.address(), "/", &[], body).body;
        shown += &post(&watched.admin, "/api/preview?source=in", &["Content-Type: text/plain"], body).body;
    }
    eventually("dead letters are shown", || watched.get("/api/letters", &[]).body.contains("reason"));
    shown.extend(["/api/status", "/api/letters", "/metrics"].map(|path| watched.get(path, &[]).body));
    let read = |folder: &str| sandbox.files(folder).iter().map(|path| contents(path)).collect::<String>();
    // The journal is emptied by a clean stop.
    let journal = read("adxflow-data");
    let finished = watched.running.signal("TERM");
    let texts = [journal + &read("adxflow-data"), read("out"), finished.stdout + &finished.stderr, shown];
    Outcome { texts, rows: sandbox.rows("all"), letters: sandbox.dead_letters() }
}

#[track_caller]
fn assert_nowhere<'a>(outcome: &Outcome, secrets: impl IntoIterator<Item = &'a str>) {
    let searcher = aho_corasick::AhoCorasick::new(secrets).unwrap();
    for (place, text) in PLACES.iter().zip(&outcome.texts) {
        if let Some(found) = searcher.find(text) {
            let context = text.floor_char_boundary(found.start().saturating_sub(200))..found.end();
            panic!("the {place} holds a secret: {}", &text[context]);
        }
    }
}

fn bodies(records: &mut Records) -> [String; 2] {
    let lines = (0..400).map(|id| if id % 40 == 39 { records.broken_line(id) } else { records.line(id) });
    let lines = "{\"id\":0}\n".to_owned() + &lines.collect::<String>();
    [lines, CSV_HEADER.to_owned() + &(400..460).map(|id| records.row(id)).collect::<String>()]
}

#[test]
fn no_secret_is_kept_in_any_format_depth_or_escaping_and_all_else_is_unchanged() {
    for seed in 1..4 {
        let mut records = Records::new(seed, false);
        let masked = collect(json!([{"mask": {"rules": rules()}}]), &bodies(&mut records));
        assert_nowhere(&masked, records.spellings.iter().map(String::as_str).chain(MARKS));

        let expected = collect(json!([]), &bodies(&mut Records::new(seed, true)));
        assert!(expected.rows.len() > 450 && expected.letters.len() > 100);
        assert_eq!((masked.rows.len(), masked.letters.len()), (expected.rows.len(), expected.letters.len()));
        for (found, expected) in masked.rows.iter().zip(&expected.rows) {
            assert_eq!(found, expected, "seed {seed}");
        }
        for (found, expected) in masked.letters.iter().zip(&expected.letters) {
            let is_broken = expected["record"].as_str().unwrap().ends_with(",}");
            assert_eq!(found.get("record"), expected.get("record").filter(|_| !is_broken), "seed {seed}");
        }
    }
}

#[test]
fn with_no_mask_the_search_finds_secrets_everywhere() {
    let outcome = collect(json!([]), &bodies(&mut Records::new(1, false)));
    for (place, text) in PLACES.iter().zip(&outcome.texts) {
        assert!(MARKS.iter().any(|mark| text.contains(mark)), "{place}");
    }
}

#[test]
fn secrets_in_names_escapes_and_broken_records_are_kept_nowhere() {
    let rules = json!([
        {"regex": r"\b\d{13,19}\b", "replace": "C.Mask.isCC(g0) ? 'CARD' : g0"},
        {"regex": r#"password=("[^"]*"|[^\s&"]+)"#, "replace": "'password=XXX'"},
        {"regex": r#""password":"[^"]*""#, "replace": r#"'"password":"XXX"'"#},
    ]);
    let outcome = collect(json!([{"mask": {"rules": rules}}]), &[include_str!("secrets.txt").into()]);
    assert_nowhere(&outcome, ["S3cret", "4111111111111111"]);
    let raw: Vec<_> = outcome.rows.iter().map(|row| row["_raw"].as_str().unwrap()).collect();
    assert_eq!(raw, Vec::from_iter(include_str!("secrets_masked.txt").lines()));
    let last = outcome.rows.last().unwrap();
    assert_eq!(last["AdditionalFields"], r#"{"msg":"x password=XXX","after":"kept","n":13}"#);
}
