//! Files that list things by their ids, of which a later one is laid over an earlier.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::block::Block;

/// Each entry, with the last file that has it. They are at the top of each file, or else under the key `list`.
pub fn merge<'a>(files: &'a [PathBuf], list: Option<&str>) -> Result<BTreeMap<String, (&'a Path, Block)>> {
    let mut merged: BTreeMap<String, (&Path, Block)> = BTreeMap::new();
    for file in files {
        let mut entries = Block::read(file)?;
        if let Some(list) = list {
            entries = entries.block(list).with_context(|| file.display().to_string())?;
        }
        for (id, entry) in entries.0 {
            let (place, keys) = merged.entry(id).or_insert_with(|| (file, Block::default()));
            *place = file;
            keys.0.extend(Block::of(entry).unwrap_or_default().0);
        }
    }
    Ok(merged)
}
