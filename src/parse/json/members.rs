//! Opens an object or an array of an event. Columns, functions and expressions all look into nested values here,
//! so a value is scanned once however many of them do.

use super::scanner::{Opened, Scanner};
use super::syntax::{Malformed, skip_space};
use super::value::read_value;
use crate::event::{Field, Slot};

impl Scanner {
    /// The members of an object, with slots under the object's own, or the items of an array. Other values have none.
    #[inline]
    pub fn members(&mut self, source: &[u8], nested: Field) -> &[Field] {
        if !nested.value.is_nested() {
            return &[];
        }
        let is_object = self.text(source).is_object(nested.value);
        if nested.value.is_edited() && !self.has_moved(nested, is_object) {
            return self.store.edited.members(nested.value);
        }
        if self.opened(nested.slot, is_object).value != nested.value {
            self.open(source, nested, is_object);
        }
        &self.opened(nested.slot, is_object).members
    }

    /// One member and its position. Of two with one name, the last counts. Items are named 0, 1, 2 and so on.
    pub fn member(&mut self, source: &[u8], nested: Field, name: &str) -> Option<(usize, Field)> {
        if self.text(source).is_array(nested.value) {
            let index = name.parse().ok()?;
            return Some((index, *self.members(source, nested).get(index)?));
        }
        // Opening the object gives its names their slots.
        self.members(source, nested);
        let slot = self.names().find(nested.slot, name.as_bytes())?;
        self.members(source, nested).iter().copied().enumerate().rfind(|(_, member)| member.slot == slot)
    }

    /// The field at a dotted path. A name that has the dots wins over a nested one.
    pub fn member_at(&mut self, source: &[u8], mut parent: Field, mut path: &str) -> Option<Field> {
        loop {
            if let Some((_, found)) = self.member(source, parent, path) {
                return Some(found);
            }
            let (first, rest) = path.split_once('.')?;
            (parent, path) = (self.member(source, parent, first)?.1, rest);
        }
    }

    #[inline]
    fn opened(&mut self, slot: Slot, is_object: bool) -> &mut Opened {
        let by_slot = if is_object { &mut self.objects } else { &mut self.arrays };
        by_slot.get_or_insert_with(slot, Opened::default)
    }

    /// Whether the members of an edited value got their slots under another name.
    fn has_moved(&self, edited: Field, is_object: bool) -> bool {
        let members = self.store.edited.members(edited.value);
        if is_object {
            members.iter().any(|member| self.names().parent(member.slot) != edited.slot)
        } else {
            members.first().is_some_and(|item| item.slot != edited.slot)
        }
    }

    #[inline(never)]
    fn open(&mut self, source: &[u8], Field { slot, value }: Field, is_object: bool) {
        let mut members = std::mem::take(self.opened(slot, is_object)).members;
        members.clear();
        if value.is_edited() {
            members.extend_from_slice(self.store.edited.members(value));
            for member in &mut members {
                member.slot = if is_object { self.store.names.moved(member.slot, slot) } else { slot };
            }
        } else if value.is_in_source() {
            self.read_members(source, value.start as usize, slot, &mut members)
                .expect("it was checked whole");
        } else {
            let copy = self.store.scratch.lend_copy(value);
            self.read_members(&copy.bytes, 0, slot, &mut members).expect("it was checked whole");
            self.store.scratch.return_copy(copy, members.iter_mut().map(|member| &mut member.value));
        }
        *self.opened(slot, is_object) = Opened { value, members };
    }

    fn read_members(
        &mut self,
        text: &[u8],
        open: usize,
        slot: Slot,
        members: &mut Vec<Field>,
    ) -> Result<(), Malformed> {
        if text[open] == b'{' {
            return self.read_object(text, open, slot, members).map(drop);
        }
        let mut at = open;
        while text[at] != b']' && text[skip_space(text, at + 1)] != b']' {
            let (value, end) = read_value(&mut self.store.scratch, text, at + 1, 1)?;
            members.push(Field { slot, value });
            at = skip_space(text, end);
        }
        Ok(())
    }
}
