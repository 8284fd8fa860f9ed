//! The service's data formats, and where a record ends in each.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::config;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A record a line, unless the line ends inside quotes.
    Delimited(u8),
    Lines,
    /// Lines, under a `#Fields` directive.
    Directives,
    JsonValues,
    /// Text that is one record.
    Whole,
    Binary,
}

const FORMATS: [(&str, Layout); 17] = [
    ("csv", Layout::Delimited(b',')),
    ("tsv", Layout::Delimited(b'\t')),
    ("psv", Layout::Delimited(b'|')),
    ("scsv", Layout::Delimited(b';')),
    ("sohsv", Layout::Delimited(1)),
    ("tsve", Layout::Lines),
    ("txt", Layout::Lines),
    ("json", Layout::Lines),
    ("multijson", Layout::JsonValues),
    ("w3clogfile", Layout::Directives),
    ("singlejson", Layout::Whole),
    ("raw", Layout::Whole),
    ("parquet", Layout::Binary),
    ("avro", Layout::Binary),
    ("apacheavro", Layout::Binary),
    ("orc", Layout::Binary),
    ("sstream", Layout::Binary),
];

/// A place in the list of formats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format(usize);

impl Format {
    /// By the extension under any `.gz` or `.zip`. An unknown one is CSV, as it is to the service.
    pub fn of_file(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let extension = name.trim_end_matches(".gz").trim_end_matches(".zip").rsplit('.').next();
        let extension = extension.map(|text| if matches!(text, "ndjson" | "jsonl") { "json" } else { text });
        extension.and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    pub fn name(self) -> &'static str {
        FORMATS[self.0].0
    }

    /// Whether a file's first line can be names and not a record.
    pub(super) fn may_have_header(self) -> bool {
        matches!(self.layout(), Layout::Delimited(_)) || matches!(self.name(), "tsve" | "txt")
    }

    pub(super) fn layout(self) -> Layout {
        FORMATS[self.0].1
    }
}

impl FromStr for Format {
    type Err = config::Error;

    fn from_str(text: &str) -> Result<Self, config::Error> {
        let found = FORMATS.iter().position(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(Self).ok_or_else(|| {
            config::Error::new(format!("use one of {}", FORMATS.map(|(name, _)| name).join(", ")))
        })
    }
}
