//! `journalctl -o json` writes a value that has a control character or is not UTF-8 as an array of its bytes.
//!
//! Such arrays are turned into strings as the stream is cut, so that a mask sees the text, also in `_raw`.

use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use crate::event::write_json_string;

/// Every entry has it.
const TIME_KEY: &[u8] = br#""__REALTIME_TIMESTAMP""#;

/// A quote that follows `{` or `,` is not escaped, so this cannot match inside a string.
static BYTES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)[{,] *"[A-Z0-9_]+" *: *(\[[0-9, ]+\])"#).expect("a valid pattern"));

/// Does nothing unless the first line is an entry.
pub fn spell_out_bytes(text: &mut Vec<u8>) {
    let is_entry = |line: &[u8]| line.starts_with(b"{") && memmem::find(line, TIME_KEY).is_some();
    let first_len = memchr::memchr(b'\n', text).unwrap_or(text.len());
    if !is_entry(&text[..first_len]) {
        return;
    }
    let mut out = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let mut at = 0;
        if memchr::memchr(b'[', line).is_some() && is_entry(line) {
            for array in BYTES.captures_iter(line).filter_map(|found| found.get(1)) {
                if let Ok(bytes) = serde_json::from_slice::<Vec<u8>>(array.as_bytes()) {
                    out.extend_from_slice(&line[at..array.start()]);
                    write_json_string(&bytes, &mut out);
                    at = array.end();
                }
            }
        }
        out.extend_from_slice(&line[at..]);
    }
    text.clear();
    text.extend(out);
}
