//! Dead letters: records that did not become rows, or not whole, each with its reason and origin.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use serde::{Deserialize, Serialize};

use super::{Destination, Provenance, Scope, Syntax, TableAccess};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Letter<'a> {
    pub time: jiff::Timestamp,
    pub reason: Cow<'a, str>,
    /// The row was sent all the same, with `column` null or cut short, or with its text repaired.
    pub delivered: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<Cow<'a, str>>,
    /// Absent if the record reached no target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<Cow<'a, Destination>>,
    /// The name of the source that took the record in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Cow<'a, str>>,
    /// The file or request, or the stored blob that the cluster refused.
    pub origin: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// The table that the sender asked for, and those that it was allowed to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: TableAccess,
    #[serde(flatten)]
    pub syntax: Syntax,
    #[serde(flatten)]
    pub provenance: Provenance,
    /// `record` is only the start of one that was too long.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_short: bool,
    /// The record as pipelines have left it. Absent for a blob, and where a mask could not be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<Cow<'a, str>>,
    /// In base64, the bytes of a `record` that was not UTF-8, or of a binary message, which has no `record`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Letters as compressed JSON lines, so that a flood of short bad records costs little memory or disk.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Letters {
    pub count: u64,
    pub compressed: Vec<u8>,
}

impl Letters {
    /// Whose share of the store they take: their source's, or their table's if they were rows already.
    pub fn owner(compressed: &[u8]) -> Scope {
        let first = Self::read(compressed).ok().and_then(|mut all| all.next()?.ok()).unwrap_or_default();
        match (first.source.unwrap_or_default(), first.destination) {
            (source, Some(table)) if source.is_empty() => Scope::Table(table.into_owned().into()),
            (source, _) => Scope::Source(source.into_owned()),
        }
    }

    pub fn read(compressed: &[u8]) -> io::Result<impl Iterator<Item = serde_json::Result<Letter<'static>>>> {
        let lines = io::BufReader::new(zstd::Decoder::with_buffer(compressed)?);
        Ok(serde_json::Deserializer::from_reader(lines).into_iter())
    }
}

#[derive(Default)]
pub struct LetterWriter {
    count: u64,
    line: Vec<u8>,
    encoder: Option<BufWriter<zstd::Encoder<'static, Vec<u8>>>>,
}

impl LetterWriter {
    const IN_MEMORY: &str = "writing to memory does not fail";

    /// Returns its size before compression.
    pub fn write(&mut self, letter: &Letter) -> usize {
        let start = || BufWriter::new(zstd::Encoder::new(Vec::new(), 1).expect(Self::IN_MEMORY));
        let encoder = self.encoder.get_or_insert_with(start);
        self.line.clear();
        serde_json::to_writer(&mut self.line, letter).expect(Self::IN_MEMORY);
        self.line.push(b'\n');
        encoder.write_all(&self.line).expect(Self::IN_MEMORY);
        self.count += 1;
        self.line.len()
    }

    pub fn finish(self) -> Letters {
        let finish = |encoder: BufWriter<zstd::Encoder<Vec<u8>>>| encoder.into_inner()?.finish();
        let compressed = self.encoder.map(finish).transpose().expect(Self::IN_MEMORY).unwrap_or_default();
        Letters { count: self.count, compressed }
    }
}
