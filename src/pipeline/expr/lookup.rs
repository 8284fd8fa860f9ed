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
    text: String,
    /// Where each cell starts, row by row, and then where the last ends.
    bounds: Vec<usize>,
}

impl CsvFile {
    fn read(path: &Path, version: FileVersion) -> csv::Result<Self> {
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::Headers).from_path(path)?;
        let columns = reader.headers()?.iter().map(str::to_owned).collect();
        let (mut text, mut bounds, mut record) = (String::new(), vec![0], csv::StringRecord::new());
        while reader.read_record(&mut record)? {
            for cell in &record {
                text.push_str(cell);
                bounds.push(text.len());
            }
        }
        Ok(Self { path: path.to_owned(), version, columns, text, bounds })
    }

    fn rows(&self) -> usize {
        (self.bounds.len() - 1).checked_div(self.columns.len()).unwrap_or(0)
    }

    fn cell(&self, row: usize, column: usize) -> &str {
        let cell = row * self.columns.len() + column;
        &self.text[self.bounds[cell]..self.bounds[cell + 1]]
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
    rows: HashTable<usize>,
    hasher: RandomState,
}

impl LookupTable {
    fn new(file: Arc<CsvFile>, key_column: usize) -> Self {
        let (mut rows, hasher) = (HashTable::with_capacity(file.rows()), RandomState::default());
        let key = |row: &usize| file.cell(*row, key_column);
        let hash = |row: &usize| hasher.hash_one(key(row));
        for row in 0..file.rows() {
            rows.entry(hash(&row), |earlier| key(earlier) == key(&row), hash).or_insert(row);
        }
        Self { file, key_column, rows, hasher }
    }

    pub fn columns(&self) -> &[String] {
        &self.file.columns
    }

    /// The number of the first row with this key.
    pub fn row(&self, key: &str) -> Option<usize> {
        self.rows.find(self.hasher.hash_one(key), |row| self.cell(*row, self.key_column) == key).copied()
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.file.cell(row, column)
    }

    /// Where `column` is in each row.
    pub fn position(&self, column: &str) -> Result<usize, CompileError> {
        self.file.position(column)
    }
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
