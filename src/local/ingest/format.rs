//! The data formats that the cluster reads, and the options that go with them.

use crate::local::error::{Code, Failure};
use crate::table::mapping::{Mapping, MappingKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text(TextFormat),
    Parquet,
    Avro,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextFormat {
    Delimited(u8),
    /// Each line is a record of one field.
    Lines,
    /// The whole blob is a record of one field.
    Whole,
    /// An object a line. Bad lines are skipped.
    JsonLines,
    /// Objects or arrays of them. One error fails the blob.
    MultiJson,
}

const NAMES: [(&str, Format); 13] = [
    ("csv", Format::Text(TextFormat::Delimited(b','))),
    ("tsv", Format::Text(TextFormat::Delimited(b'\t'))),
    ("psv", Format::Text(TextFormat::Delimited(b'|'))),
    ("scsv", Format::Text(TextFormat::Delimited(b';'))),
    ("sohsv", Format::Text(TextFormat::Delimited(1))),
    ("txt", Format::Text(TextFormat::Lines)),
    ("raw", Format::Text(TextFormat::Whole)),
    ("json", Format::Text(TextFormat::JsonLines)),
    ("multijson", Format::Text(TextFormat::MultiJson)),
    ("singlejson", Format::Text(TextFormat::MultiJson)),
    ("parquet", Format::Parquet),
    ("avro", Format::Avro),
    ("apacheavro", Format::Avro),
];

/// The service would read these, so they must not be taken for CSV.
const UNSUPPORTED: [&str; 4] = ["orc", "sstream", "tsve", "w3clogfile"];

impl Format {
    pub fn named(name: &str) -> Result<Self, Failure> {
        NAMES
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, format)| *format)
            .ok_or_else(|| {
                let known = NAMES.map(|(name, _)| name).join(", ");
                Code::FormatNotSupported
                    .because(format!("format {name:?} is not supported here: use one of {known}"))
            })
    }

    /// For a message that names no format: the blob's extension, or else CSV.
    pub fn of_blob(name: &str) -> Result<Self, Failure> {
        let name = name.to_ascii_lowercase();
        let extension =
            name.trim_end_matches(".gz").trim_end_matches(".zip").rsplit('.').next().unwrap_or_default();
        match Self::named(extension) {
            Err(_) if !UNSUPPORTED.contains(&extension) => Self::named("csv"),
            known => known,
        }
    }

    pub fn mapping_kind(self) -> MappingKind {
        match self {
            Self::Text(TextFormat::JsonLines | TextFormat::MultiJson) => MappingKind::Json,
            Self::Text(_) => MappingKind::Csv,
            Self::Parquet => MappingKind::Parquet,
            Self::Avro => MappingKind::Avro,
        }
    }
}

/// How data becomes rows, whether it was queued or streamed.
pub struct ReadOptions {
    /// Of the data once it is inflated.
    pub max_bytes: u64,
    pub format: Format,
    pub skips_first_record: bool,
    pub mapping: MappingChoice,
}

pub enum MappingChoice {
    Identity,
    Stored(String),
    Inline(Mapping),
}
