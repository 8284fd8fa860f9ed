//! Reads a table's files.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::file::metadata::ParquetMetaDataReader;

use super::result::{ResultRows, ResultSet};
use crate::encode::json::write_datum;
use crate::encode::parquet::{CheckedParquet, Reader};
use crate::table::{Cells, Datum, KustoType, Rows, Schema};
use crate::{limits, panics};

/// Reads only the footers.
pub fn row_count(files: &[PathBuf]) -> Result<i64> {
    let count = |path: &Path| {
        let footer = contained(|| Ok(ParquetMetaDataReader::new().parse_and_finish(&File::open(path)?)?))?;
        u32::try_from(footer.file_metadata().num_rows()).map(i64::from).context("its footer is damaged")
    };
    files.iter().map(|path| count(path).with_context(|| cannot_read(path))).sum()
}

pub fn rows(schema: Schema, files: Vec<PathBuf>) -> ResultSet {
    let columns = schema.columns().to_vec();
    let schema = Arc::new(schema);
    let rows = files.into_iter().flat_map(move |path| {
        let rows =
            file_rows(&path, schema.clone()).unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
        rows.map(move |row| row.with_context(|| cannot_read(&path)))
    });
    ResultSet { columns, rows: Box::new(rows) }
}

fn file_rows(path: &Path, schema: Arc<Schema>) -> Result<ResultRows> {
    let open = || Ok(Reader::new(CheckedParquet::open(File::open(path)?)?, schema, limits::LOCAL_READ_ROWS)?);
    let mut reader = Some(contained(open)?);
    let batches = std::iter::from_fn(move || {
        // It is not put back after an error.
        let mut batches = reader.take()?;
        match contained(|| Ok(batches.next().transpose()?.as_ref().map(json_rows))).transpose()? {
            Ok(rows) => {
                reader = Some(batches);
                Some(rows)
            }
            Err(error) => Some(vec![Err(error)]),
        }
    });
    Ok(Box::new(batches.flatten()))
}

/// The library panics on some kinds of damage.
fn contained<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    panics::contain(decode).context("it cannot be decoded, and may be damaged")?
}

fn json_rows(batch: &Rows) -> Vec<Result<Vec<u8>>> {
    let kinds = batch.schema.columns().iter().map(|column| column.kind);
    let columns: Vec<(KustoType, Cells)> = kinds.zip(batch.columns(&batch.schema)).collect();
    let json_row = |row| {
        let mut out = Vec::new();
        for (kind, cells) in &columns {
            out.push(if out.is_empty() { b'[' } else { b',' });
            match (kind, cells.get(row)) {
                // A Kusto string is never null.
                (KustoType::String, Datum::Null) => write_datum(Datum::String(b""), &mut out),
                (_, datum) => write_datum(datum, &mut out),
            }
        }
        out.push(b']');
        Ok(out)
    };
    (0..batch.len()).map(json_row).collect()
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
