//! The newest dead letters, from the store, so that those of an earlier run are shown too.

use std::collections::VecDeque;

use anyhow::Result;

use crate::flow::{Letter, Letters};
use crate::queue::{DeadLetters, Disk, Shelf};

const SHOWN: usize = 20;
const SHOWN_CHARS: usize = 500;

#[derive(serde::Serialize)]
pub struct Shown {
    time: jiff::Timestamp,
    source: Option<String>,
    origin: String,
    line: Option<u64>,
    reason: String,
    delivered: bool,
    record: String,
}

impl From<Letter<'_>> for Shown {
    fn from(letter: Letter) -> Self {
        let whole = letter.record.unwrap_or_default();
        let mut record: String = whole.chars().take(SHOWN_CHARS).collect();
        record.extend((record.len() < whole.len()).then_some('…'));
        Self {
            time: letter.time,
            source: letter.source.map(Into::into),
            origin: letter.origin.into(),
            line: letter.line,
            reason: letter.reason.into(),
            delivered: letter.delivered,
            record,
        }
    }
}

/// Newest first.
pub fn recent(disk: &dyn Disk) -> Result<Vec<Shown>> {
    let mut all = Vec::new();
    for shelf in [Shelf::Undelivered, Shelf::Copies] {
        all.extend(newest(disk, shelf)?);
    }
    all.sort_by_key(|letter| std::cmp::Reverse(letter.time));
    all.truncate(SHOWN);
    Ok(all)
}

fn newest(disk: &dyn Disk, shelf: Shelf) -> Result<Vec<Shown>> {
    let mut found = Vec::new();
    for (name, _) in shelf.files(disk)?.iter().rev() {
        for (_, letters) in DeadLetters::read(disk, name)?.iter().rev() {
            found.extend(last(letters)?.into_iter().rev());
            if found.len() >= SHOWN {
                return Ok(found);
            }
        }
    }
    Ok(found)
}

/// The last few, in order.
pub fn last(letters: &Letters) -> Result<VecDeque<Shown>> {
    let mut last = VecDeque::new();
    if letters.count > 0 {
        for letter in Letters::read(&letters.compressed)? {
            last.drain(..(last.len() + 1).saturating_sub(SHOWN));
            last.push_back(letter?.into());
        }
    }
    Ok(last)
}
