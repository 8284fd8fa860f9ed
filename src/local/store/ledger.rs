//! A bounded key-value log whose records can bring a table file with them, all or nothing.
//!
//! After a header line, each line is a record: entries (null deletes) and perhaps the path of a table file.
//! A commit syncs the record *without* its line break, renames the file into place, then adds the break.
//! So only an unfinished last line is ever in doubt, and whoever next holds the lock settles it: it stands
//! if its file exists, and is cut off otherwise.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::staging::{StagedFile, Staging};
use super::versioned;
use crate::queue::if_present;
use crate::{files, limits};

const LEDGER_FILE: &str = "__ledger.jsonl";
/// Small under test, so that tests reach it.
const FULL_BYTES: u64 = if cfg!(test) { 64 << 10 } else { limits::LOCAL_LEDGER_BYTES };

pub type Entries = BTreeMap<String, Value>;

#[derive(Serialize, Deserialize)]
struct Header {
    /// Changes whenever the file is rewritten, which voids every index of it.
    generation: Uuid,
}

#[derive(Serialize, Deserialize)]
struct Record<V> {
    /// Relative to the store's root.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<PathBuf>,
    entries: BTreeMap<String, V>,
}

/// Where each key's newest record lies. Kept between locks, so that only new lines are read.
#[derive(Default)]
pub struct Index {
    generation: Uuid,
    end: u64,
    records: BTreeMap<String, Range<u64>>,
}

/// The open ledger. It exists only while the store's lock is held.
pub struct Ledger<'a> {
    root: &'a Path,
    file: File,
    index: &'a mut Index,
}

impl<'a> Ledger<'a> {
    pub(super) fn open(root: &'a Path, staging: &Staging, index: &'a mut Index) -> Result<Self> {
        let path = root.join(LEDGER_FILE);
        let mut open = || {
            let file = open_with_room(&path, staging)?;
            catch_up(root, &file, index)?;
            anyhow::Ok(file)
        };
        let file = open().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { root, file, index })
    }

    pub fn get(&self, key: &str) -> Result<Option<Value>> {
        self.index.records.get(key).map(|place| self.read(key, place)).transpose()
    }

    /// The entries whose keys start with `prefix`, in key order.
    pub fn scan(&self, prefix: &str) -> impl Iterator<Item = Result<Value>> {
        self.index
            .records
            .range(prefix.to_owned()..)
            .take_while(move |(key, _)| key.starts_with(prefix))
            .map(|(key, place)| self.read(key, place))
    }

    /// Whether a committed file is still in its table.
    pub fn has_file(&self, path: &Path) -> Result<bool> {
        Ok(self.root.join(path).try_exists()?)
    }

    /// Survives the death of the process, but a power cut only once a later commit has been made.
    pub fn put_unsynced(&mut self, entries: Entries) -> Result<()> {
        self.begin(&Record { file: None, entries })?;
        self.finish()
    }

    /// Durably stores `entries` and moves the already synced `rows` to a new path in a table, or does neither.
    pub fn commit(&mut self, entries: Entries, rows: Option<(PathBuf, StagedFile)>) -> Result<()> {
        let (file, staged) = rows.unzip();
        let record = Record { file, entries };
        self.begin(&record)?;
        self.file.sync_data()?;
        if let Some((file, staged)) = record.file.zip(staged) {
            staged.publish(&self.root.join(file))?;
        }
        self.finish()
    }

    fn begin(&mut self, record: &Record<Value>) -> Result<()> {
        Ok(self.file.write_all(&serde_json::to_vec(record)?)?)
    }

    fn finish(&mut self) -> Result<()> {
        self.file.write_all(b"\n")?;
        catch_up(self.root, &self.file, self.index)
    }

    fn read(&self, key: &str, place: &Range<u64>) -> Result<Value> {
        let mut line = vec![0; usize::try_from(place.end - place.start)?];
        let mut file = &self.file;
        file.seek(SeekFrom::Start(place.start))?;
        file.read_exact(&mut line)?;
        let mut record: Record<Value> = serde_json::from_slice(&line)?;
        record.entries.remove(key).context("the ledger was changed by another program")
    }
}

/// Opens the ledger, first creating it, or dropping its older half if it is full.
fn open_with_room(path: &Path, staging: &Staging) -> io::Result<File> {
    let open = || files::private().append(true).open(path);
    let old = if_present(open())?;
    let length = old.as_ref().map(File::metadata).transpose()?.map_or(0, |metadata| metadata.len());
    let old = match old {
        Some(file) if length < FULL_BYTES => return Ok(file),
        missing_or_full => missing_or_full,
    };

    let (staged, mut new) = staging.create()?;
    new.write_all(&versioned::to_json(&Header { generation: Uuid::new_v4() }))?;
    if let Some(mut old) = old.map(BufReader::new) {
        old.seek(SeekFrom::Start(length / 2))?;
        old.skip_until(b'\n')?;
        io::copy(&mut old, &mut new)?;
    }
    new.sync_data()?;
    staged.publish(path)?;
    open()
}

/// Indexes the lines that are new to `index`, and settles an unfinished one.
fn catch_up(root: &Path, mut file: &File, index: &mut Index) -> Result<()> {
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    reader.rewind()?;
    reader.read_until(b'\n', &mut line)?;
    // A damaged header is passed over like any other line.
    let generation =
        versioned::unless_damaged(&line)?.map_or(Uuid::max(), |header: Header| header.generation);
    if generation != index.generation {
        *index = Index {
            generation,
            end: if generation.is_max() { 0 } else { line.len() as u64 },
            records: BTreeMap::new(),
        };
    }

    reader.seek(SeekFrom::Start(index.end))?;
    loop {
        line.clear();
        if reader.read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        // A power cut can garble lines that were never synced, and nothing was promised about those.
        let record = serde_json::from_slice::<Record<Option<IgnoredAny>>>(&line).ok();
        if !line.ends_with(b"\n") {
            if !record.as_ref().map_or(Ok(false), |record| stands(root, record))? {
                // Windows cannot shorten a file through a handle that appends.
                return Ok(files::private().open(root.join(LEDGER_FILE))?.set_len(index.end)?);
            }
            file.write_all(b"\n")?;
            line.push(b'\n');
        }

        let place = index.end..index.end + line.len() as u64;
        index.end = place.end;
        for (key, value) in record.into_iter().flat_map(|record| record.entries) {
            match value {
                Some(_) => index.records.insert(key, place.clone()),
                None => index.records.remove(&key),
            };
        }
    }
}

/// Whether an unfinished record got as far as publishing its file, which is then made durable.
fn stands<V>(root: &Path, record: &Record<V>) -> io::Result<bool> {
    let Some(path) = record.file.as_ref().map(|file| root.join(file)) else { return Ok(true) };
    let is_published = path.try_exists()?;
    if is_published {
        files::sync_parent(&path)?;
    }
    Ok(is_published)
}

#[cfg(test)]
mod tests;
