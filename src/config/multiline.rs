//! A source's `multiline` block.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Size, Span};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Multiline {
    /// A regular expression for the first line of an event. Any other line belongs to the event before it.
    pub start: String,
    /// The most lines in an event. 1,000 if unset.
    pub max_lines: Option<NonZeroUsize>,
    /// No line is added that would take an event past this. 1MB if unset.
    pub max_size: Option<Size>,
    /// After this much silence on a live stream, its last event counts as whole. 1s if unset.
    pub timeout: Option<Span>,
}
