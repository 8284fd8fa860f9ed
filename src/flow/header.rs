//! What earlier lines of a stream say about how to read later ones.

use std::sync::Arc;

use crate::config::FieldType;

/// What the start of a stream, or a directive in it, says about the rows that follow.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Header {
    /// Empty if there is no header line.
    pub names: Vec<String>,
    /// `None` for the spaces or tabs of the Extended Log File Format.
    pub delimiter: Option<char>,
    /// A space follows each delimiter, and is no part of the value.
    #[serde(default)]
    pub is_spaced: bool,
    /// It has a delimiter, and yet came from a directive, so more of those may follow.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_directive: bool,
    /// One for each name, if the stream gives them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<FieldType>,
    /// The built-in parser whose format the names show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// Its times are not in UTC, as the Extended Log File Format otherwise has them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_local_time: bool,
}

/// A header that takes over inside a part, after its place in the chunk.
pub type NewHeader = (usize, Arc<Header>);

impl Header {
    /// Whether its stream has a record a line, and directives between them.
    pub fn is_elff(&self) -> bool {
        self.delimiter.is_none() || self.is_directive
    }
}
