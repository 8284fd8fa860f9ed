//! What has been sent from one source to one table, in the user's state folder.
//!
//! The file is lines of JSON that are only ever appended, each in one write, so loads of different parts of a
//! source can share it. A key's last line counts.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::job::{Mark, digest};
use crate::files;

const VERSION: u32 = 1;

/// No part holds a secret.
pub struct RecordName {
    pub cluster: String,
    pub database: String,
    pub table: String,
    pub source: String,
    /// Which of the source's files are loaded. Only one load of a selection runs at a time.
    pub selection: String,
}

#[derive(Serialize, Deserialize)]
struct Line<M> {
    version: u32,
    key: Uuid,
    mark: M,
}

pub struct Record {
    path: PathBuf,
    file: Arc<File>,
    /// Where each key's last line was when the record was opened.
    earlier: HashMap<Uuid, u64>,
    reader: RefCell<BufReader<File>>,
    lines_written: Cell<u64>,
    lines_synced: tokio::sync::Mutex<u64>,
    _lock: File,
}

impl Record {
    /// With `forgets`, what earlier runs sent is not looked at.
    pub fn open(state_folder: &Path, name: &RecordName, forgets: bool) -> Result<Self> {
        let id = digest(&(&name.cluster, name.database.to_lowercase(), &name.table, &name.source));
        let path = state_folder.join(format!("{id}.jsonl"));
        let open = || {
            files::create_durably(state_folder, files::create_private_folder)?;
            let lock = files::private()
                .create(true)
                .open(path.with_extension(format!("{}.lock", digest(&name.selection))))?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    bail!("another load of these files into {} is running", name.table)
                }
                locked => locked?,
            }
            let mut file = files::private().append(true).create(true).open(&path)?;
            files::sync_parent(&path)?;
            // Ends a line that a crash has cut short.
            file.write_all(b"\n")?;
            let mut reader = BufReader::new(File::open(&path)?);
            Ok(Self {
                earlier: if forgets { HashMap::new() } else { index(&mut reader)? },
                path: path.clone(),
                file: Arc::new(file),
                reader: RefCell::new(reader),
                lines_written: Cell::new(0),
                lines_synced: tokio::sync::Mutex::new(0),
                _lock: lock,
            })
        };
        open().with_context(|| format!("cannot use the record {}", path.display()))
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().expect("it was joined to one")
    }

    /// As an earlier run left it.
    pub(super) fn get(&self, key: Uuid) -> io::Result<Mark> {
        let Some(offset) = self.earlier.get(&key) else { return Ok(Mark::Unsent) };
        let (mut reader, mut line) = (self.reader.borrow_mut(), Vec::new());
        reader.seek(SeekFrom::Start(*offset))?;
        reader.read_until(b'\n', &mut line)?;
        let damaged =
            |_| Mark::Unconfirmed { reason: format!("its line in {} is damaged", self.path.display()) };
        Ok(serde_json::from_slice::<Line<Mark>>(&line).map_or_else(damaged, |line| line.mark))
    }

    /// Outlasts the process, but a power cut only after a [`Self::sync`].
    pub(super) fn put(&self, key: Uuid, mark: &Mark) -> Result<()> {
        let mut line = serde_json::to_vec(&Line { version: VERSION, key, mark })?;
        line.push(b'\n');
        self.lines_written.update(|lines| lines + 1);
        (&*self.file).write_all(&line).with_context(|| format!("cannot write to {}", self.path.display()))
    }

    /// One fsync serves all who wait.
    pub(super) async fn sync(&self) -> Result<()> {
        let needed = self.lines_written.get();
        let mut synced = self.lines_synced.lock().await;
        if *synced < needed {
            let (file, written) = (self.file.clone(), self.lines_written.get());
            let outcome = tokio::task::spawn_blocking(move || file.sync_data()).await?;
            outcome.with_context(|| format!("cannot sync {}", self.path.display()))?;
            *synced = written;
        }
        Ok(())
    }
}

fn index(reader: &mut impl BufRead) -> Result<HashMap<Uuid, u64>> {
    let (mut offsets, mut offset, mut line) = (HashMap::new(), 0, Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 {
        // A power cut can leave NULs in place of what was not synced.
        let written =
            &line[..line.iter().rposition(|byte| !b"\0\n".contains(byte)).map_or(0, |last| last + 1)];
        match serde_json::from_slice(written) {
            Ok(Line { version, key, mark: IgnoredAny }) => {
                ensure!(
                    version == VERSION,
                    "format version {version} is unknown to this adxflow: upgrade it"
                );
                offsets.insert(key, offset);
            }
            // Nothing was done on the strength of a line that is not whole.
            Err(error) if error.is_eof() => {}
            Err(_) => {
                match line.windows(Hyphenated::LENGTH).find_map(|text| Uuid::try_parse_ascii(text).ok()) {
                    Some(key) => drop(offsets.insert(key, offset)),
                    None => tracing::error!(
                        "the record of this load is damaged at byte {offset}, so a file may be sent again"
                    ),
                }
            }
        }
        offset += line.len() as u64;
        line.clear();
    }
    Ok(offsets)
}
