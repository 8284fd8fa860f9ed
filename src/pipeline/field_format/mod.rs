//! A target's `field_format`: gives fields the names of the ASIM or CommonSecurityLog columns.
//!
//! Which columns a field may fill depends only on its name, so each worker decides that once and keeps it by slot.

mod column_names;

use std::ops::Range;

use anyhow::{Context, Result};
use column_names::{ColumnNames, Offer, Rank};

use super::compiler::Compiler;
use super::editor::{Editor, keep_fields};
use super::field_name::Name;
use super::functions::Function;
use super::serialize::write_quoted;
use crate::config::{FieldFormat, Properties};
use crate::event::{BySlot, Datatype, Event, Field, Kind, Slot, Value, WellKnown};
use crate::parse::event_time;

/// Stands in for the slot of a field that has gone to a column.
const TAKEN: Slot = Slot::ROOT;

pub(super) struct Normalizer {
    format: ColumnNames,
    /// By the format's column.
    names: Vec<Name>,
    /// The column that takes the fields that no other does.
    extensions: Option<Name>,
    /// A format that nobody asked for leaves other events alone, since they may be bound for other tables.
    is_for_cef: bool,
    /// Marks CEF and LEEF that a pipeline has parsed, or that came as JSON.
    vendor: Name,
    /// Where each worker keeps its [`Matching`].
    place: usize,
}

/// One worker's state for one target. Its tables are small, so that they stay in the processor's cache.
#[derive(Default)]
struct Matching {
    uses: BySlot<NameUse>,
    /// Those of every name that has been met.
    offers: Vec<Offer>,
    /// By column.
    columns: Vec<ColumnState>,
    claimed: Vec<u16>,
    /// The position of each object that was looked into, and those of its members.
    objects: Vec<(usize, Range<usize>)>,
}

#[derive(Clone, Copy)]
struct NameUse {
    /// In [`Matching::offers`].
    first_offer: u32,
    offers: u16,
    looks_inside: bool,
}

struct ColumnState {
    slot: Slot,
    claim: Option<Claim>,
}

#[derive(Clone, Copy)]
struct Claim {
    /// Whether the value is blank, and then its rank. The least wins.
    order: (bool, Rank),
    position: u32,
}

impl Normalizer {
    pub fn new(compiler: &mut Compiler, properties: &Properties) -> Result<Option<Self>> {
        let Some(chosen) = properties.field_format() else { return Ok(None) };
        let format = ColumnNames::new(chosen, &properties.field_map).context("`field_map`")?;
        Ok(Some(Self {
            names: format.columns.iter().map(|column| compiler.name(&column.name)).collect(),
            format,
            extensions: (chosen == FieldFormat::Csl).then(|| compiler.name("AdditionalExtensions")),
            is_for_cef: properties.field_format.is_none(),
            vendor: compiler.name("deviceVendor"),
            place: compiler.place(),
        }))
    }

    #[cold]
    fn learn(&self, path: &str, offers: &mut Vec<Offer>) -> NameUse {
        let first = offers.len();
        offers.extend(self.format.offers(path));
        NameUse {
            first_offer: first as u32,
            offers: (offers.len() - first) as u16,
            looks_inside: self.format.reaches_inside(path),
        }
    }

    fn is_cef(&self, editor: &Editor, event: &Event) -> bool {
        matches!(event.datatype, Datatype::Cef | Datatype::Leef)
            || editor.get_top_level(event, self.vendor).is_some()
    }

    /// Finds the best field for each column, at any depth. The members of the objects that it looks into are appended
    /// to the event's fields.
    #[inline(never)]
    fn claim(&self, matching: &mut Matching, editor: &mut Editor, event: &mut Event) {
        let Matching { uses, offers, columns, claimed, objects } = matching;
        if columns.is_empty() {
            columns
                .extend(self.names.iter().map(|name| ColumnState { slot: editor.slot(*name), claim: None }));
        }
        let mut is_cef = None;
        for position in 0.. {
            let Some(&field @ Field { slot, value }) = event.fields.get(position) else { break };
            let name_use = *uses.get_or_insert_with(slot, || self.learn(&editor.names().path(slot), offers));
            let is_object = value.is_nested() && editor.text().is_object(value);
            if is_object && name_use.looks_inside {
                let first = event.fields.len();
                event.fields.extend_from_slice(editor.members(field));
                objects.push((position, first..event.fields.len()));
                continue;
            }
            if name_use.offers == 0 {
                continue;
            }
            let text = || editor.text().bytes(value);
            let is_blank = value.kind == Kind::Null
                || value.len() <= 1 && value.is_text() && matches!(text(), b"" | b"-");
            for offer in &offers[name_use.first_offer as usize..][..name_use.offers.into()] {
                if offer.is_for_cef && !*is_cef.get_or_insert_with(|| self.is_cef(editor, event)) {
                    continue;
                }
                let is_own = offer.rank == Rank::OWN_NAME;
                if is_own && is_blank {
                    // Were it to lose, it would stand beside the winner under the same name.
                    event.fields[position].slot = TAKEN;
                }
                let (order, best) = ((is_blank, offer.rank), &mut columns[usize::from(offer.column)].claim);
                if best.is_none_or(|best| order <= best.order)
                    && (is_own || is_blank || !is_object && offer.fits(text))
                    && best.replace(Claim { order, position: position as u32 }).is_none()
                {
                    claimed.push(offer.column);
                }
            }
        }
    }

    /// Leaves the event with those of its first `top_level` fields that won no column, and then the columns.
    #[inline(never)]
    fn rename(&self, matching: &mut Matching, editor: &mut Editor, event: &mut Event, top_level: usize) {
        let (Matching { columns, claimed, objects, .. }, fields) = (matching, &mut event.fields);
        let (members_end, filled) = (fields.len(), claimed.len());
        for column in claimed.drain(..) {
            let ColumnState { slot, claim } = &mut columns[usize::from(column)];
            let winner = &mut fields[claim.take().expect("it was claimed").position as usize];
            let renamed = Field { slot: *slot, value: winner.value };
            winner.slot = TAKEN;
            fields.push(renamed);
        }
        // The innermost come first. An object that has given all its members away goes too.
        for (object, members) in objects.drain(..).rev().filter(|(_, members)| !members.is_empty()) {
            let mut is_emptied = false;
            fields[object].value = editor.edit_members(fields[object], |_, left| {
                left.clear();
                left.extend(fields[members].iter().filter(|member| member.slot != TAKEN));
                is_emptied = left.is_empty();
            });
            if is_emptied {
                fields[object].slot = TAKEN;
            }
        }
        fields.drain(top_level..members_end);
        keep_fields(fields, |field| field.slot != TAKEN);
        if let Some(extensions) = self.extensions {
            fold(extensions, event.fields.len() - filled, editor, event);
        }
    }
}

impl Function for Normalizer {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        if self.is_for_cef && !self.is_cef(editor, event) {
            return;
        }
        // The event's time is found by field names, such as `rt`, which are about to change.
        let time = event_time(event, editor.names(), editor.text(), &mut editor.datetimes.borrow_mut());
        event.stamp = time.map(Value::instant).or(event.stamp);
        editor.with_state(self.place, |editor, matching| {
            let top_level = event.fields.len();
            self.claim(matching, editor, event);
            self.rename(matching, editor, event, top_level);
        });
    }
}

/// Moves the event's first `count` fields to the end of `column` as `k=v;`, but for those that the engine reads.
fn fold(column: Name, count: usize, editor: &mut Editor, event: &mut Event) {
    let table = editor.names().well_known(WellKnown::TABLE).unwrap_or(Slot::ROOT);
    let staying = [table, editor.slot(Name::RAW), editor.slot(Name::TIME)];
    editor.with_list(|editor, pairs| {
        pairs.extend(event.fields.extract_if(..count, |field| !staying.contains(&field.slot)));
        if pairs.is_empty() {
            return;
        }
        pairs.iter_mut().for_each(|pair| pair.value = editor.written(pair.value));
        let before = editor.get_written(event, column).unwrap_or(Value::NULL);
        let folded = editor.with_buffer(|editor, out| {
            let text =
                |value: Value| if value.kind == Kind::Null { &[][..] } else { editor.text().bytes(value) };
            out.extend_from_slice(text(before));
            out.extend(out.last().is_some_and(|last| *last != b';').then_some(b';'));
            for pair in pairs.iter() {
                write_term(editor.names().name(pair.slot).as_bytes(), out);
                out.push(b'=');
                write_term(text(pair.value), out);
                out.push(b';');
            }
            editor.add(Kind::Decoded, out)
        });
        editor.set(event, column, Some(folded));
    });
}

/// Quotes only what would read as further pairs, so that a path keeps its single backslashes.
fn write_term(text: &[u8], out: &mut Vec<u8>) {
    if text.contains(&b';') {
        write_quoted(text, b";", Some(b'"'), Some(b'\\'), out);
    } else {
        out.extend_from_slice(text);
    }
}
