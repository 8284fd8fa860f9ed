//! Encodes a row group so that a row which the encoder fails on costs only itself.

use crate::encode::json::ObjectWriter;
use crate::encode::{Block, Draft};
use crate::flow::{Letter, LetterWriter, Letters};
use crate::panics::contain;
use crate::queue::NewBlob;
use crate::table::Rows;

#[derive(Default)]
pub struct Encoded {
    pub blocks: Vec<Block>,
    /// The rows that are in none of them, and why the first is not.
    pub letters: Letters,
    pub reason: Option<String>,
}

/// Fails only if the draft cannot be closed. Its rows have all been encoded by then, so none of them is the cause.
pub fn encode(blob: &NewBlob, mut draft: Option<Draft>, mut batches: Vec<Rows>) -> anyhow::Result<Encoded> {
    let mut encoded = Encoded::default();
    if let Some(own) = &mut draft
        && own.try_add(blob.encoder.schema(), &batches)?
    {
        batches.clear();
    }
    let drafted = draft.filter(|draft| !draft.is_empty());
    encoded.blocks.extend(drafted.map(|draft| blob.encoder.finish(draft)).transpose()?);
    if batches.is_empty() {
        return Ok(encoded);
    }
    match try_encode(blob, &batches) {
        Ok(block) => encoded.blocks.push(block),
        Err(_) => salvage(blob, batches, &mut encoded),
    }
    Ok(encoded)
}

fn try_encode(blob: &NewBlob, batches: &[Rows]) -> anyhow::Result<Block> {
    Ok(contain(|| blob.encoder.encode(batches))??)
}

/// Halves each batch that fails, down to single rows.
#[cold]
fn salvage(blob: &NewBlob, mut suspects: Vec<Rows>, encoded: &mut Encoded) {
    let (mut sound, mut letters) = (Vec::new(), LetterWriter::default());
    suspects.reverse();
    while let Some(rows) = suspects.pop() {
        let half = rows.len() / 2;
        match try_encode(blob, std::slice::from_ref(&rows)) {
            Ok(block) => sound.push((rows, block)),
            Err(_) if half > 0 => suspects.extend([rows.slice(half, rows.len() - half), rows.slice(0, half)]),
            Err(error) => {
                let reason = format!("the row cannot be encoded: {error}");
                letters.write(&letter(blob, &rows, &reason));
                encoded.reason.get_or_insert(reason);
            }
        }
    }
    let (batches, blocks): (Vec<_>, Vec<_>) = sound.into_iter().unzip();
    let joined = (blocks.len() > 1).then(|| try_encode(blob, &batches).ok()).flatten();
    encoded.blocks.extend(joined.map_or(blocks, |block| vec![block]));
    encoded.letters = letters.finish();
}

/// It has the row as JSON and no source, so a replay sends it to its table past every pipeline.
fn letter<'a>(blob: &'a NewBlob, row: &Rows, reason: &'a str) -> Letter<'a> {
    let json = contain(|| {
        let mut json = Vec::new();
        ObjectWriter::new(&row.schema, row).write(0, &mut json);
        String::from_utf8_lossy(&json).into_owned()
    });
    Letter {
        time: crate::clock::now(),
        reason: reason.into(),
        destination: Some(std::borrow::Cow::Borrowed(&blob.destination)),
        origin: format!("blob {}", blob.id).into(),
        table: blob.destination.table.as_deref().map(Into::into),
        // The row of a pending event is no event.
        cut_short: blob.destination.table.is_none(),
        record: json.ok().map(Into::into),
        ..Letter::default()
    }
}
