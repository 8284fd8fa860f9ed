//! What the queue holds, as input: pending events, the rows of a blob, and dead letters.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::runtime::Handle;

use super::{Framer, decode};
use crate::encode::json::ObjectWriter;
use crate::encode::parquet::Reader;
use crate::flow::{Chunk, FileKey, FileRange, Input, Letters, Mailbox, Origin, Progress, Stretch, TargetSet};
use crate::plan::Plan;
use crate::queue::QueuedBlob;
use crate::rows::pending;
use crate::table::Rows;
use crate::ticks::ticks_of;

const BATCH_ROWS: usize = 512;

/// The same stored data always gives the same chunks.
pub type Chunks = Box<dyn Iterator<Item = Result<Chunk>>>;

/// Reads like a file whose offsets count chunks, so a crash half-way repeats nothing.
pub fn feed(
    chunks: Chunks,
    key: FileKey,
    progress: &Progress,
    parser: &Mailbox<Input>,
    runtime: &Handle,
) -> Result<()> {
    let file = Arc::new(key);
    for (start, chunk) in (0..).zip(chunks).filter(|(start, _)| !progress.at(*start).0) {
        let progress =
            Progress { stretches: vec![Stretch { start, end: start + 1, crc: 0 }], ..Progress::default() };
        let (chunk, ranges) = (chunk?, vec![FileRange { file: file.clone(), progress }]);
        let bytes = chunk.text.len();
        runtime.block_on(parser.send(Input::Chunk { chunk, ack: None, ranges }, bytes));
    }
    Ok(())
}

/// Whether [`blob`] can read it.
pub fn is_readable(path: &Path, blob: &QueuedBlob) -> bool {
    is_json(blob) || parquet_rows(path, blob).is_ok()
}

fn is_json(blob: &QueuedBlob) -> bool {
    blob.info.format.ends_with("json")
}

fn parquet_rows(path: &Path, blob: &QueuedBlob) -> Result<Reader> {
    Ok(Reader::new(File::open(path)?, blob.schema.clone(), BATCH_ROWS)?)
}

/// Whether [`source_without_config`] has anything to look for.
pub fn may_lack_config(blob: &QueuedBlob, plan: &Plan) -> bool {
    !plan.has_config_file && blob.info.destination.table.is_none() && pending::holds_raw_records(&blob.schema)
}

/// A source whose records the blob holds as they came, and whose config this run has not been given.
pub fn source_without_config(path: &Path, blob: &QueuedBlob, plan: &Plan) -> Result<Option<String>> {
    for rows in parquet_rows(path, blob)? {
        let chunks = pending::release(&rows?, plan, false)?;
        if let Some(chunk) = chunks.iter().find(|chunk| plan.lacks_config_for(&chunk.rules.name)) {
            return Ok(Some(chunk.rules.name.clone()));
        }
    }
    Ok(None)
}

/// Each row becomes an event that asks for the table that it was meant for.
pub fn blob(
    path: &Path,
    blob: &QueuedBlob,
    plan: Arc<Plan>,
    targets: TargetSet,
    is_replay: bool,
) -> Result<Chunks> {
    let table = blob.info.destination.table.clone();
    let origin = Arc::new(Origin {
        name: blob.info.file_name(),
        table,
        created_at: blob.info.created_at,
        ..Origin::default()
    });
    let chunks: Chunks = if origin.table.is_none() {
        let release = move |rows: parquet::errors::Result<Rows>| pending::release(&rows?, &plan, is_replay);
        let each = |chunks: Result<Vec<Chunk>>| {
            chunks.map_or_else(|error| vec![Err(error)], |chunks| chunks.into_iter().map(Ok).collect())
        };
        Box::new(parquet_rows(path, blob)?.map(release).flat_map(each))
    } else if is_json(blob) {
        let mut framer = Framer::new(decode(File::open(path)?)?, Arc::default(), origin, usize::MAX);
        Box::new(std::iter::from_fn(move || framer.next_piece().transpose()).map(|piece| Ok(piece?.chunk)))
    } else {
        Box::new(
            parquet_rows(path, blob)?
                .map(move |rows| Ok(Chunk::new(Arc::default(), origin.clone(), json_lines(&rows?)))),
        )
    };
    Ok(Box::new(chunks.map(move |chunk| {
        let mut chunk = chunk?;
        chunk.parts.iter_mut().for_each(|part| part.targets = targets);
        Ok(chunk)
    })))
}

fn json_lines(rows: &Rows) -> Vec<u8> {
    let (writer, mut text) = (ObjectWriter::new(&rows.schema, rows), Vec::new());
    for row in 0..rows.len() {
        writer.write(row, &mut text);
        text.push(b'\n');
    }
    text
}

/// The letters of one frame, each to go through the present config for the target that lacks it.
pub fn letters(letters: &Letters, plan: &Plan) -> Result<Chunk> {
    let mut all: Option<Chunk> = None;
    for letter in Letters::read(&letters.compressed)? {
        let letter = letter?;
        let rules = plan.rules(letter.source.as_deref().unwrap_or_default(), &letter.syntax);
        let is_incomplete = letter.cut_short || letter.record.is_none();
        let origin = Origin {
            name: letter.origin.into_owned(),
            table: letter.table.map(Into::into),
            access: letter.access,
            provenance: letter.provenance,
            ..Origin::default()
        };
        let mut chunk = Chunk::new(
            Arc::new(rules),
            Arc::new(origin),
            letter.record.unwrap_or_default().into_owned().into_bytes(),
        );
        chunk.enclose(letter.syntax.envelope.as_bytes());
        let target = letter.destination.and_then(|destination| plan.target_index(&destination.target));
        let part = &mut chunk.parts[0];
        part.targets = target.map_or(TargetSet::ALL, |target| TargetSet::from_iter([target]));
        (part.first_line, part.is_oversized) = (letter.line.unwrap_or(1), is_incomplete);
        (part.header, part.is_one_record) = (letter.syntax.header, letter.syntax.is_one_record);
        part.received = ticks_of(letter.time);
        match &mut all {
            Some(all) => all.append(chunk),
            None => all = Some(chunk),
        }
    }
    all.context("a record of the dead-letter store has no letters")
}
