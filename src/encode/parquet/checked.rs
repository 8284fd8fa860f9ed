//! A Parquet file that may be damaged. The library allocates whatever a page's header asks for, and a failed
//! allocation ends the process, so each header is looked at first.

use std::fs::File;
use std::io::{BufRead, BufReader};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use crate::limits;

/// Thrift's compact codes for the type of a field.
const I32: u8 = 5;
const STRUCT: u8 = 12;
const DICTIONARY_PAGE: u64 = 2;

pub struct CheckedParquet(File);

impl CheckedParquet {
    pub fn open(file: File) -> Result<Self> {
        let file = Self(file);
        check_widths(&ParquetMetaDataReader::new().parse_and_finish(&file)?)?;
        Ok(file)
    }

    pub fn try_clone(&self) -> std::io::Result<Self> {
        self.0.try_clone().map(Self)
    }
}

impl Length for CheckedParquet {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for CheckedParquet {
    type T = BufReader<File>;

    /// This is how the library comes to each page.
    fn get_read(&self, start: u64) -> Result<Self::T> {
        let mut reader = self.0.get_read(start)?;
        if let Some((kind, bytes, values)) = page_header(reader.fill_buf()?) {
            // A dictionary's values take a byte or more each.
            if bytes > limits::PARQUET_PAGE_BYTES || kind == DICTIONARY_PAGE && values > bytes.max(2) {
                return Err(ParquetError::General(format!(
                    "the page at byte {start} claims {values} values in {bytes} bytes, and the limit is {} MB",
                    limits::PARQUET_PAGE_BYTES >> 20
                )));
            }
        }
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF(format!("{length} bytes at byte {start} are not in the file")));
        }
        self.0.get_bytes(start, length)
    }
}

/// Even a null takes the width of its column.
fn check_widths(footer: &ParquetMetaData) -> Result<()> {
    let columns = footer.file_metadata().schema_descr().columns();
    match columns.iter().find(|column| i64::from(column.type_length()) > limits::CELL_BYTES as i64) {
        Some(column) => Err(ParquetError::General(format!("column {} is wider than a cell", column.name()))),
        None => Ok(()),
    }
}

/// A page's type, its size once inflated, and its number of values. `None` if no header starts here.
fn page_header(mut bytes: &[u8]) -> Option<(u64, u64, u64)> {
    let (mut numbers, mut is_inside) = (Vec::new(), false);
    loop {
        match bytes.split_off_first()? & 15 {
            STRUCT if numbers.len() >= 3 && !is_inside => is_inside = true,
            I32 if numbers.len() < 5 => {
                let number = prost::encoding::decode_varint(&mut bytes).ok()? >> 1;
                if is_inside {
                    return Some((numbers[0], numbers[1], number));
                }
                numbers.push(number);
            }
            _ => return None,
        }
    }
}
