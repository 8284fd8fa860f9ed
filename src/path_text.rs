//! Paths as text. A name need not be UTF-8, and two names that differ only in such bytes must stay apart.

use std::ffi::OsStr;
use std::path::PathBuf;

/// Byte N is stored as the character at this code plus N, at the end of Unicode's last private area.
const STRAY_BASE: u32 = 0x10_ff00;

/// Text from which [`restore`] gives the path back. It has one character for each byte that is not UTF-8.
pub fn store(path: impl AsRef<OsStr>) -> String {
    let stray = |byte: &u8| char::from_u32(STRAY_BASE + u32::from(*byte)).expect("below U+110000");
    let mut text = String::new();
    for chunk in path.as_ref().as_encoded_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            match stray_byte(c) {
                Some(_) => text.extend(c.encode_utf8(&mut [0; 4]).as_bytes().iter().map(stray)),
                None => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().map(stray));
    }
    text
}

pub fn restore(text: &str) -> PathBuf {
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match stray_byte(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    #[cfg(unix)]
    return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into();
    #[cfg(not(unix))]
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// For people and for rows: `caf\xE9.log`.
pub fn show(path: impl AsRef<OsStr>) -> String {
    show_bytes(path.as_ref().as_encoded_bytes())
}

pub fn show_bytes(path: &[u8]) -> String {
    let mut text = String::new();
    for chunk in path.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    text
}

fn stray_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(STRAY_BASE)?).ok().filter(|byte| !byte.is_ascii())
}
