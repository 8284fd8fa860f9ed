//! The formats and codecs of blobs, and the `parquet` block.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Size;

const PAGE_SIZES: RangeInclusive<u64> = 1000..=1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Parquet,
    Avro,
    /// One object a line.
    Json,
    /// One array of objects.
    Multijson,
    Csv,
    /// The text of one column, a row a line.
    Raw,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    None,
    Gzip,
    Deflate,
    Snappy,
    Zstd,
    Brotli,
    #[serde(alias = "lz4_raw")]
    #[schemars(extend("aliases" = ["lz4_raw"]))]
    Lz4,
}

/// How Parquet and Avro store a `datetime`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimestampUnit {
    Millis,
    #[default]
    Micros,
    Nanos,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ParquetOptions {
    /// If false, each table in the config must have a `schema`.
    pub automatic_schema: Option<bool>,
    /// What encodes the pages. `arrow` is the Apache Arrow project's writer, which is slower and widely used.
    pub writer: ParquetWriter,
    /// The format's version. Only 2.6 has nanoseconds.
    pub version: ParquetVersion,
    /// The layout of data pages.
    pub data_page_version: DataPageVersion,
    /// The most rows in a row group.
    pub row_group_rows: Option<NonZeroUsize>,
    /// The size that data pages aim at, before compression. If unset, 512KiB.
    pub page_size: Option<Size>,
    /// Writes each column's least and greatest value and its count of nulls.
    pub statistics: bool,
    /// Writes the same for each page, with its place in the file.
    pub page_indexes: bool,
    /// Puts a CRC-32 in each page's header.
    pub page_checksums: bool,
    /// Goes in the footer of each file.
    pub metadata: BTreeMap<String, String>,
    /// Logs the start of the first few records that have a value which does not fit.
    pub log_invalid_rows: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ParquetWriter {
    /// adxflow's own fast path, unless a setting changes the layout of pages.
    #[default]
    Auto,
    Arrow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ParquetVersion {
    #[serde(rename = "1.0")]
    V1_0,
    #[serde(rename = "2.4")]
    V2_4,
    #[default]
    #[serde(rename = "2.6")]
    V2_6,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DataPageVersion {
    #[default]
    #[serde(alias = "V1")]
    #[schemars(extend("aliases" = ["V1"]))]
    V1,
    #[serde(alias = "V2")]
    #[schemars(extend("aliases" = ["V2"]))]
    V2,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Format {
    /// The first is the default.
    pub fn codecs(self) -> &'static [Compression] {
        use Compression::{Brotli, Deflate, Gzip, Lz4, None, Snappy, Zstd};
        match self {
            Self::Parquet => &[Zstd, Gzip, Snappy, Brotli, Lz4, None],
            Self::Avro => &[Snappy, Zstd, Deflate, None],
            Self::Json | Self::Multijson | Self::Csv | Self::Raw => &[Gzip, None],
        }
    }

    /// Snappy has no levels, so Avro with a level is zstd.
    pub(super) fn default_codec(self, level: Option<i32>) -> Compression {
        if self == Self::Avro && level.is_some() { Compression::Zstd } else { self.codecs()[0] }
    }

    pub fn is_text(self) -> bool {
        !matches!(self, Self::Parquet | Self::Avro)
    }

    pub(super) fn check_codec(self, codec: Compression) -> Result<(), String> {
        if self.codecs().contains(&codec) {
            return Ok(());
        }
        let known: Vec<String> = self.codecs().iter().map(Compression::to_string).collect();
        Err(format!("the format {self} has no `compression: {codec}`: use one of {}", known.join(", ")))
    }
}

impl Compression {
    pub(super) fn check_level(self, level: i32) -> Result<(), String> {
        let (lowest, highest) = match self {
            Self::Gzip | Self::Deflate => (1, 9),
            Self::Zstd => (-7, 22),
            Self::Brotli => (0, 11),
            Self::None | Self::Snappy | Self::Lz4 => {
                return Err(format!("`compression: {self}` has no levels: remove `compression_level`"));
            }
        };
        let is_known = (lowest..=highest).contains(&level);
        is_known.then_some(()).ok_or(format!("{self}'s `compression_level` is from {lowest} to {highest}"))
    }
}

impl ParquetOptions {
    pub(super) fn check(&self, unit: TimestampUnit) -> Result<(), &'static str> {
        if self.version == ParquetVersion::V1_0 && self.data_page_version == DataPageVersion::V2 {
            return Err(
                "Parquet 1.0 has no V2 data pages: use `data_page_version: v1`, or a later `version`",
            );
        }
        if unit == TimestampUnit::Nanos && self.version != ParquetVersion::V2_6 {
            return Err("`timestamp_unit: nanos` needs Parquet `version: 2.6`");
        }
        if self.page_size.is_some_and(|size| !PAGE_SIZES.contains(&size.0)) {
            return Err("`page_size` must be from 1KB to 1GB");
        }
        Ok(())
    }
}
