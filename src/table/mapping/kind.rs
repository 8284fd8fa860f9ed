//! Which kind of mapping goes with which format.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MappingKind {
    Csv,
    Json,
    Parquet,
    Avro,
    ApacheAvro,
    Orc,
    SStream,
    W3CLogFile,
}

impl MappingKind {
    const ALL: [Self; 8] = [
        Self::Csv,
        Self::Json,
        Self::Parquet,
        Self::Avro,
        Self::ApacheAvro,
        Self::Orc,
        Self::SStream,
        Self::W3CLogFile,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    /// `format` is the service's name for one, in lower case. The delimited and plain text formats go by position.
    pub fn of_format(format: &str) -> Self {
        match format {
            "multijson" | "singlejson" => Self::Json,
            "apacheavro" => Self::Avro,
            _ => Self::named(format).unwrap_or(Self::Csv),
        }
    }

    /// In the letter case that the service insists on.
    pub fn name(self) -> &'static str {
        match self {
            Self::Csv => "Csv",
            Self::Json => "Json",
            Self::Parquet => "Parquet",
            Self::Avro => "Avro",
            Self::ApacheAvro => "ApacheAvro",
            Self::Orc => "Orc",
            Self::SStream => "SStream",
            Self::W3CLogFile => "W3CLogFile",
        }
    }

    /// Whether a stored mapping of this kind is found for data that wants `wanted`. Both Avro readers share theirs.
    pub fn serves(self, wanted: Self) -> bool {
        self == wanted || [self, wanted].iter().all(|kind| matches!(kind, Self::Avro | Self::ApacheAvro))
    }
}
