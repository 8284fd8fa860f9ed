//! What the queue holds, as input: pending events, the rows of a blob, and dead letters.

use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Framer, decode};
use crate::encode::json::ObjectWriter;
use crate::encode::parquet::Reader;
use crate::flow::{Chunk, Letters, Origin, TargetSet};
use crate::plan::Plan;
use crate::queue::{Disk, QueuedBlob};
use crate::rows::pending;
use crate::table::Rows;
use crate::ticks::ticks_of;

const BATCH_ROWS: usize = 512;

/// The same stored data always gives the same chunks.
pub type Chunks = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

pub struct Rereading {
    /// It was asked for.
    pub is_replay: bool,
    /// No chunk spans two row groups.
    pub by_row_group: bool,
}

/// Whether [`blob`] can read it.
pub fn is_readable(disk: &dyn Disk, blob: &QueuedBlob) -> bool {
    is_json(blob) || parquet_rows(disk, blob, true).is_ok()
}

fn is_json(blob: &QueuedBlob) -> bool {
    blob.info.format.ends_with("json")
}

/// A row group is never much larger than the batchers' share of memory, however large its rows are.
fn parquet_rows(disk: &dyn Disk, blob: &QueuedBlob, by_row_group: bool) -> Result<Reader> {
    let reader = Reader::new(disk.open_to_read(&blob.info.file_name())?, blob.schema.clone(), BATCH_ROWS)?;
    Ok(if by_row_group { reader } else { reader.across_row_groups() })
}

/// Whether [`source_without_config`] has anything to look for.
pub fn may_lack_config(blob: &QueuedBlob, plan: &Plan) -> bool {
    !plan.has_config_file && blob.info.destination.table.is_none() && pending::holds_raw_records(&blob.schema)
}

/// A source whose records the blob holds as they came, and whose config this run has not been given.
pub fn source_without_config(disk: &dyn Disk, blob: &QueuedBlob, plan: &Plan) -> Result<Option<String>> {
    for rows in parquet_rows(disk, blob, true)? {
        let chunks = pending::release(&rows?, plan, false)?;
        if let Some(chunk) = chunks.iter().find(|chunk| plan.lacks_config_for(&chunk.rules.name)) {
            return Ok(Some(chunk.rules.name.clone()));
        }
    }
    Ok(None)
}

/// Each row becomes an event that asks for the table that it was meant for.
pub fn blob(
    disk: &dyn Disk,
    blob: &QueuedBlob,
    plan: Arc<Plan>,
    targets: TargetSet,
    Rereading { is_replay, by_row_group }: Rereading,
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
        Box::new(parquet_rows(disk, blob, by_row_group)?.map(release).flat_map(each))
    } else if is_json(blob) {
        let mut framer = Framer::new(
            decode(disk.open_to_read(&blob.info.file_name())?)?,
            Arc::default(),
            origin,
            usize::MAX,
        );
        Box::new(std::iter::from_fn(move || framer.next_piece().transpose()).map(|piece| Ok(piece?.chunk)))
    } else {
        Box::new(
            parquet_rows(disk, blob, by_row_group)?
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
        let mut letter = letter?;
        let rules = plan.rules(letter.source.as_deref().unwrap_or_default(), &letter.syntax);
        let is_binary = letter.record.is_none() && letter.bytes.is_some();
        if is_binary {
            letter.record = letter.bytes.take().map(Into::into);
        }
        let is_incomplete = letter.cut_short || letter.record.is_none();
        let origin = Origin {
            name: letter.origin.into_owned(),
            table: letter.table.map(Into::into),
            access: letter.access,
            provenance: letter.provenance,
            ..Origin::default()
        };
        // Its source may have an `encoding` by now. A line of UTF-16 may have been cut inside a unit.
        let bytes = letter.bytes.and_then(|bytes| BASE64_STANDARD.decode(bytes).ok());
        let text = match bytes.filter(|bytes| !bytes.contains(&0)) {
            Some(bytes) => rules.decode(&bytes).into_owned(),
            None => letter.record.unwrap_or_default().into_owned().into_bytes(),
        };
        let mut chunk = Chunk::new(Arc::new(rules), Arc::new(origin), text);
        chunk.enclose(letter.syntax.envelope.as_bytes());
        let target = letter.destination.and_then(|destination| plan.target_index(&destination.target));
        let part = &mut chunk.parts[0];
        part.targets = target.map_or(TargetSet::ALL, |target| TargetSet::from_iter([target]));
        (part.first_line, part.is_oversized) = (letter.line.unwrap_or(1), is_incomplete);
        part.is_binary = is_binary;
        // Each letter has a copy of its own, which may be far longer than its record.
        let earlier = all.as_ref().and_then(|all| all.parts.last()?.header.clone());
        let header = if earlier == letter.syntax.header { earlier } else { letter.syntax.header };
        (part.header, part.is_one_record) = (header, letter.syntax.is_one_record);
        part.received = ticks_of(letter.time);
        match &mut all {
            Some(all) => all.append(chunk),
            None => all = Some(chunk),
        }
    }
    all.context("a record of the dead-letter store has no letters")
}
