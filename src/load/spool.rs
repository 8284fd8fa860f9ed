//! A list of jobs in a nameless file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use super::Job;

pub struct Spool {
    file: BufWriter<File>,
    pub len: u64,
}

impl Spool {
    /// `folder` is one on a real disk. The system's temporary one may be in memory.
    pub fn create(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile_in(folder)?), len: 0 })
    }

    pub fn push(&mut self, job: &Job) -> io::Result<()> {
        self.len += 1;
        serde_json::to_writer(&mut self.file, job)?;
        self.file.write_all(b"\n")
    }

    /// From the first. Nothing may be pushed afterwards.
    pub fn jobs(&mut self) -> io::Result<impl Iterator<Item = io::Result<Job>>> {
        self.file.rewind()?;
        Ok(BufReader::new(self.file.get_ref()).lines().map(|line| Ok(serde_json::from_str(&line?)?)))
    }
}
