//! Masks the fields of an event whose `_raw` is no longer its record, as after `unroll`. A rule such as `password=\S+`
//! does not match the field `password`, so it must still see each field as the record had it.

use std::ops::Range;

use super::leaves::Leaf;
use super::pass::{Pass, Role};
use super::record::Format;
use crate::event::{Datatype, Event, Kind, Value};
use crate::pipeline::editor::Editor;

/// A longer record is not searched whole for each item that `unroll` has made of it, but only around the item's fields.
const UNROLLED_RECORD_BYTES: usize = 4096;
/// How far around.
const CONTEXT_BYTES: usize = 512;

pub fn mask_by_original(pass: &mut Pass, editor: &mut Editor, format: Format) {
    let Event { raw: record, datatype, edits, .. } = *pass.event;
    let is_from_record = |leaf: &Leaf| !leaf.is_done && (edits.is_unrolled || leaf.span_in(record).is_some());
    if pass.space.leaves.iter().any(is_from_record) {
        // JSON's pairs can be spelt again, but loose text must be read as it came.
        if datatype != Datatype::Json && !(edits.is_unrolled && record.len() > UNROLLED_RECORD_BYTES) {
            _ = pass.mask_text(editor, record, Role::Source(record), format);
            return;
        }
        pass.space.leaves.iter_mut().for_each(|leaf| leaf.is_selected |= pass.covers_record);
        if !matches!(datatype, Datatype::Json | Datatype::Csv) {
            mask_around_leaves(pass, editor, record, format);
        }
    }
    if matches!(datatype, Datatype::Kv | Datatype::Cef | Datatype::Leef) {
        mask_decoded_pairs(pass, editor, if datatype == Datatype::Kv { b"\"" } else { b"" }, format);
    }
}

/// Masks the leaves that were cut from `record`, with as much of it as a rule is likely to span.
fn mask_around_leaves(pass: &mut Pass, editor: &mut Editor, record: Value, format: Format) {
    let leaves = pass.space.leaves.iter().filter(|leaf| !leaf.is_done);
    let text = editor.str(record);
    let around = |span: Range<usize>| {
        text.floor_char_boundary(span.start.saturating_sub(CONTEXT_BYTES))
            ..text.ceil_char_boundary(span.end + CONTEXT_BYTES)
    };
    let mut stretches: Vec<_> = leaves.filter_map(|leaf| leaf.span_in(record)).map(around).collect();
    stretches.sort_unstable_by_key(|stretch| stretch.start);
    stretches.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    for stretch in stretches {
        editor.spend(stretch.len() + pass.space.leaves.len());
        if !editor.is_overspent() {
            let part = record.part(record.kind, stretch.start, stretch.end);
            pass.mask_text(editor, part, Role::Source(part), format);
        }
    }
}

/// A value that had escapes has no place in the record, so it is written after its name again.
fn mask_decoded_pairs(pass: &mut Pass, editor: &mut Editor, quote: &[u8], format: Format) {
    let had_escapes = |editor: &Editor, leaf: &Leaf| {
        let value = leaf.field.value;
        !leaf.is_done
            && value.kind == Kind::Decoded
            && editor.text().bytes(value).iter().any(|byte| b"\"'\\=|\r\n".contains(byte))
    };
    let mut pairs: Option<Value> = None;
    for leaf in &mut pass.space.leaves {
        if had_escapes(editor, leaf) {
            let (field, end) = (leaf.field, quote.len() + 1);
            let pair = editor.build(Kind::Decoded, |text, out| {
                let name = text.edited.map_or("", |(_, names)| names.name(field.slot));
                for piece in [name.as_bytes(), b"=", quote, text.bytes(field.value), quote, b"\n"] {
                    out.extend_from_slice(piece);
                }
            });
            leaf.field.value =
                pair.part(Kind::Decoded, pair.len() - end - field.value.len(), pair.len() - end);
            pairs = Some(Value { start: pairs.unwrap_or(pair).start, ..pair });
        }
    }
    if let Some(pairs) = pairs {
        pass.mask_text(editor, pairs, Role::Source(pairs), format);
    }
}
