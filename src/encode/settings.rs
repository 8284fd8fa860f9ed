//! Which format a table goes in, and what that format cannot carry.

use std::sync::Arc;

use super::codec::Codec;
use crate::config::{Format, ParquetOptions, Properties, TableConfig, TimestampUnit};
use crate::table::{KustoType, Schema};

/// The column that `raw` sends.
pub const RAW_COLUMN: &str = "_raw";

/// How a table's rows are written. The default is Parquet with zstd.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub format: Format,
    pub codec: Codec,
    pub timestamp_unit: TimestampUnit,
    pub parquet: Arc<ParquetOptions>,
    /// For the JSON formats: the table is one `dynamic` column, and each cell is written as the whole record.
    pub cell_is_record: bool,
}

/// The config asks for a format that would lose some of a table's values.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(String);

/// A cell that the format does not carry as it is.
pub struct Alteration {
    pub row: usize,
    pub column: usize,
    pub reason: &'static str,
}

impl Default for Settings {
    fn default() -> Self {
        Self::of(Format::Parquet)
    }
}

impl Settings {
    /// A format with all its defaults.
    pub fn of(format: Format) -> Self {
        Self {
            format,
            codec: Codec::new(format.codecs()[0], None),
            timestamp_unit: TimestampUnit::default(),
            parquet: Arc::default(),
            cell_is_record: false,
        }
    }

    /// A table that the config does not name has the default `table`.
    pub fn choose(properties: &Properties, table: &TableConfig, schema: &Schema) -> Result<Self, Unfit> {
        let unset = || match properties.usual_format() {
            usual if check_columns(usual, schema).is_ok() => usual,
            _ => Format::Json,
        };
        let format = table.format.or(properties.format).unwrap_or_else(unset);
        check_columns(format, schema).map_err(Unfit)?;
        let (compression, level) = properties.codec(table, format).map_err(Unfit)?;
        Ok(Self {
            format,
            codec: Codec::new(compression, level),
            timestamp_unit: properties.timestamp_unit.unwrap_or_default(),
            parquet: properties.parquet.clone().filter(|_| format == Format::Parquet).unwrap_or_default(),
            cell_is_record: false,
        })
    }

    /// Whether a column takes room even where it is null, so that widening a blob would change its rows' size.
    pub fn pads_rows(&self) -> bool {
        matches!(self.format, Format::Avro | Format::Csv)
    }

    /// How many row groups `rows` fill by their number alone.
    pub fn full_row_groups(&self, rows: usize) -> usize {
        self.parquet.row_group_rows.map_or(0, |limit| rows / limit)
    }
}

fn check_columns(format: Format, schema: &Schema) -> Result<(), String> {
    let columns = schema.columns();
    let fault = match format {
        Format::Parquet => columns.iter().find(|column| column.kind == KustoType::Timespan).map(|column| {
            format!("the service cannot read the timespan column `{}` from Parquet", column.name)
        }),
        Format::Avro => columns
            .iter()
            .find(|column| !is_avro_name(&column.name) && !column.is_placeholder())
            .map(|column| {
                format!(
                    "Avro cannot name the column `{}`, as it allows only A-Z, a-z, `_` and later digits",
                    column.name
                )
            }),
        Format::Raw => columns
            .first()
            .filter(|first| {
                first.kind != KustoType::String
                    || first.is_placeholder()
                    || first.name != RAW_COLUMN && columns.len() > 1
            })
            .map(|_| {
                "`raw` fills a table's first column, which must be `_raw:string` or a lone string".to_owned()
            }),
        Format::Json | Format::Multijson | Format::Csv => None,
    };
    fault.map_or(Ok(()), |fault| Err(format!("{fault}: set `format: json` for this table")))
}

fn is_avro_name(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
}
