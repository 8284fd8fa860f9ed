//! What earlier lines of a stream say about how to read later ones.

use std::sync::Arc;

/// What the start of a stream, or a directive in it, says about the rows that follow.
#[derive(Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Header {
    /// Empty if there is no header line.
    pub names: Vec<String>,
    /// `None` for the Extended Log File Format, which has spaces or tabs.
    pub delimiter: Option<char>,
    /// A space follows each delimiter, and is no part of the value.
    #[serde(default)]
    pub is_spaced: bool,
}

/// A header that takes over inside a part, after its place in the chunk.
pub type NewHeader = (usize, Arc<Header>);
