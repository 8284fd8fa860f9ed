//! Lookup tables, read from CSV files when the config loads. The workers share them, and a reload keeps those whose
//! file has not changed.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::error::CompileError;
use crate::limits;

/// A little under the 57,344 that a table of 65,536 buckets holds.
const SHARD_ROWS: usize = 55_000;

/// Tells one state of a file from another without reading it.
#[derive(Debug, PartialEq)]
struct FileVersion {
    len: u64,
    modified: SystemTime,
    /// The inode and its time of change, which show a replacement that kept the old time.
    #[cfg(unix)]
    identity: (u64, i64, i64),
}

impl FileVersion {
    fn of(path: &Path) -> std::io::Result<Self> {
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
struct CsvFile {
    path: PathBuf,
    version: FileVersion,
    columns: Vec<String>,
    /// Each cell after its length, which mostly takes the one byte that its comma did: see [`write_length`].
    text: String,
    rows: usize,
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
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let last = self.0.bytes().position(|byte| byte < 0x40)?;
        let length =
            self.0.as_bytes()[..=last].iter().rfold(0, |high, low| high << 6 | usize::from(low & 0x3f));
        let cell;
        (cell, self.0) = self.0[last + 1..].split_at(length);
        Some(cell)
    }
}

impl CsvFile {
    fn read(path: &Path, version: FileVersion) -> csv::Result<Self> {
        let check_size = |bytes: u64| match bytes {
            ..=limits::LOOKUP_BYTES => Ok(bytes as usize),
            _ => {
                Err(std::io::Error::other(format!("it is over {} GB", limits::LOOKUP_BYTES / 1_000_000_000)))
            }
        };
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::Headers).from_path(path)?;
        let columns = reader.headers()?.iter().map(str::to_owned).collect();
        // Growing would leave copies behind. A length takes a second byte from 64 on.
        let mut text = String::with_capacity(check_size(version.len)? / 64 * 65 + 64);
        let (mut rows, mut record) = (0, csv::StringRecord::new());
        while reader.read_record(&mut record)? {
            check_size(reader.position().byte())?;
            for cell in &record {
                write_length(cell.len(), &mut text);
                text.push_str(cell);
            }
            rows += 1;
        }
        Ok(Self { path: path.to_owned(), version, columns, text, rows })
    }

    #[inline]
    fn cell(&self, row: u32, column: usize) -> &str {
        Cells(&self.text[row as usize..]).nth(column).unwrap_or_default()
    }

    fn position(&self, column: &str) -> Result<usize, CompileError> {
        self.columns.iter().position(|known| known == column).ok_or_else(|| {
            let (path, known) = (self.path.display(), self.columns.join(", "));
            CompileError::new(format!(
                "lookup file {path} has no column `{column}`; its columns are: {known}"
            ))
        })
    }
}

/// The rows of a file, by their cell in one column.
#[derive(Debug)]
pub struct LookupTable {
    file: Arc<CsvFile>,
    key_column: usize,
    /// Where each row starts, in the shard that its key's hash picks. One table could be over half empty.
    shards: Vec<HashTable<u32>>,
    hasher: RandomState,
}

impl LookupTable {
    fn new(file: Arc<CsvFile>, key_column: usize) -> Self {
        let count = file.rows / SHARD_ROWS + 1;
        let mut shards: Vec<_> = (0..count).map(|_| HashTable::with_capacity(file.rows / count)).collect();
        let (hasher, mut rest) = (RandomState::default(), Cells(&file.text));
        let key = |row: &u32| file.cell(*row, key_column);
        let hash = |row: &u32| hasher.hash_one(key(row));
        for _ in 0..file.rows {
            let row = (file.text.len() - rest.0.len()) as u32;
            let own = hash(&row);
            shards[shard_of(own, count)].entry(own, |earlier| key(earlier) == key(&row), hash).or_insert(row);
            rest.nth(file.columns.len() - 1);
        }
        // Many rows may have had the same key.
        shards.iter_mut().for_each(|shard| shard.shrink_to_fit(hash));
        Self { file, key_column, shards, hasher }
    }

    pub fn columns(&self) -> &[String] {
        &self.file.columns
    }

    /// The cells of the first row with this key.
    pub fn row(&self, key: &str) -> Option<Cells<'_>> {
        let hash = self.hasher.hash_one(key);
        let shard = &self.shards[shard_of(hash, self.shards.len())];
        let row = shard.find(hash, |row| self.file.cell(*row, self.key_column) == key)?;
        Some(Cells(&self.file.text[*row as usize..]))
    }

    /// Where `column` is in each row.
    pub fn position(&self, column: &str) -> Result<usize, CompileError> {
        self.file.position(column)
    }
}

/// By bits that a table of a shard's size does not use itself.
fn shard_of(hash: u64, shards: usize) -> usize {
    ((u64::from((hash >> 24) as u32) * shards as u64) >> 32) as usize
}

/// The tables of one config. Each file is read once, and indexed once for each key column.
#[derive(Default)]
pub struct Lookups {
    folder: PathBuf,
    files: HashMap<PathBuf, Arc<CsvFile>>,
    pub tables: Vec<Arc<LookupTable>>,
    /// Those of the config that this one replaces.
    earlier: Vec<Arc<LookupTable>>,
}

impl Lookups {
    /// Files are found relative to `folder`.
    pub fn new(folder: PathBuf, earlier: Vec<Arc<LookupTable>>) -> Self {
        Self { folder, earlier, ..Self::default() }
    }

    /// An empty `key_column` means the first.
    pub fn table(&mut self, name: &str, key_column: &str) -> Result<Arc<LookupTable>, CompileError> {
        let path = self.folder.join(name);
        let file = self.file(&path).map_err(|error| {
            CompileError::new(format!("cannot read lookup file {}: {error}", path.display()))
        })?;
        let key_column = if key_column.is_empty() { 0 } else { file.position(key_column)? };
        let mut known = self.tables.iter().chain(&self.earlier);
        let known = known.find(|table| Arc::ptr_eq(&table.file, &file) && table.key_column == key_column);
        let table = known.cloned().unwrap_or_else(|| Arc::new(LookupTable::new(file, key_column)));
        self.tables.push(table.clone());
        Ok(table)
    }

    fn file(&mut self, path: &Path) -> csv::Result<Arc<CsvFile>> {
        if let Some(file) = self.files.get(path) {
            return Ok(file.clone());
        }
        let (version, mut earlier) = (FileVersion::of(path)?, self.earlier.iter().map(|table| &table.file));
        let file = match earlier.find(|file| file.path == path && file.version == version) {
            Some(unchanged) => unchanged.clone(),
            None => Arc::new(CsvFile::read(path, version)?),
        };
        self.files.insert(path.to_owned(), file.clone());
        Ok(file)
    }
}
