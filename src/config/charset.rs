//! The `encoding` of a source.

use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;

/// What a label of the WHATWG Encoding Standard names.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Charset(&'static Encoding);

impl Charset {
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// `None` for UTF-8, which needs no decoding.
    pub fn to_decode(self) -> Option<&'static Encoding> {
        (self.0 != UTF_8).then_some(self.0)
    }
}

impl FromStr for Charset {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(|| {
            format!("`{label}` names no encoding: give a WHATWG label, such as windows-1252, shift_jis or utf-16le")
        })
    }
}

impl TryFrom<String> for Charset {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        label.parse()
    }
}
