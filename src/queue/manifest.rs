//! The manifest: an append-only log of JSON entries, which add up to the state of the queue.
//!
//! A commit is one record, so it counts whole or not at all: were a power loss to keep a table's second seal and not
//! its first, the rows of the first would pass for sealed. Every record is written twice, since one damaged byte could
//! otherwise cost a whole blob, or send it again.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use super::disk::{if_present, replace, write_through};
use super::records::{Contents, Framing};
use super::state::Entry;
use super::{Disk, DiskFile, State};
use crate::limits;
use crate::table::Schema;

pub(super) const NAME: &str = "manifest.log";
const FRAMING: Framing = Framing { kind: "manifest", version: 1, salt: 0 };

impl State {
    /// Reads the manifest without changing anything.
    pub fn read(disk: &dyn Disk) -> io::Result<Self> {
        let file = if_present(disk.read(NAME))?.unwrap_or_default();
        Self::from_records(&FRAMING.read(NAME, &file)?, &file).map(|(state, _)| state)
    }

    /// With the file names of the blobs that the records say have left the queue.
    fn from_records(contents: &Contents, file: &[u8]) -> io::Result<(Self, HashSet<String>)> {
        let mut records: Vec<_> = contents.payloads.iter().map(|payload| &file[payload.clone()]).collect();
        records.dedup();
        let (mut state, mut removed) = (Self::default(), HashSet::new());
        for record in records {
            for entry in serde_json::Deserializer::from_slice(record).into_iter() {
                let entry = entry?;
                if let Entry::Removed { id } = &entry {
                    removed.extend(state.blobs.get(id).map(|blob| blob.info.file_name()));
                }
                state.apply(entry);
            }
        }
        Ok((state, removed))
    }
}

pub(super) struct Manifest {
    disk: Arc<dyn Disk>,
    pub state: State,
    /// The log is rewritten once it has grown by its own size, and by at least this.
    pub compaction_bytes: usize,
    file: Box<dyn DiskFile>,
    /// The next commit's entries, one a line.
    unwritten: Vec<u8>,
    bytes: usize,
    compacted_bytes: usize,
}

impl Manifest {
    /// `sweep` gets the state, the files of blobs that have left it, and whether entries may have been lost, while
    /// the file still shows that they may.
    pub fn open(
        disk: Arc<dyn Disk>,
        sweep: impl FnOnce(&State, &HashSet<String>, bool) -> io::Result<()>,
    ) -> io::Result<Self> {
        let found = if_present(disk.read(NAME))?;
        if found.as_ref().is_some_and(Vec::is_empty) {
            tracing::error!("{NAME} is damaged: it is empty");
        }
        let bytes = found.unwrap_or_default();
        let contents = FRAMING.read(NAME, &bytes)?;
        contents.set_damage_aside(&*disk, NAME, &bytes);
        let (state, removed) = State::from_records(&contents, &bytes)?;
        if !bytes.is_empty() {
            write_through(&*disk, NAME, &bytes)?;
        }
        let is_suspect = bytes.is_empty() || !contents.damage.is_empty();
        sweep(&state, &removed, is_suspect)?;
        let (file, bytes) =
            if is_suspect { rewrite(&*disk, &state)? } else { (disk.append(NAME)?, bytes.len()) };
        let (compaction_bytes, unwritten) = (limits::MANIFEST_GROWTH_BYTES, Vec::new());
        Ok(Self { disk, state, compaction_bytes, file, unwritten, bytes, compacted_bytes: 0 })
    }

    pub fn add(&mut self, entry: Entry) -> io::Result<()> {
        self.unwritten.append(&mut line(&entry)?);
        self.state.apply(entry);
        Ok(())
    }

    pub fn number_columns(&mut self, schema: &Arc<Schema>) -> io::Result<usize> {
        if let Some(number) = self.state.columns_number(schema) {
            return Ok(number);
        }
        let number = self.state.unused_columns_number();
        self.add(Entry::Columns { number, schema: schema.clone() }).map(|()| number)
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let mut records = Vec::new();
        write_twice(&std::mem::take(&mut self.unwritten), &mut records)?;
        self.file.write_all(&records)?;
        self.file.sync()?;
        self.bytes += records.len();
        if self.bytes > self.compacted_bytes + self.compacted_bytes.max(self.compaction_bytes) {
            self.state.prune();
            (self.file, self.bytes) = rewrite(&*self.disk, &self.state)?;
            self.compacted_bytes = self.bytes;
        }
        Ok(())
    }
}

fn line(entry: &Entry) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    Ok(line)
}

fn write_twice(lines: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    FRAMING.write(out, |out| io::Write::write_all(out, lines))?;
    out.extend_from_within(start..);
    Ok(())
}

/// The file changes in one step, so each entry can have a record of its own, and damage costs that much less.
fn rewrite(disk: &dyn Disk, state: &State) -> io::Result<(Box<dyn DiskFile>, usize)> {
    let mut bytes = Vec::new();
    FRAMING.write_heading(&mut bytes)?;
    state.entries().try_for_each(|entry| write_twice(&line(&entry)?, &mut bytes))?;
    Ok((replace(disk, NAME, &bytes)?, bytes.len()))
}
