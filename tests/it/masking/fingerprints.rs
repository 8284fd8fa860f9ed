//! What lets a stored record skip the rules that it has passed.

use std::sync::Arc;

use adxflow::config::Config;
use adxflow::event::{Event, Kind, Value};
use adxflow::flow::{Chunk, Fingerprint};
use adxflow::parse::Reader;
use adxflow::pipeline::{Cache, Editor, Program};

use super::{mask, sandbox};

/// What all the masks make of `a b`, and the rules that it has then passed.
fn mask_all(passed: &[Fingerprint]) -> (String, Vec<Fingerprint>) {
    let sandbox = sandbox(&[mask("a", "aa"), mask("b", "bb")], "");
    let config = Config::load(Some(&sandbox.path("a.yml")), &[]).unwrap();
    let program = Program::compile(&config, &Program::default()).unwrap();
    let chunk = Chunk::new(Arc::default(), Arc::default(), b"a b".to_vec());
    let (mut reader, mut cache) = (Reader::default(), Cache::default());
    let mut editor = Editor::new(&chunk, 0, &mut reader, &mut cache);
    editor.passed = passed;
    let mut event = Event { raw: Value::new(Kind::Text, 0, 3), ..Event::default() };
    program.mask_all(&mut editor, &mut event);
    let text = String::from_utf8_lossy(editor.text().bytes(event.text())).into_owned();
    (text, program.masks_passed(&event).collect())
}

#[test]
fn a_rule_keeps_its_fingerprint_and_is_skipped_by_it() {
    let (text, passed) = mask_all(&[]);
    assert_eq!((&text[..], passed.len()), ("aa bb", 2));
    assert_eq!(passed[0], Fingerprint(0x09d9bea7d0f3a340), "stored fingerprints would no longer match");
    assert_eq!(mask_all(&passed[..1]), ("a bb".into(), passed));
}
