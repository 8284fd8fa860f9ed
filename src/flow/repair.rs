//! Makes a chunk's text valid UTF-8, and remembers what stood in each place, so that a record's own bytes can be kept.

use std::ops::Range;

use super::chunk::{Chunk, Repair, Treatment};

const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();

impl Chunk {
    /// Replaces invalid UTF-8 with U+FFFD, as the service would, and takes the NULs out of what looks like UTF-16, so
    /// that masks can read it.
    pub fn repair_text(&mut self) {
        let text_of = |part: usize| &self.text[self.start_of(part)..self.parts[part].end];
        let is_input = !matches!(self.rules.treatment, Treatment::Placing { .. });
        let loses_nuls = |part| is_input && looks_like_utf16(text_of(part));
        let is_cut_whole = |text: &str| self.parts.iter().all(|part| text.is_char_boundary(part.end));
        if simdutf8::basic::from_utf8(&self.text).is_ok_and(is_cut_whole)
            && !(0..self.parts.len()).any(loses_nuls)
        {
            return;
        }
        let (mut text, mut lengths, mut repairs) =
            (Vec::with_capacity(self.text.len()), Vec::new(), Vec::new());
        for part in 0..self.parts.len() {
            let (start, loses_nuls) = (text.len(), loses_nuls(part));
            let mut note = |text: &[u8], old: &[u8]| {
                let (at, mut bytes) = ((text.len() - start) as u32, [0; 3]);
                bytes[..old.len()].copy_from_slice(old);
                repairs.push(Repair { part: part as u32, at, bytes, len: old.len() as u8 });
            };
            let (envelope, records) = text_of(part).split_at(self.parts[part].envelope_len);
            text.extend_from_slice(String::from_utf8_lossy(envelope).as_bytes());
            let envelope_len = text.len() - start;
            for run in records.utf8_chunks() {
                for (index, piece) in run.valid().split(|found| loses_nuls && found == '\0').enumerate() {
                    if index > 0 {
                        note(&text, &[0]);
                    }
                    text.extend_from_slice(piece.as_bytes());
                }
                if !run.invalid().is_empty() {
                    note(&text, run.invalid());
                    text.extend_from_slice(REPLACEMENT);
                }
            }
            lengths.push((envelope_len, text.len()));
        }
        for (part, own) in self.parts.iter_mut().zip(lengths) {
            (part.envelope_len, part.end) = own;
        }
        self.text = text;
        self.repairs.append(&mut repairs);
        self.repairs.sort_by_key(|repair| repair.part);
    }

    /// Those of the text in `span`. A NUL before it is of the line before, if the part starts as UTF-16LE does.
    pub fn repairs_in(&self, part: usize, span: Range<usize>) -> &[Repair] {
        let all = &self.repairs[self.repairs.partition_point(|repair| (repair.part as usize) < part)..];
        let all = &all[..all.partition_point(|repair| repair.part as usize == part)];
        let (base, nul_comes_last) =
            (self.start_of(part), all.first().is_some_and(|first| first.at > 0 || !first.is_nul()));
        let first_from = |offset: usize, skips_nuls: bool| {
            let place = |repair: &Repair| (base + repair.at as usize, !repair.is_nul());
            all.partition_point(|repair| place(repair) < (offset, skips_nuls))
        };
        &all[first_from(span.start, nul_comes_last)..first_from(span.end, true)]
    }

    /// Appends the text in `span` as it came.
    pub fn write_unrepaired(&self, part: usize, span: Range<usize>, out: &mut Vec<u8>) {
        let mut copied = span.start;
        for repair in self.repairs_in(part, span.clone()) {
            let at = self.start_of(part) + repair.at as usize;
            out.extend_from_slice(&self.text[copied..at]);
            out.extend_from_slice(&repair.bytes[..repair.len.into()]);
            copied = at + if repair.is_nul() { 0 } else { REPLACEMENT.len() };
        }
        out.extend_from_slice(&self.text[copied.min(span.end)..span.end]);
    }
}

/// In UTF-16 a NUL stands beside each character of ASCII, and so beside a line break at either end.
#[inline]
fn looks_like_utf16(text: &[u8]) -> bool {
    let lone_nuls = || text.windows(2).filter(|pair| pair[0] != 0 && pair[1] == 0).count();
    matches!(text, [0, ..] | [_, 0, ..] | [.., 0] | [.., 0, _])
        && text.len() > 4
        && 4 * lone_nuls() >= text.len()
}
