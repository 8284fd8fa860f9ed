//! Decides which field of an event wins which column.
//!
//! That depends only on the event's outline: its names, in order, and a few traits of their values. A stream has few
//! outlines, so each is decided once, and its events only have their fields moved.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::column_names::{Additions, Candidate, ColumnNames, Rank, traits};
use crate::event::{BySlot, Event, Field, Kind, Slot, Value};
use crate::pipeline::editor::Editor;
use crate::pipeline::field_name::Name;
use crate::table::read_long;

/// Once the known outlines have this many fields in all, they are forgotten.
const REMEMBERED_FIELDS: usize = 1 << 16;
/// Stands in for the slot of a member that has left its object.
const GONE: Slot = Slot::ROOT;

/// A format as it applies to one kind of event.
#[derive(Clone, Copy)]
pub(super) struct Mapping<'a> {
    pub columns: &'a ColumnNames,
    /// By column.
    pub names: &'a [Name],
    pub additions: Additions<'a>,
    /// A blank value fills no column, where `-` would be taken for a host or an address.
    pub drops_blanks: bool,
    pub is_cef: bool,
}

/// One worker's state for one kind of event.
#[derive(Default)]
pub(super) struct Renamer {
    candidates: BySlot<Vec<Candidate>>,
    /// The traits that matter under each name.
    interests: BySlot<Interest>,
    /// Of the event in hand: each field's slot and traits, and then what else the decision reads.
    outline: Vec<u32>,
    /// The position of each object that was looked into, and those of its members.
    objects: Vec<(usize, Range<usize>)>,
    decisions: HashTable<Decision>,
    hasher: RandomState,
    outlines: Vec<u32>,
    moves: Vec<Move>,
}

#[derive(Clone, Copy)]
struct Interest {
    traits: u8,
    looks_inside: bool,
}

/// Its ranges are in [`Renamer::outlines`] and [`Renamer::moves`].
struct Decision {
    outline: Range<usize>,
    /// The event's new fields: those that won no column, and then the columns.
    fields: Range<usize>,
    unmapped: usize,
    gone_members: Range<usize>,
}

struct Move {
    position: u32,
    slot: Slot,
}

impl Renamer {
    /// Leaves the event with the fields that won no column, whose number it returns, and then the columns.
    pub fn rename(&mut self, format: &Mapping, editor: &mut Editor, event: &mut Event) -> usize {
        let top_level = event.fields.len();
        self.trace_outline(format, editor, event);
        let hash = self.hasher.hash_one(&self.outline[..]);
        let is_known = |decision: &Decision| self.outlines[decision.outline.clone()] == self.outline;
        let decision = match self.decisions.find(hash, is_known) {
            Some(known) => known,
            None => {
                let decision = self.decide(format, editor, event, top_level);
                let rehash =
                    |decision: &Decision| self.hasher.hash_one(&self.outlines[decision.outline.clone()]);
                self.decisions.insert_unique(hash, decision, rehash).into_mut()
            }
        };

        let fields = &mut event.fields;
        self.moves[decision.gone_members.clone()]
            .iter()
            .for_each(|gone| fields[gone.position as usize].slot = GONE);
        // The innermost come first.
        for (object, members) in self.objects.drain(..).rev() {
            if fields[object].slot != GONE {
                fields[object].value = editor.edit_members(fields[object], |_, left| {
                    left.clear();
                    left.extend(fields[members].iter().filter(|member| member.slot != GONE));
                });
            }
        }
        editor.with_list(|_, renamed| {
            let moved = |Move { position, slot }: &Move| Field {
                slot: *slot,
                value: fields[*position as usize].value,
            };
            renamed.extend(self.moves[decision.fields.clone()].iter().map(moved));
            std::mem::swap(fields, renamed);
        });
        decision.unmapped
    }

    /// The members of the objects that the format looks into are appended to the event's fields.
    fn trace_outline(&mut self, format: &Mapping, editor: &mut Editor, event: &mut Event) {
        self.outline.clear();
        while self.outline.len() < event.fields.len() {
            let first = self.outline.len();
            let (mut outline, mut has_objects) = (std::mem::take(&mut self.outline), false);
            outline.extend(event.fields[first..].iter().map(|field| {
                let is_ordinary =
                    || (Kind::Bool..=Kind::Decoded).contains(&field.value.kind) && field.value.len() > 1;
                let traits = match self.interests.get(field.slot) {
                    Some(Interest { traits: 0, .. }) => 0,
                    Some(interest) if interest.traits < traits::INT && is_ordinary() => 0,
                    _ => {
                        let traits = self.traits_of(format, editor, *field);
                        has_objects |= traits & traits::OBJECT != 0;
                        traits
                    }
                };
                (field.slot.index() as u32) << traits::BITS | u32::from(traits)
            }));
            self.outline = outline;
            for position in (first..event.fields.len()).take_while(|_| has_objects) {
                let field = event.fields[position];
                if self.opens(field.slot, self.outline[position] as u8) {
                    let first_member = event.fields.len();
                    event.fields.extend_from_slice(editor.members(field));
                    self.objects.push((position, first_member..event.fields.len()));
                }
            }
        }
        self.outline.extend(self.objects.iter().map(|(_, members)| members.len() as u32));
        self.outline.extend([event.fields.len() as u32, u32::from(format.is_cef)]);
    }

    fn opens(&self, slot: Slot, traits: u8) -> bool {
        traits & traits::OBJECT != 0 && self.interests.get(slot).is_some_and(|interest| interest.looks_inside)
    }

    #[inline(never)]
    fn traits_of(&mut self, format: &Mapping, editor: &Editor, Field { slot, value }: Field) -> u8 {
        let interest = self.interests.get(slot).copied().unwrap_or_else(|| self.learn(format, editor, slot));
        interest.traits & traits_of(value, interest.traits, editor)
    }

    #[cold]
    fn learn(&mut self, format: &Mapping, editor: &Editor, slot: Slot) -> Interest {
        let path = editor.names().path(slot);
        let candidates =
            self.candidates.get_or_insert_with(slot, || format.columns.candidates(&path, format.additions));
        let looks_inside = format.columns.reaches_inside(&path, format.additions);
        let own = if looks_inside { traits::OBJECT } else { 0 };
        let traits = candidates
            .iter()
            .fold(own, |all, candidate| all | candidate.needs | traits::BLANK | traits::OBJECT);
        *self.interests.get_or_insert_with(slot, || Interest { traits, looks_inside })
    }

    /// It reads nothing of the event that is not in the outline.
    #[cold]
    fn decide(&mut self, format: &Mapping, editor: &Editor, event: &Event, top_level: usize) -> Decision {
        if self.outlines.len() > REMEMBERED_FIELDS {
            self.decisions.clear();
            self.outlines.clear();
            self.moves.clear();
        }
        let (mut winners, mut is_gone) = self.find_winners(format, event);
        winners.iter().for_each(|(_, position)| is_gone[*position] = true);
        winners.retain(|(_, position)| {
            !format.drops_blanks || self.outline[*position] as u8 & traits::BLANK == 0
        });
        // An object that has given all its members away goes too.
        for (object, members) in self.objects.iter().rev().filter(|(_, members)| !members.is_empty()) {
            is_gone[*object] = is_gone[members.clone()].iter().all(|is_gone| *is_gone);
        }

        let (first, step) =
            (self.moves.len(), |position: usize, slot| Move { position: position as u32, slot });
        let staying = (0..top_level).filter(|position| !is_gone[*position]);
        self.moves.extend(staying.map(|position| step(position, event.fields[position].slot)));
        let unmapped = self.moves.len() - first;
        self.moves.extend(
            winners.iter().map(|(column, position)| step(*position, editor.slot(format.names[*column]))),
        );
        let fields = first..self.moves.len();
        self.moves.extend(
            (top_level..is_gone.len())
                .filter(|position| is_gone[*position])
                .map(|position| step(position, GONE)),
        );
        self.outlines.extend_from_slice(&self.outline);
        let outline = self.outlines.len() - self.outline.len()..self.outlines.len();
        Decision { outline, gone_members: fields.end..self.moves.len(), fields, unmapped }
    }

    /// Each column that a field may fill with the position of the best, and by position whether a field goes anyway.
    fn find_winners(&self, format: &Mapping, event: &Event) -> (Vec<(usize, usize)>, Vec<bool>) {
        let (mut winners, mut is_gone) = (Vec::new(), vec![false; event.fields.len()]);
        // By column: its place in `winners`, whether that value is blank, and its rank. The least wins.
        let mut best = vec![None; format.names.len()];
        for (position, (field, traits)) in event.fields.iter().zip(&self.outline).enumerate() {
            let (traits, candidates) =
                (*traits as u8, self.candidates.get(field.slot).map_or(&[][..], Vec::as_slice));
            let is_blank = traits & traits::BLANK != 0;
            for candidate in candidates.iter().filter(|candidate| {
                (format.is_cef || !candidate.is_for_cef) && !self.opens(field.slot, traits)
            }) {
                let (is_own, order) = (candidate.rank == Rank::OwnName, (is_blank, candidate.rank));
                // Were it to lose, it would stand beside the winner under the same name.
                is_gone[position] |= is_own && is_blank;
                if !(is_own || is_blank || traits & (traits::OBJECT | candidate.needs) == candidate.needs) {
                    continue;
                }
                let (place, least) = best[candidate.column].get_or_insert_with(|| {
                    winners.push((candidate.column, position));
                    (winners.len() - 1, order)
                });
                if order <= *least {
                    (winners[*place].1, *least) = (position, order);
                }
            }
        }
        (winners, is_gone)
    }
}

/// It may leave out those that are not `wanted`.
#[inline]
fn traits_of(value: Value, wanted: u8, editor: &Editor) -> u8 {
    let text = match value.kind {
        Kind::Null => "",
        _ if editor.text().is_object(value) => return traits::OBJECT,
        Kind::Instant | Kind::Json | Kind::Array => return 0,
        _ => editor.str(value),
    };
    if matches!(text, "" | "-") {
        return traits::BLANK;
    }
    let number = match text.as_bytes() {
        _ if wanted & (traits::INT | traits::LONG | traits::WORD) == 0 => 0,
        digits if digits.len() < 10 && digits.iter().all(u8::is_ascii_digit) => traits::INT | traits::LONG,
        other => match read_long(other.trim_ascii()).map(i32::try_from) {
            Some(Ok(_)) => traits::INT | traits::LONG,
            Some(Err(_)) => traits::LONG,
            None => traits::WORD,
        },
    };
    number | if wanted & traits::ADDRESS != 0 && text.parse::<IpAddr>().is_ok() { traits::ADDRESS } else { 0 }
}
