//! Lookup tables, read from CSV files when the config loads. The workers share them, and a reload keeps those whose
//! file has not changed.

mod file;
mod table;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use self::file::CsvFile;
pub use self::file::{Cells, FileVersion};
pub use self::table::LookupTable;
use super::error::CompileError;
use super::value::Val;
use crate::config::LookupMatch;

/// A file, and how its rows are to be found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    pub file: String,
    /// The first column if there are none.
    pub key_columns: Vec<String>,
    pub matching: LookupMatch,
    pub ignores_case: bool,
}

/// `C.Lookup` and its kin.
#[derive(Clone, Copy)]
pub(super) struct LookupCall(LookupMatch, bool);

impl LookupCall {
    pub fn named(path: &str) -> Option<Self> {
        Some(match path {
            "C.Lookup" => Self(LookupMatch::Exact, false),
            "C.LookupIgnoreCase" => Self(LookupMatch::Exact, true),
            "C.LookupCIDR" => Self(LookupMatch::Cidr, false),
            "C.LookupRegex" => Self(LookupMatch::Regex, false),
            _ => return None,
        })
    }

    /// From `(file, key_column, other_columns, ignores_case)`.
    pub fn wanted(self, arguments: &[Val]) -> Result<Wanted, CompileError> {
        let text = |at: usize| arguments.get(at)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        Ok(Wanted {
            file: text(0).ok_or_else(Self::not_constant)?,
            key_columns: Vec::from_iter(text(1)),
            matching: self.0,
            ignores_case: self.1 || arguments.get(3).is_some_and(|flag| flag.is_truthy()),
        })
    }

    pub fn not_constant() -> CompileError {
        CompileError::new("a lookup's file and key column must be constant strings")
    }
}

impl LookupTable {
    /// What `match` gives: the key's cell in a column or, without one, whether the table has the key.
    pub(super) fn answer(&self, key: Option<&str>, column: Option<usize>) -> Option<Val<'_>> {
        let row = key.and_then(|key| self.row(&[key], self.matching().usual_pick()));
        column.map_or(Some(Val::Bool(row.is_some())), |column| row?.nth(column)?.map(Val::Str))
    }
}

/// The tables of one config. Each file is read once, and indexed once for each way of finding its rows.
#[derive(Default)]
pub struct Lookups {
    folder: PathBuf,
    files: HashMap<PathBuf, Arc<CsvFile>>,
    pub tables: Vec<Arc<LookupTable>>,
    /// Each file that the config has read, as it was then.
    pub versions: Vec<(PathBuf, FileVersion)>,
    /// The tables of the config that this one replaces.
    earlier: Vec<Arc<LookupTable>>,
}

impl Lookups {
    /// Files are found relative to `folder`.
    pub fn new(folder: PathBuf, earlier: Vec<Arc<LookupTable>>) -> Self {
        Self { folder, earlier, ..Self::default() }
    }

    pub fn table(&mut self, wanted: &Wanted) -> Result<Arc<LookupTable>, CompileError> {
        let path = self.folder.join(&wanted.file);
        let file = self.file(&path).map_err(|error| {
            CompileError::new(format!("cannot read lookup file {}: {error}", path.display()))
        })?;
        let known = self.tables.iter().chain(&self.earlier).find(|table| table.is_for(&file, wanted));
        let table = known.cloned().map_or_else(|| LookupTable::new(file, wanted).map(Arc::new), Ok)?;
        self.tables.push(table.clone());
        Ok(table)
    }

    /// Notes a file that is about to be read.
    pub fn watch(&mut self, path: &Path) -> std::io::Result<FileVersion> {
        Ok(self.versions.push_mut((path.to_owned(), FileVersion::of(path)?)).1.clone())
    }

    fn file(&mut self, path: &Path) -> csv::Result<Arc<CsvFile>> {
        if let Some(file) = self.files.get(path) {
            return Ok(file.clone());
        }
        let (version, mut earlier) = (self.watch(path)?, self.earlier.iter().map(|table| &table.file));
        let file = match earlier.find(|file| file.path == path && file.version == version) {
            Some(unchanged) => unchanged.clone(),
            None => Arc::new(CsvFile::read(path, version)?),
        };
        self.files.insert(path.to_owned(), file.clone());
        Ok(file)
    }
}
