//! Gathers the records that a protocol takes out of a request into chunks.

use std::collections::HashMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Refusal;
use crate::flow::{Budget, Buffers, Chunk, Origin, Part};
use crate::limits;
use crate::source::bodies::{Account, Bodies, Line};

/// A chunk is closed with this much room left, so that its buffer seldom has to grow.
const HEADROOM_BYTES: usize = 16 << 10;

/// Append a record to `text`, and then end it.
pub struct ChunkWriter<'a> {
    pub text: Vec<u8>,
    /// The open chunk, without its text.
    chunk: Chunk,
    closed: Vec<Chunk>,
    /// What each part starts as.
    blank: Part,
    /// The table that the last record asked for, if any, and all that the request has.
    last_table: (Vec<u8>, Arc<Origin>),
    tables: HashMap<Vec<u8>, Arc<Origin>>,
    /// The memory of `closed` and `tables`.
    bytes: usize,
    /// The memory that the body takes while it is read.
    input_bytes: usize,
    buffers: Buffers,
    account: &'a mut Account,
}

impl<'a> ChunkWriter<'a> {
    /// `chunk` is empty, and has the rules and the origin.
    pub(super) fn new(
        mut chunk: Chunk,
        input_bytes: usize,
        buffers: Buffers,
        account: &'a mut Account,
    ) -> Self {
        let blank = chunk.parts.remove(0);
        let expected_bytes = 2 * input_bytes;
        let is_small = expected_bytes < limits::CHUNK_BYTES / 2;
        Self {
            text: if is_small { Vec::with_capacity(expected_bytes) } else { buffers.take_empty() },
            chunk,
            closed: Vec::new(),
            last_table: (Vec::new(), blank.origin.clone()),
            blank,
            tables: HashMap::new(),
            bytes: 0,
            input_bytes,
            buffers,
            account,
        }
    }

    /// For a body that no listener has received, and that so shares its memory with no other.
    pub fn alone<T>(
        chunk: Chunk,
        write: impl FnOnce(&mut ChunkWriter) -> Result<T, Refusal>,
    ) -> Result<(Vec<Chunk>, T), Refusal> {
        let line =
            Line::new(&Bodies::new(Budget::new(2 * limits::REWRITTEN_BYTES)), CancellationToken::new());
        let mut account = Account::new(&line);
        let mut writer = ChunkWriter::new(chunk, 0, Buffers::default(), &mut account);
        let result = write(&mut writer)?;
        Ok((writer.finish().0, result))
    }

    /// Pays for `bytes` more, for a protocol that needs much memory to read its request.
    pub fn pay_for(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.input_bytes += bytes;
        Ok(self.account.cover_now(self.input_bytes + self.bytes)?)
    }

    /// The records from here on ask for this table. An empty name leaves it to the request.
    #[inline]
    pub fn choose_table(&mut self, name: &[u8]) {
        if self.last_table.0 != name {
            self.last_table.1 = self.origin_for(name);
            name.clone_into(&mut self.last_table.0);
        }
    }

    fn origin_for(&mut self, table: &[u8]) -> Arc<Origin> {
        let request = &self.blank.origin;
        if table.is_empty() || table.len() > limits::NAME_CHARS {
            return request.clone();
        }
        if let Some(known) = self.tables.get(table) {
            return known.clone();
        }
        let name = String::from_utf8_lossy(table).into_owned();
        self.bytes += 2 * (size_of::<Origin>() + name.len()) + request.name.len();
        let origin = Origin { table: Some(name), ..Origin::clone(request) };
        self.tables.entry(table.to_vec()).or_insert(Arc::new(origin)).clone()
    }

    /// Ends a record that has no line break in it.
    #[inline]
    pub fn end_line(&mut self) -> Result<(), Refusal> {
        self.text.push(b'\n');
        let takes_lines =
            |part: &&mut Part| !part.is_one_record && Arc::ptr_eq(&part.origin, &self.last_table.1);
        match self.chunk.parts.last_mut().filter(takes_lines) {
            Some(part) => part.end = self.text.len(),
            None => self.chunk.parts.push(self.part()),
        }
        self.count_record()
    }

    /// Ends a record that may hold anything, and that follows an envelope.
    #[inline]
    pub fn end_message(&mut self, envelope_len: usize) -> Result<(), Refusal> {
        self.chunk.parts.push(Part { envelope_len, is_one_record: true, ..self.part() });
        self.count_record()
    }

    #[inline]
    fn part(&self) -> Part {
        Part { end: self.text.len(), origin: self.last_table.1.clone(), header: None, ..self.blank }
    }

    #[inline]
    fn count_record(&mut self) -> Result<(), Refusal> {
        self.blank.first_line += 1;
        if self.open_bytes() < limits::CHUNK_BYTES - HEADROOM_BYTES {
            return Ok(());
        }
        self.close(self.buffers.take_empty());
        if self.bytes > limits::REWRITTEN_BYTES {
            return Err(Refusal::TooManyRecords);
        }
        self.pay_for(0)
    }

    fn open_bytes(&self) -> usize {
        self.text.len() + self.chunk.parts.len() * size_of::<Part>()
    }

    /// Text that was appended and not ended is left out.
    fn close(&mut self, next: Vec<u8>) {
        let Some(end) = self.chunk.parts.last().map(|part| part.end) else { return };
        self.bytes += self.open_bytes();
        self.text.truncate(end);
        self.closed.push(Chunk {
            rules: self.chunk.rules.clone(),
            text: std::mem::replace(&mut self.text, next),
            parts: std::mem::take(&mut self.chunk.parts),
            repairs: Vec::new(),
        });
    }

    /// Also returns the memory that the chunks take.
    pub(super) fn finish(mut self) -> (Vec<Chunk>, usize) {
        self.close(Vec::new());
        (self.closed, self.bytes)
    }
}
