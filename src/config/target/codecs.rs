//! Which format and codec each of a target's tables gets, and which choices do not go together.

use std::ops::RangeInclusive;

use super::properties::{Mode, Properties, TableConfig};
use crate::config::{Compression, Format};

const BLOCK_SIZES: RangeInclusive<u64> = 1..=1 << 30;

impl Properties {
    /// The format of a table that sets none, unless its columns need another.
    pub fn usual_format(&self) -> Format {
        self.format.unwrap_or(if self.mode == Mode::Queued { Format::Parquet } else { Format::Json })
    }

    /// The codec and level of a table that goes in `format`. It inherits the target's codec only if the format
    /// has it, and the target's level only along with that codec.
    pub fn codec(&self, table: &TableConfig, format: Format) -> Result<(Compression, Option<i32>), String> {
        let of_target = self.compression.unwrap_or(self.usual_format().default_codec(self.compression_level));
        let inherited = self.compression.filter(|codec| format.codecs().contains(codec));
        let default = format.default_codec(table.compression_level.or(self.compression_level));
        let codec = table.compression.or(inherited).unwrap_or(default);
        let level = table.compression_level.or(self.compression_level.filter(|_| codec == of_target));
        format.check_codec(codec)?;
        level.map(|level| codec.check_level(level)).transpose()?;
        Ok((codec, level))
    }

    pub(super) fn check_encoding(&self) -> Result<(), String> {
        let usual = self.usual_format();
        let format_of = |table: &TableConfig| table.format.unwrap_or(usual);
        let formats = || self.tables.iter().map(format_of).chain([usual]);
        if let Some(codec) = self.compression
            && !formats().any(|format| format.codecs().contains(&codec))
        {
            usual.check_codec(codec)?;
        }
        if let Some(level) = self.compression_level {
            self.compression.unwrap_or(usual.default_codec(Some(level))).check_level(level)?;
        }
        if self.row_group_size.is_some_and(|size| !BLOCK_SIZES.contains(&size.0)) {
            return Err("`row_group_size` must be from 1 byte to 1GB".into());
        }
        if self.timestamp_unit.is_some() && formats().all(Format::is_text) {
            return Err(
                "`timestamp_unit` is for Parquet and Avro, and text keeps every digit: remove it".into()
            );
        }
        if self.parquet.is_some() && formats().all(|format| format != Format::Parquet) {
            return Err(
                "no table goes as Parquet: remove the `parquet` block, or set `format: parquet`".into()
            );
        }
        let parquet = self.parquet.as_deref();
        parquet.map(|parquet| parquet.check(self.timestamp_unit.unwrap_or_default())).transpose()?;

        let needs_schemas = parquet.is_some_and(|parquet| parquet.automatic_schema == Some(false));
        for table in self.all_tables() {
            let (name, format) = (&table.table, format_of(&table));
            if needs_schemas && format == Format::Parquet && table.schema.is_none() {
                return Err(format!("table `{name}`: give it a `schema`, since `automatic_schema` is false"));
            }
            self.codec(&table, format).map_err(|error| format!("table `{name}`: {error}"))?;
        }
        Ok(())
    }
}
