//! `journalctl -o json` writes a value that has a control character or is not UTF-8 as an array of its bytes.
//!
//! Such arrays are turned into strings as the stream is cut, so that a mask sees the text, also in `_raw`.

use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use super::lines;
use crate::event::write_json_string;

/// Every entry has it.
const TIME_KEY: &[u8] = br#""__REALTIME_TIMESTAMP""#;
/// `journalctl` may put a few notes above its entries.
const FIRST_LINES: usize = 4;

/// A quote that follows `{` or `,` is not escaped, so this cannot match inside a string. A field that an entry has
/// several times is a list, of strings and of such arrays.
static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let item = r#""(?:[^"\\]|\\.)*"|\[[0-9, ]+\]"#;
    let field = format!(r#"[{{,] *"[A-Z0-9_]+" *: *(\[(?:[0-9, ]|null|{item})+\])"#);
    [&field, item].map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern"))
});

/// Does nothing unless an entry is near the start, or ends the text.
pub fn spell_out_bytes(text: &mut Vec<u8>) {
    let is_entry = |line: &[u8]| line.starts_with(b"{") && memmem::find(line, TIME_KEY).is_some();
    let last = text.trim_ascii_end().rsplit(|byte| *byte == b'\n').next();
    if !lines::spans(text, 0).take(FIRST_LINES).map(|line| &text[line]).chain(last).any(is_entry) {
        return;
    }
    let [fields, items] = &*PATTERNS;
    let mut out = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let mut at = 0;
        if memchr::memchr(b'[', line).is_some() && is_entry(line) {
            let values = fields.captures_iter(line).filter_map(|found| found.get(1));
            for array in values.flat_map(|value| {
                items
                    .find_iter(&line[value.range()])
                    .map(move |item| value.start() + item.start()..value.start() + item.end())
            }) {
                if let Ok(bytes) = serde_json::from_slice::<Vec<u8>>(&line[array.clone()]) {
                    out.extend_from_slice(&line[at..array.start]);
                    write_json_string(&bytes, &mut out);
                    at = array.end;
                }
            }
        }
        out.extend_from_slice(&line[at..]);
    }
    text.clear();
    text.extend(out);
}
