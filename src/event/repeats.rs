//! A name that comes more than once in a record. The first value keeps it, and the others are `name#2`, `name#3` and
//! so on. The `#` sets them apart from a record's own names, so that whatever selects `name` can select them too.

use std::io::Write;

use super::names::{Names, Slot};
use super::value::Field;

#[derive(Default)]
pub struct Repeats {
    /// By slot, the last round that had it.
    rounds: Vec<u64>,
    round: u64,
    /// By slot, the number that its last repeat got in this round.
    numbers: Vec<u32>,
    draft: Vec<u8>,
}

impl Repeats {
    #[inline]
    pub fn are_among(&mut self, names: &Names, slots: impl Iterator<Item = Slot>) -> bool {
        if self.rounds.len() < names.count() {
            self.rounds.resize(names.count(), 0);
        }
        self.round += 1;
        let (rounds, round) = (&mut self.rounds[..], self.round);
        slots.into_iter().any(|slot| std::mem::replace(&mut rounds[slot.index()], round) == round)
    }

    /// Gives each field a name of its own. Returns whether that took a change.
    #[inline]
    pub fn number(&mut self, names: &mut Names, fields: &mut [Field]) -> bool {
        let has_repeats = self.are_among(names, fields.iter().map(|field| field.slot));
        if has_repeats {
            self.rename(names, fields);
        }
        has_repeats
    }

    #[inline(never)]
    fn rename(&mut self, names: &mut Names, fields: &mut [Field]) {
        self.round += 1;
        for field in fields {
            let first = field.slot;
            loop {
                self.rounds.resize(names.count(), 0);
                self.numbers.resize(names.count(), 0);
                if std::mem::replace(&mut self.rounds[field.slot.index()], self.round) != self.round {
                    break;
                }
                self.numbers[first.index()] += 1;
                self.draft.clear();
                _ = write!(self.draft, "{}#{}", names.name(first), self.numbers[first.index()]);
                field.slot = names.slot(names.parent(first), &self.draft);
            }
            self.numbers[field.slot.index()] = 1;
        }
    }
}

/// The name as the record has it, and which of its values this is, from 1.
pub fn split_repeat(name: &str) -> (&str, u32) {
    name.rsplit_once('#').and_then(|(first, number)| Some((first, number.parse().ok()?))).unwrap_or((name, 1))
}
