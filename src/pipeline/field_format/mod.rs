//! A target's `field_format`: gives fields the names of the ASIM or CommonSecurityLog columns.
//!
//! Which columns a field may fill depends only on its name, so each worker decides that once and keeps it by slot.

mod column_names;

use std::ops::Range;

use anyhow::{Context, Result};
use column_names::{ColumnNames, Offer, Rank};

use super::compiler::Compiler;
use super::editor::Editor;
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

/// One worker's state for one target.
#[derive(Default)]
struct Matching {
    /// `None` for a name that the format has no use for.
    uses: BySlot<Option<Box<NameUse>>>,
    /// By column.
    claims: Vec<Option<Claim>>,
    claimed: Vec<usize>,
    /// The position of each object that was looked into, and those of its members.
    objects: Vec<(usize, Range<usize>)>,
}

struct NameUse {
    offers: Vec<Offer>,
    looks_inside: bool,
}

#[derive(Clone, Copy)]
struct Claim {
    /// Whether the value is blank, and then its rank. The least wins.
    order: (bool, Rank),
    position: usize,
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
    fn use_of(&self, path: &str) -> Option<Box<NameUse>> {
        let (offers, looks_inside) = (self.format.offers(path), self.format.reaches_inside(path));
        (looks_inside || !offers.is_empty()).then(|| Box::new(NameUse { offers, looks_inside }))
    }

    /// Finds the best field for each column, at any depth. The members of the objects that it looks into are appended
    /// to `fields`.
    fn claim(&self, matching: &mut Matching, editor: &mut Editor, fields: &mut Vec<Field>, is_cef: bool) {
        let Matching { uses, claims, claimed, objects } = matching;
        claims.resize(self.names.len(), None);
        for position in 0.. {
            let Some(&field @ Field { slot, value }) = fields.get(position) else { break };
            let Some(name_use) = uses.get_or_insert_with(slot, || self.use_of(&editor.names().path(slot)))
            else {
                continue;
            };
            let is_object = editor.text().is_object(value);
            if is_object && name_use.looks_inside {
                let first = fields.len();
                fields.extend_from_slice(editor.members(field));
                objects.push((position, first..fields.len()));
                continue;
            }
            let text = editor.text().bytes(value);
            let is_blank = value.kind == Kind::Null || value.is_text() && matches!(text, b"" | b"-");
            for offer in name_use.offers.iter().filter(|offer| is_cef || !offer.is_for_cef) {
                let is_own = offer.rank == Rank::OwnName;
                if is_own && is_blank {
                    // Were it to lose, it would stand beside the winner under the same name.
                    fields[position].slot = TAKEN;
                }
                let (order, best) = ((is_blank, offer.rank), &mut claims[offer.column]);
                if best.is_none_or(|best| order <= best.order)
                    && (is_own || is_blank || !is_object && self.format.fits(offer.column, text))
                    && best.replace(Claim { order, position }).is_none()
                {
                    claimed.push(offer.column);
                }
            }
        }
    }

    /// Leaves the event with those of its first `top_level` fields that won no column, and then the columns.
    fn rename(&self, matching: &mut Matching, editor: &mut Editor, event: &mut Event, top_level: usize) {
        let (Matching { claims, claimed, objects, .. }, fields) = (matching, &mut event.fields);
        let (members_end, columns) = (fields.len(), claimed.len());
        for column in claimed.drain(..) {
            let winner = &mut fields[claims[column].take().expect("it was claimed").position];
            let renamed = Field { slot: editor.slot(self.names[column]), value: winner.value };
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
        fields.retain(|field| field.slot != TAKEN);
        if let Some(extensions) = self.extensions {
            fold(extensions, event.fields.len() - columns, editor, event);
        }
    }
}

impl Function for Normalizer {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        let is_cef = matches!(event.datatype, Datatype::Cef | Datatype::Leef)
            || editor.get_top_level(event, self.vendor).is_some();
        if self.is_for_cef && !is_cef {
            return;
        }
        // The event's time is found by field names, such as `rt`, which are about to change.
        let time = event_time(event, editor.names(), editor.text(), &mut editor.datetimes.borrow_mut());
        event.stamp = time.map(Value::instant).or(event.stamp);
        editor.with_state(self.place, |editor, matching| {
            let top_level = event.fields.len();
            self.claim(matching, editor, &mut event.fields, is_cef);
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
