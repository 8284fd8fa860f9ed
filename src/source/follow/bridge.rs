//! A runtime can be told to start a new file between two parts of a line. The end of the old file and the start of
//! the new one are then sent as one piece, which moves both positions in one write.

use std::collections::{HashMap, HashSet};
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use super::followed_file::{FollowedFile, Unread};
use super::submitter::Submitter;
use super::text::{Text, or_dry};
use crate::flow::{Bookmark, Origin};
use crate::limits;
use crate::source::Framer;

/// Returns the new files that must wait, because the file before them is not finished.
pub fn bridge_rotations(files: &mut [FollowedFile], submitter: &Submitter) -> HashSet<usize> {
    let is_new =
        |file: &FollowedFile| file.bookmark.offset == 0 && file.is_in_place() && file.is_due(submitter);
    let new: HashMap<&Path, usize> = files
        .iter()
        .enumerate()
        .filter(|(_, file)| is_new(file))
        .map(|(index, file)| (&*file.real_path, index))
        .collect();
    let mut pairs = HashMap::new();
    for (index, old) in files.iter().enumerate().filter(|(_, old)| !new.is_empty() && old.may_be_wrapped()) {
        // A rotation that was there at the first start has never had the live file's name.
        let live_path =
            if old.is_in_place() { old.real_path.with_extension("") } else { old.real_path.clone() };
        if let Some(new) = new.get(&*live_path).filter(|new| **new != index) {
            let latest = pairs.entry(*new).or_insert(index);
            *latest = if old.stamp.modified > files[*latest].stamp.modified { index } else { *latest };
        }
    }
    pairs.retain(|new, old| {
        let Ok([old, new]) = files.get_disjoint_mut([*old, *new]) else { return false };
        old.look_again();
        match old.unread {
            Unread::Unknown => true,
            // Each file's own reading reports an error.
            Unread::Rest(_) => submitter.may_read() && join(old, new, submitter).unwrap_or(false),
            Unread::Nothing => false,
        }
    });
    pairs.into_keys().collect()
}

/// Returns whether the new file is to wait.
fn join(old: &mut FollowedFile, new: &mut FollowedFile, submitter: &Submitter) -> io::Result<bool> {
    submitter.skip_sent(new);
    let is_level = |file: &FollowedFile| file.position.next_change(file.bookmark.offset) == u64::MAX;
    let (Some(old_file), Some(new_file)) = (old.open()?, new.open()?) else { return Ok(false) };
    let (Some((old_text, edges)), Some((new_text, _))) =
        (Text::after(&old_file, &old.bookmark)?, Text::at(&new_file, 0)?)
    else {
        return Ok(false);
    };
    let mut rest = Vec::new();
    or_dry(old_text.take(limits::RECORD_BYTES as u64).read_to_end(&mut rest))?;
    let is_untouched = is_level(new) && new.position.checkpoints.is_empty();
    if !(rest.ends_with(b"\n") && is_level(old) && is_untouched && old.bookmark.outline.runtime.is_some()) {
        return Ok(false);
    }
    let old_end = old.bookmark.offset + rest.len() as u64;
    let old_lines = old.bookmark.lines_before + memchr::memchr_iter(b'\n', &rest).count() as u64;
    let origin = Arc::new(Origin::of_file(old.name()).modified_at(Some(new.stamp.modified)));
    let mut framer =
        Framer::new(Cursor::new(rest).chain(new_text), submitter.rules.clone(), origin, usize::MAX)
            .resuming(&old.bookmark, edges)
            .decoding(submitter.rules.encoding);
    let checkpoint = old.position.checkpoints.get(&old.bookmark.offset);
    let Some(mut piece) = or_dry(framer.next_piece_between(checkpoint, u64::MAX))? else { return Ok(true) };
    if submitter.intake.table_pressure(&mut piece.chunk).is_some() {
        return Ok(true);
    }
    let end = framer.bookmark();
    drop(framer);
    if end.offset <= old_end {
        submitter.send(old, piece, end, None);
        return Ok(true);
    }
    let bookmark = |file, offset, lines_before| {
        let (_, edges) = Text::at(file, offset)?.ok_or(io::ErrorKind::UnexpectedEof)?;
        io::Result::Ok(Bookmark {
            offset,
            lines_before,
            edges: edges.checksums(),
            utf16_units: edges.utf16_units,
            ..end.clone()
        })
    };
    let old_end_mark = bookmark(&old_file, old_end, old_lines)?;
    new.bookmark = bookmark(&new_file, end.offset - old_end, end.lines_before.saturating_sub(old_lines))?;
    submitter.send(old, piece, old_end_mark, Some(new));
    old.unread = Unread::Unknown;
    Ok(false)
}
