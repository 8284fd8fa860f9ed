//! A record that was not UTF-8 is delivered as it was repaired, and a dead letter keeps the bytes that it came as.

use super::row_sources::RowSource;
use crate::flow::{Chunk, Repair};
use crate::metrics::Notice;
use crate::pipeline::Program;

pub(super) fn repairs(chunk: &Chunk, source: RowSource) -> &[Repair] {
    chunk.repairs_in(source.part as usize, source.raw.start as usize..source.raw.end as usize)
}

pub(super) fn notice(repairs: &[Repair]) -> Notice {
    if repairs.iter().any(Repair::is_nul) { Notice::UnmarkedUtf16 } else { Notice::InvalidUtf8 }
}

/// The bytes of a record whose text pipelines have left as `edited`. From their first change to their last it stays as
/// they left it. `None` if the repair may have hidden a secret from a mask.
pub(super) fn bytes(chunk: &Chunk, source: RowSource, edited: &[u8], program: &Program) -> Option<Vec<u8>> {
    let (part, start, end) = (source.part as usize, source.raw.start as usize, source.raw.end as usize);
    let (raw, edited) = (str::from_utf8(&chunk.text[start..end]).ok()?, str::from_utf8(edited).ok()?);
    let same = |(old, new): (char, char)| (old == new).then_some(old.len_utf8());
    let head: usize = raw.chars().zip(edited.chars()).map_while(same).sum();
    let tail: usize = raw[head..].chars().rev().zip(edited[head..].chars().rev()).map_while(same).sum();
    // An edit has no NULs between its characters, and would not read as the rest does.
    if raw != edited && repairs(chunk, source).iter().any(Repair::is_nul) {
        return None;
    }
    let mut bytes = Vec::with_capacity(edited.len());
    chunk.write_unrepaired(part, start..start + head, &mut bytes);
    bytes.extend_from_slice(&edited.as_bytes()[head..edited.len() - tail]);
    if tail > 0 {
        chunk.write_unrepaired(part, end - tail..end, &mut bytes);
    }
    // The encoding is not known, so the masks are shown the bytes in each of the usual ones.
    let shows_a_secret = || {
        use encoding_rs::*;
        [WINDOWS_1252, WINDOWS_1250, WINDOWS_1251, SHIFT_JIS, GBK, BIG5, EUC_KR, UTF_16LE, UTF_16BE]
            .iter()
            .any(|encoding| program.would_mask(&encoding.decode_without_bom_handling(&bytes).0))
    };
    (!program.has_masks() || !shows_a_secret()).then_some(bytes)
}
