//! A lookup's CSV file in memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::limits;
use crate::pipeline::expr::error::CompileError;

const END: &str = "\n\n\n";

/// Tells one state of a file from another without reading it.
#[derive(Clone, Debug, PartialEq)]
pub struct FileVersion {
    len: u64,
    modified: SystemTime,
    /// The inode and its time of change, which show a replacement that kept the old time.
    #[cfg(unix)]
    identity: (u64, i64, i64),
}

impl FileVersion {
    pub fn of(path: &Path) -> io::Result<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let file = path.metadata()?;
        Ok(Self {
            len: file.len(),
            modified: file.modified()?,
            #[cfg(unix)]
            identity: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }
}

/// The cells are one text, so that a large file takes little more than its size and is freed at once.
#[derive(Debug)]
pub struct CsvFile {
    pub path: PathBuf,
    pub version: FileVersion,
    pub columns: Vec<String>,
    /// Each cell after one more than its length, which mostly takes the one byte that its comma did: see
    /// [`write_length`]. A cell that its row ends before has 0.
    text: String,
    pub row_count: usize,
}

/// Six bits a byte, the lowest first, with the seventh set if more follow. So each byte is ASCII.
fn write_length(mut length: usize, out: &mut String) {
    while length >= 0x40 {
        out.push(char::from(length as u8 & 0x3f | 0x40));
        length >>= 6;
    }
    out.push(char::from(length as u8));
}

/// The cells of a file from the start of a row on.
#[derive(Clone)]
pub struct Cells<'a>(&'a str);

impl<'a> Iterator for Cells<'a> {
    type Item = Option<&'a str>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let last = self.0.bytes().position(|byte| byte < 0x40)?;
        let length =
            self.0.as_bytes()[..=last].iter().rfold(0, |high, low| high << 6 | usize::from(low & 0x3f));
        let cell;
        (cell, self.0) = self.0[last + 1..].split_at(length.saturating_sub(1));
        Some((length > 0).then_some(cell))
    }
}

impl CsvFile {
    pub fn read(path: &Path, version: FileVersion) -> csv::Result<Self> {
        let check_size = |bytes: u64| match bytes {
            ..=limits::LOOKUP_BYTES => Ok(bytes as usize),
            _ => Err(io::Error::other(format!("it is over {} GB", limits::LOOKUP_BYTES / 1_000_000_000))),
        };
        let (file, is_packed) = (File::open(path)?, path.extension().is_some_and(|own| own == "gz"));
        let file: Box<dyn Read> =
            if is_packed { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
        // Only a quote that is not closed takes these in.
        let file = file.chain(END.as_bytes());
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::Headers).flexible(true).from_reader(file);
        let columns: Vec<_> = reader.headers().map_err(with_advice)?.iter().map(str::to_owned).collect();
        // Growing would leave copies behind. A length takes a second byte from 63 on.
        let mut text = String::with_capacity(check_size(version.len)? / 63 * 64 + 64);
        let (mut row_count, mut record) = (0, csv::StringRecord::new());
        while reader.read_record(&mut record).map_err(with_advice)? {
            let refuse = |why| io::Error::other(format!("row {} {why}", row_count + 1));
            if record.as_slice().ends_with(END) {
                Err(refuse("has a quote that is not closed"))?;
            }
            if record.iter().skip(columns.len()).any(|cell| !cell.trim().is_empty()) {
                Err(refuse("has more cells than the header: quote those with a comma"))?;
            }
            for cell in (0..columns.len()).map(|column| record.get(column)) {
                write_length(cell.map_or(0, |cell| cell.len() + 1), &mut text);
                text.extend(cell);
            }
            check_size(text.len() as u64)?;
            row_count += 1;
        }
        Ok(Self { path: path.to_owned(), version, columns, text, row_count })
    }

    /// Where each starts.
    pub fn rows(&self) -> impl Iterator<Item = u32> {
        let mut rest = Cells(&self.text);
        (0..self.row_count).map(move |_| {
            let row = (self.text.len() - rest.0.len()) as u32;
            rest.nth(self.columns.len() - 1);
            row
        })
    }

    #[inline]
    pub fn cells(&self, row: u32) -> Cells<'_> {
        Cells(&self.text[row as usize..])
    }

    #[inline]
    pub fn cell(&self, row: u32, column: usize) -> &str {
        self.cells(row).nth(column).flatten().unwrap_or_default()
    }

    pub fn position(&self, column: &str) -> Result<usize, CompileError> {
        self.columns.iter().position(|known| known == column).ok_or_else(|| {
            let (path, known) = (self.path.display(), self.columns.join(", "));
            CompileError::new(format!(
                "lookup file {path} has no column `{column}`; its columns are: {known}"
            ))
        })
    }
}

fn with_advice(error: csv::Error) -> csv::Error {
    let csv::ErrorKind::Utf8 { pos: Some(place), .. } = error.kind() else { return error };
    io::Error::other(format!("line {} is not UTF-8: save the file in that encoding", place.line())).into()
}
